"""Gives a model the motors, springs and couplings of its description."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.physics import Gains
from footfall_env_core.robots import Robot, Servo, match_names
from footfall_env_core.scene.inheritance import clear_actuator

# A passive joint's servo has no gains. Its limit is not zero, which MuJoCo would take for none.
_LIMP = Servo(torque=1e-6, armature=0.0, kp=0.0, kd=0.0)
# A gear or a belt hardly yields. MuJoCo raises this time constant to twice the step.
_COUPLING_SOLREF, _COUPLING_SOLIMP = (0.004, 1.0), (0.999, 0.9999, 0.001, 0.5, 2.0)
_DEFAULT_TIME_CONSTANT = 0.02


def add_motors(spec: Any, robot: Robot) -> None:
    """Replace the actuators with a position servo on each joint, which is limp if it is passive."""
    # Keyframes hold controls for the actuators that are replaced here.
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    clear_actuator(spec.default.actuator)
    joints, weaker = spec.joints[1:], {}
    names = [joint.name for joint in joints]
    servos, stated, passives = robot.servos(names), robot.stated(names), robot.passives(names)
    for joint, fields, passive in zip(joints, stated, passives, strict=True):
        motor = servos.get(joint.name, _LIMP)
        _set_figures(joint, passive or fields)
        if fields.get("friction", 0) >= motor.torque:
            raise InputError(
                f"the `friction` of joint {joint.name!r} is more than its `torque` can move."
            )
        if passive:
            _couple(spec, joint, passive)
        servo = spec.add_actuator(
            name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT
        )
        servo.set_to_position(kp=motor.kp, kv=motor.kd)
        servo.forcerange = (-motor.torque, motor.torque)
        limit = np.abs(joint.actfrcrange).min()
        if joint.actfrclimited != mujoco.mjtLimited.mjLIMITED_FALSE and 0 < limit < motor.torque:
            weaker[joint.name] = limit
    if weaker:
        limits = listed(f"{name} to {limit:g} N m" for name, limit in weaker.items())
        warnings.warn(
            f"the model's actuatorfrcrange is below the description's torque, and limits {limits}.",
            stacklevel=2,
        )


def set_gains(spec: Any, robot: Robot, gains: Mapping[str, Gains]) -> None:
    """Set a task's own gains on the robot's servos."""
    names = list(robot.servos([servo.name for servo in spec.actuators]))
    stated = [motor.joints for motor in robot.motors if (motor.kp, motor.kd) != (None, None)]
    for name, entry in gains.items():
        if entry.kp is None and entry.kd is None:
            raise InputError(f"gains.{name} needs a kp, a kd or both.")
        try:
            servos = [spec.actuator(names[i]) for i in match_names(entry.joints, names, "joint")]
        except InputError as error:
            if not entry.optional:
                raise InputError(f"gains.{name}.joints must match whole names: {error}") from None
            warnings.warn(f"gains.{name} is unused: {error}", stacklevel=2)
            continue
        if any(re.fullmatch(joints, servo.name) for joints in stated for servo in servos):
            warnings.warn(f"gains.{name} replaces the robot description's gains.", stacklevel=2)
        for servo in servos:
            kd = -servo.biasprm[2] if entry.kd is None else entry.kd
            servo.set_to_position(kp=entry.kp or servo.gainprm[0], kv=kd)


def steady_springs(spec: Any, robot: Robot) -> None:
    """Add armature to each passive joint whose spring would ring faster than a step can follow."""
    if not robot.passive:
        return
    model, joints, raised = spec.compile(), spec.joints[1:], {}
    for joint, passive in zip(joints, robot.passives([j.name for j in joints]), strict=True):
        needed = model.jnt_stiffness[joint.id] * spec.option.timestep**2
        if passive is not None and (lack := needed - 1 / model.dof_invweight0[joint.id + 5]) > 0:
            joint.armature += lack
            raised[joint.name] = lack
    if raised:
        warnings.warn(
            f"the springs of {listed(raised)} are too stiff for physics steps of "
            f"{1000 * spec.option.timestep:.2g} ms, so their joints get up to "
            f"{max(raised.values()):.2g} kg m² more armature. A shorter step needs less.",
            stacklevel=2,
        )


def stiffen_loops(spec: Any, robot: Robot) -> None:
    """Make each constraint rigid, unless the model gives it a softness that the step can follow.

    MuJoCo's default is soft, and it raises a short time constant to twice the step. Either would
    let a loop open by centimetres under load.
    """
    for equality in spec.equalities if robot.passive else ():
        time_constant = equality.solref[0]
        if time_constant == _DEFAULT_TIME_CONSTANT or 0 < time_constant < 2 * spec.option.timestep:
            equality.solref[0] = min(time_constant, _COUPLING_SOLREF[0])
            equality.solimp[:2] = np.maximum(equality.solimp[:2], _COUPLING_SOLIMP[:2])


def without_limp_servos(xml: str) -> str:
    """A scene's MJCF with an actuator for each action, and none on its passive joints."""
    spec = mujoco.MjSpec.from_string(xml)
    if not (limp := [servo for servo in spec.actuators if not servo.gainprm[0]]):
        return xml
    for servo in limp:
        spec.delete(servo)
    spec.compile()
    return str(spec.to_xml())


