"""Reads what a model states of its drives: which joints have one, their limits and their gains."""

import warnings
from typing import Any, NamedTuple

import mujoco
import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.scene.linkages import linked_groups

_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


class Drive(NamedTuple):
    """One joint's motor. None stands for what the model leaves open."""

    torque: float | None
    kp: float | None
    kd: float | None


def stated_drives(model: Any, efforts: dict[str, float]) -> dict[int, Drive]:
    """The drive of each joint that has one, by MuJoCo's id. `efforts` are a URDF's."""
    actuators: dict[int, list[Any]] = {}
    others = []
    for actuator in map(model.actuator, range(len(model.actuator_trntype))):
        if actuator.trntype[0] not in _ON_JOINT:
            others.append(actuator)
        elif actuator.trnid[0] > 0:
            actuators.setdefault(int(actuator.trnid[0]), []).append(actuator)
    if others:
        pulled = [joint for actuator in others for joint in _pulled_joints(model, actuator)]
        actuators = {joint: [] for joint in pulled} | actuators
        names = listed(model.joint(joint).name for joint in pulled)
        instead = f" {names} get motors of their own instead." if pulled else ""
        warnings.warn(
            f"the actuators {listed(each.name or str(each.id) for each in others)} are left out, "
            f"since they turn no one joint.{instead}",
            stacklevel=2,
        )
    actuators = actuators or {joint: [] for joint in _independent_joints(model)}
    return {
        joint: Drive(_torque(model, joint, own, efforts), *_gains(own))
        for joint, own in sorted(actuators.items())
    }


def _pulled_joints(model: Any, actuator: Any) -> list[int]:
    if actuator.trntype[0] != int(mujoco.mjtTrn.mjTRN_TENDON):
        return []
    data = mujoco.MjData(model)
    lengths = []
    for nudge in np.vstack([np.zeros(model.njnt - 1), 1e-3 * np.eye(model.njnt - 1)]):
        data.qpos[7:] = model.qpos0[7:] + nudge
        mujoco.mj_fwdPosition(model, data)
        lengths.append(data.ten_length[actuator.trnid[0]])
    return [1 + int(i) for i in np.flatnonzero(np.abs(np.subtract(lengths[1:], lengths[0])) > 1e-8)]


def _independent_joints(model: Any) -> list[int]:
    """For a model without actuators: every joint but those that follow another."""
    followers = set(model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)].tolist())
    if loops := [group for group in linked_groups(model) if not group & followers]:
        names = listed(model.joint(joint).name for joint in sorted(loops[0]))
        raise InputError(
            f"the model ties {names} together, and has no actuators to show which of them are "
            "driven. Add an actuator to each joint that has a motor."
        )
    return [joint for joint in range(1, model.njnt) if joint not in followers]


def _torque(
    model: Any, joint: int, actuators: list[Any], efforts: dict[str, float]
) -> float | None:
    """The lowest limit that the joint and its actuators set."""
    limits = [efforts.get(model.joint(joint).name, 0.0)]
    limits += [np.abs(model.jnt_actfrcrange[joint]).max()] * int(model.jnt_actfrclimited[joint])
    for actuator in actuators:
        gear = abs(actuator.gear[0])
        if actuator.forcelimited[0]:
            limits.append(gear * np.abs(actuator.forcerange).max())
        # A servo's controls are angles, and only a plain motor's are torques.
        if actuator.ctrllimited[0] and actuator.biastype[0] == int(mujoco.mjtBias.mjBIAS_NONE):
            limits.append(gear * np.abs(actuator.gainprm[0] * actuator.ctrlrange).max())
    return min((float(f"{limit:.6g}") for limit in limits if limit > 0), default=None)


def _gains(actuators: list[Any]) -> tuple[float | None, float | None]:
    """At the joint. A position actuator and a velocity actuator may each give a part."""
    servos = [each for each in actuators if each.biastype[0] == int(mujoco.mjtBias.mjBIAS_AFFINE)]
    kp, kd = (sum(-each.biasprm[i] * each.gear[0] ** 2 for each in servos) for i in (1, 2))
    return (float(f"{kp:.4g}"), float(f"{max(kd, 0):.4g}") + 0.0) if kp > 0 else (None, None)
