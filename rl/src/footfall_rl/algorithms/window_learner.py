"""What the training loop needs of a learner that takes the env's own gradients."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from footfall_env_core.gradients.window import Window
from footfall_rl.algorithms.base import BaseLearner

# Before a reward's name, this makes a metric that reward's share of the gradient.
GRADIENT_SHARE = "gradient_share/"


class WindowLearner(BaseLearner):
    """Runs a whole window at once and reads it in place, so it is handed no transitions."""

    @abstractmethod
    def connect(self, window: Window) -> None:
        """Called once, after any checkpoint has been loaded."""

    @abstractmethod
    def run_window(self) -> dict[str, float]:
        """Take the window forwards and back, and return its log. `learn` comes next."""

    def ingest(self, rows: Tensor) -> None:
        """There are no rows."""

    def truncate_episodes(self) -> None:
        """No window depends on the one before."""

    def experience(self) -> dict[str, Any]:
        return {}

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        """A checkpoint comes between two windows, and so holds none."""
