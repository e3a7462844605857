"""Real processes, and real signals."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from footfall_env_core.system.processes import ChildProcess
from footfall_rl.training.signals import StopRequest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and /dev/shm")

TRAINING = "steps/s"
ASYNC = ("--mode", "async")

# Its env takes seconds to build in a collector, as an engine that compiles does.
SLOW_TASK = """
import sys, time
from footfall_env_core import load_task
from footfall_env_core.term import Metric

def slow():
    if "footfall_rl.training.async_mode.worker_main" in sys.modules:
        time.sleep({seconds})
    task = load_task("go2-walk")
    task.metrics["own"] = Metric(lambda env: 0.0)  # Only a task with code is run again.
    return task
"""


def slow_task(tmp_path, seconds):
    (tmp_path / "slow.py").write_text(SLOW_TASK.format(seconds=seconds))
    return f"{tmp_path / 'slow.py'}:slow"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for_new_checkpoint(run):
    newest = run.wait_until(lambda: run.checkpoints)[-1]
    run.wait_until(lambda: run.checkpoints[-1] != newest)


@pytest.mark.slow
def test_async_mode_holds_the_ratio_and_the_lag_and_outwaits_a_slow_start(algo, new_run, tmp_path):
    run, sync = new_run(), new_run()
    flags = ("--steps", 480, "--runner.max-policy-lag", 2, "--runner.log-interval-s", 1e-6)
    task = slow_task(tmp_path, 1)
    assert run.train(*flags, *ASYNC, "--runner.tick-timeout-s", 2, algo=algo, task=task) == 0
    assert sync.train(*flags, algo=algo) == 0
    assert run.summary["updates"] == sync.summary["updates"]
    assert run.summary["diagnostics"]["collector_restarts"] == "0"
    scalars = run.scalars
    assert 0 < max(scalars["env/policy_lag"]) <= 2
    assert {"perf/env_step.transition.evaluate", "perf/learner.wait"} <= set(scalars)
    assert scalars["perf/learn_ms_total"][0] == 0 < max(scalars["perf/learn_ms_total"])


@pytest.mark.slow
def test_without_lag_the_collector_acts_with_the_newest_weights(run):
    """If weights arrived late or torn, PPO's first ratio would not be 1."""
    flags = ("--runner.max-policy-lag", 0, "--learner.epochs", 1, "--learner.minibatches", 1)
    assert run.train("--steps", 480, *ASYNC, *flags, "--learner.learning-rate", 0.05) == 0
    assert max(map(abs, run.scalars["train/policy_loss"])) < 1e-4


def test_the_startup_timeout_reaches_every_algorithm(algo, run, capsys):
    flags = ("--runner.startup-timeout-s", 0.2, "--runner.max-restarts", 1)
    assert run.train(*ASYNC, *flags, algo=algo) == 1
    out, err = capsys.readouterr()
    assert "Restarting it (1 of 1)" in out
    assert "was not ready within runner.startup_timeout_s (0.2 s)" in err


@pytest.mark.slow
def test_a_hung_collector_meets_the_tick_timeout_in_every_algorithm(algo, run):
    flags = ("--runner.tick-timeout-s", 1, "--runner.max-restarts", 0)
    process = run.start(*ASYNC, *flags, algo=algo)
    run.wait_for(TRAINING)
    collector = run.collector()
    collector.suspend()
    assert process.wait(20) == 1
    assert "sent no step within runner.tick_timeout_s (1 s)" in run.output
    assert run.summary["status"] == "failed"
    assert run.checkpoint["env_steps"] == run.summary["env_steps"] > 0
    assert has_ended(collector)


@pytest.mark.slow
def test_a_killed_collector_restarts_with_replay_kept_until_the_limit(run):
    flags = ("--runner.max-restarts", 2, "--runner.checkpoint-interval-s", 0.2)
    process = run.start(*ASYNC, *flags, algo="fast_sac")
    run.collector().kill()  # while it starts
    run.wait_for("killed by SIGKILL (out of memory?). Restarting it (1 of 2)", timeout_s=10)
    run.wait_for(TRAINING)
    run.collector().kill()
    run.wait_for("Restarting it (2 of 2)", timeout_s=10)
    wait_for_new_checkpoint(run)
    run.collector().kill()
    assert process.wait(10) == 1
    assert "It is not restarted again" in run.output
    assert "Traceback" not in run.output
    state = run.checkpoint
    assert run.summary["status"] == "failed"
    assert state["ranks"][0]["experience"]["replay"]["steps_added"] == state["vector_steps"]


