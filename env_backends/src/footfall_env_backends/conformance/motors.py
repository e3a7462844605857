"""The motor features, which are optional. A backend passes the check of one that it lacks.

Most checks swing one calf of a falling Go2. Its other bodies are so heavy that they stay as they
are, which leaves a flywheel with a known inertia.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import ALL, Rig, Subject, assert_near, assert_unchanged
from footfall_env_core.backend import (
    MOTOR_FEATURES,
    TORQUE_SPEED_LIMIT,
    MotorModel,
    MotorParameters,
    PhysicsState,
)
from footfall_env_core.scene import Scene

_JOINT, _BODY = 2, 3  # the front left calf
_BENT, _STRAIGHT = -2.65, -0.9  # rad, just inside its range
_FAR = 10.0  # rad: a target that is this far off saturates the motor
_HEAVY = 1000.0
_LAUNCH = 8.0  # rad/s
_STEPS = 5
_BOUNDS = {
    "joint_friction": (0.1, 0.5),
    "joint_damping": (0.2, 1.0),
    "armature_scale": (0.5, 3.0),
    "torque_scale": (0.02, 0.2),
}

Check = Callable[[Subject], None]
CHECKED_FEATURES: dict[Check, tuple[str, ...]] = {}  # the features that each check is about


def _needs(*features: str) -> Callable[[Check], Check]:
    """Make a check pass on a backend that declares none of these features."""

    def register(check: Check) -> Check:
        @functools.wraps(check)
        def if_declared(subject: Subject) -> None:
            if any(name in subject.capabilities.features for name in features):
                check(subject)

        CHECKED_FEATURES[if_declared] = features
        return if_declared

    return register


@_needs(MOTOR_FEATURES["joint_friction"])
def check_joint_friction_brakes_evenly(subject: Subject) -> None:
    rig, friction = _flywheel(subject), np.array([0, 0.2, 0.5, 1.0])
    rig.qvel[:, 6 + _JOINT] = _LAUNCH
    lost = friction / _inertia(rig) * _STEPS * rig.scene.physics.control_dt
    with _motors(rig, joint_friction=friction[:, None]):
        _assert_speed(rig.start(), _STEPS, _LAUNCH - lost)


@_needs(MOTOR_FEATURES["joint_damping"])
def check_joint_damping_brakes_exponentially(subject: Subject) -> None:
    rig, damping = _flywheel(subject), np.array([0, 0.03, 0.08, 0.15])
    rig.qvel[:, 6 + _JOINT] = _LAUNCH
    decay = damping / _inertia(rig) * _STEPS * rig.scene.physics.control_dt
    with _motors(rig, joint_damping=damping[:, None]):
        _assert_speed(rig.start(), _STEPS, _LAUNCH * np.exp(-decay))


@_needs(MOTOR_FEATURES["armature_scale"])
def check_armature_adds_inertia(subject: Subject) -> None:
    rig, scale = _flywheel(subject, pull=_FAR), np.array([0.5, 1, 2, 4])
    inertia = _inertia(rig) + (scale - 1) * rig.scene.model.dof_armature[6 + _JOINT]
    with _motors(rig, armature_scale=scale[:, None]):
        _assert_speed(rig.start(), 1, _torque(rig) / inertia * rig.scene.physics.control_dt)


@_needs(MOTOR_FEATURES["torque_scale"])
def check_torque_limit_sets_the_acceleration(subject: Subject) -> None:
    rig, scale = _flywheel(subject, pull=_FAR), np.array([0.1, 0.5, 1, 1.3])
    torque = scale * _torque(rig)
    with _motors(rig, torque_scale=scale[:, None]):
        _assert_speed(rig.start(), 1, torque / _inertia(rig) * rig.scene.physics.control_dt)
        assert_near(rig.run(0).joint_torque[:, _JOINT], torque, 1e-3, "the saturated torque")


@_needs(MOTOR_FEATURES["latency_s"])
def check_latency_withholds_an_impulse(subject: Subject) -> None:
    """A weak servo with a far target gives a steady torque, from when that target arrives."""
    rig, weakness = _flywheel(subject, pull=_FAR), 0.01
    rig.parameters.kp_scale[:, _JOINT] = weakness
    acceleration = weakness * rig.scene.model.actuator_gainprm[_JOINT, 0] * _FAR / _inertia(rig)
    control_dt = rig.scene.physics.control_dt
    delay_s = np.array([0, 0.15, 0.5, 1], np.float32) * control_dt  # One is between substeps.
    _model(rig.start()).step_late(rig.targets, rig.qpos[:, 7:], delay_s)
    _assert_speed(rig, 0, acceleration * (control_dt - delay_s))
    _assert_speed(rig, 1, acceleration * (2 * control_dt - delay_s))  # which is on time


@_needs(TORQUE_SPEED_LIMIT)
def check_torque_falls_with_speed(subject: Subject) -> None:
    scene = scenes.speed_limited()
    assert scene.no_load_speed is not None
    top, way = scene.no_load_speed[_JOINT], np.array([1, 1, -1, -1])
    rig = _flywheel(subject, scene, pull=_FAR)
    rig.qpos[2:, 7 + _JOINT], rig.targets[2:, _JOINT] = _STRAIGHT, _STRAIGHT - _FAR
    rig.parameters.kd_scale[:, _JOINT] = (0, 1, 0, 1)
    _assert_speed(rig.start(), 3, way * top)

    # A calf that is heavy too keeps the speed that it is given.
    rig = _flywheel(subject, scene, pull=_FAR)
    rig.parameters.mass_scale[:] = _HEAVY * 10
    rig.parameters.mass_scale[:, _BODY] = _HEAVY / 10
    rig.qpos[:, 7 + _JOINT] = (_BENT + _STRAIGHT) / 2
    rig.qvel[:, 6 + _JOINT] = np.array([-0.8, 0.3, 0.75, 1.25]) * top
    scale = 0.5 if _offers(subject, "torque_scale") else 1.0
    with _motors(rig, torque_scale=scale):
        state = rig.start().run(1)
    share = np.minimum(1, 2 * (1 - state.qvel[:, 6 + _JOINT] / top))
    torque = scale * _torque(rig)
    assert_near(state.joint_torque[:, _JOINT], share * torque, 0.03 * torque, "torque at speed")


@_needs(*(MOTOR_FEATURES[name] for name in MotorParameters._fields))
def check_motors_are_absolute_local_and_lasting(subject: Subject) -> None:
    """Each joint of two envs gets a motor of its own, in mid-flight. A new start keeps them."""
    offered = [name for name in _BOUNDS if _offers(subject, name)]
    rig, chosen = subject.rig(scenes.flat("go2")).tumble(), np.array([1, 2])
    first_start, nominal = (rig.qpos, rig.qvel), rig.start().run(_STEPS)
    motors, rng = MotorParameters.nominal(rig.scene, rig.num_envs), np.random.default_rng(2)
    for name in offered:
        getattr(motors, name)[chosen] = rng.uniform(*_BOUNDS[name], rig.targets[chosen].shape)

    def assert_flies_as_expected() -> PhysicsState:
        state, expected = rig.run(_STEPS), rig.expected(_STEPS, motors=motors)
        # Joint friction is a constraint, which engines soften as differently as contacts.
        effect = np.abs(expected.qpos - rig.expected(_STEPS).qpos).max()
        tolerance = 1e-4 if subject.mujoco_contacts else effect / 10
        assert_near(state.qpos, expected.qpos, tolerance, "qpos")
        return state

    with _motors(rig):
        rig.qpos, rig.qvel, *_ = rig.start().run(1)
        for _ in range(3):
            _model(rig).set_motors(chosen, MotorParameters(*(m[chosen] for m in motors)))
        assert_flies_as_expected()
        rig.qpos, rig.qvel = first_start
        rig.start()
        assert_unchanged(rig, assert_flies_as_expected(), nominal, [0, 3])


def _offers(subject: Subject, field: str) -> bool:
    return MOTOR_FEATURES[field] in subject.capabilities.features


def _model(rig: Rig) -> MotorModel:
    assert isinstance(rig.backend, MotorModel), "set_motors or step_late is declared, but missing"
    return rig.backend


@contextmanager
def _motors(rig: Rig, **values: Any) -> Iterator[None]:
    """Set these fields, and afterwards put the nominal motors back for the next check."""
    if not isinstance(rig.backend, MotorModel):
        yield
        return
    motors = MotorParameters.nominal(rig.scene, rig.num_envs)
    for name, value in values.items():
        getattr(motors, name)[:, _JOINT, None] = value
    rig.backend.set_motors(ALL, motors)
    try:
        yield
    finally:
        rig.backend.set_motors(ALL, MotorParameters.nominal(rig.scene, rig.num_envs))


def _flywheel(subject: Subject, scene: Scene | None = None, pull: float = 0.0) -> Rig:
    """The calf is bent and free, unless its servo is to `pull` it by this many radians."""
    rig = subject.rig(scene or scenes.flat("go2")).stand(height=8.0)
    rig.parameters.mass_scale[:] = _HEAVY
    rig.parameters.mass_scale[:, _BODY] = 1
    rig.parameters.kp_scale[:, _JOINT], rig.parameters.kd_scale[:, _JOINT] = pull != 0, 0
    rig.qpos[:, 7 + _JOINT], rig.targets[:, _JOINT] = _BENT, _BENT + pull
    return rig


def _inertia(rig: Rig) -> float:
    """The calf's inertia about its joint, with its armature."""
    model, unit = rig.scene.model, np.eye(rig.scene.model.nv)[6 + _JOINT]
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    mujoco.mj_mulM(model, data, momentum := np.zeros(model.nv), unit)
    return float(momentum @ unit)


def _torque(rig: Rig) -> float:
    return float(rig.scene.model.actuator_forcerange[_JOINT, 1])


def _assert_speed(rig: Rig, steps: int, expected: Any) -> None:
    """Check the calf's speeds to 2% of the highest, which allows for a physics step's size."""
    speed = rig.run(steps).qvel[:, 6 + _JOINT]
    assert_near(speed, expected, 0.02 * np.abs(expected).max(), "the calf's speed")
