"""MuJoCo on the CPU, through `mujoco.batch`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError
from numpy.typing import NDArray

from footfall_env_backends.catalogue import MUJOCO
from footfall_env_backends.common import capacity
from footfall_env_backends.common.devices import check_options
from footfall_env_backends.common.ground_sensors import BodySensors, GroundSensors
from footfall_env_backends.common.model_fields import (
    MOTOR_FIELDS,
    RANDOMISED_FIELDS,
    motor_fields,
    randomised_fields,
)
from footfall_env_backends.common.motors import SpeedLimit, late_targets
from footfall_env_backends.common.pushes import add_root_velocity
from footfall_env_backends.features import has_closed_chains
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
    PhysicsState,
)
from footfall_env_core.compiler.state_copy import narrow_state
from footfall_env_core.scene import Scene

_OUT_OF_ROOM = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]


class _Simulations:
    """What the adapter and the bare step share."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        check_options(options, MUJOCO)
        self._scene, self._num_envs, self._threads = scene, num_envs, threads
        self._substeps, self._capacity = scene.physics.substeps, options.contact_capacity
        with perf.scope("load"):
            self._model = self._spec().compile()
        with perf.scope("allocate"):
            self._allocate()

    def _spec(self) -> Any:
        spec = mujoco.MjSpec.from_string(self._scene.xml)
        if self._capacity is not None:
            spec.memory = capacity.arena_bytes(self._scene.model, self._capacity)
        return spec

    def _allocate(self) -> None:
        self._batch = Batch(self._model, self._num_envs, self._threads)
        self._qpos, self._qvel, self._ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._set_fields(ids, randomised_fields(self._model, parameters))

    def _set_fields(self, ids: Ids, fields: Mapping[str, NDArray[Any]]) -> None:
        for name, rows in fields.items():
            self._batch.expand(name)[ids] = rows
        self._batch.set_const(ids)

    def close(self) -> None:
        # The batch has no `close`. Its threads end when it and the views into it are gone.
        self._batch = self._qpos = self._qvel = self._ctrl = None


