"""Numbers, conditions and indices, whose operators write instructions."""

from typing import Any, NoReturn, overload

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep.simd.tracing import (
    FLOAT,
    INT64,
    broadcast,
    builder,
    intrinsic,
    register,
    width,
)

Vector = NDArray[Any]  # of `Lanes` and plain numbers, in any shape

# A float32 this large has no fractional bits, so adding it rounds.
_ROUNDING = 1.5 * 2**23


class Mask:
    """A condition: one for each lane or, from `any` or an `Index`, one for all."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __and__(self, other: "Mask") -> "Mask":
        return Mask(builder().and_(self.value, other.value))

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(builder().or_(self.value, other.value))

    def __invert__(self) -> "Mask":
        return Mask(builder().not_(self.value))

    def __bool__(self) -> NoReturn:
        raise TypeError("a Mask has no value while compiling. Use `when` or `where`.")

    def any(self) -> "Mask":
        bits = ir.IntType(width())
        return Mask(builder().icmp_unsigned("!=", builder().bitcast(self.value, bits), bits(0)))

    @classmethod
    def full(cls, value: bool) -> "Mask":
        return cls(register(ir.IntType(1))([int(value)] * width()))


class Lanes:
    """A float32 for each env. Comparisons with NaN are false."""

    def __init__(self, value: Any, factors: tuple["Lanes", "Lanes"] | None = None) -> None:
        self.value = value
        # Products fuse with sums here and not in LLVM, whose choice could vary from place to place.
        self._factors = factors

    def __add__(self, other: "Number") -> "Lanes":
        if isinstance(other, np.ndarray):
            return NotImplemented
        if _is(other, 0):
            return self
        other = constant(other)
        for product, addend in ((other, self), (self, other)):
            if product._factors:
                first, second = product._factors
                return Lanes(intrinsic("fmuladd", first.value, second.value, addend.value))
        return Lanes(builder().fadd(self.value, other.value))

    def __sub__(self, other: "Number") -> "Lanes":
        return self + -other

    def __rsub__(self, other: float) -> "Lanes":
        return -self + other

    @overload
    def __mul__(self, other: "Number") -> "Lanes": ...
    @overload
    def __mul__(self, other: Vector) -> Vector: ...
    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if _is(other, 0):
            return 0.0
        if _is(other, 1):
            return self
        other = constant(other)
        return Lanes(builder().fmul(self.value, other.value), (self, other))

    def __truediv__(self, other: "Number") -> "Lanes":
        return Lanes(builder().fdiv(self.value, constant(other).value))

    def __rtruediv__(self, other: float) -> "Lanes":
        return constant(other) / self

    def __neg__(self) -> "Lanes":
        if self._factors:
            return -self._factors[0] * self._factors[1]
        return Lanes(builder().fneg(self.value))

    def __abs__(self) -> "Lanes":
        return Lanes(intrinsic("fabs", self.value))

    def __lt__(self, other: "Number") -> Mask:
        return self._compare("<", other)

    def __le__(self, other: "Number") -> Mask:
        return self._compare("<=", other)

    def __gt__(self, other: "Number") -> Mask:
        return self._compare(">", other)

    def __ge__(self, other: "Number") -> Mask:
        return self._compare(">=", other)

    def equals(self, other: "Number") -> Mask:
        return self._compare("==", other)

    def differs(self, other: "Number") -> Mask:
        return self._compare("!=", other)

    def _compare(self, operator: str, other: "Number") -> Mask:
        return Mask(builder().fcmp_ordered(operator, self.value, constant(other).value))

    __radd__, __rmul__ = __add__, __mul__


Number = Lanes | float


class Index:
    """An integer that all lanes share."""

    def __init__(self, value: Any) -> None:
        self.value = INT64(value) if isinstance(value, int) else value

    @staticmethod
    def of(value: "Index | int") -> "Index":
        return value if isinstance(value, Index) else Index(int(value))

    def __add__(self, other: "Index | int") -> "Index":
        return Index(builder().add(self.value, Index.of(other).value))

    def __sub__(self, other: "Index | int") -> "Index":
        return Index(builder().sub(self.value, Index.of(other).value))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(builder().mul(self.value, Index.of(other).value))

    def __floordiv__(self, other: int) -> "Index":
        return Index(builder().udiv(self.value, INT64(other)))

    def __lt__(self, other: "Index | int") -> Mask:
        return Mask(builder().icmp_signed("<", self.value, Index.of(other).value))

    def __gt__(self, other: "Index | int") -> Mask:
        return Index.of(other) < self

    def equals(self, other: "Index | int") -> Mask:
        return Mask(builder().icmp_signed("==", self.value, Index.of(other).value))

    def in_lanes(self) -> Lanes:
        return Lanes(broadcast(builder().sitofp(self.value, FLOAT)))


def constant(value: Number) -> Lanes:
    return value if isinstance(value, Lanes) else Lanes(register()([float(value)] * width()))


def vector(*parts: Number | Vector) -> Vector:
    """Numbers and vectors, end to end."""
    return np.concatenate([np.array(part, object, ndmin=1) for part in parts])


@overload
def where(mask: Mask, then: Number, otherwise: Number) -> Lanes: ...
@overload
def where(mask: Mask, then: Vector, otherwise: Vector | Number) -> Vector: ...
@overload
def where(mask: Mask, then: Index, otherwise: Index) -> Index: ...
def where(mask: Mask, then: Any, otherwise: Any) -> Any:
    if isinstance(then, np.ndarray):
        return np.frompyfunc(lambda a, b: where(mask, a, b), 2, 1)(then, otherwise)
    if isinstance(then, Index):
        return Index(builder().select(mask.value, then.value, otherwise.value))
    return Lanes(builder().select(mask.value, constant(then).value, constant(otherwise).value))


def minimum(first: Number, second: Number) -> Lanes:
    """`second` where either is NaN."""
    return where(constant(first) < second, first, second)


def maximum(first: Number, second: Number) -> Lanes:
    """`second` where either is NaN."""
    return where(constant(first) > second, first, second)


def clip(value: Number, low: Number, high: Number) -> Lanes:
    """`low` for NaN."""
    return minimum(maximum(value, low), high)


def sqrt(value: Lanes) -> Lanes:
    return Lanes(intrinsic("sqrt", value.value))


def nearest_integer(value: Lanes) -> Lanes:
    return (value + _ROUNDING) - _ROUNDING


def floor(value: Lanes) -> Lanes:
    nearest = nearest_integer(value)
    return where(nearest > value, nearest - 1, nearest)


def _is(value: Number, number: float) -> bool:
    return not isinstance(value, Lanes) and value == number
