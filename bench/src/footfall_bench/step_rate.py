"""Times an env, in turns with its engine's bare step replaying the same states and targets."""

import timeit
from contextlib import closing
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall_env_core.backend import BareStep, EngineOptions
from footfall_env_core.factory import make
from footfall_env_core.perf import Perf
from footfall_env_core.progress import phase
from footfall_env_core.registry import load_bare_step
from footfall_env_core.threads import thread_budget

if TYPE_CHECKING:
    from footfall_env_core.array_env import ArrayEnv

_BLOCK_STEPS = 10
_WARMUP_BLOCKS = 3


def measure_step_rate(
    task: str, backend: str, num_envs: int, threads: int | None, repeats: int
) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    with make(task, backend, num_envs, threads=threads) as env:
        bare = load_bare_step(backend)(env.scene, num_envs, thread_budget(threads), EngineOptions())
        with closing(bare), phase("Stepping"):
            env.reset()
            bare.set_parameters(np.arange(num_envs), env.parameters())
            # Episodes of every age, so that time-outs come at their long-run rate from the start.
            env.records["step"][:] = rng.integers(env.spec.max_episode_steps, size=num_envs)
            for _ in range(_WARMUP_BLOCKS):
                _time_block(env, bare, rng)
            env.perf.clear()
            env_s, bare_s, resets = np.transpose(
                [_time_block(env, bare, rng) for _ in range(repeats)]
            )
        stages, diagnostics = env.perf.means_ms(), env.diagnostics()
    samples = {
        "env_steps_per_s": _BLOCK_STEPS * num_envs / env_s,
        "bare_steps_per_s": _BLOCK_STEPS * num_envs / bare_s,
        "bare_physics_ratio": bare_s / env_s,
    }
    return {
        "task": task,
        "backend": backend,
        "num_envs": num_envs,
        **{name: float(np.median(values)) for name, values in samples.items()},
        "quartiles": {
            name: np.quantile(values, (0.25, 0.75)).tolist() for name, values in samples.items()
        },
        "resets_per_step": float(resets.mean() / _BLOCK_STEPS),
        "perf_overhead": len(stages) * _ms_per_scope() / stages["env_step"],
        "stages_ms": stages,
        "diagnostics": diagnostics,
    }


def _time_block(env: "ArrayEnv", bare: BareStep, rng: np.random.Generator) -> tuple[float, ...]:
    """The env's seconds, the bare step's seconds, and how many episodes ended."""
    env_s = bare_s = resets = 0.0
    recorded = []
    for _ in range(_BLOCK_STEPS):
        actions = rng.uniform(-1, 1, (env.num_envs, env.num_actions)).astype(np.float32)
        qpos, qvel = env.records["qpos"].copy(), env.records["qvel"].copy()
        started = perf_counter()
        resets += env.step(actions).log["episode/count"]
        env_s += perf_counter() - started
        recorded.append((qpos, qvel, env.records["target"].copy()))
    for state in recorded:
        bare.load(*state)
        started = perf_counter()
        bare.step()
        bare_s += perf_counter() - started
    return env_s, bare_s, resets


def _ms_per_scope() -> float:
    """Timed alone, since the cost is far below the noise between whole steps."""
    perf = Perf()

    def open_scope() -> None:
        with perf.scope("empty"):
            pass

    return 1e3 * timeit.timeit(open_scope, number=10_000) / 10_000
