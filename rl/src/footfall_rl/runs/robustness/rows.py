"""One row of the robust table: a condition's scores, from as few episodes as settle it."""

import math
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
# How many standard errors from its bound a score must be. A wrong pass is worse than a wrong fail,
# and a count of a few falls has a long tail.
_TO_PASS, _TO_FAIL, _TO_FAIL_BY_FALLS = 3.0, 2.0, 4.0

ActorBuilder = Callable[[EnvSpec], Actor]


class Row(NamedTuple):
    values: dict[str, Any]
    means: dict[str, Means]
    effort: Effort | None  # under the nominal condition


def score_row(
    config: RunSpec, backend: str, build_actor: ActorBuilder, condition: Condition
) -> Row:
    """Score a few episodes, and then more of them if the verdict may turn on the rest."""
    task = condition.task(config.env)
    rules = task.evaluation
    assert rules is not None

    def score(episodes: int) -> Row:
        fewer = replace(rules, num_envs=min(episodes, rules.num_envs))
        return _score(replace(task, evaluation=fewer), config, backend, build_actor, condition)

    def stands(row: Row) -> bool:
        return is_settled(row.values, row.means, rules, condition.is_thorough)

    row = score(FIRST_EPISODES)
    if not condition.required or stands(row):
        return row
    # A row that seems to fail on an error alone is often clear at twice the episodes.
    seems_to_fail = row.values["missed"] and not row.values["fall_rate"]
    if seems_to_fail and not condition.is_thorough and stands(row := score(2 * FIRST_EPISODES)):
        return row
    return score(rules.num_envs)


def is_settled(
    row: Mapping[str, Any], means: Mapping[str, Means], rules: Evaluation, is_thorough: bool
) -> bool:
    """Whether a row's first episodes show what all the evaluation's would.

    They do if the row has clearly failed, or if no robot fell and no mean is near its bound.
    Only many falls settle a thorough row.
    """
    most, episodes = _limits(rules)["fall_rate"], row["episodes"]
    spread = math.sqrt(max(most * (1 - most), 0.0) / episodes)
    if episodes >= rules.num_envs or row["fall_rate"] > most + _TO_FAIL_BY_FALLS * spread:
        return True
    if is_thorough or row["fall_rate"]:
        return False

    def is_clear(name: str, bound: float, standard_errors: float) -> bool:
        if name not in means or row[name] is None:
            return name not in row["missed"]
        return bool(abs(row[name] - bound) >= standard_errors * means[name].standard_error())

    if row["missed"]:
        return any(is_clear(name, bound, _TO_FAIL) for name, bound in row["missed"].items())
    bounds = (*rules.limits.items(), *rules.minimums.items())
    return all(is_clear(name, bound, _TO_PASS) for name, bound in bounds)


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
