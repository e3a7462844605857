"""How Python hands arrays and numbers to a kernel, and how the kernel sees them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.lanes.records import Constants, Field, Integer, Loaded, Record, offset
from footfall_env_core.lanes.tables import Grid, Rows, Table
from footfall_env_core.lanes.tracing import INT64, POINTER, call, width
from footfall_env_core.lanes.values import Index, Mask

Item = TypeVar("Item", bound=Record)
AnyCall = TypeVar("AnyCall", bound="Call")


class Call(Constants):
    """A kernel's arguments, as one thread sees them while it works on one group of envs."""

    envs = Integer()

    def __init__(
        self, pointer: Any, group: Index, thread: Index, step: Index, chosen: Index
    ) -> None:
        super().__init__(pointer)
        self.group, self.thread, self.step, self._chosen = group, thread, step, chosen

    @property
    def chosen(self) -> Mask:
        """The lanes that a routine is to work on."""
        return Mask.from_bits(self._chosen)

    @property
    def place(self) -> tuple[Index, ...]:
        """The constructor's arguments after the pointer."""
        return self.group, self.thread, self.step, self._chosen

    def at_step(self, step: Index) -> Self:
        return type(self)(self.pointer, self.group, self.thread, step, self._chosen)


class Reference(Field[Loaded]):
    """A NumPy array. With `by_step` it has one more axis in front, which the call's step picks."""

    kind, shape = np.int64, (4,)

    def __init__(self, *, by_step: bool = False) -> None:
        self._by_step = by_step

    def describe(self, array: NDArray[Any]) -> tuple[int, int, int, int]:
        """An array's address, the bytes from row to row, a row's length and a step's bytes."""
        rows = array[0] if self._by_step else array
        return array.ctypes.data, *self._rows(rows), array.strides[0]

    def unpack(self, record: Any) -> tuple[Any, Index, Index]:
        stride, length, step_size = (Index(self.load(record, INT64, item)) for item in (1, 2, 3))
        address = self.load(record, POINTER)
        if self._by_step:
            address = offset(address, step_size * record.step)
        return address, stride, length

    def _rows(self, array: NDArray[Any]) -> tuple[int, int]:
        rows = np.atleast_2d(array)
        return rows.strides[0], rows.shape[1]


class Shared(Reference[Table[Item]]):
    def __init__(self, item: type[Item], *, by_step: bool = False) -> None:
        super().__init__(by_step=by_step)
        self.item = item

    def __get__(self, record: Any, owner: type[Record]) -> Table[Item]:
        return Table(self.item, self.unpack(record), 0)


class PerGroup(Shared[Item]):
    def __get__(self, record: Any, owner: type[Record]) -> Table[Item]:
        return Table(self.item, self.unpack(record), record.group)


class PerThread(Shared[Item]):
    def __get__(self, record: Any, owner: type[Record]) -> Table[Item]:
        return Table(self.item, self.unpack(record), record.thread)


class PerEnv(Reference[Rows]):
    def __get__(self, record: Any, owner: type[Record]) -> Rows:
        return Rows(self.unpack(record), record.group * width(), record.envs)

    def _rows(self, array: NDArray[Any]) -> tuple[int, int]:
        return array.strides[0], math.prod(array.shape[1:])


class Matrix(Reference[Grid]):
    def __get__(self, record: Any, owner: type[Record]) -> Grid:
        return Grid(self.unpack(record))


class Arguments:
    """The memory of a `Call`, which keeps the arrays that it refers to alive."""

    def __init__(self, kind: type[Call], **fields: Any) -> None:
        self.kind, self.record = kind, kind.zeros(1)
        self.address = int(self.record.ctypes.data)
        self.values: dict[str, Any] = {}
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        self.values |= fields
        for name, value in fields.items():
            field = self.kind.fields()[name]
            self.record[name] = field.describe(value) if isinstance(field, Reference) else value

    def allocate(self, lanes: int, *copies: int, **lengths: int) -> None:
        """Give each of these tables zeros, with the axes (*copies, its length)."""
        for name, length in lengths.items():
            field: Any = self.kind.fields()[name]
            self.set(**{name: field.item.zeros(*copies, length, lanes=lanes)})


class Routine(NamedTuple):
    """Machine code that works on one group of envs at one step, with its arguments."""

    address: int  # of a function that `routine` made
    arguments: Arguments


def routine(kind: type[AnyCall]) -> Callable[[Callable[[AnyCall], None]], Callable[..., None]]:
    """Make a function of a `Call` the body of a `Routine`'s C function."""

    def declare(function: Callable[[AnyCall], None]) -> Callable[..., None]:
        def body(pointer: Any, group: Any, thread: Any, step: Any, chosen: Any) -> None:
            function(kind(pointer, *map(Index, (group, thread, step, chosen))))

        body.__name__ = function.__name__  # `wraps` would hide the signature from `trace`.
        return body

    return declare


def stage(function: Callable[[AnyCall], None]) -> Callable[[AnyCall], None]:
    """Make a part of a kernel a function of its own, which compiles once and shows in a profile."""

    @functools.wraps(function)
    def run(caller: AnyCall) -> None:
        def body(pointer: Any, *place: Any) -> None:
            function(type(caller)(pointer, *map(Index, place)))

        place = (index.value for index in caller.place)
        call(f"footfall_{function.__name__}", body, caller.pointer, *place)

    return run
