"""Compiles a robot, its motors, the terrain and solver settings to the model that engines get."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError, UnsupportedError, listed
from footfall_env_core.physics import Gains, Physics, Terrain
from footfall_env_core.robots import Robot, match_names
from footfall_env_core.scene.bodies import move_base_origin, trunk_of, weigh_as_boxes
from footfall_env_core.scene.boxes import BoxGrid, add_boxes, box_grid, check_boxes
from footfall_env_core.scene.inheritance import clear_shape, reset_solver_options
from footfall_env_core.scene.linkages import Linkages, has_linkages
from footfall_env_core.scene.model_files import load_any_model, load_robot_model, mesh_arrays
from footfall_env_core.scene.motors import add_motors, set_gains, steady_springs, stiffen_loops
from footfall_env_core.scene.tiles import lay_tiles

GROUND = "ground"
# A custom number in a robot's model. At 0, the robot's contacts with itself have no friction.
SELF_FRICTION = "footfall_self_friction"
_NEVER_REACHED = 1e6  # rad/s: the no-load speed of a joint that has no motor
_FOOT_MARGIN = 0.03  # m: on a step's edge, a foot touches ground that is not right below it


@dataclass(frozen=True)
class Scene:
    """One robot on its ground, as self-contained MJCF that can be pickled for other processes.

    Bodies and joints are in depth-first order, without the world and the free joint. Actuator i
    is a position servo on joint i, with no gains if that joint is passive. The world body has the
    geom named "ground", and then any boxes.
    """

    xml: str
    robot: Robot
    physics: Physics
    terrain: Terrain

    @cached_property
    def model(self) -> Any:
        return mujoco.MjModel.from_xml_string(self.xml)

    @cached_property
    def body_names(self) -> tuple[str, ...]:
        return tuple(self.model.body(i).name for i in range(1, self.model.nbody))

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(self.model.joint(i).name for i in range(1, self.model.njnt))

    @cached_property
    def motor_names(self) -> tuple[str, ...]:
        """The joints that have a motor. A policy has an action and an encoder for each."""
        passives = zip(self.joint_names, self.robot.passives(self.joint_names), strict=True)
        return tuple(name for name, passive in passives if passive is None)

    @cached_property
    def motor_joints(self) -> NDArray[np.intp]:
        """Where those are among the joints."""
        return np.flatnonzero(np.isin(self.joint_names, self.motor_names))

    @cached_property
    def linkages(self) -> Linkages | None:
        """What keeps its loops closed and its coupled joints in step, if it has any."""
        is_needed = has_linkages(self.model) and self.motor_names != self.joint_names
        return Linkages(self.model, held=1 + self.motor_joints) if is_needed else None

    @property
    def trunk(self) -> int:
        """The index of the body that carries the base's mass, and so any payload."""
        return trunk_of(self.model) - 1

    @cached_property
    def foot_geoms(self) -> list[list[int]]:
        names = [self.model.geom(i).name for i in range(self.model.ngeom)]
        return [match_names(foot, names, "foot shape") for foot in self.robot.feet]

    @cached_property
    def box_grid(self) -> BoxGrid:
        """The ground's boxes that show from above."""
        return box_grid(self.model)

    @cached_property
    def default_pose(self) -> NDArray[np.float64]:
        """A passive joint that it leaves out starts at rest, and then follows its linkage."""
        pose, model = self.per_joint(self.robot.default_pose, default=0.0), self.model
        rest = np.where(model.jnt_stiffness[1:] > 0, model.qpos_spring[7:], model.qpos0[7:])
        rest[self.motor_joints] = 0.0
        is_stated = self.per_joint(dict.fromkeys(self.robot.default_pose, 1.0), default=0.0) > 0
        pose = np.where(is_stated, pose, rest)
        return pose if self.linkages is None else self.linkages.close(pose)

    def stated(self, key: str, default: float = np.nan) -> NDArray[np.float64]:
        """For each joint, a figure that the description's `motors` may give it."""
        if all(getattr(motor, key) is None for motor in self.robot.motors):
            return np.full(len(self.joint_names), default, np.float64)
        return np.array([each.get(key, default) for each in self.robot.stated(self.joint_names)])

    @cached_property
    def no_load_speed(self) -> NDArray[np.float64] | None:
        """Each motor's speed with no load, in rad/s. None without `physics.torque_speed_limit`."""
        if not self.physics.torque_speed_limit:
            return None
        speeds = np.full(len(self.joint_names), _NEVER_REACHED)
        speeds[self.motor_joints] = self.stated("speed")[self.motor_joints]
        if lacking := [self.joint_names[joint] for joint in np.flatnonzero(np.isnan(speeds))]:
            raise InputError(
                "physics.torque_speed_limit needs each motor's no-load `speed`, and the robot's "
                f"description gives none for {listed(lacking)}."
            )
        return speeds

    @cached_property
    def standing(self) -> Any:
        """MuJoCo's kinematics of the default pose, with the lowest foot at height zero."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = [0, 0, 0, 1, 0, 0, 0, *self.default_pose]
        mujoco.mj_kinematics(self.model, data)
        data.qpos[2] = -min(lowest_point(self.model, data, *foot) for foot in self.foot_geoms)
        mujoco.mj_kinematics(self.model, data)
        return data

    @property
    def foot_radii(self) -> list[float]:
        """The height of each foot's centre above its sole, in the default pose."""
        model, data, feet = self.model, self.standing, self.foot_geoms
        return [data.geom_xpos[foot, 2].mean() - lowest_point(model, data, *foot) for foot in feet]

    @property
    def foot_reach(self) -> NDArray[np.float64]:
        """The `foot_height` above which a force on a foot's body cannot be the foot's own."""
        model, reach = self.model, np.full(len(self.foot_geoms), np.inf)
        collides = (model.geom_contype | model.geom_conaffinity) != 0
        for index, foot in enumerate(self.foot_geoms):
            shapes = collides & (model.geom_bodyid == model.geom_bodyid[foot[0]])
            if self.robot.foot_contact == "shapes" and shapes.sum() > len(foot):
                arms = np.linalg.norm(model.geom_pos[foot] - model.geom_pos[foot].mean(0), axis=1)
                tilted = (arms + model.geom_rbound[foot]).max() - self.foot_radii[index]
                reach[index] = tilted + _FOOT_MARGIN
        return reach

    @property
    def standing_qpos(self) -> NDArray[np.float32]:
        return np.array(self.standing.qpos, np.float32)

    def present(self, bodies: Sequence[str]) -> list[str]:
        """The names in `bodies` that the robot has."""
        return [name for name in bodies if name in self.body_names]

    def per_joint(self, values: dict[str, float], default: float) -> NDArray[np.float64]:
        """One value for each joint, from regular expressions over joint names."""
        result = np.full(len(self.joint_names), default, np.float64)
        for pattern, value in values.items():
            result[match_names(pattern, self.joint_names, "joint")] = value
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def build_scene(
    robot: Robot,
    physics: Physics,
    terrain: Terrain | None = None,
    gains: Mapping[str, Gains] | None = None,
) -> Scene:
    return scene_of_spec(load_robot_model(Path(robot.model)), robot, physics, terrain, gains)


