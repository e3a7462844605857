"""Lays out a task's observations: their noise, delay and history, and the groups they form."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.draws import advance, unit
from footfall_env_core.env.builtin_terms import all_sane
from footfall_env_core.env.table import TableLayout
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.state import Env, Values, resolve_size
from footfall_env_core.task import ObservationGroup, Task
from footfall_env_core.term import enabled
from footfall_env_core.vec_env import Mirror

_Source = tuple[str, bool]  # a term's name, and whether its values have their noise


class Window(NamedTuple):
    """The columns that a group shows of one term. A delay moves them back by whole frames."""

    start: int
    size: int
    delay_at: int = -1
    width: int = 0
    shortest: int = 0
    longest: int = 0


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
        frames |= {(name, True): table.take(self._widths[name]) for name in noisy}
        self.nonfinite_at = table.take_one()
        noise = [self._terms[name].noise * task.noise_scale for name in noisy]
        noise_term = table.built_in(
            add_noise,
            slice(exact_at, table.width),
            sources=np.r_[(np.zeros(0, int), *(frames[name, False] for name in noisy))] - exact_at,
            noise=np.repeat(noise, [self._widths[name] for name in noisy]),
        )
        self.placed_at = table.take_one()
        self.stage = [*self.terms, noise_term]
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
        """The mirror of each group and of the action, if the robot and every term have a rule."""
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
        } | {"action": mirror.motors(scene)}

    def _lay_out_history(self, frames: Mapping[_Source, slice]) -> dict[_Source, Window]:
        table, windows, queues = self._table, {}, []
        delay_at: dict[str, int] = {}  # the column that holds the delay that an episode drew
        for (name, is_noisy), frame in frames.items():
            term, width = self._terms[name], self._widths[name]
            shortest, longest = term.delay_range
            if term.history == 1 and longest == 0:
                windows[name, is_noisy] = Window(frame.start, width)
                continue
            if name not in delay_at:
                delay_at[name] = table.take_one()
            size, shown = (term.history + longest) * width, term.history * width
            columns = table.take(size)
            queues.append((frame.start, columns.start, width, size))
            windows[name, is_noisy] = Window(
                columns.stop - shown, shown, delay_at[name], width, shortest, longest
            )
        if queues:
            delays = [(column, *self._terms[name].delay_range) for name, column in delay_at.items()]
            layout = {"queues": queues, "delays": delays, "placed_at": self.placed_at}
            self.stage.append(table.built_in(record_history, slice(0, table.width), **layout))
        return windows

    def _lay_out_groups(self, windows: Mapping[_Source, Window]) -> dict[str, slice]:
        table, columns, copies = self._table, {}, []
        for name, group in self._groups.items():
            parts = [windows[term, bool(group.noisy)] for term in group.terms]
            are_adjacent = all(a.start + a.size == b.start for a, b in pairwise(parts))
            if are_adjacent and all(part.delay_at < 0 for part in parts):  # No copy is needed.
                columns[name] = slice(parts[0].start, parts[-1].start + parts[-1].size)
                continue
            first = table.width
            copies += [(table.take(part.size).start, *part) for part in parts]
            columns[name] = slice(first, table.width)
        if copies:
            self.stage.append(table.built_in(gather, slice(0, table.width), copies=copies))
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


# The terms below turn what observations wrote into groups.


def add_noise(env: Env, out: Values, sources: Values, noise: Values) -> None:
    """Copy the `sources` columns with uniform noise.

    `out` has the exact values, then the noisy copies, and last a flag for any that is not finite.
    """
    nonfinite_at = len(out) - 1
    noisy_at = nonfinite_at - len(sources)
    noisy, rng = out[noisy_at:], env.rng
    stream = (rng[0], rng[1], rng[2], rng[3])  # held in registers over these many draws
    for i in range(len(sources)):
        error = 0.0
        if noise[i] > 0:
            drawn, stream = advance(stream)
            error = noise[i] * (2.0 * drawn - 1.0)
        noisy[i] = out[sources[i]] + error
    rng[0], rng[1], rng[2], rng[3] = stream
    out[nonfinite_at] = not all_sane(out[:noisy_at])


def record_history(env: Env, out: Values, queues: Values, delays: Values, placed_at: int) -> None:
    """Append the newest frames to their queues. A robot just placed fills them, and draws delays.

    `out` is the env's whole row. A queue holds one term's last frames, oldest first.
    """
    for q in range(len(queues)):
        source, start, width, size = queues[q, 0], queues[q, 1], queues[q, 2], queues[q, 3]
        newest = start + size - width
        for frame in range(start, start + size, width):
            for i in range(width):
                is_new = frame == newest or out[placed_at] != 0
                out[frame + i] = out[source + i] if is_new else out[frame + width + i]
    if out[placed_at]:
        for d in range(len(delays)):
            column, shortest, longest = delays[d, 0], delays[d, 1], delays[d, 2]
            extra = int(unit(env) * (longest - shortest + 1)) if longest > shortest else 0
            out[column] = shortest + extra
        out[placed_at] = 0.0


def gather(out: Values, copies: Values) -> None:
    """Put groups together in the env's row. Each of `copies` is a target column and a `Window`."""
    for c in range(len(copies)):
        target, source, size = copies[c, 0], copies[c, 1], copies[c, 2]
        delay_at, width = copies[c, 3], copies[c, 4]
        # Trying each delay that it may have drawn keeps the indices known when this is traced.
        for delay in range(copies[c, 5], copies[c, 6] + 1):
            if delay_at < 0 or out[delay_at] == delay:
                for i in range(size):
                    out[target + i] = out[source - delay * width + i]
