"""Reads a logged value from a group's runs, and puts them on one axis."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError, listed, unknown_name
from footfall_env_core.system.event_files import EVENT_FILES, Point, read_scalars

Axis = Literal["steps", "time"]
Log = Mapping[str, Sequence[Point]]

_CLOCK = "perf/wall_time_s"
_MOST_POINTS = 2000
_WHOLE = 0.8  # A curve over fewer of its longest run's steps is said to be cut short.


class Curve(NamedTuple):
    x: NDArray[np.float64]
    seeds: NDArray[np.float64]  # a row for each run


def read_log(run: Path) -> Log:
    if not any(run.glob(EVENT_FILES)):
        raise InputError(f"{run} holds no log.")
    return read_scalars(run)


def tags_in(logs: Sequence[Log]) -> list[str]:
    return list(dict.fromkeys(tag for log in logs for tag in log))


def find_tag(name: str, tags: Sequence[str]) -> str:
    """The tag of this name, or the only one that ends with it."""
    ending = [name] if name in tags else [tag for tag in tags if tag.endswith(f"/{name}")]
    if len(ending) > 1:
        raise InputError(f"{name!r} could be {' or '.join(ending)}. Give the whole name.")
    if not ending and name.startswith("score/") and not any("score/" in tag for tag in tags):
        raise InputError(
            f"{name} is not logged, since these runs were not scored as they trained. A short "
            "run needs --runner.score-interval-steps for that."
        )
    if not ending:
        raise InputError(f"{unknown_name('logged value', name, tags)} --list shows them all.")
    return ending[0]


def usual_tags(tags: Sequence[str]) -> list[str]:
    """The return in training, and the first two scores that are the task's own."""
    common = ("score/mean_return", "score/fall_rate")
    own = [tag for tag in tags if tag.startswith("score/") and tag not in common]
    chosen = [tag for tag in ("episode/return", *own, *common) if tag in tags]
    return chosen[:3] or list(tags[:1])


def curve_of(logs: Mapping[Path, Log], tag: str, axis: Axis, smooth: int) -> Curve | None:
    """Each run's values over the stretch that all of them have, so that no mean loses a seed."""
    if lacking := [str(run) for run, log in logs.items() if tag not in log]:
        warnings.warn(f"{tag} is not logged by {listed(lacking)}.", stacklevel=2)
    series = [_series(log, tag, axis, smooth) for log in logs.values() if tag in log]
    if not series:
        return None
    start, end = max(x[0] for x, _ in series), min(x[-1] for x, _ in series)
    if start > end:
        warnings.warn(f"{listed(map(str, logs))} have no stretch of {tag} in common.", stacklevel=2)
        return None
    last_steps = [max(point.step for point in log[tag]) for log in logs.values() if tag in log]
    if min(last_steps) < _WHOLE * max(last_steps):
        warnings.warn(
            f"the curve of {listed(map(str, logs), 3)} ends where the shortest of them does.",
            stacklevel=2,
        )
    shared = np.unique(np.concatenate([x[(x >= start) & (x <= end)] for x, _ in series]))
    if len(shared) > _MOST_POINTS:
        shared = np.linspace(start, end, _MOST_POINTS)
    return Curve(shared, np.array([np.interp(shared, x, y) for x, y in series]))


def _series(log: Log, tag: str, axis: Axis, smooth: int) -> NDArray[np.float64]:
    steps, seconds, values = np.array(sorted({p.step: p for p in log[tag]}.values())).T
    if _CLOCK in log:  # Unlike an event's own time, it leaves out the start of each launch.
        clock = np.array(log[_CLOCK])
        seconds = np.interp(steps, [0, *clock[:, 0]], [0, *clock[:, 2]])
    # The window narrows towards the ends, where a one-sided mean would shift the curve.
    index = np.arange(len(values))
    reach = np.minimum(smooth // 2, np.minimum(index, index[::-1]))
    smoothed = [values[i - r : i + r + 1].mean() for i, r in zip(index, reach, strict=True)]
    return np.array([steps if axis == "steps" else seconds, smoothed])
