"""MuJoCo on the CPU, through `mujoco.batch`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError
from numpy.typing import NDArray

from footfall_env_core import vectors
from footfall_env_core.backend import (
    EngineOptions,
    Execution,
    Floats,
    Ids,
    Parameters,
    PhysicsState,
)
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.scene import Scene


class _Simulations:
    """What the adapter and the bare step share."""

    def __init__(
        self, scene: Scene, model: Any, num_envs: int, threads: int, options: EngineOptions
    ) -> None:
        if options.device not in ("auto", "cpu"):
            raise UnsupportedError(f"mujoco runs on the CPU only, not on {options.device!r}.")
        self._model, self._substeps = model, scene.physics.substeps
        self._batch = Batch(model, num_envs, threads)
        self._qpos, self._qvel, self._ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        model, expand = self._model, self._batch.expand
        # On the ground too, since a contact takes the larger of its two shapes' coefficients.
        expand("geom_friction")[ids, :, 0] = parameters.friction[:, None]
        expand("body_mass")[ids, 1:] = model.body_mass[1:] * parameters.mass_scale
        expand("body_inertia")[ids, 1:] = model.body_inertia[1:] * parameters.mass_scale[..., None]
        expand("body_ipos")[ids, 1:] = model.body_ipos[1:] + parameters.com_offset
        kp = model.actuator_gainprm[:, 0] * parameters.kp_scale
        expand("actuator_gainprm")[ids, :, 0] = kp
        expand("actuator_biasprm")[ids, :, 1] = -kp
        expand("actuator_biasprm")[ids, :, 2] = model.actuator_biasprm[:, 2] * parameters.kd_scale
        self._batch.set_const(ids)

    def close(self) -> None:
        # Its threads end when the batch and the views into it are gone.
        vars(self).clear()


class MujocoBackend(_Simulations):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        super().__init__(scene, _with_contact_forces(scene), num_envs, threads, options)
        self._torques = self._batch.bind("actuator_force")
        self._forces = self._batch.bind("cfrc_ext")[:, 1:, 3:]
        self._unstepped = np.ones(num_envs, bool)

    def step(self, targets: Floats) -> None:
        self._ctrl[:] = targets
        with _quiet_warnings(), suppress(SimulationError):
            self._batch.step(nstep=self._substeps)
        self._unstepped[:] = False
        # MuJoCo restarts a diverged simulation by itself, which would pass for a real state.
        if self._batch.warning.any() or self._batch.status.any():
            warned = self._batch.warning.reshape(len(targets), -1).any(axis=1)
            self._qpos[warned | (self._batch.status != 0)] = np.nan

    def read(self, out: PhysicsState) -> None:
        out.qpos[:], out.qvel[:] = self._qpos, self._qvel
        out.joint_torque[:], out.contact_force_w[:] = self._torques, self._forces
        if self._unstepped.any():
            out.joint_torque[self._unstepped] = out.contact_force_w[self._unstepped] = 0

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        # Zero is the default of all else in the state: time, warm starts and applied forces.
        self._batch.state[ids] = 0
        self._batch.warning[ids] = 0
        self._qpos[ids], self._qvel[ids] = qpos, qvel
        self._unstepped[ids] = True

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        self._qvel[ids, :3] += velocity_w[:, :3]
        spin_b = vectors.rotate_back(self._qpos[ids, 3:7].T, velocity_w[:, 3:].T)
        self._qvel[ids, 3:6] += np.transpose(spin_b)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return {"state": self._batch.state.copy()}

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._batch.state[:] = state["state"]
        self._batch.warning[:] = 0
        self._unstepped[:] = True

    def execution(self) -> Execution:
        return Execution("cpu", "native", versions={"mujoco": mujoco.__version__})


class MujocoBareStep(_Simulations):
    """`Batch.step` on the scene as it is: no contact forces are computed, and nothing is read."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        super().__init__(scene, scene.model, num_envs, threads, options)

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self._qpos[:], self._qvel[:], self._ctrl[:] = qpos, qvel, targets

    def step(self) -> None:
        self._batch.step(nstep=self._substeps)


def _with_contact_forces(scene: Scene) -> Any:
    """MuJoCo fills `cfrc_ext` only when a sensor needs it. That is cheaper than one per body."""
    spec = mujoco.MjSpec.from_string(scene.xml)
    site = spec.worldbody.first_body().add_site(name="footfall_force")
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_FORCE, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site.name
    )
    return spec.compile()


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
