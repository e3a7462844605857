"""Python's and NumPy's functions on symbolic numbers.

Those that only add, multiply and move numbers work on arrays of objects as they are. The rest have
a stand-in here.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from footfall_env_core.gradients.tracing.arrays import elementwise, ufunc, writable
from footfall_env_core.gradients.tracing.graph import (
    Node,
    UntraceableError,
    apply,
    convert,
    kind_of,
    select,
)
from footfall_env_core.gradients.tracing.memory import Record

_OPERATORS = {
    operator.add: "add",
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
    operator.pow: "power",
    operator.neg: "negative",
    operator.pos: "positive",
    operator.lt: "less",
    operator.le: "less_equal",
    operator.gt: "greater",
    operator.ge: "greater_equal",
    operator.eq: "equal",
    operator.ne: "not_equal",
    operator.and_: "bitwise_and",
    operator.or_: "bitwise_or",
    operator.xor: "bitwise_xor",
    operator.invert: "invert",
    operator.not_: "logical_not",
    operator.lshift: "left_shift",
    operator.rshift: "right_shift",
}
_MATH_AS_NUMPY = (
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan"),
    *("sinh", "cosh", "tanh", "hypot", "fabs", "fmod", "copysign", "radians", "degrees"),
    *("asin", "acos", "atan", "atan2", "pow", "isnan", "isinf", "isfinite"),
)
# These functions change their first argument, which a branch that is not taken must not do.
_MUTATORS = {
    *("append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort"),
    *("put", "putmask", "place", "copyto", "fill_diagonal"),
}


def operate(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply one of Python's operators to plain or symbolic operands."""
    if function is operator.contains:
        return _reduce("logical_or", ufunc("equal", _array(operands[0]), operands[1]))
    is_symbolic = any(isinstance(each, Node | np.ndarray) for each in operands)
    if function in _OPERATORS and (is_symbolic or function is operator.truediv):
        return ufunc(_OPERATORS[function], *operands)
    return writable(function(*operands))


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Record):
        return owner[name]
    if isinstance(owner, np.ndarray):
        if name == "flat":
            return owner.reshape(-1)
        if name == "dtype":
            return _dtype(owner)
        if name in _METHODS:
            return partial(_METHODS[name], owner)
    return getattr(owner, name)


