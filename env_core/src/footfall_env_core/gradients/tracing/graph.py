"""Symbolic numbers, and the few operations that all arithmetic on them is reduced to."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from footfall_env_core.gradients.kernel.interpreter import OPERATIONS

MOST_NODES = 300_000


class UntraceableError(Exception):
    """A term cannot be traced. The text completes "the term ...", and `place` is its line."""

    place = ""


class Word:
    """The kind of a number that is 32 bits without a sign, as in a random stream."""


class Graph:
    """Makes nodes, and never the same one twice."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def make(self, operation: str, kind: type, *operands: Any, detail: Any = None) -> "Node":
        nodes = tuple(each if isinstance(each, Node) else self.constant(each) for each in operands)
        key = (operation, kind, detail, *map(id, nodes))
        if key not in self._nodes:
            if len(self._nodes) > MOST_NODES:
                raise UntraceableError(f"takes over {MOST_NODES:,} operations")
            self._nodes[key] = Node(self, operation, kind, nodes, detail)
        return self._nodes[key]

    def constant(self, value: Any, kind: type = float) -> "Node":
        return self.make("constant", kind, detail=int(value) if kind is Word else float(value))


def _operator(name: str, *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Node", *others: Any) -> Any:
        if others and isinstance(others[0], np.ndarray):
            return NotImplemented
        return apply(name, *others, self) if is_reflected else apply(name, self, *others)

    return method


class Node:
    """A number that depends on the env. Its `kind` is bool, int, float or `Word`."""

    __slots__ = ("detail", "graph", "kind", "operands", "operation")

    def __init__(
        self, graph: Graph, operation: str, kind: type, operands: tuple["Node", ...], detail: Any
    ) -> None:
        self.graph, self.operation, self.kind = graph, operation, kind
        self.operands, self.detail = operands, detail

    __add__, __radd__ = _operator("add"), _operator("add", is_reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", is_reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", is_reflected=True)
    __neg__, __abs__, __pow__ = _operator("negative"), _operator("absolute"), _operator("power")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise UntraceableError("hands the env's state to a function that branches on it")

    def __float__(self) -> NoReturn:
        raise UntraceableError("hands the env's state to a function with no known derivative")

    def __index__(self) -> NoReturn:
        raise UntraceableError("has a loop, a slice or an array whose length depends on the state")

    def select(self, then: Any, otherwise: Any) -> Any:
        return select(self, then, otherwise)

    def times(self, slope: Any) -> Any:
        """This adjoint times a slope, or zero where a branch not taken has no finite slope."""
        if is_known(slope):
            return self * slope
        return self.graph.make("times", float, self, slope)


def is_known(value: Any) -> bool:
    return not isinstance(value, Node) or value.operation == "constant"


def kind_of(value: Any) -> type:
    if isinstance(value, Node):
        return value.kind
    if isinstance(value, bool | np.bool_):
        return bool
    return int if isinstance(value, int | np.integer) else float


def widest(*values: Any) -> type:
    return max(map(kind_of, values), key=(bool, int, Word, float).index)


def convert(value: Any, kind: type) -> Any:
    """Convert a plain or symbolic number, as `kind(value)` would."""
    if not isinstance(value, Node):
        return int(value) if kind is Word else kind(value)
    if value.kind is kind:
        return value
    if kind is Word:
        return value.graph.make("to_word", Word, value)
    if value.kind is Word:
        return convert(value.graph.make("from_word", int, value), kind)
    if kind is bool:
        return apply("not_equal", value, 0)
    is_cut = kind is int and value.kind is float
    return value.graph.make("copy", kind, apply("trunc", value) if is_cut else value)


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    if not isinstance(condition, Node):
        return then if condition else otherwise
    are_numbers = not isinstance(then, Node) and not isinstance(otherwise, Node)
    if then is otherwise or (are_numbers and then == otherwise):
        return then
    graph, kind = condition.graph, widest(then, otherwise)
    if Word in (kind_of(then), kind_of(otherwise)):
        then, otherwise = (_operand(graph, each, kind) for each in (then, otherwise))
    return graph.make("select", kind, convert(condition, bool), then, otherwise)


def apply(name: str, *operands: Any) -> Any:
    """NumPy's ufunc of this name, on single numbers."""
    if all(map(is_known, operands)):
        plain = [each.detail if isinstance(each, Node) else each for each in operands]
        if name in _COUNTING:  # NumPy would take True + True for True.
            plain = [each + 0 for each in plain]
        return getattr(np, name)(*plain).item()
    graph = next(each.graph for each in operands if isinstance(each, Node))
    kind = widest(*operands)
    if kind is Word and f"word_{name}" in OPERATIONS:
        return graph.make(f"word_{name}", Word, *(_operand(graph, x, Word) for x in operands))
    if kind is bool and name in _ON_TRUTHS:
        name = _ON_TRUTHS[name]
    operands = tuple(convert(x, int) if kind_of(x) is Word else x for x in operands)
    if name in _DERIVED:
        return _DERIVED[name](*operands)
    if name not in _RESULT_KINDS:
        raise UntraceableError(f"uses {name}, which has no known derivative")
    kind = _RESULT_KINDS[name] or (float if kind is float else int)
    if (simpler := _simplified(name, *operands)) is not None and kind_of(simpler) is kind:
        return simpler
    return graph.make(name, kind, *operands)


def _operand(graph: Graph, value: Any, kind: type) -> Node:
    return convert(value, kind) if isinstance(value, Node) else graph.constant(value, kind)


def _simplified(name: str, first: Any, second: Any = None) -> Any:
    """The result of adding or subtracting zero, or of multiplying by zero or one. Else None."""
    known = [x.detail if isinstance(x, Node) else x for x in (first, second) if is_known(x)]
    if len(known) != 1 or known[0] is None:
        return None
    value, other = known[0], second if is_known(first) else first
    if name == "multiply" and value in (0, 1):
        return other if value else 0.0
    is_identity = value == 0 and (name == "add" or (name == "subtract" and other is first))
    return other if is_identity else None


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Node):
        return exponent.graph.make("power", float, base, exponent)
    if exponent == 0.5:
        return apply("sqrt", base)
    if exponent in range(1, 5):
        return math.prod([base] * int(exponent))
    return base.graph.make("power", widest(base, exponent, 0), base, exponent)