def build_quietly(robot: Robot, physics: Physics) -> Scene:
    """A scene on flat ground, without the warnings that the env's own scene gives."""
    with warnings.catch_warnings(action="ignore"):
        return build_scene(robot, physics)


def scene_of_spec(
    spec: Any,
    robot: Robot,
    physics: Physics,
    terrain: Terrain | None = None,
    gains: Mapping[str, Gains] | None = None,
) -> Scene:
    """Build a scene from a robot's `MjSpec`, which this changes."""
    terrain = terrain or Terrain()
    is_on_plane = terrain.heights is None and not terrain.has_tiles
    check_boxes(terrain.boxes, "terrain.boxes", is_on_plane=is_on_plane)
    terrain = lay_tiles(terrain)
    check_structure(spec.compile())
    reset_solver_options(spec)
    _set_solver(spec, physics)
    if robot.inertia_from_shapes:
        weigh_as_boxes(spec, robot.inertia_from_shapes)
    if robot.base_origin:
        move_base_origin(spec, robot.base_origin)
    add_motors(spec, robot)
    steady_springs(spec, robot)
    stiffen_loops(spec, robot)
    set_gains(spec, robot, gains or {})
    _set_contacts(spec, robot, physics, terrain)
    _add_ground(spec, terrain)
    add_boxes(spec, terrain)
    spec.compile()
    scene = Scene(spec.to_xml(), robot, physics, terrain)
    _ = scene.no_load_speed  # Reading it refuses a description that lacks a speed.
    _ = scene.box_grid  # And this, boxes that are too crowded.
    return scene


def scene_of_mjcf(path: str, physics: Physics) -> Scene:
    """Any model with its own ground and actuators, under our solver settings. For bare steps."""
    spec = load_any_model(Path(path))
    _set_solver(spec, physics)
    spec.compile()
    return Scene(spec.to_xml(), Robot(path, feet=[], motors=[]), physics, Terrain())


def _set_solver(spec: Any, physics: Physics) -> None:
    spec.option.timestep = physics.control_dt / physics.substeps
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.solver = mujoco.mjtSolver.mjSOL_NEWTON
    spec.option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    spec.option.impratio = 1.0
    spec.option.iterations = physics.iterations
    spec.option.ls_iterations = 20
    spec.option.tolerance = 1e-6


