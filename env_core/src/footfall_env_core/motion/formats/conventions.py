"""Infers the order of a recording's joints and quaternions from its kinematics."""

from typing import NamedTuple

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip import Doubles
from footfall_env_core.motion.formats.recording import Recording
from footfall_env_core.motion.poser import Poser

# For each of Isaac's breadth-first columns of G1, the depth-first joint that it holds.
_ISAAC_COLUMNS = (
    *(0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10),
    *(16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28),
)
_FRAMES_COMPARED = 200
# In metres. The right convention matches within 1 cm, and a wrong one is several cm off.
_LARGEST_BODY_ERROR = 0.015


class Convention(NamedTuple):
    quat_order: str
    is_isaac_order: bool

    def qpos(self, recording: Recording, frames: slice | np.ndarray = slice(None)) -> Doubles:
        quat = recording.root_quat[frames][:, [self.quat_order.index(axis) for axis in "wxyz"]]
        order = np.argsort(_ISAAC_COLUMNS) if self.is_isaac_order else slice(None)
        parts = (recording.root_pos[frames], quat, recording.joint_pos[frames][:, order])
        qpos = np.concatenate(parts, axis=1, dtype=np.float64)
        norm = np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
        # A unit quaternion is not normalised again, so that a saved clip reloads bit for bit.
        qpos[:, 3:7] /= np.where(np.abs(norm - 1) < 1e-9, 1, norm)
        return qpos


def infer_convention(recording: Recording, poser: Poser, fps: float) -> Convention:
    """The format's usual convention, unless the data clearly fit another."""
    usual = Convention(recording.quat_order, is_isaac_order=False)
    other_quat = "xyzw" if usual.quat_order == "wxyz" else "wxyz"
    quat_orders = [usual.quat_order] + ([] if recording.quat_is_named else [other_quat])
    may_be_isaac = not recording.joints_are_named and recording.joint_pos.shape[1] == len(
        _ISAAC_COLUMNS
    )
    frames = np.unique(np.linspace(0, len(recording.root_pos) - 2, _FRAMES_COMPARED).astype(int))
    if recording.body_pos is not None:
        conventions = [
            Convention(q, isaac) for q in quat_orders for isaac in (False, True)[: 1 + may_be_isaac]
        ]
        return _best_match(recording, poser, conventions, frames)

    chosen = usual
    if may_be_isaac:
        isaac = chosen._replace(is_isaac_order=True)
        excess = [
            _excess_over_limits(convention.qpos(recording, frames), poser)
            for convention in (chosen, isaac)
        ]
        if excess[1] < 0.25 * excess[0] - 0.01:
            chosen = isaac
            recording.warnings.append(
                "its joints fit the limits only in Isaac's order, and were read so."
            )
    if not recording.quat_is_named:
        other = chosen._replace(quat_order=other_quat)
        implausibility = [
            _implausibility(recording, convention, poser, frames, fps)
            for convention in (chosen, other)
        ]
        if implausibility[1] < 0.5 * implausibility[0] - 0.05:
            chosen = other
            recording.warnings.append(
                f"its feet stay on the ground only with {other_quat} quaternions, where this "
                f"format has {usual.quat_order}. They were read as {other_quat}."
            )
    return chosen


def _best_match(
    recording: Recording, poser: Poser, conventions: list[Convention], frames: np.ndarray
) -> Convention:
    def error(convention: Convention) -> float:
        (ours,) = poser.derive(["body_pos_w"], convention.qpos(recording, frames))
        # Each of our bodies against the nearest of the file's, so their order does not matter.
        gaps = ours[:, :, None] - recording.body_pos[frames][:, None]
        return float(np.linalg.norm(gaps, axis=-1).min(axis=2).mean())

    errors = {convention: error(convention) for convention in conventions}
    best = min(errors, key=errors.__getitem__)
    if not errors[best] <= _LARGEST_BODY_ERROR:
        raise InputError(
            "its 'body_pos_w' does not follow from its joints under any order of joints and "
            f"quaternions: the best is {100 * errors[best]:.1f} cm off. Is it another robot's?"
        )
    return best


def _excess_over_limits(qpos: Doubles, poser: Poser) -> float:
    low, high = poser.robot[0]["joint_limits"].T
    return float(np.abs(qpos[:, 7:] - qpos[:, 7:].clip(low, high)).sum(axis=1).mean())


def _implausibility(
    recording: Recording, convention: Convention, poser: Poser, frames: np.ndarray, fps: float
) -> float:
    """How far the lowest body is from the ground, plus how fast the slowest foot slides."""
    now, then = (
        poser.derive(["body_pos_w"], convention.qpos(recording, at))[0]
        for at in (frames, frames + 1)
    )
    feet = poser.robot[0]["foot_body"]
    sliding = fps * np.linalg.norm(then[:, feet] - now[:, feet], axis=-1).min(axis=1)
    return float(2 * np.median(np.abs(now[..., 2].min(axis=1))) + np.median(sliding))
