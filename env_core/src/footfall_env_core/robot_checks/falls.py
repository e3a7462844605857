"""Finds the poses from which a robot gets up: as it lies once dropped in MuJoCo, or crouches."""

from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.scene import limbs
from footfall_env_core.scene.building import Scene, build_quietly, lowest_point
from footfall_env_core.scene.joint_tree import joint_ranges

_FALL_S = 1.0
_DT = 0.005
_UNLIMITED_REACH = np.pi / 2  # rad, either side of the default pose
# A drop that ends within this tilt, and above this share of the standing height, is no fall.
_LANDED_TILT_DEG, _LANDED_SHARE = 30, 0.6
_MOST_DROPS_PER_POSE = 10
# A deep squat on flat feet, in rad: the base's lean, and the turns of hip, knee and ankle.
_LEAN, _FOLDS = 0.6, (-2.0, 1.83, -0.43)
_GAP = 0.001  # m, under a crouch. At none, rounding would decide whether its soles touch.


def drop(scene: Scene, count: int, seed: int) -> NDArray[np.float64]:
    """Rows of `qpos` on flat ground. Each drop has a random attitude, and random joint targets."""
    flat = build_quietly(scene.robot, replace(scene.physics, dt=_DT, control_dt=_DT))
    model, standing, rng = flat.model, flat.standing, np.random.default_rng(seed)
    unlimited = flat.default_pose[:, None] + (-_UNLIMITED_REACH, _UNLIMITED_REACH)
    low, high = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], unlimited).T
    reach = np.linalg.norm(standing.geom_xpos - standing.qpos[:3], axis=1) + model.geom_rbound
    height = reach[model.geom_contype != 0].max()
    data, poses = mujoco.MjData(model), []
    for _ in range(_MOST_DROPS_PER_POSE * count):
        mujoco.mj_resetData(model, data)
        data.qpos[:] = [0, 0, height, *rng.normal(size=4), *flat.default_pose]
        data.ctrl[:] = rng.uniform(low, high)
        mujoco.mj_step(model, data, nstep=round(_FALL_S / _DT))
        is_upright = data.xmat[1, 8] > np.cos(np.radians(_LANDED_TILT_DEG))
        if not (is_upright and data.qpos[2] > _LANDED_SHARE * standing.qpos[2]):
            poses.append([0, 0, *data.qpos[2:]])
        if len(poses) == count:
            return np.array(poses)
    raise InputError(
        "the robot lands on its feet however it is dropped, so it has no fallen poses."
    )


def crouch(scene: Scene, count: int) -> NDArray[np.float64]:
    """Rows of `qpos` from a biped's default pose down to a deep squat, with its feet grounded."""
    model, data, folds = scene.model, mujoco.MjData(scene.model), np.zeros(len(scene.joint_names))
    for leg in limbs.legs_of(model, scene.foot_geoms):
        for joint, fold in zip(
            limbs.pitch_joints(scene.standing, leg.joints), _FOLDS, strict=False
        ):
            folds[joint - 1] = fold * np.sign(scene.standing.xaxis[joint, 1])
    limits = joint_ranges(model).T
    shapes, poses = np.flatnonzero((model.geom_bodyid > 0) & (model.geom_contype != 0)), []
    for depth in np.linspace(0, 1, count):
        half, angles = depth * _LEAN / 2, (scene.default_pose + depth * folds).clip(*limits)
        data.qpos[:] = [0, 0, 0, np.cos(half), 0, np.sin(half), 0, *angles]
        mujoco.mj_kinematics(model, data)
        poses.append([0, 0, _GAP - lowest_point(model, data, *shapes), *data.qpos[3:]])
    return np.array(poses)
