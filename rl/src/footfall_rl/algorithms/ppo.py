"""Proximal policy optimisation, with a mirror-symmetric actor."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from footfall_env_core.perf import scope
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseExplorer, BaseLearner, Problem, reflection
from footfall_rl.algorithms.settings import PpoSettings
from footfall_rl.nn.backprop import Pass
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.side_thread import side_thread
from footfall_rl.storage.allocation import allocate_rows
from footfall_rl.storage.transitions import Transitions

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Actor(nn.Module):
    """With symmetry, the mean action averages the network's with that of its mirror image."""

    spread: Tensor  # from an observation to its views, side by side
    blend: Tensor  # from their actions, side by side, to the mean

    def __init__(self, settings: PpoSettings, spec: EnvSpec) -> None:
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        self.normaliser = Normaliser(width)
        self.network = mlp(
            width, settings.actor_hidden, actions, settings.activation, head_std=0.01
        )
        self.log_std = nn.Parameter(torch.full((actions,), math.log(settings.initial_std)))
        spread, blend = [torch.eye(width)], [torch.eye(actions)]
        if settings.symmetry:
            spread.append(reflection(spec, "actor").matrix)
            blend.append(reflection(spec, "action").matrix)
        self.register_buffer("spread", torch.cat(spread, dim=1), persistent=False)
        self.register_buffer("blend", torch.cat(blend) / len(blend), persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.network(self.normaliser(self.views(obs)))
        return actions.flatten(1) @ self.blend

    def views(self, obs: Tensor) -> Tensor:
        """(samples, views, width): each observation and, with symmetry, its mirror image."""
        return torch.unflatten(obs @ self.spread, 1, (-1, len(self.spread)))

    def log_prob(self, noise: Tensor) -> Tensor:
        """That of the action which lies `noise` deviations from the mean."""
        return -0.5 * noise.square().sum(-1) - (self.log_std + _HALF_LOG_2PI).sum()

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + _HALF_LOG_2PI).sum()


class Explorer(BaseExplorer):
    def act(self, actor: Actor, obs: Tensor, step: int) -> tuple[Tensor, Tensor]:
        mean = actor(obs)
        noise = torch.randn_like(mean)
        return mean.addcmul(actor.log_std.exp(), noise), actor.log_prob(noise)


class _Samples(NamedTuple):
    actor_views: Tensor  # normalised
    critic_obs: Tensor  # normalised
    action: Tensor
    log_prob: Tensor
    mean: Tensor  # with no columns, unless the schedule needs it
    value: Tensor
    advantage: Tensor
    target: Tensor


