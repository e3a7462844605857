"""What each step of a player measured."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.backend import ContactForces, ContactSensor
from footfall_env_core.env.array_env import ArrayEnv


class StepReading(NamedTuple):
    rewards: NDArray[np.float32]  # each term times its weight, per second
    torques: NDArray[np.float32]  # in N m
    foot_forces_w: NDArray[np.float32]  # (feet, 3), in N
    restarts: bool  # whether the robot is put somewhere else straight afterwards


class Sensors:
    """Reads the first env. Call `read` from a hook, since a reset zeroes forces and torques."""

    def __init__(self, env: ArrayEnv) -> None:
        self._env, model = env, env.scene.model
        self.reward_names = [name for name, term in env.task.rewards.items() if term.enabled]
        feet = env.scene.foot_geoms
        bodies = [int(model.geom_bodyid[foot[0]]) for foot in feet]
        self.foot_names = [
            model.geom(foot[0]).name if len(foot) == 1 else model.body(body).name
            for foot, body in zip(feet, bodies, strict=True)
        ]
        self._foot_bodies = np.array(bodies) - 1
        self._contacts = ContactForces.zeros(env.scene, env.num_envs)
        # Without one, there is only the net force on each foot's whole body.
        has_sensor = env.backend.capabilities().contact_sensor
        self.contact_sensor = cast(ContactSensor, env.backend) if has_sensor else None
        if self.contact_sensor is not None:
            self.contact_sensor.read_contacts(self._contacts)  # The first call starts the sensing.

    def read(self, *, ends: bool) -> StepReading | None:
        """This step's measurements, or None if the physics or a term went non-finite."""
        env, records = self._env, self._env.records
        if env.diverged[0]:
            return None
        if self.contact_sensor is None:
            forces = records["contact_force_w"][0, self._foot_bodies]
        else:
            self.contact_sensor.read_contacts(self._contacts)
            forces = self._contacts.foot_ground_force_w[0].copy()
        values = env.term_values()
        rewards = np.array([values[f"reward/{name}"][0] for name in self.reward_names], np.float32)
        rewards /= env.spec.control_dt
        restarts = ends or bool(records["teleport"][0])
        return StepReading(rewards, records["joint_torque"][0].copy(), forces, restarts)
