"""A run that would train or be scored wrongly is mended or refused at launch."""

import json
import tomllib

import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import load_task, mirror
from footfall_env_core.errors import InputError
from footfall_env_core.term import Event, Hook, Metric, Reward, state
from footfall_env_core.terms import curricula
from footfall_rl.resolve import Request, read_settings
from footfall_rl.resolve.checks.symmetry import check_symmetry
from footfall_rl.runs.evaluation import score_policy
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import TrainedPolicy


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 1, 0.1
    return task


def train(task, run, **overrides):
    return footfall_rl.train(task, num_envs=2, steps=4, run_dir=run.folder, overrides=overrides)


def test_a_run_on_stairs_steps_finely_and_is_scored_on_them(task, new_run, capsys):
    flat, stairs, repeated = new_run(), new_run(), new_run()
    rough = {"env.terrain.kinds": "stairs,obstacles", "env.terrain.levels": 1}
    assert train(task, flat).summary["evaluation"]["terrain"] == "flat"
    train(task, stairs, **rough)
    footfall_rl.train(config=flat.folder / "config.toml", run_dir=repeated.folder, overrides=rough)
    for run in (stairs, repeated):
        config = tomllib.loads((run.folder / "config.toml").read_text())
        assert config["env"]["physics"]["dt"] == 0.005
        assert run.summary["evaluation"]["terrain"] == "stairs,obstacles"
    capsys.readouterr()
    assert main(["eval", str(flat.folder), str(stairs.folder)]) == 0
    assert ["terrain", "flat", "stairs,obstacles"] in map(
        str.split, capsys.readouterr().out.split("\n")
    )
    for terrain in ("flat", "rough"):
        assert main(["eval", str(stairs.folder), "--terrain", terrain, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)[0]["terrain"] == terrain


@pytest.mark.parametrize(("least", "passes"), [(0.0, True), (1e6, False)])
def test_a_score_can_have_a_minimum(task, least, passes):
    task.evaluation.limits, task.evaluation.minimums = {"fall_rate": 0.0}, {"mean_return": least}
    config = read_settings(Request(task))
    assert score_policy(config, "mujoco", lambda _: lambda obs: 0 * obs[:, :12])["walks"] is passes


@state("home", 2, reset=None)
def remember_home(env):
    env.home[:] = env.qpos[:2]


def from_home(env):
    return abs(env.qpos[0] - env.home[0])


def test_an_evaluation_that_drops_a_rewards_state_is_refused_by_name(task, run):
    task.events["start"] = Event(remember_home, on="reset")
    task.rewards["home"] = Reward(from_home, -1.0)
    message = r"evaluation leaves out remember_home .* env\.home, and from_home"
    with pytest.raises(InputError, match=message):
        train(task, run)
    assert not run.folder.exists()


def test_an_evaluation_that_cannot_run_is_refused_before_training(run):
    task = load_task("go2-walk")
    task.evaluation.metrics["home"] = Metric(from_home)
    with pytest.raises(InputError, match=r"(?s)evaluation cannot run: the term 'metric/home'"):
        train(task, run)
    assert not run.folder.exists()


def test_a_gait_that_symmetry_forbids_is_refused_with_what_would_work(task, run):
    def check(offsets, **values):
        task.rewards["gait"].parameters["offsets"] = np.array(offsets)
        check_symmetry(read_settings(Request(task, values)))

    pronk, pace, gallop = (0, 0, 0, 0), (0, 0.5, 0, 0.5), (0, 0.1, 0.5, 0.6)
    check(pace)
    check(gallop, **{"learner.symmetry": False})
    with pytest.raises(InputError, match=r"--learner\.symmetry false\.$"):
        check(gallop)
    with pytest.raises(InputError, match=r"symmetry false, or .* mirror\.signs\(1, 1\)"):
        check(pronk)
    with pytest.raises(InputError, match="symmetry false"):
        train(task, run)
    task.observations["clock"].mirror = mirror.signs(1, 1)
    check(pronk)


def test_a_policy_knows_how_far_its_curriculum_had_come(task, run):
    task.events["command"].parameters["limits"] = (2.5, 1.0, 1.5)
    task.hooks["commands"] = Hook(curricula.widen_commands, first_share=0.2)
    policy = TrainedPolicy.of_run(train(task, run).path)
    assert policy.task.events["command"].parameters["limits"] == pytest.approx((0.5, 0.2, 0.3))
    assert RunFolder(run.folder).load_config().env.events["command"].parameters["limits"][0] == 2.5
