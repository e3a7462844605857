"""FlashSAC's actor, explorer and update, after Kim et al. (2026).

Q and the target come from the lower critic. `target_std` and the warm-up's actions are shares of
the action range: see `ActionBounds`.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from footfall_env_core.perf import scope
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseExplorer, Choice, Problem
from footfall_rl.algorithms.flash_sac.settings import FlashSacSettings
from footfall_rl.algorithms.off_policy.actions import ActionBounds, MovedJoints
from footfall_rl.algorithms.off_policy.learner import Metrics, OffPolicyLearner
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn import squashed_gaussian
from footfall_rl.nn.categorical import cross_entropy
from footfall_rl.nn.networks import Normaliser
from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.residual import ResidualNetwork, rescale_weights
from footfall_rl.nn.squashed_gaussian import Temperature
from footfall_rl.storage.replay import Batch

_LOG_STD_BOUNDS = (-10.0, 2.0)
# Weights of fixed norm cannot start small. Free to reach the joints' limits, such an actor earns
# less than nothing, and learns to fall. So a factor on each output starts at this, and is learned.
_FIRST_STRETCH = 0.125


class FlashSacActor(nn.Module):
    """Stays in eval mode between updates, so that acting uses the running statistics."""

    def __init__(self, settings: FlashSacSettings, spec: EnvSpec) -> None:
        super().__init__()
        self.moved = MovedJoints(settings.joints, spec)
        spec = self.moved.spec
        inputs, heads = spec.width("actor"), 2 * spec.num_actions
        self.network = ResidualNetwork(inputs, settings.actor_width, settings.blocks, heads)
        self.bounds = ActionBounds(settings.action_range, spec)
        self.log_stretch: nn.Parameter | None = None
        if settings.action_range is None:
            self.log_stretch = nn.Parameter(torch.full((spec.num_actions,), _FIRST_STRETCH).log())
        self.eval()

    def forward(self, obs: Tensor) -> Tensor:
        return self.moved.spread(self.bounds.limit * self.distribution(obs)[0].tanh())

    @property
    def is_trained(self) -> bool:
        """True from the first step in a run that starts from another's weights."""
        return bool(self.network.trunk[0].num_batches_tracked)

    def distribution(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = squashed_gaussian.split_head(self.network(obs), _LOG_STD_BOUNDS)
        if self.log_stretch is None:
            return mean, log_std
        log_gain = self.log_stretch + self.bounds.gain.log()
        return mean * log_gain.exp(), log_std + log_gain


class FlashSacExplorer(BaseExplorer):
    """Holds each env's noise for k steps, with P(k) proportional to 1 / k²."""

    noise: Tensor
    steps_left: Tensor

    def __init__(self, settings: FlashSacSettings, spec: EnvSpec, num_envs: int) -> None:
        super().__init__(settings, spec, num_envs)
        self._warmup_steps = settings.warmup_steps
        self._hold_odds = torch.arange(1.0, settings.longest_noise_hold + 1) ** -2
        moved = MovedJoints(settings.joints, spec).indices
        self.register_buffer("noise", torch.zeros(num_envs, len(moved)))
        self.register_buffer("steps_left", torch.zeros((), dtype=torch.int64))

    def act(self, actor: FlashSacActor, obs: Tensor, memory: Tensor, step: int) -> Choice:
        if step < self._warmup_steps and not actor.is_trained:
            reach = actor.bounds.limit * actor.bounds.gain
            return Choice(actor.moved.spread(reach * torch.empty_like(self.noise).uniform_(-1, 1)))
        self.steps_left = self.steps_left.cpu()  # so that reading it waits for no device
        if self.steps_left == 0:
            self.noise.normal_()
            self.steps_left.fill_(1 + int(torch.multinomial(self._hold_odds, 1)))
        self.steps_left -= 1
        mean, log_std = actor.distribution(obs)
        action = actor.bounds.limit * (mean + log_std.exp() * self.noise).tanh()
        return Choice(actor.moved.spread(action))


class RewardScaler(nn.Module):
    """Scales rewards so that returns have at most unit spread, and stay within `limit`."""

    largest_return: Tensor
    returns: Tensor

    def __init__(self, num_envs: int, gamma: float, limit: float) -> None:
        super().__init__()
        self._gamma, self._limit = gamma, limit
        self.moments = Normaliser(1)
        self.register_buffer("largest_return", torch.zeros(()))
        self.register_buffer("returns", torch.zeros(num_envs), persistent=False)

    def forward(self, reward: Tensor) -> Tensor:
        divisor = torch.max(self.moments.variance.sqrt(), self.largest_return / self._limit)
        return reward / divisor.clamp(min=1e-8)

    def observe(self, reward: Tensor, ended: Tensor, process_group: ProcessGroup) -> None:
        self.returns.mul_(self._gamma * ~ended).add_(reward)
        self.moments.update(self.returns[:, None], process_group)
        self.largest_return.clamp_(min=process_group.max(self.returns.abs().max()))


class FlashSacLearner(OffPolicyLearner):
    Actor = FlashSacActor
    Explorer = FlashSacExplorer
    actor_settings = ("actor_width", "blocks", "action_range", "joints")
    critic_settings = ("critic_width", "atoms", "value_range")
    initial_values: ClassVar[Mapping[str, str]] = {"initial_alpha": "temperature.log_alpha"}

    settings: FlashSacSettings
    actor: FlashSacActor

    def __init__(self, settings: FlashSacSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        actions = len(self.moved.indices)
        entropy = actions / 2 * math.log(2 * math.pi * math.e * settings.target_std**2)
        entropy += float(self.actor.bounds.gain.log().sum())
        self.temperature = Temperature(settings.initial_alpha, entropy).to(problem.device)
        self.temperature_optimiser = Adam(
            self.temperature.parameters(), self.process_group, settings.learning_rate
        )
        scaler = RewardScaler(problem.num_envs, settings.gamma, settings.value_range[1])
        self.reward_scaler = scaler.to(problem.device)

    @staticmethod
    def build_critic(settings: FlashSacSettings, inputs: int) -> nn.Module:
        return ResidualNetwork(inputs, settings.critic_width, settings.blocks, settings.atoms)

    def ingest(self, rows: Tensor) -> None:
        super().ingest(rows)
        step = self.layout.unpack(rows.to(self.problem.device))
        self.reward_scaler.observe(step.reward, step.ended, self.process_group)

    def update(self, batch: Batch, with_actor: bool) -> None:
        batch = batch._replace(
            reward=self.reward_scaler(batch.reward), action=batch.action / self.actor.bounds.limit
        )
        if with_actor:
            with scope("actor"):
                self._update_actor(batch)
        with scope("critic"):
            self.minimise(self.critic_loss, self.critic_optimiser, batch)
            rescale_weights(self.critics)
        self._share_statistics()

    def actor_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        # Next observations join in only so that the batch statistics cover them too.
        mean, log_std = self.actor.distribution(torch.cat([batch.actor_obs, batch.next_actor_obs]))
        action, log_prob = squashed_gaussian.sample(mean.chunk(2)[0], log_std.chunk(2)[0])
        value = self.support.values(self.critics(batch.critic_obs, action)).amin(0)
        loss = (self.temperature.alpha * log_prob - value).mean()
        return loss, {"actor_loss": loss.detach(), "entropy": -log_prob.detach().mean()}

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        size = len(batch.action)
        with torch.no_grad():
            next_action, log_prob = squashed_gaussian.sample(
                *self.actor.distribution(batch.next_actor_obs)
            )
            # Both halves go through together, so that they share batch statistics.
            obs = torch.cat([batch.critic_obs, batch.next_critic_obs])
            action = torch.cat([batch.action, next_action])
            following = self.target_critics(obs, action)[:, size:].softmax(-1)
            reward = batch.reward - batch.discount * self.temperature.alpha * log_prob
            target = self.support.project(self.support.lower_of(following), reward, batch.discount)
        loss = cross_entropy(self.critics(obs, action)[:, :size], target).mean()
        return loss, self.critic_metrics(loss, target)

    def experience(self, room: int = 0) -> dict[str, Any]:
        return super().experience(room) | {"returns": self.reward_scaler.returns}

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        super().load_experience(experience)
        self.reward_scaler.returns.copy_(experience["returns"])

    def _update_actor(self, batch: Batch) -> None:
        self.actor.train()
        self.critics.eval()
        metrics = self.minimise(self.actor_loss, self.actor_optimiser, batch)
        self.actor.eval()
        self.critics.train()
        rescale_weights(self.actor)
        self.temperature_optimiser.minimise(self.temperature.loss(metrics["entropy"]))
        self.report(alpha=self.temperature.alpha, learning_rate=self.actor_optimiser.rate)

    def _share_statistics(self) -> None:
        """Each rank's batch norms have seen its own batches. Average them."""
        if self.process_group.size > 1:
            running = [buffer for name, buffer in self.named_buffers() if ".running_" in name]
            averaged = self.process_group.mean(torch.cat(running))
            # In place: a compiled update holds these buffers' addresses, and assumes them aligned.
            parts = torch.split(averaged, [len(buffer) for buffer in running])
            torch._foreach_copy_(running, parts)
