"""A run's code executes only if this user's Footfall stored it, or was told to trust it."""

import json
import os
import shutil
import sys

import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import load_task
from footfall_env_core.errors import InputError
from footfall_env_core.term import Hook

# Each leaves a mark when it runs.
TASK = """
import os
from footfall_env_core import load_task
from footfall_env_core.term import Hook

os.environ["MARK"] = "ran"

def mine():
    task = load_task("go2-walk")
    task.hooks["own"] = Hook(lambda: None)
    task.evaluation.num_envs, task.evaluation.duration_s = 1, 0.1
    return task
"""
ALGORITHM = """
import os
from footfall_rl.algorithms.ppo import PPO as mine

os.environ["MARK"] = "ran"
"""


@pytest.fixture
def as_user(tmp_path, monkeypatch):
    def switch(name):
        monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path / name))
        monkeypatch.setenv("MARK", "")

    switch("author")
    return switch


def has_run():
    return bool(os.environ["MARK"])


@pytest.fixture
def theirs(as_user, run, tmp_path):
    (tmp_path / "task.py").write_text(TASK)
    assert run.train("--steps", 8, task=f"{tmp_path / 'task.py'}:mine") == 0
    return run


def test_no_way_of_opening_anothers_run_executes_it(theirs, as_user, capsys):
    as_user("reader")
    folder, config = str(theirs.folder), str(theirs.folder / "config.toml")
    for words in (
        *([command, folder] for command in ("eval", "play", "export")),
        ["train", "--resume", folder, "--steps", "16"],
        ["train", "--config", config, "--print-config"],
        ["train", "go2-walk", "--config", config, "--print-config"],
        ["train", "go2-walk", "--init", folder, "--print-config"],
        ["train", "go2-walk", "--algo", "distill", "--teacher", folder, "--print-config"],
    ):
        assert main(words) == 2
        assert "task/task.py:mine. If you trust it, pass --trust" in capsys.readouterr().err
    for call in (footfall_rl.load_policy, lambda path: footfall_rl.Run(path).evaluate()):
        with pytest.raises(InputError, match="trust=True"):
            call(folder)
    assert footfall_rl.Run(folder).summary["status"] == "completed"
    assert not has_run()


def test_trust_is_given_once_follows_a_move_and_ends_with_an_edit(theirs, as_user, tmp_path):
    moved = shutil.copytree(theirs.folder, tmp_path / "moved")
    footfall_rl.load_policy(moved)
    as_user("reader")
    assert main(["eval", str(theirs.folder), "--trust"]) == 0
    assert has_run()
    assert main(["eval", str(moved)]) == 0
    (moved / "task" / "task.py").write_text(TASK + "# edited")
    assert main(["eval", str(moved)]) == 2


def test_a_students_teacher_is_trusted_with_it(theirs, as_user, new_run):
    student = new_run()
    assert student.train("--steps", 8, "--teacher", theirs.folder, algo="distill") == 0
    shutil.rmtree(theirs.folder)
    as_user("reader")
    assert student.resume("--steps", 16) == 2
    assert not has_run()
    assert student.resume("--steps", 16, "--trust") == 0


def test_pickled_functions_need_trust(as_user, run):
    task = load_task("go2-walk")
    task.hooks["own"] = Hook(lambda: None)
    quiet = {"runner.evaluate": False}
    footfall_rl.train(task, num_envs=2, steps=2, run_dir=run.folder, overrides=quiet)
    footfall_rl.load_policy(run.folder)
    as_user("reader")
    with pytest.raises(InputError, match=r"task\.pkl"):
        footfall_rl.load_policy(run.folder)
    footfall_rl.load_policy(run.folder, trust=True)


def test_a_run_without_code_opens_for_anyone_until_its_data_names_some(
    as_user, run, tmp_path, capsys
):
    assert run.train("--steps", 8) == 0
    as_user("reader")
    footfall_rl.load_policy(run.folder)
    (tmp_path / "algo.py").write_text(ALGORITHM)
    config, snapshot = run.folder / "config.toml", run.folder / "snapshot.json"
    for path, old, new in (
        (config, 'algo = "ppo"', f'algo = "{tmp_path / "algo.py"}:mine"'),
        (config, 'worker_python = "none"', f'worker-python = "{sys.executable}"'),
        (snapshot, '{"task":', '{"algorithm":"../algo.py:mine","task":'),
    ):
        before = path.read_text()
        path.write_text(before.replace(old, new, 1))
        assert main(["eval", str(run.folder)]) == 2
        assert "--trust" in capsys.readouterr().err
        path.write_text(before)
    assert not has_run()

    manifest = json.loads(snapshot.read_text())
    call = {"call": "system.files:os.mkdir", "arguments": [str(tmp_path / "made")]}
    manifest["task"]["fields"]["episode_s"] = call
    snapshot.write_text(json.dumps(manifest))
    assert main(["eval", str(run.folder), "--trust"]) == 2
    assert not (tmp_path / "made").exists()
