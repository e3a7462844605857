"""Finds a standing pose: knees bent, soles flat, and the centre of mass between the feet."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.scene import limbs
from footfall_env_core.scene.building import lowest_point
from footfall_env_core.scene.joint_tree import joint_ranges
from footfall_env_core.scene.limbs import Leg, leg_length, leg_points, posed

Angles = NDArray[np.float64]

# A standing leg's length as a share of its straight one. A straight knee cannot lift its foot.
_BIPED_SHARE, _QUADRUPED_SHARE = 0.945, 0.75
_BIPED_SHARES, _QUADRUPED_SHARES = (0.6, 0.97), (0.5, 0.92)  # what is accepted of a keyframe
_LIMIT_MARGIN = 0.1  # of a joint's range
_ARM_SPREAD = 0.2  # rad from hanging straight down, to clear the hips


def knee_fault(model: Any, angles: Angles, legs: list[Leg]) -> str | None:
    """Why a pose's legs are too straight or too bent to step from. None if they are neither."""
    data = posed(model, angles)
    least, most = _BIPED_SHARES if len(legs) == 2 else _QUADRUPED_SHARES
    for leg in (leg for leg in legs if not limbs.sprawls(data, leg)):
        hip, *_, end = leg_points(model, data, leg)
        if not least < (share := (hip[1] - end[1]) / leg_length(model, data, leg)) < most:
            return "its knees are straight" if share >= most else "it crouches"
    return None


def _inner_limits(model: Any) -> Angles:
    """Each joint's lowest and highest angle that leaves it room to move. Zero stays allowed."""
    low, high = joint_ranges(model, 1e3).T
    margin = _LIMIT_MARGIN * (high - low)
    inner = np.array([low + margin, high - margin])
    has_zero = (low <= 0) & (high >= 0)
    return np.where(has_zero, [inner[0].clip(max=0), inner[1].clip(min=0)], inner)


def lower_arms(model: Any, angles: Angles, arms: list[list[int]]) -> Angles:
    angles = angles.copy()
    for side, arm in zip((1, -1), arms, strict=False):
        data = posed(model, angles)
        if roll := next((joint for joint in arm[:3] if abs(data.xaxis[joint, 0]) > 0.7), None):
            _, y, z = data.subtree_com[model.jnt_bodyid[roll]] - data.xanchor[roll]
            turn = side * _ARM_SPREAD - np.arctan2(y, -z)
            angles[roll - 1] += turn * np.sign(data.xaxis[roll, 0])
    return angles


def bend_legs(model: Any, angles: Angles, legs: list[Leg]) -> Angles:
    """`angles`, with the legs solved afresh. A knee that is bent in them keeps its direction."""
    given, angles = posed(model, angles), angles.copy()
    for leg in legs:
        angles[np.array(leg.joints) - 1] = model.qpos0[np.array(leg.joints) + 6]
    data, is_biped = posed(model, angles), len(legs) == 2
    share = _BIPED_SHARE if is_biped else _QUADRUPED_SHARE
    solvers = [_LegSolver(model, data, given, leg, is_biped) for leg in legs]
    height = np.mean([each.sole + (1 - share) * each.length - each.slack for each in solvers])
    angles, shift = angles.clip(*_inner_limits(model)), 0.0
    for _ in range(4):  # Moving the feet moves the centre of mass a little.
        for solver in solvers:
            angles = solver.solve(angles, shift, float(height))
        data = posed(model, angles)
        shift += data.subtree_com[1, 0] - np.mean([each.foot(data)[0] for each in solvers])
    return angles


class _LegSolver:
    """Inverse kinematics over a leg's pitch joints."""

    def __init__(self, model: Any, zero: Any, given: Any, leg: Leg, is_biped: bool) -> None:
        self._model, self._leg, self._data = model, leg, mujoco.MjData(model)
        self._joints = np.array(limbs.pitch_joints(zero, leg.joints), int)
        self._knee = limbs.knee_of(zero, leg)
        self._signs = np.sign(zero.xaxis[self._joints, 1])
        points = leg_points(model, zero, leg)
        self.length, self._hip_x = leg_length(model, zero, leg), points[0, 0]
        self.slack = self.length - (points[0, 1] - points[-1, 1])  # what is bent already
        self.sole = self.foot(zero)[1]
        self._pitch = self._flat_pitch(zero) if limbs.has_ankle(zero, leg) else None
        # Positive turns the shin backwards, as a human's. A knee that is bent already says how.
        self._bend = 1.0 if is_biped else -1.0
        if self._knee is not None:
            for data in (zero, given):
                ahead = limbs.knee_lead(model, data, leg, self._knee) / self.length**2
                if abs(ahead) > 0.03:
                    self._bend = float(np.sign(ahead))

    def foot(self, data: Any) -> tuple[float, float]:
        """The foot's x, and the height of its sole."""
        sole = lowest_point(self._model, data, *self._leg.shapes)
        return float(limbs.tip_of(self._model, data, self._leg)[0]), sole

    def solve(self, angles: Angles, shift: float, height: float) -> Angles:
        """Put the foot `shift` ahead of the hip. The knee bends the other way only if it must."""
        if self._knee is None:
            return angles
        target = np.array([self._hip_x + shift, height])
        tries = [self._descend(angles, target, bend) for bend in (self._bend, -self._bend)]
        misses = [np.linalg.norm(self._miss(each, target)) for each in tries]
        return tries[int(misses[1] + 0.02 < misses[0])]

    def _descend(self, angles: Angles, target: Angles, bend: float) -> Angles:
        angles, columns = angles.copy(), self._joints - 1
        low, high = _inner_limits(self._model)[:, columns]
        seed = np.where(self._joints == self._knee, 0.8, -0.4) * bend * self._signs
        angles[columns] = (self._model.qpos0[columns + 7] + seed).clip(low, high)
        for _ in range(25):
            miss, nudges = self._miss(angles, target), 1e-4 * np.eye(len(angles))[columns]
            jacobian = np.array([self._miss(angles + n, target) - miss for n in nudges]).T / 1e-4
            damped = jacobian.T @ jacobian + 1e-3 * np.eye(len(columns))
            step = np.linalg.solve(damped, jacobian.T @ miss).clip(-0.2, 0.2)
            angles[columns] = (angles[columns] - step).clip(low, high)
        return angles

    def _miss(self, angles: Angles, target: Angles) -> Angles:
        miss: Angles = (self.foot(posed(self._model, angles, self._data)) - target) / self.length
        if self._pitch is None:
            return miss
        return np.append(miss, angles[self._joints - 1] @ self._signs - self._pitch)

    def _flat_pitch(self, zero: Any) -> float:
        """The sum of the pitch angles at which the foot's centre is nearest to its sole."""
        angles, costs = zero.qpos[7:].copy(), {}
        for turn in np.radians(np.arange(-100, 101)):
            angles[self._joints[-1] - 1] = zero.qpos[self._joints[-1] + 6] + turn * self._signs[-1]
            data = posed(self._model, angles, self._data)
            depth = data.geom_xpos[self._leg.shapes, 2].mean() - self.foot(data)[1]
            costs[float(angles[self._joints - 1] @ self._signs)] = depth + 0.01 * abs(turn)
        return min(costs, key=costs.__getitem__)
