"""Users' own robots and tasks, through the command line."""

import shutil
from pathlib import Path

import pytest

from footfall_console.cli import main
from footfall_env_core.robots import load_robot

TASK = """
from footfall_env_core import load_task
from footfall_env_core.term import Reward

def constant(env):
    return 0.25

def mine():
    task = load_task("go2-walk")
    task.rewards["constant"] = Reward(constant, weight=2.0)
    return task
"""


def test_a_run_keeps_its_own_robot(new_run, tmp_path, assert_equal_states, capsys):
    mine, model = tmp_path / "mine", Path(load_robot("go1").model)
    mine.mkdir()
    shutil.copy(model, mine / "body.xml")
    shutil.copy(model.with_suffix(".toml"), mine / "robot.toml")
    floor = '<worldbody><geom type="plane" size="0 0 1"/></worldbody>'
    (mine / "go1.xml").write_text(f'<mujoco><include file="body.xml"/>{floor}</mujoco>')
    straight, stopped = new_run(), new_run()
    flags = ("--robot", mine / "robot.toml", "--schedule-steps", 192)
    assert straight.train("--steps", 192, *flags, task="walk") == 0
    assert stopped.train("--steps", 96, *flags, task="walk") == 0
    shutil.rmtree(mine)
    assert stopped.resume("--steps", 192) == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])
    assert "FR_hip_joint" in (stopped.folder / "scene.xml").read_text()


@pytest.mark.slow
def test_a_task_in_a_package_trains_in_async_mode(run, tmp_path, monkeypatch):
    (tmp_path / "my_lab").mkdir()
    (tmp_path / "my_lab" / "tasks.py").write_text(TASK)
    monkeypatch.syspath_prepend(tmp_path)
    assert run.train("--steps", 96, "--mode", "async", task="my_lab.tasks:mine") == 0
    assert run.scalars["reward/constant"][-1] == pytest.approx(2.0 * 0.25)


def test_a_task_that_cannot_be_imported_is_named(capsys):
    assert main(["train", "my_lab.nowhere:mine"]) == 2
    assert "cannot import the task my_lab.nowhere:mine" in capsys.readouterr().err
