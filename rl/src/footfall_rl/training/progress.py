"""How far a run has come, and how far it has to go."""

import math
import time
from collections.abc import Mapping
from typing import Any

from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import Step

_COUNTERS = (
    *("vector_steps", "env_steps", "updates", "episodes"),
    *("nonfinite_resets", "diverged_steps"),
)

# Non-finite resets are sustained if, within about the last `_MEMORY_STEPS` vector steps, they came
# at several of those, and in more than a rare accident's share of the env steps.
_MEMORY_STEPS, _SEVERAL_STEPS, _RARE_SHARE = 500, 9.5, 1e-3
_OPEN_ENDED_STEPS = 10_000  # vector steps


class Progress:
    def __init__(self, config: RunSpec, ranks: int, saved: Mapping[str, Any]) -> None:
        self._config, self._envs = config, config.num_envs * ranks
        self.vector_steps: int = saved.get("vector_steps", 0)
        self.env_steps: int = saved.get("env_steps", 0)
        self.updates: int = saved.get("updates", 0)
        self.episodes: int = saved.get("episodes", 0)
        self.nonfinite_resets: int = saved.get("nonfinite_resets", 0)
        # The latest steps in a row at which most envs went non-finite.
        self.diverged_steps: int = saved.get("diverged_steps", 0)
        # Fading counts of vector steps, of those with non-finite resets, and of the resets. They
        # start afresh with each launch, in which the cause may have gone.
        self._recent = [0.0, 0.0, 0.0]
        self._saved_horizon: int | None = saved.get("horizon")
        self._earlier_s: float = saved.get("wall_time_s", 0.0)
        self._started = time.monotonic()

    def start_clock(self) -> None:
        """Leave out of the run's time all that came before, such as compiling."""
        self._started = time.monotonic()

    def advance(self, step: Step, updates: int) -> None:
        self.vector_steps += step.length
        self.env_steps += self._envs * step.length
        self.updates = updates
        self.episodes += int(step.log["episode/count"])
        resets = step.log["nonfinite_resets"]
        self.nonfinite_resets += int(resets)
        most_diverged = resets > step.length * self._config.num_envs / 2
        self.diverged_steps = self.diverged_steps + step.length if most_diverged else 0
        counts = (step.length, min(resets, step.length), resets)
        self._recent = [
            (1 - 1 / _MEMORY_STEPS) ** step.length * count + new
            for count, new in zip(self._recent, counts, strict=True)
        ]

    @property
    def nonfinite_share(self) -> float:
        """The share of this rank's recent env steps that went non-finite."""
        steps, _, resets = self._recent
        return resets / (steps * self._config.num_envs) if steps else 0.0

    def keeps_diverging(self, *, is_done: bool) -> bool:
        """Whether envs go non-finite again and again.

        A run may end before it has had several such steps, so then a quarter of its steps will do.
        """
        steps, diverged, _ = self._recent
        is_repeated = diverged >= _SEVERAL_STEPS or (is_done and diverged >= steps / 4)
        return is_repeated and self.nonfinite_share >= _RARE_SHARE

    @property
    def horizon(self) -> int | None:
        """The env step at which schedules end."""
        return self._saved_horizon or self._config.schedule_steps or self._config.steps

    @property
    def usual_steps(self) -> int:
        """The length of run that logs and scores are spaced for."""
        return self.horizon or _OPEN_ENDED_STEPS * self._envs

    @property
    def steps_at_once(self) -> int:
        """The env steps by which the run advances."""
        return self._envs * int(getattr(self._config.learner, "window_steps", 1))

    @property
    def outlasts_schedule(self) -> bool:
        """Whether a resumed run is set to go on past the end of its schedules."""
        if self._saved_horizon is None:
            return False
        if self._config.steps is None:
            return self.env_steps >= self._saved_horizon
        return self._config.steps > self._saved_horizon

    @property
    def wall_time_s(self) -> float:
        """The time that the run has taken, over all its launches."""
        return self._earlier_s + time.monotonic() - self._started

    @property
    def seconds_left(self) -> float | None:
        minutes = self._config.minutes
        return minutes and max(0.0, 60 * minutes - (time.monotonic() - self._started))

    @property
    def share_done(self) -> float:
        steps, minutes = self._config.steps, self._config.minutes
        by_time = 1 - (self.seconds_left or 0.0) / (60 * minutes) if minutes else 0.0
        return min(1.0, max(self.env_steps / steps if steps else 0.0, by_time))

    @property
    def schedule(self) -> float:
        """The share of the first launch's horizon that is done, counting the step in hand."""
        return min(1.0, (self.env_steps + self._envs) / (self.horizon or math.inf))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_COUNTERS, "horizon", "wall_time_s")}
