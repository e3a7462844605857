"""Fits a preset's sizes to the machine. What the user has set is never changed."""

import bisect
from collections.abc import Collection

import torch

from footfall_env_core import settings
from footfall_env_core.env.factory import AUTO, choose_backend
from footfall_env_core.errors import listed
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.algorithms.ppo.settings import PpoActorSettings, PpoSettings
from footfall_rl.distributed import ProcessGroup
from footfall_rl.machine import memory
from footfall_rl.spec import RunSpec
from footfall_rl.storage.replay import replay_bytes
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.hardware import threads_per_rank

_MANY_THREADS = 32
_PPO_OVERLAP_STEPS = 4  # Larger batches make up for this much lag.
_SIZES = {"num_envs", "steps", "schedule_steps", "steps_per_clip_s", "learner.batch_size"}
# Replay leaves this much for updates or, of a small memory, this share.
_WORKING_BYTES = 4e9
_WORKING_SHARE = 0.6


def fit_envs(config: RunSpec, given: Collection[str]) -> str:
    """Multiply the envs, the batches and the budget alike.

    Envs take under half of a CPU's training time, so a GPU should save more than doubling costs.
    The vector steps and the updates stay as many, so schedules and curricula keep their pace.
    Returns a sentence on what was chosen.
    """
    learner, threads = config.learner, threads_per_rank(config)
    multiple = 4 if threads >= _MANY_THREADS else 2
    if not isinstance(learner, PpoActorSettings | OffPolicySettings):
        return "It keeps the cpu preset's sizes, since it knows no others for this algorithm."
    chosen = {name.replace("-", "_") for name in (*given, *config.env.training.get("all", ()))}
    if sizes := sorted(_SIZES & chosen):
        return f"It does not multiply the cpu preset's sizes, since you have set {listed(sizes)}."
    backend = choose_backend(config.env)[0] if config.backend == AUTO else config.backend
    if backend != "lockstep":  # On any other, more envs could cost more than the GPU saves.
        return f"It keeps the cpu preset's sizes, since the engine is {backend}."
    values = settings.flatten(config)
    changes = {name: multiple * values[name] for name in _SIZES if values.get(name)}
    overlaps = isinstance(learner, PpoSettings) and config.mode != "async"
    if overlaps and config.runner.max_policy_lag is None:
        changes["runner.max_policy_lag"] = _PPO_OVERLAP_STEPS
    settings.override(config, changes)
    return (
        f"For {threads} threads, it has {multiple} times the cpu preset's envs, batch and budget."
    )


def fit_replay(
    config: RunSpec, spec: EnvSpec, device: torch.device, process_group: ProcessGroup
) -> str:
    """Shrink replay to what is free beside the envs, and say so if it had to."""
    learner = config.learner
    if not isinstance(learner, OffPolicySettings):
        return ""
    layout, wanted = RowLayout(spec, learner.extra_groups), learner.replay_steps

    def size(steps: int) -> int:
        return replay_bytes(layout, steps, config.num_envs, learner.n_step)

    free = memory.free_bytes(device)
    room = free - min(_WORKING_BYTES, _WORKING_SHARE * free)
    most = bisect.bisect(range(1, wanted + 1), room, key=size)
    learner.replay_steps = steps = max(learner.warmup_steps, process_group.lowest(most))
    if steps == wanted:
        return ""
    return (
        f"Replay keeps {steps:,} steps of each env, and not {wanted:,}. Those would take "
        f"{size(wanted) / 1e9:.1f} GB, and {device} has {room / 1e9:.1f} GB to spare for it."
    )