class MujocoBackend(_Simulations):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        self._body_sensors: BodySensors | None = None
        super().__init__(scene, num_envs, threads, options)
        self._ground_sensors: GroundSensors | None = None
        self._speed_limit = None if scene.no_load_speed is None else SpeedLimit(scene, num_envs)
        self._unstepped = np.ones(num_envs, bool)
        self._running: Ids | None = None  # all
        # MuJoCo drops a shape's contacts with a heightfield in silence, so they are counted.
        self._scratch = mujoco.MjData(scene.model) if capacity.may_fill_pair(scene.model) else None
        self._initial_state = self._batch.state[0].copy()
        # This binds the outputs and loads the copying kernel, before the first step.
        self.read(PhysicsState.zeros(scene, num_envs))

    def step(self, targets: Floats) -> None:
        if self._speed_limit is None:
            self._advance(targets, self._substeps)
        else:
            for _ in range(self._substeps):
                self._advance(targets, 1)

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        dt = self._model.opt.timestep
        for substep in range(self._substeps):
            self._advance(late_targets(targets, earlier, delay_s, substep, dt), 1)

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        super().set_parameters(ids, parameters)
        if self._speed_limit is not None:
            self._speed_limit.set_parameters(ids, parameters)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self._set_fields(ids, motor_fields(self._model, motors))
        if self._speed_limit is not None:
            self._speed_limit.set_motors(ids, motors)

    def read(self, out: PhysicsState) -> None:
        narrow_state(self._live_state(), out, self._threads)
        if self._unstepped.any():
            out.joint_torque[self._unstepped] = out.contact_force_w[self._unstepped] = 0

    def read_contacts(self, out: ContactForces) -> None:
        sensors = self._ground_sensors or self._start_sensing()
        sensors.read(self._batch.bind("sensordata"), out)
        if self._unstepped.any():
            out.ground_force_w[self._unstepped] = out.foot_ground_force_w[self._unstepped] = 0

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        self._batch.state[ids] = self._initial_state
        self._batch.warning[ids] = 0
        self._qpos[ids], self._qvel[ids] = qpos, qvel
        self._unstepped[ids] = True

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        add_root_velocity(self._qpos, self._qvel, ids, velocity_w)

    def pause(self, envs: NDArray[np.bool_]) -> None:
        self._running = np.flatnonzero(~envs) if envs.any() else None

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return {"state": self._batch.state.copy()}

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._batch.state[:] = state["state"]
        self._batch.warning[:] = 0
        self._unstepped[:] = True

    def capabilities(self) -> Capabilities:
        return MUJOCO

    def execution(self) -> Execution:
        return Execution("cpu", "native", versions={"mujoco": mujoco.__version__})

    def _advance(self, targets: Floats, substeps: int) -> None:
        self._ctrl[:] = targets
        if self._speed_limit is not None:
            torque, kd = self._speed_limit.servos(targets, self._qpos[:, 7:], self._qvel[:, 6:])
            bias = self._batch.expand("actuator_biasprm")
            bias[..., 0], bias[..., 2] = torque, -kd
        counts = None if self._scratch is None else self._batch.bind("ncon")
        with _quiet_warnings(), suppress(SimulationError), perf.scope("solve"):
            self._batch.step(self._running, nstep=substeps)
        self._unstepped[:] = False
        if counts is not None:
            self._check_pairs(self._qpos[counts.ravel() >= mujoco.mjMAXCONPAIR])
        # MuJoCo restarts a diverged simulation by itself, which would pass for a real state.
        if self._batch.warning.any() or self._batch.status.any():
            self._raise_for_overflow()
            warned = self._batch.warning.reshape(len(targets), -1).any(axis=1)
            self._qpos[warned | (self._batch.status != 0)] = np.nan

    def _check_pairs(self, poses: Floats) -> None:
        if any(capacity.fills_pair(self._scene.model, self._scratch, qpos) for qpos in poses):
            self._scratch = None  # Once is enough.
            capacity.warn_of_full_pair()

    def _live_state(self) -> PhysicsState:
        if self._body_sensors is None:
            forces = self._batch.bind("cfrc_ext")[:, 1:, 3:]
        else:
            forces = self._body_sensors.read(self._batch.bind("sensordata"))
        return PhysicsState(self._qpos, self._qvel, self._batch.bind("actuator_force"), forces)

    def _start_sensing(self) -> GroundSensors:
        """Move the envs to a model with contact sensors, which slow every step."""
        spec, previous = self._spec(), self._batch
        self._ground_sensors = GroundSensors(self._scene, spec)
        self._model = spec.compile()
        self._allocate()
        self._live_state()  # An output is filled only by the steps after it was bound.
        for name in RANDOMISED_FIELDS + MOTOR_FIELDS:
            if (values := previous.expanded(name)) is not None:
                self._batch.expand(name)[:] = values
        self._batch.set_const()
        self.load_state_dict({"state": previous.state})
        return self._ground_sensors

    def _spec(self) -> Any:
        spec = super()._spec()
        if has_closed_chains(self._scene.model):
            self._body_sensors = BodySensors(self._scene, spec)
            return spec
        # MuJoCo fills `cfrc_ext` only when a sensor needs it. That is cheaper than one per body.
        site = spec.worldbody.first_body().add_site(name="footfall_force")
        force, on_site = mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtObj.mjOBJ_SITE
        sensor = spec.add_sensor(type=force, objtype=on_site, objname=site.name)
        if self._substeps > 1:
            # Sample the last substep only. Half a substep of slack allows for rounding.
            dt = spec.option.timestep
            sensor.nsample, sensor.interval = 1, (self._substeps * dt, -1.5 * dt)
        return spec

    def _raise_for_overflow(self) -> None:
        errors = [self._batch.error(int(env)) for env in np.flatnonzero(self._batch.status)]
        if self._batch.warning[:, _OUT_OF_ROOM].any() or any("memory" in e for e in errors):
            raise capacity.overflow_error("MuJoCo", self._capacity)


class MujocoBareStep(_Simulations):
    """`Batch.step` on the scene as it is: no contact forces are computed, and nothing is read."""

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self._qpos[:], self._qvel[:], self._ctrl[:] = qpos, qvel, targets

    def step(self) -> None:
        self._batch.step(nstep=self._substeps)


@contextmanager
def _quiet_warnings() -> Iterator[None]:
    """The env reports divergence. MuJoCo would print it too, and write MUJOCO_LOG.TXT."""
    usual, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_console = quiet.logto_file = False
    quiet.set()
    try:
        yield
    finally:
        usual.set()
