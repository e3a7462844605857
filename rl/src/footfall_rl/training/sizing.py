"""Fits a preset's sizes to the machine. What the user has set is never changed."""

import bisect
from collections.abc import Collection

import torch

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.algorithms.ppo.settings import PpoSettings
from footfall_rl.config import RunConfig
from footfall_rl.storage import allocation
from footfall_rl.storage.replay import replay_bytes
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.distributed import ProcessGroup
from footfall_rl.training.hardware import threads_per_rank

_ENVS_PER_THREAD = 128
_SHORTEST_ROLLOUT = 6
# Replay leaves this much for updates or, of a small memory, this share.
_WORKING_BYTES = 4e9
_WORKING_SHARE = 0.6


def fit_envs(config: RunConfig, given: Collection[str]) -> None:
    """Spread each rollout over more envs, where there are threads to step them.

    The batches, the updates and the budget stay the same, and they take fewer vector steps.
    """
    learner = config.learner
    if not isinstance(learner, PpoSettings) or {"num_envs", "learner.rollout_steps"} & {*given}:
        return
    most_envs = _ENVS_PER_THREAD * threads_per_rank(config)
    while (
        2 * config.num_envs <= most_envs
        and learner.rollout_steps % 2 == 0
        and learner.rollout_steps // 2 >= _SHORTEST_ROLLOUT
    ):
        config.num_envs, learner.rollout_steps = 2 * config.num_envs, learner.rollout_steps // 2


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
