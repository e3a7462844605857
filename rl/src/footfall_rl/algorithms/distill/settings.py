"""Distillation's settings and presets."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from footfall_env_core.settings import NonNegative, Positive
from footfall_rl.algorithms.definition import Algorithm, Preset
from footfall_rl.algorithms.ppo.settings import PpoActorSettings

TEACHER_GROUP = "teacher.actor"  # The dot keeps it apart from a task's own groups.


@dataclass(kw_only=True)
class DistillSettings(PpoActorSettings):
    """The student is PPO's actor, so that PPO can fine-tune it. It keeps its `initial_std`."""

    extra_groups: ClassVar[tuple[str, ...]] = (TEACHER_GROUP,)
    needs_teacher: ClassVar[bool] = True

    optimiser: Literal["adam", "soap"] = "adam"
    cuda_graph: Literal["auto", "on", "off"] = "auto"  # replay each update as one launch
    max_grad_norm: Positive = 1.0
    learning_rate: Positive = 1e-3  # It falls in a line to `final_learning_rate`.
    final_learning_rate: NonNegative = 1e-4


DISTILL = Algorithm(
    summary="Distillation: a recurrent student learns the actions of the --teacher run.",
    learner="footfall_rl.algorithms.distill.learner:DistillLearner",
    recipe="distill",
    gpu=Preset(4096, 50_000_000, DistillSettings(memory_size=256, initial_std=0.2, epochs=2)),
    cpu=Preset(
        128,
        1_024_000,
        DistillSettings(
            actor_hidden=(128, 128),
            memory_size=64,
            activation="relu",
            initial_std=0.2,
            epochs=2,
            optimiser="soap",
            learning_rate=3e-3,
        ),
    ),
)
