"""Training from Python, and using the run."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import footfall_rl
from footfall_env_core import InputError, load_task

SMALL = {"backend": "mujoco", "num_envs": 4, "threads": 1, "device": "cpu", "preset": "cpu"}
QUIET = {"runner.display": "off", "runner.evaluate": False}
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def run():
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s, task.evaluation.settle_s = 4, 0.2, 0.1
    overrides = QUIET | {"learner.rollout_steps": 8}
    return footfall_rl.train(task, algo="ppo", steps=64, seed=1, overrides=overrides, **SMALL)


def test_the_run_folder(run):
    assert (run.summary["status"], run.summary["env_steps"]) == ("completed", 64)
    assert json.loads((run.path / "summary.json").read_text()) == run.summary
    assert footfall_rl.Run(run.path).summary["wall_time_s"] > 0
    files = {"config.toml", "checkpoints", "snapshot.json", "scene.xml"}
    assert files <= {file.name for file in Path(run).iterdir()}


def test_the_scores_are_those_that_eval_prints(run, footfall, capsys):
    scores = run.evaluate()
    capsys.readouterr()
    assert footfall(["eval", str(run.path), "--threads", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [scores]
    assert {"velocity_error", "yaw_rate_error", "foot_lift", "mean_return"} <= scores.keys()
    expected = {"backend": "mujoco", "terrain": "flat", "fall_rate": 0, "walks": False}
    assert expected.items() <= scores.items()
    times = dict.fromkeys(("first_s", "median_s", "last_s"))
    assert scores["failures"]["fell"] == {"share": 0} | times


def test_a_policy_takes_a_dictionary_an_array_or_a_row(run, make_env):
    policy, env = footfall_rl.load_policy(run), make_env()
    obs = env.reset()
    actions = policy(obs)
    policy.reset([0])
    assert (actions.shape, policy.spec.observations) == ((2, 12), env.spec.observations)
    assert_allclose(policy(obs["actor"]), actions)
    assert_allclose(policy(obs["actor"][1]), actions[1], atol=1e-6)


def test_the_included_policy_follows_a_command(make_env):
    policy, env = footfall_rl.load_policy("go2-walk"), make_env()
    obs, speeds = env.reset(), []
    for _ in range(100):
        env.records["command"][:] = (0.5, 0.0, 0.0)
        obs = env.step(policy(obs)).obs
        speeds.append(env.records["lin_vel_b"][:, 0].mean())
    assert np.mean(speeds[50:]) == pytest.approx(0.5, abs=0.15)


def test_a_run_resumes(run):
    resumed = footfall_rl.train(resume=run, steps=96)
    assert (resumed.path, resumed.summary["env_steps"]) == (run.path, 96)


def test_a_mistyped_setting_is_refused():
    with pytest.raises(InputError, match="gama"):
        footfall_rl.train("go2-walk", overrides={"learner.gama": 0.9})


def test_an_algorithm_of_one_s_own_with_memory():
    algo = f"{EXAMPLES}/recurrent_a2c.py:recurrent_a2c"
    run = footfall_rl.train("go2-walk", algo=algo, steps=48, overrides=QUIET, **SMALL)
    policy, obs = footfall_rl.load_policy(run), np.ones((2, 47))
    first = policy(obs)
    policy.reset(np.array([True, False]))
    assert (policy(obs) == first).all(axis=1).tolist() == [True, False]
