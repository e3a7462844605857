"""What a term sees: one env's record, and the robot's constants."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.backend import MOTOR_FEATURES, Parameters
from footfall_env_core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

Values = NDArray[Any]
Size = int | Literal["joints", "motors", "bodies", "feet"] | Callable[["Scene"], int]
Arrays = TypeVar("Arrays", bound=NamedTuple)


class Env:
    """One env's state, as a term's `env` argument.

    The suffix `_w` means the world's frame, and `_b` that of the root, which is body 0. Reset
    events may write `qpos` and `qvel`, and any event the fields from `friction` on.
    """

    # At run time this is one record of a structured array. Terms add fields with `@state`.
    step: int
    """Control steps since the episode began."""
    rng: Values
    """The random stream that `draws` uses."""
    action: Values
    """(motors,) The latest action, clipped but not scaled."""
    previous_action: Values
    """(motors,) The one before."""
    target: Values
    """(joints,) The angles sent to the servos, in rad."""

    # Published by the backend.
    qpos: Values
    """(7 + joints,) The root's position and orientation, then the joints' angles."""
    qvel: Values
    """(6 + joints,) The root's velocity in the world, its spin in its own frame, then joints'."""
    joint_torque: Values
    """(joints,) The servos' torques at the last physics step, in N m."""
    contact_force_w: Values
    """(bodies, 3) The net contact force on each body, in N."""
    ground_force_w: Values
    """(bodies, 3) The ground's share of `contact_force_w`. Needs `@contact_sensor`."""
    foot_ground_force_w: Values
    """(feet, 3) The ground's force on each foot's own shapes. Needs `@contact_sensor`."""

    # Derived by the kinematics.
    joint_pos: Values
    """(joints,) In rad."""
    joint_vel: Values
    """(joints,) In rad/s."""
    lin_vel_b: Values
    """(3,) The root's velocity, in m/s."""
    ang_vel_b: Values
    """(3,) The root's spin, in rad/s."""
    gravity_b: Values
    """(3,) Gravity's unit vector: (0, 0, -1) when level."""
    body_pos_w: Values
    """(bodies, 3) In m."""
    body_quat_w: Values
    """(bodies, 4) In wxyz order."""
    body_lin_vel_w: Values
    """(bodies, 3) At each body's origin, in m/s."""
    body_ang_vel_w: Values
    """(bodies, 3) In rad/s."""
    base_height: float
    """The root's height above the ground, in m."""
    foot_height: Values
    """(feet,) Each sole's height above the ground, in m."""
    foot_vel_w: Values
    """(feet, 3) At each foot's centre, in m/s."""
    foot_force: Values
    """(feet,) The size of the contact force on each foot's body, in N."""

    # Events write these, and the env hands them to the backend.
    friction: float
    """The sliding coefficient of the env's contacts."""
    mass_scale: Values
    """(bodies,) A factor on each mass and inertia."""
    com_offset: Values
    """(bodies, 3) Each centre of mass's shift in its body's frame, in m."""
    kp_scale: Values
    """(joints,) A factor on each servo's stiffness."""
    kd_scale: Values
    """(joints,) A factor on each servo's damping."""
    joint_bias: Values
    """(joints,) Added to each target and unseen by the encoders, in rad. It starts at minus
    `robot.encoder_offset`."""
    teleport: bool
    """Set it to run the reset events again, without ending the episode."""
    push_w: Values
    """(6,) A linear and an angular velocity, added to the root before the next step."""
    joint_friction: Values
    """(joints,) Added to the model's, in N m. Needs `@motor_state`."""
    joint_damping: Values
    """(joints,) Added to the model's, in N m s/rad. Needs `@motor_state`."""
    armature_scale: Values
    """(joints,) A factor on each rotor's inertia. Needs `@motor_state`."""
    torque_scale: Values
    """(joints,) A factor on each torque limit. Needs `@motor_state`."""
    latency_s: float
    """From a target being sent until the servos see it. Needs `@motor_state`."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


SENSOR_FIELDS = ("ground_force_w", "foot_ground_force_w")
# What follows from the engine and the policy. Hooks may not write these.
PUBLISHED = frozenset((
    *("step", "action", "previous_action", "target"),
    *("qpos", "qvel", "joint_torque", "contact_force_w", *SENSOR_FIELDS),
    *("joint_pos", "joint_vel", "lin_vel_b", "ang_vel_b", "gravity_b", "base_height"),
    *("body_pos_w", "body_quat_w", "body_lin_vel_w", "body_ang_vel_w"),
    *("foot_height", "foot_vel_w", "foot_force"),
))  # fmt: skip
# What rewards, terminations, metrics and observations may not write.
PHYSICS = PUBLISHED | {*Parameters._fields, *MOTOR_FEATURES, "joint_bias"}


class RobotConstants:
    """What all envs share, as a term's `robot` argument."""

    motor_joints: Values
    """(motors,) The joint that each action moves."""
    default_pose: Values
    """(joints,) The angles that a zero action asks for, in rad."""
    joint_limits: Values
    """(joints, 2) The lowest and highest angles, or ±2π if unlimited."""
    joint_axis: Values
    """(joints, 3) Each hinge's direction, in its body's frame."""
    joint_anchor: Values
    """(joints, 3) A point on each hinge, in its body's frame."""
    joint_zero: Values
    """(joints,) The angles at which the model is drawn, in rad."""
    torque_limit: Values
    """(joints,) In N m, before `env.torque_scale`."""
    encoder_offset: Values
    """(joints,) Each encoder's reading less the true angle, as described, in rad."""
    stated_friction: Values
    """(joints,) The description's, in N m, and -1 where it states none."""
    stated_damping: Values
    """(joints,) Likewise, in N m s/rad."""
    stated_latency_s: float
    """Likewise, for `env.latency_s`."""
    standing_height: float
    """The root's height in the default pose, in m."""
    trunk: int
    """The body with the base's mass: 0, unless the root is a mere frame."""
    body_mass: Values
    """(bodies,) In kg, before `env.mass_scale`."""
    body_parent: Values
    """(bodies,) Each body's parent, and -1 for the root."""
    body_pos: Values
    """(bodies, 3) Each body's position in its parent's frame."""
    body_quat: Values
    """(bodies, 4) Each body's orientation in its parent's frame."""
    body_joints: Values
    """(bodies, 2) Each body's first joint, and one past its last."""
    foot_body: Values
    """(feet,) The body that carries each foot."""
    foot_pos: Values
    """(feet, 3) Each foot's centre, in its body's frame."""
    foot_radius: Values
    """(feet,) From that centre down to the sole, in m."""


