"""Times an env, in turns with its engine's bare step replaying the same states and targets.

- `bare_physics_ratio` is the env's rate, resets included, over the bare step's, on the same scene
  and threads.
- `mujoco_ratio` and `bare_mujoco_ratio` appear when a sweep includes MuJoCo: another engine's two
  rates over MuJoCo's, taken round by round.
- `serial_share` is the part of a step's processor time that runs on one thread: all but the
  engine's solve, the state copy and the terms' parallel regions. Only engines that solve on
  several threads report it.
- `perf_overhead` is the cost of an empty `Perf` scope, times the scopes in a step, over the step.
"""

import timeit
from time import perf_counter
from typing import Any

import numpy as np

from footfall_bench.core.capture import env_settings
from footfall_bench.core.stepping import RandomStepper
from footfall_bench.measurements.hosting import Description
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.env.factory import make
from footfall_env_core.perf import Perf
from footfall_env_core.system.progress import phase

_BLOCK_STEPS = 10
_WARMUP_BLOCKS = 3


class RuntimeTrial:
    def __init__(self, backend: str, threads: int, engine: EngineOptions, **others: Any) -> None:
        self._env = env = make(backend=backend, threads=threads, engine=engine, **others)
        self._stepper, self._bare = RandomStepper(env), None
        self._threads, self._repeats = threads, 0
        num_envs = env.num_envs
        # An engine that is built for GPUs solves on one thread of a CPU.
        self._is_threaded = not registry.backend_capabilities(backend).cuda
        with phase("Warming up"):
            env.reset()
            if backend in registry.names(registry.BARE_STEPS) and not engine.worker_python:
                self._bare = registry.load_bare_step(backend)(env.scene, num_envs, threads, engine)
                self._bare.set_parameters(np.arange(num_envs), env.parameters())
            # Episodes of every age, so that time-outs come at their long-run rate from the start.
            ages = np.random.default_rng(0).integers(env.spec.max_episode_steps, size=num_envs)
            env.records["step"][:] = ages
            for _ in range(_WARMUP_BLOCKS):
                self.measure()
        env.perf.clear()
        self._repeats = 0

    def measure(self) -> dict[str, float]:
        self._repeats += 1
        env, env_s, resets, recorded = self._env, 0.0, 0.0, []
        physics_ms, parallel_s = self._total_ms("physics"), self._parallel_s()
        for _ in range(_BLOCK_STEPS):
            qpos, qvel = env.records["qpos"].copy(), env.records["qvel"].copy()
            result, seconds = self._stepper.step()
            env_s += seconds
            resets += result.log["episode/count"]
            recorded.append((qpos, qvel, env.records["target"].copy()))
        scopes = len(env.perf.totals_ms())
        physics_ms = self._total_ms("physics") - physics_ms
        metrics = {
            "env_steps_per_s": _BLOCK_STEPS * env.num_envs / env_s,
            "outside_physics_ms": (1e3 * env_s - physics_ms) / _BLOCK_STEPS,
            "resets_per_step": resets / _BLOCK_STEPS,
            "perf_overhead": scopes * _BLOCK_STEPS * _seconds_per_scope() / env_s,
        }
        if self._is_threaded and self._total_ms("physics.solve"):
            parallel_s = self._parallel_s() - parallel_s
            serial_s = env_s - parallel_s
            metrics["serial_share"] = serial_s / (serial_s + self._threads * parallel_s)
        if self._bare is not None:
            bare_s = 0.0
            for state in recorded:
                self._bare.load(*state)
                started = perf_counter()
                self._bare.step()
                bare_s += perf_counter() - started
            metrics["bare_steps_per_s"] = _BLOCK_STEPS * env.num_envs / bare_s
            metrics["bare_physics_ratio"] = bare_s / env_s
        return metrics

    def describe(self) -> Description:
        env = self._env
        return Description(env_settings(env), env.perf.means_ms(), {"iterations": self._repeats})

    def close(self) -> None:
        self._env.close()
        if self._bare is not None:
            self._bare.close()

    def _total_ms(self, stage: str) -> float:
        return self._env.perf.totals_ms().get(f"env_step.{stage}", 0.0)

    def _parallel_s(self) -> float:
        engine_ms = self._total_ms("physics.solve") + self._total_ms("transition.read.copy")
        return engine_ms / 1e3 + self._env.program.parallel_s


def _seconds_per_scope() -> float:
    """Time an empty `Perf` scope, whose cost is far below the noise between whole steps."""
    perf = Perf()

    def open_scope() -> None:
        with perf.scope("empty"):
            pass

    return timeit.timeit(open_scope, number=1000) / 1000
