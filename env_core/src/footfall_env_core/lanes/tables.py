"""NumPy arrays, as the kernel sees them."""

import inspect
from typing import Any, Generic, TypeVar

from llvmlite import ir

from footfall_env_core.lanes.records import Record, offset
from footfall_env_core.lanes.tracing import (
    FLOAT,
    INT32,
    INT64,
    broadcast,
    builder,
    copy_bytes,
    register,
    width,
)
from footfall_env_core.lanes.values import Index, Lanes, Mask, Vector, constant, vector, where

Item = TypeVar("Item", bound=Record)


class Table(Generic[Item]):
    """One row of an array of records."""

    def __init__(self, item: type[Item], array: tuple[Any, Index, Index], row: Index | int) -> None:
        address, stride, self.length = array
        self._item, self._start = item, offset(address, stride * row)
        self._item_size = item.dtype(width()).itemsize

    def __getitem__(self, index: Index | int) -> Item:
        return self._item(offset(self._start, Index.of(index) * self._item_size))

    def copy_from(self, source: "Table[Item]") -> None:
        copy_bytes(self._start, source._start, (self.length * self._item_size).value)


class Grid:
    """A contiguous float32 matrix, in which each lane looks up an entry of its own."""

    def __init__(self, array: tuple[Any, Index, Index]) -> None:
        self._start, _, self._columns = array

    def at(self, row: Lanes, column: Lanes, steps: list[tuple[int, int]]) -> list[Lanes]:
        """The entries at these steps, in rows and columns, from a place. All must be inside."""
        write = builder()
        rows, columns = (write.fptosi(index.value, register(INT32)) for index in (row, column))
        row_length = broadcast(write.trunc(self._columns.value, INT32))
        places = write.add(write.mul(rows, row_length), columns)
        entries = [register()(None)] * len(steps)
        for lane in map(INT32, range(width())):
            place = Index(write.zext(write.extract_element(places, lane), INT64))
            for i, (down, across) in enumerate(steps):
                address = offset(self._start, (place + self._columns * down + across) * 4)
                entries[i] = write.insert_element(entries[i], write.load(address, typ=FLOAT), lane)
        return [Lanes(entry) for entry in entries]


class Rows:
    """A group's rows of a float32 array that has one for each env."""

    def __init__(self, array: tuple[Any, Index, Index], first: Index, envs: Index) -> None:
        address, stride, self.length = array
        self._address, self._stride, self._first = address, stride, first
        # Spare lanes of the last group use the last env's row.
        rows = [where(first + lane < envs, first + lane, envs - 1) for lane in range(width())]
        self._rows = [offset(address, stride * row) for row in rows]

    def read(self, column: Index | int) -> Lanes:
        return Lanes(self._gather(column, FLOAT))

    def read_integer(self, column: Index | int) -> Lanes:
        """Read a column from rows of int32, as floats."""
        return Lanes(builder().sitofp(self._gather(column, INT32), register()))

    def read_flag(self) -> Mask:
        """Read rows of one bool each."""
        return Mask(builder().trunc(self._gather(0, ir.IntType(8)), register(ir.IntType(1))))

    def start_of(self, lane: Index) -> Any:
        """The address of the row of a lane that has an env."""
        return offset(self._address, self._stride * (self._first + lane))

    def read_vector(self, column: Index | int, size: int) -> Vector:
        return vector(*(self.read(column + item) for item in range(size)))

    def write(self, column: Index | int, numbers: Vector) -> None:
        # From the last lane to the first, so that an env overwrites what spare lanes wrote.
        for lane, row in reversed(list(enumerate(self._rows))):
            start = offset(row, Index.of(column) * 4)
            for item, number in enumerate(numbers):
                value = builder().extract_element(constant(number).value, INT32(lane))
                builder().store(value, offset(start, item * 4))

    def _gather(self, column: Index | int, element: Any) -> Any:
        numbers, start = register(element)(None), Index.of(column) * 4
        for lane, row in enumerate(self._rows):
            number = builder().load(offset(row, start), typ=element)
            numbers = builder().insert_element(numbers, number, INT32(lane))
        return numbers


def fetch_and_increment(record: Record, name: str) -> Index:
    """Add one atomically to an integer field that threads share, and return what it held."""
    address = inspect.getattr_static(record, name).address(record)
    before = builder().atomic_rmw("add", address, INT32(1), "monotonic")
    return Index(builder().sext(before, INT64))
