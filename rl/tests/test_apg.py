"""APG: its machine code against autograd, its runs, and when it is the default."""

import re
import runpy
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import DifferentiableEnv, load_task, make
from footfall_env_core.gradients.window import Window
from footfall_env_core.term import Hook
from footfall_env_core.terms import curricula
from footfall_rl import train
from footfall_rl.algorithms.apg import ApgSettings
from footfall_rl.algorithms.apg.learner import ApgLearner
from footfall_rl.algorithms.base import Problem
from footfall_rl.distributed import ProcessGroup

ROOT = Path(__file__).parents[2]
ENVS, STEPS = 20, 5


def start(task, threads=1, **changes):
    """A learner with rough weights after one update, and a twin of its env at that moment."""
    torch.manual_seed(0)
    settings = ApgSettings(
        actor_hidden=(19, 12), critic_hidden=(10,), window_steps=STEPS, restart_chance=0, **changes
    )
    env, twin = (make(task, "lockstep", ENVS, threads=threads) for _ in range(2))
    env.reset()
    learner = ApgLearner(settings, Problem(env.spec, ENVS, torch.device("cpu"), ProcessGroup()))
    torch.nn.init.normal_(learner.actor.network[-1].weight, std=0.1)
    torch.nn.init.normal_(learner.critic[-1].weight, std=0.3)
    learner.connect(Window(env, STEPS))
    learner.run_window()
    learner.learn(0.0)
    twin.load_state_dict(env.state_dict())
    return learner, twin


@pytest.fixture
def task():
    task = load_task("go2-walk")
    task.reward_floor = None
    return task


@pytest.mark.parametrize(
    "changes",
    [
        {"activation": "elu", "symmetry": True, "joints": ".*(thigh|calf).*"},
        {"activation": "relu", "symmetry": False},
        {"activation": "silu", "symmetry": True},
    ],
    ids=lambda changes: changes["activation"],
)
def test_a_window_finds_the_gradients_that_autograd_does(task, changes):
    learner, twin = start(task, gradient_clip=1e9, **changes)
    learner.run_window()
    agent, env, gamma = learner._agent, DifferentiableEnv(twin, STEPS), learner.settings.gamma
    obs, total, noise = env.detach(), 0, agent.noise.clone().requires_grad_()
    for step in range(STEPS):
        mean = learner.trainee(obs["actor"])
        torch.testing.assert_close(agent.means[step], mean.detach(), atol=2e-3, rtol=0)
        result = env.step(mean + noise[step])
        obs, total = result.obs, total + gamma**step * result.reward
    value = learner.value_normaliser.invert(
        learner.critic(learner.critic_normaliser(obs["critic"]))
    )
    (total + gamma**STEPS * value[:, 0]).sum().backward()
    expected = noise.grad * learner._moves / gamma ** torch.arange(STEPS)[:, None, None]
    errors = (agent.gradients - expected).norm(dim=2) / expected.norm(dim=2)
    assert errors.quantile(0.9) < 1e-3


def test_gradients_are_clipped_and_are_the_sum_of_each_rewards_part(task):
    learner, _ = start(task, threads=2, gradient_clip=1.0)
    learner.critic[-1].weight.detach().zero_()
    learner.run_window()
    agent = learner._agent
    assert 0.1 < (agent.sizes > agent.size_limits[:, None]).float().mean() < 0.9
    assert (agent.gradients.norm(dim=2) <= 1.0001 * agent.size_limits[:, None]).all()
    whole, parts = agent.gradients.numpy().copy(), agent.gradients_by_reward()
    np.testing.assert_allclose(
        parts.sum(0), whole[:, : parts.shape[2]], atol=1e-4 * abs(whole).max()
    )
    np.testing.assert_array_equal(agent.gradients, whole)


def test_a_window_is_the_same_on_any_threads_and_between_hooks(task):
    def gradients(threads):
        learner, _ = start(task, threads)
        log = learner.run_window()
        return learner._agent.gradients, log

    usual, _ = gradients(1)
    assert torch.equal(gradients(2)[0], usual)
    task.hooks["idle"] = Hook(curricula.ramp, settings=(), over_steps=20)
    stepwise, log = gradients(2)
    assert log["metric/idle"] == 0.5
    torch.testing.assert_close(stepwise, usual, atol=1e-3 * usual.abs().max(), rtol=0)


def test_a_run_resumes_exactly(new_run, assert_equal_states):
    whole, halves = new_run(), new_run()
    assert whole.train("--steps", 480, algo="apg") == 0
    assert halves.train("--steps", 200, "--schedule-steps", 480, algo="apg") == 0
    assert halves.summary["env_steps"] == 240, "a run ends with a whole window"
    assert halves.resume("--steps", 480) == 0
    assert_equal_states(whole.checkpoint["learner"], halves.checkpoint["learner"])
    assert whole.summary["vector_steps"] == 60
    assert whole.summary["episodes"] == halves.summary["episodes"] > 40


def test_the_log_has_each_rewards_share_and_the_manual_explains_the_rest(run, capsys):
    assert run.train("--steps", 144, "--env.rewards.tilt.weight", 0, algo="apg") == 0
    tags = [tag.partition("/") for tag in run.scalars]
    shares = {
        name: run.scalars[group + slash + name][-1]
        for group, slash, name in tags
        if group == "gradient_share"
    }
    assert shares.keys() == load_task("go2-walk").rewards.keys()
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["tilt"] == 0 < shares["gait"]
    assert re.search(r"gradient shares: track_velocity=0\.\d", capsys.readouterr().out)
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/gradients.md").read_text())
    assert {name for group, _, name in tags if group == "train"} <= set(documented)


