"""FastSAC's actor, explorer and update. The method is the one in Amazon FAR's holosoma."""

import math
from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseExplorer, Choice, Problem
from footfall_rl.algorithms.fast_sac.settings import FastSacSettings
from footfall_rl.algorithms.off_policy.actions import MovedJoints
from footfall_rl.algorithms.off_policy.learner import FastLearner, Metrics
from footfall_rl.nn import squashed_gaussian
from footfall_rl.nn.categorical import cross_entropy
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.squashed_gaussian import Temperature
from footfall_rl.storage.replay import Batch

_LOG_STD_BOUNDS = (-5.0, 0.0)
_BETAS = (0.9, 0.95)


class FastSacActor(nn.Module):
    limit: Tensor

    def __init__(self, settings: FastSacSettings, spec: EnvSpec) -> None:
        super().__init__()
        self.moved = MovedJoints(settings.joints, spec)
        spec = self.moved.spec
        width, heads = spec.width("actor"), 2 * spec.num_actions
        self.normaliser = Normaliser(width)
        self.network = mlp(width, settings.actor_hidden, heads, "silu", layer_norm=True, head_std=0)
        limit = torch.tensor(spec.action_limit).clamp(max=settings.action_range or torch.inf)
        self.register_buffer("limit", limit)

    def forward(self, obs: Tensor) -> Tensor:
        mean, _ = squashed_gaussian.split_head(self.network(self.normaliser(obs)), _LOG_STD_BOUNDS)
        return self.moved.spread(self.limit * mean.tanh())

    def sample(self, normalised_obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = squashed_gaussian.split_head(self.network(normalised_obs), _LOG_STD_BOUNDS)
        action, log_prob = squashed_gaussian.sample(mean, log_std)
        return self.limit * action, log_prob - self.limit.log().sum()


class FastSacExplorer(BaseExplorer):
    def act(self, actor: FastSacActor, obs: Tensor, memory: Tensor, step: int) -> Choice:
        return Choice(actor.moved.spread(actor.sample(actor.normaliser(obs))[0]))


class FastSacLearner(FastLearner):
    Actor = FastSacActor
    Explorer = FastSacExplorer
    actor_settings = ("actor_hidden", "action_range", "joints")
    initial_values: ClassVar[Mapping[str, str]] = {"initial_alpha": "temperature.log_alpha"}

    settings: FastSacSettings
    actor: FastSacActor

    def __init__(self, settings: FastSacSettings, problem: Problem) -> None:
        super().__init__(settings, problem, betas=_BETAS)
        spec = self.moved.spec
        entropy = settings.target_entropy * spec.num_actions  # of all actions, in their own units
        if settings.entropy_unit == "radian":
            entropy -= sum(math.log(spec.action_scale[joint]) for joint in range(spec.num_actions))
        self.temperature = Temperature(settings.initial_alpha, entropy).to(problem.device)
        self.temperature_optimiser = Adam(
            self.temperature.parameters(), self.process_group, settings.learning_rate, betas=_BETAS
        )

    @staticmethod
    def build_critic(settings: FastSacSettings, inputs: int) -> nn.Module:
        return mlp(inputs, settings.critic_hidden, settings.atoms, "silu", layer_norm=True)

    def update_critics(self, batch: Batch) -> None:
        metrics = self.minimise(self.critic_loss, self.critic_optimiser, batch)
        self.temperature_optimiser.minimise(self.temperature.loss(metrics["entropy"]))
        self.report(alpha=self.temperature.alpha)

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        with torch.no_grad():
            next_action, log_prob = self.actor.sample(batch.next_actor_obs)
            # No minimum: each critic follows its own target copy.
            following = self.target_critics(batch.next_critic_obs, next_action).softmax(-1)
            reward = batch.reward - batch.discount * self.temperature.alpha * log_prob
            target = self.support.project(following, reward, batch.discount)
        loss = cross_entropy(self.critics(batch.critic_obs, batch.action), target).sum()
        return loss, self.critic_metrics(loss, target) | {"entropy": -log_prob.mean()}

    def actor_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        action, log_prob = self.actor.sample(batch.actor_obs)
        value = self.support.values(self.critics(batch.critic_obs, action)).mean(0)
        loss = (self.temperature.alpha * log_prob - value).mean()
        return loss, {"actor_loss": loss.detach()}
