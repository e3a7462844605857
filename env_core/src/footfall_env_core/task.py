"""A task: everything that defines a learning problem, for any engine and any algorithm."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.settings import FIXED, NonNegative, Positive
from footfall_env_core.term import Event, Metric, Observation, Reward, Term, Termination

LONGEST_DELAY_STEPS = 3
_EVALUATION_DT = 0.005


@dataclass
class Actions:
    """Joint target = default pose + scale * action."""

    scale: Positive = 0.25
    per_motor: bool = False  # multiply each joint's scale by its motor's torque over its kp
    # Each episode draws its own delay, from 0 to this many control steps.
    max_delay_steps: Annotated[int, msgspec.Meta(ge=0, le=LONGEST_DELAY_STEPS)] = 0


@dataclass
class Evaluation:
    """How a policy is scored. Flags cannot change it, so scores stay comparable."""

    events: dict[str, Event]  # these replace the task's events of the same names
    terminations: dict[str, Termination]  # an env that meets one has fallen
    metrics: dict[str, Metric]
    completion: Metric | None = None  # an env that meets this has succeeded, and counts no further
    terrain: Terrain | None = None  # by default, the task's own
    num_envs: int = 256
    duration_s: float = 10.0
    settle_s: float = 1.0  # metrics count after this
    # A policy earns the verdict when each of these scores is at or below its limit.
    verdict: str = "passes"
    limits: dict[str, float] = field(default_factory=dict)


@dataclass(kw_only=True)
class Task:
    robot: str  # a built-in name, or the path of a description
    motion: Motion | None = None
    terrain: Terrain = field(default_factory=Terrain)
    physics: Physics = field(default_factory=Physics)
    episode_s: Positive = 20.0
    actions: Actions = field(default_factory=Actions)
    events: dict[str, Event] = field(default_factory=dict)
    randomisation: dict[str, Event] = field(default_factory=dict)  # off in evaluation
    observations: dict[str, Observation]
    noise_scale: NonNegative = 1.0
    rewards: dict[str, Reward]
    reward_floor: float | None = None  # the least that one step can earn
    terminations: dict[str, Termination] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    evaluation: Evaluation | None = field(default=None, metadata=FIXED)
    # Defaults for training on this task, as dotted settings. They apply to "all" runs, then to a
    # preset such as "cpu", then to a preset and an algorithm such as "cpu.ppo".
    training: dict[str, dict[str, Any]] = field(default_factory=dict, metadata=FIXED)

    def terms(self) -> Iterator[Term]:
        yield from (*self.events.values(), *self.randomisation.values())
        yield from (*self.observations.values(), *self.rewards.values())
        yield from (*self.terminations.values(), *self.metrics.values())

    def for_evaluation(self) -> "Task":
        """This task in standard physics, without noise, delay or randomisation."""
        task = copy.deepcopy(self)
        if task.evaluation is None:
            raise InputError("this task defines no evaluation. Give its Task an `evaluation`.")
        control_dt = task.physics.control_dt
        task.physics = Physics(
            dt=control_dt / max(1, round(control_dt / _EVALUATION_DT)),
            control_dt=control_dt,
            collisions="all" if task.physics.collisions == "all" else "ground",
        )
        task.terrain = task.evaluation.terrain or task.terrain
        task.episode_s = task.evaluation.duration_s
        task.noise_scale = 0.0
        task.actions.max_delay_steps = 0
        # Disabled, not removed: their state stays in the layout, so compiled terms are reused.
        for event in task.randomisation.values():
            event.enabled = False
        task.events |= task.evaluation.events
        task.terminations = task.evaluation.terminations
        task.metrics = dict(task.evaluation.metrics)
        if task.evaluation.completion is not None:
            task.metrics["completed"] = task.evaluation.completion
        return task
