"""One robot under a policy, with commands given from outside."""

import copy

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.batch import Batch
from footfall_env_core.task import Task
from footfall_env_core.term import Hook, with_role
from footfall_rl.playback.readings import Sensors, StepReading
from footfall_rl.runs.policy import Policy, TrainedPolicy

_ENDLESS_S = 1e6
_PUSH_SPEED = 1.0


class Player:
    """Runs a policy in one env as evaluation does, but without a time limit."""

    def __init__(self, policy: TrainedPolicy, task: Task, backend: str, seed: int) -> None:
        commands = list(with_role(task.events, "draws_command").values())
        # The ranges that were trained on: forward, sideways and yaw rate.
        self.command_limits = commands[-1].parameters["limits"] if commands else None
        self.command = np.zeros(3)
        task = task.for_evaluation() if task.evaluation else copy.deepcopy(task)
        task.episode_s = _ENDLESS_S
        self._sensors: Sensors | None = None
        self.reading: StepReading | None = None  # of the last step, once the sensors have started

        def read_sensors(batch: Batch) -> None:
            if self._sensors is not None:
                self.reading = self._sensors.read(ends=batch.terminated[0] or batch.truncated[0])

        task.hooks["footfall_play"] = Hook(read_sensors)
        self.env = policy.config.make_env(task, backend, seed=seed)
        self.policy = Policy(policy.actor(self.env.spec), self.env.spec)
        self._data = mujoco.MjData(self.env.scene.model)
        self.falls, self.time_s = 0, 0.0
        self.reset()

    @property
    def qpos(self) -> NDArray[np.float32]:
        return np.array(self.env.records["qpos"][0])

    @property
    def reference_qpos(self) -> NDArray[np.float32] | None:
        """For tracking: the pose that the last step was to reach."""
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
        if self.command_limits is not None:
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

    def push(self) -> None:
        heading = np.random.default_rng().uniform(0, 2 * np.pi)
        self.env.records["push_w"][0, :2] = _PUSH_SPEED * np.cos([heading, heading - np.pi / 2])

    def step(self) -> None:
        if self.command_limits is not None:
            self.env.records["command"][0] = self.command
        result = self.env.step(self.policy(self._obs))
        self.policy.reset(result.terminated | result.truncated)
        self._obs = result.obs
        self.falls += int(result.terminated[0])
        self.time_s += self.env.spec.control_dt

    def close(self) -> None:
        self.env.close()
