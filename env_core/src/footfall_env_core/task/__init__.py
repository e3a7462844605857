"""A task: everything that defines a learning problem, for any engine and any algorithm."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.limits import NUM_ENVS, Limit
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Flight, Gains, Physics, Terrain
from footfall_env_core.settings import FIXED, NonNegative, Positive, Strict
from footfall_env_core.task.clip_sampler import clip_sampler
from footfall_env_core.task.recipe import Recipe
from footfall_env_core.term import (
    Event,
    Hook,
    Metric,
    Observation,
    Reward,
    Term,
    Termination,
    enabled,
)

__all__ = ["Actions", "Evaluation", "Gains", "ObservationGroup", "Recipe", "Task"]

LONGEST_DELAY_STEPS = 3
_DURATION = Limit(1e12, "in seconds; an episode's steps must fit a 64-bit integer", lowest=0)


@dataclass
class Actions(Strict):
    """Joint target = default pose + scale * action."""

    scale: Positive = 0.25
    """Radians for each unit of action."""
    per_motor: bool = False
    """Multiply each joint's scale by its motor's torque limit over its kp."""
    max_delay_steps: Annotated[int, msgspec.Meta(ge=0, le=LONGEST_DELAY_STEPS)] = 0
    """Each episode delays its targets by up to this many control steps."""
    clip_targets: bool = True  # so that no servo drives a joint into its stop
    """Keep targets within the joints' limits."""


@dataclass
class ObservationGroup(Strict):
    """Observations side by side, under one name in `obs`."""

    terms: tuple[str, ...]
    """Names in `Task.observations`, in column order."""
    noisy: bool | None = None
    """Whether they get their noise. By default, only a group named "actor" does."""


@dataclass
class Evaluation(Strict):
    """How a policy is scored. Flags cannot change it."""

    events: dict[str, Event]
    """These replace the task's events of the same names."""
    terminations: dict[str, Termination]
    """These replace all of the task's, and count as falls."""
    metrics: dict[str, Metric]
    """The scores, each averaged from `settle_s` up to a fall."""
    completion: Metric | None = None
    """An env that meets this has succeeded, and counts no further."""
    terrain: Terrain | None = None
    """The ground, by default the task's own."""
    num_envs: Annotated[int, NUM_ENVS] = 256
    """How many episodes are scored."""
    duration_s: Annotated[float, _DURATION] = 10.0
    """Their length."""
    settle_s: Annotated[float, _DURATION] = 1.0
    """Metrics count after this."""
    verdict: str = "passes"
    """The name of the pass-or-fail score."""
    limits: dict[str, float] = field(default_factory=dict)
    """The highest scores that earn the verdict."""
    collisions: Literal["feet", "ground", "all"] | None = None
    """As in `Physics`, and by default the task's own. "feet" is scored as "ground"."""
    success_rate: bool = False
    """Also report the share of envs that never fell."""
    minimums: dict[str, float] = field(default_factory=dict)
    """The lowest scores that earn the verdict."""
    own_rough_ground: bool = False
    """Score on the task's own ground if it is rough, with `terrain`'s friction."""
    flight: Flight | None = None
    """Stairs on which to score and play. Exports are still checked on `terrain`."""


@dataclass(kw_only=True)
class Task(Strict):
    """A robot, its world, and the named terms that define what it should learn."""

    robot: str
    """A built-in robot's name, or the path of a description."""
    motion: Motion | None = None
    """The clips, for a tracking task."""
    terrain: Terrain = field(default_factory=Terrain)
    """The ground, by default a plane."""
    physics: Physics = field(default_factory=Physics)
    """The time steps, and what collides."""
    episode_s: Annotated[Positive, _DURATION] = 20.0
    """The longest episode, in seconds."""
    actions: Actions = field(default_factory=Actions)
    """How actions become joint targets."""
    gains: dict[str, Gains] = field(default_factory=dict)
    """Changes to the robot's servo gains. Later entries win."""
    events: dict[str, Event] = field(default_factory=dict)
    """An env's start, commands and clock. They run in order."""
    randomisation: dict[str, Event] = field(default_factory=dict)
    """Events that evaluation switches off, such as pushes."""
    observations: dict[str, Observation]
    """What the actor and the critic see, in column order."""
    groups: dict[str, ObservationGroup] = field(default_factory=dict)
    """Groups beside "actor" and "critic", which follow from `privileged` unless given here."""
    noise_scale: NonNegative = 1.0
    """A factor on every observation's noise."""
    rewards: dict[str, Reward]
    """A step earns their weighted sum."""
    reward_floor: float | None = None
    """The least that a step earns. At 0, falling is no escape from costs."""
    terminations: dict[str, Termination] = field(default_factory=dict)
    """Any of these fails an episode."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    """Numbers to log."""
    hooks: dict[str, Hook] = field(default_factory=dict)
    """Curricula and the like. Evaluation switches them off."""
    evaluation: Evaluation | None = field(default=None, metadata=FIXED)
    """What `footfall eval` needs to score a policy."""
    training: dict[str, dict[str, Any]] = field(default_factory=dict, metadata=FIXED)
    """A `Recipe` for "all", a preset such as "cpu", or a pair such as "cpu.ppo". Add ".init" for
    runs with `--init`. The narrower section wins."""

    def __post_init__(self) -> None:
        # Tracking is scored on the ground and with the collisions that its task was built with.
        if self.motion and isinstance(rules := self.evaluation, Evaluation):
            rules.terrain = rules.terrain or copy.deepcopy(self.terrain)
            rules.collisions = rules.collisions or self.physics.collisions

    def terms(self) -> Iterator[Term]:
        yield from (*self.events.values(), *self.randomisation.values())
        yield from (*self.observations.values(), *self.rewards.values())
        yield from (*self.terminations.values(), *self.metrics.values(), *self.hooks.values())

    def enabled_hooks(self) -> dict[str, Hook]:
        """The task's enabled hooks, after one that chooses where on its clips episodes start."""
        sampler = {"clip_sampler": clip_sampler(self.motion)} if self.motion else {}
        return enabled(sampler | self.hooks)

    def for_evaluation(self) -> "Task":
        """This task in standard physics, without noise, random delays, randomisation or hooks."""
        task = copy.deepcopy(self)
        if task.evaluation is None:
            raise InputError("this task defines no evaluation. Give its Task an `evaluation`.")
        collisions = task.evaluation.collisions or task.physics.collisions
        task.physics = Physics(
            dt=task.physics.standard_dt,
            control_dt=task.physics.control_dt,
            collisions="all" if collisions == "all" else "ground",
            torque_speed_limit=task.physics.torque_speed_limit,
        )
        ground = task.evaluation.terrain or task.terrain
        if task.evaluation.own_rough_ground and task.terrain.is_rough:
            ground = replace(task.terrain, friction=ground.friction)
        task.terrain = ground
        task.episode_s = task.evaluation.duration_s
        task.noise_scale = 0.0
        if task.motion is not None:
            task.motion = replace(task.motion, every_clip=True, mirror=False, speeds=())
        task.actions.max_delay_steps = 0
        # Disabled, not removed: their state stays in the layout, so compiled terms are reused.
        for term in (*task.randomisation.values(), *task.hooks.values()):
            term.enabled = False
        for observation in task.observations.values():
            observation.delay = observation.delay_range[0]
        task.events |= task.evaluation.events
        task.terminations = task.evaluation.terminations
        task.metrics = dict(task.evaluation.metrics)
        if task.evaluation.completion is not None:
            task.metrics["completed"] = task.evaluation.completion
        return task
