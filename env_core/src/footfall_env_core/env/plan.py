"""Lays a task out for running: which terms run in which stage, and where each one writes."""

from collections.abc import Callable, Mapping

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
from footfall_env_core.scene import Scene
from footfall_env_core.state import Values, robot_constants
from footfall_env_core.task import Task
from footfall_env_core.term import Moment, Term, enabled
from footfall_env_core.terms import terrain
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
        self._task, self._scene = task, scene
        self.robot = robot_constants(scene)
        self.motion = None if task.motion is None else MotionLibrary(task.motion, scene, clips)
        self.table = table = TableLayout(scene, self.motion.reference if self.motion else None)
        self.action_scale = action_scale(task, scene)
        self.action_bounds = action_bounds(task, scene)
        action_limit = tuple(np.abs(self.action_bounds).max(axis=1).tolist())

        pose = self._built_in(place_bodies)
        derive = [self._built_in(read_sensors), *self._on_rough_ground(terrain.measure_from_ground)]
        if np.isfinite(reach := scene.foot_reach).any():
            derive.append(table.bind("ignore_shins", Term(builtin_terms.ignore_shins, reach=reach)))
        delay = Term(builtin_terms.draw_delay, max_delay_steps=task.actions.max_delay_steps)
        place = [self._built_in(builtin_terms.stand), *self._events("reset")]
        place += [*self._on_rough_ground(terrain.start_on_tile), pose, *derive]
        if _outgrows_start_patch(scene):
            place += self._on_rough_ground(builtin_terms.lift_out_of_ground)
        self.actions = table.take(len(scene.joint_names))
        act = Term(builtin_terms.apply_action, scale=self.action_scale, bounds=self.action_bounds)
        apply_action = table.bind("apply_action", act, self.actions)
        is_pushed = table.bind("is_pushed", Term(builtin_terms.is_pushed), table.take(1))
        self.pushed_at = is_pushed.columns.start
        place.append(self._built_in(builtin_terms.hold_start_pose))
        watch = [self._watch_parameters()]
        self.has_motor_state = any(term.motor_fields is not None for term in task.terms())
        if self.has_motor_state:
            watch.append(self._watch_motors())
        send = self._lay_out_targets()
        check_physics, score = self._lay_out_scores()
        self.observations = ObservationLayout(task, table)
        each_step = [*self._events("step"), *self._on_rough_ground(terrain.stay_within_edge)]
        after_physics = [check_physics] if bodies_are_published else [check_physics, pose]
        self.stages = {
            "startup": [*self._on_rough_ground(terrain.draw_level), *self._events("startup")],
            "apply_action": [apply_action, *self._events("action"), *send, is_pushed, *watch],
            "evaluate": [*after_physics, *derive, *self.scored, score, *each_step],
            "reset": [table.bind("draw_delay", delay), *place, *each_step, *watch],
            "teleport": [*place, *watch],
            "observe": self.observations.stage,
            "watch_parameters": watch,
        }
        # These only watch a step and sum it up, so no gradient passes through them.
        self.bookkeeping = {is_pushed, *watch, check_physics, score}
        own = set(map(id, task.terms()))
        self.own_terms = {bound for bound in table.bound if id(bound.term) in own}
        self.has_floor = task.reward_floor is not None
        # Disabled terms count too, so that switching one off leaves the layout as it is.
        self.state = [term.state for term in (*task.terms(), *(b.term for b in table.bound))]
        self.spec = EnvSpec(
            observations=self.observations.widths(),
            joint_names=scene.joint_names,
            action_limit=action_limit,
            control_dt=task.physics.control_dt,
            max_episode_steps=max(1, round(task.episode_s / task.physics.control_dt)),
            mirrors=self.observations.mirrors(),
            action_scale=tuple(self.action_scale.tolist()),
        )

    def _built_in(self, function: Callable[..., None]) -> BoundTerm:
        return self.table.bind(function.__name__, Term(function))

    def _on_rough_ground(self, function: Callable[..., None]) -> list[BoundTerm]:
        return [] if self._scene.terrain.heights is None else [self._built_in(function)]

    def _events(self, moment: Moment) -> list[BoundTerm]:
        events = (*enabled(self._task.events).items(), *enabled(self._task.randomisation).items())
        return [self.table.bind(name, event) for name, event in events if event.on == moment]

    def _lay_out_targets(self) -> list[BoundTerm]:
        """What follows the action events: the joints' limits, and then the way to the servos."""
        joints, table = len(self._scene.joint_names), self.table
        self.targets = table.take(joints)  # as they reach the servos
        send, columns = Term(builtin_terms.send_targets), self.targets
        if self.has_motor_state:
            self.earlier_targets, self.arrival_at = table.take(joints), table.take_one()
            send = Term(builtin_terms.send_targets_with_latency)
            columns = slice(columns.start, table.width)
        is_clipped = self._task.actions.clip_targets
        clip = [self._built_in(builtin_terms.clip_targets)] if is_clipped else []
        return [*clip, table.bind("send_targets", send, columns)]

    def _watch_parameters(self) -> BoundTerm:
        self.parameters_changed_at = self.table.take_one()
        copy = self.table.take(sum(values.size for values in Parameters.nominal(self._scene, 1)))
        return self.table.bind_to_row(
            builtin_terms.watch_parameters,
            copy_at=copy.start,
            changed_at=self.parameters_changed_at,
        )

    def _watch_motors(self) -> BoundTerm:
        self.motors_changed_at = self.table.take_one()
        copy = self.table.take(1 + len(MotorParameters._fields) * len(self._scene.joint_names))
        return self.table.bind_to_row(
            builtin_terms.watch_motors, copy_at=copy.start, changed_at=self.motors_changed_at
        )

    def _lay_out_scores(self) -> tuple[BoundTerm, BoundTerm]:
        task, table = self._task, self.table
        rewards, terminations = enabled(task.rewards), enabled(task.terminations)
        kinds: dict[str, Mapping[str, Term]] = {
            "reward": rewards,
            "termination": terminations,
            "metric": enabled(task.metrics),
        }
        check = table.bind("check_physics", Term(builtin_terms.check_physics), table.take(1))
        self.diverged_at, first = check.columns.start, table.width
        self.scored = [
            table.bind(f"{kind}/{name}", term, table.take(1))
            for kind, members in kinds.items()
            for name, term in members.items()
        ]
        self.values = slice(first, table.width)
        self.value_names = [term.name for term in self.scored]
        self.reward_at, self.terminated_at = table.take_one(), table.take_one()
        self.floored_at = table.take_one()
        score = table.bind_to_row(
            builtin_terms.score,
            weights=np.array([term.weight * task.physics.control_dt for term in rewards.values()]),
            floor=-np.inf if task.reward_floor is None else task.reward_floor,
            rewards_at=first,
            terminations_at=first + len(rewards),
            metrics_at=first + len(rewards) + len(terminations),
            total_at=self.reward_at,
            diverged_at=self.diverged_at,
            terminated_at=self.terminated_at,
            floored_at=self.floored_at,
        )
        self.reward_weights: Values = score.values["weights"]  # each times the control step
        return check, score


def _outgrows_start_patch(scene: Scene) -> bool:
    """`start_on_tile` clears the ground within 0.3 m of the base."""
    feet = [geom for foot in scene.foot_geoms for geom in foot]
    return bool((np.hypot(*scene.standing.geom_xpos[feet, :2].T) > 0.3).any())
