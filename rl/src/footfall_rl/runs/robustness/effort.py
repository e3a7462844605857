"""What a policy asks of the motors and the feet, over an evaluation."""

from collections import defaultdict

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.physics import STALL_RATIO
from footfall_rl.runs.outcomes import Flags

_TOUCH = 1.0  # N
_LEAST_SPEED = 0.1  # m/s: a robot that is slower is going nowhere, and has no cost of transport


class Effort:
    """Sums torque, jitter, power and slip over the steps.

    Engines give the torque as a control step ends, but it peaks as one begins, with a new target.
    So that end is worked out from the servo's law, and the two count alike.
    """

    def __init__(self, env: ArrayEnv) -> None:
        self._env, model = env, env.scene.model
        self._motors = motors = env.scene.motor_joints
        self._kp, self._kd = model.actuator_gainprm[motors, 0], -model.actuator_biasprm[motors, 2]
        self._limit = model.actuator_forcerange[motors, 1]
        self._feet = [model.geom_bodyid[geoms[0]] - 1 for geoms in env.scene.foot_geoms]
        self._before: list[dict[str, np.ndarray]] = []  # the last two steps
        self._peaks, self._top_speed = np.zeros(env.num_actions), 0.0
        self._sums: dict[str, float] = defaultdict(float)

    def record(self, step: int, counted: Flags) -> None:
        records = self._env.records
        fields = ("joint_pos", "joint_vel", "joint_torque", "target")
        now = {name: records[name][:, self._motors] for name in fields}
        if len(self._before) == 2 and counted.any():
            older, last, new = ({k: v[counted] for k, v in s.items()} for s in (*self._before, now))
            starting = self._torque(new["target"] - last["joint_pos"], last["joint_vel"])
            torques = np.stack([starting, new["joint_torque"]])
            speeds = np.stack([last["joint_vel"], new["joint_vel"]])
            jitter = new["target"] - 2 * last["target"] + older["target"]
            self._peaks = np.maximum(self._peaks, np.abs(torques).max(axis=(0, 1)))
            self._top_speed = max(self._top_speed, np.abs(speeds).max())
            self._add(
                samples=counted,
                torque=np.mean(torques**2, axis=(0, 2)),
                jitter=np.mean(jitter**2, axis=1),
                power=np.abs(torques * speeds).mean(axis=0),
                speed=np.hypot(*records["qvel"][counted, :2].T),
            )
            self._record_feet(counted)
        self._before = [*self._before[-1:], now]

    def scores(self) -> dict[str, float | None]:
        """Torques in N m, and the peak joint speed in rad/s.

        `action_jitter` is the RMS of the targets' second difference from step to step, in rad.
        `foot_slip` is the mean speed of the soles on the ground, in m/s. `cost_of_transport` is
        mechanical power over weight times speed.
        """
        sums, weight = self._sums, 9.81 * self._env.scene.model.body_mass.sum()
        samples = max(sums["samples"], 1)
        travels = sums["speed"] > _LEAST_SPEED * samples
        scores = {
            "peak_torque": self._peaks.max(),
            "peak_torque_share": (self._peaks / self._limit).max(),
            "peak_joint_speed": self._top_speed,
            "rms_torque": np.sqrt(sums["torque"] / samples),
            "action_jitter": np.sqrt(sums["jitter"] / samples),
            "foot_slip": sums["slip"] / sums["footholds"] if sums["footholds"] else None,
            "cost_of_transport": sums["power"] / (weight * sums["speed"]) if travels else None,
        }
        if not sums["samples"]:
            return dict.fromkeys(scores)
        return {name: None if value is None else float(value) for name, value in scores.items()}

    def _torque(self, error: np.ndarray, speed: np.ndarray) -> np.ndarray:
        torque: np.ndarray = self._kp * error - self._kd * speed
        if (no_load := self._env.scene.no_load_speed) is not None:
            stall, share = STALL_RATIO * self._limit, speed / no_load[self._motors]
            torque = np.clip(torque, stall * (-1 - share), stall * (1 - share))
        return torque.clip(-self._limit, self._limit)

    def _record_feet(self, counted: Flags) -> None:
        records = self._env.records
        down = (records["foot_force"] > _TOUCH) & counted[:, None]
        # From each foot's centre to its sole, since a round foot that rolls does not slip.
        arm = np.outer(self._env.scene.foot_radii, (0, 0, -1))
        sole = records["foot_vel_w"] + np.cross(records["body_ang_vel_w"][:, self._feet], arm)
        self._add(footholds=down, slip=np.hypot(*sole[down][:, :2].T))

    def _add(self, **values: np.ndarray) -> None:
        for name, value in values.items():
            self._sums[name] += float(value.sum())
