"""Lays a task out for running: which terms run in which stage, and where each one writes."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.backend import Parameters
from footfall_env_core.compiler import sources
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.env import builtin_terms
from footfall_env_core.env.kinematics import place_bodies, read_sensors
from footfall_env_core.errors import InputError
from footfall_env_core.motion.library import MotionLibrary
from footfall_env_core.scene import Scene
from footfall_env_core.state import Values, resolve_size, robot_constants
from footfall_env_core.task import Actions, Task
from footfall_env_core.term import Moment, Observation, Term
from footfall_env_core.terms import terrain
from footfall_env_core.vec_env import EnvSpec, Mirror

AnyTerm = TypeVar("AnyTerm", bound=Term)


class Plan:
    """Terms write to one table, with a row for each env. The slices here are its columns."""

    def __init__(self, task: Task, scene: Scene, *, bodies_are_published: bool = False) -> None:
        self._task, self._scene = task, scene
        self._declaring = list(task.terms())
        self.robot = robot_constants(scene)
        self.motion = None if task.motion is None else MotionLibrary(task.motion, scene)
        self.action_scale = _action_scale(task.actions, scene)
        self.width = 0
        self.spec = self._describe()

        pose = self._bind("place_bodies", Term(place_bodies))
        derive = [self._bind("read_sensors", Term(read_sensors))]
        derive += self._on_rough_ground(terrain.measure_from_ground)
        delay = Term(builtin_terms.draw_delay, max_delay_steps=task.actions.max_delay_steps)
        place = [self._bind("stand", Term(builtin_terms.stand)), *self._events("reset")]
        place += [*self._on_rough_ground(terrain.start_on_tile), pose, *derive]
        apply_action = self._lay_out_actions()
        is_pushed = self._bind("is_pushed", Term(builtin_terms.is_pushed), self._take(1))
        self.pushed = is_pushed.columns.start
        check_physics, evaluate = self._lay_out_scores()
        each_step = [*self._events("step"), *self._on_rough_ground(terrain.stay_within_edge)]
        after_physics = [check_physics] if bodies_are_published else [check_physics, pose]
        self.stages = {
            "startup": [*self._on_rough_ground(terrain.draw_level), *self._events("startup")],
            "apply_action": [apply_action, *self._events("action"), is_pushed],
            "evaluate": [*after_physics, *derive, *evaluate, *each_step],
            "reset": [self._bind("draw_delay", delay), *place, *each_step],
            "teleport": place,
            "observe": self._lay_out_observations(),
        }
        self.state = [term.state for term in self._declaring]
        # Comparing every env's parameters at every step is only worth it if they can change.
        self.changes_parameters_each_step = any(
            sources.mentions(term.function, Parameters._fields)
            for term in (*each_step, *self.stages["apply_action"])
        )

    def _take(self, width: int) -> slice:
        self.width += width
        return slice(self.width - width, self.width)

    def _bind(self, name: str, term: Term, columns: slice = slice(0, 0)) -> BoundTerm:
        self._declaring.append(term)
        return BoundTerm(
            name, term, self._scene, columns, self.motion.reference if self.motion else None
        )

    def _on_rough_ground(self, function: Callable[..., None]) -> list[BoundTerm]:
        is_flat = self._scene.terrain.heights is None
        return [] if is_flat else [self._bind(function.__name__, Term(function))]

    def _events(self, moment: Moment) -> list[BoundTerm]:
        events = (*_enabled(self._task.events).items(), *_enabled(self._task.randomisation).items())
        return [self._bind(name, event) for name, event in events if event.on == moment]

    def _lay_out_actions(self) -> BoundTerm:
        self.actions = self._take(self.spec.num_actions)
        scale, limit = self.action_scale, self.spec.action_limit
        term = Term(builtin_terms.apply_action, scale=scale, limit=limit)
        return self._bind("apply_action", term, self.actions)

    def _lay_out_scores(self) -> tuple[BoundTerm, list[BoundTerm]]:
        task = self._task
        rewards, terminations = _enabled(task.rewards), _enabled(task.terminations)
        groups: dict[str, Mapping[str, Term]] = {
            "reward": rewards,
            "termination": terminations,
            "metric": _enabled(task.metrics),
        }
        check = self._bind("check_physics", Term(builtin_terms.check_physics), self._take(1))
        terms = [
            self._bind(f"{group}/{name}", term, self._take(1))
            for group, members in groups.items()
            for name, term in members.items()
        ]
        self.diverged = check.columns.start
        self.values = slice(self.diverged + 1, self.width)
        self.value_names = [term.name for term in terms]
        self.reward, self.terminated = self._take(1).start, self._take(1).start
        score = Term(
            builtin_terms.score,
            weights=np.array([reward.weight * self.spec.control_dt for reward in rewards.values()]),
            terminations=len(terminations),
            floor=-np.inf if task.reward_floor is None else task.reward_floor,
        )
        return check, [*terms, self._bind("score", score, slice(self.diverged, self.width))]

    def _lay_out_observations(self) -> list[BoundTerm]:
        start = self.width
        terms: list[BoundTerm] = []
        visible: list[int] = []
        noise: list[float] = []
        for name, width in self.spec.observations["critic"].items():
            term = self._task.observations[name]
            if not term.privileged:
                visible += range(self.width - start, self.width - start + width)
                noise += [term.noise * self._task.noise_scale] * width
            terms.append(self._bind(f"observation/{name}", term, self._take(width)))
        critic = slice(start, self.width)
        self.groups = {"actor": self._take(len(visible)), "critic": critic}
        self.bad_observation = self._take(1).start
        add_noise = Term(builtin_terms.add_noise, visible=np.array(visible), noise=np.array(noise))
        return [*terms, self._bind("add_noise", add_noise, slice(start, self.width))]

    def _describe(self) -> EnvSpec:
        task, scene = self._task, self._scene
        critic = _enabled(task.observations)
        actor = {name: term for name, term in critic.items() if not term.privileged}
        if not actor:
            raise InputError("the task needs at least one observation that is not privileged.")
        groups = {"actor": actor, "critic": critic}
        robot = self.robot[0]
        reach = np.abs(robot["joint_limits"] - robot["default_pose"][:, None]).max(axis=1)
        return EnvSpec(
            observations={
                group: {name: resolve_size(term.width, scene) for name, term in terms.items()}
                for group, terms in groups.items()
            },
            joint_names=scene.joint_names,
            action_limit=tuple((reach / self.action_scale).tolist()),
            control_dt=task.physics.control_dt,
            max_episode_steps=max(1, round(task.episode_s / task.physics.control_dt)),
            mirrors=_mirrors(groups, scene),
        )


def _action_scale(actions: Actions, scene: Scene) -> Values:
    torque, kp = scene.model.actuator_forcerange[:, 1], scene.model.actuator_gainprm[:, 0]
    return np.asarray(actions.scale * (torque / kp if actions.per_motor else np.ones_like(kp)))


def _enabled(terms: Mapping[str, AnyTerm]) -> dict[str, AnyTerm]:
    return {name: term for name, term in terms.items() if term.enabled}


def _mirrors(groups: Mapping[str, Mapping[str, Observation]], scene: Scene) -> dict[str, Mirror]:
    parts = {}
    for name, term in groups["critic"].items():
        if term.mirror is None or not scene.robot.mirror:
            return {}
        parts[name] = term.mirror(scene)
        if len(parts[name].source) != resolve_size(term.width, scene):
            raise InputError(f"the mirror rule of {term.location} does not match its width.")
    by_group = {
        group: mirror.concatenate(map(parts.__getitem__, groups[group])) for group in groups
    }
    return by_group | {"action": mirror.joints(scene)}
