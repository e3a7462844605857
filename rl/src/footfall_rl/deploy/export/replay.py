"""Shows an env the states that a controller met, to learn what the trained policy does in them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.physics import Terrain
from footfall_env_core.state import Values
from footfall_env_core.task import Task
from footfall_env_core.term import Hook, Metric, enabled
from footfall_rl.runs.policy import Policy
from footfall_rl.spec import RunSpec


class Moment(NamedTuple):
    """What a controller saw at one step, and the target that it then set."""

    qpos: Values
    qvel: Values
    command: Values
    phase: float
    frame: int
    target: Values  # of each motor, as its encoder would read it


class Replay:
    """One env of the task's evaluation, on flat ground, whose physics is replaced by a record."""

    _asked: Values  # the target that the env set at this step
    _applied: Values  # the one that the controller did
    _next: Moment

    def __init__(self, config: RunSpec, trained: Task) -> None:
        task = trained.for_evaluation()
        assert task.evaluation is not None
        task.terrain, task.episode_s = Terrain(), 1e6
        for observation in task.observations.values():
            observation.delay = 0
        for reward in task.rewards.values():
            reward.enabled = False
        for event in task.events.values():
            if "command" in event.state:
                event.enabled = False
        # As metrics they restart nothing, so the comparison goes on after a fall.
        falls = {f"ended_by_{name}": term for name, term in enabled(task.terminations).items()}
        task.metrics |= {name: Metric(t.function, **t.parameters) for name, t in falls.items()}
        task.terminations = {}
        self._falls, self._metrics = list(falls), list(enabled(task.evaluation.metrics))

        def show_frame(batch: Any) -> None:
            """The controller's frame overrules `advance`, and no clip's end moves the robot."""
            self._set("frame", self._next.frame)
            self._set("teleport", False)

        task.hooks["show_frame"] = Hook(show_frame)
        self.env = config.make_env(task)
        for method in ("step", "step_late"):
            setattr(self.env.backend, method, self._jump_to_next)

    def run(
        self, policy: Policy, moments: Sequence[Moment]
    ) -> tuple[Values, list[bool], dict[str, float]]:
        """The policy's targets at each step, whether it has fallen there, and the mean metrics."""
        env, first = self.env, moments[0]
        default_pose = env.scene.default_pose[env.scene.motor_joints]
        env.reset()
        self._set("gait_phase", 0.0)
        # A controller starts with its histories full of the first reading, and no last action.
        for _ in range(max(term.history for term in env.task.observations.values())):
            obs = self._step(np.zeros((1, env.num_actions)), default_pose, first)
        self._set("gait_phase", first.phase)
        targets, rows = [], []
        for now, then in pairwise(moments):
            obs = self._step(policy(obs), now.target, then)
            targets.append(self._asked)
            rows.append(env.term_values())
        means = {n: float(np.mean([row[f"metric/{n}"] for row in rows])) for n in self._metrics}
        return np.array(targets), list(map(self._is_fall, rows)), means

    def has_fallen(self, moments: Sequence[Moment]) -> bool:
        """Whether a termination of the task's evaluation holds at any of these."""
        self.env.reset()
        for moment in moments:
            self._step(np.zeros((1, self.env.num_actions)), moment.target, moment)
            if self._is_fall(self.env.term_values()):
                return True
        return False

    def _is_fall(self, values: dict[str, Values]) -> bool:
        return any(values[f"metric/{name}"].any() for name in self._falls)

    def _step(self, action: Values, applied: Values, then: Moment) -> dict[str, Values]:
        self._applied, self._next = applied, then
        self._set("command", then.command)
        return self.env.step(action).obs

    def _jump_to_next(self, *_: Values) -> None:
        env, motors = self.env, self.env.scene.motor_joints
        bias = env.records["joint_bias"][0, motors]
        self._asked = env.records["target"][0, motors] - bias
        # The policy next sees the controller's action, so that rounding errors never compound.
        env.records["action"][:] += (self._applied - self._asked) / env.action_scale
        env.records["target"][:, motors] = self._applied + bias
        env.backend.reset(np.arange(1), self._next.qpos[None], self._next.qvel[None])

    def _set(self, field: str, value: Any) -> None:
        if field in self.env.records.names:
            self.env.records[field][:] = value
