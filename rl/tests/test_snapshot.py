"""A run is the task that it trained on, whatever happens to its sources."""

import json
import shutil
import tomllib

import pytest

from footfall_console.cli import main
from footfall_env_core import robots, settings
from footfall_env_core.scene import build_scene
from footfall_env_core.tasks import walk
from footfall_env_core.term import Reward
from footfall_env_core.terms import costs, terminations
from footfall_rl.machine import torch_loading
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.snapshot import user_files
from footfall_rl.runs.snapshot.capture import capture_task

TASK = """
import json
from pathlib import Path

import helper
from footfall_env_core import load_task
from footfall_env_core.term import Reward

HERE = Path(__file__).parent

def mine():
    task = load_task("go2-walk")
    task.rewards["wobble"].weight = -0.5
    weight = json.loads({data}.read_text())
    task.rewards["constant"] = Reward(lambda env: helper.constant(), weight)
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 0.1
    return task
"""
ALGORITHM = """
from pathlib import Path
from helper import PPO

mine = PPO.variant(learner=PPO.learner, summary=Path(__file__).with_name("summary.txt").read_text())
"""
HELPER = "def constant(): return {}"


def write_task(folder, data='(HERE / ("w" + str(1) + ".json"))'):
    folder.mkdir(parents=True)
    (folder / "task.py").write_text(TASK.format(data=data))
    (folder / "helper.py").write_text(HELPER.format(0.25))
    (folder / "w1.json").write_text("2.0")
    return f"{folder / 'task.py'}:mine"


