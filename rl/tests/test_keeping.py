"""A run loses no policy, score or progress, whatever happens to it or to its folder."""

import math
import os
import shlex
import shutil
import signal
import sys

import pytest
import torch

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import draws, load_task
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.term import Hook, Reward, hook_state
from footfall_rl.runs.checkpoints import step_of

EVERY_STEP = {"runner.checkpoint_interval_s": 1e-9}


def steps_kept(run):
    return [step_of(path) for path in run.checkpoints]


def train(run, steps, hook=None, task=None, **overrides):
    task = task or load_task("go2-walk")
    task.episode_s, task.evaluation.num_envs, task.evaluation.duration_s = 0.1, 1, 0.1
    task.hooks |= {"own": hook} if hook else {}
    overrides = {"learner.actor_hidden": "8", "learner.critic_hidden": "8"} | overrides
    return footfall_rl.train(
        task,
        algo="ppo",
        num_envs=8,
        steps=steps,
        threads=1,
        run_dir=run.folder,
        overrides=overrides,
    )


def at_step(step, action):
    """A hook that does this once."""

    def hook(batch):
        if batch.steps == step:
            action()

    return Hook(hook)


def test_every_completed_policy_stays_with_its_scores(run):
    first = train(run, 16).summary["evaluation"]
    for steps in (32, 48, 64, 96):
        assert run.resume("--steps", steps, "--runner.checkpoint-interval-s", 1e-9) == 0
    assert {16, 32, 48, 64, 96} < set(steps_kept(run))
    assert len(steps_kept(run)) <= 8  # with two of the newest three, and the best
    completed = run.summary["completed"]
    assert [each["evaluation"]["checkpoint"] for each in completed] == [16, 32, 48, 64, 96]
    assert (completed[0]["evaluation"], completed[-1]["evaluation"]) == (
        first,
        run.summary["evaluation"],
    )
    assert run.resume("--steps", 104, "--runner.evaluate", "false") == 0
    assert "evaluation" not in run.summary  # The earlier scores are not this policy's.


def test_the_best_policy_outlives_a_collapse(run):
    def collapse(batch):
        batch.set("rewards.gait.weight", 300.0 if batch.steps < 20 else 0.0)

    train(run, 480, Hook(collapse), **EVERY_STEP)
    best = run.summary["best"]["checkpoint"]
    assert 80 < best < 200
    assert steps_kept(run) == [best, 464, 472, 480]
    assert run.resume("--steps", 560) == 0
    assert steps_kept(run) == [best, 480, 544, 552, 560]


def test_a_completed_run_that_is_resumed_and_stopped_keeps_its_scores(run):
    scores = train(run, 16, at_step(3, lambda: signal.raise_signal(signal.SIGINT))).summary
    assert run.resume("--steps", 800) == 130
    assert (run.summary["status"], run.summary["env_steps"]) == ("interrupted", 24)
    assert run.summary["evaluation"] == scores["evaluation"]
    assert run.summary["evaluation"]["checkpoint"] == 16


@pytest.mark.skipif(sys.platform == "win32", reason="a folder in use cannot be renamed")
def test_a_live_run_follows_its_folder(run, tmp_path, capsys):
    old, new = run.folder, tmp_path / "renamed"
    trained = train(run, 80, at_step(4, lambda: old.rename(new)), **EVERY_STEP)
    assert (trained.path, old.exists()) == (new, False)
    assert (trained.summary["status"], trained.summary["evaluation"]["checkpoint"]) == (
        "completed",
        80,
    )
    assert f"saved in {new}" in " ".join(capsys.readouterr().out.split())


