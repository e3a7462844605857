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
    """Each episode draws how late its joint targets arrive, from 0 to this many control steps."""
    clip_targets: bool = True
    """Keep targets within the joints' limits, so that no servo drives a joint into its stop."""


@dataclass
class ObservationGroup(Strict):
    """Observations side by side, under a name of their own in `obs`."""

    terms: tuple[str, ...]
    """Names in `Task.observations`, in column order."""
    noisy: bool | None = None
    """Whether they get their noise. By default, only a group named "actor" does."""


@dataclass
class Evaluation(Strict):
    """How a policy is scored. Flags cannot change it, so scores stay comparable."""

    events: dict[str, Event]
    """These replace the task's events of the same names."""
    terminations: dict[str, Termination]
    """These replace all of the task's. An env that meets one has fallen."""
    metrics: dict[str, Metric]
    """The scores. Each is averaged over the steps after `settle_s`, up to a fall."""
    completion: Metric | None = None
    """An env that meets this has succeeded, and counts no further."""
    terrain: Terrain | None = None
    """The ground. By default, it is the task's own."""
    num_envs: Annotated[int, NUM_ENVS] = 256
    """How many episodes are scored."""
    duration_s: Annotated[float, _DURATION] = 10.0
    """Their length."""
    settle_s: Annotated[float, _DURATION] = 1.0
    """Metrics count after this."""
    verdict: str = "passes"
    """The name of the score that says whether a policy is good enough."""
    limits: dict[str, float] = field(default_factory=dict)
    """A policy earns the verdict when each of these scores is at or below its limit."""
    collisions: Literal["feet", "ground", "all"] | None = None
    """As in `Physics`, and by default the task's own. "feet" is scored as "ground"."""
    success_rate: bool = False
    """Also report the share of envs that never fell, by that name."""
    minimums: dict[str, float] = field(default_factory=dict)
    """For the verdict, each of these scores must also be at or above its minimum."""
    own_rough_ground: bool = False
    """If the task's own ground is rough, score on that, with the friction of `terrain`."""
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
    """The ground. By default, it is a plane."""
    physics: Physics = field(default_factory=Physics)
    """The time steps, and what collides."""
    episode_s: Annotated[Positive, _DURATION] = 20.0
    """An episode is cut off after this many seconds."""
    actions: Actions = field(default_factory=Actions)
    """How actions become joint targets."""
    gains: dict[str, Gains] = field(default_factory=dict)
    """Changes to the robot's servo gains. Later entries win."""
    events: dict[str, Event] = field(default_factory=dict)
    """What happens to an env: its start, its commands and its clock. They run in order."""
    randomisation: dict[str, Event] = field(default_factory=dict)
    """Events that evaluation switches off, such as pushes and varied masses."""
    observations: dict[str, Observation]
    """What the actor and the critic see, in column order."""
    groups: dict[str, ObservationGroup] = field(default_factory=dict)
    """Groups beside "actor" and "critic", which follow from `privileged` unless given here."""
    noise_scale: NonNegative = 1.0
    """A factor on every observation's noise."""
    rewards: dict[str, Reward]
    """A step earns their weighted sum."""
    reward_floor: float | None = None
    """The least that one step can earn. At 0, falling over is no way to escape the costs."""
    terminations: dict[str, Termination] = field(default_factory=dict)
    """An episode has failed when any of these holds."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    """Numbers to log."""
    hooks: dict[str, Hook] = field(default_factory=dict)
    """Curricula, and other Python that sees all envs. Evaluation switches them off."""
    evaluation: Evaluation | None = field(default=None, metadata=FIXED)
    """How `footfall eval` scores a policy. Without it, the task cannot be scored."""
    training: dict[str, dict[str, Any]] = field(default_factory=dict, metadata=FIXED)
    """A `Recipe` for "all" runs, for a preset such as "cpu", or for a preset and an algorithm such
    as "cpu.ppo". Any of those with ".init" added is for runs that start from another's weights.
    The narrower section wins."""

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