@pytest.mark.parametrize(("first", "then"), [("apg", "apg"), ("ppo", "apg"), ("apg", "ppo")])
def test_init_carries_the_policy_over(new_run, first, then):
    source, run = new_run(), new_run()
    assert source.train("--steps", 480, algo=first) == 0
    tiny = ("--learner.learning-rate", 1e-9, "--learner.final-learning-rate", 1e-9)
    assert run.train("--steps", 48, "--init", source.folder, *tiny, algo=then) == 0
    before, after = (each.checkpoint["learner"] for each in (source, run))
    for name in ("actor.network.0.weight", "actor.network.2.weight"):
        torch.testing.assert_close(after[name], before[name])


@pytest.fixture
def planned(capsys):
    """The algorithm that these arguments would train with, or the error."""

    def plan(*arguments):
        status = main(["train", *map(str, arguments), "--print-config"])
        printed = capsys.readouterr()
        return printed.err if status else tomllib.loads(printed.out)["algo"]

    return plan


@pytest.mark.parametrize("flags", [("--backend", "mujoco"), ("--mode", "async")])
def test_where_gradients_are_ruled_out_the_default_is_ppo(planned, flags):
    assert planned("g1-walk", *flags, "--learner.epochs", 3) == "ppo"
    assert re.search(
        "cannot train with apg.*--algo ppo", planned("g1-walk", *flags, "--algo", "apg")
    )


def test_a_setting_of_ppos_asks_for_its_flag(planned):
    assert planned("g1-walk") == "apg"
    assert "it belongs to ppo" in (error := planned("g1-walk", "--learner.epochs", 3))
    assert "Pass --algo ppo" in error
    assert planned("g1-walk", "--learner.epochs", 3, "--algo", "ppo") == "ppo"


OWN_TASK = """
import numpy as np

from footfall_env_core import load_task
from footfall_env_core.task import Recipe
from footfall_env_core.term import Reward


def typical_speed(env):
    return np.median(env.joint_vel)


def is_low(env):
    return 1.0 if env.base_height < 0.2 else 0.0


def traceable():
    task = load_task("go2-walk")
    task.training["cpu"] = Recipe(algo="apg")
    task.rewards["low"] = Reward(is_low, -1.0)
    return task


def untraceable():
    task = traceable()
    task.rewards["speed"] = Reward(typical_speed, -0.01)
    return task


def tuned_for_ppo():
    task = load_task("g1-walk")
    task.training["cpu.ppo"] |= Recipe(steps=1000)
    return task
"""


@pytest.fixture
def own_task(tmp_path):
    (path := tmp_path / "own.py").write_text(textwrap.dedent(OWN_TASK))
    return path


def test_a_task_that_changes_ppos_recipe_keeps_ppo(own_task, planned):
    assert planned(f"{own_task}:tuned_for_ppo") == "ppo"


def test_a_reward_without_a_gradient_is_named(own_task, tmp_path, capsys):
    small = {"num_envs": 8, "steps": 1, "overrides": {"runner.evaluate": False}}
    train(f"{own_task}:traceable", run_dir=tmp_path / "flat", **small)
    assert re.search(r"\| apg \|.*no gradient.*: low\.", capsys.readouterr().out, re.S)

    train(f"{own_task}:untraceable", run_dir=tmp_path / "default", **small)
    assert re.search(
        r"Training with ppo, and not apg.*'reward/speed', at \S*own.py:10", capsys.readouterr().out
    )
    with pytest.raises(ValueError, match=r"'reward/speed', at \S*own.py:10.*--algo ppo"):
        train(f"{own_task}:untraceable", algo="apg", run_dir=tmp_path / "named", **small)
    assert not (tmp_path / "named").exists()


def test_the_example_is_short():
    assert len((ROOT / "examples/gradients.py").read_text().splitlines()) < 60


@pytest.mark.slow
def test_the_example_learns():
    command = [sys.executable, ROOT / "examples/gradients.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    first, *_, last = map(float, re.findall(r"velocity error ([\d.]+)", printed))
    assert last < 0.6 * first


def train_by_default(task, folder, **options):
    scores = train(task, run_dir=folder, **options).summary["evaluation"]
    assert tomllib.loads((folder / "config.toml").read_text())["algo"] == "apg"
    assert scores["backend"] == "mujoco"
    return scores


@pytest.mark.slow
def test_a_humanoid_learns_to_walk_and_to_stop_by_default(tmp_path):
    assert train_by_default("g1-walk", tmp_path, seed=1)["walks"]
    report = runpy.run_path(str(ROOT / "scripts/stopping.py"))["stop"](tmp_path)
    fell, stepping = map(int, re.search(r"of 256, (\d+) fell and (\d+) still", report).groups())
    assert fell + stepping <= 3


@pytest.mark.slow
def test_a_humanoid_learns_a_clip_by_default(tmp_path):
    scores = train_by_default("g1-mimic", tmp_path, motion="stepping", seed=3)
    assert scores["completion_rate"] > 0.95
