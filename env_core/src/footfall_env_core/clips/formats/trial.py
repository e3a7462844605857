"""Reads a recording under one convention, and measures how well the result fits the robot."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from footfall_env_core import rotations
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.formats.joint_orders import columns_of
from footfall_env_core.clips.formats.recording import Recording
from footfall_env_core.clips.poser import Poser

_FRAMES_COMPARED = 200
_Y_TO_Z = (math.sqrt(0.5), math.sqrt(0.5), 0.0, 0.0)
_UPRIGHT_TILT = 0.15  # 45 degrees
_NEAR_GROUND = 0.12  # m


@dataclass(frozen=True)
class Trial:
    recording: Recording
    poser: Poser
    fps: float
    quaternions: str
    joint_order: str = "mujoco"
    up: str = "z"

    def qpos(self, frames: Any = slice(None)) -> Doubles:
        recording, scene = self.recording, self.poser.scene
        quat = recording.root_quat[frames][:, [self.quaternions.index(axis) for axis in "wxyz"]]
        order = np.argsort(columns_of(scene, self.joint_order))
        parts = (recording.root_pos[frames], quat, recording.joint_pos[frames][:, order])
        qpos = np.concatenate(parts, axis=1, dtype=np.float64)
        if self.up == "y":
            qpos[:, :3] = qpos[:, [0, 2, 1]] * (1, -1, 1)
            qpos[:, 3:7] = rotations.multiply(_Y_TO_Z, qpos[:, 3:7])
        norm = np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
        # A unit quaternion is not normalised again, so that a saved clip reloads bit for bit.
        qpos[:, 3:7] /= np.where(np.abs(norm - 1) < 1e-9, 1, norm)
        if scene.robot.base_origin and not recording.is_converted:  # A file has the model's own.
            qpos[:, :3] += rotations.rotate(qpos[:, 3:7], np.array(scene.robot.base_origin))
        return qpos

    @cached_property
    def excess(self) -> float:
        """How far the joints of a frame are past their limits, in rad, summed."""
        joints = self.qpos(self._frames)[:, 7:]
        return float(np.abs(joints - self.poser.within_limits(joints)).sum(axis=1).mean())

    @cached_property
    def sliding(self) -> float:
        """The median speed of the slowest foot, in m/s."""
        feet = self.poser.feet
        (after,) = self.poser.derive(["body_pos_w"], self.qpos(self._frames + 1), only=feet)
        moves = np.linalg.norm(after - self._bodies[:, feet], axis=-1)
        return self.fps * float(np.median(moves.min(axis=1)))

    @cached_property
    def tilt(self) -> float:
        """0 for a root that is upright, 0.5 for one that lies, and 1 for one upside down."""
        return float(np.square(self.qpos(self._frames)[:, 4:6]).sum(axis=1).mean())

    @property
    def is_upright(self) -> bool:
        return self.tilt < _UPRIGHT_TILT

    @property
    def is_on_ground(self) -> bool:
        return bool(np.median(np.abs(self._bodies[..., 2].min(axis=1))) < _NEAR_GROUND)

    @property
    def stands(self) -> bool:
        return self.is_upright and self.is_on_ground

    def fits_limits_better(self, other: "Trial") -> bool:
        return self.excess < 0.25 * other.excess - 0.01

    def slides_less(self, other: "Trial") -> bool:
        return self.sliding < 0.5 * other.sliding - 0.01

    @cached_property
    def body_error(self) -> float | None:
        """The mean distance from the file's own body positions in m, if it has enough of them."""
        recording, names = self.recording, self.poser.scene.body_names
        ours = self._bodies if self.up == "z" else replace(self, up="z")._bodies
        if origin := self.poser.scene.robot.base_origin:
            ours, turns = ours.copy(), replace(self, up="z").qpos(self._frames)[:, 3:7]
            ours[:, 0] -= rotations.rotate(turns, np.array(origin))
        shared = [(i, name) for i, name in enumerate(recording.body_names or ()) if name in names]
        if recording.local_body_pos is not None and len(shared) > 2:
            theirs = recording.local_body_pos[self._frames][:, [i for i, _ in shared]]
            ours = ours[:, [names.index(name) for _, name in shared]]
            # Distances between bodies are the same in any frame.
            return float(np.abs(_distances(ours, ours) - _distances(theirs, theirs)).mean())
        if recording.body_pos is None:
            return None
        theirs = recording.body_pos[self._frames]
        # Each body of the smaller set against the nearest of the other, so that order is no matter.
        if theirs.shape[1] >= len(names):
            return float(_distances(ours, theirs).min(axis=2).mean())
        is_body = [i for i, _ in shared] if shared else theirs.any(axis=(0, 2))
        theirs = theirs[:, is_body]
        return float(_distances(theirs, ours).min(axis=2).mean()) if theirs.shape[1] > 2 else None

    @cached_property
    def _frames(self) -> Any:
        last = len(self.recording.root_pos) - 2
        return np.unique(np.linspace(0, last, _FRAMES_COMPARED).astype(int))

    @cached_property
    def _bodies(self) -> Any:
        return self.poser.derive(["body_pos_w"], self.qpos(self._frames))[0]


def _distances(first: Any, second: Any) -> Any:
    return np.linalg.norm(first[:, :, None] - second[:, None], axis=-1)
