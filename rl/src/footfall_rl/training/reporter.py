"""Shows a run's metrics by the clock, and logs them by the env steps."""

import math
import os
import statistics
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from footfall_console.display import Display
from footfall_console.stats import Stats
from footfall_env_core.env.episode_values import reductions
from footfall_env_core.system.commands import process_tree
from footfall_rl.algorithms.window_learner import GRADIENT_SHARE
from footfall_rl.reporting.tensorboard_log import EventLog
from footfall_rl.reporting.wandb_log import WandbLog
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import Step
from footfall_rl.training.milestones import Milestones
from footfall_rl.training.progress import Progress
from footfall_rl.training.tally import Tally

_RECENT_EPISODES = 100
# A run's log has this many entries or, if they would be further apart than this, a multiple.
_ENTRIES, _MOST_STEPS_APART = 100, 250


class Reporter:
    def __init__(
        self, config: RunSpec, progress: Progress, display: Display, folder: RunFolder | None
    ) -> None:
        self._config, self._progress, self._display = config, progress, display
        self._events: EventLog | None = None
        if folder:
            self._events = EventLog(
                lambda: folder.path if folder.is_held else None, progress.env_steps
            )
        self._wandb: WandbLog | None = None
        if folder and config.runner.wandb_project:
            self._wandb = WandbLog(folder.path, config)
        self._to_show, self._to_log = Tally(config, progress), Tally(config, progress)
        self._entries = _log_entries(config, progress)
        self._logged_at = progress.env_steps
        # The display keeps these, though a second may go by without a new value.
        self._training: dict[str, float] = {}
        self._shares: dict[str, float] = {}
        self._per_episode: dict[str, float] = {}
        self._episodes: deque[tuple[float, float, float]] = deque()  # count, return, length
        self._memory_mb, self._memory_read_at = 0.0, -math.inf
        self.scores: Mapping[str, float] = {}  # the latest
        self.checkpoint: Path | None = None

    @property
    def display_is_due(self) -> bool:
        return time.monotonic() - self._to_show.started >= self._config.runner.log_interval_s

    @property
    def log_is_due(self) -> bool:
        passed = self._entries.passed
        return passed(self._progress.env_steps) > passed(self._logged_at)

    @property
    def episode_return(self) -> float | None:
        """The recent mean, once enough episodes have ended to compare checkpoints by it."""
        ended = sum(count for count, _, _ in self._episodes)
        is_enough = ended >= min(_RECENT_EPISODES, self._config.num_envs)
        return self._recent_episodes()[0] if is_enough else None

    def record(self, step: Step) -> None:
        for tally in (self._to_show, self._to_log):
            tally.add_step(step)
        if count := step.log["episode/count"]:
            self._episodes.append((count, step.log["episode/return"], step.log["episode/length"]))

    def record_metrics(self, metrics: Mapping[str, float]) -> None:
        for tally in (self._to_show, self._to_log):
            tally.add_metrics(metrics)

    def record_times(
        self, learner_ms: Mapping[str, float], collector_ms: Mapping[str, float]
    ) -> None:
        for tally in (self._to_show, self._to_log):
            tally.add_times(learner_ms, collector_ms)

    def record_scores(self, scores: Mapping[str, float]) -> None:
        self.scores = scores
        self._write({f"score/{name}": value for name, value in scores.items()})

    def show(self, diagnostics: dict[str, str], update_advice: str) -> dict[str, float]:
        """Display what has happened since the last call. Returns the learner's mean metrics."""
        tally, progress = self._to_show, self._progress
        if not tally.lags:
            return {}
        timings, rates = tally.timings(), tally.pace.window()
        (fresh, shares), (rewards, environment) = tally.learner_metrics(), tally.env_metrics()
        self._training |= fresh
        self._shares |= shares
        per_episode = reductions(self._config.env.metrics)
        self._per_episode |= {
            name: environment[name] for name in environment if name in per_episode
        }
        episode_return, episode_length = self._recent_episodes()
        if (lag := environment.get("policy_lag")) is not None:
            diagnostics["policy_lag"] = f"{lag:.1f} steps, at most {max(tally.lags)}"
        steps_left = self._config.steps and self._config.steps - progress.env_steps
        ends = (None if steps_left is None else tally.pace.eta_s(steps_left), progress.seconds_left)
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
                environment=environment | self._per_episode,
                gradient_shares=dict(self._shares),
                scores=self.scores,
                timings=timings.trees(),
                diagnostics=diagnostics,
                bottleneck=timings.bottleneck(update_advice, diagnostics["physics_device"]),
                checkpoint=None if self.checkpoint is None else str(self.checkpoint),
            )
        )
        tally.clear()
        return fresh

    def log(self) -> None:
        """Write an entry on what has happened since the last."""
        tally = self._to_log
        if tally.lags and self._events:
            (fresh, shares), (rewards, environment) = tally.learner_metrics(), tally.env_metrics()
            (episode_return, episode_length), rates = self._recent_episodes(), tally.pace.window()
            scalars = {
                "episode/return": episode_return,
                "episode/length": episode_length,
                "perf/env_steps_per_s": rates.env_steps_per_s,
                "perf/updates_per_s": rates.updates_per_s,
                "perf/wall_time_s": self._progress.wall_time_s,
                "perf/memory_mb": self._recent_memory_mb(),
                **tally.timings().scalars(),
                **{f"train/{name}": value for name, value in fresh.items()},
                **{f"reward/{name}": value for name, value in rewards.items()},
                **{f"env/{name}": value for name, value in environment.items()},
                **{GRADIENT_SHARE + name: value for name, value in shares.items()},
            }
            self._write({tag: value for tag, value in scalars.items() if value is not None})
        self._logged_at = self._progress.env_steps
        tally.clear()

    def close(self) -> None:
        if self._wandb:
            self._wandb.close()

    def _write(self, scalars: Mapping[str, float]) -> None:
        for log in (self._events, self._wandb):
            if log is not None:
                log.write(self._progress.env_steps, scalars)

    def _recent_memory_mb(self) -> float:
        """Finding the children reads every process's file, so it is done only once a second."""
        if time.monotonic() - self._memory_read_at >= 1:
            self._memory_mb, self._memory_read_at = _memory_mb(), time.monotonic()
        return self._memory_mb

    def _recent_episodes(self) -> tuple[float | None, float | None]:
        """Mean return and length, over at least as many episodes as there are envs."""
        if not self._episodes:
            return None, None
        total = sum(count for count, _, _ in self._episodes)
        while total - self._episodes[0][0] >= max(_RECENT_EPISODES, self._config.num_envs):
            total -= self._episodes.popleft()[0]
        counts, returns, lengths = zip(*self._episodes, strict=True)
        return statistics.fmean(returns, counts), statistics.fmean(lengths, counts)


def _log_entries(config: RunSpec, progress: Progress) -> Milestones:
    if interval := config.runner.log_interval_steps:
        return Milestones(interval)
    multiple = math.ceil(
        progress.usual_steps / progress.steps_at_once / _MOST_STEPS_APART / _ENTRIES
    )
    return Milestones(progress.usual_steps, multiple * _ENTRIES, thin_out=True)


def _memory_mb() -> float:
    """Resident memory of this process and its children."""
    total = 0
    for member in process_tree(os.getpid()):
        with suppress(psutil.Error):
            total += member.memory_info().rss
    return total / 1e6
