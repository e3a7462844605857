"""What each built-in backend needs and can do. Nothing here imports an engine."""

import dataclasses
from typing import TYPE_CHECKING, Literal

from footfall_env_backends import physx_process
from footfall_env_backends.common import devices
from footfall_env_core.backend import MOTOR_FEATURES, TORQUE_SPEED_LIMIT, Capabilities, Kernel

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

_EVERYWHERE = (
    *("heightfields", "mesh shapes", "cylinder shapes", "ellipsoid shapes", "self-collision"),
    *("welded bodies", "joint damping", "joint friction", "joint springs", "joint force limits"),
    *("custom gravity", "frictionless self-contacts", "boxes in the ground"),
)
_MUJOCO_SOLVER = (
    *("custom solref or solimp", "tendons", "equality constraints"),
    *("gravity compensation", "fluid forces"),
)
# These need the compiled model itself, rather than another importer's reading of the MJCF.
_MUJOCO_MODEL = (
    *("explicit contact pairs", "contact margins", "several joints on a body"),
    *("joint reference angles", "flexes and plugins", "MuJoCo option flags"),
)
MOTORS = (TORQUE_SPEED_LIMIT, *MOTOR_FEATURES.values())
# The adapter of an engine that has no such thing rewrites the servos before each substep.
_BY_SUBSTEP = (TORQUE_SPEED_LIMIT, MOTOR_FEATURES["latency_s"])


def _features(
    *native: str, emulated: tuple[str, ...] = ()
) -> dict[str, Literal["native", "emulated"]]:
    return {name: "emulated" if name in emulated else "native" for name in _EVERYWHERE + native}


def _lockstep_refuses(scene: "Scene") -> list[str]:
    from footfall_env_backends.common.plain_scenes import unsupported_features  # imports MuJoCo

    return unsupported_features(scene, LOCKSTEP)


MUJOCO = Capabilities(
    "MuJoCo",
    ("mujoco",),
    # The other engines with its solver would count a chain's pull among the contact forces.
    features=_features(
        *_MUJOCO_SOLVER, *_MUJOCO_MODEL, *MOTORS, "closed chains", emulated=_BY_SUBSTEP
    ),
    contact_sensor=True,
)
_LOCKSTEP_PACKAGE = "footfall_env_backends.engines.lockstep"
LOCKSTEP_STEP = Kernel("Lockstep", _LOCKSTEP_PACKAGE, "kernel.step")
LOCKSTEP_GRADIENTS = Kernel("Lockstep's backward pass", _LOCKSTEP_PACKAGE, "backward.routines")
LOCKSTEP = Capabilities(
    "Lockstep",
    ("mujoco",),  # which reads the model for it
    features=_features(
        *("custom solref or solimp", "several joints on a body", "joint reference angles"),
        *MOTORS,
    ),
    devices=devices.lockstep_devices,
    refuses=_lockstep_refuses,
    scored_on="mujoco",
    skip_if_unsupported=True,
    contact_sensor=True,
    differentiable=True,
    kernels=(LOCKSTEP_STEP, LOCKSTEP_GRADIENTS),
)
MOTRIX = Capabilities(
    "MotrixSim",
    ("motrixsim-core",),
    "motrix",
    _features(
        *(MOTOR_FEATURES[name] for name in ("joint_friction", "armature_scale", "latency_s")),
        TORQUE_SPEED_LIMIT,
        emulated=("joint force limits", *_BY_SUBSTEP),
    ),
    contact_overflow="no limit",
    survives_fork=False,
    reports_torques=False,
    exact_restore=False,
)
MJWARP = Capabilities(
    "MuJoCo Warp",
    ("mujoco-warp", "warp-lang"),
    "mjwarp",
    _features(*_MUJOCO_SOLVER, *_MUJOCO_MODEL, *MOTORS, emulated=_BY_SUBSTEP),
    cuda=True,
    graphs=True,
    contact_overflow="grows",
    devices=devices.warp_devices,
)
NEWTON = dataclasses.replace(
    MJWARP,  # whose solver it uses
    engine="Newton",
    packages=("newton", *MJWARP.packages),
    extra="newton",
    features=_features(*_MUJOCO_SOLVER, *MOTORS, emulated=_BY_SUBSTEP),
)
GENESIS = Capabilities(
    "Genesis",
    ("genesis-world", "torch"),
    "genesis",
    _features(
        *("custom solref or solimp", *MOTORS),
        emulated=("heightfields", "joint force limits", "frictionless self-contacts", *_BY_SUBSTEP),
    ),
    cuda=True,
    survives_fork=False,
    devices=devices.genesis_devices,
)
PHYSX = Capabilities(
    "PhysX",
    ("ovphysx", "ovstage", "physx-usd-schemas"),
    features=_features(
        *("several joints on a body", *MOTORS),
        emulated=(
            *("heightfields", "cylinder shapes", "ellipsoid shapes", "several joints on a body"),
            *("joint springs", "joint force limits", "frictionless self-contacts", *_BY_SUBSTEP),
        ),
    ),
    cuda=True,
    exact_restore=False,
    devices=physx_process.devices,
    skip_if_unsupported=True,
    contact_sensor=True,
    environment=physx_process.ENVIRONMENT,
    reports_torques=False,
)
