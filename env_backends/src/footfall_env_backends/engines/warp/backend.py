"""The adapter and the bare step of any `WarpWorlds`."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import warp as wp
from mujoco_warp import OverflowType
from numpy.typing import NDArray

from footfall_env_backends.common import capacity
from footfall_env_backends.common.warp_graph import DeviceFacts, GraphRunner
from footfall_env_backends.engines.warp import kernels
from footfall_env_backends.engines.warp.worlds import OUT_OF_ROOM, WarpWorlds
from footfall_env_backends.staging import PacketLayout, StagedBackend
from footfall_env_core import perf
from footfall_env_core.backend import (
    Capabilities,
    EngineOptions,
    Execution,
    Floats,
    Ids,
    MotorParameters,
    Parameters,
)
from footfall_env_core.registry import package_versions
from footfall_env_core.scene import Scene
from footfall_env_core.system.progress import phase


class WarpBackend(StagedBackend):
    """The adapter of an engine built on MuJoCo Warp. On the CPU, Warp runs one thread."""

    worlds_type: ClassVar[type[WarpWorlds]]

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        with phase(f"Compiling {self.capabilities().engine} kernels (cached after the first run)"):
            self._worlds = self.worlds_type(scene, num_envs, options)
            device = self._worlds.device
            self._runner = GraphRunner(self._work, device, options.graph, DeviceFacts.of(device))
            self._layout = layout = PacketLayout(scene, num_envs)
            # Pinning uses the current CUDA context, and without one would open one on GPU 0.
            with wp.ScopedDevice(device):
                self._pinned = wp.zeros(layout.size, float, "cpu", pinned=device.is_cuda)
            # A step's result has its own buffer, so that the step can repeat from what was sent.
            self._input, self._output = (wp.zeros(layout.size, float, device) for _ in range(2))
            self._sent, self._result = layout.views(self._input), layout.views(self._output)
            self._bodies = wp.array(self._worlds.solver_bodies(), dtype=int, device=device)
            self._last_warm_start = wp.zeros_like(self._worlds.data.qacc_warmstart)
            self._calibrated = self._warned_of_terrain = self._is_closed = False
            super().__init__(scene, layout.views(self._pinned.numpy()))
            self._warm_up()
            self._calibrated = True
            self._runner.capture()

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._worlds.set_parameters(ids, parameters)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        with wp.ScopedDevice(self._worlds.device):
            self._worlds.set_motors(ids, motors)

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        servos = self._worlds.servos
        if not servos.is_late:
            servos.is_late = True
            self._runner.capture()
        with wp.ScopedDevice(self._worlds.device):
            servos.earlier.assign(np.ascontiguousarray(earlier))
            servos.delay_s.assign(np.ascontiguousarray(delay_s))
            self._step_after(earlier, targets)
            servos.delay_s.zero_()

    def state_dict(self) -> dict[str, NDArray[Any]]:
        warm_start = self._worlds.data.qacc_warmstart.numpy().copy()
        return {**super().state_dict(), "warm_start": warm_start}

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        super().load_state_dict(state)
        self._worlds.data.qacc_warmstart.assign(state["warm_start"])

    def capabilities(self) -> Capabilities:
        return self.worlds_type.capabilities

    def execution(self) -> Execution:
        runner, versions = self._runner, package_versions(self.capabilities().packages)
        return Execution(self._worlds.device.alias, runner.mode, runner.reason, versions)

    def close(self) -> None:
        # Warp frees an array or a graph when its last reference goes.
        if not self._is_closed:
            self._is_closed = True
            with wp.ScopedDevice(self._worlds.device):  # Unpinning needs a context too.
                del self._runner, self._worlds, self._last_warm_start, self._pinned, self._host
                del self._input, self._output, self._sent, self._result

    def _advance(self) -> None:
        with perf.scope("upload"):
            wp.copy(self._input, self._pinned, count=self._layout.upload.stop)
        # Faults come back with the state, so checking costs no extra wait for the device.
        while ((faults := self._solve()) & OUT_OF_ROOM).any():
            self._grow()
        if not self._warned_of_terrain and (faults & int(OverflowType.HFIELD)).any():
            self._warned_of_terrain = True
            capacity.warn_of_full_pair()

    def _solve(self) -> NDArray[np.int32]:
        down = self._layout.download
        with perf.scope("solve"):
            self._runner.run()
            wp.copy(self._pinned, self._output, down.start, down.start, down.stop - down.start)
            wp.synchronize_device(self._worlds.device)
        faults: NDArray[np.int32] = self._host.faults.astype(np.int32)
        self._host.qpos[(faults & int(OverflowType.BADQACC)) != 0] = np.nan
        if (faults & (OUT_OF_ROOM | int(OverflowType.HFIELD))).any():
            # An env that has exploded is about to be reset, so its overflow does not count.
            faults[self._diverged()] = 0
        return faults

    def _grow(self) -> None:
        """Enlarge the contact buffers, and restore the warm start so that the step can repeat."""
        self._runner.release()
        self._worlds.grow()
        wp.copy(self._worlds.data.qacc_warmstart, self._last_warm_start)
        if self._calibrated:
            self._runner.capture()

    def _work(self) -> None:
        worlds, data, sent, result = self._worlds, self._worlds.data, self._sent, self._result
        worlds.model.opt.run_rne_postconstraint = True  # which fills `cfrc_ext`
        warm_start, forces = data.qacc_warmstart, result.contact_force_w
        wp.launch(kernels.clear_warm_starts, warm_start.shape, [sent.rewritten, warm_start])
        wp.copy(self._last_warm_start, warm_start)
        worlds.write(sent.qpos, sent.qvel, sent.targets)
        worlds.advance(result.faults)
        worlds.read(result.qpos, result.qvel)
        wp.copy(result.joint_torque, data.actuator_force)
        arguments = [data.cfrc_ext, self._bodies, forces]
        wp.launch(kernels.gather_contact_forces, forces.shape, arguments)


class WarpBareStep:
    """The substep loop alone, as a graph where the adapter would use one."""

    worlds_type: ClassVar[type[WarpWorlds]]

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        self._worlds = worlds = self.worlds_type(scene, num_envs, options)
        self._faults = faults = wp.zeros(num_envs, dtype=float, device=worlds.device)
        work, facts = functools.partial(worlds.advance, faults), DeviceFacts.of(worlds.device)
        self._runner = GraphRunner(work, worlds.device, options.graph, facts)
        self._runner.capture()
        self._is_closed = False

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._worlds.set_parameters(ids, parameters)

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        with wp.ScopedDevice(self._worlds.device):
            self._worlds.write(*(wp.array(a, dtype=float) for a in (qpos, qvel, targets)))
            wp.synchronize_device()

    def step(self) -> None:
        self._runner.run()
        # Reading this waits for the device. Dropped contacts would make the timing too good.
        if (self._faults.numpy().astype(np.int32) & OUT_OF_ROOM).any():
            worlds = self._worlds
            raise capacity.overflow_error(worlds.capabilities.engine, worlds.contact_capacity)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            del self._runner, self._worlds, self._faults
