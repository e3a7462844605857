"""Adding an engine, a task, an algorithm and a command from a package of one's own."""

import importlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import footfall_rl
from footfall_env_backends.conformance import CHECKS, Subject
from footfall_env_core import EngineOptions, InputError, load_task, make

ENTRY_POINTS = """
[footfall.backends]
plain = outside_package:Plain
staged = outside_package:Staged

[footfall.capabilities]
plain = outside_package:ABOUT
staged = outside_package:ABOUT

[footfall.bare_steps]
plain = outside_package:Bare

[footfall.algorithms]
my_ppo = outside_package:my_ppo

[footfall.tasks]
short-walk = outside_package:short_walk

[footfall.commands]
count = outside_package:count

[footfall.benchmarks]
count = outside_package:count
"""


@pytest.fixture(autouse=True)
def package(install):
    install(ENTRY_POINTS)
    return importlib.import_module("outside_package")


@pytest.mark.parametrize("name", ["plain", "staged"])
def test_an_adapter_runs_a_task(package, name, assert_listed_members):
    actions, options = np.zeros((2, 12)), EngineOptions(contact_capacity=9)
    with make("go2-walk", backend=name, num_envs=2, threads=1, engine=options) as env:
        adapter = package.built[-1]
        env.reset()
        assert_allclose(adapter.friction, env.records["friction"])
        env.records["push_w"][0, 2] = 3.0
        env.step(actions)
        assert env.records["qvel"][0, 2] > 2 > env.records["qvel"][1, 2]
        assert_allclose(env.records["body_pos_w"][:, 0], env.records["qpos"][:, :3])
        saved, continued = env.state_dict(), env.step(actions)
        env.load_state_dict(saved)
        assert_array_equal(env.step(actions).obs["critic"], continued.obs["critic"])
        assert env.diagnostics()["physics_mode"] == "eager (by hand)"
        assert "env_step.physics.outside" in env.perf.totals_ms()
    assert (adapter.closed, adapter.options.contact_capacity) == (True, 9)
    assert_listed_members("`EngineOptions`", adapter.options)
    assert_listed_members("`Scene`", adapter.scene)
    assert adapter.scene.no_load_speed is None
    assert_allclose(adapter.scene.standing_qpos[7:], adapter.scene.default_pose, atol=1e-6)


@pytest.mark.parametrize(
    ("setting", "feature"),
    [
        ({"physics.collisions": "all"}, "self-collision"),
        ({"physics.torque_speed_limit": True}, "torque-speed"),
    ],
)
def test_an_undeclared_feature_is_refused_by_name(make_env, setting, feature):
    with pytest.raises(InputError, match=feature):
        make_env(backend="plain", overrides=setting)


def test_the_conformance_checks_pass_and_fail_an_adapter():
    checks = {check.__name__: check for check in CHECKS}
    with Subject("plain") as subject:
        checks["check_a_written_state_reads_back"](subject)
        checks["check_a_push_adds_world_velocity"](subject)
        with pytest.raises(AssertionError):
            checks["check_kp"](subject)  # It ignores the gains.


@pytest.mark.slow
def test_an_adapter_is_timed_against_its_bare_step(footfall, capsys, monkeypatch, tmp_path):
    for folder in (tmp_path, Path(__file__).parent):  # Each case runs in a process of its own.
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    line = "bench runtime go2-walk --backend plain --num-envs 2 --threads 1 --repeats 3 --json"
    assert footfall(line.split()) == 0
    found = json.loads(capsys.readouterr().out)
    low, median, high = (found[f"bare_physics_ratio{part}"] for part in (".low", "", ".high"))
    assert 0 < low <= median <= high


def test_a_loss_is_given_its_batch_and_is_logged(package, capsys, assert_listed_members):
    small = {"num_envs": 4, "steps": 32, "threads": 1, "device": "cpu", "preset": "cpu"}
    overrides = {"learner.rollout_steps": 8, "runner.display": "log", "runner.evaluate": False}
    footfall_rl.train("short-walk", algo="my_ppo", backend="mujoco", overrides=overrides, **small)
    assert "my_loss=0.125" in capsys.readouterr().out
    learner, batch = package.batches[0]
    assert_allclose(batch.ratio.detach(), 1, atol=1e-3)
    for label in ("`BaseLearner`", "`OnPolicyLearner`", "`PpoLearner`"):
        assert_listed_members(label, learner)
    assert_listed_members("`Algorithm`", package.my_ppo)
    assert_listed_members("`Preset`", package.my_ppo.cpu)
    assert_listed_members("`LearnerSettings`", learner.settings)
    assert_listed_members("a loss's batch", batch)
    assert_listed_members("`Gaussian`", batch.policy)
    assert_listed_members("transitions", batch.transitions)


def test_a_task_loads_by_name_by_module_and_by_file(tmp_path):
    (tmp_path / "mine.py").write_text("from outside_package import short_walk\n")
    for name in ("short-walk", "outside_package:short_walk", f"{tmp_path}/mine.py:short_walk"):
        assert load_task(name).episode_s == 1.0


def test_a_command_gets_its_arguments_and_gives_the_exit_status(footfall):
    assert footfall(["count", "a", "b", "c"]) == 3
    assert footfall(["bench", "count", "a", "b", "c", "d"]) == 4
