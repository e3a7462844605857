"""The contract between an environment and a physics engine.

Units are SI, z is up and quaternions are wxyz. Bodies and joints are in the scene's order. `qvel`
is the root's linear velocity at its origin in the world frame, its angular velocity in its own
frame, then the joints'. `ids` are sorted and unique, and arrays given with them have one row for
each. Arrays may be strided views, and an adapter keeps no reference to any of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.limits import Limit

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene
    from footfall_env_core.system.own_environment import OwnEnvironment

Floats = NDArray[np.float32]
Ids = NDArray[np.intp]


class PhysicsState(NamedTuple):
    """Where a backend publishes. An env that has diverged shows non-finite values."""

    qpos: Floats  # (envs, 7 + joints)
    qvel: Floats  # (envs, 6 + joints)
    joint_torque: Floats  # (envs, joints): the motors', at the last substep
    contact_force_w: Floats  # (envs, bodies, 3): the net force on each, at the last substep

    @classmethod
    def zeros(cls, scene: "Scene", num_envs: int) -> "PhysicsState":
        joints, bodies = len(scene.joint_names), len(scene.body_names)
        shapes = ((7 + joints,), (6 + joints,), (joints,), (bodies, 3))
        return cls(*(np.zeros((num_envs, *shape), np.float32) for shape in shapes))


class BodyMotion(NamedTuple):
    """What follows from `qpos` and `qvel`, for each body's origin, in the world frame."""

    body_pos_w: Floats  # (envs, bodies, 3)
    body_quat_w: Floats  # (envs, bodies, 4)
    body_lin_vel_w: Floats  # (envs, bodies, 3)
    body_ang_vel_w: Floats  # (envs, bodies, 3)


class ContactForces(NamedTuple):
    """Parts of `contact_force_w`, at the last substep. The rest of it is the robot on itself."""

    ground_force_w: Floats  # (envs, bodies, 3): the ground's force on each body
    foot_ground_force_w: Floats  # (envs, feet, 3): the ground's force on each foot's own shapes

    @classmethod
    def zeros(cls, scene: "Scene", num_envs: int) -> "ContactForces":
        counts = (len(scene.body_names), len(scene.robot.feet))
        return cls(*(np.zeros((num_envs, count, 3), np.float32) for count in counts))


class Parameters(NamedTuple):
    """Per-env physical parameters. Scales and offsets apply to the scene's own values."""

    friction: Floats  # (envs,): the sliding coefficient of every contact
    mass_scale: Floats  # (envs, bodies): scales inertia alike
    com_offset: Floats  # (envs, bodies, 3): in the body's frame
    kp_scale: Floats  # (envs, joints)
    kd_scale: Floats  # (envs, joints)

    @classmethod
    def nominal(cls, scene: "Scene", num_envs: int) -> "Parameters":
        joints, bodies = len(scene.joint_names), len(scene.body_names)
        return cls(
            friction=np.full(num_envs, scene.terrain.friction, np.float32),
            mass_scale=np.ones((num_envs, bodies), np.float32),
            com_offset=np.zeros((num_envs, bodies, 3), np.float32),
            kp_scale=np.ones((num_envs, joints), np.float32),
            kd_scale=np.ones((num_envs, joints), np.float32),
        )


class MotorParameters(NamedTuple):
    """Per-env motors, each (envs, joints). Sums and scales apply to the scene's own values."""

    joint_friction: Floats  # N m of dry friction, added
    joint_damping: Floats  # N m s/rad, added
    armature_scale: Floats
    torque_scale: Floats  # scales the torque limit at every speed

    @classmethod
    def nominal(cls, scene: "Scene", num_envs: int) -> "MotorParameters":
        shape = (num_envs, len(scene.joint_names))
        return cls(*(np.full(shape, value, np.float32) for value in (0, 0, 1, 1)))


# Names in `Capabilities.features`. Those of a `MotorModel` are by the field that needs each.
TORQUE_SPEED_LIMIT = "torque-speed limits"
MOTOR_FEATURES = {
    "joint_friction": "per-env joint friction",
    "joint_damping": "per-env joint damping",
    "armature_scale": "per-env armature",
    "torque_scale": "per-env torque limits",
    "latency_s": "action latency",
}


_CONTACTS = Limit(4096, "it is for each env, and a robot has dozens")


@dataclass
class EngineOptions:
    """How an engine runs. None of this changes the task."""

    device: str = "auto"  # auto, cpu, cuda or cuda:N
    # Replay each step as a captured graph. With `on`, failing to is an error.
    graph: Literal["auto", "on", "off"] = "auto"
    # Contacts per env to allocate for. By default, enough for a fallen robot.
    contact_capacity: Annotated[int, _CONTACTS] | None = None
    worker: bool = False  # run the engine in a process of its own
    worker_python: str | None = None  # that process's interpreter; implies `worker`


