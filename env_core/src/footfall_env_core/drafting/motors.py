"""Reads a model's torque limits, and scales gains to its weight and size."""

from typing import Any

import mujoco
import numpy as np

from footfall_env_core.robots import NATURAL_FREQUENCY, Servo
from footfall_env_core.scene.limbs import Leg, knee_of, leg_length

# Gains are shares of weight times leg length, which give about Go2's and G1's own.
_QUADRUPED_KP, _HIP_KP, _KNEE_KP, _ANKLE_KP, _LEAST_KP = 0.5, 0.3, 0.45, 0.14, 0.05
# kd is kp times a share of the leg's time as a pendulum, sqrt(length / g).
_QUADRUPED_LAG, _BIPED_LAG = 0.11, 0.24
_SAG = 0.3  # rad, of an arm or a trunk that is held level
_NARROWEST_BAND = 0.25  # rad: the least error at which a servo may reach its torque limit


def stated_torques(model: Any, efforts: dict[str, float]) -> dict[int, float]:
    """Each joint's torque limit: the lowest that the joint and its actuator set."""
    limits: dict[int, list[float]] = {joint: [] for joint in range(1, model.njnt)}
    for joint, found in limits.items():
        found.append(efforts.get(model.joint(joint).name, 0.0))
        found += [np.abs(model.jnt_actfrcrange[joint]).max()] * int(model.jnt_actfrclimited[joint])
    for actuator in map(model.actuator, range(len(model.actuator_trntype))):
        if actuator.trntype[0] != int(mujoco.mjtTrn.mjTRN_JOINT) or actuator.trnid[0] == 0:
            continue
        found, gear = limits[actuator.trnid[0]], abs(actuator.gear[0])
        if actuator.forcelimited[0]:
            found.append(gear * np.abs(actuator.forcerange).max())
        # A servo's controls are angles, and only a plain motor's are torques.
        if actuator.ctrllimited[0] and actuator.biastype[0] == int(mujoco.mjtBias.mjBIAS_NONE):
            found.append(gear * np.abs(actuator.gainprm[0] * actuator.ctrlrange).max())
    positive = {joint: [limit for limit in found if limit > 0] for joint, found in limits.items()}
    return {joint: float(min(found)) for joint, found in positive.items() if found}


def guess_servos(model: Any, data: Any, legs: list[Leg], torques: dict[int, float]) -> list[Servo]:
    length = np.mean([leg_length(model, data, leg) for leg in legs])
    scale, is_biped = 9.81 * model.body_mass.sum() * length, len(legs) == 2
    lag = (_BIPED_LAG if is_biped else _QUADRUPED_LAG) * np.sqrt(length / 9.81)
    shares = {}
    for leg in legs:
        knee = knee_of(data, leg) or leg.joints[-1]
        for joint in leg.joints:
            upright = _HIP_KP if joint < knee else _KNEE_KP if joint == knee else _ANKLE_KP
            shares[joint] = upright if is_biped else _QUADRUPED_KP * 4 / len(legs)
    servos = []
    for joint in range(1, model.njnt):
        body = model.jnt_bodyid[joint]
        lever = np.linalg.norm(data.subtree_com[body] - data.xanchor[joint])
        holding = 9.81 * model.body_subtreemass[body] * lever / _SAG
        kp = shares[joint] * scale if joint in shares else max(holding, _LEAST_KP * scale)
        torque = torques.get(joint) or _rounded(kp)
        kp = min(kp, torque / _NARROWEST_BAND)
        armature = model.dof_armature[joint + 5] or _rounded(kp / NATURAL_FREQUENCY**2)
        servos.append(Servo(torque, float(armature), _rounded(kp), _rounded(kp * lag)))
    return servos


def _rounded(guess: float) -> float:
    return float(f"{guess:.2g}")
