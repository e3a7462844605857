import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task, make, settings
from footfall_env_core.env.torch_env import TorchEnv
from footfall_env_core.term import Reward
from footfall_rl.runs.checkpoints import load_newest
from footfall_rl.training.trainer import Trainer

TINY = {"learner.rollout_steps": 6, "runner.evaluate": False}
NETWORKS = {"learner.actor_hidden": (16,), "learner.critic_hidden": [16]}

# No `__main__` guard, a helper that is gone afterwards, and annotations that are only text.
SCRIPT = """
from __future__ import annotations
import footfall_rl, helper
from footfall_env_core import load_task
from footfall_env_core.settings import Positive
from footfall_env_core.term import Reward

print("the script runs")

def constant(env, share: Positive = 0.5):
    return share * helper.constant()

task = load_task("go2-walk")
task.rewards["constant"] = Reward(constant, weight=4.0)
task.evaluation.num_envs, task.evaluation.duration_s = 4, 0.1
overrides = {"learner.rollout_steps": 6, "runner.evaluate": False}
footfall_rl.train(
    task, mode="async", num_envs=8, steps=48, threads=1, run_dir="../run", overrides=overrides
)
"""


def train(task="go2-walk", overrides=NETWORKS, **arguments):
    arguments = {"num_envs": 8, "steps": 48, "threads": 1, "device": "cpu"} | arguments
    arguments.setdefault("algo", "ppo")
    return footfall_rl.train(task, overrides=TINY | overrides, **arguments)


def weights(run):
    return load_newest(run.path / "checkpoints")[1]["learner"]


def stored(run):
    return tomllib.loads((run.path / "config.toml").read_text())


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_python_and_the_command_train_the_same_run(run, assert_equal_states):
    assert run.train("--steps", 96, "--seed", 1, "--schedule-steps", 48) == 0
    first = train(seed=1, overrides=NETWORKS | {"env.episode_s": 0.2})
    again = footfall_rl.train(resume=first, steps=96)
    assert (again, again.summary["env_steps"]) == (first, 96)
    assert_equal_states(run.checkpoint["learner"], weights(again))
    repeat = footfall_rl.train(config=first.path / "config.toml")
    assert repeat.path.parent == Path("runs").absolute()
    assert repeat != first
    assert_equal_states(weights(repeat), weights(again))


