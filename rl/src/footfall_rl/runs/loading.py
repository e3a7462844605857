"""Loads a trained run for scoring, playing or exporting. Choosing how needs no torch."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from footfall_env_core import registry
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Terrain
from footfall_env_core.settings import flatten
from footfall_env_core.tasks.rough import course
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import Layer, RunSpec

if TYPE_CHECKING:
    from footfall_rl.runs.policy import TrainedPolicy

_TERRAINS = {"flat": Terrain, "rough": course}


def on_terrain(config: RunSpec, terrain: str | None) -> RunSpec:
    """The run, played and scored on "flat" or "rough" ground in place of its own."""
    if terrain is None:
        return config
    if terrain not in _TERRAINS:
        raise unknown_name("terrain", terrain, _TERRAINS)
    if config.env.motion is not None:
        raise InputError("clips are recorded on flat ground, so leave out --terrain.")
    task = copy.deepcopy(config.env)
    task.terrain = _TERRAINS[terrain]()
    if task.evaluation is not None:
        task.evaluation.terrain = task.terrain
    return replace(config, env=task)


def on_clips(config: RunSpec, files: Sequence[str] | None, options: Mapping[str, Any]) -> RunSpec:
    """The run with these clips in place of its own. `options` has fields of `ClipOptions`."""
    usual = flatten(ClipOptions())
    if unknown := sorted(options.keys() - usual.keys()):
        raise unknown_name("option for clips:", unknown[0], usual)
    if files is None:
        if options:
            flag = f"--{min(options).replace('_', '-')}"
            raise InputError(f"{flag} is for the clips of --motion. A run's own are converted.")
        return config
    if config.env.motion is None:
        raise InputError(f"{config.task} tracks no motion, so leave out --motion.")
    if not files:
        raise InputError("`motion` names no clips.")
    values = usual | dict(options) | {"files": list(files), "held_out": []}
    return config.changed(Layer("a flag", {f"env.motion.{k}": v for k, v in values.items()}))


def choose_scoring_backend(config: RunSpec, backend: str | None, *, robust: bool = False) -> str:
    chosen = backend or ("mujoco" if robust else config.scoring_backend)
    registry.require_backend(chosen, config.engine_options(chosen))
    return chosen


@contextmanager
def open_policy(
    folder: RunFolder, config: RunSpec, checkpoint: int | None = None
) -> Iterator["TrainedPolicy"]:
    """Load the policy of the checkpoint at this many env steps, or of the newest."""
    with torch_state_kept():
        import torch

        from footfall_rl.runs.policy import TrainedPolicy

        torch.set_num_threads(1)  # These batches are small, and the physics needs the cores.
        yield TrainedPolicy.of_checkpoint(folder, config, checkpoint)


def score_run(policy: "TrainedPolicy", backend: str, *, robust: bool = False) -> dict[str, Any]:
    from footfall_rl.runs.evaluation import score_policy

    scores = score_policy(policy.config, backend, policy.actor)
    # A task's own metric keeps its name.
    scores.setdefault("checkpoint", policy.env_steps)
    if robust:
        from footfall_rl.runs.robustness import score_robustness

        scores["robust"] = score_robustness(policy.config, backend, policy.actor)
    return scores
