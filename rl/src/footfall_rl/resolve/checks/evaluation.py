"""Refuses a task that would train, and then prove impossible to score."""

import warnings
from contextlib import nullcontext

import numpy as np

from footfall_env_core.env.factory import check_new_scene
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.progress import phase, reporting_to
from footfall_env_core.task import Task
from footfall_env_core.task.checks import check_terms
from footfall_env_core.tasks.flight import as_scored
from footfall_rl.spec import RunSpec


def check_evaluation(task: Task) -> None:
    """Refuse an evaluation that leaves out an event whose state another term reads."""
    from footfall_env_core.compiler.sources import attributes_read

    if task.evaluation is None:
        return
    scored = as_scored(task)
    kept = {name for term in scored.terms() for name in term.state}
    declarers = {name: term for term in task.terms() for name in term.state if name not in kept}
    for term in (term for term in scored.terms() if term.enabled and declarers):
        for name in sorted(attributes_read(term.function) & declarers.keys()):
            raise InputError(
                f"the task's evaluation leaves out {declarers[name].location}, which declares "
                f"env.{name}, and {term.location} reads that. Give the evaluation an event that "
                "declares and sets it."
            )


def rehearse_evaluation(config: RunSpec) -> None:
    """Take one step of the evaluation, which compiles its terms for the scoring too.

    A launch calls this once training's env is built, so that a term's own fault is reported first.
    """
    task = as_scored(config.env)
    try:
        with (
            phase("Trying the evaluation"),
            reporting_to(nullcontext),
            warnings.catch_warnings(action="ignore"),  # Training's env has given them.
        ):
            check_terms(task)
            check_new_scene(task, config.assets.scene(task), config.stored_values()["env.robot"])
            with config.make_env(task) as env:
                env.reset()
                env.step(np.zeros((1, env.num_actions)))
    except (InputError, RunError) as error:
        raise InputError(f"the task's evaluation cannot run: {error}") from None