def test_a_task_object_trains_off_the_main_thread_and_is_left_as_it_was(monkeypatch, capsys):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    cell = {"__name__": "__main__", "SCALE": 0.25}
    exec("def constant(env): return SCALE", cell)
    task = load_task("go2-walk")
    task.rewards["constant"] = Reward(cell["constant"], 1.0)
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 0.1
    before = settings.flatten(task), dict(task.training)
    with ThreadPoolExecutor() as pool:
        overrides = {"env.rewards.constant.weight": 1000, "runner.evaluate": True}
        run = pool.submit(train, task, overrides).result()
    assert (settings.flatten(task), task.training) == before
    cell["SCALE"] = 0.0
    scores = run.evaluate()
    assert scores == run.summary["evaluation"]
    assert scores["mean_return"] == pytest.approx(1000 * 0.25 * 0.1, abs=1)
    capsys.readouterr()
    assert main(["eval", str(run.path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [scores]

    manifest = run.path / "snapshot.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"pickled_by": "3.10"}))
    with pytest.raises(InputError, match=r"only Python 3\.10 can load"):
        run.evaluate()


def test_ctrl_c_saves_and_raises_and_the_process_is_left_as_it_was(monkeypatch):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, torch.get_num_threads(), torch.get_rng_state().tolist()

    def learn_and_interrupt(*arguments, learn=Trainer._learn_from):
        learn(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "_learn_from", learn_and_interrupt)
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    before = state()
    with pytest.raises(KeyboardInterrupt, match="resume='run'"):
        train(run_dir="run")
    after = state()
    torch.set_num_threads(usual)
    assert after == before
    summary = footfall_rl.Run("run").summary
    assert (summary["status"], summary["env_steps"]) == ("interrupted", 8)


def test_bad_input_is_refused_and_leaves_nothing(tmp_path):
    lock, locked = threading.Lock(), load_task("go2-walk")
    locked.rewards["held"] = Reward(lambda env: float(lock.locked()), 1.0)
    for arguments, message in [
        ({"task": None}, "name a task"),
        ({"task": load_task}, "Call it"),
        ({"task": locked}, "cannot store the task's rewards.held.function"),
        ({"overrides": {"steps": 5}}, "steps is given both"),
        ({"overrides": {"env.rewards.gate.weight": 1}}, "env.rewards.gait.weight"),
        ({"task": load_task("go2-walk"), "resume": "run"}, "keeps the task"),
        ({"init": "absent"}, "absent is not a run folder"),
        ({"algo": "__main__:mine"}, "Put it in one, and pass file.py:name"),
        ({"algo": object()}, "Put it in one, and pass file.py:name"),
        ({"algo": "mine.py"}, "which task or algorithm in the file"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**arguments)
    assert not list(tmp_path.iterdir())


def test_fine_tuning_takes_the_networks_to_other_rewards_terrain_and_engine(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    source = train(overrides=NETWORKS | {"learner.activation": "silu"}, backend="lockstep", seed=3)
    trained = weights(source)
    changes = {"env.rewards.gait.weight": 9, "env.terrain.kinds": "noise", "env.terrain.levels": 2}
    tuned = train(overrides=changes, init=source, backend="mujoco", steps=8)
    for name in ("actor.log_std", "critic.0.weight"):
        assert torch.equal(weights(tuned)[name], trained[name])
    config = stored(tuned)
    assert (config["init"], config["learner"]["activation"]) == (str(source.path), "silu")
    with pytest.raises(InputError, match="only this run has height_scan"):
        train("go2-walk-rough", changes, init=source, backend="mujoco", run_dir="refused")
    assert not Path("refused").exists()
    shutil.rmtree(source.path)
    assert footfall_rl.train(resume=tuned, steps=48).summary["updates"] > 0


def test_fine_tuning_defaults_to_the_sources_algorithm(run, capsys):
    assert run.train("--steps", 16, algo="fast_sac") == 0
    capsys.readouterr()
    flags = ["--init", str(run.folder), "--learner.critic-hidden", "8", "--print-config"]
    assert main(["train", "go2-walk", *flags]) == 0
    config = tomllib.loads(capsys.readouterr().out)
    learner = config["learner"]
    assert config["algo"] == "fast_sac"
    assert (learner["actor_hidden"], learner["critic_hidden"]) == ([16], [8])


@pytest.mark.slow
def test_a_scripts_task_trains_in_async_mode_and_opens_in_a_fresh_process(run, tmp_path):
    def call(*command, cwd=tmp_path):
        environment = os.environ | {"FOOTFALL_DEBUG_TERMS": "1"}
        options = {"cwd": cwd, "env": environment, "text": True, "timeout": 200}
        return subprocess.check_output(command, **options)

    folder, footfall = tmp_path / "mine", Path(sys.executable).with_name("footfall")
    folder.mkdir()
    (folder / "script.py").write_text(SCRIPT)
    (folder / "helper.py").write_text("def constant(): return 0.25")
    assert call(sys.executable, "script.py", cwd=folder).count("the script runs") == 1
    shutil.rmtree(folder)
    flags = ("--steps", "96", "--mode", "sync", "--runner.evaluate", "true", "--json")
    summary = json.loads(call(footfall, "train", "--resume", "run", *flags))
    assert summary["env_steps"] == 96
    assert summary["evaluation"]["mean_return"] > 0
    run.folder = tmp_path / "run"
    assert run.scalars["reward/constant"][-1] == pytest.approx(4.0 * 0.5 * 0.25)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_torch_env_refuses_to_step_once_closed(device):
    env = TorchEnv(make("go2-walk", num_envs=2), device)
    env.reset()
    env.close()
    with pytest.raises(InputError, match="this env is closed"):
        env.step(torch.zeros(2, 12))
