"""A robot in plain MuJoCo, with the sensors and motors that a controller finds on a real one."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Robot:
    """A robot with an IMU in its first body. Its motors are limp until they are given gains.

    Each encoder reads `encoder_offset` more than its angle, and targets arrive `latency_s` late.
    """

    def __init__(
        self,
        xml: str,
        qpos: Array,
        qvel: Array,
        encoder_offset: ArrayLike = 0.0,
        latency_s: float = 0.0,
    ) -> None:
        self._model = model = mujoco.MjModel.from_xml_string(xml)
        self._data = mujoco.MjData(model)
        self._joints = model.actuator_trnid[:, 0]
        self.joint_names = [model.joint(joint).name for joint in self._joints]
        # Views, which follow the simulation.
        self.qpos: Array = self._data.qpos
        self.qvel: Array = self._data.qvel
        self.gyro = self.qvel[3:6]
        self.target, self.kp, self.kd = np.zeros((3, model.nu))
        self.qpos[:], self.qvel[:] = qpos, qvel
        self._offset = np.broadcast_to(encoder_offset, model.nu)
        whole, self._late_share = divmod(latency_s / model.opt.timestep, 1)
        # The targets of the last physics steps, oldest first.
        self._sent = deque([self.angles] * (int(whole) + 2), maxlen=int(whole) + 2)
        mujoco.mj_kinematics(model, self._data)

    @property
    def angles(self) -> Array:
        angles: Array = self.qpos[6 + self._joints] + self._offset
        return angles

    @property
    def speeds(self) -> Array:
        speeds: Array = self.qvel[5 + self._joints]
        return speeds

    def motors(self, names: Sequence[str]) -> Array:
        """Where these joints are in `angles`, `speeds`, `target`, `kp` and `kd`."""
        return np.array([self.joint_names.index(name) for name in names])

    @property
    def rotation(self) -> Array:
        return matrix(self.qpos[3:7])

    @property
    def diverged(self) -> bool:
        """Whether MuJoCo has failed. It then restarts, which would pass for a real state."""
        return bool(self._data.warning.number.any())

    def pose(self, body: str) -> tuple[Array, Array]:
        """Position and rotation, as a perfect state estimator would give them."""
        found = self._data.body(body)
        return found.xpos.copy(), matrix(found.xquat)

    def run(self, seconds: float) -> None:
        """Each motor applies kp (target - angle) - kd speed, within its torque limit."""
        model = self._model
        model.actuator_gainprm[:, 0] = self.kp
        model.actuator_biasprm[:, 1], model.actuator_biasprm[:, 2] = -self.kp, -self.kd
        usual, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
        quiet.logto_console = quiet.logto_file = False  # `diverged` says it, and leaves no file.
        quiet.set()
        try:
            for _ in range(round(seconds / model.opt.timestep)):
                self._sent.append(self.target.copy())
                earlier, arriving = self._sent[0], self._sent[1]
                self._data.ctrl[:] = (
                    arriving + self._late_share * (earlier - arriving) - self._offset
                )
                mujoco.mj_step(model, self._data)
        finally:
            usual.set()
        mujoco.mj_kinematics(model, self._data)


class Controller:
    """Drives a robot, and shows how far it is through its clock and its clip."""

    dt = 0.02  # s between steps
    phase = 0.0  # of the clock, in cycles
    frame = 0  # of the clip, as last observed
    # The clip is laid in the robot's world by this turn about the vertical, then this shift.
    turn = 0.0
    shift: Array = np.zeros(3)

    def __init__(self, robot: Robot, model: Path) -> None:
        self.robot, self._model = robot, open_model(model.read_bytes())

    def step(self, stick: Array) -> None:
        """Observe the robot and set its targets. `stick` is forward, left and turn, within ±1."""
        raise NotImplementedError


Reader = Callable[[Robot], Controller]  # starts a controller on a robot


def open_model(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def matrix(quat_wxyz: ArrayLike) -> Array:
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, np.asarray(quat_wxyz, float))
    return rotation.reshape(3, 3)


def about(axis: str, angle: float) -> Array:
    """A rotation about x, y or z."""
    return matrix([np.cos(angle / 2), *np.sin(angle / 2) * np.eye(3)["xyz".index(axis)]])


def heading(rotation: Array) -> float:
    return float(np.arctan2(rotation[1, 0], rotation[0, 0]))
