"""Whatever has happened to a run, its folder has one way forward, and says what went wrong."""

import json
import re
import shutil
import sys
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
import torch

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import load_task
from footfall_env_core.errors import InputError
from footfall_rl.runs.folder import RunFolder
from footfall_rl.training.reporter import Reporter

pytestmark = pytest.mark.slow


def output(capsys):
    return "".join(capsys.readouterr())


def test_a_run_whose_checkpoints_all_failed_takes_the_same_command_again(run, capsys, full_disk):
    flags = ("--steps", 16, "--learner.actor-hidden", 512)
    assert run.train(*flags, "--run-dir", run.folder.with_name("cached")) == 0
    with full_disk(200_000):
        assert run.train(*flags) == 1
    assert "The run has no checkpoint yet" in output(capsys)
    assert (run.resume(), main(["eval", str(run.folder)])) == (2, 2)
    assert output(capsys).count("Repeat the command that started it") == 2
    (run.folder / "notes.txt").write_text("mine")
    assert run.train(*flags) == 0
    assert (run.summary["status"], (run.folder / "notes.txt").read_text()) == ("completed", "mine")
    assert len(list(run.folder.glob("events.out.*"))) == 1
    # Once it has had a checkpoint, a launch never replaces it.
    shutil.rmtree(run.folder / "checkpoints")
    assert run.train(*flags) == 2


def test_a_full_disk_at_launch_leaves_nothing(run, new_run, capsys, full_disk):
    """A heightfield makes scene.xml larger than any file that is staged before it."""
    flags = ("--steps", 16, "--env.terrain.kinds", "noise", "--env.terrain.levels", 3)
    whole = new_run()
    assert whole.train(*flags) == 0
    for size, place in ((100, ""), ((whole.folder / "scene.xml").stat().st_size - 1, run.folder)):
        capsys.readouterr()
        with full_disk(size):
            assert run.train(*flags) == 1
        assert f"{place}: File too large" in capsys.readouterr().err
        assert not run.folder.exists()
    assert run.train(*flags) == 0


@pytest.mark.parametrize("status", ["running", "completed"])
def test_a_run_that_was_killed_after_its_last_step_finishes(run, status, assert_equal_states):
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 2, 1.2
    finished = footfall_rl.train(task, num_envs=2, steps=96, threads=1, run_dir=run.folder).summary
    weights = run.checkpoint["learner"]
    before = {name: value for name, value in finished.items() if name != "evaluation"}
    RunFolder(run.folder).write_summary(before | {"status": status})
    assert run.resume("--steps", 24) == 2
    assert run.resume() == 0
    assert (run.summary["status"], run.summary["evaluation"]) == (
        "completed",
        finished["evaluation"],
    )
    assert_equal_states(weights, run.checkpoint["learner"])
    assert run.resume() == 2


def test_nothing_is_logged_to_a_folder_that_was_replaced_during_a_report(run, monkeypatch):
    report = Reporter.show

    def replace_folder(*arguments):
        monkeypatch.setattr(Reporter, "show", report)
        shutil.rmtree(run.folder)
        run.folder.mkdir()
        return report(*arguments)

    monkeypatch.setattr(Reporter, "show", replace_folder)
    assert run.train("--steps", 32, "--runner.log-interval-s", 1e-6) == 0
    assert not list(run.folder.iterdir())
    assert list(run.folder.with_name(f"{run.folder.name}-recovered").glob("events.*"))


def test_resuming_takes_an_unchanged_value_and_notes_the_schedules_end(run, capsys):
    assert run.train("--steps", 16, "--schedule-steps", 32, "--learner.actor-hidden", "8,8") == 0
    assert run.resume("--steps", 32, "--learner.actor-hidden", "8,8") == 0
    assert "schedules end" not in output(capsys)
    for budget in (("--steps", 48), ("--minutes", 1e-6)):
        assert run.resume(*budget) == 0
        assert "The schedules end at step 32" in output(capsys)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("steps", [16, 96, 8000])
def test_a_run_fails_if_its_envs_diverge_at_every_step(run, capsys, steps):
    assert run.train("--steps", steps, "--env.rewards.gait.weight", 1e300) == 1
    assert "envs keep going non-finite: 100.0%" in capsys.readouterr().err
    assert (run.summary["status"], run.summary["env_steps"]) == ("failed", min(steps, 80))
    assert run.resume() != 0
    assert run.summary["status"] == "failed"


