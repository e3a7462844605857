"""The algorithm in a2c.py, with an actor that has memory.

footfall train go2-walk --algo examples/recurrent_a2c.py:recurrent_a2c
"""

from dataclasses import dataclass

import torch
from a2c import Learner, Settings, a2c
from torch import nn

from footfall_env_core.settings import Count
from footfall_rl.nn import Normaliser, mlp


@dataclass
class RecurrentSettings(Settings):
    memory_size: Count = 32


class RecurrentActor(nn.Module):
    def __init__(self, settings, spec):
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        self.memory_size = settings.memory_size  # Footfall keeps this many numbers for each env.
        self.normaliser = Normaliser(width)
        self.cell = nn.GRUCell(width, self.memory_size)
        self.head = mlp(width + self.memory_size, settings.hidden, actions, "elu", head_std=0.01)
        self.log_std = nn.Parameter(torch.full((actions,), -0.7))

    def forward(self, obs, memory):
        obs = self.normaliser(obs)
        memory = self.cell(obs, memory)
        return self.head(torch.cat([obs, memory], dim=-1)), memory


class RecurrentLearner(Learner):
    Actor = RecurrentActor

    def mean_actions(self, rollout):
        """Replay the rollout in order, so that gradients flow back through the memory."""
        ended = (rollout.terminated + rollout.truncated)[..., None] > 0
        memory, means = rollout.memory[0], []
        for step, obs in enumerate(rollout.obs["actor"]):
            if step:
                memory = torch.where(ended[step - 1], rollout.memory[step], memory)
            mean, memory = self.actor(obs, memory)
            means.append(mean)
        return torch.stack(means)


recurrent_a2c = a2c.variant(learner=RecurrentLearner, settings=RecurrentSettings)
