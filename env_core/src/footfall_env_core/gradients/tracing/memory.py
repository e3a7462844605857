"""An env's memory, as arrays of symbolic numbers."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.gradients.tracing.graph import (
    Graph,
    Node,
    UntraceableError,
    Word,
    apply,
    convert,
)
from footfall_env_core.state import Values

RECORD, TABLE = "<record>", "<table>"


class Place(NamedTuple):
    source: str  # RECORD, TABLE, or the name of one of the term's parameters
    offset: int  # in bytes, from the start of an env's share of that


class Memory:
    """A term's trace: hands out the numbers that it reads, and finds those that it has written."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.inputs: dict[Place, Node] = {}  # each float, as it was before the term ran
        self._arrays: list[tuple[list[Place], Values]] = []

    def view(self, start: Place, dtype: np.dtype[Any], *, as_words: bool = False) -> Values:
        """The array that lies at `start`. `dtype` has its shape."""
        item = dtype.base
        offsets = range(start.offset, start.offset + dtype.itemsize, item.itemsize)
        places = [Place(start.source, offset) for offset in offsets]
        numbers = [
            self._load(place, Word) if as_words else self._decode(place, item) for place in places
        ]
        array = np.array(numbers, object).reshape(dtype.shape)
        if item.kind == "f":
            self.inputs.update(zip(places, numbers, strict=True))
            self._arrays.append((places, array))
        return array

    @cached_property
    def outputs(self) -> dict[Place, Any]:
        """Each float that the term may have changed, as it left it. Ask once the term has run."""
        return {
            place: new
            for places, array in self._arrays
            for place, new in zip(places, array.flat, strict=True)
            if new is not self.inputs[place]
        }

    def _load(self, place: Place, kind: type) -> Node:
        return self.graph.make("saved", kind, detail=place)

    def _decode(self, place: Place, item: np.dtype[Any]) -> Any:
        """Read a number of this type from the tape, which holds plain 32-bit words."""
        source, offset = place
        if item == np.float32:
            return self._load(place, float)
        word = self._load(Place(source, offset - offset % 4), Word)
        if item == np.float64:
            high = self._load(Place(source, offset + 4), Word)
            return self.graph.make("from_double", float, word, high)
        if item.kind == "i" and item.itemsize >= 4:
            return self.graph.make("from_signed", int, word)
        if item.kind in "bu" and item.itemsize == 1:
            byte = apply("bitwise_and", apply("right_shift", word, 8 * (offset % 4)), 0xFF)
            return convert(byte, bool if item.kind == "b" else int)
        raise UntraceableError(
            f"uses state of type {item}. Declare it as an int, a float or a bool"
        )


class Record:
    """A term's `env`."""

    def __init__(self, memory: Memory, layout: np.dtype[Any]) -> None:
        self._memory, self._layout = memory, layout
        self._fields: dict[str, Values] = {}

    def field(self, name: str) -> Values:
        if name not in self._fields:
            dtype, offset = self._layout.fields[name][:2]  # type: ignore[index]
            start = Place(RECORD, offset)
            self._fields[name] = self._memory.view(start, dtype, as_words=name == "rng")
        return self._fields[name]

    def __getitem__(self, name: str) -> Any:
        return self.field(name)[()]