class Ground(NamedTuple):
    """A term's `ground` argument. Levels run along x, and columns along y."""

    heights: NDArray[np.float32]
    """The grid, indexed by x and then y, in m."""
    cell_size: float
    """The distance between its points, in m."""
    tile_size: float
    """A tile's side, in m."""
    levels: int
    """How many rows of tiles there are."""
    columns: int
    """How many columns."""
    boxes: NDArray[np.float32]
    """A table of the boxes, for `terrain.height_at`."""
    box_cells: NDArray[np.float32]
    """For each cell of a coarser grid, the rows of the boxes that show there."""
    box_cell_size: float
    """The side of those cells, in m."""


def ground_of(scene: "Scene") -> Ground:
    from footfall_env_core.scene.tiles import tile_grid  # Its package loads MuJoCo.

    terrain = scene.terrain
    heights = np.zeros((2, 2), np.float32) if terrain.heights is None else terrain.heights
    return Ground(heights, terrain.cell_size, *tile_grid(terrain), *scene.box_grid)


class Field(NamedTuple):
    shape: tuple[Size, ...] = ()
    dtype: Any = np.float32
    reset: float | None = None  # the value at the start of each episode. None keeps the last.


def resolve_size(size: Size, scene: "Scene") -> int:
    if isinstance(size, int):
        return size
    if callable(size):
        return size(scene)
    names = {"joints": scene.joint_names, "bodies": scene.body_names, "feet": scene.robot.feet}
    return len(scene.motor_names if size == "motors" else names[size])


class Fields:
    """Named arrays as attributes, for Python code. Assigning to one fills it in place."""

    def __init__(self, arrays: Mapping[str, Any], read_only: Collection[str] = ()) -> None:
        vars(self).update(_arrays=arrays, _read_only=read_only)

    def __getattr__(self, name: str) -> Any:
        array = self._find(name)
        if array.ndim == 0:
            return array[()]
        return locked(array) if name in self._read_only else array

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._read_only:
            raise ValueError(f"{name} is read-only")
        self._find(name)[...] = value

    __getitem__, __setitem__ = __getattr__, __setattr__

    def _find(self, name: str) -> Any:
        if name not in vars(self).get("_arrays", ()):
            raise AttributeError(unknown_name("state", name, vars(self).get("_arrays", ())))
        return self._arrays[name]


def locked(value: Any) -> Any:
    """A read-only view of an array. A number is returned as it is."""
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