def _floor_divide(a: Any, b: Any) -> Any:
    quotient = apply("floor", a / b)
    return quotient if widest(a, b) is float else quotient.graph.make("copy", int, quotient)


def _rint(a: Any) -> Any:
    nearest = apply("floor", a + 0.5)
    return select(nearest - a == 0.5, nearest - apply("remainder", nearest, 2), nearest)


_COUNTING = {"add", "subtract", "negative", "multiply", "power"}
_ON_TRUTHS = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "not_equal",
    "invert": "logical_not",
}
# What the kernel can do. With None, whole numbers give a whole number.
_RESULT_KINDS: dict[str, type | None] = {
    **dict.fromkeys(("add", "subtract", "multiply", "negative", "absolute")),
    **dict.fromkeys(("less", "less_equal", "equal"), bool),
    **dict.fromkeys(("divide", "sqrt", "floor", "exp", "log", "tanh"), float),
    **dict.fromkeys(("sin", "cos", "tan", "arcsin", "arccos", "arctan2"), float),
}
_DERIVED: dict[str, Callable[..., Any]] = {
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "not_equal": lambda a, b: (a == b) == 0,
    "logical_not": lambda a: a == 0,
    "logical_and": lambda a, b: select(a, convert(b, bool), False),
    "logical_or": lambda a, b: select(a, True, convert(b, bool)),
    "maximum": lambda a, b: select(b > a, b, a),
    "minimum": lambda a, b: select(b < a, b, a),
    "positive": lambda a: a,
    "fabs": abs,
    "sign": lambda a: convert(select(a < 0, -1, a > 0), widest(a, 0)),
    "copysign": lambda a, b: select(b < 0, -1.0, 1.0) * abs(a),
    "square": lambda a: a * a,
    "power": _power,
    "hypot": lambda a, b: apply("sqrt", a * a + b * b),
    "ceil": lambda a: -apply("floor", -a),
    "trunc": lambda a: select(a < 0, apply("ceil", a), apply("floor", a)),
    "rint": _rint,
    "floor_divide": _floor_divide,
    "remainder": lambda a, b: a - b * _floor_divide(a, b),
    "fmod": lambda a, b: a - b * apply("trunc", a / b),
    "arctan": lambda a: apply("arctan2", a, 1.0),
    "sinh": lambda a: (apply("exp", a) - apply("exp", -a)) / 2,
    "cosh": lambda a: (apply("exp", a) + apply("exp", -a)) / 2,
    "expm1": lambda a: apply("exp", a) - 1,
    "log1p": lambda a: apply("log", 1 + a),
    "log2": lambda a: apply("log", a) / math.log(2),
    "log10": lambda a: apply("log", a) / math.log(10),
    **dict.fromkeys(("radians", "deg2rad"), lambda a: a * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda a: a * (180 / math.pi)),
    "isnan": lambda a: a != a,
    "isinf": lambda a: abs(a) == math.inf,
    "isfinite": lambda a: abs(a) < math.inf,
}
