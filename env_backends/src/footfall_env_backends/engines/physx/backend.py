"""PhysX as a backend. The state between steps is in this process, so a reset reads back exactly."""

import numpy as np

from footfall_env_backends.catalogue import PHYSX
from footfall_env_backends.engines.physx import paths
from footfall_env_backends.engines.physx.worlds import Worlds
from footfall_env_backends.features import robot_geoms, solid_bodies
from footfall_env_backends.staging import ScheduledBackend
from footfall_env_core import perf
from footfall_env_core.backend import (
    Capabilities,
    ContactForces,
    EngineOptions,
    Execution,
    Floats,
    Ids,
    MotorParameters,
    Parameters,
)
from footfall_env_core.scene import Scene

# In m/s. Whatever the stage says, PhysX slows a whole robot whose base moves faster than this.
_FASTEST_SLIDE = 100.0
_NET = ("netNormalContactForce", "netFrictionContactForce")
_FROM_THE_GROUND = ("normalContactForceMatrix", "frictionContactForceMatrix")


class PhysxBackend(ScheduledBackend):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        self._worlds = Worlds(scene, num_envs, threads, options)
        self._bodies = solid_bodies(scene.model)  # Each has a contact sensor.
        self._worlds.add_table("net", "CONTACT_SENSOR", map(paths.body, self._bodies))
        self._ground: ContactForces | None = None  # until sensing starts
        super().__init__(scene, num_envs)

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        super().reset(ids, qpos, qvel)
        for forces in self._ground or ():
            forces[ids] = 0

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._worlds.set_parameters(ids, parameters)
        self._host.rewritten[ids] = 1  # PhysX keeps poses at the centres of mass, which may move.

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self._worlds.set_motors(ids, motors)

    def read_contacts(self, out: ContactForces) -> None:
        out.ground_force_w[:], out.foot_ground_force_w[:] = self._ground or self._start_sensing()

    def capabilities(self) -> Capabilities:
        return PHYSX

    def execution(self) -> Execution:
        process = self._worlds.process
        return Execution(process.device, "native", "in a worker process", process.versions)

    def close(self) -> None:
        self._worlds.close()

    def _diverged(self, *others: Floats) -> Ids:
        is_too_fast = (np.abs(self._host.qvel[:, :3]) >= _FASTEST_SLIDE).any(axis=1)
        return np.union1d(super()._diverged(*others), np.flatnonzero(is_too_fast))

    def _advance(self) -> None:
        worlds, host = self._worlds, self._host
        with perf.scope("upload"):
            if (ids := np.flatnonzero(host.rewritten)).size:
                worlds.write_state(ids, host.qpos[ids], host.qvel[ids])
        with perf.scope("solve"), np.errstate(all="ignore"):  # An env may diverge on the way.
            targets = self._solve()
        with perf.scope("download"), np.errstate(all="ignore"):
            qpos, host.qvel[:] = worlds.read_state()
            # A rotation has two quaternions. Other engines keep to the one that they started with.
            qpos[(qpos[:, 3:7] * host.qpos[:, 3:7]).sum(axis=1) < 0, 3:7] *= -1
            host.qpos[:] = qpos
            host.joint_torque[:] = worlds.servos.torques(targets, qpos[:, 7:], host.qvel[:, 6:])
            host.contact_force_w[:, self._bodies - 1] = self._forces("net", _NET)
            if self._ground is not None:
                forces, count = self._forces("ground", _FROM_THE_GROUND), len(self._bodies)
                self._ground.ground_force_w[:, self._bodies - 1] = forces[:, :count]
                self._ground.foot_ground_force_w[:] = self._is_part_of_foot @ forces[:, count:]

    def _solve(self) -> Floats:
        """Run a control step's substeps, and return the last one's targets."""
        worlds, host, substeps = self._worlds, self._host, self._scene.physics.substeps
        servos, schedule = worlds.servos, list(map(np.nan_to_num, self._schedule()))
        if servos.need_state:
            schedule *= substeps // len(schedule)
        angles, rates = host.qpos[:, 7:], host.qvel[:, 6:]
        for substep, targets in enumerate(schedule):
            if substep and servos.need_state:
                angles, rates = worlds.read_joints()
            worlds.write("hinges", servos.for_substep(targets, angles, rates))
            worlds.advance(substeps // len(schedule))
        return schedule[-1]

    def _start_sensing(self) -> ContactForces:
        """Add sensors of the ground's force, on the solid bodies and then on the feet's shapes."""
        scene, feet = self._scene, self._scene.foot_geoms
        geoms = [geom for geom in robot_geoms(scene.model) if any(geom in foot for foot in feet)]
        self._is_part_of_foot = np.array([np.isin(geoms, foot) for foot in feet])
        sensors = [*map(paths.body, self._bodies), *(paths.shape(scene.model, g) for g in geoms)]
        self._worlds.add_table("ground", "CONTACT_SENSOR", sensors, against=paths.GROUND)
        self._ground = ContactForces.zeros(scene, self._worlds.num_envs)
        return self._ground

    def _forces(self, table: str, attributes: tuple[str, str]) -> Floats:
        normal, friction = self._worlds.read(table, *attributes)
        return (normal + friction).reshape(len(normal), -1, 3)


class PhysxBareStep(Worlds):
    """The worker's steps alone, with nothing read back."""

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self.write_state(np.arange(len(qpos)), qpos, qvel)
        self.write("hinges", self.servos.for_substep(targets, qpos[:, 7:], qvel[:, 6:]))

    def step(self) -> None:
        self.advance(self.scene.physics.substeps)
