"""PPO with one more loss, which keeps each action near the next.

footfall train go2-walk --algo examples/smooth_ppo.py:smooth_ppo --learner.smoothness 0.2
"""

from dataclasses import dataclass

from footfall_rl.algorithms.ppo import PPO, PpoSettings
from footfall_rl.algorithms.ppo.learner import PpoLearner


@dataclass
class Settings(PpoSettings):
    smoothness: float = 0.1


class Learner(PpoLearner):
    def actor_losses(self, batch):
        change = self.actor(batch.transitions.next_obs["actor"]) - batch.policy.mean
        smoothness_loss = self.settings.smoothness * change.square().mean()
        return super().actor_losses(batch) | {"smoothness_loss": smoothness_loss}


smooth_ppo = PPO.variant(learner=Learner, settings=Settings)
