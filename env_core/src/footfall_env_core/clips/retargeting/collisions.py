"""Poses a robot in many frames, and finds where it comes too near itself or the ground."""

import copy
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.scene import GROUND

_GAP = 0.015  # m, which leaves a policy room to err
_NEAR = 0.04  # m


class Overlaps(NamedTuple):
    frames: NDArray[np.intp]
    bodies: NDArray[np.intp]  # (overlaps, 2)
    depths: Doubles  # into the gap that the shapes should keep, or negative if they are only near
    points: Doubles
    normals: Doubles  # from the first body to the second


class Posed(NamedTuple):
    pos: Doubles  # (frames, bodies, 3)
    rot: Doubles
    centre: Doubles  # (frames, 3), of mass
    twists: Doubles  # (frames, dofs, 6): spin, then velocity at the centre, as MuJoCo's `cdof`
    overlaps: Overlaps


class Collider:
    def __init__(self, skeleton: Skeleton, standing: Doubles) -> None:
        self._model = model = copy.copy(skeleton.model)
        model.geom_margin[:] = _NEAR / 2  # MuJoCo adds the margins of a pair.
        self._data, self._ground = mujoco.MjData(model), model.geom(GROUND).id
        # Shapes that are nearer than the gap as the robot stands may stay as near.
        self._gaps = np.full((model.ngeom, model.ngeom), _GAP)
        for first, second, distance, *_ in self._contacts(standing):
            pair = [int(first), int(second)]
            self._gaps[pair, pair[::-1]] = np.minimum(self._gaps[pair, pair[::-1]], distance / 2)
        self._gaps[self._ground] = 0.003
        feet = np.isin(model.geom_bodyid, [foot.body for foot in skeleton.feet])
        self._gaps[self._ground, feet] = -np.inf  # The feet have their own plan.

    def pose(self, qpos: Doubles, *, has_ground: bool) -> Posed:
        data, contacts = self._data, []
        views = data.xpos, data.xmat.reshape(-1, 3, 3), data.subtree_com[1], data.cdof
        pos, rot, centre, twists = results = [np.empty((len(qpos), *v.shape)) for v in views]
        for frame, row in enumerate(qpos):
            contacts.append(self._contacts(row))
            for result, view in zip(results, views, strict=True):
                result[frame] = view
        frames = np.repeat(np.arange(len(qpos)), [len(each) for each in contacts])
        table = np.concatenate(contacts)
        geoms = table[:, :2].astype(int)
        depths = self._gaps[geoms[:, 0], geoms[:, 1]] - table[:, 2]
        kept = (depths > -_NEAR) & (has_ground | (geoms[:, 0] != self._ground))
        found = frames, self._model.geom_bodyid[geoms], depths, table[:, 3:6], table[:, 6:]
        return Posed(pos, rot, centre, twists, Overlaps(*(each[kept] for each in found)))

    def depths(self, qpos: Doubles) -> Doubles:
        """How far any two of the robot's shapes are inside each other, in each frame."""
        tables = map(self._contacts, qpos)
        return np.array([(-each[each[:, 0] != self._ground, 2]).max(initial=0) for each in tables])

    def _contacts(self, qpos: Any) -> Doubles:
        """A row for each contact: its two shapes, distance, point and normal."""
        model, data = self._model, self._data
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_collision(model, data)
        found = data.contact
        columns = found.geom, found.dist[:, None], found.pos, found.frame[:, :3]
        return np.concatenate(columns, axis=1)
