"""Whether a policy is fit for hardware: its evaluation, repeated under what a real robot brings."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import phase, reporting_to
from footfall_env_core.task import Task
from footfall_env_core.term import enabled
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.nn.memory import Actor
from footfall_rl.runs.evaluation import make_scoring_env, score_episodes
from footfall_rl.runs.policy import Policy
from footfall_rl.runs.robustness.conditions import NOMINAL, conditions_for, limits_speed
from footfall_rl.runs.robustness.effort import Effort
from footfall_rl.spec import RunSpec

MOST_FALLS = 0.05  # for tasks whose own limits allow more


def score_robustness(
    config: RunSpec, backend: str, build_actor: Callable[[EnvSpec], Actor]
) -> dict[str, Any]:
    """The scores under each condition, the effort under the nominal one, and a verdict."""
    if (rules := config.env.evaluation) is None:
        raise InputError("this task defines no evaluation. Give its Task an `evaluation`.")
    table, spent = {}, {}
    for condition in conditions_for(config.env):
        with (
            phase(f"Evaluating on {backend}: {condition.name}"),
            reporting_to(nullcontext),  # Building each env is part of that.
            make_scoring_env(condition.task(config.env), config, backend) as env,
        ):
            policy = Policy(build_actor(env.spec), env.spec)
            condition.load(env)
            if condition is NOMINAL:
                effort = Effort(env)
                scores = score_episodes(env, policy, effort.record)
                spent = effort.scores()
            else:
                scores = score_episodes(env, policy, condition.pusher(env))
        passes = scores.get(rules.verdict, True) and scores["fall_rate"] <= MOST_FALLS
        names = ("fall_rate", *rules.metrics, *rules.limits, *rules.minimums)
        kept = {name: scores[name] for name in names}
        table[condition.name] = {"required": condition.required, "passes": passes, **kept}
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
