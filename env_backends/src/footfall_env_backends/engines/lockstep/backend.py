"""Lockstep as a backend."""

from collections.abc import Mapping
from typing import Any

import llvmlite
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.catalogue import LOCKSTEP
from footfall_env_backends.engines.lockstep.differentiation import differentiate
from footfall_env_backends.engines.lockstep.simulation import Simulation
from footfall_env_core import perf
from footfall_env_core.backend import (
    BodyMotion,
    Capabilities,
    ContactForces,
    EngineOptions,
    Execution,
    Floats,
    Ids,
    MotorParameters,
    Parameters,
    PhysicsState,
)
from footfall_env_core.gradients.engine import EngineRoutines, Ports
from footfall_env_core.scene import Scene


class LockstepBackend:
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        self._simulation = Simulation(scene, num_envs, threads, options)
        self._scene = scene
        self._ground: ContactForces | None = None  # until sensing starts

    def step(self, targets: Floats) -> None:
        self._simulation.targets[:] = targets
        with perf.scope("solve"):
            self._simulation.step()

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        job = self._simulation.job
        job.values["earlier_targets"][:], job.values["delays"][:, 0] = earlier, delay_s
        job.record["is_late"] = True
        try:
            self.step(targets)
        finally:
            job.record["is_late"] = False

    def read(self, out: PhysicsState) -> None:
        for destination, source in zip(out, self._state(), strict=True):
            destination[:] = source

    def read_contacts(self, out: ContactForces) -> None:
        if self._ground is None:
            self._ground = ContactForces.zeros(self._scene, self._simulation.num_envs)
            self._simulation.job.set(senses_ground=True, **self._ground._asdict())
        out.ground_force_w[:], out.foot_ground_force_w[:] = self._ground

    def publish_to(self, state: PhysicsState, bodies: BodyMotion) -> None:
        self._simulation.job.set(publishes=True, **state._asdict(), **bodies._asdict())

    def differentiate(self, ports: Ports, steps: int, threads: int) -> EngineRoutines:
        return differentiate(self._simulation, ports, steps, threads)

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        self._simulation.reset(ids, qpos, qvel)
        for forces in self._ground or ():
            forces[ids] = 0

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._simulation.set_parameters(ids, parameters)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self._simulation.set_motors(ids, motors)

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        self._simulation.push(ids, velocity_w)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """The state by env, so that a CPU with another lane width can resume it."""
        state = self._state()
        return {"qpos": state.qpos, "qvel": state.qvel}

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.reset(np.arange(self._simulation.num_envs), state["qpos"], state["qvel"])

    def capabilities(self) -> Capabilities:
        return LOCKSTEP

    def execution(self) -> Execution:
        lanes = f"{self._simulation.lanes} lanes"
        return Execution("cpu", "native", lanes, versions={"llvmlite": llvmlite.__version__})

    def close(self) -> None:
        """There is nothing to release but arrays."""

    def _state(self) -> PhysicsState:
        simulation = self._simulation
        roots, joints = simulation.roots, simulation.joints
        return PhysicsState(
            qpos=simulation.by_env(roots["qpos"], joints["angle"]),
            qvel=simulation.by_env(roots["qvel"], joints["rate"]),
            joint_torque=simulation.by_env(joints["torque"]),
            contact_force_w=simulation.by_env(simulation.bodies["force"]),
        )


class LockstepBareStep(Simulation):
    """The kernel's step, with nothing published."""

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self.reset(np.arange(self.num_envs), qpos, qvel)
        self.targets[:] = targets

    def close(self) -> None:
        """There is nothing to release but arrays."""
