"""Reads a policy folder as the `RLBase` and `Mimic` states of Unitree's controllers do."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from footfall_rl.deploy.readers.robot import Array, Controller, Robot, about, heading, matrix

# Each motor's joint, by its index in the robot's messages.
_GO2 = """
    FR_hip FR_thigh FR_calf  FL_hip FL_thigh FL_calf
    RR_hip RR_thigh RR_calf  RL_hip RL_thigh RL_calf
"""
_G1 = """
    left_hip_pitch left_hip_roll left_hip_yaw left_knee left_ankle_pitch left_ankle_roll
    right_hip_pitch right_hip_roll right_hip_yaw right_knee right_ankle_pitch right_ankle_roll
    waist_yaw waist_roll waist_pitch
    left_shoulder_pitch left_shoulder_roll left_shoulder_yaw left_elbow
    left_wrist_roll left_wrist_pitch left_wrist_yaw
    right_shoulder_pitch right_shoulder_roll right_shoulder_yaw right_elbow
    right_wrist_roll right_wrist_pitch right_wrist_yaw
"""
_CLIP_DT = np.float32(1 / 50)
# All that differs between the controllers: the norm of the clamped stick under which `gait_phase`
# is (0, 0). All read a clip alike, where they read these clips at all.
BLANKS_BELOW = {
    "unitree_rl_mjlab since March 2026": 0.1,
    "unitree_rl_mjlab of February 2026, and unitree_rl_lab": 0.0,
}


class UnitreeController(Controller):
    def __init__(
        self, robot: Robot, folder: Path, blanks_below: float = 0.0, motion_file: Path | None = None
    ) -> None:
        super().__init__(robot, folder / "exported" / "policy.onnx")
        self._blanks_below = blanks_below
        self._config = config = yaml.safe_load((folder / "params" / "deploy.yaml").read_bytes())
        self.dt = config["step_dt"]
        names = _GO2 if len(robot.joint_names) == 12 else _G1
        self._motors = robot.motors([f"{name}_joint" for name in names.split()])
        self._joints = self._motors[config["joint_ids_map"]]
        # The gains do not go through the map.
        robot.kp[self._motors], robot.kd[self._motors] = config["stiffness"], config["damping"]
        self._clip = {} if motion_file is None else _load_clip(motion_file)
        if self._clip:
            self.turn = heading(self._torso()) - heading(matrix(self._clip["body_quat_w"][0, 0]))
        self._steps, self._stick, self._action = 0, np.zeros(3), np.zeros(len(self._joints))
        self._histories = {
            name: deque([self._observe(name)] * term["history_length"], term["history_length"])
            for name, term in config["observations"].items()
        }

    def step(self, stick: Array) -> None:
        self._stick = stick
        if self._clip:
            # In float32, as there, where rounding now and then repeats a frame and skips the next.
            frame = int(np.float32(self._steps) * np.float32(self.dt) / _CLIP_DT)
            self.frame = min(frame, len(self._clip["joint_pos"]) - 1)
        self._steps += 1
        for name, history in self._histories.items():
            history.append(self._observe(name))
        obs = np.concatenate([np.concatenate(history) for history in self._histories.values()])
        obs = obs.astype(np.float32).reshape(self._model.get_inputs()[0].shape)
        self._action = self._model.run(None, {"obs": obs})[0][0]
        term = self._config["actions"]["JointPositionAction"]
        target = self._action * np.array(term["scale"] or 1) + np.array(term["offset"] or 0)
        if term["clip"] is not None:
            target = target.clip(*np.transpose(term["clip"]))
        self.robot.target[self._joints] = target

    def _observe(self, name: str) -> Array:
        robot, term = self.robot, self._config["observations"][name]
        default_pose = self._config["default_joint_pos"]
        terms: dict[str, Callable[[], Array]] = {
            "base_ang_vel": lambda: robot.gyro,
            "projected_gravity": lambda: robot.rotation.T @ (0, 0, -1),
            "joint_pos_rel": lambda: robot.angles[self._joints] - default_pose,
            "joint_vel_rel": lambda: robot.speeds[self._joints],
            "last_action": lambda: self._action,
            "velocity_commands": self._command,
            "gait_phase": lambda: self._tick(term["params"]["period"]),
            "motion_command": self._reference,
            "motion_anchor_ori_b": self._anchor_orientation,
        }
        values = np.array(terms[name]())
        if term["clip"] is not None:
            values = values.clip(*term["clip"])
        return values if term["scale"] is None else values * term["scale"]

    def _command(self) -> Array:
        ranges = self._config["commands"]["base_velocity"]["ranges"]
        low, high = np.transpose([ranges[axis] for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")])
        return np.array(self._stick.clip(low, high))

    def _tick(self, period: float) -> Array:
        """Every reading advances the clock, the one that fills the history included."""
        gain = np.float32(self.dt) * (1 / np.float32(period))
        self.phase = float((np.float32(self.phase) + gain) % 1)
        if np.linalg.norm(self._command()) < self._blanks_below:
            return np.zeros(2)
        return np.array([np.sin(2 * np.pi * self.phase), np.cos(2 * np.pi * self.phase)])

    def _reference(self) -> Array:
        return np.concatenate([self._clip[key][self.frame] for key in ("joint_pos", "joint_vel")])

    def _anchor_orientation(self) -> Array:
        pelvis = matrix(self._clip["body_quat_w"][self.frame, 0])
        wanted = about("z", self.turn) @ _through_waist(pelvis, self._clip["joint_pos"][self.frame])
        return np.ravel((self._torso().T @ wanted)[:, :2])

    def _torso(self) -> Array:
        return _through_waist(self.robot.rotation, self.robot.angles[self._motors])


def _through_waist(pelvis: Array, angles: Array) -> Array:
    yaw, roll, pitch = angles[12:15]
    return np.array(pelvis @ about("z", yaw) @ about("x", roll) @ about("y", pitch))


def _load_clip(path: Path) -> dict[str, Any]:
    """Load a clip as the controller does: as float32 in C order, whatever the header says."""
    with np.load(path) as file:
        stored = {key: file[key] for key in ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w")}
    return {
        key: np.frombuffer(array.tobytes("A"), np.float32, array.size).reshape(array.shape)
        for key, array in stored.items()
    }
