"""Times one engine on one model: loading, allocating, warming up and stepping.

Every engine gets the same MJCF, solver cap and threads. By default the robots stand on a plane.
"""

from time import perf_counter, process_time
from typing import Any

import mujoco
import numpy as np
import psutil
from mujoco.rollout import Rollout

from footfall_bench.measurements.hosting import Description
from footfall_env_core import limits, perf, registry
from footfall_env_core.backend import Backend, BareStep, EngineOptions, Floats, PhysicsState
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene.building import Scene, build_scene, scene_of_mjcf

_AIRBORNE_HEIGHT_M = 100.0


class PhysicsTrial:
    """A robot starts each repeat afresh. Any other model runs on from repeat to repeat."""

    def __init__(
        self,
        *,
        model: str,
        start: str,
        physics: Physics,
        backend: str,
        api: str | None,  # None for `mujoco.rollout`
        num_envs: int,
        steps: int,
        threads: int,
        engine: EngineOptions,
    ) -> None:
        self._num_envs, self._steps, self._start = num_envs, steps, None
        if start == "initial":
            self._scene = scene = scene_of_mjcf(model, physics)
        else:
            self._scene = scene = build_scene(load_robot(model), physics)
            self._start = scene.standing_qpos
            self._start[2] += _AIRBORNE_HEIGHT_M * (start == "airborne")
        # Importing the engine is not timed.
        load = registry.load_bare_step if api == "bare" else registry.load_backend
        factory: Any = load(backend) if api else None
        self._timer = perf.Perf()
        self._stepper: BareStep | _AdapterStepper | _RolloutStepper
        with self._timer.scope("start"):
            if factory is None:
                self._stepper = _RolloutStepper(scene, num_envs, threads)
            else:
                built = factory(scene, num_envs, threads, engine)
                self._stepper = built if api == "bare" else _AdapterStepper(built, scene, num_envs)
            # When repeats run on from each other, every engine must have come equally far.
            self._run(steps if self._start is None else physics.substeps)

    def measure(self) -> dict[str, float]:
        wall_s, cpu_s = self._run(self._steps)
        return {"steps_per_s": self._num_envs * self._steps / wall_s, "busy_cores": cpu_s / wall_s}

    def describe(self) -> Description:
        totals = self._timer.totals_ms()
        load, allocate = (totals.get(f"start.{name}", 0.0) / 1e3 for name in ("load", "allocate"))
        warm_up = totals["start"] / 1e3 - load - allocate
        return Description(fields={"load_s": load, "allocate_s": allocate, "warm_up_s": warm_up})

    def close(self) -> None:
        self._stepper.close()

    def _run(self, steps: int) -> tuple[float, float]:
        """Wall time, and the CPU time of all threads."""
        if self._start is not None:
            qpos = np.tile(self._start, (self._num_envs, 1))
            qvel = np.zeros((self._num_envs, self._scene.model.nv), np.float32)
            self._stepper.load(qpos, qvel, qpos[:, 7:].copy())
        cpu_started, started = _cpu_s(), perf_counter()
        for _ in range(steps // self._scene.physics.substeps):
            self._stepper.step()
        return perf_counter() - started, _cpu_s() - cpu_started


def _cpu_s() -> float:
    """The CPU time of this process, and of a worker that an engine runs in."""
    workers = psutil.Process().children()
    return process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


class _AdapterStepper:
    """What an env asks of a backend at every step."""

    def __init__(self, backend: Backend, scene: Scene, num_envs: int) -> None:
        self._backend, self.close = backend, backend.close
        self._state = PhysicsState.zeros(scene, num_envs)

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self._backend.reset(np.arange(len(qpos)), qpos, qvel)
        self._targets = targets

    def step(self) -> None:
        self._backend.step(self._targets)
        self._backend.read(self._state)


class _RolloutStepper:
    """`mujoco.rollout` at its best: a lasting pool, and arrays allocated and checked once."""

    def __init__(self, scene: Scene, num_envs: int, threads: int) -> None:
        self._steps = scene.physics.substeps
        with perf.scope("load"):
            model = mujoco.MjModel.from_xml_string(scene.xml)
        limits.check_memory(
            8 * num_envs * self._steps * (model.nq + model.nv + model.nu),
            f"mujoco.rollout of {num_envs:,} envs for {self._steps:,} steps",
            "Lower --num-envs or --steps.",
        )
        with perf.scope("allocate"):
            self._models, self._pool = [model] * num_envs, Rollout(nthread=threads)
            self._data = [mujoco.MjData(model) for _ in range(threads)]
            kind = mujoco.mjtState.mjSTATE_FULLPHYSICS
            initial = np.empty(mujoco.mj_stateSize(model, kind))
            mujoco.mj_getState(model, self._data[0], initial, kind)
            self._start = np.tile(initial, (num_envs, 1))
            self._controls = np.zeros((num_envs, self._steps, model.nu))
            self._states = np.zeros((num_envs, self._steps, len(initial)))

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
