"""Fits a run's sizes to the machine and to its clips. What the user has set is never changed."""

import bisect
from dataclasses import replace

from footfall_env_core import registry, settings
from footfall_env_core.errors import listed
from footfall_env_core.task.sizes import env_bytes
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.algorithms.ppo.settings import PpoActorSettings, PpoSettings
from footfall_rl.machine import ranks
from footfall_rl.resolve.checks.memory import row_layout
from footfall_rl.resolve.clip_budget import seconds_to_learn_all
from footfall_rl.spec import Layer, RunSpec

_MACHINE = "this machine"
_MANY_THREADS = 32
_PPO_OVERLAP_STEPS = 4  # Larger batches make up for this much lag.
_SIZES = {"num_envs", "steps", "schedule_steps", "steps_per_clip_s", "learner.batch_size"}
# Replay leaves this much for updates or, of a small memory, this share.
_WORKING_BYTES = 4e9
_WORKING_SHARE = 0.6
_GPU_ENV_BYTES = 500_000  # An allowance for an engine's buffers on the card. It is not measured.
_WORKSTATION = (
    "The workstation preset is for small, quick updates on a GPU. {} For the large published "
    "budgets, pass --preset gpu."
)


def fit_to_machine(config: RunSpec, *, is_new: bool) -> RunSpec:
    """Choose the device, and with it the preset and the mode where those are `auto`."""
    from footfall_rl.machine.placement import place_learner

    cpu_only = isinstance(config.learner, GradientSettings)
    device, reason = place_learner(config.device, cpu_only=cpu_only)
    is_on_cpu, chosen = device.type == "cpu", {}
    if config.preset == "auto":
        chosen["preset"] = "cpu" if is_on_cpu else "workstation"
    if config.mode == "auto":
        # Async must leave a CPU's learner two threads. A GPU overlaps its updates without it.
        gains = (
            config.learner.prefers_async and is_on_cpu and ranks.threads_each(config.threads) >= 4
        )
        chosen["mode"] = "async" if gains else "sync"
    config = replace(config, placed_on=str(device)).changed(Layer(_MACHINE, chosen), note=reason)
    if config.preset == "gpu" and is_on_cpu:
        return config.changed(
            note="The gpu preset is learning on a CPU, where its updates are very slow."
        )
    if config.preset == "workstation" and is_new:
        sizes, note = _workstation_sizes(config)
        return config.changed(
            Layer("the workstation preset", sizes), note=_WORKSTATION.format(note)
        )
    return config


def fit_budget(config: RunSpec) -> RunSpec:
    """Apply `steps_per_clip_s`. A run that is bound by time gets a longer schedule."""
    if config.steps_per_clip_s is None:
        return config
    clips_s = seconds_to_learn_all(config.assets.clips(config.env))
    wanted = round(config.steps_per_clip_s * clips_s)
    applied = Layer("applied to the budget", {"steps_per_clip_s": None})
    if wanted <= (config.steps or config.schedule_steps or wanted):
        return config.changed(applied)
    origin = f"{config.steps_per_clip_s:,} steps for each second of the clips"
    budget = Layer(origin, {"schedule_steps" if config.steps is None else "steps": wanted})
    note = f"The clips count for {clips_s:.1f} s, so the schedule is {wanted:,} steps long."
    return config.changed(applied, budget, note=note)


def fit_replay(config: RunSpec) -> RunSpec:
    """Shrink replay to the memory that will be free beside the envs."""
    import torch

    from footfall_rl.machine.memory import free_bytes

    learner, device = config.learner, torch.device(config.placed_on)
    if not isinstance(learner, OffPolicySettings) or config.is_given("learner.replay_steps"):
        return config
    row, wanted = row_layout(config), learner.replay_steps

    def size(steps: int) -> int:
        return replace(learner, replay_steps=steps).storage(row, config.num_envs).nbytes

    each = env_bytes(config.env, config.assets.scene(config.env), config.backend)
    if device.type != "cpu":
        each = _GPU_ENV_BYTES if registry.backend_capabilities(config.backend).cuda else 0
    free = free_bytes(device) - config.num_envs * each
    room = free - min(_WORKING_BYTES, _WORKING_SHARE * free)
    steps = max(learner.warmup_steps, bisect.bisect(range(1, wanted + 1), room, key=size))
    if steps == wanted:
        return config
    note = (
        f"Replay keeps {steps:,} steps of each env, and not {wanted:,}. Those would take "
        f"{size(wanted) / 1e9:.1f} GB, and {device} has {room / 1e9:.1f} GB to spare for it."
    )
    return config.changed(Layer(_MACHINE, {"learner.replay_steps": steps}), note=note)


def _workstation_sizes(config: RunSpec) -> tuple[dict[str, int], str]:
    """The envs, the batches and the budget, multiplied alike, and a sentence on that.

    Envs take under half of a CPU's training time, so a GPU should save more than doubling costs.
    The vector steps and the updates stay as many, so schedules and curricula keep their pace.
    """
    learner, threads = config.learner, ranks.threads_each(config.threads)
    multiple = 4 if threads >= _MANY_THREADS else 2
    if not isinstance(learner, PpoActorSettings | OffPolicySettings):
        return {}, "It keeps the cpu preset's sizes, since it knows no others for this algorithm."
    everywhere = config.env.training.get("all", ())
    if given := sorted(name for name in _SIZES if config.is_given(name) or name in everywhere):
        return (
            {},
            f"It does not multiply the cpu preset's sizes, since you have set {listed(given)}.",
        )
    if config.backend != "lockstep":  # On any other, more envs could cost more than the GPU saves.
        return {}, f"It keeps the cpu preset's sizes, since the engine is {config.backend}."
    values = settings.flatten(config)
    sizes = {name: multiple * values[name] for name in _SIZES if values.get(name)}
    overlaps = isinstance(learner, PpoSettings) and config.mode != "async"
    if overlaps and config.runner.max_policy_lag is None:
        sizes["runner.max_policy_lag"] = _PPO_OVERLAP_STEPS
    note = (
        f"For {threads} threads, it has {multiple} times the cpu preset's envs, batch and budget."
    )
    return sizes, note