def call(function: Any, arguments: list[Any], keywords: dict[str, Any], *, is_sure: bool) -> Any:
    """Call a library's function. `is_sure` says that every env comes this way."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    changes = name in _MUTATORS and function is not np.append and function is not np.sort
    if (changes and not is_sure) or "out" in keywords:
        raise UntraceableError(f"changes an array or a list through {name}. Assign to its items")
    if isinstance(function, np.ufunc):
        if len(arguments) != function.nin:
            raise UntraceableError(f"gives np.{name} an array to fill. Assign its result")
        return ufunc(name, *arguments)
    if isinstance(function, type) and issubclass(function, np.generic | int | float):
        return _astype(arguments[0], function)
    if not isinstance(owner, np.ndarray | list):
        function = _STAND_INS.get(function, function)
    try:
        return writable(function(*arguments, **keywords))
    except UntraceableError as error:
        raise UntraceableError(f"{error}, in its call of {name}") from None


def _dtype(value: Any) -> np.dtype[Any]:
    return np.dtype(kind_of(next(iter(_array(value).flat), 0.0)))


def _astype(value: Any, dtype: Any) -> Any:
    kind = kind_of(np.dtype(dtype).type(0))
    return elementwise(lambda each: convert(each, kind), value)


def _array(values: Any, dtype: Any = None) -> Any:
    array = writable(np.array(values, object))
    return array if dtype is None else _astype(array, dtype)


def _asarray(values: Any, dtype: Any = None) -> Any:
    is_ready = isinstance(values, np.ndarray) and dtype is None
    return values[...] if is_ready else _array(values, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _array(np.broadcast_to(np.array(fill_value, object), shape), dtype)


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _full(np.shape(like), fill_value, dtype or _dtype(like))


def _reduce(name: str, values: Any, axis: int | None = None) -> Any:
    combine = np.frompyfunc(partial(apply, name), 2, 1)
    array = _array(values) if name in ("maximum", "minimum") else _array(values, bool)
    return combine.reduce(array.ravel()) if axis is None else combine.reduce(array, axis)


def _extreme(name: str, *values: Any) -> Any:
    return reduce(partial(apply, name), values if values[1:] else values[0])


def _position_of(name: str, values: Any) -> Any:
    """`argmax` if the comparison is "greater", and `argmin` if it is "less"."""
    best, *others = _array(values).flat
    position = 0
    for index, value in enumerate(others, start=1):
        is_better = apply(name, value, best)
        best, position = select(is_better, value, best), select(is_better, index, position)
    return position


def _clip(values: Any, low: Any, high: Any) -> Any:
    raised = values if low is None else ufunc("maximum", values, low)
    return raised if high is None else ufunc("minimum", raised, high)


def _variance(values: Any) -> Any:
    return np.mean(ufunc("square", _array(values) - np.mean(_array(values))))


def _interpolate(x: Any, xp: Any, fp: Any) -> Any:
    total = fp[0]
    for i in range(1, len(xp)):
        share = _clip((x - xp[i - 1]) / (xp[i] - xp[i - 1]), 0.0, 1.0)
        total = total + share * (fp[i] - fp[i - 1])
    return total


def _whole(name: str) -> Callable[[Any], Any]:
    return lambda value: convert(apply(name, value), int)


def _refuse_isinstance(*_: Any) -> None:
    raise UntraceableError("asks for a value's type with isinstance")


_METHODS: dict[str, Callable[..., Any]] = {
    "max": partial(_reduce, "maximum"),
    "min": partial(_reduce, "minimum"),
    "any": partial(_reduce, "logical_or"),
    "all": partial(_reduce, "logical_and"),
    "argmax": partial(_position_of, "greater"),
    "argmin": partial(_position_of, "less"),
    "clip": _clip,
    "var": _variance,
    "std": lambda values: apply("sqrt", _variance(values)),
    "astype": _astype,
}
_STAND_INS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): method for name, method in _METHODS.items()},
    **{getattr(math, name): partial(apply, getattr(np, name).__name__) for name in _MATH_AS_NUMPY},
    **{getattr(math, name): _whole(name) for name in ("floor", "ceil", "trunc")},
    abs: partial(ufunc, "absolute"),
    pow: partial(ufunc, "power"),
    round: _whole("rint"),
    divmod: lambda a, b: (apply("floor_divide", a, b), apply("remainder", a, b)),
    max: partial(_extreme, "maximum"),
    min: partial(_extreme, "minimum"),
    any: _METHODS["any"],
    all: _METHODS["all"],
    type: kind_of,
    isinstance: _refuse_isinstance,
    print: lambda *_: None,
    np.ptp: lambda values: _reduce("maximum", values) - _reduce("minimum", values),
    np.amax: _METHODS["max"],
    np.amin: _METHODS["min"],
    np.round: partial(ufunc, "rint"),
    np.array: _array,
    np.asarray: _asarray,
    np.empty: np.zeros,
    np.full: _full,
    np.full_like: _full_like,
    np.empty_like: lambda like, dtype=None: _full_like(like, 0, dtype),
    np.zeros_like: lambda like, dtype=None: _full_like(like, 0, dtype),
    np.ones_like: lambda like, dtype=None: _full_like(like, 1, dtype),
    np.where: lambda condition, a, b: elementwise(select, condition, a, b),
    np.count_nonzero: lambda values: _array(values, bool).sum() + 0,
    np.interp: _interpolate,
    np.linalg.norm: lambda values: apply("sqrt", ufunc("square", values).sum()),
}
