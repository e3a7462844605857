"""FastTD3's actor, explorer and update, after Seo et al. (2025).

The target's action gets noise of `smoothing_std`, clipped to `smoothing_clip`. These two and
`exploration_std` are shares of the action range: see `ActionBounds`.
"""

from functools import partial

import torch
from torch import Tensor, nn

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseExplorer, Choice
from footfall_rl.algorithms.fast_td3.settings import FastTd3Settings
from footfall_rl.algorithms.off_policy.actions import ActionBounds, MovedJoints
from footfall_rl.algorithms.off_policy.learner import FastLearner, Metrics
from footfall_rl.nn.categorical import cross_entropy
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.storage.replay import Batch


class FastTd3Actor(nn.Module):
    def __init__(self, settings: FastTd3Settings, spec: EnvSpec) -> None:
        super().__init__()
        self.moved = MovedJoints(settings.joints, spec)
        spec = self.moved.spec
        width, hidden = spec.width("actor"), settings.actor_hidden
        self.normaliser = Normaliser(width)
        build = partial(mlp, activation=settings.activation, layer_norm=settings.layer_norm)
        self.network = build(width, hidden, spec.num_actions, head_std=0.01)
        self.bounds = ActionBounds(settings.action_range, spec)

    def forward(self, obs: Tensor) -> Tensor:
        return self.moved.spread(self.choose(self.normaliser(obs)))

    def unsquashed(self, normalised_obs: Tensor) -> Tensor:
        output: Tensor = self.network(normalised_obs)
        return self.bounds.gain * output.float()

    def choose(self, normalised_obs: Tensor, noise: Tensor | None = None) -> Tensor:
        action = self.unsquashed(normalised_obs).tanh()
        if noise is not None:
            action = (action + self.bounds.gain * noise).clamp(-1, 1)
        return self.bounds.limit * action


class FastTd3Explorer(BaseExplorer):
    std: Tensor

    def __init__(self, settings: FastTd3Settings, spec: EnvSpec, num_envs: int) -> None:
        super().__init__(settings, spec, num_envs)
        self._bounds = settings.exploration_std
        self.register_buffer("std", torch.empty(num_envs).uniform_(*self._bounds))

    def act(self, actor: FastTd3Actor, obs: Tensor, memory: Tensor, step: int) -> Choice:
        shape = (len(obs), len(actor.moved.indices))
        noise = self.std[:, None] * torch.randn(shape, device=obs.device)
        return Choice(actor.moved.spread(actor.choose(actor.normaliser(obs), noise)))

    def episodes_ended(self, ended: Tensor) -> None:
        drawn = torch.empty_like(self.std).uniform_(*self._bounds)
        torch.where(ended, drawn, self.std, out=self.std)


class FastTd3Learner(FastLearner):
    Actor = FastTd3Actor
    Explorer = FastTd3Explorer
    actor_settings = ("actor_hidden", "activation", "layer_norm", "action_range", "joints")

    settings: FastTd3Settings
    actor: FastTd3Actor

    @staticmethod
    def build_critic(settings: FastTd3Settings, inputs: int) -> nn.Module:
        hidden, activation = settings.critic_hidden, settings.activation
        return mlp(inputs, hidden, settings.atoms, activation, layer_norm=settings.layer_norm)

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        std, clip = self.settings.smoothing_std, self.settings.smoothing_clip
        with torch.no_grad():
            smoothing = (std * torch.randn_like(batch.action)).clamp(-clip, clip)
            next_action = self.actor.choose(batch.next_actor_obs, smoothing)
            following = self.target_critics(batch.next_critic_obs, next_action).softmax(-1)
            if self.settings.pessimistic:
                following = self.support.lower_of(following)
            target = self.support.project(following, batch.reward, batch.discount)
        loss = cross_entropy(self.critics(batch.critic_obs, batch.action), target).sum()
        return loss, self.critic_metrics(loss, target)

    def actor_loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        unsquashed = self.actor.unsquashed(batch.actor_obs)
        action = self.actor.bounds.limit * unsquashed.tanh()
        values = self.support.values(self.critics(batch.critic_obs, action))
        loss = -(values.amin(0) if self.settings.pessimistic else values).mean()
        loss = loss + self.settings.saturation_penalty * unsquashed.square().sum(-1).mean()
        return loss, {"actor_loss": loss.detach()}
