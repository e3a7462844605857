"""A policy with memory, from training to export."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from footfall_console.cli import main
from footfall_env_core.errors import InputError
from footfall_rl.algorithms.base import row_layout
from footfall_rl.playback.player import Player
from footfall_rl.runs.evaluation import score_policy
from footfall_rl.runs.policy import TrainedPolicy, load_policy

EXAMPLES = Path(__file__).parents[2] / "examples"
RECURRENT = f"{EXAMPLES / 'recurrent_a2c.py'}:recurrent_a2c"
SMALL = ("--learner.hidden", 16, "--learner.memory-size", 5)


@pytest.fixture
def trained(run):
    assert run.train("--steps", 96, *SMALL, algo=RECURRENT) == 0
    return run


@pytest.mark.parametrize("mode", ["sync", pytest.param("async", marks=pytest.mark.slow)])
def test_memory_is_carried_within_an_episode_and_cleared_at_its_end(run, mode):
    flags = ("--steps", 8 * 25, "--learner.rollout-steps", 30, "--mode", mode)
    assert run.train(*flags, *SMALL, algo=RECURRENT) == 0
    policy = TrainedPolicy.of_run(run.folder)  # Its rollout is not full, so it is as it acted.
    actor = policy.actor(policy.spec)
    rows = run.checkpoint["ranks"][0]["experience"]["rollout"]
    steps = row_layout(policy.config.learner, policy.spec, actor).unpack(rows)
    ended = (steps.terminated + steps.truncated > 0)[:-1]
    following = torch.stack(
        [actor(*pair)[1] for pair in zip(steps.obs["actor"], steps.memory, strict=True)]
    )
    assert 8 < ended.sum() < 50
    assert not steps.memory[0].any()
    assert not steps.memory[1:][ended].any()
    assert_close(steps.memory[1:][~ended], following[:-1][~ended])


def test_a_run_resumes_exactly_in_the_middle_of_an_episode(new_run, assert_equal_states):
    straight, stopped = new_run(), new_run()
    assert straight.train("--steps", 192, *SMALL, algo=RECURRENT) == 0
    assert stopped.train("--steps", 64, "--schedule-steps", 192, *SMALL, algo=RECURRENT) == 0
    assert stopped.checkpoint["ranks"][0]["collector"]["memory"].any()
    assert stopped.resume("--steps", 192) == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])


def test_a_loaded_policy_remembers_until_it_is_reset(trained):
    policy, obs = load_policy(trained.folder), np.ones((3, 47))
    first = policy(obs)
    for ids in ([1], np.array([False, True, False]), 1):
        policy.reset(ids)
        assert (policy(obs) == first).all(axis=1).tolist() == [False, True, False]
    policy.reset([])
    assert not (policy(obs) == first).all(axis=1).any()
    with pytest.raises(InputError, match="cannot reset these of 3 envs"):
        policy.reset([3])
    with pytest.raises(InputError, match=r"remembers 3 envs.*Call policy\.reset"):
        policy(obs[:2])
    policy.reset()
    np.testing.assert_allclose(policy(obs[0]), first[0], atol=1e-6)


class Counter:
    """Stands still, and remembers how many steps it has taken."""

    memory_size = 1

    def __init__(self):
        self.seen = []

    def __call__(self, obs, memory):
        self.seen.append(int(memory[0]))
        return torch.zeros(len(obs), 12), memory + 1


def test_evaluation_and_play_carry_memory(trained):
    policy, counter = TrainedPolicy.of_run(trained.folder), Counter()
    rules = policy.config.env.evaluation
    rules.num_envs, rules.duration_s = 2, 0.08
    score_policy(policy.config, "mujoco", lambda spec: counter)
    assert counter.seen == [0, 1, 2, 3]

    assert score_policy(policy.config, "mujoco", policy.actor)["mean_return"] > 0

    counter = Counter()
    counting = SimpleNamespace(actor=lambda spec: counter, config=policy.config)
    with closing(Player(counting, policy.config.env, "mujoco", 0)) as player:
        for command in (player.step, player.step, player.reset, player.step):
            command()
        assert counter.seen == [0, 1, 0]
        while not player.falls:
            player.push()
            player.env.records["push_w"][0] *= 5
            player.step()
        player.step()
    assert counter.seen[-2:] == [len(counter.seen) - 4, 0]


@pytest.mark.extras
def test_an_export_takes_and_returns_its_memory(trained):
    import onnxruntime

    assert main(["export", str(trained.folder)]) == 0
    model, policy = trained.folder / "policy.onnx", load_policy(trained.folder)
    meta = json.loads(model.with_suffix(".json").read_text())
    assert meta["memory"] == {"size": 5, "input": "memory", "output": "next_memory"}
    assert meta["algo"] == "recurrent_a2c.py:recurrent_a2c"
    session, memory = onnxruntime.InferenceSession(model), np.zeros((3, 5), np.float32)
    for obs in np.random.default_rng(0).normal(size=(4, 3, 47)).astype(np.float32):
        actions, memory = session.run(["actions", "next_memory"], {"obs": obs, "memory": memory})
        np.testing.assert_allclose(actions, policy(obs), atol=1e-5)
    command = [sys.executable, EXAMPLES / "walk_in_mujoco.py", model]
    assert "After 5 s" in subprocess.check_output(command, text=True)
