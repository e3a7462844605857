"""Times one engine on one workload: loading, allocating, warming up and stepping."""

import statistics
from collections.abc import Callable
from contextlib import closing
from time import perf_counter, process_time
from typing import Any, NamedTuple, Protocol

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from footfall_env_core import perf, registry
from footfall_env_core.backend import Backend, EngineOptions, Floats, PhysicsState
from footfall_env_core.scene import Scene


class Workload(NamedTuple):
    scene: Scene
    start: Floats | None  # the `qpos` to hold in each repeat; without it, repeats run on
    num_envs: int
    steps: int
    threads: int
    repeats: int


class _Stepper(Protocol):
    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None: ...
    def step(self) -> None: ...
    def close(self) -> None: ...


def time_rollout(workload: Workload) -> dict[str, Any]:
    timings = _time(lambda: _RolloutStepper(workload), workload)
    return {"versions": {"mujoco": mujoco.__version__}, **timings}


def time_engine(name: str, api: str, workload: Workload, options: EngineOptions) -> dict[str, Any]:
    arguments = (workload.scene, workload.num_envs, workload.threads, options)
    if api == "adapter":
        adapter = registry.load_backend(name)
        return _time(lambda: _AdapterStepper(adapter(*arguments), workload), workload)
    bare = registry.load_bare_step(name)
    return _time(lambda: bare(*arguments), workload)


def _time(build: Callable[[], _Stepper], workload: Workload) -> dict[str, Any]:
    timer = perf.Perf()
    with timer.scope("start"):
        stepper = build()
    with closing(stepper):
        # When repeats run on from each other, every engine must have come equally far.
        first = workload.steps if workload.start is None else workload.scene.physics.substeps
        with timer.scope("start"):
            _time_steps(stepper, workload._replace(steps=first))
        repeats = [_time_steps(stepper, workload) for _ in range(workload.repeats)]
    runs, cpu_s = zip(*repeats, strict=True)
    totals = timer.totals_ms()
    load, allocate = (totals.get(f"start.{name}", 0.0) / 1e3 for name in ("load", "allocate"))
    return {
        "load_s": load,
        "allocate_s": allocate,
        "warm_up_s": totals["start"] / 1e3 - load - allocate,
        "stepping_s": statistics.median(runs),
        "stepping_range_s": [min(runs), max(runs)],
        "stepping_cpu_s": statistics.median(cpu_s),
        "steps_per_s": workload.num_envs * workload.steps / statistics.median(runs),
    }


def _time_steps(stepper: _Stepper, workload: Workload) -> tuple[float, float]:
    """Wall time, and the CPU time of all threads."""
    if workload.start is not None:
        qpos = np.tile(workload.start, (workload.num_envs, 1))
        qvel = np.zeros((workload.num_envs, workload.scene.model.nv), np.float32)
        stepper.load(qpos, qvel, qpos[:, 7:].copy())
    started, cpu_started = perf_counter(), process_time()
    for _ in range(workload.steps // workload.scene.physics.substeps):
        stepper.step()
    return perf_counter() - started, process_time() - cpu_started


class _AdapterStepper:
    """What an env asks of a backend at every step."""

    def __init__(self, backend: Backend, workload: Workload) -> None:
        self._backend, self.close = backend, backend.close
        self._state = PhysicsState.zeros(workload.scene, workload.num_envs)

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self._backend.reset(np.arange(len(qpos)), qpos, qvel)
        self._targets = targets

    def step(self) -> None:
        self._backend.step(self._targets)
        self._backend.read(self._state)


class _RolloutStepper:
    """`mujoco.rollout` at its best: a lasting pool, and arrays allocated and checked once."""

    def __init__(self, workload: Workload) -> None:
        count, self._steps = workload.num_envs, workload.scene.physics.substeps
        with perf.scope("load"):
            model = mujoco.MjModel.from_xml_string(workload.scene.xml)
        with perf.scope("allocate"):
            self._models, self._pool = [model] * count, Rollout(nthread=workload.threads)
            self._data = [mujoco.MjData(model) for _ in range(workload.threads)]
            kind = mujoco.mjtState.mjSTATE_FULLPHYSICS
            initial = np.empty(mujoco.mj_stateSize(model, kind))
            mujoco.mj_getState(model, self._data[0], initial, kind)
            self._start = np.tile(initial, (count, 1))
            self._controls = np.zeros((count, self._steps, model.nu))
            self._states = np.zeros((count, self._steps, len(initial)))

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        moving = np.hstack((qpos, qvel))
        self._start[:, 1 : 1 + moving.shape[1]] = moving  # after the time
        self._controls[:] = targets[:, None]

    def step(self) -> None:
        self._pool.rollout(
            self._models,
            self._data,
            self._start,
            self._controls,
            nstep=self._steps,
            state=self._states,
            skip_checks=True,
        )
        self._start[:] = self._states[:, -1]

    def close(self) -> None:
        self._pool.close()
