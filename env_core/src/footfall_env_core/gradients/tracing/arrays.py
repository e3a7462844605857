"""Arrays of symbolic numbers: reading and writing them, at indices that may depend on the state.

What a term may write is a NumPy array of objects, so slices are views as usual. Any other array is
a constant.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from footfall_env_core.gradients.tracing.graph import (
    Node,
    UntraceableError,
    Word,
    apply,
    convert,
    kind_of,
    select,
    widest,
)
from footfall_env_core.state import Values


class Table:
    """A constant array in which each env looks up entries of its own. Nodes keep it alive."""

    def __init__(self, array: Values) -> None:
        self.array = np.ascontiguousarray(array, np.float32)


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    if not any(isinstance(each, np.ndarray | tuple | list) for each in operands):
        return function(*operands)
    return writable(np.frompyfunc(function, len(operands), 1)(*operands))


def ufunc(name: str, *operands: Any) -> Any:
    return elementwise(partial(apply, name), *operands)


def writable(value: Any) -> Any:
    """A new array as one of objects, all of one kind. Anything else stays as it is."""
    if not isinstance(value, np.ndarray) or value.base is not None or not value.flags.writeable:
        return value
    if value.dtype != object:
        return value.astype(object)
    if len(set(map(kind_of, value.flat))) > 1:
        kind = widest(*value.flat)
        value.flat[:] = [convert(each, kind) for each in value.flat]
    return value


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    """`select`, for numbers, tuples and arrays. A chosen array cannot be written."""
    if then is otherwise:
        return then
    if isinstance(then, tuple) and isinstance(otherwise, tuple) and len(then) == len(otherwise):
        items = map(partial(choose, condition), then, otherwise)
        return getattr(then, "_make", tuple)(items)
    if isinstance(then, np.ndarray) and then.shape == np.shape(otherwise):
        chosen = elementwise(select, condition, then, otherwise)
        chosen.flags.writeable = False
        return chosen
    if all(isinstance(each, Node | int | float | np.generic) for each in (then, otherwise)):
        return select(condition, then, otherwise)
    raise UntraceableError("uses a variable whose type or shape depends on the state")


def read(source: Any, index: Any) -> Any:
    if isinstance(index, Node) and not isinstance(source, np.ndarray):
        place, found = _wrapped(index, len(source)), source[0]
        for position, item in enumerate(source[1:], start=1):
            found = choose(place == position, item, found)
        return found
    if not isinstance(source, np.ndarray):
        return source[index]
    parts = _index_parts(index)
    if not any(isinstance(part, Node) for part in parts):
        return writable(source[parts])
    if source.dtype != object:
        return _look_up(source, parts)
    (_, first), *others = _cases(source, parts)
    found = source[first]
    for condition, known in others:
        found = choose(condition, source[known], found)
    return found


def write(target: Any, index: Any, value: Any, guard: Any) -> None:
    """`target[index] = value`, in the envs for which `guard` holds."""
    if isinstance(target, list):
        target[index] = choose(guard, value, target[index])
        return
    if target.dtype != object or not target.flags.writeable:
        raise UntraceableError("writes to a constant, or to an array that the state has chosen")
    for condition, known in _cases(target, _index_parts(index)):
        assign = partial(_assigned, apply("logical_and", guard, condition))
        target[known] = elementwise(assign, value, target[known])


def _assigned(condition: Any, value: Any, old: Any) -> Any:
    return select(condition, convert(value, kind_of(old)), old)


def _index_parts(index: Any) -> tuple[Any, ...]:
    def plain(part: Any) -> Any:
        if not (isinstance(part, np.ndarray) and part.dtype == object):
            return part
        if any(isinstance(each, Node) for each in part.flat):
            raise UntraceableError(
                "picks by a mask or by indices that depend on the state. Use np.where, or a loop"
            )
        return np.array(part.tolist())

    return tuple(map(plain, index if isinstance(index, tuple) else (index,)))


def _axes(parts: tuple[Any, ...]) -> list[int]:
    """The axes whose indices depend on the state."""
    axes = [axis for axis, part in enumerate(parts) if isinstance(part, Node)]
    if axes and any(part is None or part is ... for part in parts):
        raise UntraceableError("mixes None or ... with an index that depends on the state")
    return axes


def _cases(array: Values, parts: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each plain index that `parts` could stand for, with the condition under which it does."""
    axes = _axes(parts)
    for positions in itertools.product(*(range(array.shape[axis]) for axis in axes)):
        condition, known = True, list(parts)
        for axis, position in zip(axes, positions, strict=True):
            is_here = _wrapped(parts[axis], array.shape[axis]) == position
            condition, known[axis] = apply("logical_and", condition, is_here), position
        yield condition, tuple(known)


def _wrapped(index: Node, length: int) -> Any:
    return select(index < 0, index + length, index)


def _look_up(source: Values, parts: tuple[Any, ...]) -> Any:
    table, kind = Table(source), kind_of(source.flat[0])
    offset, first = 0, list(parts)
    for axis in _axes(parts):
        length, graph = source.shape[axis], parts[axis].graph
        # A branch that is not taken may have any index, NaN too, and must not read astray.
        index = _wrapped(parts[axis], length)
        inside = select(apply("logical_and", index > 0, index < length), index, 0)
        offset, first[axis] = convert(inside, Word) * table.array.strides[axis] + offset, 0
    # The first entry along each such axis stands for all, so the table's size does not matter.
    shape = [1 if axis in _axes(parts) else size for axis, size in enumerate(source.shape)]
    starts = np.tensordot(table.array.strides, np.indices(shape), 1)[tuple(first)]
    return elementwise(
        lambda start: graph.make("look_up", kind, offset, detail=(table, int(start))), starts
    )
