"""NumPy arrays, as the kernel sees them."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep.simd.records import Field, Integer, Record, offset
from footfall_env_backends.engines.lockstep.simd.tracing import (
    FLOAT,
    INT32,
    INT64,
    POINTER,
    broadcast,
    builder,
    register,
    width,
)
from footfall_env_backends.engines.lockstep.simd.values import Index, Lanes, Vector, constant, where

Item = TypeVar("Item", bound=Record)
Loaded = TypeVar("Loaded")


class Reference(Field[Loaded]):
    """Where a NumPy array is: its address, the bytes from row to row, and a row's length."""

    kind, shape = np.int64, (3,)

    @staticmethod
    def to(array: NDArray[Any]) -> tuple[int, int, int]:
        rows = np.atleast_2d(array)
        return rows.ctypes.data, rows.strides[0], rows.shape[1]

    def unpack(self, record: Record) -> tuple[Any, Index, Index]:
        stride, length = (Index(self.load(record, INT64, item)) for item in (1, 2))
        return self.load(record, POINTER), stride, length


class Table(Generic[Item]):
    """One row of an array of records."""

    def __init__(self, item: type[Item], array: tuple[Any, Index, Index], row: Index | int) -> None:
        address, stride, self.length = array
        self._item, self._start = item, offset(address, stride * row)

    def __getitem__(self, index: Index | int) -> Item:
        size = self._item.dtype(width()).itemsize
        return self._item(offset(self._start, Index.of(index) * size))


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
        address, stride, _ = array
        # Spare lanes of the last group use the last env's row.
        rows = [where(first + lane < envs, first + lane, envs - 1) for lane in range(width())]
        self._rows = [offset(address, stride * row) for row in rows]

    def read(self, column: Index) -> Lanes:
        numbers = register()(None)
        for lane, row in enumerate(self._rows):
            number = builder().load(offset(row, column * 4), typ=FLOAT)
            numbers = builder().insert_element(numbers, number, INT32(lane))
        return Lanes(numbers)

    def write(self, column: Index | int, numbers: Vector) -> None:
        # From the last lane to the first, so that an env overwrites what spare lanes wrote.
        for lane, row in reversed(list(enumerate(self._rows))):
            start = offset(row, Index.of(column) * 4)
            for item, number in enumerate(numbers):
                value = builder().extract_element(constant(number).value, INT32(lane))
                builder().store(value, offset(start, item * 4))


class Counter(Integer):
    """An integer that threads share. Reading it returns its value and adds one atomically."""

    def __get__(self, record: Record, owner: type[Record]) -> Index:
        before = builder().atomic_rmw("add", self.address(record), INT32(1), "monotonic")
        return Index(builder().sext(before, INT64))
