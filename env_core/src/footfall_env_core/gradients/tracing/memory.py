"""An env's memory, as arrays of symbolic numbers."""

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
    """Hands out the numbers that a term reads, and finds those that it has written."""

    def __init__(self) -> None:
        self.graph = Graph()
        self._arrays: list[tuple[Values, list[Place], list[Node]]] = []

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
            self._arrays.append((array, places, numbers))
        return array

    def inputs(self) -> dict[Place, Node]:
        """Each float, as it was before the term ran."""
        return {
            place: number
            for _, places, numbers in self._arrays
            for place, number in zip(places, numbers, strict=True)
        }

    def outputs(self) -> dict[Place, Any]:
        """Each float that the term may have changed, as it left it."""
        return {
            place: new
            for array, places, numbers in self._arrays
            for place, old, new in zip(places, numbers, array.flat, strict=True)
            if new is not old
        }

    def _load(self, place: Place, kind: type) -> Node:
        return self.graph.make("saved", kind, detail=place)

    def _decode(self, place: Place, item: np.dtype[Any]) -> Any:
        """The tape holds plain 32-bit words, which other types are taken from."""
        source, offset = place
        if item == np.float32:
            return self._load(place, float)
        word = self._load(Place(source, offset - offset % 4), Word)
        if item == np.float64:
            return self.graph.make(
                "from_double", float, word, self._load(Place(source, offset + 4), Word)
            )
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
