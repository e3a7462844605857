"""The collector for a learner that takes the env's own gradients."""

import torch

from footfall_env_core.gradients.window import Window
from footfall_rl.algorithms.window_learner import WindowLearner
from footfall_rl.training.collector import LocalCollector, Step


class WindowCollector(LocalCollector):
    """A collector whose every step is a whole window, which the learner runs."""

    def connect(self, learner: WindowLearner) -> list[str]:
        """Give the learner its window. Returns the rewards that have no gradient."""
        self._learner, self._window = learner, Window(self._env, learner.settings.window_steps)
        learner.connect(self._window)
        return self._window.analysis.constant_rewards()

    def next_step(self) -> Step:
        self._is_within_step = True
        with self.perf.scope("window"):
            log = self._learner.run_window()
        self._is_within_step = False
        return Step(torch.empty(0), log, length=self._window.steps)
