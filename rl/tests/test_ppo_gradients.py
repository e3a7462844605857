"""PPO's hand-written gradients, against autograd on the losses as they are published."""

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from footfall_env_core.vec_env import EnvSpec, Mirror
from footfall_rl.algorithms import ppo
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.settings import PpoSettings
from footfall_rl.training.distributed import ProcessGroup

COUNT = 256
SPEC = EnvSpec(
    observations={"actor": {"x": 3}, "critic": {"x": 4}},
    joint_names=("left", "right", "tail"),
    action_limit=(2.0, 2.0, 2.0),
    control_dt=0.02,
    max_episode_steps=10,
    mirrors={
        "actor": Mirror((0, 2, 1), (-1.0, 1.0, 1.0)),
        "action": Mirror((1, 0, 2), (1.0, 1.0, -1.0)),
    },
)
activations = pytest.mark.parametrize("activation", ["relu", "elu", "silu"])


def build(**changes):
    """A learner that keeps its gradients, and a batch from a policy somewhat unlike its own."""
    torch.manual_seed(0)
    settings = PpoSettings(actor_hidden=(8, 5), critic_hidden=(7, 6, 5), **changes)
    learner = ppo.Learner(settings, Problem(SPEC, 1, torch.device("cpu"), ProcessGroup()))
    actor, obs, critic_obs = learner.actor, torch.randn(COUNT, 3), torch.randn(COUNT, 4)
    found = []
    learner.actor_optimiser.apply_gradients = found.extend
    learner.critic_optimiser.apply_gradients = found.extend
    with torch.no_grad():
        learner.actor_optimiser.weights.normal_(0, 0.4)
        actor.normaliser.mean.normal_()
        earlier = Normal(actor(obs) + 0.2 * torch.randn(COUNT, 3), 1.1 * actor.log_std.exp())
        action = earlier.sample()
        batch = ppo._Samples(
            actor.normaliser(actor.views(obs)),
            critic_obs,
            action,
            earlier.log_prob(action).sum(-1),
            earlier.mean,
            learner.critic(critic_obs).squeeze(-1) + 0.3 * torch.randn(COUNT),
            *torch.randn(2, COUNT),
        )
    return learner, obs, earlier, batch, found


@activations
@pytest.mark.parametrize(("symmetry", "schedule"), [(True, "kl"), (False, "linear")])
def test_the_actor(activation, symmetry, schedule):
    learner, obs, earlier, batch, found = build(
        activation=activation, symmetry=symmetry, schedule=schedule
    )
    actor = learner.actor
    policy = Normal(actor(obs), actor.log_std.exp())
    ratio = (policy.log_prob(batch.action).sum(-1) - batch.log_prob).exp()
    assert 0.2 < ((ratio - 1).abs() > 0.2).float().mean() < 0.8
    loss = -torch.min(ratio * batch.advantage, ratio.clamp(0.8, 1.2) * batch.advantage).mean()
    entropy = policy.entropy().sum(-1).mean()
    with torch.no_grad():
        learner._update_actor(batch, earlier.stddev[0].log())
    assert_close(found, torch.autograd.grad(loss - 0.01 * entropy, list(actor.parameters())))
    metrics, kl = learner.take_metrics(), kl_divergence(earlier, policy).sum(-1).mean()
    assert metrics["policy_loss"] == pytest.approx(loss.item(), abs=1e-6)
    assert metrics["kl"] == pytest.approx(kl.item(), rel=1e-4 if schedule == "kl" else 0.25)


@activations
@pytest.mark.parametrize("clipped", [True, False])
def test_the_critic(activation, clipped):
    learner, _, _, batch, found = build(activation=activation, clip_value_loss=clipped)
    value = learner.critic(batch.critic_obs).squeeze(-1)
    held = batch.value + (value - batch.value).clamp(-0.2, 0.2) if clipped else value
    loss = torch.max((value - batch.target).square(), (held - batch.target).square()).mean()
    with torch.no_grad():
        learner._update_critic(batch, learner.actor_optimiser.rate)
    assert_close(found, torch.autograd.grad(loss, list(learner.critic.parameters())))
    assert learner.take_metrics()["value_loss"] == pytest.approx(loss.item())


@torch.no_grad()
def test_the_explorer_gives_the_probability_of_its_own_action():
    learner, obs, *_ = build()
    actor = learner.actor
    action, log_prob = ppo.Explorer(learner.settings, SPEC, COUNT).act(actor, obs, 0)
    assert_close(log_prob, Normal(actor(obs), actor.log_std.exp()).log_prob(action).sum(-1))
