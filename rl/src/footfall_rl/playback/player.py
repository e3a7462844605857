"""One robot under a policy, with commands given from outside, and what each step measured."""

import copy
from typing import NamedTuple, cast

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.backend import ContactForces, ContactSensor
from footfall_env_core.batch import Batch
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.task import Task
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.tasks.flight import as_played
from footfall_env_core.term import Hook
from footfall_rl.runs.policy import Policy, TrainedPolicy

_ENDLESS_S = 1e6
PUSH_SPEED = 1.0  # in m/s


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
        torques = records["joint_torque"][0, env.scene.motor_joints]
        return StepReading(rewards, torques, forces, restarts)


class Player:
    """Runs a policy in one env as evaluation does, but without a time limit."""

    def __init__(self, policy: TrainedPolicy, task: Task, backend: str, seed: int) -> None:
        self.command, trained = np.zeros(3), task
        task = as_played(task) if task.evaluation else copy.deepcopy(task)
        task.episode_s = _ENDLESS_S
        self._sensors: Sensors | None = None
        self.reading: StepReading | None = None  # of the last step, once the sensors have started

        def read_sensors(batch: Batch) -> None:
            if self._sensors is not None:
                self.reading = self._sensors.read(ends=batch.terminated[0] or batch.truncated[0])

        task.hooks["footfall_play"] = Hook(read_sensors)
        self.env = policy.config.make_env(task, backend, seed=seed)
        self.command_ranges = command_ranges(trained, self.env.scene)
        self.policy = Policy(policy.actor(self.env.spec), self.env.spec)
        self._data = mujoco.MjData(self.env.scene.model)
        self.falls, self.time_s = 0, 0.0
        self.reset()

    @property
    def qpos(self) -> NDArray[np.float32]:
        return np.array(self.env.records["qpos"][0])

    @property
    def reference_qpos(self) -> NDArray[np.float32] | None:
        """In a tracking task, the pose that the last step was to reach."""
        if self.env.motion is None:
            return None
        return np.array(self.env.motion.reference.qpos[self.env.records["frame"][0] - 1])

    @property
    def velocity(self) -> tuple[float, float, float]:
        """The base's velocity as a command states it: forward, sideways and yaw rate."""
        forward, sideways, _ = self.env.records["lin_vel_b"][0].tolist()
        return forward, sideways, float(self.env.records["ang_vel_b"][0, 2])

    @property
    def commanded_velocity(self) -> NDArray[np.float64] | None:
        """`command`, or the task's own if it cannot be steered. None if it commands no velocity."""
        if self.command_ranges is not None:
            return self.command
        records = self.env.records
        if "command" in records.names and records["command"].shape == (1, 3):
            return np.array(records["command"][0], np.float64)
        return None

    @property
    def foot_positions(self) -> NDArray[np.float64]:
        scene = self.env.scene
        self._data.qpos[:] = self.qpos
        mujoco.mj_kinematics(scene.model, self._data)
        return np.array([self._data.geom_xpos[foot].mean(axis=0) for foot in scene.foot_geoms])

    def start_sensors(self) -> Sensors:
        self._sensors = Sensors(self.env)
        return self._sensors

    def reset(self) -> None:
        self.reading = None
        self._obs = self.env.reset()
        self.policy.reset()

    def push(self, speed: float = PUSH_SPEED) -> None:
        """Add `speed`, in m/s, to the base's velocity, in a random horizontal direction."""
        heading = np.random.default_rng().uniform(0, 2 * np.pi)
        self.env.records["push_w"][0, :2] = speed * np.cos([heading, heading - np.pi / 2])

    def step(self) -> None:
        if self.command_ranges is not None:
            self.env.records["command"][0] = self.command
        result = self.env.step(self.policy(self._obs))
        self.policy.reset(result.terminated | result.truncated)
        self._obs = result.obs
        self.falls += int(result.terminated[0])
        self.time_s += self.env.spec.control_dt

    def close(self) -> None:
        self.env.close()
