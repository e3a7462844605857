"""PPO with `memory_size`. test_memory.py covers what every actor with memory shares."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from footfall_console.cli import main
from footfall_env_core.errors import InputError
from footfall_rl import load_policy
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.ppo import PpoSettings
from footfall_rl.algorithms.ppo.actor import PpoActor
from footfall_rl.algorithms.ppo.learner import PpoLearner
from footfall_rl.distributed import ProcessGroup
from footfall_rl.storage.transitions import Transitions

ENVS, EPISODE_STEPS = 64, 4
MEMORY = ("--learner.memory-size", 5)


class Squashed(PpoActor):
    def forward(self, obs, memory):
        actions, memory = super().forward(obs, memory)
        return actions.tanh(), memory


def new_learner(spec, kind=PpoLearner, **changes):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = {"actor_hidden": (16,), "critic_hidden": (16,), "memory_size": 8, "rollout_steps": 8}
    settings = PpoSettings(**sizes | changes)
    return kind(settings, Problem(spec, ENVS, torch.device("cpu"), ProcessGroup()))


@torch.no_grad()
def recall_game(learner):
    """Packed steps. An episode shows a side at its first step, and pays for it at its last."""
    explorer = learner.Explorer(learner.settings, learner.problem.spec, ENVS)
    memory, age = torch.zeros(ENVS, learner.layout.memory_size), torch.arange(ENVS) % EPISODE_STEPS

    def draw_sides():
        return torch.randn(ENVS, 1).sign() * torch.tensor([1.0, -1.0])

    def observe():
        return {"actor": side * (age == 0)[:, None], "critic": side * (1 + age[:, None])}

    side = draw_sides()
    while True:
        obs, ended = observe(), age == EPISODE_STEPS - 1
        choice = explorer.act(learner.actor, obs["actor"], memory, 0)
        reward = ended * (choice.action * side).sum(1).sign()
        age, side = (age + 1) % EPISODE_STEPS, torch.where(ended[:, None], draw_sides(), side)
        outcome = (reward, ended, torch.zeros(ENVS))
        yield learner.layout.pack(Transitions(obs, *choice[:2], *outcome, observe(), memory))
        memory = choice.memory.masked_fill(ended[:, None], 0)


def rollout_of(learner):
    game = recall_game(learner)
    return learner.layout.unpack(torch.stack([next(game) for _ in range(8)]))


@pytest.mark.parametrize(
    ("changes", "lowest", "highest"),
    [
        ({}, 0.9, 1),
        pytest.param({"symmetry": False}, 0.9, 1, marks=pytest.mark.slow),
        ({"memory_size": 0}, 0.4, 0.6),
    ],
)
def test_only_with_memory_it_learns_to_recall_a_cue(spec, changes, lowest, highest):
    rates = {"schedule": "linear", "learning_rate": 1e-2, "final_learning_rate": 1e-2}
    learner = new_learner(spec, epochs=2, minibatches=2, entropy_bonus=0, **rates, **changes)
    game, rewards = recall_game(learner), []
    for _ in range(30 * 8):
        learner.ingest(rows := next(game))
        learner.learn(0.0)
        rewards.append(learner.layout.unpack(rows).reward)
    last = torch.stack(rewards[-32:])
    assert lowest <= (last > 0).sum() / last.count_nonzero() <= highest


@pytest.mark.parametrize("actor", [PpoActor, Squashed])
def test_an_update_starts_from_the_policy_that_acted(spec, actor):
    ratios = []

    class Watched(PpoLearner):
        Actor = actor

        def actor_losses(self, batch):
            ratios.append(batch.ratio.detach())
            return super().actor_losses(batch)

    learner = new_learner(spec, Watched, epochs=1, minibatches=3, schedule="linear")
    learner.settings.learning_rate = 0
    learner.actor_optimiser.weights.normal_(0, 0.5)
    learner.update(rollout_of(learner), 0.0)
    assert_close(torch.cat(ratios), torch.ones(8 * ENVS))


def test_gradients_reach_back_to_the_start_of_the_episode_and_no_further(spec):
    learner = new_learner(spec)
    rollout = rollout_of(learner)  # The first env's episodes are steps 0 to 3, and 4 to 7.
    obs = rollout.obs["actor"].clone().requires_grad_()
    means = learner.actor.replay(rollout._replace(obs={"actor": obs})).view(8, ENVS, 2)
    (gradient,) = torch.autograd.grad(means[6, 0, 0], obs)
    assert gradient.any(-1).nonzero().tolist() == [[4, 0], [5, 0], [6, 0]]


@torch.no_grad()
def test_a_mirrored_history_gives_the_mirrored_action(spec):
    learner = new_learner(spec)
    learner.actor_optimiser.weights.normal_(0, 0.5)
    memory = torch.zeros(2, learner.actor.memory_size)
    for obs in torch.randn(5, 2):
        actions, memory = learner.actor(torch.stack([obs, obs.flip(0)]), memory)
        assert_close(actions[0], actions[1].flip(0))
    assert not torch.allclose(actions[0], actions[1])


def test_a_loss_that_calls_the_actor_without_memory_is_told_so(spec):
    with pytest.raises(InputError, match=r"memory_size.*called without memory"):
        new_learner(spec).actor(torch.zeros(1, 2))


def test_fewer_envs_than_minibatches_are_refused(run, capsys):
    assert run.train(*MEMORY, "--learner.minibatches", 9) == 2
    assert "8 envs cannot fill 9 minibatches" in capsys.readouterr().err


def test_it_resumes_exactly_in_the_middle_of_a_rollout(new_run, assert_equal_states):
    straight, stopped = new_run(), new_run()
    assert straight.train("--steps", 192, *MEMORY) == 0
    assert stopped.train("--steps", 64, "--schedule-steps", 192, *MEMORY) == 0
    assert stopped.checkpoint["ranks"][0]["collector"]["memory"].any()
    assert stopped.resume("--steps", 192) == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])

    policy, obs = load_policy(stopped.folder), np.ones((3, 47))
    first = policy(obs)
    policy.reset([1])
    assert (policy(obs) == first).all(axis=1).tolist() == [False, True, False]


@pytest.mark.extras
@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_its_actor_evaluates_and_exports(run, algo, capsys):
    import onnxruntime

    taught = ("--teacher", "go2-walk", "--env.observations.joint-vel.privileged", "true")
    flags, width = (taught, 35) if algo == "distill" else ((), 47)
    assert run.train("--steps", 384, *MEMORY, *flags, algo=algo) == 0
    capsys.readouterr()
    assert main(["eval", str(run.folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["mean_return"] > 0
    assert main(["export", str(run.folder)]) == 0
    model, policy = run.folder / "policy.onnx", load_policy(run.folder)
    size = json.loads(model.with_suffix(".json").read_text())["memory"]["size"]
    assert size == 10  # The mirror image has a state of its own.
    session, memory = onnxruntime.InferenceSession(model), np.zeros((3, size), np.float32)
    for obs in np.random.default_rng(0).normal(size=(4, 3, width)).astype(np.float32):
        actions, memory = session.run(["actions", "next_memory"], {"obs": obs, "memory": memory})
        np.testing.assert_allclose(actions, policy(obs), atol=1e-5)
    example = Path(__file__).parents[2] / "examples/walk_in_mujoco.py"
    assert "After 5 s" in subprocess.check_output([sys.executable, example, model], text=True)
