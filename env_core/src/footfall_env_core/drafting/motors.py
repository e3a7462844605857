"""Drafts each motor: from what the model states, and otherwise from the robot's weight and size."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.drafting.actuators import Drive
from footfall_env_core.errors import InventionWarning, listed
from footfall_env_core.robots import NATURAL_FREQUENCY, Servo
from footfall_env_core.scene.limbs import Leg, knee_of, leg_length
from footfall_env_core.scene.linkages import linked_groups

# Gains are shares of weight times leg length, which give about Go2's and G1's own.
_QUADRUPED_KP, _HIP_KP, _KNEE_KP, _ANKLE_KP, _LEAST_KP = 0.5, 0.3, 0.45, 0.14, 0.05
# kd is kp times a share of the leg's time as a pendulum, sqrt(length / g).
_QUADRUPED_LAG, _BIPED_LAG = 0.11, 0.24
_LONGEST_LAG = 0.06  # s: a joint's own damping over kp. A slower servo misses its step.
_SHORTEST_LAG = 0.002  # Likewise. A servo with less has left its damping unstated, and would ring.
_SAG = 0.3  # rad, of an arm or a trunk that is held level
_NARROWEST_BAND = 0.25  # rad: the least error at which a guessed servo may reach its torque limit
# A stated figure past these is a placeholder. Real legs have 0.1 to 1.5 times weight times length.
_MOST_TORQUE, _LEAST_LEG_TORQUE = 8.0, 0.02
_SOFTEST = 0.2  # of the guessed kp. MuJoCo's default of 1 is doubted sooner.
_STIFFEST_BAND = 0.03  # rad: a servo that reaches its limit sooner only stands for a rigid joint


class DraftedMotor(NamedTuple):
    servo: Servo
    read: tuple[str, ...]  # the servo's fields that come from the model


def draft_motors(
    model: Any, data: Any, legs: list[Leg], drives: dict[int, Drive]
) -> dict[int, DraftedMotor]:
    length = float(np.mean([leg_length(model, data, leg) for leg in legs]))
    scale = 9.81 * model.body_mass.sum() * length
    lag = (_BIPED_LAG if len(legs) == 2 else _QUADRUPED_LAG) * np.sqrt(length / 9.81)
    shares, motors = _leg_shares(model, data, legs), {}
    doubted: dict[str, dict[str, float]] = {"torque": {}, "kp": {}}
    for joint, (torque, kp, kd) in drives.items():
        name, dof = model.joint(joint).name, joint + 5
        damping, armature = model.dof_damping[dof], float(model.dof_armature[dof])
        wanted = shares.get(joint, 0.0) * scale or max(
            _holding(model, data, joint), _LEAST_KP * scale
        )
        if torque and torque > _MOST_TORQUE * scale:
            doubted["torque"][name], torque = torque, None
        if (
            kp
            and not (1.0 if kp == 1 else _SOFTEST) * wanted
            < kp
            < (torque or np.inf) / _STIFFEST_BAND
        ):
            doubted["kp"][name], kp, kd = kp, None, None
        if kp and (kd or 0) + damping < _SHORTEST_LAG * kp:
            kd = None
        stated = {"torque": torque, "armature": armature or None, "kp": kp, "kd": kd}
        wanted = max(wanted, damping / _LONGEST_LAG)
        torque = torque or _rounded(wanted)
        kp = kp or _rounded(min(wanted, torque / _NARROWEST_BAND))
        if kd is None:
            kd = _rounded(max(kp * lag - damping, 0.0))
        servo = Servo(torque, armature or _rounded(min(kp, wanted) / NATURAL_FREQUENCY**2), kp, kd)
        motors[joint] = DraftedMotor(servo, tuple(k for k, v in stated.items() if v is not None))
    _report(model, motors, doubted)
    limits = {model.joint(j).name: motors[j].servo.torque for j in motors if j in shares}
    if weak := [name for name in limits if limits[name] < _LEAST_LEG_TORQUE * scale]:
        message = (
            f"the model's torque of {limits[weak[0]]:g} N m for {listed(weak, 4)} could not carry "
            "the robot, and looks like a placeholder. Set `torque` to your motors'."
        )
        warnings.warn(InventionWarning(message, "torque", weak), stacklevel=2)
    return motors


def _leg_shares(model: Any, data: Any, legs: list[Leg]) -> dict[int, float]:
    """The kp of each joint that moves a foot, as a share of weight times leg length."""
    shares = {}
    for leg in legs:
        knee = knee_of(data, leg) or leg.joints[-1]
        for joint in leg.joints:
            upright = _HIP_KP if joint < knee else _KNEE_KP if joint == knee else _ANKLE_KP
            shares[joint] = upright if len(legs) == 2 else _QUADRUPED_KP * 4 / len(legs)
    for group in linked_groups(model):
        if moved := [shares[joint] for joint in group & shares.keys()]:
            shares = dict.fromkeys(group, min(moved)) | shares
    return shares


def _holding(model: Any, data: Any, joint: int) -> float:
    """The kp with which a joint holds all that it carries level."""
    body = model.jnt_bodyid[joint]
    lever = np.linalg.norm(data.subtree_com[body] - data.xanchor[joint])
    return float(9.81 * model.body_subtreemass[body] * lever / _SAG)


def _report(
    model: Any, motors: dict[int, DraftedMotor], doubted: dict[str, dict[str, float]]
) -> None:
    robot = f"a robot of {model.body_mass.sum():.1f} kg"
    for key, unit in (("torque", "N m"), ("kp", "N m/rad")):
        if found := doubted[key]:
            values = listed((f"{value:g}" for value in found.values()), 3)
            warnings.warn(
                f"the model's {key} of {values} {unit} for {listed(found, 4)} looks like a "
                f"placeholder, on {robot}. The draft has a guess instead: set `{key}` to your "
                "motors'.",
                stacklevel=2,
            )
    names = {joint: model.joint(joint).name for joint in motors}
    lacking = [names[joint] for joint, motor in motors.items() if "torque" not in motor.read]
    if unstated := [name for name in lacking if name not in doubted["torque"]]:
        warnings.warn(
            f"the model states no torque limit for {listed(unstated, 4)}. The draft has a guess: "
            "set `torque` to your motors'.",
            stacklevel=2,
        )


def _rounded(guess: float) -> float:
    return float(f"{guess:.2g}")
