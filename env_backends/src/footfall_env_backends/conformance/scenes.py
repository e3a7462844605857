"""The scenes of the conformance suite."""

import dataclasses
import functools
import itertools
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import mujoco
import numpy as np

from footfall_env_core.physics import Box, Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import Scene, build_scene

Edit = Callable[[Any], object]
SMALL_ARMATURE = 0.0002
PLATFORM_TOP = 0.8  # in m
SLOPE = (0.08, -0.04)  # of `rough`, along x and y


@functools.cache
def flat(robot: str) -> Scene:
    return build_scene(load_robot(robot), Physics())


@functools.cache
def speed_limited() -> Scene:
    return build_scene(load_robot("go2"), Physics(torque_speed_limit=True))


@functools.cache
def rough() -> Scene:
    """A bumpy slope on a grid that is not square, so that a flip or a transposition shows."""
    x, y = np.meshgrid(np.linspace(-3, 3, 25), np.linspace(-2, 2, 17), indexing="ij")
    heights = SLOPE[0] * x + SLOPE[1] * y + 0.01 * np.sin(3 * x) * np.cos(2 * y)
    terrain = Terrain(heights=heights.astype(np.float32), cell_size=0.25)
    return build_scene(load_robot("go2"), Physics(), terrain)


@functools.cache
def boxes() -> Scene:
    """A turned platform around the origin, and a step that it stands on."""
    platform = Box(0.0, 0.0, 3.0, 1.2, top=PLATFORM_TOP, bottom=0.1, yaw=0.5)
    terrain = Terrain(boxes=[platform, Box(1.0, 0.0, 6.0, 5.0, top=0.2)])
    return build_scene(load_robot("go2"), Physics(), terrain)


@functools.cache
def self_colliding() -> Scene:
    """Go2, whose front legs can meet while its rear legs pass through each other."""

    def exclude_rear_legs(spec: Any) -> None:
        for left, right in itertools.product(("thigh", "calf"), repeat=2):
            spec.add_exclude(bodyname1=f"RL_{left}", bodyname2=f"RR_{right}")

    return _edited_go2([exclude_rear_legs], Physics(collisions="all"))


@functools.cache
def slippery() -> Scene:
    """G1, whose contacts with itself have no friction."""
    return build_scene(load_robot("g1"), Physics(collisions="all"))


def with_self_friction(scene: Scene) -> Scene:
    spec = mujoco.MjSpec.from_string(scene.xml)
    for geom in spec.geoms:
        geom.condim = 3
    return dataclasses.replace(scene, xml=spec.to_xml())


@functools.cache
def featured(features: tuple[str, ...]) -> Scene:
    """Go2 with these of `FLIGHT_FEATURES` and `SHAPE_FEATURES`."""
    edits = FLIGHT_FEATURES | SHAPE_FEATURES
    return _edited_go2([edits[name] for name in features], Physics())


def _edited_go2(edits: list[Edit], physics: Physics) -> Scene:
    robot = load_robot("go2")
    spec = mujoco.MjSpec.from_file(robot.model)
    # Traps for importers: a root and a hinge off their origins, an armature inherited from a
    # class, and actuators out of joint order.
    _set(spec.body("base_link"), pos=(0.1, 0.2, 0.4), quat=(0.8, 0, 0, 0.6))
    spec.joint("FL_calf_joint").pos = (0.01, 0, 0.01)
    spec.default.joint.armature = SMALL_ARMATURE
    motors = [robot.motors[0], msgspec.structs.replace(robot.motors[1], armature=SMALL_ARMATURE)]
    for joint in spec.joints[:0:-1]:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    for edit in edits:
        edit(spec)
    # These edits are meant, so the warnings that a user's model would get are of no use.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "go2.xml")
        path.write_text(spec.to_xml())
        return build_scene(msgspec.structs.replace(robot, model=str(path), motors=motors), physics)


def _set(element: Any, **values: Any) -> None:
    for name, value in values.items():
        setattr(element, name, value)


def _weld_payload(spec: Any) -> None:
    payload = spec.body("RR_calf").add_body(pos=(0.1, 0, -0.1))
    _set(payload, explicitinertial=True, mass=1.0, ipos=(0, 0, 0), inertia=(1e-3, 1e-3, 1e-3))


def _add_tendon(spec: Any) -> None:
    tendon = spec.add_tendon(name="coupling", stiffness=(5.0, 0, 0))
    tendon.wrap_joint("RL_hip_joint", 1.0)
    tendon.wrap_joint("RL_thigh_joint", 1.0)


def _couple_hips(spec: Any) -> None:
    kind = mujoco.mjtEq.mjEQ_JOINT
    equality = spec.add_equality(type=kind, name1="FL_hip_joint", name2="FR_hip_joint")
    equality.data[:5] = (0, 1, 0, 0, 0)


def _join_thighs(spec: Any) -> None:
    kind, ends = mujoco.mjtEq.mjEQ_CONNECT, {"name1": "RL_thigh", "name2": "RR_thigh"}
    equality = spec.add_equality(type=kind, objtype=mujoco.mjtObj.mjOBJ_BODY, **ends)
    equality.data[:3], equality.solref = (0, 0, -0.2), (0.3, 1.0)


def _soften_limit(spec: Any) -> None:
    _set(spec.joint("RR_hip_joint"), range=(0.1, 1.0), solref_limit=(0.2, 1.0))


def _stilt(leg: str, kind: Any, size: tuple[float, ...]) -> Edit:
    """A shape that reaches well below a foot."""

    def add(spec: Any) -> None:
        geom = spec.body(f"{leg}_calf").add_geom(type=kind, size=size, pos=(0, 0, -0.25))
        if kind == mujoco.mjtGeom.mjGEOM_MESH:
            corners = np.vstack((np.eye(3), -np.eye(3))) * size
            geom.meshname = spec.add_mesh(name="stilt", uservert=corners.ravel()).name

    return add


# Each changes how the robot moves in the air.
FLIGHT_FEATURES: dict[str, Edit] = {
    "welded bodies": _weld_payload,
    "joint damping": lambda spec: _set(spec.joint("FL_thigh_joint"), damping=(3.0, 0, 0)),
    "joint friction": lambda spec: _set(spec.joint("FR_thigh_joint"), frictionloss=4.0),
    "joint springs": lambda spec: _set(spec.joint("FL_calf_joint"), stiffness=(4.0, 0, 0)),
    "joint reference angles": lambda spec: _set(spec.joint("RR_thigh_joint"), ref=-0.3),
    "joint force limits": lambda spec: _set(spec.joint("FR_calf_joint"), actfrcrange=(-0.05, 0.05)),
    "custom solref or solimp": _soften_limit,
    "tendons": _add_tendon,
    "equality constraints": _couple_hips,
    "closed chains": _join_thighs,
    "custom gravity": lambda spec: _set(spec.option, gravity=(0, 0, -3.71)),
    "gravity compensation": lambda spec: _set(spec.body("base_link"), gravcomp=2.0),
    "fluid forces": lambda spec: _set(spec.option, viscosity=5.0),
}
# Each is the first of its leg's shapes to meet the ground.
SHAPE_FEATURES: dict[str, Edit] = {
    "mesh shapes": _stilt("FL", mujoco.mjtGeom.mjGEOM_MESH, (0.06, 0.06, 0.06)),
    "cylinder shapes": _stilt("FR", mujoco.mjtGeom.mjGEOM_CYLINDER, (0.04, 0.04, 0)),
    "ellipsoid shapes": _stilt("RL", mujoco.mjtGeom.mjGEOM_ELLIPSOID, (0.05, 0.05, 0.07)),
}
