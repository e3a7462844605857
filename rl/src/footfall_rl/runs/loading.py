"""Loads a trained run for scoring, playing or exporting. Only `newest_policy` needs torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from footfall_env_core import registry
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.physics import Terrain
from footfall_env_core.tasks.rough import course
from footfall_rl.config import RunConfig
from footfall_rl.runs.folder import RunFolder
from footfall_rl.training.torch_state import torch_state_kept

if TYPE_CHECKING:
    from footfall_rl.runs.policy import TrainedPolicy

_TERRAINS = {"flat": Terrain, "rough": course}


def choose_terrain(config: RunConfig, terrain: str | None) -> None:
    if terrain is None:
        return
    if terrain not in _TERRAINS:
        raise unknown_name("terrain", terrain, _TERRAINS)
    if config.env.motion is not None:
        raise InputError("clips are recorded on flat ground, so leave out --terrain.")
    config.env.terrain = _TERRAINS[terrain]()
    if config.env.evaluation is not None:
        config.env.evaluation.terrain = config.env.terrain


def choose_scoring_backend(config: RunConfig, backend: str | None) -> str:
    chosen = backend or config.scoring_backend
    registry.require_backend(chosen, config.engine_options(chosen))
    return chosen


@contextmanager
def newest_policy(folder: RunFolder, config: RunConfig) -> Iterator["TrainedPolicy"]:
    with torch_state_kept():
        import torch

        from footfall_rl.runs.policy import TrainedPolicy

        torch.set_num_threads(1)  # These batches are small, and the physics needs the cores.
        yield TrainedPolicy.newest(folder, config)
