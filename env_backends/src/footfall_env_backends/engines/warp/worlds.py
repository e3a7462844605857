"""What MuJoCo Warp and Newton have in common: a batch of worlds in MuJoCo Warp's solver."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import warp as wp
from mujoco_warp import OverflowType

from footfall_env_backends.common import capacity, devices
from footfall_env_backends.common.motors import servo_gains
from footfall_env_backends.engines.warp import kernels
from footfall_env_backends.engines.warp.servos import Servos
from footfall_env_backends.features import refuse_unsupported
from footfall_env_core import perf
from footfall_env_core.backend import Capabilities, EngineOptions, Ids, MotorParameters, Parameters
from footfall_env_core.scene import Scene

# The overflows that larger buffers prevent.
OUT_OF_ROOM = int(
    OverflowType.NEFC
    | OverflowType.NJMAX_NNZ
    | OverflowType.BROADPHASE
    | OverflowType.NARROWPHASE
    | OverflowType.CCD
)


class WarpWorlds(ABC):
    """All envs on a device. `write`, `advance` and `read` only launch work, for graph capture."""

    capabilities: ClassVar[Capabilities]
    model: Any  # MuJoCo Warp's
    data: Any

    def __init__(self, scene: Scene, num_envs: int, options: EngineOptions) -> None:
        devices.check_options(options, self.capabilities)
        refuse_unsupported(scene, self.capabilities)
        self.device = wp.get_device(devices.choose_device(options.device, devices.warp_devices()))
        self.scene, self.num_envs = scene, num_envs
        self.contact_capacity = options.contact_capacity or capacity.calibrate_contacts(scene.model)
        with wp.ScopedDevice(self.device), perf.scope("load"):
            self._load()
            self.servos = Servos(scene, num_envs)
        with perf.scope("allocate"):
            self._reallocate()

    @abstractmethod
    def _load(self) -> None: ...

    @abstractmethod
    def _allocate(self, contacts: int, rows: int) -> None:
        """Make `data` anew with this room in each world, keeping the parameters."""

    @abstractmethod
    def _apply(self, ids: Ids, parameters: Parameters) -> None: ...

    @abstractmethod
    def set_motors(self, ids: Ids, motors: MotorParameters) -> None: ...

    @abstractmethod
    def _servo_inputs(self, index: int) -> tuple[Any, Any, Any]:
        """The positions, velocities and targets that this substep reads, with a row an env."""

    @abstractmethod
    def _substep(self, index: int) -> None: ...

    @abstractmethod
    def write(self, qpos: Any, qvel: Any, targets: Any) -> None: ...

    @abstractmethod
    def read(self, qpos: Any, qvel: Any) -> None: ...

    @abstractmethod
    def solver_bodies(self) -> list[int]:
        """The index in `data` of each of the scene's bodies."""

    def advance(self, faults: Any) -> None:
        """Take one control step, and leave every substep's `OverflowType` bits in `faults`."""
        faults.zero_()
        self.data.overflow.zero_()
        for index in range(self.scene.physics.substeps):
            self.servos.prepare(index, self.model, *self._servo_inputs(index))
            self._substep(index)
            wp.launch(kernels.collect_faults, self.num_envs, [self.data.overflow, faults])

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        with wp.ScopedDevice(self.device):
            self._apply(ids, parameters)
            if self.scene.physics.torque_speed_limit:
                _, kd = servo_gains(self.scene.model, parameters)
                self._assign_rows(self.servos.kd, ids, kd)

    def grow(self) -> None:
        """Double the room for contacts. The state is lost, and so is any graph."""
        self.contact_capacity *= 2
        self._reallocate()

    def _reallocate(self) -> None:
        rows = capacity.constraint_rows(self.scene.model, self.contact_capacity)
        with wp.ScopedDevice(self.device):
            self._allocate(self.contact_capacity, rows)
        # The kernels would print at every step.
        self.model.opt.warn_overflow = 0

    def _assign_rows(self, array: Any, ids: Ids, rows: Any) -> None:
        """Change some envs' share of an array in place, since a graph holds its address."""
        values = array.numpy()
        values.reshape(self.num_envs, *np.shape(rows)[1:])[ids] = rows
        if self.device.is_cuda:  # on the CPU, `values` is the array's own memory
            array.assign(values)
