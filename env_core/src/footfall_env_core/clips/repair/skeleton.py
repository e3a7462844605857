"""The robot's kinematics and collision shapes, over all the frames of a clip."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import mujoco
import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.rotations import to_matrix
from footfall_env_core.scene import Scene
from footfall_env_core.scene.building import build_quietly
from footfall_env_core.scene.joint_tree import joint_above, joint_ranges, path_to
from footfall_env_core.scene.model_files import mesh_arrays

_SOLE_THICKNESS = 0.005  # m: points this near the ground in the default pose make up a sole
_GRID = np.array([at for at in itertools.product(range(-3, 4), repeat=3) if math.gcd(*at) == 1])


class Pose(NamedTuple):
    """The feet, joints and centre of mass in the world's frame, with time on the first axis."""

    foot_pos: Doubles  # (frames, feet, 3), of each foot's body
    foot_rot: Doubles  # (frames, feet, 3, 3)
    anchors: Doubles  # (frames, joints, 3)
    axes: Doubles
    centre: Doubles  # of mass


class Knee(NamedTuple):
    joint: int
    straight: float  # its angle with the leg at full stretch
    sign: float  # of the way that it bends


class Hull(NamedTuple):
    """Collision shapes as balls fixed to their body, one of which has the shapes' lowest point."""

    body: int
    points: Doubles
    radii: Doubles

    def bottoms(self, pos: Doubles, rot: Doubles) -> Doubles:
        """Each ball's lowest point, as (frames, balls, 3)."""
        centres: Doubles = pos[:, None] + self.points @ rot.swapaxes(1, 2)
        centres[..., 2] -= self.radii
        return centres

    def height(self, pos: Doubles, rot: Doubles) -> Doubles:
        lowest: Doubles = (pos[:, 2:] + rot[:, 2] @ self.points.T - self.radii).min(axis=1)
        return lowest


class Skeleton:
    def __init__(self, scene: Scene) -> None:
        # Every shape counts, whichever of them the task collides.
        scene = build_quietly(scene.robot, replace(scene.physics, collisions="all"))
        self.model = model = scene.model
        self.data = mujoco.MjData(model)
        self.feet = [_hull(model, geoms) for geoms in scene.foot_geoms]
        others = set(np.flatnonzero(model.geom_contype).tolist()).difference(*scene.foot_geoms)
        self._others = [_hull(model, [geom]) for geom in sorted(others)]
        self.sole_normals = [_sole_normal(foot, scene.standing) for foot in self.feet]
        # For each foot, which joints move it.
        paths = [path_to(model, joint_above(model, foot[0])) for foot in scene.foot_geoms]
        self.legs = np.array([np.isin(np.arange(1, model.njnt), path) for path in paths])
        ranges = joint_ranges(model)
        self.low, self.high = ranges.T
        pairs = zip(self.feet, self.legs, strict=True)
        self.knees = [knee for foot, leg in pairs if (knee := _knee(foot, leg, scene.standing))]

    def pose(self, qpos: Doubles) -> Pose:
        names = ("xpos", "xmat", "xanchor", "xaxis", "xipos")
        pos, rot, anchors, axes, centres = self._fields(qpos, *names)
        feet = [foot.body for foot in self.feet]
        foot_rot = rot[:, feet].reshape(len(qpos), -1, 3, 3)
        centre = np.average(centres, axis=1, weights=self.model.body_mass)
        return Pose(pos[:, feet], foot_rot, anchors[:, 1:], axes[:, 1:], centre)

    def heights(self, qpos: Doubles) -> tuple[Doubles, Doubles]:
        """The lowest point of each foot, as (frames, feet), and that of all other shapes."""
        pos, rot = self.body_frames(qpos)
        hulls = (*self.feet, *self._others)
        lowest = np.stack([hull.height(pos[:, hull.body], rot[:, hull.body]) for hull in hulls], 1)
        count = len(self.feet)
        return lowest[:, :count], lowest[:, count:].min(axis=1, initial=np.inf)

    def body_frames(self, qpos: Doubles) -> tuple[Doubles, Doubles]:
        """Positions and rotation matrices, by MuJoCo's body ids."""
        pos, flat = self._fields(qpos, "xpos", "xmat")
        return pos, flat.reshape(len(qpos), -1, 3, 3)

    def body_positions(self, qpos: Doubles) -> Doubles:
        return self._fields(qpos, "xpos")[0][:, 1:]

    def _fields(self, qpos: Doubles, *names: str) -> list[Doubles]:
        views = [getattr(self.data, name) for name in names]
        results = [np.empty((len(qpos), *view.shape)) for view in views]
        for frame, row in enumerate(qpos):
            self.data.qpos = row
            mujoco.mj_kinematics(self.model, self.data)
            for result, view in zip(results, views, strict=True):
                result[frame] = view
        return results


