"""Fits a preset's sizes to the machine. What the user has set is never changed."""

import bisect
from collections.abc import Collection

import torch

from footfall_env_core import settings
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.algorithms.ppo.settings import PpoSettings
from footfall_rl.config import RunConfig
from footfall_rl.storage import allocation
from footfall_rl.storage.replay import replay_bytes
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.distributed import ProcessGroup
from footfall_rl.training.hardware import threads_per_rank

# Each multiple of the CPU preset's envs gets this many threads, so a step takes little longer.
_THREADS_PER_MULTIPLE = 8
_LARGEST_MULTIPLE = 4  # Past it, the serial part of a step would set the pace.
_SIZES = {"num_envs", "steps", "schedule_steps", "steps_per_clip_s", "learner.batch_size"}
# Replay leaves this much for updates or, of a small memory, this share.
_WORKING_BYTES = 4e9
_WORKING_SHARE = 0.6


def fit_envs(config: RunConfig, given: Collection[str]) -> None:
    """Multiply the envs, the batches and the budget alike, if there are the threads for it.

    The vector steps and the updates stay as many, so schedules and curricula keep their pace.
    """
    learner = config.learner
    if not isinstance(learner, PpoSettings | OffPolicySettings) or not _SIZES.isdisjoint(given):
        return
    multiple = max(1, min(threads_per_rank(config) // _THREADS_PER_MULTIPLE, _LARGEST_MULTIPLE))
    values = settings.flatten(config)
    settings.override(
        config, {name: multiple * values[name] for name in _SIZES if values.get(name)}
    )


def fit_replay(
    config: RunConfig, spec: EnvSpec, device: torch.device, process_group: ProcessGroup
) -> str:
    """Shrink replay to what is free beside the envs, and say so if it had to."""
    learner = config.learner
    if not isinstance(learner, OffPolicySettings):
        return ""
    layout, wanted = RowLayout(spec, learner.extra_groups), learner.replay_steps

    def size(steps: int) -> int:
        return replay_bytes(layout, steps, config.num_envs, learner.n_step)

    free = allocation.free_bytes(device)
    room = free - min(_WORKING_BYTES, _WORKING_SHARE * free)
    most = bisect.bisect(range(1, wanted + 1), room, key=size)
    learner.replay_steps = steps = max(learner.warmup_steps, -process_group.highest(-most))
    if steps == wanted:
        return ""
    return (
        f"Replay keeps {steps:,} steps of each env, and not {wanted:,}. Those would take "
        f"{size(wanted) / 1e9:.1f} GB, and {device} has {free / 1e9:.1f} GB free."
    )
