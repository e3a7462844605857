"""One row of the robust table: a condition's scores, from as few episodes as settle it."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from footfall_env_core.system.progress import reporting_to
from footfall_env_core.task import Evaluation, Task
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.nn.memory import Actor
from footfall_rl.runs.evaluation import make_scoring_env, missed_bounds, run_episodes
from footfall_rl.runs.outcomes import Means
from footfall_rl.runs.policy import Policy
from footfall_rl.runs.robustness.conditions import NOMINAL, Condition
from footfall_rl.runs.robustness.effort import Effort
from footfall_rl.spec import RunSpec

MOST_FALLS = 0.05  # for tasks whose own limits allow more
FIRST_EPISODES = 32
_STANDARD_ERRORS = 3.0  # A mean that is nearer to its bound may lie on either side.

ActorBuilder = Callable[[EnvSpec], Actor]


class Row(NamedTuple):
    values: dict[str, Any]
    means: dict[str, Means]
    effort: Effort | None  # under the nominal condition


def score_row(
    config: RunSpec, backend: str, build_actor: ActorBuilder, condition: Condition
) -> Row:
    """Score a few episodes, and then all of them if the verdict may turn on the rest."""
    task = condition.task(config.env)
    rules = task.evaluation
    assert rules is not None
    if condition.is_thorough or rules.num_envs <= FIRST_EPISODES:
        return _score(task, config, backend, build_actor, condition)
    few = replace(task, evaluation=replace(rules, num_envs=FIRST_EPISODES))
    row = _score(few, config, backend, build_actor, condition)
    if condition.required and not is_settled(row.values, row.means, rules):
        return _score(task, config, backend, build_actor, condition)
    return row


def is_settled(row: Mapping[str, Any], means: Mapping[str, Means], rules: Evaluation) -> bool:
    """Whether a row's first episodes show what all the evaluation's would.

    They do if the row has clearly failed, or if no robot fell and no mean is near its bound.
    """
    falls = row["fall_rate"] * row["episodes"]
    if row["episodes"] >= rules.num_envs or falls > _limits(rules)["fall_rate"] * rules.num_envs:
        return True
    near = {
        name
        for name, bound in (*rules.limits.items(), *rules.minimums.items())
        if name in means
        and row[name] is not None
        and abs(row[name] - bound) < _STANDARD_ERRORS * means[name].standard_error()
    }
    fails_clearly = any(name in means and name not in near for name in row["missed"])
    return fails_clearly or (row["passes"] and not falls and not near)


def _limits(rules: Evaluation) -> dict[str, float]:
    return rules.limits | {"fall_rate": min(rules.limits.get("fall_rate", 1.0), MOST_FALLS)}


def _score(
    task: Task, config: RunSpec, backend: str, build_actor: ActorBuilder, condition: Condition
) -> Row:
    rules = task.evaluation
    assert rules is not None
    # Building the env is part of the row's own phase.
    with reporting_to(nullcontext), make_scoring_env(task, config, backend) as env:
        condition.load(env)
        effort = Effort(env) if condition is NOMINAL else None
        after_step = effort.record if effort else condition.pusher(env)
        scores, means = run_episodes(env, Policy(build_actor(env.spec), env.spec), after_step)
    missed = missed_bounds(scores, _limits(rules), rules.minimums)
    names = ("fall_rate", *rules.metrics, *rules.limits, *rules.minimums)
    values = {"required": condition.required, "passes": not missed, "episodes": env.num_envs}
    return Row(values | {name: scores[name] for name in names} | {"missed": missed}, means, effort)