class EnvRecords:
    """The records of all envs: `records["qpos"]` is a live (envs, ...) view of one field."""

    def __init__(
        self, scene: "Scene", num_envs: int, declared: Iterable[Mapping[str, Field]] = ()
    ) -> None:
        fields = _built_in_fields(len(scene.joint_names))
        additions = [item for term in declared for item in term.items()]
        for name, field in sorted(additions, key=lambda item: item[0]):
            if fields.setdefault(name, field) != field:
                raise InputError(f"the state {name!r} is declared twice, differently.")
        # Fields that reset stand together at the end, so that one copy resets them all.
        ordered = sorted(fields.items(), key=lambda item: item[1].reset is not None)
        layout = [
            (name, field.dtype, tuple(resolve_size(size, scene) for size in field.shape))
            for name, field in ordered
        ]
        self.array = np.zeros(num_envs, np.dtype(layout, align=True))
        self.bytes = self.array.view(np.uint8).reshape(num_envs, -1)
        self.names = tuple(fields)
        self.views = {name: self.array[name] for name in fields}
        resetting = [name for name, field in ordered if field.reset is not None]
        for name in resetting:
            self[name][:] = fields[name].reset
        offsets: Any = self.array.dtype.fields
        self.episode = self.bytes[:, offsets[resetting[0]][1] :]
        self.fresh_episode = self.episode[0].copy()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.views[name]

    def as_tuple(self, kind: type[Arrays], ids: Values | slice = slice(None)) -> Arrays:
        """The fields that a named tuple lists: live views for all envs, or copies for `ids`."""
        return kind._make(self.views[name][ids] for name in kind._fields)


def robot_constants(scene: "Scene") -> NDArray[np.void]:
    """The one record behind every term's `robot` argument."""
    model, standing = scene.model, scene.standing
    feet = [model.geom_bodyid[geoms[0]] for geoms in scene.foot_geoms]
    joints_before = np.cumsum([0, 0, *model.body_jntnum[2:]])
    limits = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-2 * np.pi, 2 * np.pi))
    values = {
        "motor_joints": scene.motor_joints,
        "default_pose": scene.default_pose,
        "joint_limits": limits,
        "joint_axis": model.jnt_axis[1:],
        "joint_anchor": model.jnt_pos[1:],
        "joint_zero": model.qpos0[7:],
        "torque_limit": model.actuator_forcerange[:, 1],
        "encoder_offset": scene.stated("encoder_offset", 0.0),
        "stated_friction": scene.stated("friction", -1.0),
        "stated_damping": scene.stated("damping", -1.0),
        "stated_latency_s": -1.0 if scene.robot.latency_s is None else scene.robot.latency_s,
        "standing_height": standing.qpos[2],
        "trunk": scene.trunk,
        "body_mass": model.body_mass[1:],
        "body_parent": model.body_parentid[1:] - 1,
        "body_pos": model.body_pos[1:],
        "body_quat": model.body_quat[1:],
        "body_joints": np.stack([joints_before[:-1], joints_before[1:]], axis=1),
        "foot_body": np.array(feet) - 1,
        "foot_pos": [model.geom_pos[geoms].mean(axis=0) for geoms in scene.foot_geoms],
        "foot_radius": scene.foot_radii,
    }
    arrays = {name: np.asarray(value) for name, value in values.items()}
    layout = [
        (name, np.int32 if array.dtype.kind == "i" else np.float32, array.shape)
        for name, array in arrays.items()
    ]
    return np.array([tuple(arrays.values())], np.dtype(layout, align=True))


def robot_fields(robot: NDArray[np.void]) -> Fields:
    """The record of `robot_constants`, as the read-only `robot` argument of plain Python."""
    constants = {name: robot[name][0, ...] for name in robot.dtype.names or ()}
    return Fields(constants, read_only=constants)


def _built_in_fields(joints: int) -> dict[str, Field]:
    per_joint, per_body = Field(("joints",)), Field(("bodies", 3))
    return {
        "rng": Field((4,), np.int64),
        "qpos": Field((7 + joints,)),
        "qvel": Field((6 + joints,)),
        "target": per_joint,
        "joint_pos": per_joint,
        "joint_vel": per_joint,
        "lin_vel_b": Field((3,)),
        "ang_vel_b": Field((3,)),
        "gravity_b": Field((3,)),
        "body_pos_w": per_body,
        "body_quat_w": Field(("bodies", 4)),
        "body_lin_vel_w": per_body,
        "body_ang_vel_w": per_body,
        "base_height": Field(),
        "foot_height": Field(("feet",)),
        "foot_vel_w": Field(("feet", 3)),
        "foot_force": Field(("feet",)),
        "friction": Field(),
        "mass_scale": Field(("bodies",)),
        "com_offset": per_body,
        "kp_scale": per_joint,
        "kd_scale": per_joint,
        "joint_bias": per_joint,
        "teleport": Field((), np.bool_),
        "step": Field((), np.int32, reset=0),
        "action": Field(("motors",), reset=0),
        "previous_action": Field(("motors",), reset=0),
        "joint_torque": Field(("joints",), reset=0),
        "contact_force_w": Field(("bodies", 3), reset=0),
        "push_w": Field((6,), reset=0),
    }