class Kernel(NamedTuple):
    """Where to find C functions that are written in the language of `lanes`."""

    title: str  # as a user reads it
    package: str  # that holds all of their source
    module: str  # in that package. Its `FUNCTIONS` has their bodies by name.


@dataclass(frozen=True)
class Capabilities:
    """What a backend needs and can do. A `footfall.capabilities` entry point names one.

    Its module imports no engine, so that a backend can be described before it is installed.
    """

    engine: str
    packages: tuple[str, ...]  # the distributions that must be installed
    extra: str | None = None  # Footfall's extra that installs them
    # The features of scenes and of motors that it does not refuse.
    features: Mapping[str, Literal["native", "emulated"]] = field(default_factory=dict)
    cuda: bool = False
    graphs: bool = False
    exact_restore: bool = True  # whether `state_dict` reaches the solver's warm starts
    contact_overflow: Literal["error", "grows", "no limit"] = "error"
    # Each usable device, with a remark on graphs. Calling this may import the engine.
    devices: Callable[[], Mapping[str, str]] = lambda: {"cpu": ""}
    # The names of all that it refuses in a scene, for a backend that `auto` may choose.
    refuses: Callable[["Scene"], list[str]] = lambda _: []
    scored_on: str | None = None  # the backend that judges its policies, if not itself
    # Whether a command that runs every installed engine leaves it out of a scene that it refuses,
    # and still succeeds.
    skip_if_unsupported: bool = False
    contact_sensor: bool = False  # whether the backend is a `ContactSensor`
    # Where its `packages` are, if not beside Footfall's. Its adapter then starts its own worker.
    environment: "OwnEnvironment | None" = None
    # False if it has one pool of threads for the whole process, which a forked child lacks.
    survives_fork: bool = True
    reports_torques: bool = True  # If not, its adapter works them out from the servo law.
    differentiable: bool = False  # whether the backend is a `Differentiable`
    kernels: tuple[Kernel, ...] = ()  # which a launch may compile ahead, in the background


@dataclass(frozen=True)
class Execution:
    """How an engine is running, as recorded with a run."""

    device: str
    mode: str  # native, graph or eager
    reason: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)


class Backend(Protocol):
    def step(self, targets: Floats) -> None:
        """Advance every env by one control step, holding these joint position targets."""

    def read(self, out: PhysicsState) -> None:
        """Publish the current state. After a reset, an env's torques and forces are zero."""

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        """Restart these envs, even from a non-finite state. Their parameters stay."""

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        """Replace these envs' parameters, leaving `qpos` and `qvel` as they are."""

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        """Add a linear and an angular velocity, (len(ids), 6) in the world frame, to the root."""

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copies of all that the next step depends on, parameters aside, at full precision."""

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Restore a `state_dict`. The caller has set the parameters already."""

    def capabilities(self) -> Capabilities: ...

    def execution(self) -> Execution: ...

    def close(self) -> None: ...


@runtime_checkable
class Publisher(Protocol):
    """A backend that writes into the env's records, which saves a copy and the kinematics."""

    def publish_to(self, state: PhysicsState, bodies: BodyMotion) -> None:
        """Keep these arrays, and fill them during every `step`. Each env's row is contiguous."""


@runtime_checkable
class Pausable(Protocol):
    """A backend that saves time by leaving some envs as they are."""

    def pause(self, envs: NDArray[np.bool_]) -> None:
        """From now on, step only the envs that this mask leaves out."""


@runtime_checkable
class ContactSensor(Protocol):
    """A backend that tells the ground's forces apart. Others refuse the tasks that need them."""

    def read_contacts(self, out: ContactForces) -> None:
        """Publish the last step's contacts. After a reset, an env's are zero.

        Sensing may start with the first call, which then publishes zeros.
        """


@runtime_checkable
class MotorModel(Protocol):
    """A backend with per-env motors. It is asked only for the `MOTOR_FEATURES` it declares."""

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        """Replace these envs' motor parameters. This and `set_parameters` never undo each other."""

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        """As `step`, but each env holds `earlier` for its `delay_s`, at most one control step.

        The substep in which the targets change gets the mean of the two, weighted by time.
        """


class BareStep(Protocol):
    """An engine's own batched step with nothing around it, as a benchmark's baseline.

    It starts in the model's initial state. Until `load` or `set_parameters` is called, the scene
    may be any model at all. Its constructor times the `Perf` scopes `load` and `allocate`.
    """

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None: ...

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        """Put every env in a recorded state. This is not timed."""

    def step(self) -> None:
        """Advance one control step, and wait for the device."""

    def close(self) -> None: ...


# What the entry points of `footfall.backends` and `footfall.bare_steps` name: usually a class.
# Its arguments are the scene, the count of envs, the count of threads and the options.
BackendFactory = Callable[["Scene", int, int, EngineOptions], Backend]
BareStepFactory = Callable[["Scene", int, int, EngineOptions], BareStep]
