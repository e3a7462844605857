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

    def built_in(
        self, function: Callable[..., Any], columns: slice = slice(0, 0), **parameters: Any
    ) -> BoundTerm:
        """Bind one of the env's own terms, under the name of its function."""
        return self.bind(function.__name__, Term(function, **parameters), columns)
