import dataclasses
import json
import tomllib

import pytest

from footfall_env_core import Task, load_task
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.task import Actions, Evaluation
from footfall_env_core.term import Event, Metric, Observation, Reward, Termination
from footfall_env_core.terms import costs, observations, randomisation, terminations

SMALL_TERRAIN = {"terrain.levels": 1, "terrain.tile_size": 2.0}


def layout(env):
    return {group: list(terms.items()) for group, terms in env.spec.observations.items()}


@pytest.mark.parametrize("suffix", ["", "-rough"])
@pytest.mark.parametrize(
    ("name", "robot", "joints", "feet"),
    [
        ("walk", "go2", 12, 4),
        ("go1-walk", "go1", 12, 4),
        ("go2-walk", "go2", 12, 4),
        ("g1-walk", "g1", 29, 2),
    ],
)
def test_a_walk_keeps_its_observations(make_env, name, robot, joints, feet, suffix):
    env = make_env(name + suffix, num_envs=1, overrides=SMALL_TERRAIN)
    seen = [("ang_vel", 3), ("gravity", 3), ("joint_offsets", joints), ("joint_vel", joints)]
    seen += [("last_action", joints), ("command", 3), ("clock", 2)]
    hidden = [("lin_vel", 3), ("base_height", 1), ("foot_height", feet), ("foot_contact", feet)]
    hidden += [("dynamics", 3)]
    scan = [("height_scan", 35)] if suffix else []
    assert layout(env) == {"actor": seen + scan, "critic": seen + hidden + scan}
    assert (env.task.robot, env.num_actions) == (robot, joints)
    assert env.reset()["critic"].shape == (1, env.spec.width("critic"))


def test_tracking_keeps_its_observations(make_env, standing_clip):
    env = make_env("g1-track", num_envs=1, overrides=standing_clip)
    seen = [("reference_joint_pos", 29), ("reference_joint_vel", 29), ("anchor_position", 3)]
    seen += [("anchor_orientation", 6), ("lin_vel", 3), ("ang_vel", 3), ("joint_offsets", 29)]
    seen += [("joint_vel", 29), ("last_action", 29)]
    assert layout(env) == {"actor": seen, "critic": [*seen, ("body_poses", 126)]}
    assert env.reset()["actor"].shape == (1, 160)
    assert [clip.frames for clip in env.motion.clips] == [8]
    assert env.motion.reference.qpos.shape == (8, 36)
    assert (env.task.motion.anchor, len(env.task.motion.bodies)) == ("torso_link", 14)


def test_tasks_from_outside(install, tmp_path):
    install("[footfall.tasks]\nshort-walk = outside_package:short_walk\n")
    (tmp_path / "mine.py").write_text("from outside_package import short_walk\n")
    for name in ("short-walk", "outside_package:short_walk", f"{tmp_path}/mine.py:short_walk"):
        assert load_task(name).episode_s == 1.0


def test_a_task_with_every_field():
    start = Event(randomisation.scatter_start, "reset")
    fell, lift = Termination(terminations.fell), Metric(costs.foot_lift)
    fields = {
        "robot": "go1",
        "motion": None,
        "terrain": Terrain(0.8),
        "physics": Physics(0.01),
        "episode_s": 3.0,
        "actions": Actions(0.3, True, 2),
        "events": {"start": start},
        "randomisation": {"gains": Event(randomisation.gains, "startup", scale=(0.9, 1.1))},
        "observations": {"gravity": Observation(observations.gravity)},
        "noise_scale": 0.5,
        "rewards": {"tilt": Reward(costs.tilt, -1.0)},
        "reward_floor": -1.0,
        "terminations": {"fell": fell},
        "metrics": {"lift": lift},
        "evaluation": Evaluation({"again": start}, {}, {}, lift, Terrain(0.6), 4, 2.0),
        "training": {"all": {"seed": 1}},
    }
    task = Task(**fields)
    assert {name: getattr(task, name) for name in fields} == fields
    names = [term.function.__name__ for term in task.terms()]
    assert names == ["scatter_start", "gains", "gravity", "tilt", "fell", "foot_lift"]
    scored = task.for_evaluation()
    assert (scored.episode_s, scored.noise_scale, scored.actions.max_delay_steps) == (2.0, 0, 0)
    assert (scored.physics.dt, scored.terrain.friction) == (0.005, 0.6)
    assert (list(scored.events), list(scored.metrics)) == (["start", "again"], ["completed"])
    assert not scored.randomisation["gains"].enabled
    assert dataclasses.replace(task, episode_s=1.0).rewards == task.rewards


def test_the_defaults_of_a_task():
    task = Task(robot="go2", observations={}, rewards={})
    assert (task.terrain, task.physics, task.actions) == (Terrain(), Physics(), Actions())
    assert (task.episode_s, task.noise_scale) == (20.0, 1.0)
    assert (task.motion, task.reward_floor, task.evaluation) == (None, None, None)
    assert task.events == task.randomisation == task.terminations == task.metrics == {}
    assert task.training == {}


def test_training_reads_as_plain_dicts():
    training = load_task("go2-walk").training
    assert isinstance(training, dict)
    assert isinstance(training["cpu.ppo"], dict)
    assert training["cpu.ppo"]["steps"] > 0
    assert json.loads(json.dumps(training)).keys() == training.keys()
    assert load_task("g1-walk-rough").training["cpu.ppo"]["learner.gamma"] < 1
    assert load_task("g1-track").training.get("gpu", {})["algo"] == "flash_sac"
    training["cpu.ppo"]["steps"] = -1
    assert load_task("go2-walk").training["cpu.ppo"]["steps"] > 0


@pytest.mark.parametrize(
    ("edit", "keeps_the_rest"),
    [
        ('task.training["cpu.ppo"]["steps"] = 7680', True),
        ('task.training["cpu.ppo"] = task.training["cpu.ppo"] | {"steps": 7680}', True),
        ('task.training["cpu.ppo"] |= {"steps": 7680}', True),
        ('task.training = task.training | {"cpu.ppo": {"steps": 7680}}', False),
        ('task.training = {"all": {"steps": 1}, "cpu": {"steps": 7680}}', False),
    ],
)
def test_edits_to_training_reach_the_run(
    footfall, tmp_path, capsys, monkeypatch, edit, keeps_the_rest
):
    monkeypatch.syspath_prepend(tmp_path)
    lines = ["def mine():", 'task = load_task("go2-walk")', edit, "return task"]
    path = tmp_path / "edited.py"
    path.write_text("from footfall_env_core import load_task\n" + "\n    ".join(lines))
    assert footfall(["train", f"{path}:mine", "--preset", "cpu", "--print-config"]) == 0
    config = tomllib.loads(capsys.readouterr().out)
    inherited = load_task("go2-walk").training["cpu.ppo"]["learner.gamma"]
    assert config["steps"] == 7680
    assert (config["learner"]["gamma"] == inherited) == keeps_the_rest
