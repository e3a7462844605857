"""A run's trained policy, opened for evaluating, playing or exporting."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms import load_algorithm
from footfall_rl.config import RunConfig
from footfall_rl.runs.checkpoints import load_newest
from footfall_rl.runs.folder import RunFolder

ACTOR_PREFIX = "actor."


@dataclass(frozen=True)
class TrainedPolicy:
    config: RunConfig
    checkpoint: Path
    env_steps: int
    weights: dict[str, Any]

    @classmethod
    def newest(cls, folder: RunFolder, config: RunConfig) -> "TrainedPolicy":
        path, state = load_newest(folder.checkpoints)
        weights = {
            name.removeprefix(ACTOR_PREFIX): value
            for name, value in state["learner"].items()
            if name.startswith(ACTOR_PREFIX)
        }
        return cls(config, path, state["env_steps"], weights)

    def actor(self, spec: EnvSpec) -> nn.Module:
        """It maps the actor's raw observations to mean actions."""
        actor = load_algorithm(self.config.algo).Actor(self.config.learner, spec)
        actor.load_state_dict(self.weights)
        return actor.eval().requires_grad_(False)
