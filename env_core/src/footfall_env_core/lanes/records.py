"""Records. One declaration gives NumPy its dtype, and the kernel its loads."""

import math
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from footfall_env_core.lanes.tracing import FLOAT, INT32, INT64, broadcast, builder, register, width
from footfall_env_core.lanes.values import Index, Lanes, Mask, Vector, constant, where

Loaded = TypeVar("Loaded")

_CACHE_LINE = 64


class Record:
    """A struct whose numbers have a value for each lane, and whose integers one for all."""

    is_shared: ClassVar[bool] = False

    def __init__(self, pointer: Any) -> None:
        self.pointer = pointer

    @classmethod
    @cache
    def fields(cls) -> dict[str, "Field[Any]"]:
        return {
            name: field
            for base in reversed(cls.__mro__)
            for name, field in vars(base).items()
            if isinstance(field, Field)
        }

    @classmethod
    @cache
    def dtype(cls, lanes: int = 1) -> np.dtype[Any]:
        axis, fields = () if cls.is_shared else (lanes,), cls.fields()
        # Integers take a register's room too, which keeps the numbers aligned.
        return np.dtype([(name, f.kind, (*f.shape, *axis)) for name, f in fields.items()])

    @classmethod
    def zeros(cls, *shape: int, lanes: int = 1) -> NDArray[Any]:
        """An array of zeroed records, aligned to a cache line. Unwritten pages take no memory."""
        size = math.prod(shape) * cls.dtype(lanes).itemsize
        room = np.zeros(size + _CACHE_LINE, np.uint8)
        return room[-room.ctypes.data % _CACHE_LINE :][:size].view(cls.dtype(lanes)).reshape(shape)

    def copy_where(self, mask: Mask, **values: Any) -> None:
        """Set these fields in the lanes of `mask` alone."""
        for name, value in values.items():
            # Adding zero keeps LLVM from a masked store, which is slow on AMD's CPUs.
            setattr(self, name, where(mask, value, getattr(self, name)) + constant(0.0))


class Constants(Record):
    """A record that all lanes share, and that the kernel only reads."""

    is_shared = True


class Field(Generic[Loaded]):
    kind: Any = np.float32
    shape: tuple[int, ...] = ()

    def __set_name__(self, owner: type[Record], name: str) -> None:
        self._name = name

    def __get__(self, record: Record, owner: type[Record]) -> Loaded:
        raise NotImplementedError

    def address(self, record: Record, item: int = 0) -> Any:
        step = np.dtype(self.kind).itemsize * (1 if record.is_shared else width())
        fields: Any = record.dtype(width()).fields
        return offset(record.pointer, fields[self._name][1] + item * step)

    def load(self, record: Record, kind: Any, item: int = 0) -> Any:
        value = builder().load(self.address(record, item), typ=kind, align=4)
        if record.is_shared:
            value.set_metadata("invariant.load", builder().module.add_metadata([]))
        return value

    def load_number(self, record: Record, item: int = 0) -> Lanes:
        if record.is_shared:
            return Lanes(broadcast(self.load(record, FLOAT, item)))
        return Lanes(self.load(record, register(), item))

    def store_number(self, record: Record, number: Lanes | float, item: int = 0) -> None:
        builder().store(constant(number).value, self.address(record, item), align=4)

    def load_index(self, record: Record, item: int = 0) -> Index:
        return Index(builder().sext(self.load(record, INT32, item), INT64))

    def store_index(self, record: Record, index: Index | int, item: int = 0) -> None:
        builder().store(builder().trunc(Index.of(index).value, INT32), self.address(record, item))


class Scalar(Field[Lanes]):
    def __get__(self, record: Record, owner: type[Record]) -> Lanes:
        return self.load_number(record)

    def __set__(self, record: Record, number: Lanes | float) -> None:
        self.store_number(record, number)


class Array(Field[Vector]):
    def __init__(self, *shape: int) -> None:
        self.shape = shape

    def __get__(self, record: Record, owner: type[Record]) -> Vector:
        numbers = [self.load_number(record, item) for item in range(math.prod(self.shape))]
        return np.array(numbers, object).reshape(self.shape)

    def __set__(self, record: Record, numbers: Vector | float) -> None:
        for item, number in enumerate(np.broadcast_to(numbers, self.shape).flat):
            self.store_number(record, number, item)


class Integer(Field[Index]):
    kind = np.int32

    def __get__(self, record: Record, owner: type[Record]) -> Index:
        return self.load_index(record)

    def __set__(self, record: Record, index: Index | int) -> None:
        self.store_index(record, index)


class Address(Field[Index]):
    """An integer that is wide enough to be an address."""

    kind = np.int64

    def __get__(self, record: Record, owner: type[Record]) -> Index:
        return Index(self.load(record, INT64))


class Span(Field[tuple[Index, Index]]):
    """A start and a stop in some table."""

    kind, shape = np.int32, (2,)

    def __get__(self, record: Record, owner: type[Record]) -> tuple[Index, Index]:
        return self.load_index(record, 0), self.load_index(record, 1)

    def __set__(self, record: Record, span: tuple[Index | int, Index | int]) -> None:
        for item, index in enumerate(span):
            self.store_index(record, index, item)


class Cell(Record):
    """One number. A float32 array whose last axis is the lanes is a table of these."""

    value = Scalar()


class Weight(Constants):
    """One number for all lanes. A plain float32 array is a table of these."""

    value = Scalar()


def offset(pointer: Any, size: Index | int) -> Any:
    return builder().gep(pointer, [Index.of(size).value], source_etype=ir.IntType(8))