@pytest.mark.parametrize(
    ("number", "mode"),
    [
        (signal.SIGINT, "async"),
        (signal.SIGTERM, "sync"),
        pytest.param(getattr(signal, "SIGHUP", None), "async", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_signal_to_the_whole_group_saves_and_stops(run, number, mode):
    process = run.start("--mode", mode)
    run.wait_for(TRAINING)
    children = process.children()
    os.killpg(process.pid, number)
    assert process.wait(10) == 130
    assert run.summary["status"] == "interrupted"
    assert run.checkpoint["env_steps"] == run.summary["env_steps"] > 0
    assert run.checkpoint["ranks"][0]["collector"]["env"]["started"]
    assert f"--resume {run.folder}" in run.output
    assert not re.search("Traceback|Restarting|\x1b", run.output)
    run.wait_until(lambda: all(map(has_ended, children)), timeout_s=10)


@pytest.mark.slow
def test_a_terminal_that_hangs_up_saves_the_run(run):
    import pty

    master, terminal = pty.openpty()
    name = os.ttyname(terminal)

    def attach():  # A session leader's first terminal becomes its controlling one.
        descriptor = os.open(name, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(descriptor, standard)

    flags = ("--runner.display", "panel", "--runner.checkpoint-interval-s", 0.2)
    process = run.start(*flags, preexec_fn=attach)
    wait_for_new_checkpoint(run)
    os.close(master)
    os.close(terminal)
    assert process.wait(60) == 130
    assert run.summary["status"] == "interrupted"
    assert run.checkpoint["env_steps"] == run.summary["env_steps"] > 0


@pytest.mark.slow
def test_a_hangup_leaves_the_trainers_children_to_the_trainer(run):
    process = run.start(*ASYNC, "--runner.checkpoint-interval-s", 0.2)
    wait_for_new_checkpoint(run)
    children = process.children()
    assert children == [run.collector()]
    for child in children:
        child.send_signal(signal.SIGHUP)
    for _ in range(2):
        wait_for_new_checkpoint(run)
    assert not any(map(has_ended, children))


def test_under_nohup_a_hangup_stops_nothing():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with StopRequest() as stop:
            stop.defer()
            signal.raise_signal(signal.SIGHUP)
            assert not stop.is_set()
    finally:
        signal.signal(signal.SIGHUP, usual)


def test_a_signal_during_the_last_save_skips_the_evaluation():
    with StopRequest() as stop:
        stop.defer()
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            stop.defer(False)


def test_a_signal_that_a_library_turns_into_an_error_is_still_an_interrupt():
    def load_an_extension():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    with pytest.raises(KeyboardInterrupt), StopRequest():
        load_an_extension()


def test_a_signal_during_startup_leaves_nothing(run):
    process = run.start(*ASYNC)
    collector = run.collector()
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(10) == 130
    assert "Traceback" not in run.output
    assert has_ended(collector)
    assert not run.folder.exists()


@pytest.mark.parametrize("has_started", [False, True])
def test_an_interrupt_as_the_collector_starts_leaves_no_child(run, monkeypatch, has_started):
    start, before = ChildProcess.start, psutil.Process().children()

    def interrupted(process, shared):
        if has_started:
            start(process, shared)
        raise KeyboardInterrupt

    monkeypatch.setattr(ChildProcess, "start", interrupted)
    assert run.train(*ASYNC) == 130
    children = [child for child in psutil.Process().children() if child not in before]
    for child in children:
        child.kill()
    assert children == []


@pytest.mark.slow
def test_a_run_is_locked_while_it_lives_and_resumes_after_kill_9(run, capsys):
    segments = set(Path("/dev/shm").iterdir())
    process = run.start(*ASYNC, "--runner.checkpoint-interval-s", 0.2, algo="flash_sac")
    wait_for_new_checkpoint(run)
    assert run.resume() == 2
    assert "another trainer is using" in capsys.readouterr().err
    children = process.children(recursive=True)
    run.collector().suspend()  # Even a collector that cannot help must go.
    process.kill()
    run.wait_until(lambda: all(map(has_ended, children)), timeout_s=10)
    assert set(Path("/dev/shm").iterdir()) <= segments
    assert run.summary["status"] == "running"
    steps = run.checkpoint["env_steps"] + 80
    assert run.resume("--steps", steps) == 0
    assert (run.summary["status"], run.summary["env_steps"]) == ("completed", steps)


@pytest.mark.slow
def test_the_thread_budget_covers_physics_terms_and_torch(run):
    process = run.start("--threads", 1, "--num-envs", 256, "--learner.actor-hidden", "256,256")
    run.wait_for(TRAINING)
    before = {thread.id: thread.user_time for thread in process.threads()}
    run.wait_until(lambda: process.cpu_times().user > sum(before.values()) + 1.5)
    worked = [thread.user_time - before.get(thread.id, 0) for thread in process.threads()]
    assert sum(seconds > 0.05 for seconds in worked) == 1


def test_a_full_disk_keeps_the_last_good_checkpoint(run, capsys, full_disk):
    run.train("--steps", 16)
    before = {path: path.read_bytes() for path in run.checkpoints}
    with full_disk(run.checkpoints[-1].stat().st_size // 2):
        status = run.resume("--steps", 32)
    assert status == 1
    assert f"The last good checkpoint is {run.checkpoints[-1]}" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (run.folder / "checkpoints").iterdir()} == before


@pytest.mark.slow
def test_too_little_shared_memory_is_refused_with_both_sizes(run, capsys):
    assert run.train(*ASYNC, "--runner.max-policy-lag", 10**10) == 2
    assert re.search(
        r"needs [\d,]+ MB of shared memory, .* [\d,]+ MB free", capsys.readouterr().err
    )
    assert not run.folder.exists()


def test_bad_input_found_by_the_collector_is_not_retried(run, capsys):
    assert run.train(*ASYNC, "--env.robot", "go3") == 2
    out, err = capsys.readouterr()
    assert "unknown robot 'go3'" in err
    assert "Restarting" not in out


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_suspended_run_leaves_the_run_that_took_its_folder_alone(run, mode):
    process = run.start("--mode", mode, "--runner.checkpoint-interval-s", 0.2)
    wait_for_new_checkpoint(run)
    process.suspend()
    shutil.rmtree(run.folder)
    assert run.train("--steps", 16, "--env.actions.scale", 0.1) == 0
    theirs = {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
    process.resume()
    run.wait_for("is no longer this run's folder")
    process.terminate()
    assert process.wait(20) == 130
    assert {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()} == theirs
    run.folder = run.folder.with_name(f"{run.folder.name}-recovered")
    assert run.resume("--steps", run.summary["env_steps"] + 16) == 0
