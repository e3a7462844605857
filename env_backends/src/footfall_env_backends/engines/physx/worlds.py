"""Every env's robot in a PhysX worker, in Footfall's units and conventions."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from footfall_env_backends.catalogue import PHYSX, PHYSX_ENVIRONMENT
from footfall_env_backends.common import devices
from footfall_env_backends.common.capacity import calibrate_contacts, overflow_error
from footfall_env_backends.common.model_fields import randomised_fields
from footfall_env_backends.engines.physx import paths, stage
from footfall_env_backends.engines.physx.articulation import LEAST_INERTIA, LEAST_MASS
from footfall_env_backends.engines.physx.servos import Columns, Servos
from footfall_env_backends.engines.physx.shapes import ground_friction
from footfall_env_backends.engines.physx.support import unsupported
from footfall_env_backends.features import refuse
from footfall_env_backends.worker.process import WorkerProcess
from footfall_env_core import perf
from footfall_env_core.backend import EngineOptions, Floats, Ids, MotorParameters, Parameters
from footfall_env_core.errors import RunError
from footfall_env_core.scene import Scene


def start_worker(python: str | None, threads: int, gpu: int | None) -> tuple[WorkerProcess, Any]:
    """The worker, and its engine's versions."""
    python = python or str(PHYSX_ENVIRONMENT.python)
    worker = WorkerProcess("physx", python, server=Path(__file__).with_name("worker.py"))
    try:
        return worker, worker.call("start", threads, gpu)
    except BaseException:
        worker.kill()
        raise


class Worlds:
    """What the adapter and the bare step share."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        devices.check_options(options, PHYSX)
        refuse(unsupported(scene), PHYSX)
        self.scene, self.num_envs = scene, num_envs
        self.servos = Servos(scene, num_envs)
        self.device = "cpu"
        self._widths: dict[str, int] = {}
        with perf.scope("load"):
            self._worker, self.versions = start_worker(options.worker_python, threads, None)
        try:
            with perf.scope("load"):
                self._worker.call("load", stage.usd_text(scene, num_envs, None))
            with perf.scope("allocate"):
                self._replicate()
        except BaseException:
            self._worker.kill()
            raise

    def _replicate(self) -> None:
        model, envs = self.scene.model, np.arange(self.num_envs)
        origins = stage.env_origins(self.scene, self.num_envs)
        self._worker.call("replicate", [paths.env(env) for env in envs], origins)
        self.add_table("slides", "ARTICULATION_JOINT", paths.SLIDES)
        self.add_table("ball", "ARTICULATION_JOINT", [paths.BALL])
        self.add_table("hinges", "ARTICULATION_JOINT", map(paths.hinge, range(1, model.njnt)))
        self.add_table("bodies", "ARTICULATION_LINK", map(paths.body, range(1, model.nbody)))
        self.set_parameters(envs, Parameters.nominal(self.scene, self.num_envs))
        self.set_motors(envs, MotorParameters.nominal(self.scene, self.num_envs))

    def add_table(self, table: str, kind: str, names: Any, against: str | None = None) -> None:
        self._worker.call("add_table", table, kind, list(names), against)

    def read(self, table: str, *attributes: str) -> list[Floats]:
        """Each attribute, with all of an env's numbers in one row."""
        columns = self._worker.call("read", table, list(attributes))
        return [np.frombuffer(data, np.float32).reshape(self.num_envs, -1) for data in columns]

    def write(self, table: str, columns: Columns, ids: Ids | None = None) -> None:
        data = {name: np.asarray(values, np.float32).tobytes() for name, values in columns.items()}
        envs = None if ids is None or len(ids) == self.num_envs else ids.tolist()
        if envs != []:
            self._worker.call("write", table, data, envs)

    def write_state(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        for table, position, velocity in (
            ("slides", qpos[:, :3], qvel[:, :3]),
            ("ball", np.degrees(_rotation_vectors(qpos[:, 3:7])), np.degrees(qvel[:, 3:6])),
            ("hinges", np.degrees(qpos[:, 7:]), np.degrees(qvel[:, 6:])),
        ):
            self.write(table, {"jointPosition": position, "jointVelocity": velocity}, ids)

    def read_state(self) -> tuple[Floats, Floats]:
        position, velocity = self.read("slides", "jointPosition", "jointVelocity")
        turn, spin = map(np.radians, self.read("ball", "jointPosition", "jointVelocity"))
        angles, rates = self.read_joints()
        return np.hstack((position, _quaternions(turn), angles)), np.hstack((velocity, spin, rates))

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
        logged = self._worker.call("step", self.scene.model.opt.timestep, substeps)
        for message, is_error in logged.items():
            print("LOG", is_error, message[:300])

    def close(self) -> None:
        self._worker.stop()


def _rotation_vectors(quats: Floats) -> Any:
    quats = np.float64(quats) * np.where(quats[:, :1] < 0, -1, 1)
    sines = np.linalg.norm(quats[:, 1:], axis=1, keepdims=True)
    return quats[:, 1:] * 2 * np.arctan2(sines, quats[:, :1]) / np.maximum(sines, 1e-30)


def _quaternions(rotation_vectors: Floats) -> Any:
    half = np.linalg.norm(rotation_vectors, axis=1, keepdims=True) / 2
    return np.hstack((np.cos(half), rotation_vectors * np.sinc(half / np.pi) / 2))
