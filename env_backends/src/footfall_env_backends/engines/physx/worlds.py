"""Every env's robot in a PhysX worker, in Footfall's units and conventions."""

from collections.abc import Iterable

import numpy as np

from footfall_env_backends.catalogue import PHYSX
from footfall_env_backends.common.capacity import calibrate_contacts
from footfall_env_backends.common.devices import check_options
from footfall_env_backends.common.model_fields import randomised_fields
from footfall_env_backends.common.plain_scenes import Detectors, unsupported_features
from footfall_env_backends.engines.physx import paths, stage
from footfall_env_backends.engines.physx.articulation import LEAST_INERTIA, LEAST_MASS
from footfall_env_backends.engines.physx.servos import Columns, Servos
from footfall_env_backends.engines.physx.shapes import ground_friction
from footfall_env_backends.features import refuse
from footfall_env_backends.physx_process import Process
from footfall_env_core import perf
from footfall_env_core.backend import EngineOptions, Floats, Ids, MotorParameters, Parameters
from footfall_env_core.rotations import from_rotation_vector, to_rotation_vector
from footfall_env_core.scene import Scene

# PhysX also keeps the contacts that are about to happen.
_GPU_HEADROOM = 4
# What this adapter cannot carry over, beyond the scene features of every backend.
LACKING: Detectors = {
    "nonlinear joint springs or damping": lambda model: (
        model.jnt_stiffnesspoly.any() or model.dof_dampingpoly.any()
    ),
    "joint force limits that differ by direction": lambda model: (
        model.jnt_actfrcrange[model.jnt_actfrclimited].sum(axis=1).any()
    ),
}


class Worlds:
    """What the adapter and the bare step share."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        check_options(options, PHYSX)
        refuse(unsupported_features(scene, PHYSX, LACKING), PHYSX)
        self.scene, self.num_envs = scene, num_envs
        self.servos = Servos(scene, num_envs)
        with perf.scope("load"):
            self.process = Process(options, threads)
        try:
            with perf.scope("load"):
                self._load(options.contact_capacity)
            with perf.scope("allocate"):
                self._replicate()
        except BaseException:
            self.close()
            raise

    def _load(self, capacity: int | None) -> None:
        on_gpu, model = self.process.device != "cpu", self.scene.model
        contacts = (capacity or _GPU_HEADROOM * calibrate_contacts(model)) if on_gpu else None
        self.process.call("load", stage.usd_text(self.scene, self.num_envs, contacts))

    def _replicate(self) -> None:
        model, envs = self.scene.model, np.arange(self.num_envs)
        origins = stage.env_origins(self.scene, self.num_envs)
        self.process.call("replicate", list(map(paths.env, range(self.num_envs))), origins)
        self.add_table("slides", "ARTICULATION_JOINT", paths.SLIDES)
        self.add_table("ball", "ARTICULATION_JOINT", [paths.BALL])
        self.add_table("hinges", "ARTICULATION_JOINT", map(paths.hinge, range(1, model.njnt)))
        self.add_table("bodies", "ARTICULATION_LINK", map(paths.body, range(1, model.nbody)))
        self.set_parameters(envs, Parameters.nominal(self.scene, self.num_envs))
        self.set_motors(envs, MotorParameters.nominal(self.scene, self.num_envs))
        self.advance(0)  # to hear what the engine made of the stage

    def add_table(
        self, table: str, kind: str, names: Iterable[str], against: str | None = None
    ) -> None:
        self.process.call("add_table", table, kind, list(names), against)

    def read(self, table: str, *attributes: str) -> list[Floats]:
        """Each attribute, with all of an env's numbers in one row."""
        columns = self.process.call("read", table, list(attributes))
        return [np.frombuffer(data, np.float32).reshape(self.num_envs, -1) for data in columns]

    def write(self, table: str, columns: Columns, ids: Ids | None = None) -> None:
        data = {name: np.asarray(values, np.float32).tobytes() for name, values in columns.items()}
        envs = None if ids is None or len(ids) == self.num_envs else ids.tolist()
        if envs != []:
            self.process.call("write", table, data, envs)

    def write_state(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        for table, position, velocity in (
            ("slides", qpos[:, :3], qvel[:, :3]),
            ("ball", np.degrees(to_rotation_vector(qpos[:, 3:7])), np.degrees(qvel[:, 3:6])),
            ("hinges", np.degrees(qpos[:, 7:]), np.degrees(qvel[:, 6:])),
        ):
            self.write(table, {"jointPosition": position, "jointVelocity": velocity}, ids)

    def read_state(self) -> tuple[Floats, Floats]:
        position, velocity = self.read("slides", "jointPosition", "jointVelocity")
        turn, spin = map(np.radians, self.read("ball", "jointPosition", "jointVelocity"))
        angles, rates = self.read_joints()
        quats = from_rotation_vector(turn)
        return np.hstack((position, quats, angles)), np.hstack((velocity, spin, rates))

    def read_joints(self) -> tuple[Floats, Floats]:
        angles, rates = self.read("hinges", "jointPosition", "jointVelocity")
        return np.radians(angles), np.radians(rates)

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        model = self.scene.model
        fields = randomised_fields(model, parameters)
        inertias = np.maximum(fields["body_inertia"][:, 1:], LEAST_INERTIA)
        friction = np.repeat(parameters.friction / ground_friction(model), model.nbody - 1)
        bodies = {
            "mass": np.maximum(fields["body_mass"][:, 1:], LEAST_MASS),
            "inertia": inertias[..., None] * np.eye(3),
            # Writing an inertia resets its axes.
            "centerOfMassOrientation": np.tile(np.roll(model.body_iquat[1:], -1, 1), (len(ids), 1)),
            "centerOfMassPosition": fields["body_ipos"][:, 1:],
            "staticFriction": friction,
            "dynamicFriction": friction,
        }
        self.write("bodies", bodies, ids)
        self.write("hinges", self.servos.set_parameters(ids, parameters), ids)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        # PhysX refuses a static friction below the sliding one, even between two writes.
        self.write("hinges", {"jointDynamicFriction": np.zeros_like(motors.joint_friction)}, ids)
        self.write("hinges", self.servos.set_motors(ids, motors), ids)

    def advance(self, substeps: int) -> None:
        self.process.step(self.scene.model.opt.timestep, substeps)

    def close(self) -> None:
        self.process.close()
