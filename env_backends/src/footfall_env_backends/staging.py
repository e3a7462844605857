"""Holds an engine's state on the host between steps, so that a step is one copy each way."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.common.motors import late_targets
from footfall_env_backends.common.pushes import add_root_velocity
from footfall_env_core.backend import Floats, Ids, Parameters, PhysicsState
from footfall_env_core.scene import Scene

# A state beyond this has diverged. Engines misbehave on much larger values.
_LARGEST_STATE_VALUE = 1e6


class Packet(NamedTuple):
    """Views into one flat float32 buffer, of NumPy, Warp or torch."""

    targets: Any
    rewritten: Any  # 1 where the host has changed an env, whose warm start is then stale
    qpos: Any
    qvel: Any
    joint_torque: Any
    contact_force_w: Any
    faults: Any  # the engine's own error bits


class PacketLayout:
    """A packet's offsets: first what is sent, last what comes back, and the state is in both."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        joints = len(scene.joint_names)
        state = [array.shape[1:] for array in PhysicsState.zeros(scene, 0)]
        self._shapes = [(num_envs, *shape) for shape in ((joints,), (), *state, ())]
        self._edges = [0, *itertools.accumulate(map(math.prod, self._shapes))]
        self.size = self._edges[-1]
        self.upload = slice(0, self._edges[Packet._fields.index("joint_torque")])
        self.download = slice(self._edges[Packet._fields.index("qpos")], self.size)

    def views(self, flat: Any) -> Packet:
        spans = zip(itertools.pairwise(self._edges), self._shapes, strict=True)
        return Packet(*(flat[start:end].reshape(shape) for (start, end), shape in spans))


class StagedBackend(ABC):
    """Resets, pushes and reads touch only the host's packet. A subclass steps the engine."""

    def __init__(self, scene: Scene, host: Packet) -> None:
        self._scene, self._host = scene, host
        self._all = np.arange(len(host.qpos))
        self._stand(self._all)

    @abstractmethod
    def _advance(self) -> None:
        """Send the packet, take a control step and fetch it, with NaN `qpos` for failed envs."""

    @abstractmethod
    def set_parameters(self, ids: Ids, parameters: Parameters) -> None: ...

    def step(self, targets: Floats) -> None:
        host = self._host
        host.targets[:] = targets
        # A diverged env is stepped as a standing robot, so that it cannot slow or stop the others.
        lost = self._diverged(host.targets)
        self._stand(lost)
        self._advance()
        host.rewritten[:] = 0
        host.qpos[lost] = host.qpos[self._diverged()] = np.nan

    def read(self, out: PhysicsState) -> None:
        for name, array in out._asdict().items():
            array[:] = getattr(self._host, name)

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        host = self._host
        host.qpos[ids], host.qvel[ids], host.rewritten[ids] = qpos, qvel, 1
        host.joint_torque[ids] = host.contact_force_w[ids] = 0

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        add_root_velocity(self._host.qpos, self._host.qvel, ids, velocity_w)
        self._host.rewritten[ids] = 1

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self._host._asdict().items()}

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self._host._asdict().items():
            array[:] = state[name]

    def close(self) -> None:  # noqa: B027
        """A subclass releases its engine here. It may be called more than once."""

    def _step_after(self, earlier: Floats, targets: Floats) -> None:
        """`step`, for `step_late`. A NaN in `earlier` counts too: an engine may clamp it away."""
        self.step(np.where(np.isfinite(earlier), targets, np.nan))

    def _warm_up(self) -> None:
        """Take every path once, so that no kernel is left to compile during training."""
        # Twice, since a kernel may be specialised on whether a step came before it.
        for _ in range(2):
            self.set_parameters(self._all, Parameters.nominal(self._scene, len(self._all)))
            self.step(self._scene.standing_qpos[7:])
        self._stand(self._all)

    def _stand(self, ids: Ids) -> None:
        if ids.size:
            self.reset(ids, self._scene.standing_qpos, np.zeros_like(self._host.qvel[0]))
            self._host.targets[ids] = self._scene.default_pose

    def _diverged(self, *others: Floats) -> Ids:
        """The envs whose state, or whose row of any of `others`, is NaN or out of bounds."""
        arrays, largest = (self._host.qpos, self._host.qvel, *others), _LARGEST_STATE_VALUE
        # Usually there are none, which the extremes show without a temporary array.
        if all(-largest < array.min() and array.max() < largest for array in arrays):
            return self._all[:0]
        return np.flatnonzero(~(np.abs(np.hstack(arrays)) < largest).all(axis=1))


class ScheduledBackend(StagedBackend):
    """The base for an engine that takes NumPy's arrays, and whose warm starts cannot be saved."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        self._late: tuple[Floats, Floats] | None = None
        layout = PacketLayout(scene, num_envs)
        super().__init__(scene, layout.views(np.zeros(layout.size, np.float32)))

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        self._late = earlier, delay_s
        try:
            self._step_after(earlier, targets)
        finally:
            self._late = None

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        super().load_state_dict(state)
        self._host.rewritten[:] = 1

    def _schedule(self) -> list[Floats]:
        """Every env's targets: one array for the whole step or, if late, one for each substep."""
        targets, dt = self._host.targets, self._scene.model.opt.timestep
        if self._late is None:
            return [targets]
        substeps = range(self._scene.physics.substeps)
        return [late_targets(targets, *self._late, substep, dt) for substep in substeps]
