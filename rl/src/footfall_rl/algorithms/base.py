"""What the training loop needs of an algorithm: a learner, which names its actor and explorer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.definition import LearnerSettings
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.memory import check_actor, memory_size
from footfall_rl.nn.metrics import MetricMeans
from footfall_rl.nn.networks import Reflection
from footfall_rl.nn.optimiser import Adam
from footfall_rl.storage.transitions import RowLayout

# Unlike Footfall's `Adam` these are not modules, so `state_dict` would leave them out.
TORCH_STATE = torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler


@dataclass(frozen=True)
class Problem:
    spec: EnvSpec
    num_envs: int
    device: torch.device
    process_group: ProcessGroup
    teacher: nn.Module | None = None  # a trained actor, if the settings need one


class Choice(NamedTuple):
    """What an explorer does at one vector step."""

    action: Tensor
    log_prob: Tensor | None = None  # if the learner needs it
    memory: Tensor | None = None  # for the next step, if the actor has any


class BaseExplorer(nn.Module, ABC):
    """Chooses the actions that are trained on. Its buffers are its state."""

    def __init__(self, settings: Any, spec: EnvSpec, num_envs: int) -> None:
        super().__init__()

    @abstractmethod
    def act(self, actor: Any, obs: Tensor, memory: Tensor, step: int) -> Choice:
        """Act at vector step `step`. `memory` has no columns unless the actor has memory."""

    def episodes_ended(self, ended: Tensor) -> None:
        """Called after each step, with a mask of the envs that have just been reset."""


class BaseLearner(nn.Module, ABC):
    """Trains an actor. `state_dict` is the same on every rank, and `experience` is each one's."""

    Actor: ClassVar[type[nn.Module]]  # built from (settings, spec)
    Explorer: ClassVar[type[BaseExplorer]]

    # What the console suggests when updates take most of the time.
    update_advice: ClassVar[str] = "smaller networks, or fewer updates"
    # For fine-tuning: the settings without which each network's weights mean something else,
    actor_settings: ClassVar[tuple[str, ...]] = ()
    critic_settings: ClassVar[tuple[str, ...]] = ()
    # and the settings that give a weight its first value, each with that weight's name.
    initial_values: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: Any, problem: Problem) -> None:
        super().__init__()
        self.settings, self.problem, self.process_group = settings, problem, problem.process_group
        self.actor: Any = type(self).Actor(settings, problem.spec).to(problem.device)
        check_actor(self.actor, problem.spec, problem.device)
        self.layout = row_layout(settings, problem.spec, self.actor)
        self.updates = 0  # New weights reach an async collector when this has risen.
        self._metrics = MetricMeans(problem.device)

    @abstractmethod
    def ingest(self, rows: Tensor) -> None:
        """Copy in one vector step of packed transitions, which `layout.unpack` reads."""

    @abstractmethod
    def learn(self, progress: float) -> None:
        """Make the updates that are due, and count them. `progress` runs from 0 to 1."""

    @abstractmethod
    def truncate_episodes(self) -> None:
        """Mark the last step as its episodes' end: the next will not follow from it."""

    @abstractmethod
    def experience(self) -> dict[str, Any]:
        """The transitions to keep in a checkpoint."""

    @abstractmethod
    def load_experience(self, experience: Mapping[str, Any]) -> None: ...

    def experience_at_stop(self) -> dict[str, Any]:
        """The transitions to keep when the run stops, where size matters less than each minute."""
        return self.experience()

    @property
    def learns_from_next_step(self) -> bool:
        """Ranks wait for each other only before the steps for which this is true."""
        return True

    def diagnostics(self) -> dict[str, str]:
        return {}

    def review_metrics(self, means: Mapping[str, float]) -> None:
        """Called with each log interval's mean metrics, so that it can warn of what they show."""

    def has_finite_weights(self) -> bool:
        # An optimiser's flat tensor is quicker to read than the parameters that it holds.
        flat = [part.weights for part in self.children() if isinstance(part, Adam)]
        sums = [weights.sum() for weights in flat or self.parameters()]
        return not sums or bool(torch.stack(sums).isfinite().all())

    def report(self, **metrics: Tensor | float) -> None:
        """Log each metric, which must be one number."""
        for name, value in metrics.items():
            self._metrics.add(name, value)

    def take_metrics(self) -> dict[str, float]:
        """The mean of each metric reported since the last call."""
        return self._metrics.take()

    def get_extra_state(self) -> dict[str, Any]:
        optimisers = {name: each.state_dict() for name, each in self._torch_optimisers().items()}
        if optimisers and self.process_group.size > 1:
            raise InputError(
                f"{next(iter(optimisers))} would not average gradients over the ranks. Use "
                "footfall_rl.nn.Adam, or train on one rank."
            )
        return {"updates": self.updates} | optimisers

    def set_extra_state(self, state: Mapping[str, Any]) -> None:
        self.updates = state["updates"]
        for name, optimiser in self._torch_optimisers().items():
            optimiser.load_state_dict(state[name])

    def _torch_optimisers(self) -> dict[str, TORCH_STATE]:
        return {name: part for name, part in vars(self).items() if isinstance(part, TORCH_STATE)}


def row_layout(settings: LearnerSettings, spec: EnvSpec, actor: nn.Module) -> RowLayout:
    return RowLayout(spec, settings.extra_groups, memory_size(actor))


def reflection(spec: EnvSpec, group: str) -> Reflection:
    if group not in spec.mirrors:
        raise InputError(
            "mirror symmetry needs `mirror` in the robot's description and a mirror rule on "
            "every observation. Add them, or pass --learner.symmetry false."
        )
    return Reflection(spec.mirrors[group])


def check_paired(spec: EnvSpec, moved: list[int]) -> None:
    """A symmetric policy that moves a joint must move its mirror image too."""
    if unpaired := set(moved) - {spec.mirrors["action"].source[each] for each in moved}:
        raise InputError(
            f"learner.joints has {spec.joint_names[min(unpaired)]} without its mirror "
            "image. Add that, or pass --learner.symmetry false."
        )
