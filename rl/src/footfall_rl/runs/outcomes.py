"""When and why an evaluation's episodes ended, and how far they followed their clips."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.clips.clip import describe_reference
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.env.episode_values import EpisodeValues
from footfall_env_core.term import Reduction, enabled, with_role

Flags = NDArray[np.bool_]

# From each env's qpos less its reference's. They are no terms, so that every tracking run has them.
_ERRORS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "joint_error": lambda gaps: np.abs(gaps[:, 7:]).mean(axis=1),
    "world_drift": lambda gaps: np.linalg.norm(gaps[:, :2], axis=1),
}


class Failures:
    """When each termination was met. An env that meets two in one step counts for both."""

    def __init__(self, env: ArrayEnv) -> None:
        self._env = env
        self._times: dict[str, list[float]] = {name: [] for name in enabled(env.task.terminations)}

    def record(self, step: int, failed: Flags, values: Mapping[str, NDArray[Any]]) -> None:
        env = self._env
        names = enabled(env.task.terminations)
        causes = {name: values[f"termination/{name}"] != 0 for name in names}
        time = round((step + 1) * env.spec.control_dt, 6)
        for name, met in (*causes.items(), ("diverged", env.diverged)):
            if count := np.count_nonzero(met & failed):
                self._times.setdefault(name, []).extend([time] * count)

    def scores(self) -> dict[str, dict[str, float | None]]:
        return {
            name: {
                "share": len(times) / self._env.num_envs,
                "first_s": min(times, default=None),
                "median_s": round(float(np.median(times)), 6) if times else None,
                "last_s": max(times, default=None),
            }
            for name, times in self._times.items()
        }


class ClipProgress:
    """Follows each env along the clip that it was reset to."""

    def __init__(self, env: ArrayEnv, metrics: Mapping[str, "Means"]) -> None:
        """`metrics` are the evaluation's, which the caller keeps up."""
        assert env.motion is not None
        self._motion, self._frame, self._qpos = (
            env.motion,
            env.records["frame"],
            env.records["qpos"],
        )
        first_frames = env.motion.reference.first_frames
        self._clip = np.searchsorted(first_frames, self._frame, side="right") - 1
        # A step is scored against the frame that it aimed at, and then moves the aim on.
        self._aimed_at = self._frame.copy()
        self._steps = np.zeros(env.num_envs)
        self._visits = np.zeros(len(env.motion.reference.qpos))
        self._lifts = list(with_role(env.task.metrics, "foot_lift"))
        # A task's own metric keeps its name.
        self._errors = {name: Means(env.num_envs) for name in _ERRORS if name not in metrics}
        self._means = {n: m for n, m in metrics.items() if n not in self._lifts} | self._errors

    def record(self, survived: Flags, counted: Flags) -> None:
        """`counted` is the envs whose metrics count at this step."""
        self._steps += survived
        np.add.at(self._visits, self._aimed_at[counted], 1)
        reference = self._motion.reference
        # A robot that fell, or came to its clip's end, has been put somewhere else by now.
        is_in_place = counted & survived & (self._aimed_at < reference.last_frame[self._aimed_at])
        gaps = self._qpos - reference.qpos[self._aimed_at]
        for name, means in self._errors.items():
            means.add(_ERRORS[name](gaps), is_in_place)
        self._aimed_at = self._frame.copy()

    def scores(self, fallen: Flags) -> dict[str, Any]:
        clips = self._motion.clips
        lengths = np.array([clip.frames - 1 for clip in clips])
        coverage = np.minimum(self._steps / lengths[self._clip], 1)
        lift = None
        if self._visits.any():
            lift = float(np.average(self._motion.foot_lift(), weights=self._visits))
        by_clip = []
        for index, clip in enumerate(clips):
            on_it = self._clip == index
            row = {
                "name": clip.name,
                "reference": describe_reference([clip]),
                "duration_s": round(clip.duration_s, 6),
                "envs": int(on_it.sum()),
                "fall_rate": float(fallen[on_it].mean()) if on_it.any() else None,
                "coverage": float(coverage[on_it].mean()) if on_it.any() else None,
            }
            errors = {name: means.over(on_it) for name, means in self._means.items()}
            by_clip.append(row | {name: errors[name] for name in errors if name not in row})
        return {
            **{f"clip_{name}": lift for name in self._lifts},
            **{name: means.over() for name, means in self._errors.items()},
            "coverage": float(coverage.mean()),
            "reference": describe_reference(clips),
            "clips": by_clip,
        }


class Means:
    """One value's sum and count of steps, in each env."""

    def __init__(self, num_envs: int) -> None:
        self._totals, self._counts = np.zeros(num_envs), np.zeros(num_envs)

    def add(self, values: NDArray[Any], envs: Flags) -> None:
        self._totals += np.where(envs, values, 0)
        self._counts += envs

    def over(self, envs: Flags | slice = slice(None)) -> float | None:
        count = self._counts[envs].sum()
        return float(self._totals[envs].sum() / count) if count else None

    def standard_error(self) -> float:
        """How far the mean over all envs may be from that of many more, by the envs' spread."""
        each = self._by_env()
        return float(each.std(ddof=1) / np.sqrt(len(each))) if len(each) > 1 else np.inf

    def _by_env(self) -> NDArray[Any]:
        has_steps = self._counts > 0
        return np.asarray(self._totals[has_steps] / self._counts[has_steps])


class EpisodeMeans(Means):
    """A value that each env's episode gives once, however many steps it has."""

    def __init__(self, reduction: Reduction, num_envs: int) -> None:
        self._episodes = EpisodeValues(reduction, num_envs)

    def add(self, values: NDArray[Any], envs: Flags) -> None:
        self._episodes.add(values, envs)

    def over(self, envs: Flags | slice = slice(None)) -> float | None:
        return float(each.mean()) if (each := self._episodes.of(envs)).size else None

    def _by_env(self) -> NDArray[Any]:
        return self._episodes.of(slice(None))
