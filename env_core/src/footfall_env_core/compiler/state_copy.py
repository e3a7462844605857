"""Copies an engine's float64 state into the env's records, on several threads.

In NumPy this is the largest serial part of a step, which on a large host sets the pace.
"""

from functools import cache
from typing import Any

import numba

from footfall_env_core import perf
from footfall_env_core.backend import PhysicsState
from footfall_env_core.compiler.cache import build_kernel
from footfall_env_core.system import threads

# For fewer, as in an evaluation, the kernel would never make up for the second that it compiles.
_LEAST_ENVS = 512


def _copy(source: Any, source_force: Any, out: Any, out_force: Any) -> None:
    for env in numba.prange(len(out_force)):
        for field in range(3):
            wide, narrow = source[field], out[field]
            for i in range(narrow.shape[1]):
                narrow[env, i] = wide[env, i]
        for body in range(out_force.shape[1]):
            for axis in range(3):
                out_force[env, body, axis] = source_force[env, body, axis]


@cache
def _kernel() -> Any:
    types = numba.types
    wide, wide_force = (types.Array(types.float64, n, "A", readonly=True) for n in (2, 3))
    sources = (types.UniTuple(wide, 3), wide_force)
    outputs = (types.UniTuple(types.float32[:, :], 3), types.float32[:, :, :])
    return build_kernel(_copy, types.void(*sources, *outputs))


def narrow_state(source: PhysicsState, out: PhysicsState, thread_budget: int) -> None:
    if [array.shape for array in source] != [array.shape for array in out]:
        raise ValueError("the two states differ in shape.")
    if len(out.qpos) >= _LEAST_ENVS and threads.share_envs(len(out.qpos), thread_budget):
        with threads.pool_lock(), perf.scope("copy"):
            _kernel()(source[:3], source[3], out[:3], out[3])
    else:
        for wide, narrow in zip(source, out, strict=True):
            narrow[:] = wide
