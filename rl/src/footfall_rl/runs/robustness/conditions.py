"""The ways in which a real robot differs from its model, each at a few strengths."""

import math
from typing import NamedTuple

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.robots import load_robot
from footfall_env_core.task import LONGEST_DELAY_STEPS, Task
from footfall_env_core.term import Event, with_role
from footfall_env_core.terms import motors
from footfall_rl.runs.evaluation import AfterStep
from footfall_rl.runs.outcomes import Flags

_PUSH_AFTER_S = 1.0  # from when metrics start to count, or sooner in a short episode


class Condition(NamedTuple):
    name: str
    required: bool = False  # any robot may meet it, so the verdict depends on it
    delay_s: float = 0.0  # from an action to the servos
    friction: float | None = None
    payload: float = 0.0  # on the base, as a share of the whole robot's mass
    strength: float = 1.0  # of every motor's gains and torque limit
    noise: float = 0.0  # times the task's own
    push: float = 0.0  # m/s, once, in any horizontal direction
    standing: bool = False  # the command is to stand, and the push is from the left or the right
    is_thorough: bool = False  # its falls are rare, so only all the episodes can pass it

    def task(self, trained: Task) -> Task:
        task = trained.for_evaluation()
        task.physics.torque_speed_limit = limits_speed(task)
        task.noise_scale = self.noise * trained.noise_scale
        task.terrain.friction = self.friction or task.terrain.friction
        # It only adds the motors' fields. A draw would change the starts and commands that follow.
        task.randomisation["motor_fields"] = Event(
            motors.latency, on="startup", enabled=False, bounds_s=(0.0, 0.0)
        )
        if self.standing:
            for event in _commands(task):
                event.parameters["limits"] = (0.0, 0.0, 0.0)
                if "standing_chance" in event.parameters:
                    event.parameters["standing_chance"] = 1.0
        return task

    def load(self, env: ArrayEnv) -> None:
        masses, trunk = env.scene.model.body_mass[1:], env.scene.trunk
        env.records["mass_scale"][:, trunk] += self.payload * masses.sum() / masses[trunk]
        env.records["latency_s"][:] += self.delay_s
        for name in ("kp_scale", "kd_scale", "torque_scale"):
            env.records[name][:] *= self.strength

    def pusher(self, env: ArrayEnv) -> AfterStep:
        rules, clips = env.task.evaluation, env.motion.clips if env.motion else ()
        assert rules is not None
        shortest_s = min([rules.duration_s, *(clip.duration_s for clip in clips)])
        due = math.ceil(min(rules.settle_s + _PUSH_AFTER_S, shortest_s / 2) / env.spec.control_dt)
        share = np.arange(env.num_envs) / env.num_envs
        bearing = np.where(share < 0.5, 0.5, -0.5) * np.pi if self.standing else 2 * np.pi * share

        def push(step: int, _: Flags) -> None:
            if step + 1 == due:
                w, x, y, z = env.records["qpos"][:, 3:7].T
                angle = bearing + np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
                env.records["push_w"][:, :2] += self.push * np.c_[np.cos(angle), np.sin(angle)]

        return push


NOMINAL = Condition("nominal", required=True)
CONDITIONS = (
    NOMINAL,
    Condition("delay 10 ms", True, delay_s=0.01),
    Condition("delay 20 ms", True, delay_s=0.02),
    Condition("delay 40 ms", delay_s=0.04),
    Condition("friction 0.5", True, friction=0.5),
    Condition("friction 0.2", friction=0.2),
    Condition("payload 15%", True, payload=0.15),
    Condition("payload 40%", payload=0.4),
    Condition("motors 80%", True, strength=0.8),
    Condition("motors 60%", strength=0.6),
    Condition("noise x1", True, noise=1.0),
    Condition("noise x3", noise=3.0),
    Condition("push 0.5 m/s", True, push=0.5),
    Condition("push 1.0 m/s", True, push=1.0, is_thorough=True),
    Condition("push 1.5 m/s", push=1.5),
    Condition("side push 1.5 m/s, standing", push=1.5, standing=True),
    Condition(
        "together",
        True,
        delay_s=0.02,
        friction=0.5,
        payload=0.15,
        strength=0.8,
        noise=1.0,
        push=1.0,
        is_thorough=True,
    ),
)


def conditions_for(task: Task) -> list[Condition]:
    """The conditions for a task: standing only with commands, and delays within its limit."""
    can_stand = bool(_commands(task.for_evaluation()))
    longest_s = LONGEST_DELAY_STEPS * task.physics.control_dt
    longest_s -= load_robot(task.robot).latency_s or 0.0  # A row's delay adds to the robot's own.
    return [
        condition
        for condition in CONDITIONS
        if (can_stand or not condition.standing)
        and (condition.required or condition.delay_s <= longest_s)
    ]


def limits_speed(task: Task) -> bool:
    """Real motors weaken with speed, whether or not the policy was trained so."""
    return load_robot(task.robot).has_speeds


def _commands(task: Task) -> list[Event]:
    return list(with_role(task.events, "draws_command").values())
