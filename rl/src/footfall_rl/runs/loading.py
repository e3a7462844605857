"""Loads a trained run for scoring, playing or exporting. Choosing how needs no torch."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall_env_core import registry
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Flight, Terrain
from footfall_env_core.settings import flatten
from footfall_env_core.state import Values
from footfall_env_core.task import Task
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.tasks.flight import check_flight
from footfall_env_core.tasks.rough import course_of
from footfall_env_core.term import Event, with_role
from footfall_env_core.terms import velocity
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.runs.folder import Checkpoint, RunFolder
from footfall_rl.spec import Layer, RunSpec

if TYPE_CHECKING:
    from footfall_rl.runs.policy import TrainedPolicy

_TERRAINS = ("flat", "rough", "stairs")


def on_terrain(
    config: RunSpec,
    terrain: str | Terrain | None,
    riser: float | None = None,
    tread: float | None = None,
) -> RunSpec:
    """The run, with "flat", "rough", "stairs" or a `Terrain` in place of its own ground."""
    sizes = {name: size for name, size in (("riser", riser), ("tread", tread)) if size is not None}
    own = config.env.evaluation and config.env.evaluation.flight
    terrain = "stairs" if terrain is None and own else terrain
    if sizes and terrain != "stairs":
        raise InputError(f"the {min(sizes)} is that of a flight, so it needs --terrain stairs.")
    if terrain is None:
        return config
    if not isinstance(terrain, Terrain) and terrain not in _TERRAINS:
        raise unknown_name("terrain", str(terrain), _TERRAINS)
    if config.env.motion is not None:
        raise InputError("clips are recorded on flat ground, so leave out --terrain.")
    task = copy.deepcopy(config.env)
    rules, flight = task.evaluation, None
    if terrain == "stairs":
        check_flight(task, flight := replace(own or Flight(), **sizes))
    elif isinstance(terrain, Terrain):
        task.terrain = terrain
    else:
        task.terrain = course_of(task) if terrain == "rough" else Terrain()
    if rules is not None:
        rules.flight, rules.terrain = flight, rules.terrain if flight else task.terrain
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


def check_command(command: Sequence[float], task: Task, name: str) -> None:
    """Refuse a command that is no velocity, or that the task of this name does not take."""
    if len(command) != 3 or not all(map(math.isfinite, command)):
        raise InputError("--command takes three finite numbers.")
    if not with_role(task.events, "draws_command"):
        raise InputError(f"{name} takes no commands, so leave out --command.")


def on_command(config: RunSpec, command: Sequence[float] | None) -> RunSpec:
    """The run, scored with every robot holding this command."""
    if command is None:
        return config
    check_command(command, config.env.for_evaluation(), config.task)
    task, held = copy.deepcopy(config.env), tuple(map(float, command))
    assert task.evaluation is not None
    for name in with_role(task.for_evaluation().events, "draws_command"):
        task.evaluation.events[name] = Event(velocity.hold_command, on="step", command=held)
    return replace(config, env=task)


def warn_if_untrained(command: Values, ranges: Values, effect: str) -> None:
    """Warn of a command outside the (3, 2) ranges that a policy trained on."""
    if (np.abs(command - command.clip(*ranges.T)) > 1e-6).any():
        words = (f"±{high:g}" if low == -high else f"{low:g}..{high:g}" for low, high in ranges)
        warnings.warn(
            f"--command goes beyond the {' '.join(words)} that this policy trained on. {effect}",
            stacklevel=2,
        )


def choose_scoring_backend(config: RunSpec, backend: str | None, *, robust: bool = False) -> str:
    chosen = backend or ("mujoco" if robust else config.scoring_backend)
    registry.require_backend(chosen, config.engine_options(chosen))
    return chosen


@contextmanager
def open_policy(
    folder: RunFolder, config: RunSpec, checkpoint: Checkpoint = None
) -> Iterator["TrainedPolicy"]:
    """Load the policy of this checkpoint, or of the newest."""
    with torch_state_kept():
        import torch

        from footfall_rl.runs.policy import TrainedPolicy

        torch.set_num_threads(1)  # These batches are small, and the physics needs the cores.
        yield TrainedPolicy.of_checkpoint(folder, config, checkpoint)


def score_run(
    policy: "TrainedPolicy",
    backend: str,
    *,
    robust: bool = False,
    command: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Score the policy on its task's evaluation, or with every robot holding `command`."""
    from footfall_rl.runs.evaluation import score_policy

    config, held = on_command(policy.config, command), {}
    if robust and config.env.evaluation and config.env.evaluation.flight:
        raise InputError(
            "the robust table has no limits for stairs. Pass --terrain flat, or leave out --robust."
        )
    if command is not None:
        held["command"] = list(map(float, command))
        ranges = command_ranges(policy.task, config.assets.scene(config.env.for_evaluation()))
        if ranges is not None:
            warn_if_untrained(np.array(command), ranges, "It is scored there all the same.")
    scores = score_policy(config, backend, policy.actor)
    # A task's own metric keeps its name.
    for name, value in {"checkpoint": policy.env_steps, **held}.items():
        scores.setdefault(name, value)
    if robust:
        from footfall_rl.runs.robustness import score_robustness

        scores["robust"] = score_robustness(config, backend, policy.actor)
    return scores