def lowest_point(model: Any, data: Any, *geoms: int) -> float:
    """The height of the lowest point of these shapes."""
    return -max(extent(model, data, geom, np.array([0.0, 0.0, -1.0])) for geom in geoms)


def extent(model: Any, data: Any, geom: int, direction: NDArray[np.float64]) -> float:
    """How far a shape reaches from the world's origin along a unit vector."""
    local = direction @ data.geom_xmat[geom].reshape(3, 3)
    size, up = model.geom_size[geom], np.abs(local)
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            depth = size[0]
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            depth = size[0] + size[1] * up[2]
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            depth = size[0] * np.hypot(up[0], up[1]) + size[1] * up[2]
        case mujoco.mjtGeom.mjGEOM_BOX:
            depth = size @ up
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            depth = np.linalg.norm(size * up)
        case mujoco.mjtGeom.mjGEOM_MESH:
            vertices, _ = mesh_arrays(model, model.geom_dataid[geom])
            depth = (vertices @ local).max()
        case other:
            raise UnsupportedError(f"foot shape {model.geom(geom).name!r} is a {other.name}.")
    return float(data.geom_xpos[geom] @ direction + depth)


def check_structure(model: Any) -> None:
    kinds = [mujoco.mjtJoint(kind) for kind in model.jnt_type]
    if not kinds or kinds[0] != mujoco.mjtJoint.mjJNT_FREE or model.jnt_bodyid[0] != 1:
        raise InputError("the model's first body needs a free joint. Add <freejoint/> to it.")
    for joint, kind in enumerate(kinds[1:], start=1):
        if not model.joint(joint).name:
            body = model.body(model.jnt_bodyid[joint]).name
            raise InputError(f"a joint of body {body!r} has no name. Give it one.")
        if kind != mujoco.mjtJoint.mjJNT_HINGE:
            raise UnsupportedError(
                f"joint {model.joint(joint).name!r} is a {kind.name[6:].lower()} joint. "
                "Beyond the root's free joint, the kinematics support only hinges, and ball "
                "joints without a motor."
            )


def _match_foot(pattern: str, shapes: Sequence[Any]) -> list[int]:
    try:
        return match_names(pattern, [geom.name for geom in shapes], "foot shape")
    except InputError as error:
        ends = [geom.name for geom in shapes if not _has_joints_below(geom.parent)]
        raise InputError(
            f"{error} The collision shapes at the ends of limbs are: {listed(ends, 60) or 'none'}."
        ) from None


def _has_joints_below(body: Any) -> bool:
    return any(child.find_all("joint") for child in body.bodies)


def _set_contacts(spec: Any, robot: Robot, physics: Physics, terrain: Terrain) -> None:
    shapes = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
    feet = {index for foot in robot.feet for index in _match_foot(foot, shapes)}
    is_slippery = not _take_self_friction(spec) and physics.collisions == "all"
    for index, geom in enumerate(shapes):
        geom.contype = int(index in feet or physics.collisions != "feet")
        geom.conaffinity = int(physics.collisions == "all")
        # One contact model for every shape, since engines mix unequal ones differently.
        # A contact takes the larger `condim` of its two, so the ground's always have friction.
        geom.condim, geom.priority, geom.margin = 1 if is_slippery else 3, 0, 0.0
        geom.friction[0] = terrain.friction


def _take_self_friction(spec: Any) -> bool:
    """Read the setting and remove it, since engines have no use for it."""
    if (setting := spec.numeric(SELF_FRICTION)) is None:
        return True
    values = list(setting.data)
    if values not in ([0], [1]):
        raise InputError(f'the model\'s {SELF_FRICTION} must have data="0" or data="1".')
    spec.delete(setting)
    return bool(values[0])


def _add_ground(spec: Any, terrain: Terrain) -> None:
    ground = spec.worldbody.add_geom(name=GROUND, contype=0, conaffinity=1, condim=3)
    clear_shape(ground)
    ground.friction[0] = terrain.friction
    if terrain.heights is None:
        ground.type, ground.size = mujoco.mjtGeom.mjGEOM_PLANE, (0, 0, 1)
        return
    heights = terrain.heights
    if heights.ndim != 2 or min(heights.shape) < 2 or not np.isfinite(heights).all():
        raise InputError("terrain.heights must be a finite grid of at least 2 by 2 points.")
    half_x, half_y = (np.array(heights.shape) - 1) * terrain.cell_size / 2
    low, span = float(np.min(heights)), max(float(np.ptp(heights)), 1e-6)
    spec.add_hfield(
        name=GROUND,
        nrow=heights.shape[1],
        ncol=heights.shape[0],
        size=(half_x, half_y, span, 1.0),
        userdata=((heights.T - low) / span).ravel(),
    )
    ground.type, ground.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, GROUND
    ground.pos = (0, 0, low)
