"""Refuses a new run that would train, and then prove to be wrong or impossible to score."""

import warnings
from contextlib import nullcontext

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.compiler.sources import attributes_read
from footfall_env_core.env.factory import make
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.state import Values
from footfall_env_core.system.progress import phase, reporting_to
from footfall_env_core.task import Task
from footfall_env_core.task.new_tasks import warn_of_idle_settings
from footfall_env_core.term import with_role
from footfall_rl.spec import RunSpec
from footfall_rl.training.mismatches import scene_of


def check_new_run(config: RunSpec) -> None:
    task = config.env
    if getattr(config.learner, "symmetry", False):
        _check_gait_is_symmetric(task)
    if task.evaluation is not None:
        _check_evaluation_keeps_state(task)
    warn_of_idle_settings(task)
    if task.terrain.is_rough and task.physics.dt > task.physics.standard_dt * 1.001:
        warnings.warn(
            f"physics.dt of {task.physics.dt:g} s is obeyed, though rough ground takes "
            f"{task.physics.standard_dt:g} s: in longer steps, feet catch on the grid's cells.",
            stacklevel=2,
        )


def rehearse_evaluation(config: RunSpec) -> None:
    """Take one step of the evaluation. Its terms are then compiled for the scoring, too."""
    try:
        with (
            phase("Trying the evaluation"),
            reporting_to(nullcontext),
            warnings.catch_warnings(action="ignore"),  # Training's env has given them.
            make(config.env.for_evaluation(), num_envs=1, threads=1) as env,
        ):
            env.reset()
            env.step(np.zeros((1, env.num_actions)))
    except (InputError, RunError) as error:
        raise InputError(f"the task's evaluation cannot run: {error}") from None


def _check_evaluation_keeps_state(task: Task) -> None:
    scored = task.for_evaluation()
    kept = {name for term in scored.terms() for name in term.state}
    declarers = {name: term for term in task.terms() for name in term.state if name not in kept}
    for term in (term for term in scored.terms() if term.enabled and declarers):
        for name in sorted(attributes_read(term.function) & declarers.keys()):
            raise InputError(
                f"the task's evaluation leaves out {declarers[name].location}, which declares "
                f"env.{name}, and {term.location} reads that. Give the evaluation an event that "
                "declares and sets it."
            )


def _check_gait_is_symmetric(task: Task) -> None:
    """In a mirror, each foot must be asked for what its partner is, at the mirrored clock."""
    gaits, clocks = with_role(task.rewards, "gait"), with_role(task.observations, "clock")
    rules = {name: term.mirror for name, term in clocks.items() if term.mirror}
    if not (gaits and rules and (scene := scene_of(task)).robot.mirror):
        return
    partners = list(mirror.feet(scene).source)
    for name, gait in gaits.items():
        given = gait.parameters["offsets"]
        offsets = np.asarray(given(scene) if callable(given) else given, float)
        if offsets.shape != (len(partners),):
            continue
        leads = offsets[partners] - offsets
        for clock, rule in rules.items():
            is_turned = rule(scene).sign[0] < 0  # by half a cycle
            if _are_whole(leads - 0.5 * is_turned):
                continue
            advice = "Pass --learner.symmetry false"
            if _are_whole(leads - 0.5 * (not is_turned)):
                signs = "1, 1" if is_turned else "-1, -1"
                advice += f", or set task.observations[{clock!r}].mirror = mirror.signs({signs})"
            raise InputError(
                f"mirror symmetry would keep the policy from the gait that rewards.{name} asks "
                f"for, with the offsets {offsets.tolist()}. {advice}."
            )


def _are_whole(cycles: Values) -> bool:
    return bool(np.allclose(cycles, np.round(cycles), rtol=0, atol=0.02))
