import json
import shutil
import tomllib
from pathlib import Path

import pytest

from footfall_console.cli import main
from footfall_env_core import registry
from footfall_env_core.robots import load_robot

SHORT_EVALUATION = """
from footfall_env_core import load_task

def short():
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 0.1
    return task

def own_robot():
    task = short()
    task.robot = {robot!r}
    return task

def colliding_on_cpu():
    task = load_task("walk")
    task.training["gpu"] = {{"env.physics.collisions": "feet"}}
    task.training["cpu"] = {{"env.physics.collisions": "ground"}}
    return task
"""


def engine_of(run):
    return tomllib.loads((run.folder / "config.toml").read_text())["backend"]


@pytest.fixture
def tasks(tmp_path):
    (tmp_path / "tasks.py").write_text(SHORT_EVALUATION.format(robot=str(tmp_path / "go2.toml")))
    return tmp_path / "tasks.py"


@pytest.fixture
def edited_go2(tmp_path):
    def edit(old, new):
        model = Path(load_robot("go2").model)
        (tmp_path / "go2.xml").write_text(model.read_text().replace(old, new))
        return shutil.copy(model.with_suffix(".toml"), tmp_path)

    return edit


def test_lockstep_trains_and_mujoco_judges(run, tasks, capsys):
    assert run.train("--steps", 48, "--runner.evaluate", "true", task=f"{tasks}:short") == 0
    assert (engine_of(run), run.summary["evaluation"]["backend"]) == ("lockstep", "mujoco")
    assert "| lockstep" in capsys.readouterr().out
    for flags, engine in (([], "mujoco"), (["--backend", "lockstep"], "lockstep")):
        assert main(["eval", str(run.folder), "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)[0]["backend"] == engine


def test_a_scene_that_lockstep_refuses_goes_to_mujoco_with_the_reason(new_run, edited_go2, capsys):
    robot = edited_go2('<body name="base_link"', '<body name="base_link" gravcomp="0.1"')
    flags = ("--steps", 48, "--robot", robot)
    assert (run := new_run()).train(*flags, task="walk") == 0
    assert engine_of(run) == "mujoco"
    assert "Lockstep does not support gravity compensation" in capsys.readouterr().out
    assert new_run().train(*flags, "--backend", "lockstep", task="walk") == 2
    assert "Lockstep does not support gravity compensation" in capsys.readouterr().err


def test_commands_over_every_engine_leave_out_lockstep_where_it_refuses(
    run, tasks, edited_go2, capfd, monkeypatch
):
    monkeypatch.setattr(registry, "installed_backends", lambda: ["mujoco", "lockstep"])
    edited_go2('<body name="base_link"', '<body name="base_link" gravcomp="0.1"')
    task, note = f"{tasks}:own_robot", "Leaving out lockstep: Lockstep does not support gravity"
    assert run.train("--steps", 48, task=task) == 0
    capfd.readouterr()

    assert main(["eval", str(run.folder), "--backend", "all", "--json"]) == 0
    out, err = capfd.readouterr()
    assert [scores["backend"] for scores in json.loads(out)] == ["mujoco"]
    assert note in err

    assert main(["doctor", "--warm", "--task", task, "--num-envs", "2", "--json"]) == 0
    out, err = capfd.readouterr()
    assert [entry["backend"] for entry in json.loads(out)["warmed"]] == ["mujoco"]
    assert note in err


@pytest.mark.parametrize(("preset", "engine"), [("auto", "mujoco"), ("gpu", "lockstep")])
@pytest.mark.filterwarnings("ignore:task.training")
def test_the_choice_follows_the_presets_scene(run, tasks, edited_go2, preset, engine):
    robot = edited_go2('<geom name="head"', '<geom name="head" gap="0.01"')
    flags = ("--steps", 48, "--robot", robot, "--preset", preset)
    assert run.train(*flags, task=f"{tasks}:colliding_on_cpu") == 0
    assert engine_of(run) == engine


@pytest.mark.parametrize("flags", [(), ("--backend", "auto")])
def test_a_resumed_run_keeps_its_engine(run, flags):
    assert run.train("--steps", 48, "--backend", "mujoco") == 0
    assert run.resume("--steps", 96, *flags) == 0
    assert engine_of(run) == "mujoco"
