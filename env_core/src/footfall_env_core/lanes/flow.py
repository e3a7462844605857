"""Branches, loops and the variables that carry values through them. All lanes take one path."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, TypeVar, cast

import numpy as np

from footfall_env_core.lanes.tables import Item, Table
from footfall_env_core.lanes.tracing import builder
from footfall_env_core.lanes.values import Index, Lanes, Mask, Vector, constant

Held = TypeVar("Held", Lanes, Mask, Index, Vector)
Case = TypeVar("Case")


class Variable(Generic[Held]):
    """A mutable value, which may be set inside a branch or a loop and read afterwards."""

    def __init__(self, initial: Held) -> None:
        self._shape: tuple[int, ...] | None = getattr(initial, "shape", None)
        parts = _parts(initial)
        self._kind = type(parts[0])
        with builder().goto_entry_block():
            self._slots = [builder().alloca(part.value.type) for part in parts]
        self.value = initial

    @property
    def value(self) -> Held:
        parts = [self._kind(builder().load(slot)) for slot in self._slots]
        held: Any = parts[0] if self._shape is None else np.reshape(parts, self._shape)
        return held  # type: ignore[no-any-return]

    @value.setter
    def value(self, held: Held) -> None:
        for part, slot in zip(_parts(held), self._slots, strict=True):
            builder().store(part.value, slot)


def when(condition: Mask) -> AbstractContextManager[None]:
    return cast(AbstractContextManager[None], builder().if_then(condition.value))


def either(condition: Mask) -> AbstractContextManager[tuple[Any, Any]]:
    """Gives two blocks to enter: one for when the condition holds, and one for otherwise."""
    return cast(AbstractContextManager[tuple[Any, Any]], builder().if_else(condition.value))


@contextmanager
def repeat() -> Iterator[Callable[[Mask], None]]:
    """Loop until the function that this gives is called with a false condition."""
    start, end = builder().append_basic_block(), builder().append_basic_block()

    def only_while(condition: Mask) -> None:
        rest = builder().append_basic_block()
        builder().cbranch(condition.value, rest, end)
        builder().position_at_end(rest)

    builder().branch(start)
    builder().position_at_end(start)
    yield only_while
    builder().branch(start)
    builder().position_at_end(end)


@contextmanager
def loop(start: Index | int, stop: Index | int, *, backwards: bool = False) -> Iterator[Index]:
    """Loop over `range(start, stop)` in the running code."""
    start, stop = Index.of(start), Index.of(stop)
    counter = Variable(stop if backwards else start)
    with repeat() as only_while:
        count = counter.value
        only_while(start < count if backwards else count < stop)
        counter.value = count - 1 if backwards else count + 1
        yield counter.value if backwards else count


@contextmanager
def each(table: Table[Item], span: tuple[Index | int, Index] | None = None) -> Iterator[Item]:
    """Loop over a table's items, or over those from `span`'s start to its stop."""
    with loop(*(span or (0, table.length))) as index:
        yield table[index]


def switch(index: Index, cases: Iterable[Case]) -> Iterator[Case]:
    """Yield each case inside a block of its own. One jump runs the block that `index` picks."""
    end = builder().append_basic_block()
    jump = builder().switch(index.value, end)
    for position, case in enumerate(cases):
        block = builder().append_basic_block()
        jump.add_case(position, block)
        builder().position_at_end(block)
        yield case
        builder().branch(end)
    builder().position_at_end(end)


def _parts(held: Any) -> list[Any]:
    return [constant(part) for part in held.flat] if isinstance(held, np.ndarray) else [held]
