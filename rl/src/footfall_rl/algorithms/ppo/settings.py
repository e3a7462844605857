"""PPO's settings and presets. The defaults are the published ones: the gpu preset."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.settings import Count, Fraction, Natural, NonNegative, Positive
from footfall_rl.algorithms.definition import (
    REPEATS,
    WIDTH,
    Algorithm,
    Hidden,
    OnPolicySettings,
    Preset,
)


@dataclass(kw_only=True)
class PpoActorSettings(OnPolicySettings):
    """The settings of any learner that trains a `PpoActor` in minibatches."""

    actor_hidden: Hidden = (512, 256, 128)
    memory_size: Annotated[Natural, WIDTH] = 0  # of the actor's GRU; with 0 it has none
    activation: Literal["relu", "elu", "silu"] = "elu"
    initial_std: Positive = 1.0
    symmetry: bool = True
    joints: str = ".*"  # those that the policy moves; its other actions are zero
    epochs: Annotated[Count, REPEATS] = 5
    minibatches: Count = 4

    def samples_per_update(self, num_envs: int) -> float:
        return num_envs * self.rollout_steps / self.minibatches

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        return {"actor_hidden": self.actor_hidden, "memory_size": (self.memory_size,) * 2}

    def check(self, num_envs: int) -> None:
        if num_envs * self.rollout_steps < 2 * self.minibatches:
            raise InputError(
                f"{num_envs} envs and {self.rollout_steps} rollout steps cannot fill "
                f"{self.minibatches} minibatches. Lower learner.minibatches."
            )
        if self.memory_size:
            self.check_sequences(num_envs)

    def check_sequences(self, num_envs: int) -> None:
        if num_envs < self.minibatches:
            raise InputError(
                f"an actor with memory learns from each env's whole rollout, so {num_envs} envs "
                f"cannot fill {self.minibatches} minibatches. Lower learner.minibatches."
            )


@dataclass(kw_only=True)
class PpoSettings(PpoActorSettings):
    critic_hidden: Hidden = (512, 256, 128)
    gamma: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    clip: Positive = 0.2
    # The most that a ratio counts for. Without it, a few samples can swamp a large update.
    dual_clip: Annotated[float, msgspec.Meta(gt=1)] | None = None
    clip_value_loss: bool = True
    normalise_values: bool = False  # the critic predicts standardised returns
    entropy_bonus: NonNegative = 0.01
    optimiser: Literal["adam", "soap"] = "adam"
    # Of the updates' matrix products. "auto" is bf16 on a CPU that has it, and otherwise fp32.
    precision: Literal["auto", "fp32", "bf16"] = "fp32"
    cuda_graph: Literal["auto", "on", "off"] = "auto"  # replay each update as one launch
    max_grad_norm: Positive = 1.0
    learning_rate: Positive = 1e-3
    # "kl" steers the rate to hold `target_kl`; "linear" lowers it to `final_learning_rate`.
    schedule: Literal["kl", "linear"] = "kl"
    target_kl: Positive = 0.01
    final_learning_rate: NonNegative = 1e-4
    max_kl: Positive | None = None  # "linear" stays below its line while the KL is above this

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        return super().layer_widths() | {"critic_hidden": self.critic_hidden}


PPO = Algorithm(
    summary="PPO: on-policy, with a mirror-symmetric actor.",
    learner="footfall_rl.algorithms.ppo.learner:PpoLearner",
    recipe="ppo",
    gpu=Preset(4096, 100_000_000, PpoSettings()),
    cpu=Preset(
        256,
        614_400,
        PpoSettings(
            actor_hidden=(128, 128),
            critic_hidden=(128, 128),
            activation="relu",
            initial_std=0.7,
            rollout_steps=12,
            epochs=2,
            minibatches=3,
            gamma=0.95,
            gae_lambda=0.7,
            clip=0.3,
            dual_clip=3.0,
            clip_value_loss=False,
            normalise_values=True,
            entropy_bonus=0.0,
            optimiser="soap",
            learning_rate=4e-3,
            schedule="linear",
            final_learning_rate=3e-4,
            max_kl=0.1,
        ),
    ),
)
