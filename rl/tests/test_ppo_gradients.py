"""PPO's gradients, against plain autograd on the losses as they are published."""

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec, Mirror
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.ppo import PpoSettings
from footfall_rl.algorithms.ppo.actor import PpoActor
from footfall_rl.algorithms.ppo.learner import PpoLearner
from footfall_rl.algorithms.ppo.minibatch import Samples
from footfall_rl.distributed import ProcessGroup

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


class Update:
    """One update that keeps its gradients, on samples from a policy unlike the learner's."""

    @torch.no_grad()
    def __init__(self, kind=PpoLearner, dtype=torch.float32, **changes):
        torch.manual_seed(0)
        sizes = {"actor_hidden": (8, 5), "critic_hidden": (7, 6, 5)}
        settings = PpoSettings(**sizes, epochs=1, minibatches=1, **changes)
        self.learner = learner = kind(
            settings, Problem(SPEC, 1, torch.device("cpu"), ProcessGroup())
        )
        self.actor, self.critic = actor, critic = learner.actor, learner.critic
        self.actor_gradients = learner.actor_optimiser.gradient_parts
        self.critic_gradients = learner.critic_optimiser.gradient_parts
        for stale in (*self.actor_gradients, *self.critic_gradients):
            stale.normal_()
        learner.actor_optimiser.step = learner.critic_optimiser.step = lambda: None
        learner.actor_optimiser.weights.normal_(0, 0.4)
        actor.normaliser.mean.normal_()
        self.rollout = learner.layout.unpack(torch.randn(1, COUNT, learner.layout.width))
        self.obs, critic_obs = self.rollout.obs["actor"][0], self.rollout.obs["critic"][0]
        self.earlier = Normal(actor(self.obs) + 0.2 * torch.randn(COUNT, 3), actor.log_std.exp())
        action = self.earlier.sample()
        self.samples = Samples(
            actor.normaliser(actor.views(self.obs)).to(dtype),
            critic_obs.to(dtype),
            action,
            self.earlier.log_prob(action).sum(-1),
            self.earlier.mean,
            critic(critic_obs).squeeze(-1) + 0.3 * torch.randn(COUNT),
            *torch.randn(2, COUNT),
        )
        learner._run_epochs(self.rollout, self.samples, lambda job: job())
        self.metrics = learner.take_metrics()

    @property
    def policy(self):
        return Normal(self.actor(self.obs), self.actor.log_std.exp())

    def surrogate(self):
        samples = self.samples
        ratio = (self.policy.log_prob(samples.action).sum(-1) - samples.old_log_prob).exp()
        assert 0.2 < ((ratio - 1).abs() > 0.2).float().mean() < 0.8
        return -torch.min(
            ratio * samples.advantage, ratio.clamp(0.8, 1.2) * samples.advantage
        ).mean()

    def assert_actor_follows(self, added=0):
        loss = self.surrogate() - 0.01 * self.policy.entropy().sum(-1).mean() + added
        assert_close(self.actor_gradients, torch.autograd.grad(loss, list(self.actor.parameters())))


@activations
@pytest.mark.parametrize(("symmetry", "schedule"), [(True, "kl"), (False, "linear")])
def test_the_actor(activation, symmetry, schedule):
    update = Update(activation=activation, symmetry=symmetry, schedule=schedule)
    update.assert_actor_follows()
    metrics, kl = update.metrics, kl_divergence(update.earlier, update.policy).sum(-1).mean()
    assert metrics["policy_loss"] == pytest.approx(update.surrogate().item(), abs=1e-6)
    assert metrics["kl"] == pytest.approx(kl.item(), rel=1e-4 if schedule == "kl" else 0.25)


@activations
@pytest.mark.parametrize("clipped", [True, False])
def test_the_critic(activation, clipped):
    update = Update(activation=activation, clip_value_loss=clipped)
    _, inputs, *_, old_value, _, target = update.samples
    value = update.critic(inputs).squeeze(-1)
    held = old_value + (value - old_value).clamp(-0.2, 0.2) if clipped else value
    loss = torch.max((value - target).square(), (held - target).square()).mean()
    assert_close(
        update.critic_gradients, torch.autograd.grad(loss, list(update.critic.parameters()))
    )
    assert update.metrics["value_loss"] == pytest.approx(loss.item())


def test_an_added_loss_may_use_anything():
    def added(actor, mean, obs, value):
        weights = actor.network[0].weight.square().sum()
        return ((mean - actor(2 * obs)).square().sum(-1) * value).mean() + weights * actor.log_std[
            0
        ]

    class Learner(PpoLearner):
        def actor_losses(self, batch):
            loss = added(self.actor, batch.policy.mean, batch.transitions.obs["actor"], batch.value)
            return super().actor_losses(batch) | {"added": loss}

    update = Update(Learner)
    value = update.critic(update.samples.critic_input).squeeze(-1)
    loss = added(update.actor, update.policy.mean, update.obs, value)
    update.assert_actor_follows(loss)
    assert update.metrics["added"] == pytest.approx(loss.item(), rel=1e-5)
    assert_close(update.critic_gradients, Update().critic_gradients)


def test_an_actor_of_ones_own_is_trained_as_it_acts():
    class Squashed(PpoActor):
        def forward(self, obs):
            return super().forward(obs).tanh()

    class Learner(PpoLearner):
        Actor = Squashed

    Update(Learner).assert_actor_follows()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda batch: batch.advantage.mean(), "the loss mine has no gradient"),
        (lambda batch: batch.ratio, r"mine must be one number, and has shape \(256,\)"),
    ],
)
def test_a_loss_that_cannot_train_is_named(loss, message):
    class Learner(PpoLearner):
        def actor_losses(self, batch):
            return super().actor_losses(batch) | {"mine": loss(batch)}

    with pytest.raises(InputError, match=message):
        Update(Learner)


@torch.no_grad()
def test_the_explorer_gives_the_probability_of_its_own_action():
    update = Update()
    explorer = PpoLearner.Explorer(update.learner.settings, SPEC, COUNT)
    action, log_prob, _ = explorer.act(update.actor, update.obs, update.obs[:, :0], 0)
    assert_close(log_prob, update.policy.log_prob(action).sum(-1))


def test_a_dual_clip_stops_the_gradient_of_a_runaway_ratio():
    update = Update(dual_clip=1.5)
    samples = update.samples
    ratio = (update.policy.log_prob(samples.action).sum(-1) - samples.old_log_prob).exp()
    gain = torch.min(ratio * samples.advantage, ratio.clamp(0.8, 1.2) * samples.advantage)
    dual = torch.where(samples.advantage < 0, torch.max(gain, 1.5 * samples.advantage), gain)
    assert (dual != gain).any()
    update.assert_actor_follows(gain.mean() - dual.mean())


def test_bf16_products_give_nearly_the_same_gradients():
    # Unclipped, since rounding can carry a sample across the clip.
    exact, rounded = (Update(dtype=each, clip=1e3) for each in (torch.float32, torch.bfloat16))
    for role in ("actor_gradients", "critic_gradients"):
        a, b = (torch.cat([g.flatten() for g in getattr(u, role)]) for u in (exact, rounded))
        assert 0 < (a - b).norm() < 0.03 * a.norm()


def test_a_subclass_updates_faster_only_on_its_own_promise():
    class Promising(PpoLearner):
        independent_losses = capturable = True

    class Heir(Promising):
        pass

    promises = [
        (kind.independent_losses, kind.capturable) for kind in (PpoLearner, Promising, Heir)
    ]
    assert promises == [(True, True), (True, True), (False, False)]
