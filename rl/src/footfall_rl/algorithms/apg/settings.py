"""APG's settings and preset."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from footfall_env_core.backend import Kernel
from footfall_env_core.errors import InputError
from footfall_env_core.settings import Count, Fraction, NonNegative, Positive
from footfall_rl.algorithms.apg.kernel import NETWORKS
from footfall_rl.algorithms.definition import Algorithm, GradientSettings, Hidden, Preset


@dataclass(kw_only=True)
class ApgSettings(GradientSettings):
    kernels: ClassVar[tuple[Kernel, ...]] = (NETWORKS,)
    memory_size: ClassVar[int] = 0  # Its actor is PPO's, without memory.

    actor_hidden: Hidden = (128, 128)
    critic_hidden: Hidden = (64, 64)
    activation: Literal["relu", "elu", "silu"] = "relu"
    symmetry: bool = True
    joints: str = ".*"  # those that the policy moves; its other actions are zero
    exploration_std: Positive = 0.25  # of the noisiest env's actions; the others' fall to zero
    restart_chance: Fraction = 0.03  # that an env's episode is cut short, in each window
    gamma: Fraction = 0.94
    gae_lambda: Fraction = 0.7
    # An env's action gradient is cut to this many times the median over the envs.
    gradient_clip: Positive = 3.0
    # The share of the run over which that rises from 2. A low clip learns a first gait sooner.
    clip_warmup: Fraction = 0.0
    action_step: Positive = 0.4  # how far the actor's targets are from its actions, as an RMS
    minibatches: Count = 4
    optimiser: Literal["adam", "soap"] = "soap"
    # Of the updates' matrix products. "auto" is bf16 on a CPU that has it, and otherwise fp32.
    precision: Literal["auto", "fp32", "bf16"] = "fp32"
    max_grad_norm: Positive = 1.0
    learning_rate: Positive = 4e-3
    final_learning_rate: NonNegative = 8e-4
    critic_learning_rate: Positive = 6e-3
    # What a window leaves of the running average of the actor's weights, which is the policy.
    averaging: Fraction = 0.9

    @property
    def initial_std(self) -> float:
        """What PPO would explore with, if it started from this actor."""
        return self.exploration_std

    def samples_per_update(self, num_envs: int) -> float:
        return num_envs * self.window_steps / self.minibatches

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        return {"actor_hidden": self.actor_hidden, "critic_hidden": self.critic_hidden}

    def check(self, num_envs: int) -> None:
        if num_envs * self.window_steps < self.minibatches:
            raise InputError(
                f"{num_envs} envs and {self.window_steps} window steps cannot fill "
                f"{self.minibatches} minibatches. Lower learner.minibatches."
            )
        if self.averaging == 1:
            raise InputError("learner.averaging must be under 1, or the policy would not change.")


APG = Algorithm(
    summary="APG: analytic policy gradients, from Lockstep's backward pass.",
    learner="footfall_rl.algorithms.apg.learner:ApgLearner",
    recipe="apg",
    cpu=Preset(64, 614_400, ApgSettings()),
)
