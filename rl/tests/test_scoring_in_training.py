"""Logs and scores that fall on the same steps for every seed, and the best checkpoint."""

import json

import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task
from footfall_env_core.system.event_files import read_scalars
from footfall_env_core.term import Metric
from footfall_rl.runs.checkpoints import load_newest
from footfall_rl.training.milestones import Milestones

SMALL = {
    "learner.rollout_steps": 6,
    "learner.actor_hidden": [16],
    "learner.critic_hidden": [16],
    "runner.score_interval_steps": 96,
    "runner.score_envs": 4,
    "runner.keep_checkpoints": 2,
    "runner.display": "off",
}


def one(env):
    return 1.0


def train(folder, steps=384, seed=0, **overrides):
    task = load_task("go2-walk")
    task.episode_s, rules = 0.2, task.evaluation
    rules.num_envs, rules.duration_s, rules.settle_s = 4, 0.3, 0.1
    rules.metrics["steps"] = Metric(one, per_episode="sum")
    options = {"algo": "ppo", "num_envs": 8, "threads": 1, "schedule_steps": 384, "device": "cpu"}
    return footfall_rl.train(
        task, steps=steps, seed=seed, run_dir=folder, overrides=SMALL | overrides, **options
    )


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return train(tmp_path_factory.mktemp("scored") / "run")


def logged(run, tag):
    return {point.step: point.value for point in read_scalars(run.path)[tag]}


def test_every_seed_logs_and_scores_at_the_same_steps(scored, tmp_path):
    other = train(tmp_path / "run", seed=1, **{"runner.log_interval_s": 1e-6})
    assert list(logged(scored, "score/mean_return")) == [96, 192, 288, 384]
    for tag in ("score/mean_return", "reward/gait", "train/value_loss"):
        assert logged(other, tag).keys() == logged(scored, tag).keys()
        assert logged(other, tag) != logged(scored, tag)


def test_scoring_does_not_change_what_is_learned(scored, tmp_path, assert_equal_states):
    plain = train(tmp_path / "run", **{"runner.score_envs": 0})
    assert not any(tag.startswith("score/") for tag in read_scalars(plain.path))
    assert_equal_states(
        *(load_newest(r.path / "checkpoints")[1]["learner"] for r in (scored, plain))
    )


def test_scores_that_are_asked_for_come_without_a_final_evaluation(scored, tmp_path):
    run = train(tmp_path / "run", **{"runner.evaluate": False})
    assert logged(run, "score/mean_return") == logged(scored, "score/mean_return")
    assert "evaluation" not in run.summary


def test_a_resumed_run_has_the_same_scores(scored, tmp_path):
    resumed = footfall_rl.train(resume=train(tmp_path / "run", steps=192), steps=384)
    assert logged(resumed, "score/mean_return") == logged(scored, "score/mean_return")


def test_the_best_checkpoint_is_kept_and_can_be_named(scored, capsys):
    returns = logged(scored, "score/mean_return")
    best = max(returns, key=returns.get)
    assert scored.summary["best"]["checkpoint"] == best
    assert main(["eval", str(scored.path), "--checkpoint", "all", "--json"]) == 0
    results = {each["checkpoint"]: each for each in json.loads(capsys.readouterr().out)}
    assert list(results) == sorted({best, 288, 384})
    assert main(["eval", str(scored.path), "--checkpoint", "best", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [results[best]]
    assert scored.evaluate(checkpoint="best") == results[best]


def test_a_checkpoint_that_cannot_be_meant_is_refused(scored, capsys):
    assert main(["export", str(scored.path), "--checkpoint", "all"]) == 2
    assert "env steps, or best, and not 'all'" in capsys.readouterr().err
    with pytest.raises(InputError, match="cannot be 'all'"):
        scored.evaluate(checkpoint="all")
    with pytest.raises(InputError, match="names no best checkpoint"):
        footfall_rl.load_policy("go2-walk", checkpoint="best")


def test_a_score_for_each_episode_counts_its_first_steps_too(scored):
    assert scored.summary["evaluation"]["fall_rate"] == 0
    assert scored.summary["evaluation"]["steps"] == 15


def test_milestones_thin_out_past_their_horizon():
    passed = Milestones(100, 4, thin_out=True).passed
    steps = [step for step in range(1, 401) if passed(step) > passed(step - 1)]
    assert steps == [25, 50, 75, 100, 125, 150, 175, 200, 250, 300, 350, 400]
