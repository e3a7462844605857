"""Lays out the table that terms write to, which has a row for each env."""

from collections.abc import Callable
from typing import Any

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.motion.reference import Reference
from footfall_env_core.scene import Scene
from footfall_env_core.term import Term


class TableLayout:
    def __init__(self, scene: Scene, motion: Reference | None) -> None:
        self.scene, self._motion = scene, motion
        self.width = 0
        self.bound: list[BoundTerm] = []

    def take(self, width: int) -> slice:
        """The next free columns."""
        self.width += width
        return slice(self.width - width, self.width)

    def take_one(self) -> int:
        return int(self.take(1).start)

    def bind(self, name: str, term: Term, columns: slice = slice(0, 0)) -> BoundTerm:
        self.bound.append(BoundTerm(name, term, self.scene, columns, self._motion))
        return self.bound[-1]

    def bind_to_row(self, function: Callable[..., Any], **parameters: Any) -> BoundTerm:
        """A built-in term whose `out` is the whole row so far. Its parameters name the columns."""
        return self.bind(function.__name__, Term(function, **parameters), slice(0, self.width))
