"""Differentiates a traced term, and assembles the result for the kernel's interpreter.

Nothing is compiled, so a new term or a new value costs only the time that it takes to trace.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.gradients.kernel.interpreter import OPERATIONS, Operation
from footfall_env_core.gradients.tracing.graph import Node, Word, apply, select
from footfall_env_core.gradients.tracing.memory import Memory, Place
from footfall_env_core.lanes import reverse
from footfall_env_core.state import Values

_CODES = {name: code for code, name in enumerate(OPERATIONS)}


def _arcsine_slope(a: Node) -> Any:
    # The square of an angle has a slope of zero where the angle's own is infinite.
    return select(a * a < 1, 1 / apply("sqrt", 1 - a * a), 0.0)


def _arctan2(adjoint: Node, y: Node, a: Node, b: Node) -> tuple[Any, Any]:
    square = a * a + b * b
    inverse = select(square > 0, 1 / square, 0.0)
    return adjoint.times(b * inverse), adjoint.times(-a * inverse)


def _power(adjoint: Node, y: Node, a: Node, b: Node) -> tuple[Any, ...]:
    slopes = b * y / a, y * apply("log", a)
    return tuple(adjoint.times(select(a == 0, 0.0, slope)) for slope in slopes)


RULES: dict[str, reverse.Rule] = {
    **reverse.RULES,
    "copy": lambda adjoint, y, a: (adjoint,),
    "exp": lambda adjoint, y, a: (adjoint.times(y),),
    "log": lambda adjoint, y, a: (adjoint.times(1 / a),),
    "sin": lambda adjoint, y, a: (adjoint.times(apply("cos", a)),),
    "cos": lambda adjoint, y, a: (adjoint.times(-apply("sin", a)),),
    "tan": lambda adjoint, y, a: (adjoint.times(1 + y * y),),
    "tanh": lambda adjoint, y, a: (adjoint.times(1 - y * y),),
    "arcsin": lambda adjoint, y, a: (adjoint.times(_arcsine_slope(a)),),
    "arccos": lambda adjoint, y, a: (adjoint.times(-_arcsine_slope(a)),),
    "arctan2": _arctan2,
    "power": _power,
}


class Pullback(NamedTuple):
    """A term's reverse: it clears the adjoints of its outputs, and adds to those of its inputs."""

    operations: Values  # which point into the trace's tables, so the trace must outlive them
    saved: list[Place]  # what the tape must hold, in order, with each source's together
    registers: int


def differentiate(
    trace: Memory, active: Collection[Place], cell: Callable[[Place], int]
) -> Pullback:
    """Build a term's pullback. `cell` gives the index of a place's adjoint among an env's."""
    make = trace.graph.make
    seeds = [
        (value, make("take", float, detail=cell(place)))
        for place, value in trace.outputs.items()
        if place in active
    ]
    inputs = {place: node for place, node in trace.inputs.items() if place in active}
    adjoints = reverse.pull_back(seeds, list(inputs.values()), RULES)
    gifts = [
        make("give", float, adjoint, detail=cell(place))
        for place, adjoint in zip(inputs, adjoints, strict=True)
        if isinstance(adjoint, Node)
    ]
    # A term may read what it then overwrites, so every adjoint is taken before any is given.
    return _assemble([*(take for _, take in seeds), *gifts])


def _assemble(results: list[Node]) -> Pullback:
    def operands(node: Node) -> list[Node]:
        return [operands(each)[0] if each.operation == "copy" else each for each in node.operands]

    nodes = reverse.in_order(results, operands)
    saved = sorted({node.detail for node in nodes if node.operation == "saved"})
    slots = {place: slot for slot, place in enumerate(saved)}
    last_use = {
        id(each): turn for turn, node in enumerate(nodes) for each in (node, *operands(node))
    }
    registers: dict[int, int] = {}
    free: list[int] = []
    rows, count = [], 0
    for turn, node in enumerate(nodes):
        fields = [registers[id(each)] for each in operands(node)] + _details(node, slots)
        free += {registers[id(each)] for each in operands(node) if last_use[id(each)] == turn}
        registers[id(node)] = result = free.pop() if free else count
        count = max(count, result + 1)
        free += [result] if last_use[id(node)] == turn else []
        rows.append((_CODES[node.operation], result, *(*fields, 0, 0, 0)[:4]))
    return Pullback(np.array(rows, Operation.dtype()), saved, count)


def _details(node: Node, slots: dict[Place, int]) -> list[int]:
    """The fields of an operation that are not registers."""
    match node.operation:
        case "constant":
            number = np.array([node.detail], np.uint32 if node.kind is Word else np.float32)
        case "look_up" | "box_top":
            table, start = node.detail
            number = np.array([table.array.ctypes.data + start], np.uint64)
        case "saved":
            return [slots[node.detail]]
        case _:
            return [] if node.detail is None else [node.detail]
    return [int(word) for word in number.view(np.int32)]