def test_a_resumed_run_is_running_until_it_is_killed(run):
    assert run.train("--steps", 16) == 0
    command = ["train", "--resume", run.folder, "--steps", str(10**9)]
    with Popen([Path(sys.executable).with_name("footfall"), *command], stdout=PIPE) as it:
        next(line for line in it.stdout if b"steps/s" in line)
        assert footfall_rl.Run(run.folder).summary["status"] == "running"
        it.kill()
    assert (run.summary["status"], run.summary["env_steps"]) == ("running", 16)
    assert footfall_rl.Run(run.folder).summary["status"] == "interrupted"
    assert run.summary["status"] == "interrupted"


@pytest.fixture
def failed(run):
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 2, 0.1
    footfall_rl.train(task, algo="ppo", num_envs=8, steps=16, threads=1, run_dir=run.folder)
    config = run.folder / "config.toml"
    config.write_text(re.sub(r"\nweight = .*", "\nweight = 1e300", config.read_text(), count=1))
    assert run.resume("--steps", 800, "--runner.evaluate", "false") == 1
    return run


SAYS_IT_FAILED = r"failed: .* going non-finite.* This policy is from step_0+96\.pt"


def test_whatever_opens_a_failed_run_says_so_and_names_the_checkpoint(failed, new_run, capsys):
    capsys.readouterr()
    assert main(["eval", str(failed.folder), "--json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)[0]["checkpoint"], bool(re.search(SAYS_IT_FAILED, err))) == (96, True)
    assert main(["eval", str(failed.folder), "--checkpoint", "0"]) == 0
    assert "saved at step 0, before any training" in output(capsys)
    with pytest.warns(UserWarning, match=SAYS_IT_FAILED):
        footfall_rl.load_policy(failed.folder)
    for flags in ({"init": failed.folder}, {"teacher": failed.folder, "algo": "distill"}):
        quiet = {"runner.evaluate": False}
        footfall_rl.train(
            "go2-walk", num_envs=8, steps=8, run_dir=new_run().folder, overrides=quiet, **flags
        )
        assert re.search(SAYS_IT_FAILED, output(capsys))


@pytest.mark.extras
def test_a_failed_run_exports_only_a_named_checkpoint(failed, capsys):
    capsys.readouterr()
    assert main(["export", str(failed.folder)]) == 2
    assert "--checkpoint. It has: 0, 16, 96." in capsys.readouterr().err
    assert not (failed.folder / "policy.onnx").exists()
    assert main(["export", str(failed.folder), "--checkpoint", "96"]) == 0
    assert re.search(SAYS_IT_FAILED, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("algo", "other", "mode"),
    [("ppo", "fast_sac", "sync"), ("fast_td3", "ppo", "sync"), ("fast_td3", "ppo", "async")],
)
def test_another_algorithms_checkpoint_is_named(new_run, capsys, algo, other, mode):
    run, theirs = new_run(), new_run()
    assert (run.train("--steps", 8, algo=algo), theirs.train("--steps", 16, algo=other)) == (0, 0)
    stray = run.folder / "checkpoints" / theirs.checkpoints[-1].name
    state = torch.load(theirs.checkpoints[-1])
    del state["run_id"]  # as 0.2 saved it
    torch.save(state, stray)
    capsys.readouterr()
    assert run.resume("--steps", 32, "--mode", mode, "--runner.max-restarts", 0) == 2
    assert f"{stray} does not fit" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not fit"):
        footfall_rl.load_policy(run.folder)
    assert new_run().train("--steps", 8, "--init", run.folder, algo=algo) == 2


def test_a_checkpoint_without_training_state_is_refused_or_passed_over(run, capsys):
    run.train("--steps", 16)
    torch.save({"format_version": 1, "env_steps": 16, "learner": {}}, run.checkpoints[-1])
    assert run.resume("--steps", 32) == 2
    assert "holds only a policy" in output(capsys)
    torch.save({"format_version": 1}, run.checkpoints[-1])
    assert run.resume("--steps", 32) == 0
    assert "is damaged (it has no env_steps)" in output(capsys)
