"""Reverse-mode differentiation of straight-line arithmetic, for the engine and for terms.

A number remembers the `operation` that made it, by NumPy's name, and its `operands`. The *adjoint*
of a number is the derivative, with respect to it, of whatever is being differentiated.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

# (the result's adjoint, the result, *operands) -> each operand's adjoint, or None for a condition.
Rule = Callable[..., tuple[Any, ...]]

RULES: dict[str, Rule] = {
    "add": lambda adjoint, y, a, b: (adjoint, adjoint),
    "subtract": lambda adjoint, y, a, b: (adjoint, -adjoint),
    "multiply": lambda adjoint, y, a, b: (adjoint.times(b), adjoint.times(a)),
    "divide": lambda adjoint, y, a, b: (adjoint.times(1 / b), adjoint.times(-y / b)),
    "negative": lambda adjoint, y, a: (-adjoint,),
    "absolute": lambda adjoint, y, a: ((a < 0).select(-adjoint, (a > 0).select(adjoint, 0.0)),),
    # The length of a vector has no slope at zero, and gets none.
    "sqrt": lambda adjoint, y, a: (adjoint.times((y > 0).select(0.5 / y, 0.0)),),
    "select": lambda adjoint, y, c, a, b: (None, c.select(adjoint, 0.0), c.select(0.0, adjoint)),
}


def pull_back(
    seeds: Iterable[tuple[Any, Any]], inputs: Sequence[Any], rules: Mapping[str, Rule] = RULES
) -> list[Any]:
    """The adjoints of `inputs`, given pairs of a result and its adjoint.

    An input that no result depends on gets the plain number 0. An operation without a rule passes
    nothing on.
    """
    seeds = [(result, seed) for result, seed in seeds if not isinstance(seed, float)]
    order = dependents([result for result, _ in seeds], inputs, rules)
    wanted, sources = set(map(id, order)), set(map(id, inputs))
    adjoints: dict[int, Any] = {}

    def add(number: Any, adjoint: Any) -> None:
        if id(number) in wanted and not isinstance(adjoint, float | None):
            earlier = adjoints.get(id(number))
            adjoints[id(number)] = adjoint if earlier is None else earlier + adjoint

    for result, seed in seeds:
        add(result, seed)
    for number in reversed(order):
        if id(number) in adjoints and id(number) not in sources:
            parts = rules[number.operation](adjoints[id(number)], number, *number.operands)
            for operand, part in zip(number.operands, parts, strict=True):
                add(operand, part)
    return [adjoints.get(id(number), 0.0) for number in inputs]


def dependents(
    results: Iterable[Any], inputs: Iterable[Any], rules: Mapping[str, Rule]
) -> list[Any]:
    """The numbers on a differentiable path from `inputs` to `results`, operands first."""
    reached = set(map(id, inputs))

    def operands(number: Any) -> Sequence[Any]:
        is_open = id(number) not in reached and getattr(number, "operation", "") in rules
        return number.operands if is_open else ()

    order = []
    for number in in_order(results, operands):
        if id(number) in reached or not reached.isdisjoint(map(id, operands(number))):
            reached.add(id(number))
            order.append(number)
    return order


def in_order(results: Iterable[Any], operands: Callable[[Any], Sequence[Any]]) -> list[Any]:
    """`results` and all that they are made from, each after its operands."""
    order, seen = [], set()
    waiting = [(result, False) for result in reversed(list(results))]
    while waiting:
        number, is_ready = waiting.pop()
        if is_ready:
            order.append(number)
        elif id(number) not in seen:
            seen.add(id(number))
            waiting += [(number, True), *((operand, False) for operand in operands(number))]
    return order
