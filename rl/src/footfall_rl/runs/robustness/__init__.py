"""Whether a policy is fit for hardware: its evaluation, repeated under what a real robot brings."""

from collections.abc import Callable, Mapping
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import note, phase
from footfall_env_core.task import Task
from footfall_env_core.term import enabled
from footfall_rl.runs.robustness.conditions import conditions_for, limits_speed
from footfall_rl.runs.robustness.rows import ActorBuilder, score_row
from footfall_rl.runs.verdicts import describe_row
from footfall_rl.spec import RunSpec


def score_robustness(
    config: RunSpec,
    backend: str,
    build_actor: ActorBuilder,
    *,
    required_only: bool = False,
    after_row: Callable[[str, Mapping[str, Any]], None] = lambda *_: None,
) -> dict[str, Any]:
    """The scores under each condition, the effort under the nominal one, and a verdict.

    Each row is reported as it ends, and is then given to `after_row` with its name.
    """
    if config.env.evaluation is None:
        raise InputError("this task defines no evaluation. Give its Task an `evaluation`.")
    table, spent = {}, dict[str, float | None]()
    for condition in conditions_for(config.env):
        if required_only and not condition.required:
            continue
        with phase(f"Evaluating on {backend}: {condition.name}"):
            row = score_row(config, backend, build_actor, condition)
        table[condition.name] = row.values
        spent |= row.effort.scores() if row.effort else {}
        note(describe_row(condition.name, row.values))
        after_row(condition.name, row.values)
    failed = [name for name, row in table.items() if row["required"] and not row["passes"]]
    untested = _untested(config.env)
    return {
        "fit_for_hardware": False if failed else None if untested else True,
        "failed": failed,
        "untested": untested,
        "torque_speed_limit": limits_speed(config.env),
        "effort": spent,
        "conditions": table,
    }


def _untested(task: Task) -> list[str]:
    """What the required conditions cannot try on this task. With any, a pass proves too little."""
    untested = []
    if not limits_speed(task):
        untested.append("its robot has no motor speeds, so there was no torque-speed limit")
    if not any(term.noise * task.noise_scale for term in enabled(task.observations).values()):
        untested.append("no observation has noise, so the noise rows test nothing")
    return untested
