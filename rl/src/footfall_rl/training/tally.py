"""Sums up a stretch of training, for the display or for the log."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from footfall_console.pace import Pace
from footfall_env_core.env.episode_values import reductions
from footfall_rl.algorithms.window_learner import GRADIENT_SHARE
from footfall_rl.reporting.timings import Timings
from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import Step
from footfall_rl.training.progress import Progress


class Tally:
    """What has been recorded since `clear`."""

    def __init__(self, config: RunSpec, progress: Progress) -> None:
        self._config, self._progress = config, progress
        self._per_episode = {f"metric/{name}" for name in reductions(config.env.metrics)}
        self.pace = Pace()
        self.clear()

    def clear(self) -> None:
        self._logged: defaultdict[str, float] = defaultdict(float)
        self._weights: defaultdict[str, float] = defaultdict(float)
        self._metrics: defaultdict[str, list[float]] = defaultdict(list)
        self._learner_ms: Counter[str] = Counter()
        self._collector_ms: Counter[str] = Counter()
        self.lags: list[int] = []  # for each vector step
        self.started, self._first_update = time.monotonic(), self._progress.updates

    def add_step(self, step: Step) -> None:
        self.pace.record(self._progress.env_steps, self._progress.updates)
        self.lags += [step.policy_lag] * step.length
        for name, value in step.log.items():
            weight = step.log["episode/count"] if name in self._per_episode else step.length
            self._logged[name] += value if name == "episode/count" else value * weight
            self._weights[name] += weight

    def add_metrics(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)

    def add_times(self, learner_ms: Mapping[str, float], collector_ms: Mapping[str, float]) -> None:
        self._learner_ms.update(learner_ms)
        self._collector_ms.update(collector_ms)

    def timings(self) -> Timings:
        wall_ms = 1e3 * (time.monotonic() - self.started)
        updates = self._progress.updates - self._first_update
        return Timings(self._learner_ms, self._collector_ms, wall_ms, len(self.lags), updates)

    def learner_metrics(self) -> tuple[dict[str, float], dict[str, float]]:
        """The learner's means, and apart from them each reward's share of the gradient."""
        means = {name: statistics.fmean(values) for name, values in self._metrics.items()}
        gradients = [name for name in means if name.startswith(GRADIENT_SHARE)]
        shares = {name.removeprefix(GRADIENT_SHARE): means.pop(name) for name in gradients}
        return means, shares

    def env_metrics(self) -> tuple[dict[str, float], dict[str, float]]:
        """Rewards per second, terminations as shares of the episodes that ended, and metrics."""
        rewards, environment = {}, {}
        ended = self._logged["episode/count"]
        for key, total in self._logged.items():
            group, _, name = key.partition("/")
            if group == "reward":
                rewards[name] = total / self._weights[key] / self._config.env.physics.control_dt
            elif group == "metric":
                environment[name] = total / self._weights[key]
            elif group == "termination":
                environment[name] = total * self._config.num_envs / max(ended, 1)
        environment["nonfinite_resets"] = float(self._progress.nonfinite_resets)
        if "wall" in self._collector_ms or any(self.lags):
            environment["policy_lag"] = statistics.fmean(self.lags)
        return rewards, environment
