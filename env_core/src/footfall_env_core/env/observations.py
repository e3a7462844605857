"""Lays out a task's observations: their noise, delay and history, and the groups they form."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.env import observation_terms
from footfall_env_core.env.table import TableLayout
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.state import Values, resolve_size
from footfall_env_core.task import ObservationGroup, Task
from footfall_env_core.term import enabled
from footfall_env_core.vec_env import Mirror


class Queue(NamedTuple):
    """One term's last frames, oldest first."""

    source: int  # where its newest frame is
    start: int
    width: int  # of a frame
    size: int


class Delay(NamedTuple):
    column: int  # holds the delay that this episode drew
    shortest: int
    longest: int


class Window(NamedTuple):
    """The columns that a group shows of one term. A delay moves them back by whole frames."""

    start: int
    size: int
    delay_at: int = -1
    width: int = 0
    shortest: int = 0
    longest: int = 0


class Copy(NamedTuple):
    target: int
    source: int
    size: int
    delay_at: int
    width: int
    shortest: int
    longest: int


class ObservationLayout:
    def __init__(self, task: Task, table: TableLayout) -> None:
        self._table, self._terms = table, enabled(task.observations)
        self._widths = {n: resolve_size(term.width, table.scene) for n, term in self._terms.items()}
        self._groups = groups = groups_of(task)
        exact_at = table.width
        frames = {(name, False): table.take(width) for name, width in self._widths.items()}
        self.terms = [
            table.bind(f"observation/{name}", term, frames[name, False])
            for name, term in self._terms.items()
        ]
        # Groups share one draw of noise, as they would one sensor.
        noisy = [n for n in self._terms if any(g.noisy and n in g.terms for g in groups.values())]
        noisy_at = table.width
        frames |= {(name, True): table.take(self._widths[name]) for name in noisy}
        self.nonfinite_at, self.placed_at = table.take_one(), table.take_one()
        noise = [self._terms[name].noise * task.noise_scale for name in noisy]
        add_noise = table.bind_to_row(
            observation_terms.add_noise,
            sources=np.r_[(np.zeros(0, int), *(frames[name, False] for name in noisy))],
            noise=np.repeat(noise, [self._widths[name] for name in noisy]),
            exact_at=exact_at,
            noisy_at=noisy_at,
            nonfinite_at=self.nonfinite_at,
        )
        self.stage = [*self.terms, add_noise]
        first = table.width
        windows = self._lay_out_history(frames)
        self.history = slice(first, table.width)
        self.columns = self._lay_out_groups(windows)

    def widths(self) -> dict[str, dict[str, int]]:
        return {
            name: {term: self._widths[term] * self._terms[term].history for term in group.terms}
            for name, group in self._groups.items()
        }

    def mirrors(self) -> dict[str, Mirror]:
        """For each group and the action. Empty unless the robot and every term have a rule."""
        scene, parts = self._table.scene, {}
        for name, term in self._terms.items():
            if term.mirror is None or not scene.robot.mirror:
                return {}
            frame = term.mirror(scene)
            if len(frame.source) != self._widths[name]:
                raise InputError(f"the mirror rule of {term.location} does not match its width.")
            parts[name] = mirror.concatenate([frame] * term.history)
        return {
            name: mirror.concatenate(parts[term] for term in group.terms)
            for name, group in self._groups.items()
        } | {"action": mirror.joints(scene)}

    def _lay_out_history(
        self, frames: Mapping[tuple[str, bool], slice]
    ) -> dict[tuple[str, bool], Window]:
        table, windows, queues = self._table, {}, []
        delays: dict[str, Delay] = {}
        for (name, is_noisy), frame in frames.items():
            term, width = self._terms[name], self._widths[name]
            shortest, longest = term.delay_range
            if term.history == 1 and longest == 0:
                windows[name, is_noisy] = Window(frame.start, width)
                continue
            if name not in delays:
                delays[name] = Delay(table.take_one(), shortest, longest)
            size, shown = (term.history + longest) * width, term.history * width
            columns = table.take(size)
            queues.append(Queue(frame.start, columns.start, width, size))
            windows[name, is_noisy] = Window(
                columns.stop - shown, shown, delays[name].column, width, shortest, longest
            )
        if queues:
            record = table.bind_to_row(
                observation_terms.record_history,
                queues=_rows(queues),
                delays=_rows(delays.values()),
                placed_at=self.placed_at,
            )
            self.stage.append(record)
        return windows

    def _lay_out_groups(self, windows: Mapping[tuple[str, bool], Window]) -> dict[str, slice]:
        table, columns, copies = self._table, {}, []
        for name, group in self._groups.items():
            parts = [windows[term, bool(group.noisy)] for term in group.terms]
            are_adjacent = all(a.start + a.size == b.start for a, b in pairwise(parts))
            if are_adjacent and all(part.delay_at < 0 for part in parts):  # No copy is needed.
                columns[name] = slice(parts[0].start, parts[-1].start + parts[-1].size)
                continue
            first = table.width
            copies += [Copy(table.take(part.size).start, *part) for part in parts]
            columns[name] = slice(first, table.width)
        if copies:
            self.stage.append(table.bind_to_row(observation_terms.gather, copies=_rows(copies)))
        return columns


def groups_of(task: Task) -> dict[str, ObservationGroup]:
    """Every group, the two usual ones included, with only its enabled terms."""
    terms = enabled(task.observations)
    visible = tuple(name for name, term in terms.items() if not term.privileged)
    if not visible:
        raise InputError("the task needs at least one observation that is not privileged.")
    usual = {
        "actor": ObservationGroup(visible, noisy=True),
        "critic": ObservationGroup(tuple(terms), noisy=False),
    }
    groups = usual | {name: _checked(name, group, task) for name, group in task.groups.items()}
    if hidden := [name for name in groups["actor"].terms if name not in visible]:
        raise InputError(f"the observation {hidden[0]!r} is privileged, and in the actor's group.")
    if unused := [name for name in terms if all(name not in g.terms for g in groups.values())]:
        raise InputError(f"the observation {unused[0]!r} is in no group. Add it, or disable it.")
    return groups


def _checked(name: str, group: ObservationGroup, task: Task) -> ObservationGroup:
    if name == "action":
        raise InputError("rename the observation group 'action': `spec.mirrors` uses that name.")
    if unknown := [term for term in group.terms if term not in task.observations]:
        raise unknown_name(f"observation in the group {name!r}:", unknown[0], task.observations)
    if len(set(group.terms)) < len(group.terms):
        raise InputError(f"the observation group {name!r} has a term twice.")
    terms = tuple(term for term in group.terms if task.observations[term].enabled)
    if not terms:
        raise InputError(f"the observation group {name!r} has no enabled term.")
    return ObservationGroup(terms, name == "actor" if group.noisy is None else group.noisy)


def _rows(rows: Iterable[tuple[int, ...]]) -> Values:
    return np.array(list(rows), np.int64)