@pytest.fixture(autouse=True)
def plain_terms(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")


@pytest.fixture
def change_built_ins(monkeypatch, tmp_path):
    original = walk.walk

    def changed(robot):
        task = original(robot)
        del task.rewards["wobble"]
        task.rewards["tilt"] = Reward(costs.bounce, -5.0)
        task.rewards["new"] = Reward(costs.foot_lift, 9.0)
        task.rewards["gait"].parameters["offsets"] = lambda scene: [0.0] * 4
        task.evaluation.terminations["fell"].parameters["tilt_deg"] = 1.0
        return task

    def change():
        folder = shutil.copytree(robots._FOLDER, tmp_path / "robots")
        for suffix in (".toml", ".xml"):
            shutil.copyfile(folder / f"go1{suffix}", folder / f"go2{suffix}")
        monkeypatch.setattr(robots, "_FOLDER", folder)
        monkeypatch.setattr(walk, "walk", changed)
        monkeypatch.setattr(terminations.fell, "__defaults__", (2.0, 0.99))

    return change


def as_first_release(run):
    """That release kept flat settings and the user's modules, and nothing else of the task."""
    (run.folder / "snapshot.json").unlink()
    shutil.rmtree(run.folder / "robot")
    config = run.folder / "config.toml"
    config.write_text(config.read_text().replace("format_version = 2", "format_version = 1"))


def scores(run, capsys):
    capsys.readouterr()
    assert main(["eval", str(run.folder), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_a_run_outlives_its_files_and_changes_to_the_built_ins(
    version, new_run, tmp_path, change_built_ins, capsys, assert_equal_states
):
    straight, stopped, repeated = new_run(), new_run(), new_run()
    task = write_task(tmp_path / "mine")
    assert straight.train("--steps", 96, "--schedule-steps", 48, task=task) == 0
    assert stopped.train("--steps", 48, task=task) == 0
    expected = scores(straight, capsys)
    if version == 1:
        as_first_release(stopped)
        del expected[0]["foot_lift"]  # That release did not score it.
    shutil.rmtree(tmp_path / "mine")
    change_built_ins()
    stopped.folder = stopped.folder.rename(tmp_path / "moved")

    assert stopped.resume("--steps", 96, "--learner.actor-hidden", "16", "--trust") == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])
    assert stopped.scalars["reward/constant"][-1] == pytest.approx(2.0 * 0.25)
    assert scores(stopped, capsys) == expected

    config = str(stopped.folder / "config.toml")
    assert main(["train", "--config", config, "--run-dir", str(repeated.folder)]) == 0
    shutil.rmtree(stopped.folder)
    assert_equal_states(straight.checkpoint["learner"], repeated.checkpoint["learner"])
    assert scores(repeated, capsys) == expected
    stored = tomllib.loads((repeated.folder / "config.toml").read_text())
    assert (stored["task"], stored["env"]["robot"]) == (task, "go2")


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_of_a_built_in_task_keeps_its_terms_and_its_robot(version, run, change_built_ins):
    assert run.train("--steps", 16) == 0
    before = RunFolder(run.folder).load_config().env
    if version == 1:
        as_first_release(run)
        del before.evaluation.metrics["foot_lift"]  # That release did not score it.
        before.evaluation.own_rough_ground, before.evaluation.terrain.ramps = False, True
    change_built_ins()
    task = RunFolder(run.folder).load_config().env
    assert [term.function for term in task.terms()] == [term.function for term in before.terms()]
    assert settings.flatten(task.evaluation) == settings.flatten(before.evaluation)
    scene = build_scene(robots.load_robot(task.robot), task.physics)
    assert scene.xml == (run.folder / "scene.xml").read_text()


def test_an_edit_during_start_up_reaches_neither_the_run_nor_its_copy(run, tmp_path, monkeypatch):
    task, helper = write_task(tmp_path / "mine"), tmp_path / "mine" / "helper.py"
    monkeypatch.setattr(torch_loading, "load_torch", lambda: helper.write_text(HELPER.format(0.75)))
    assert run.train("--steps", 48, task=task) == 0
    assert helper.read_text() == HELPER.format(0.75)
    assert (run.folder / "task" / "helper.py").read_text() == HELPER.format(0.25)
    assert run.scalars["reward/constant"][-1] == pytest.approx(2.0 * 0.25)


@pytest.mark.slow
def test_a_restarted_collector_runs_the_copy(run, tmp_path):
    run.start("--mode", "async", task=write_task(tmp_path / "mine"))
    collector = run.collector()
    (tmp_path / "mine" / "helper.py").write_text(HELPER.format(0.75))
    run.wait_for("steps/s")
    collector.kill()
    run.wait_for("Restarting it")
    logged = len(run.scalars.get("reward/constant", ()))
    run.wait_until(lambda: len(run.scalars.get("reward/constant", ())) > logged + 2)
    run.processes[-1].terminate()
    assert run.processes[-1].wait(30) == 130
    assert {round(value, 3) for value in run.scalars["reward/constant"]} == {2.0 * 0.25}


def test_a_run_keeps_its_algorithm(run, new_run, tmp_path):
    folder, tuned = tmp_path / "mine", new_run()
    folder.mkdir()
    (folder / "algo.py").write_text(ALGORITHM)
    (folder / "helper.py").write_text("from footfall_rl.algorithms.ppo import PPO")
    (folder / "summary.txt").write_text("Mine.")
    algo = f"{folder / 'algo.py'}:mine"
    assert run.train("--steps", 16, algo=algo) == 0
    shutil.rmtree(folder)
    assert run.resume("--steps", 24, "--algo", algo) == 0
    flags = ["--num-envs=8", "--steps=8", "--threads=1", "--runner.evaluate=false"]
    places = [f"--init={run.folder}", f"--run-dir={tuned.folder}"]
    assert main(["train", "go2-walk", *flags, *places]) == 0
    shutil.rmtree(run.folder)
    assert tuned.resume("--steps", 16) == 0
    assert tomllib.loads((tuned.folder / "config.toml").read_text())["algo"] == algo


def test_only_what_the_task_needs_is_copied(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    task = write_task(folder, data='(HERE.parent / "shared" / "w.json")')
    needed = ["home/later.py", "home/table.h5", "home/maps/a.png", "shared/w.json", "home/big.bin"]
    others = ["home/diary.txt", "home/other.py", "home/.git/HEAD", "home/runs/a/checkpoints/x.pt"]
    for path in (tmp_path / name for name in needed + others):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("1" * (5000 if "big" in path.name else 1))
    with (folder / "helper.py").open("a") as file:
        file.write("\ndef f():\n import later\n return 'table.h5', 'maps', 'runs', '.', 'big.bin'")
    monkeypatch.setattr(user_files, "_MOST_BYTES", 4000)
    _, snapshot = capture_task(task)
    expected = {f"task/{name}" for name in (*needed, "home/task.py", "home/helper.py")}
    assert set(snapshot.files) == expected
    assert snapshot.files["task/home/big.bin"] == folder / "big.bin"
    assert ["big.bin is too large to copy" in text for text in snapshot.warnings] == [True]


def test_data_that_the_copy_cannot_stand_in_for_is_named(run, tmp_path, capsys):
    data = tmp_path / "mine" / "w1.json"
    assert run.train("--steps", 16, task=write_task(data.parent, f"Path({str(data)!r})")) == 0
    assert f"{data} is opened by a path that does not start from" in capsys.readouterr().out


def test_a_file_that_was_missed_refuses_the_launch(run, tmp_path, capsys):
    task = write_task(tmp_path / "mine", '((HERE / ".seen").stat() and HERE / "w1.json")')
    (tmp_path / "mine" / ".seen").touch()
    assert run.train(task=task) == 2
    assert str(tmp_path / "mine" / ".seen") in capsys.readouterr().err
    assert not run.folder.exists()


def test_a_term_that_the_copy_builds_differently_is_refused(run, tmp_path, capsys):
    task = write_task(tmp_path / "mine")
    (tmp_path / "mine" / ".flag").touch()
    (tmp_path / "mine" / "helper.py").write_text(
        "import os\nK = 1.0 * os.path.exists(os.path.dirname(__file__) + '/.flag')\n"
        + HELPER.format("K")
    )
    assert run.train("--steps", 16, task=task) == 2
    assert "rewards.constant came out differently" in capsys.readouterr().err


def test_a_run_without_its_snapshot_is_refused(run, capsys):
    run.train("--steps", 16)
    (run.folder / "snapshot.json").unlink()
    assert run.resume("--steps", 32) == 2
    assert "has lost its snapshot.json" in capsys.readouterr().err
