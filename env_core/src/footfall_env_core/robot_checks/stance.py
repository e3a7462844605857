"""Checks that a robot can stand in its default pose, before any time is spent on training."""

import itertools

import mujoco
import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.scene import limbs
from footfall_env_core.scene.building import Scene, build_quietly, lowest_point

_HOLD_S = 1.5
_UNEVEN_SHARE = 0.1  # of the standing height
_LEAST_HEIGHT_SHARE = 0.6
_MOST_TILT_DEG = 30
_WIDEST_GAP = 0.002  # m or rad
_LOWEST_ORIGIN, _FURTHEST_ORIGIN = 0.35, 0.8  # of the trunk's height


def check_stance(scene: Scene) -> None:
    if fault := stance_fault(build_quietly(scene.robot, Physics())):
        raise InputError(f"the default pose does not stand: {fault}")


def stance_fault(scene: Scene) -> str | None:
    """Why the default pose does not stand in this scene, whose ground is flat. None if it does."""
    model, data = scene.model, scene.standing
    for joint, (name, angle) in enumerate(zip(scene.joint_names, scene.default_pose, strict=True)):
        low, high = model.jnt_range[joint + 1]
        slack = 0.0 if name in scene.motor_names else _WIDEST_GAP
        if model.jnt_limited[joint + 1] and not low - slack <= angle <= high + slack:
            return (
                f"joint {name!r} is at {angle:g} rad, outside its range of {low:g} to {high:g}. "
                "Correct `default_pose`."
            )
    if scene.linkages and (gap := scene.linkages.gap(scene.default_pose)) > _WIDEST_GAP:
        return (
            f"no angles of its passive joints close its loops, which stay {1000 * gap:.0f} mm or "
            "mrad open. Correct `default_pose`, or name more joints as `passive`."
        )
    feet = set(itertools.chain(*scene.foot_geoms))
    for geom in np.flatnonzero(model.geom_contype).tolist():
        if geom not in feet and lowest_point(model, data, geom) < -0.005:
            return f"{model.geom(geom).name!r} is below the feet. Correct `default_pose` or `feet`."
    if fault := _origin_fault(scene):
        return fault
    for name, geoms in zip(scene.robot.feet, scene.foot_geoms, strict=True):
        height = lowest_point(model, data, *geoms)
        if height > _UNEVEN_SHARE * data.qpos[2]:
            return f"foot {name!r} is {100 * height:.0f} cm off the ground. Correct `default_pose`."
    if not _is_over_its_feet(scene):
        return "its centre of mass is not above its feet. Correct `default_pose`."
    # A biped topples without active balance, whatever its pose.
    return _collapse(scene) if len(scene.robot.feet) > 2 else None


def _origin_fault(scene: Scene) -> str | None:
    """Tasks measure the base's height and velocity at its origin, and mirror about it."""
    data, stated = scene.standing, scene.robot.base_origin
    centre = limbs.trunk_centre(scene.model, data)
    offset, height = centre - data.qpos[:3], centre[2]
    aside = np.mean([data.geom_xpos[foot, 1].mean() for foot in scene.foot_geoms])
    if data.qpos[2] < _LOWEST_ORIGIN * height:
        cause = f"only {100 * data.qpos[2]:.0f} cm above the soles, where its height tells no fall"
    elif stated and np.linalg.norm(offset) > _FURTHEST_ORIGIN * height:
        cause = f"{100 * np.linalg.norm(offset):.0f} cm from the trunk"
    elif scene.robot.mirror and min(abs(aside), abs(offset[1])) > _UNEVEN_SHARE * height:
        cause = f"{100 * abs(aside):.0f} cm to one side"
    else:
        return None
    x, y, z = (offset + (stated or 0)).round(3) + 0.0
    return f"its base's origin is {cause}. Set `base_origin = [{x:.3f}, {y:.3f}, {z:.3f}]`."


def _is_over_its_feet(scene: Scene) -> bool:
    """Whether the centre of mass is above the support polygon of the feet."""
    model, data = scene.model, scene.standing
    centre = np.average(data.xipos, axis=0, weights=model.body_mass)
    signs = np.array(list(itertools.product((-1, 1), repeat=3)))
    corners = []
    for geom in itertools.chain(*scene.foot_geoms):
        box = model.geom_aabb[geom, :3] + signs * model.geom_aabb[geom, 3:]
        corners.append(box @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
    x, y, _ = (np.concatenate(corners) - centre).T
    # A point is inside a convex hull if the corners around it leave no gap of half a turn.
    bearings = np.sort(np.arctan2(y, x))
    return bool(np.diff(bearings, append=bearings[0] + 2 * np.pi).max() < np.pi)


def _collapse(scene: Scene) -> str | None:
    data = mujoco.MjData(scene.model)
    data.qpos[:], data.ctrl[:] = scene.standing.qpos, scene.default_pose
    # MuJoCo starts afresh when it diverges, and by default says so in a file.
    complaints: list[str] = []
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(complaints.append)
    try:
        mujoco.mj_step(scene.model, data, nstep=round(_HOLD_S / scene.physics.dt))
    finally:
        mujoco.set_mju_user_warning(handler)
    if complaints:
        return (
            f"MuJoCo fails while holding it ({complaints[0].strip()}) "
            "Check the motors' `kp` and `armature`, and the model's inertias and springs."
        )
    height, wanted = data.qpos[2], scene.standing.qpos[2]
    tilt = np.degrees(np.arccos(np.clip(data.xmat[1, 8], -1, 1)))
    if not (height > _LEAST_HEIGHT_SHARE * wanted and tilt < _MOST_TILT_DEG):
        return (
            f"held for {_HOLD_S} s, its base goes from {wanted:.2f} m to {height:.2f} m and tilts "
            f"by {tilt:.0f}°. Check the motors' `kp` and `torque`."
        )
    return None