@pytest.mark.skipif(sys.platform == "win32", reason="a folder in use cannot be deleted")
def test_a_run_whose_folder_has_become_anothers_saves_elsewhere(new_run):
    run, other = new_run(), new_run()
    assert other.train("--steps", 16, "--env.actions.scale", 0.1) == 0
    path, source = run.folder, other.folder

    def files(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    def take_over():
        shutil.rmtree(path)
        shutil.copytree(source, path)

    trained = train(run, 80, at_step(4, take_over), **{"runner.log_interval_s": 1e-9})
    assert files(path) == files(source)
    assert trained.path == path.with_name(f"{path.name}-recovered")
    assert trained.evaluate() == trained.summary["evaluation"]
    assert footfall_rl.train(resume=trained, steps=96).summary["env_steps"] == 96


def test_a_deleted_lock_moves_no_run(run):
    lock = run.folder / ".lock"
    assert train(run, 80, at_step(4, lambda: lock.unlink()), **EVERY_STEP).path == run.folder


def test_a_checkpoint_knows_its_run(new_run, capsys):
    run, other = new_run(), new_run()
    assert (run.train("--steps", 8), other.train("--steps", 16, "--env.actions.scale", 0.1)) == (
        0,
        0,
    )
    shutil.copy(other.checkpoints[-1], run.folder / "checkpoints")
    with pytest.raises(InputError, match="saved by another run"):
        footfall_rl.load_policy(run.folder)
    assert run.resume("--steps", 32) == 2
    assert "saved by another run" in capsys.readouterr().err


def out_of_range(env, index=0):
    return env.joint_pos[index]


@hook_state(level=0.0)
def break_the_reward(batch):
    batch.state.level += 1
    batch.set("rewards.own.index", 99 * (batch.steps == 30))


def test_a_run_is_saved_before_a_terms_error_ends_it(run):
    task = load_task("go2-walk")
    task.rewards["own"] = Reward(out_of_range, 1.0)
    with pytest.raises(RunError, match=r"'reward/own'.*IndexError.*step_0+240\.pt"):
        train(run, 800, Hook(break_the_reward), task)
    assert (run.summary["status"], steps_kept(run)[-1]) == ("failed", 240)
    state = run.checkpoint
    assert state["updates"] > 0
    assert state["ranks"][0]["collector"]["env"]["fields"]["hook/own/level"] == 30


@pytest.mark.parametrize("algo", ["ppo", "fast_sac"])
def test_a_run_that_a_passing_error_ended_resumes_with_fresh_episodes(run, algo, tmp_path):
    (tmp_path / "task.py").write_text(
        "from footfall_env_core import load_task\n"
        "from footfall_env_core.term import Hook\n"
        "def mine():\n"
        "    task = load_task('go2-walk')\n"
        "    task.hooks['own'] = Hook(lambda batch: 1 / (batch.steps - 15))\n"
        "    return task\n"
    )
    assert run.train("--steps", 240, algo=algo, task=f"{tmp_path / 'task.py'}:mine") == 1
    assert steps_kept(run)[-1] == 112
    assert run.resume() == 0
    assert (run.summary["status"], run.summary["env_steps"]) == ("completed", 240)


def test_replay_is_saved_by_what_it_holds_and_at_every_stop(run, monkeypatch, capsys):
    def holds_replay(path):
        return "replay" in torch.load(path)["ranks"][0]["experience"]

    # Room for 300 MB, of which it fills a few hundred kB.
    flags = ("--learner.replay-steps", 40_000, "--runner.checkpoint-interval-s", 1e-9)
    assert run.train("--steps", 80, *flags, algo="fast_sac") == 0
    assert all(map(holds_replay, run.checkpoints))
    monkeypatch.setattr("footfall_rl.algorithms.off_policy.learner._AUTO_SAVE_REPLAY_BYTES", 0)
    assert run.resume("--steps", 160) == 0
    assert list(map(holds_replay, run.checkpoints[-3:])) == [False, False, True]
    assert run.resume("--steps", 168) == 0
    assert "holds no replay" not in capsys.readouterr().out


def test_a_disk_without_room_for_replay_still_gets_the_policy(run, monkeypatch, full_disk):
    monkeypatch.setattr("footfall_rl.algorithms.off_policy.learner._AUTO_SAVE_REPLAY_BYTES", 0)
    flags = ("--learner.replay-steps", 400, "--learner.updates-per-step", 0.01)
    with full_disk(1_000_000):
        assert run.train("--steps", 2400, *flags, algo="fast_sac") == 0
    assert (run.checkpoint["env_steps"], run.checkpoint["ranks"][0]["experience"]) == (2400, {})


def sometimes_nan(env, share):
    return math.nan if draws.unit(env) < share else 0.0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("share", [0.4, 0.01])
def test_a_run_fails_on_a_sustained_share_of_nan(run, share):
    task = load_task("go2-walk")
    task.rewards["own"] = Reward(sometimes_nan, 1.0, share=share)
    with pytest.raises(RunError, match="envs keep going non-finite"):
        train(run, 8000, task=task)
    assert run.summary["status"] == "failed"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_one_bad_step_fails_no_run(run):
    def once(batch):
        batch.set("rewards.own.share", float(batch.steps == 5))

    task = load_task("go2-walk")
    task.rewards["own"] = Reward(sometimes_nan, 1.0, share=0.0)
    summary = train(run, 160, Hook(once), task).summary
    assert (summary["status"], summary["nonfinite_resets"]) == ("completed", 8)


def test_the_advice_for_a_read_only_run_works(new_run, monkeypatch, capsys):
    run, second = new_run(), new_run()
    assert run.train("--steps", 8) == 0
    if os.geteuid() == 0:  # Nothing is read-only to root.
        access = os.access
        monkeypatch.setattr(
            os, "access", lambda p, mode: access(p, mode) and (p, mode) != (run.folder, os.W_OK)
        )
    run.folder.chmod(0o555)
    assert run.resume("--steps", 16) == 2
    advice = capsys.readouterr().err.strip().removesuffix(".").rpartition(" with ")[2]
    assert main(["train", *shlex.split(advice), "--run-dir", str(second.folder)]) == 0
    run.folder.chmod(0o755)
