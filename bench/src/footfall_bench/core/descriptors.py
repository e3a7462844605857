"""Where RL libraries log and under which tags, so that any run reads as one `TrainingLog`.

Logs are in Footfall's run folder, rsl_rl's `log_dir`, Stable-Baselines3's `tensorboard_log/PPO_1`
and the like, rl_games' `summaries/` and skrl's experiment folder.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall_bench.core.bundles import Curve
from footfall_env_core.errors import InputError
from footfall_env_core.system.event_files import EVENT_FILES, Point, read_scalars

Series = Mapping[str, list[Point]]


@dataclass(frozen=True)
class Descriptor:
    library: str
    heartbeat: str  # a tag written at every iteration, by which the log is recognised
    curves: Mapping[str, str]  # tags, by the name of the curve
    step_unit: Literal["env_steps", "iterations", "vector_steps"] = "env_steps"
    # Tags that add up to an iteration's seconds. Without them, the events' own times serve.
    durations: tuple[str, ...] = ()
    rate: str = ""  # whole env steps per second, which tells an iteration's size
    subfolder: str | None = None  # of the run's folder, if the events are not at its top


def _rsl_rl(training: str, rate: str, collection: str, learning: str) -> Descriptor:
    curves = {"return": f"{training}/mean_reward", "length": f"{training}/mean_episode_length"}
    return Descriptor("rsl_rl", collection, curves, "iterations", (collection, learning), rate)


DESCRIPTORS = (
    Descriptor(
        "footfall",
        "perf/wall_time_s",
        {"return": "episode/return", "length": "episode/length", "memory_mb": "perf/memory_mb"},
    ),
    # Versions 6, 5 and 2.
    _rsl_rl(
        "Training",
        "Performance/steps_per_second",
        "Performance/collection_time",
        "Performance/learning_time",
    ),
    _rsl_rl("Train", "Perf/total_fps", "Perf/collection_time", "Perf/learning_time"),
    _rsl_rl("Train", "Perf/total_fps", "Perf/collection time", "Perf/learning_time"),
    Descriptor(
        "rl_games",
        "performance/step_inference_time",
        {"return": "rewards/step", "length": "episode_lengths/step"},
        durations=("performance/step_inference_time", "performance/rl_update_time"),
        subfolder="summaries",
    ),
    Descriptor(
        "skrl",
        "Reward / Instantaneous reward (mean)",
        {"return": "Reward / Total reward (mean)", "length": "Episode / Total timesteps (mean)"},
        step_unit="vector_steps",
    ),
    Descriptor(
        "stable_baselines3",
        "time/fps",
        {
            "return": "rollout/ep_rew_mean",
            "length": "rollout/ep_len_mean",
            "success_rate": "rollout/success_rate",
        },
    ),
)


class TrainingLog(NamedTuple):
    library: str
    env_steps: list[int]  # the totals at the end of each iteration, as are `seconds`
    seconds: list[float]
    curves: dict[str, Curve]
    series: Series


def find_runs(path: Path) -> dict[Path, Path]:
    """The runs at or below `path`, each with the folder of its events."""
    if not path.is_dir():
        why = "it is a file" if path.exists() else "it does not exist"
        raise InputError(f"{path} is not a run folder: {why}.")
    folders = sorted({file.parent for file in path.rglob(EVENT_FILES)})
    if not folders:
        raise InputError(f"{path} holds no TensorBoard log ({EVENT_FILES}).")
    inner = {descriptor.subfolder for descriptor in DESCRIPTORS}
    return {folder.parent if folder.name in inner else folder: folder for folder in folders}


def read_training_log(folder: Path, num_envs: int | None = None) -> TrainingLog:
    """Read any known library's log. `num_envs` is needed only for one that logs vector steps."""
    series = read_scalars(folder)
    descriptor = next((each for each in DESCRIPTORS if each.heartbeat in series), None)
    if descriptor is None:
        known = ", ".join(dict.fromkeys(each.library for each in DESCRIPTORS))
        raise InputError(
            f"the log in {folder} is from none of {known}. Its tags begin with "
            f"{', '.join(map(repr, sorted(series)[:3]))}."
        )
    beats = series[descriptor.heartbeat]
    steps = np.array([point.step for point in beats])
    if (np.diff(steps) < 0).any():
        raise InputError(f"the steps in {folder} go backwards: it seems to hold several runs.")

    def at_each_step(tag: str) -> NDArray[np.float64]:
        values = {point.step: point.value for point in series.get(tag, ())}
        return np.array([values.get(point.step, 0.0) for point in beats])

    durations = sum(map(at_each_step, descriptor.durations))
    seconds = np.cumsum(durations).tolist() if descriptor.durations else [p.seconds for p in beats]

    def to_env_steps(logged: NDArray[np.int64]) -> list[int]:
        if descriptor.step_unit == "iterations":
            # Rates are rounded down, so the largest product is nearest to an iteration's size.
            logged = (logged + 1) * round(max(at_each_step(descriptor.rate) * durations))
        elif descriptor.step_unit == "vector_steps":
            if num_envs is None:
                raise InputError(f"{descriptor.library} logs no env count. Give --num-envs.")
            logged = logged * num_envs
        return [int(step) for step in logged]

    def curve(points: list[Point]) -> Curve:
        at = np.array([point.step for point in points])
        times = np.interp(at, steps, seconds).tolist()
        return Curve(env_steps=to_env_steps(at), seconds=times, values=[p.value for p in points])

    curves = {name: curve(series[tag]) for name, tag in descriptor.curves.items() if tag in series}
    return TrainingLog(descriptor.library, to_env_steps(steps), seconds, curves, series)
