"""Decides how many of a sweep's runs train at once, and on how many threads each."""

from collections.abc import Sequence
from typing import NamedTuple

from footfall_env_core.errors import InputError
from footfall_env_core.system import cuda_support
from footfall_env_core.system.memory import available_memory_bytes
from footfall_env_core.system.threads import thread_budget
from footfall_env_core.task.sizes import env_bytes
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.resolve.checks.memory import row_layout
from footfall_rl.spec import RunSpec

_PROCESS_BYTES = 1.2e9  # torch, numba, a learner and its evaluation
# With less free than this beside its replay, a run shortens the replay, and so differs from others.
_REPLAY_MARGIN_BYTES = 4e9


class Share(NamedTuple):
    at_once: int
    threads: int


def share_machine(configs: Sequence[RunSpec], jobs: int | None, threads: int | None) -> Share:
    """By default a run to each thread, which does most in all, as far as the memory goes.

    Runs on a GPU take turns, since each sizes itself by the memory that is free there.
    """
    budget = thread_budget(threads)
    if jobs is not None and not 1 <= jobs <= budget:
        raise InputError(f"jobs must be from 1 to the number of threads, {budget}, and is {jobs}.")
    if jobs is None:
        distinct = {id(config): config for config in configs}.values()
        fit = available_memory_bytes() // max(map(_bytes_needed, distinct))
        uses_gpu = any(map(_may_use_gpu, distinct)) and cuda_support.count_driver_gpus()
        jobs = 1 if uses_gpu else max(1, min(budget, int(fit)))
    at_once = min(jobs, len(configs))
    return Share(at_once, budget // at_once)


def _may_use_gpu(config: RunSpec) -> bool:
    return config.device != "cpu" and not isinstance(config.learner, GradientSettings)


def _bytes_needed(config: RunSpec) -> float:
    each = env_bytes(config.env, config.assets.scene(config.env), config.backend)
    needed = _PROCESS_BYTES + config.num_envs * each
    if isinstance(config.learner, OffPolicySettings):
        replay = config.learner.storage(row_layout(config), config.num_envs)
        needed += replay.nbytes + _REPLAY_MARGIN_BYTES
    return needed
