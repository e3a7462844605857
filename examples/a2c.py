"""Advantage actor-critic: a whole algorithm in one file.

footfall train go2-walk --algo examples/a2c.py:a2c --learner.rollout-steps 12
"""

from dataclasses import dataclass

import torch
from torch import nn

from footfall_env_core.settings import Count, Fraction, Positive
from footfall_rl.algorithms import Algorithm, OnPolicySettings, Preset
from footfall_rl.algorithms.on_policy import OnPolicyLearner, estimate_advantages
from footfall_rl.nn import Adam, Gaussian, Normaliser, mlp


@dataclass
class Settings(OnPolicySettings):
    rollout_steps: Count = 6
    hidden: tuple[Count, ...] = (128, 128)
    gamma: Fraction = 0.94
    gae_lambda: Fraction = 0.8
    learning_rate: Positive = 2e-3


class Actor(nn.Module):
    """Raw observations to mean actions. It is all that evaluation, play and export use."""

    def __init__(self, settings, spec):
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        self.normaliser = Normaliser(width)
        self.network = mlp(width, settings.hidden, actions, "elu", head_std=0.01)
        self.log_std = nn.Parameter(torch.full((actions,), -0.7))

    def forward(self, obs):
        return self.network(self.normaliser(obs))


class Learner(OnPolicyLearner):
    Actor = Actor

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        width = problem.spec.width("critic")
        self.critic = nn.Sequential(Normaliser(width), mlp(width, settings.hidden, 1, "elu"))
        self.to(problem.device)
        self.optimiser = Adam(self.parameters(), self.process_group, settings.learning_rate)

    def mean_actions(self, rollout):
        return self.actor(rollout.obs["actor"])

    def update(self, rollout, progress):
        settings = self.settings
        value = self.critic(rollout.obs["critic"]).squeeze(-1)
        with torch.no_grad():
            next_value = self.critic(rollout.next_obs["critic"]).squeeze(-1)
            advantage = estimate_advantages(
                rollout, value, next_value, settings.gamma, settings.gae_lambda
            )
            target = value + advantage
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        policy = Gaussian(self.mean_actions(rollout), self.actor.log_std)
        policy_loss = -(advantage * policy.log_prob(rollout.action)).mean()
        value_loss = (value - target).square().mean()
        self.optimiser.rate.fill_(settings.learning_rate * (1 - 0.9 * progress))
        self.optimiser.minimise(policy_loss + value_loss)
        self.updates += 1
        self.report(policy_loss=policy_loss, value_loss=value_loss)
        self.actor.normaliser.update(rollout.obs["actor"], self.process_group)
        self.critic[0].update(rollout.obs["critic"], self.process_group)


a2c = Algorithm(learner=Learner, cpu=Preset(num_envs=128, steps=2_000_000, learner=Settings()))
