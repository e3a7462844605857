"""Lays a task out for running: which terms run in which stage, and where each one writes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from footfall_env_core.backend import MotorParameters, Parameters
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.library import MotionLibrary
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.env import builtin_terms
from footfall_env_core.env.actions import action_bounds, action_scale
from footfall_env_core.env.observations import ObservationLayout
from footfall_env_core.env.table import TableLayout
from footfall_env_core.kinematics import place_bodies, read_sensors
from footfall_env_core.physics import START_PATCH, START_SPREAD
from footfall_env_core.scene import Scene
from footfall_env_core.state import Values, robot_constants
from footfall_env_core.task import Task
from footfall_env_core.term import Moment, Term, enabled, with_role
from footfall_env_core.terms import motors, terrain
from footfall_env_core.vec_env import EnvSpec


class Plan:
    """Terms write to one table, with a row for each env. Names that end in `_at` are columns."""

    def __init__(
        self,
        task: Task,
        scene: Scene,
        clips: list[Clip] | None = None,
        *,
        bodies_are_published: bool = False,
    ) -> None:
        self.task, self.scene = task, scene
        self.robot = robot_constants(scene)
        self.motion = None if task.motion is None else MotionLibrary(task.motion, scene, clips)
        self.table = table = TableLayout(scene, self.motion.reference if self.motion else None)
        self.action_scale = action_scale(task, scene)
        self.action_bounds = action_bounds(task, scene)

        built_in, joints = table.built_in, len(scene.joint_names)
        pose = built_in(place_bodies)
        derive = [built_in(read_sensors), *self._on_rough_ground(terrain.measure_from_ground)]
        if np.isfinite(reach := scene.foot_reach).any():
            derive.append(built_in(builtin_terms.ignore_shins, reach=reach))
        delays = self._delays()
        place = [built_in(builtin_terms.stand), *self._events("reset")]
        # Among boxes on a plane, a robot starts just where its task puts it.
        spread = 0.0 if scene.terrain.heights is None else START_SPREAD
        place += [*self._on_rough_ground(terrain.start_on_tile, spread=spread), pose, *derive]
        if _outgrows_start_patch(scene):
            place += self._on_rough_ground(builtin_terms.lift_out_of_ground)
        place.append(hold := built_in(builtin_terms.hold_start_pose))
        self.actions = table.take(len(scene.motor_names))
        scaling = {"scale": self.action_scale, "bounds": self.action_bounds}
        apply_action = built_in(builtin_terms.apply_action, self.actions, **scaling)
        is_pushed = built_in(builtin_terms.is_pushed, table.take(1))
        self.pushed_at = is_pushed.columns.start
        copied = sum(values.size for values in Parameters.nominal(scene, 1))
        watch = [built_in(builtin_terms.watch_parameters, table.take(1 + copied))]
        self.parameters_changed_at = watch[0].columns.start
        declared = any(term.motor_fields is not None for term in task.terms())
        self.has_motor_state = declared or scene.robot.latency_s is not None
        if self.has_motor_state:
            copied = 1 + len(MotorParameters._fields) * joints  # with the latency
            watch.append(built_in(builtin_terms.watch_motors, table.take(1 + copied)))
            self.motors_changed_at = watch[1].columns.start
        send = self._lay_out_targets()
        check_physics, score = self._lay_out_scores()
        self.observations = ObservationLayout(task, table)
        each_step = self._events("step")
        if scene.terrain.heights is not None:
            each_step.append(built_in(terrain.stay_within_edge))
        after_physics = [check_physics] if bodies_are_published else [check_physics, pose]
        self.stages = {
            "startup": [*self._on_rough_ground(terrain.draw_level), *self._events("startup")],
            "apply_action": [apply_action, *self._events("action"), *send, is_pushed, *watch],
            "evaluate": [*after_physics, *derive, *self.scored, score, *each_step],
            "reset": [*delays, *place, *each_step, *watch],
            "teleport": [*place, *watch],
            "observe": self.observations.stage,
            "watch_parameters": watch,
        }
        if scene.linkages is not None:  # The env closes a placed robot's loops, and runs this.
            self.stages["closed"] = [
                pose,
                *derive,
                built_in(builtin_terms.lift_out_of_ground),
                hold,
            ]
        # These terms only watch a step and sum it up, so no gradient passes through them.
        self.bookkeeping = {is_pushed, *watch, check_physics, score}
        own = set(map(id, task.terms()))
        self.own_terms = {bound for bound in table.bound if id(bound.term) in own}
        self.has_floor = task.reward_floor is not None
        # Disabled terms count too, so that switching one off leaves the layout as it is.
        self.state = [term.state for term in (*task.terms(), *(b.term for b in table.bound))]
        self.spec = EnvSpec(
            observations=self.observations.widths(),
            joint_names=scene.motor_names,
            action_limit=tuple(np.abs(self.action_bounds).max(axis=1).tolist()),
            control_dt=task.physics.control_dt,
            max_episode_steps=max(1, round(task.episode_s / task.physics.control_dt)),
            mirrors=self.observations.mirrors(),
            action_scale=tuple(self.action_scale.tolist()),
        )

    def _on_rough_ground(self, function: Callable[..., None], **values: Any) -> list[BoundTerm]:
        return [self.table.built_in(function, **values)] if self.scene.terrain.is_rough else []

    def _delays(self) -> list[BoundTerm]:
        """What draws an episode's delay. That spreads around a latency which the robot states."""
        task, built_in = self.task, self.table.built_in
        steps, events = task.actions.max_delay_steps, task.events | task.randomisation
        if not steps or self.scene.robot.latency_s is None or with_role(events, "sets_latency"):
            return [built_in(builtin_terms.draw_delay, max_delay_steps=steps)]
        spread = built_in(motors.latency, bounds_s=(0.0, steps * task.physics.control_dt))
        return [built_in(builtin_terms.draw_delay, max_delay_steps=0), spread]

    def _events(self, moment: Moment) -> list[BoundTerm]:
        events = (*enabled(self.task.events).items(), *enabled(self.task.randomisation).items())
        return [self.table.bind(name, event) for name, event in events if event.on == moment]

    def _lay_out_targets(self) -> list[BoundTerm]:
        """What follows the action events: the joints' limits, and then the way to the servos."""
        joints, table = len(self.scene.joint_names), self.table
        is_clipped = self.task.actions.clip_targets
        clip = [table.built_in(builtin_terms.clip_targets)] if is_clipped else []
        self.targets = table.take(joints)  # as they reach the servos
        if not self.has_motor_state:
            return [*clip, table.built_in(builtin_terms.send_targets, self.targets)]
        self.earlier_targets, self.arrival_at = table.take(joints), table.take_one()
        columns = slice(self.targets.start, table.width)
        return [*clip, table.built_in(builtin_terms.send_targets_with_latency, columns)]

    def _lay_out_scores(self) -> tuple[BoundTerm, BoundTerm]:
        task, table = self.task, self.table
        rewards, terminations = enabled(task.rewards), enabled(task.terminations)
        kinds: dict[str, Mapping[str, Term]]
        kinds = {"reward": rewards, "termination": terminations, "metric": enabled(task.metrics)}
        check = table.built_in(builtin_terms.check_physics, table.take(1))
        self.diverged_at, first = check.columns.start, table.width
        self.scored = [
            table.bind(f"{kind}/{name}", term, table.take(1))
            for kind, members in kinds.items()
            for name, term in members.items()
        ]
        self.values = slice(first, table.width)
        self.value_names = [term.name for term in self.scored]
        self.reward_at, self.terminated_at, self.floored_at = (table.take_one() for _ in range(3))
        score = table.built_in(
            builtin_terms.score,
            slice(self.diverged_at, table.width),
            weights=np.array([term.weight * task.physics.control_dt for term in rewards.values()]),
            floor=-np.inf if task.reward_floor is None else task.reward_floor,
            terminations=len(terminations),
        )
        self.reward_weights: Values = score.values["weights"]  # each times the control step
        return check, score


def _outgrows_start_patch(scene: Scene) -> bool:
    """Whether a foot stands beyond the patch around the base that `start_on_tile` clears."""
    feet = [geom for foot in scene.foot_geoms for geom in foot]
    return bool((np.hypot(*scene.standing.geom_xpos[feet, :2].T) > START_PATCH).any())
