"""A backend that forwards every call to a worker process."""

import dataclasses
import functools
import pickle
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.worker import host
from footfall_env_backends.worker.process import WorkerProcess
from footfall_env_core import registry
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
from footfall_env_core.scene import Scene
from footfall_env_core.system.processes import PICKLE_PROTOCOL
from footfall_env_core.system.progress import phase
from footfall_env_core.system.shared_memory import SharedMemory

_RECORDS = {
    kind.__name__: kind._fields
    for kind in (PhysicsState, ContactForces, Parameters, MotorParameters)
}


class WorkerBackend:
    def __init__(
        self, name: str, scene: Scene, num_envs: int, threads: int, options: EngineOptions
    ) -> None:
        self._name = name
        layout, size = _layout(scene, num_envs)
        with closing(SharedMemory()) as memory:
            mapped = memory.allocate(size, f"the {name} worker", "Lower --num-envs.")
            self._arrays = host.map_arrays(mapped, layout)
            self._worker = WorkerProcess(name, options.worker_python, [memory.handle])
        setup = {
            "factory": registry.find(registry.BACKENDS, "backend", name).value,
            "memory": memory.handle,
            "layout": layout,
            "records": _RECORDS,
            "pickled": pickle.dumps((scene, options), PICKLE_PROTOCOL),
            "plain": (_plain_scene(scene), dataclasses.asdict(options)),
            "num_envs": num_envs,
            "threads": threads,
        }
        try:
            with phase(f"Starting {name} in a worker process"):
                optional = self._worker.call("build", setup)
        except BaseException:
            self._worker.kill()
            raise
        # Callers test for these methods, so each exists only if the engine has it.
        if "read_contacts" in optional:
            self.read_contacts = functools.partial(self._read, "read_contacts")
        if {"set_motors", "step_late"} <= set(optional):
            self.set_motors, self.step_late = self._set_motors, self._step_late

    def step(self, targets: Floats) -> None:
        self._forward("step", targets=targets)

    def read(self, out: PhysicsState) -> None:
        self._read("read", out)

    def reset(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        self._forward("reset", ids=ids, qpos=qpos, qvel=qvel)

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._forward("set_parameters", ids=ids, Parameters=parameters)

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        self._forward("push", ids=ids, velocity_w=velocity_w)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return host.decode_arrays(self._worker.call("state_dict"))

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._worker.call("load_state_dict", host.encode_arrays(state))

    def capabilities(self) -> Capabilities:
        return registry.backend_capabilities(self._name)

    def execution(self) -> Execution:
        inner = Execution(**self._worker.call("execution"))
        reason = "; ".join(filter(None, (inner.reason, "in a worker process")))
        return dataclasses.replace(inner, reason=reason)

    def close(self) -> None:
        self._worker.stop()

    def _set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self._forward("set_motors", ids=ids, MotorParameters=motors)

    def _step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        self._forward("step_late", targets=targets, earlier=earlier, delay_s=delay_s)

    def _read(self, method: str, out: PhysicsState | ContactForces) -> None:
        # The worker is always asked, since a reset or a push may have changed the state.
        self._worker.call("forward", method, None, [type(out).__name__])
        for name, array in out._asdict().items():
            array[:] = self._arrays[name]

    def _forward(self, method: str, **arguments: Any) -> None:
        """Call the engine's method. Each keyword names a shared array, or a record of them."""
        count = len(next(iter(arguments.values())))
        for name, value in arguments.items():
            for field, rows in value._asdict().items() if name in _RECORDS else [(name, value)]:
                self._arrays[field][:count] = rows
        self._worker.call("forward", method, count, list(arguments))


def _layout(scene: Scene, num_envs: int) -> tuple[dict[str, Any], int]:
    """Each shared array's type, shape and offset, and the bytes that they take together."""
    examples = {
        "ids": np.zeros(1, np.int64),
        **dict.fromkeys(("targets", "earlier"), np.zeros((1, len(scene.joint_names)), np.float32)),
        "delay_s": np.zeros(1, np.float32),
        "velocity_w": np.zeros((1, 6), np.float32),
        **PhysicsState.zeros(scene, 1)._asdict(),
        **ContactForces.zeros(scene, 1)._asdict(),
        **Parameters.nominal(scene, 1)._asdict(),
        **MotorParameters.nominal(scene, 1)._asdict(),
    }
    layout, size = {}, 0
    for name, example in examples.items():
        layout[name] = (example.dtype.str, (num_envs, *example.shape[1:]), size)
        size += num_envs * example.nbytes
    return layout, size


def _plain_scene(scene: Scene) -> dict[str, Any]:
    """The scene for an interpreter without Footfall."""
    return {
        "xml": scene.xml,
        "body_names": scene.body_names,
        "joint_names": scene.joint_names,
        "substeps": scene.physics.substeps,
        "standing_qpos": scene.standing_qpos.tolist(),
        "no_load_speed": None if scene.no_load_speed is None else scene.no_load_speed.tolist(),
    }