def _hull(model: Any, geoms: list[int]) -> Hull:
    points, radii = [], []
    for geom in geoms:
        local, radius = _balls(model, geom)
        points.append(model.geom_pos[geom] + local @ to_matrix(model.geom_quat[geom]).T)
        radii += [radius] * len(local)
    return Hull(int(model.geom_bodyid[geoms[0]]), np.concatenate(points), np.array(radii))


def _balls(model: Any, geom: int) -> tuple[Doubles, float]:
    """A shape as balls' centres and radius.

    Exact for spheres, capsules and boxes. Other shapes give their extremes in 290 directions.
    """
    size = model.geom_size[geom]
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            return np.zeros((1, 3)), size[0]
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            return np.array([(0, 0, -size[1]), (0, 0, size[1])]), size[0]
        case mujoco.mjtGeom.mjGEOM_BOX:
            points = np.where(_GRID < 0, -size, size)
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            bearing = np.arctan2(_GRID[:, 1], _GRID[:, 0])
            rim = size[0] * np.cos(bearing), size[0] * np.sin(bearing)
            points = np.stack([*rim, np.copysign(size[1], _GRID[:, 2])], axis=1)
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            points = size**2 * _GRID / np.linalg.norm(size * _GRID, axis=1, keepdims=True)
        case _:
            vertices, _ = mesh_arrays(model, model.geom_dataid[geom])
            points = vertices[np.argmax(vertices @ _GRID.T, axis=0)].astype(float)
    return np.unique(points, axis=0), 0.0


def _knee(foot: Hull, leg: Any, standing: Any) -> Knee | None:
    """The joint furthest from both ends of a leg, if the default pose shows which way it bends."""
    joints, anchors = np.flatnonzero(leg), standing.xanchor[1:][leg]
    if len(joints) < 2:
        return None
    ankle = standing.xpos[foot.body]
    if np.linalg.norm(offset := foot.points.mean(axis=0)) > np.linalg.norm(ankle - anchors[0]) / 2:
        ankle = ankle + standing.xmat[foot.body].reshape(3, 3) @ offset  # a foot fixed to its shank
    thighs, shanks = anchors - anchors[0], ankle - anchors
    middle = np.linalg.norm([thighs, shanks], axis=-1).min(axis=0).argmax()
    joint, thigh, shank = int(joints[middle]), thighs[middle], shanks[middle]
    axis = standing.xaxis[1 + joint]
    along = thigh @ shank - (thigh @ axis) * (shank @ axis)
    bend = np.arctan2(np.cross(thigh, shank) @ axis, along)
    return Knee(joint, standing.qpos[7 + joint] - bend, np.sign(bend)) if abs(bend) > 0.1 else None


def _sole_normal(foot: Hull, standing: Any) -> Doubles | None:
    """Upwards from a flat sole, in the foot's frame. None if it stands on a point or a line."""
    rot = standing.xmat[foot.body].reshape(3, 3)
    bottoms = foot.bottoms(standing.xpos[foot.body][None], rot[None])[0]
    sole = bottoms[bottoms[:, 2] < bottoms[:, 2].min() + _SOLE_THICKNESS]
    _, extents, axes = np.linalg.svd(sole - sole.mean(axis=0))
    if len(sole) < 3 or extents[1] < 2 * _SOLE_THICKNESS:
        return None
    normal: Doubles = rot.T @ axes[2] * np.sign(axes[2, 2])
    return normal
