"""Gathers a run's metrics into windows, for the display and TensorBoard."""

import os
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from footfall_console.display import Display
from footfall_console.pace import Pace
from footfall_console.stats import Stats
from footfall_env_core.system.commands import process_tree
from footfall_rl.algorithms.window_learner import GRADIENT_SHARE
from footfall_rl.reporting.tensorboard_log import EventLog
from footfall_rl.reporting.timings import Timings
from footfall_rl.reporting.wandb_log import WandbLog
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import Step
from footfall_rl.training.progress import Progress

_RECENT_EPISODES = 100


class Reporter:
    def __init__(
        self, config: RunSpec, progress: Progress, display: Display, folder: RunFolder | None
    ) -> None:
        self._config, self._progress, self._display = config, progress, display
        self._events = folder and EventLog(
            lambda: folder.path if folder.is_held else None, progress.env_steps
        )
        self._wandb: WandbLog | None = None
        if folder and config.runner.wandb_project:
            self._wandb = WandbLog(folder.path, config)
        self._pace = Pace()
        self._logged: defaultdict[str, list[float]] = defaultdict(list)
        self._metrics: defaultdict[str, list[float]] = defaultdict(list)
        self._training: dict[str, float] = {}
        self._shares: dict[str, float] = {}
        self._episodes: deque[tuple[float, float, float]] = deque()  # count, return, length
        self._lags: list[int] = []
        self._window_start, self._window_updates = time.monotonic(), progress.updates
        self.checkpoint: Path | None = None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._window_start >= self._config.runner.log_interval_s

    @property
    def episode_return(self) -> float | None:
        """The recent mean, once enough episodes have ended to compare checkpoints by it."""
        ended = sum(count for count, _, _ in self._episodes)
        is_enough = ended >= min(_RECENT_EPISODES, self._config.num_envs)
        return self._recent_episodes()[0] if is_enough else None

    def record_metrics(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)

    def record(self, step: Step) -> None:
        self._pace.record(self._progress.env_steps, self._progress.updates)
        self._lags += [step.policy_lag] * step.length
        for name, value in step.log.items():
            # A termination's value is a mean over the steps, and the report needs their sum.
            scale = step.length if name.startswith("termination/") else 1
            self._logged[name].append(value * scale)
        if count := step.log["episode/count"]:
            self._episodes.append((count, step.log["episode/return"], step.log["episode/length"]))

    def report(
        self,
        learner_ms: Mapping[str, float],
        collector_ms: Mapping[str, float],
        diagnostics: dict[str, str],
        update_advice: str,
    ) -> dict[str, float]:
        """Show and log the window, and start the next. Returns the learner's mean metrics."""
        if not self._lags:
            return {}
        progress, now = self._progress, time.monotonic()
        wall_ms, updates = 1e3 * (now - self._window_start), progress.updates - self._window_updates
        timings = Timings(learner_ms, collector_ms, wall_ms, len(self._lags), updates)
        fresh = {name: statistics.fmean(values) for name, values in self._metrics.items()}
        gradients = [name for name in fresh if name.startswith(GRADIENT_SHARE)]
        shares = {name.removeprefix(GRADIENT_SHARE): fresh.pop(name) for name in gradients}
        self._training |= fresh
        self._shares |= shares
        rewards, environment = self._env_metrics()
        episode_return, episode_length = self._recent_episodes()
        rates = self._pace.window()
        if timings.is_async or any(self._lags):
            lag = environment["policy_lag"] = statistics.fmean(self._lags)
            diagnostics["policy_lag"] = f"{lag:.1f} steps, at most {max(self._lags)}"
        steps_left = self._config.steps and self._config.steps - progress.env_steps
        ends = (None if steps_left is None else self._pace.eta_s(steps_left), progress.seconds_left)
        self._display.update(
            Stats(
                env_steps=progress.env_steps,
                total_steps=self._config.steps,
                elapsed_s=progress.wall_time_s,
                eta_s=min((end for end in ends if end is not None), default=None),
                progress=progress.share_done,
                env_steps_per_s=rates.env_steps_per_s,
                updates_per_s=rates.updates_per_s,
                updates=progress.updates,
                episodes=progress.episodes,
                episode_return=episode_return,
                episode_length=episode_length,
                training=dict(self._training),
                rewards=rewards,
                environment=environment,
                gradient_shares=dict(self._shares),
                timings=timings.trees(),
                diagnostics=diagnostics,
                bottleneck=timings.bottleneck(update_advice),
                checkpoint=None if self.checkpoint is None else str(self.checkpoint),
            )
        )
        if self._events:
            scalars = {
                "episode/return": episode_return,
                "episode/length": episode_length,
                "perf/env_steps_per_s": rates.env_steps_per_s,
                "perf/updates_per_s": rates.updates_per_s,
                "perf/wall_time_s": progress.wall_time_s,
                "perf/memory_mb": _memory_mb(),
                **timings.scalars(),
                **{f"train/{name}": value for name, value in fresh.items()},
                **{f"reward/{name}": value for name, value in rewards.items()},
                **{f"env/{name}": value for name, value in environment.items()},
                **{GRADIENT_SHARE + name: value for name, value in shares.items()},
            }
            known = {tag: value for tag, value in scalars.items() if value is not None}
            self._events.write(progress.env_steps, known)
            if self._wandb:
                self._wandb.write(progress.env_steps, known)
        self._logged.clear()
        self._metrics.clear()
        self._lags.clear()
        self._window_start, self._window_updates = now, progress.updates
        return fresh

    def close(self) -> None:
        if self._wandb:
            self._wandb.close()

    def _env_metrics(self) -> tuple[dict[str, float], dict[str, float]]:
        """Rewards per second, terminations as shares of the episodes that ended, and metrics."""
        rewards, environment = {}, {}
        ended = sum(self._logged["episode/count"])
        for key, values in self._logged.items():
            group, _, name = key.partition("/")
            if group == "reward":
                rewards[name] = statistics.fmean(values) / self._config.env.physics.control_dt
            elif group == "metric":
                environment[name] = statistics.fmean(values)
            elif group == "termination":
                environment[name] = sum(values) * self._config.num_envs / max(ended, 1)
        return rewards, environment | {"nonfinite_resets": float(self._progress.nonfinite_resets)}

    def _recent_episodes(self) -> tuple[float | None, float | None]:
        """Mean return and length, over at least as many episodes as there are envs."""
        if not self._episodes:
            return None, None
        total = sum(count for count, _, _ in self._episodes)
        while total - self._episodes[0][0] >= max(_RECENT_EPISODES, self._config.num_envs):
            total -= self._episodes.popleft()[0]
        counts, returns, lengths = zip(*self._episodes, strict=True)
        return statistics.fmean(returns, counts), statistics.fmean(lengths, counts)


def _memory_mb() -> float:
    """Resident memory of this process and its children."""
    total = 0
    for member in process_tree(os.getpid()):
        with suppress(psutil.Error):
            total += member.memory_info().rss
    return total / 1e6
