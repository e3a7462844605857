"""Numbers, conditions and indices, whose operators write instructions."""

import math
from collections.abc import Callable
from typing import Any, NoReturn, overload

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from footfall_env_core.lanes.tracing import (
    FLOAT,
    INT32,
    INT64,
    POINTER,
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

    def select(self, then: "Number", otherwise: "Number") -> "Lanes":
        first, second = constant(then), constant(otherwise)
        chosen = builder().select(self.value, first.value, second.value)
        return Lanes(chosen, "select", (self, first, second))

    def any(self) -> "Mask":
        bits = ir.IntType(width())
        return Mask(builder().icmp_unsigned("!=", builder().bitcast(self.value, bits), bits(0)))

    def to_bits(self) -> "Index":
        return Index(builder().zext(builder().bitcast(self.value, ir.IntType(width())), INT64))

    @classmethod
    def from_bits(cls, bits: "Index") -> "Mask":
        narrow = builder().trunc(bits.value, ir.IntType(width()))
        return cls(builder().bitcast(narrow, register(ir.IntType(1))))

    @classmethod
    def below(cls, count: "Index") -> "Mask":
        """The first `count` lanes."""
        return Lanes(register()([float(lane) for lane in range(width())])) < count.in_lanes()

    def at(self, lane: "Index") -> "Mask":
        return Mask(builder().extract_element(self.value, lane.value))

    @classmethod
    def full(cls, value: bool) -> "Mask":
        return cls(register(ir.IntType(1))([int(value)] * width()))


def _comparison(operator: str) -> Callable[["Lanes", "Number"], Mask]:
    return lambda a, b: Mask(builder().fcmp_ordered(operator, a.value, constant(b).value))


class Lanes:
    """A float32 for each env. Comparisons with NaN are false."""

    def __init__(self, value: Any, operation: str = "", operands: tuple[Any, ...] = ()) -> None:
        self.value, self.operation, self.operands = value, operation, operands

    def __add__(self, other: "Number") -> "Lanes":
        if isinstance(other, np.ndarray):
            return NotImplemented
        if _is_plain(other, 0):
            return self
        other = constant(other)
        # Products fuse with sums here and not in LLVM, whose choice could vary from place to place.
        for product, addend in ((other, self), (self, other)):
            if product.operation == "multiply":
                first, second = product.operands
                fused = intrinsic("fmuladd", first.value, second.value, addend.value)
                return Lanes(fused, "add", (self, other))
        return Lanes(builder().fadd(self.value, other.value), "add", (self, other))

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
        if _is_plain(other, 0):
            return 0.0
        if _is_plain(other, 1):
            return self
        other = constant(other)
        return Lanes(builder().fmul(self.value, other.value), "multiply", (self, other))

    def __truediv__(self, other: "Number") -> "Lanes":
        other = constant(other)
        return Lanes(builder().fdiv(self.value, other.value), "divide", (self, other))

    def __rtruediv__(self, other: float) -> "Lanes":
        return constant(other) / self

    def __neg__(self) -> "Lanes":
        if self.operation == "multiply":
            first, second = self.operands
            return constant(-first * second)
        return Lanes(builder().fneg(self.value), "negative", (self,))

    def __abs__(self) -> "Lanes":
        return Lanes(intrinsic("fabs", self.value), "absolute", (self,))

    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    equals, differs = _comparison("=="), _comparison("!=")
    __radd__, __rmul__, times = __add__, __mul__, __mul__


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

    def to_pointer(self) -> Any:
        return builder().inttoptr(self.value, POINTER)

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
    return mask.select(then, otherwise)


def minimum(first: Number, second: Number) -> Lanes:
    """The smaller number, or `second` where either is NaN."""
    return where(constant(first) < second, first, second)


def maximum(first: Number, second: Number) -> Lanes:
    """The larger number, or `second` where either is NaN."""
    return where(constant(first) > second, first, second)


def clip(value: Number, low: Number, high: Number) -> Lanes:
    """Limit `value` to a range. NaN becomes `low`."""
    return minimum(maximum(value, low), high)


def sqrt(value: Lanes) -> Lanes:
    return Lanes(intrinsic("sqrt", value.value), "sqrt", (value,))


def nearest_integer(value: Lanes) -> Lanes:
    return (value + _ROUNDING) - _ROUNDING


def floor(value: Lanes) -> Lanes:
    nearest = nearest_integer(value)
    return where(nearest > value, nearest - 1, nearest)


def exp(value: Lanes) -> Lanes:
    """The exponential, to float32's precision between -80 and 80, and level beyond them."""
    value = clip(value, -80.0, 80.0)
    octaves = nearest_integer(value * (1 / math.log(2)))
    rest, series = value - octaves * math.log(2), constant(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = series * rest + 1 / math.factorial(power)
    exponent = builder().fptosi((octaves + 127).value, register(INT32))
    bits = builder().shl(exponent, register(INT32)([23] * width()))
    return series * Lanes(builder().bitcast(bits, register()))


def _is_plain(value: Number, number: float) -> bool:
    return not isinstance(value, Lanes) and value == number
