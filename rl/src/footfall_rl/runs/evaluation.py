"""Scores a policy: seeded, with mean actions, in standard physics and without disturbances."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.env.episode_values import reductions
from footfall_env_core.system.progress import phase
from footfall_env_core.task import Task
from footfall_env_core.task.checks import check_deadlines
from footfall_env_core.tasks.flight import as_scored
from footfall_env_core.tasks.rough import is_on_course
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.nn.memory import Actor
from footfall_rl.runs.footfalls import Footfalls
from footfall_rl.runs.outcomes import ClipProgress, EpisodeMeans, Failures, Flags, Means
from footfall_rl.runs.policy import Policy
from footfall_rl.spec import RunSpec

_SEED = 2024

# Callback: (step, mask of the envs still being scored).
AfterStep = Callable[[int, Flags], None]


def score_policy(
    config: RunSpec, backend: str, build_actor: Callable[[EnvSpec], Actor]
) -> dict[str, Any]:
    """The scores on the task's evaluation, with those on any held-out clips under `held_out`."""

    def score(task: Task, label: str) -> dict[str, Any]:
        with make_scoring_env(task, config, backend) as env, phase(f"Evaluating {label} {backend}"):
            return score_episodes(env, Policy(build_actor(env.spec), env.spec))

    task = as_scored(config.env)
    scores = {"backend": backend, **describe_ground(task), **score(task, "on")}
    if task.motion is not None and task.motion.held_out:
        unseen = replace(task, motion=task.motion.held_out_part())
        scores["held_out"] = score(unseen, "held-out clips on")
    return scores


def score_episodes(
    env: ArrayEnv, policy: Policy, after_step: AfterStep = lambda *_: None
) -> dict[str, Any]:
    """Run one episode in each env, counting its errors up to the step at which it falls."""
    return run_episodes(env, policy, after_step)[0]


def run_episodes(
    env: ArrayEnv, policy: Policy, after_step: AfterStep
) -> tuple[dict[str, Any], dict[str, Means]]:
    """The scores of `score_episodes`, and each metric env by env."""
    rules = env.task.evaluation
    assert rules is not None
    check_deadlines(rules)
    obs = env.reset()
    descends = env.records["descends"].copy() if "descends" in env.records.names else None
    playing, fallen = np.ones(env.num_envs, bool), np.zeros(env.num_envs, bool)
    returns, means = np.zeros(env.num_envs), {name: Means(env.num_envs) for name in rules.metrics}
    per_episode = reductions(rules.metrics)
    means |= {name: EpisodeMeans(how, env.num_envs) for name, how in per_episode.items()}
    failures, footfalls = Failures(env), Footfalls(env) if Footfalls.apply_to(env) else None
    progress = ClipProgress(env, means) if env.motion and "frame" in env.records.names else None
    for step in range(env.spec.max_episode_steps):
        env.score_only(playing)  # A library's longest clip may be many times as long as most.
        result = env.step(policy(obs))
        if (ended := result.terminated | result.truncated).any():
            policy.reset(ended)
        obs, values = result.obs, env.term_values()
        returns += result.reward * playing
        # An env that diverged has no errors to give, only a fall.
        sound = playing & ~env.diverged
        counted = sound & (step >= round(rules.settle_s / env.spec.control_dt))
        for name, mean in means.items():
            mean.add(values[f"metric/{name}"], sound if name in per_episode else counted)
        goes_on = counted & ~result.terminated & ~result.truncated
        after_step(step, goes_on)
        if footfalls is not None:
            footfalls.record(goes_on)
        failures.record(step, playing & result.terminated, values)
        if progress is not None:
            progress.record(playing & ~result.terminated, counted)
        fallen |= playing & result.terminated
        playing &= ~fallen & (values.get("metric/completed", 0) == 0)
        if not playing.any():
            break
    env.score_only(np.ones_like(playing))
    scores: dict[str, Any] = {
        "mean_return": float(returns.mean()),
        "fall_rate": float(fallen.mean()),
    }
    if rules.success_rate:
        scores["success_rate"] = float(np.mean(~fallen))
    if descends is not None:
        for name, way in (("success_rate", ~descends), ("descent_rate", descends)):
            scores[name] = float(np.mean((~playing & ~fallen)[way])) if way.any() else None
    elif rules.completion is not None:
        scores["completion_rate"] = float(np.mean(~playing & ~fallen))
    scores |= {name: mean.over() for name, mean in means.items()}
    if footfalls is not None:
        scores |= {name: value for name, value in footfalls.scores().items() if name not in scores}
    if rules.limits or rules.minimums:
        scores[rules.verdict] = not missed_bounds(scores, rules.limits, rules.minimums)
    outcomes = (progress.scores(fallen) if progress else {}) | {"failures": failures.scores()}
    # A task's own metric keeps its name, even if one of these has it too.
    return scores | {name: value for name, value in outcomes.items() if name not in scores}, means


def describe_ground(task: Task) -> dict[str, Any]:
    """The `terrain` of a task that is scored: flat, rough, stairs, its kinds or what is own."""
    if task.evaluation is not None and (flight := task.evaluation.flight):
        return {"terrain": "stairs", **vars(flight)}
    terrain = task.terrain
    surface = "rough" if is_on_course(task) else ",".join(dict.fromkeys(terrain.kinds))
    parts = {
        surface: surface,
        "own heights": terrain.heights is not None,
        "own tiles": terrain.tiles,
        "own boxes": terrain.has_boxes,
        "ramps": terrain.ramps and {"stairs", "obstacles"} & set(terrain.kinds),
    }
    return {"terrain": " with ".join(name for name, has in parts.items() if has) or "flat"}


def missed_bounds(
    scores: Mapping[str, Any], limits: Mapping[str, float], minimums: Mapping[str, float]
) -> dict[str, float]:
    """The bounds that these scores miss, by name. A score of None misses any."""
    over = {n: most for n, most in limits.items() if scores[n] is None or not scores[n] <= most}
    return over | {
        n: low for n, low in minimums.items() if scores[n] is None or not scores[n] >= low
    }


def make_scoring_env(task: Task, config: RunSpec, backend: str) -> ArrayEnv:
    """Build the evaluation's envs, and at least one for each clip."""
    assert task.evaluation is not None
    num_envs = max(task.evaluation.num_envs, len(config.clips(task)))
    engine = config.engine_options(backend)
    return config.make_env(task, backend, num_envs, _SEED, config.threads, engine)
