"""Sums up a metric's steps in one number for each episode."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.state import Values
from footfall_env_core.term import Metric, Reduction, Term, enabled

Flags = NDArray[np.bool_]

_COMBINE: dict[Reduction, Callable[[Values, Values], Any]] = {
    "last": lambda _, new: new,
    "sum": np.add,
    "mean": np.add,
    "max": np.maximum,
    "min": np.minimum,
}


class EpisodeValues:
    """One metric's value so far in each env's episode."""

    def __init__(self, reduction: Reduction, num_envs: int) -> None:
        self._reduction = reduction
        self.state = np.zeros((2, num_envs))
        self._values, self._steps = self.state

    def add(self, values: Values, envs: Flags) -> None:
        """Count this step in the envs of the mask."""
        combined = _COMBINE[self._reduction](self._values, values)
        self._values[envs] = np.where(self._steps > 0, combined, values)[envs]
        self._steps += envs

    def of(self, envs: Flags | slice) -> Values:
        """The values of those of these envs that have counted a step."""
        has_steps = self._steps[envs] > 0
        values, steps = self._values[envs][has_steps], self._steps[envs][has_steps]
        return np.asarray(values / steps if self._reduction == "mean" else values)

    def restart(self, envs: NDArray[Any]) -> None:
        self._steps[envs] = 0


def reductions(metrics: Mapping[str, Term]) -> dict[str, Reduction]:
    """The enabled metrics that give one number for each episode, and how."""
    own = {name: term for name, term in enabled(metrics).items() if isinstance(term, Metric)}
    return {name: term.per_episode for name, term in own.items() if term.per_episode}


class EpisodeMetrics:
    """Follows a task's per-episode metrics, and puts those of finished episodes in its log."""

    def __init__(self, metrics: Mapping[str, Term], value_names: list[str], num_envs: int) -> None:
        self._metrics = {
            f"metric/{name}": EpisodeValues(reduction, num_envs)
            for name, reduction in reductions(metrics).items()
        }
        self._columns = {name: value_names.index(name) for name in self._metrics}

    def __bool__(self) -> bool:
        return bool(self._metrics)

    def summarise(
        self, log: dict[str, float], values: Values, ended: Flags, diverged: Flags
    ) -> None:
        """Take in (steps, envs, ...) arrays, and replace the log's means over those steps."""
        for name, metric in self._metrics.items():
            finished = []
            for step, column in enumerate(values[..., self._columns[name]]):
                metric.add(column, ~diverged[step])
                finished.append(metric.of(ended[step]))
                metric.restart(ended[step] | diverged[step])
            del log[name]
            if (episodes := np.concatenate(finished)).size:
                log[name] = float(episodes.mean())

    def restart(self, envs: NDArray[Any]) -> None:
        for metric in self._metrics.values():
            metric.restart(envs)

    def live_state(self) -> dict[str, Values]:
        return {name: metric.state for name, metric in self._metrics.items()}