def _set_figures(joint: Any, fields: Mapping[str, Any]) -> None:
    for key in fields.keys() - {"follows", "torque", "speed"}:
        if not np.isfinite(fields[key]).all():
            raise InputError(f"the {key} of joint {joint.name!r} must be finite.")
    unit = np.degrees(1.0) if joint.compiler.degree else 1.0
    joint.armature = fields.get("armature", joint.armature)
    joint.frictionloss = fields.get("friction", joint.frictionloss)
    for key in fields.keys() & {"damping", "stiffness"}:
        setattr(joint, key, (fields[key], 0, 0))  # The others are of higher powers.
        joint.springdamper = (0, 0)
    if "rest_angle" in fields:
        if not np.any(joint.stiffness):
            raise InputError(f"joint {joint.name!r} has a `rest_angle`, and no `stiffness`.")
        if abs(fields["rest_angle"]) > np.pi:
            raise InputError(
                f"the `rest_angle` of joint {joint.name!r} is over half a turn. Give it in rad."
            )
        joint.springref = unit * fields["rest_angle"]
    if "range" in fields:
        low, high = fields["range"]
        if not -4 * np.pi <= low < high <= 4 * np.pi:
            raise InputError(
                f"the `range` of joint {joint.name!r} must be its lowest angle and then its "
                f"highest, in rad. It is {low:g} to {high:g}."
            )
        joint.range, joint.limited = (unit * low, unit * high), mujoco.mjtLimited.mjLIMITED_TRUE


def _couple(spec: Any, joint: Any, fields: Mapping[str, Any]) -> None:
    if "follows" not in fields:
        for key in fields.keys() & {"ratio", "offset"}:
            raise InputError(f"joint {joint.name!r} has a `{key}`, and `follows` no joint.")
        return
    leader = spec.joint(fields["follows"])
    if leader is None or leader.id in (0, joint.id):
        raise InputError(
            f"joint {joint.name!r} `follows` {fields['follows']!r}, which must be the exact name "
            "of another hinge."
        )
    on_joints = mujoco.mjtEq.mjEQ_JOINT
    for own in spec.equalities:
        if own.type == on_joints and {own.name1, own.name2} == {joint.name, leader.name}:
            spec.delete(own)
    ratio, unit = fields.get("ratio", 1.0), np.radians(1.0) if joint.compiler.degree else 1.0
    coupling = spec.add_equality(type=on_joints, name1=joint.name, name2=leader.name)
    # MuJoCo couples the turns from the angles at which the model is drawn.
    coupling.data[:5] = (
        fields.get("offset", 0.0) + unit * (ratio * leader.ref - joint.ref),
        ratio,
        0,
        0,
        0,
    )
    coupling.solref, coupling.solimp = _COUPLING_SOLREF, _COUPLING_SOLIMP
