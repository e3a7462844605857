"""Builds scripts for the window's kernel, and runs them on all threads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.compiler.launcher import Launcher
from footfall_env_core.gradients.kernel import WINDOW, routines, scripts
from footfall_env_core.lanes import build
from footfall_env_core.lanes.calls import Arguments, Call, Routine
from footfall_env_core.lanes.records import Cell
from footfall_env_core.lanes.target import Target
from footfall_env_core.state import Values


class Line(NamedTuple):
    routine: Routine
    flags: Values | None = None  # (steps, envs): it runs where these are not zero


class Part(NamedTuple):
    lines: Sequence[Line]
    steps: range = range(1)


class Scripts:
    """Makes the lines and scripts of one window."""

    def __init__(self, num_envs: int, steps: int, threads: int) -> None:
        target = Target.host()
        self.num_envs, self.steps, self.lanes = num_envs, steps, target.lanes
        self.groups = -(-num_envs // target.lanes)
        self.launcher = Launcher(min(threads, self.groups))
        self.library = build.load(WINDOW, target)
        self.failures = scripts.Failure.zeros(1, lanes=self.lanes)
        self.failures["term"] = -1

    def line(self, name: str, kind: type[Call], **fields: Any) -> Line:
        return Line(Routine(self.library[name], Arguments(kind, envs=self.num_envs, **fields)))

    def copy(self, source: Values, target: Values) -> Line:
        """A line that copies. Both arrays broadcast to the axes (steps, envs, columns)."""
        source, target = (each.view(np.uint8) for each in (source, target))
        shape = (self.steps, self.num_envs, target.shape[-1])
        source, target = np.broadcast_to(source, shape), np.broadcast_to(target, shape)
        return self.line("copy", routines.Copy, source=source, target=target)

    def fill(self, target: Values, value: float) -> Line:
        return self.copy(np.full(target.shape[-1], value, target.dtype), target)

    def where(self, flags: Values, lines: Sequence[Line]) -> list[Line]:
        """Run unflagged lines only where `flags`, by env or by step and env, are not zero."""
        every_step = np.broadcast_to(flags, (self.steps, self.num_envs))
        return [
            line if line.flags is not None else Line(line.routine, every_step) for line in lines
        ]

    def cells(self, *shape: int) -> Values:
        """Zeros with the axes (*shape, lanes), each group of lanes aligned."""
        values: Values = Cell.zeros(*shape, lanes=self.lanes)["value"]
        return values


class Script:
    def __init__(self, maker: Scripts, *parts: Part) -> None:
        self._maker, self._parts = maker, parts  # These keep every routine's memory alive.
        lines = [line for part in parts for line in part.lines]
        table, spans = scripts.Line.zeros(len(lines)), scripts.Part.zeros(len(parts))
        describe = vars(scripts.Line)["flags"].describe
        for row, ((code, arguments), flags) in zip(table, lines, strict=True):
            row["code"], row["arguments"] = code, arguments.address
            if flags is not None:
                row["has_flags"], row["flags"] = True, describe(flags)
        stop = 0
        for row, (own, steps) in zip(spans, parts, strict=True):
            start, stop = stop, stop + len(own)
            row["lines"] = start, stop
            row["first_step"], row["steps"], row["direction"] = steps.start, len(steps), steps.step
        self._arguments = Arguments(
            scripts.Script, envs=maker.num_envs, lines=table, parts=spans, failures=maker.failures
        )
        self._code = maker.library["run_script"]
        self._start = self._arguments.record[["next_group", "groups", "first_step"]]

    def run(self, first_step: int = 0, groups: int | None = None) -> None:
        """Run the script from this step, on all groups or on the first few."""
        self._start[0] = (0, groups or self._maker.groups, first_step)
        self._maker.launcher.run(self._code, self._arguments.address)