class Learner(BaseLearner):
    """Its gradients are written out by hand, and tested against autograd."""

    actor: Actor

    def __init__(self, settings: PpoSettings, problem: Problem) -> None:
        super().__init__(problem)
        self.settings, spec = settings, problem.spec
        self.actor = Actor(settings, spec)
        self.critic = mlp(spec.width("critic"), settings.critic_hidden, 1, settings.activation)
        self.critic_normaliser = Normaliser(spec.width("critic"))
        self.to(problem.device)
        self.actor_optimiser, self.critic_optimiser = (
            Adam(
                net.parameters(),
                self.process_group,
                settings.learning_rate,
                max_grad_norm=settings.max_grad_norm,
            )
            for net in (self.actor, self.critic)
        )
        shape = (settings.rollout_steps, problem.num_envs, self.layout.width)
        self._rollout = allocate_rows(shape, problem.device, "the rollout", "learner.rollout_steps")
        self._filled = 0

    def ingest(self, rows: Tensor) -> None:
        self._rollout[self._filled] = rows
        self._filled += 1

    @torch.no_grad()
    def learn(self, progress: float) -> None:
        settings = self.settings
        if self._filled < settings.rollout_steps:
            return
        self._filled = 0
        rollout = self.layout.unpack(self._rollout)
        with scope("advantages"):
            samples = self._prepare(rollout)
        if settings.schedule == "linear":
            first, last = settings.learning_rate, settings.final_learning_rate
            self.actor_optimiser.rate.fill_(first + progress * (last - first))
        self._run_epochs(samples)
        self.report(entropy=self.actor.entropy(), action_std=self.actor.log_std.exp().mean())
        self.report(learning_rate=self.actor_optimiser.rate)
        # Only now, so that the epochs began from the very policy that acted.
        with scope("normalise"):
            views = self.actor.views(rollout.actor_obs.flatten(0, 1))
            self.actor.normaliser.update(views.flatten(0, 1), self.process_group)
            self.critic_normaliser.update(rollout.critic_obs.flatten(0, 1), self.process_group)

    def truncate_episodes(self) -> None:
        if self._filled:
            self.layout.unpack(self._rollout[self._filled - 1]).truncated.fill_(1)

    def experience(self) -> dict[str, Any]:
        return {"rollout": self._rollout[: self._filled].clone()}

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        self._filled = len(experience["rollout"])
        self._rollout[: self._filled] = experience["rollout"]

    def _prepare(self, rollout: Transitions) -> _Samples:
        critic_obs = self.critic_normaliser(rollout.critic_obs)
        value = self.critic(critic_obs).squeeze(-1)
        # Within an episode the next value is the next step's. Only the rest need the critic.
        next_value = value.roll(-1, 0)
        unknown = rollout.truncated > 0
        unknown[-1] = True
        final_obs = self.critic_normaliser(rollout.next_critic_obs[unknown])
        next_value[unknown] = self.critic(final_obs).squeeze(-1)
        gamma, gae_lambda = self.settings.gamma, self.settings.gae_lambda
        advantage = estimate_advantages(rollout, value, next_value, gamma, gae_lambda)
        centred = advantage - self.process_group.mean(advantage.mean())
        standardised = centred / (self.process_group.mean(centred.square().mean()).sqrt() + 1e-8)
        actor_obs = rollout.actor_obs.flatten(0, 1)
        return _Samples(
            self.actor.normaliser(self.actor.views(actor_obs)),
            critic_obs.flatten(0, 1),
            rollout.action.flatten(0, 1),
            rollout.log_prob.flatten(),
            self.actor(actor_obs) if self.settings.schedule == "kl" else actor_obs[:, :0],
            value.flatten(),
            standardised.flatten(),
            (advantage + value).flatten(),
        )

    def _run_epochs(self, samples: _Samples) -> None:
        settings, device = self.settings, self.problem.device
        old_log_std = self.actor.log_std.clone()
        # Ranks must average their gradients in one order, so they keep to one thread.
        with side_thread(device.type == "cpu" and self.process_group.size == 1) as start:
            for _ in range(settings.epochs):
                order = torch.randperm(len(samples.action), device=device)
                for chosen in order.tensor_split(settings.minibatches):
                    with scope("sample"):
                        batch = _Samples(*(part.index_select(0, chosen) for part in samples))
                    with scope("actor"):
                        self._update_actor(batch, old_log_std)
                    with scope("critic"):
                        rate = self.actor_optimiser.rate.clone()
                        start(partial(self._update_critic, batch, rate))
                    self.updates += 1

    def _update_actor(self, batch: _Samples, old_log_std: Tensor) -> None:
        settings, actor, count = self.settings, self.actor, len(batch.action)
        network = Pass(actor.network, batch.actor_views.flatten(0, 1))
        mean, std = network.output.view(count, -1) @ actor.blend, actor.log_std.exp()
        noise = (batch.action - mean) / std
        log_ratio = actor.log_prob(noise) - batch.log_prob
        ratio = log_ratio.exp()
        if settings.schedule == "kl":
            kl = self.process_group.mean(
                gaussian_kl(batch.mean, old_log_std, mean, actor.log_std).mean()
            )
            self._steer_rate(kl)
        else:
            kl = (ratio - log_ratio).mean() - 1  # An estimate, which needs no earlier mean.
        gain = ratio * batch.advantage
        objective = gain.minimum(
            ratio.clamp(1 - settings.clip, 1 + settings.clip) * batch.advantage
        )
        # The loss is -mean(objective) - bonus * entropy. Each `by_x` is its derivative by x.
        by_log_prob = gain.where(gain == objective, 0) / -count
        by_mean = by_log_prob[:, None] * noise / std
        by_log_std = by_log_prob @ (noise.square() - 1) - settings.entropy_bonus
        by_output = (by_mean @ actor.blend.T).view_as(network.output)
        self.actor_optimiser.apply_gradients([by_log_std, *network.gradients(by_output)])
        self.report(policy_loss=-objective.mean(), kl=kl)

    def _steer_rate(self, kl: Tensor) -> None:
        target, rate = self.settings.target_kl, self.actor_optimiser.rate
        rate.mul_(1.5 ** ((kl < target / 2).int() - (kl > 2 * target).int())).clamp_(1e-5, 1e-2)

    def _update_critic(self, batch: _Samples, rate: Tensor) -> None:
        network, clip = Pass(self.critic, batch.critic_obs), self.settings.clip
        value = network.output.squeeze(-1)
        error = worst = value - batch.target
        if self.settings.clip_value_loss:
            held = value.clamp(batch.value - clip, batch.value + clip) - batch.target
            is_free = error.abs() >= held.abs()
            worst, error = error.where(is_free, held), error.where(is_free, 0)
        self.critic_optimiser.rate.copy_(rate)
        self.critic_optimiser.apply_gradients(network.gradients(error[:, None] * (2 / len(error))))
        self.report(value_loss=worst.square().mean())


def estimate_advantages(
    rollout: Transitions, value: Tensor, next_value: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """Generalised advantages. A time-out bootstraps from its final observation; a fall does not."""
    alive = 1 - rollout.terminated
    advantage = rollout.reward + gamma * alive * next_value - value
    carried = gamma * gae_lambda * alive * (1 - rollout.truncated)
    for step in reversed(range(len(advantage) - 1)):
        advantage[step] += carried[step] * advantage[step + 1]
    return advantage


def gaussian_kl(old_mean: Tensor, old_log_std: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    spread = (2 * old_log_std).exp() + (old_mean - mean).square()
    return (log_std - old_log_std + spread / (2 * (2 * log_std).exp()) - 0.5).sum(-1)
