"""Each algorithm's settings and presets. They stand apart so that checking them needs no torch.

A class's defaults are the published ones, which the GPU preset uses.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.settings import Count, Fraction, NonNegative, Positive, Range


@dataclass(kw_only=True)
class PpoSettings:
    """PPO: on-policy, with a mirror-symmetric actor."""

    actor_hidden: tuple[Count, ...] = (512, 256, 128)
    critic_hidden: tuple[Count, ...] = (512, 256, 128)
    activation: Literal["relu", "elu", "silu"] = "elu"
    initial_std: Positive = 1.0
    symmetry: bool = True
    rollout_steps: Count = 24
    epochs: Count = 5
    minibatches: Count = 4
    gamma: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    clip: Positive = 0.2
    clip_value_loss: bool = True
    entropy_bonus: NonNegative = 0.01
    max_grad_norm: Positive = 1.0
    learning_rate: Positive = 1e-3
    # "kl" steers the rate to hold `target_kl`; "linear" lowers it to `final_learning_rate`.
    schedule: Literal["kl", "linear"] = "kl"
    target_kl: Positive = 0.01
    final_learning_rate: NonNegative = 1e-4

    @property
    def default_policy_lag(self) -> int:
        return self.rollout_steps

    def check(self, num_envs: int) -> None:
        if num_envs * self.rollout_steps < 2 * self.minibatches:
            raise InputError(
                f"{num_envs} envs and {self.rollout_steps} rollout steps cannot fill "
                f"{self.minibatches} minibatches. Lower learner.minibatches."
            )


@dataclass(kw_only=True)
class OffPolicySettings:
    batch_size: Annotated[int, msgspec.Meta(ge=2)]
    updates_per_step: Positive  # critic updates per vector step. It may be a fraction.
    actor_interval: Count  # critic updates per actor update
    replay_steps: Count  # per env
    warmup_steps: Count  # vector steps
    gamma: Fraction
    n_step: Count = 1
    tau: Fraction
    atoms: Annotated[int, msgspec.Meta(ge=2)] = 101
    value_range: Range
    learning_rate: Positive = 3e-4
    final_learning_rate: NonNegative | None = None  # reached along a cosine
    symmetry: bool = False  # double each batch with its mirror image
    precision: Literal["fp32", "bf16", "fp16"]
    compile: Literal["auto", "on", "off"] = "auto"
    # "auto" puts replay in checkpoints when it is at most 256 MB.
    save_replay: Literal["auto", "always", "never"] = "auto"

    @property
    def default_policy_lag(self) -> int:
        return 4

    def check(self, num_envs: int) -> None:
        if not self.n_step <= self.warmup_steps <= self.replay_steps:
            raise InputError(
                f"learner.warmup_steps ({self.warmup_steps}) must lie between learner.n_step "
                f"({self.n_step}) and learner.replay_steps ({self.replay_steps})."
            )
        if self.value_range[0] == self.value_range[1]:
            raise InputError("learner.value_range must have some width.")


@dataclass(kw_only=True)
class FastSettings(OffPolicySettings):
    """What FastSAC and FastTD3 have in common."""

    actor_hidden: tuple[Count, ...] = (512, 256, 128)
    critic_hidden: tuple[Count, ...]
    weight_decay: NonNegative
    warmup_steps: Count = 10
    gamma: Fraction = 0.97
    precision: Literal["fp32", "bf16", "fp16"] = "bf16"


@dataclass(kw_only=True)
class FastSacSettings(FastSettings):
    """FastSAC: off-policy, with layer-normalised networks."""

    critic_hidden: tuple[Count, ...] = (768, 384, 192)
    batch_size: Annotated[int, msgspec.Meta(ge=2)] = 8192
    updates_per_step: Positive = 8.0
    actor_interval: Count = 4
    replay_steps: Count = 1024
    tau: Fraction = 0.125
    value_range: Range = (-20.0, 20.0)
    weight_decay: NonNegative = 0.001
    symmetry: bool = True
    action_range: Positive | None = None  # by default, actions reach each joint's limits
    initial_alpha: Positive = 0.001
    target_entropy: float = 0.0  # per action


@dataclass(kw_only=True)
class FastTd3Settings(FastSettings):
    """FastTD3: off-policy, with a deterministic actor."""

    critic_hidden: tuple[Count, ...] = (1024, 512, 256)
    batch_size: Annotated[int, msgspec.Meta(ge=2)] = 32768
    updates_per_step: Positive = 2.0
    actor_interval: Count = 2
    replay_steps: Count = 10240
    tau: Fraction = 0.1
    value_range: Range = (-10.0, 10.0)
    weight_decay: NonNegative = 0.1
    action_range: Positive = 2.0  # the network's ±1 is stretched to this
    exploration_std: Range = (0.001, 0.4)  # each episode draws its own
    smoothing_std: NonNegative = 0.001
    smoothing_clip: NonNegative = 0.5
    pessimistic: bool = True  # take the lower of the two critics, rather than their mean
    # On the actor's squared output before tanh, where a saturated joint has no gradient.
    saturation_penalty: NonNegative = 0.0
    activation: Literal["relu", "elu", "silu"] = "relu"
    layer_norm: bool = False


@dataclass(kw_only=True)
class FlashSacSettings(OffPolicySettings):
    """FlashSAC: off-policy, with bounded weights and scaled rewards."""

    actor_width: Count = 128
    critic_width: Count = 256
    blocks: Count = 2
    batch_size: Annotated[int, msgspec.Meta(ge=2)] = 2048
    updates_per_step: Positive = 2.0
    actor_interval: Count = 2
    replay_steps: Count = 9766  # 10 million transitions over 1,024 envs
    warmup_steps: Count = 98
    gamma: Fraction = 0.99
    n_step: Count = 3
    tau: Fraction = 0.01
    value_range: Range = (-5.0, 5.0)
    precision: Literal["fp32", "bf16", "fp16"] = "fp16"
    final_learning_rate: NonNegative | None = 1.5e-4
    action_range: Positive = 2.0
    initial_alpha: Positive = 0.01
    target_std: Positive = 0.15  # the target entropy is that of a Gaussian this wide
    longest_noise_hold: Count = 16

    def check(self, num_envs: int) -> None:
        super().check(num_envs)
        if self.value_range[1] <= 0:
            raise InputError("FlashSAC scales rewards to learner.value_range, so end it above 0.")


LearnerSettings = PpoSettings | OffPolicySettings


class Preset(NamedTuple):
    num_envs: int
    steps: int
    learner: LearnerSettings


# On a CPU, many cheap updates with a short horizon learn sooner than a few large ones.
_SMALL_UPDATES: dict[str, Any] = {
    "batch_size": 128,
    "symmetry": True,
    "updates_per_step": 1.0,
    "replay_steps": 2048,
    "gamma": 0.95,
    "n_step": 3,
    "atoms": 51,
    "learning_rate": 1e-3,
    # At a constant rate, the mean action drifts by 0.1 m/s and more from one minute to the next.
    "final_learning_rate": 1e-4,
    "action_range": 1.5,
    "precision": "fp32",
}
_SMALL_NETWORKS: dict[str, Any] = {
    **_SMALL_UPDATES,
    "actor_hidden": (128, 128),
    "critic_hidden": (128, 128),
    "value_range": (-0.5, 4.0),
}

PRESETS = {
    "ppo": {
        "gpu": Preset(4096, 100_000_000, PpoSettings()),
        "cpu": Preset(
            256,
            768_000,
            PpoSettings(
                actor_hidden=(128, 128),
                critic_hidden=(128, 128),
                activation="relu",
                initial_std=0.5,
                rollout_steps=12,
                epochs=2,
                gamma=0.95,
                gae_lambda=0.9,
                clip_value_loss=False,
                entropy_bonus=0.0,
                learning_rate=2e-3,
                schedule="linear",
                final_learning_rate=3e-4,
            ),
        ),
    },
    "fast_sac": {
        "gpu": Preset(4096, 4096 * 50_000, FastSacSettings()),
        "cpu": Preset(
            64,
            960_000,
            FastSacSettings(
                **_SMALL_NETWORKS, actor_interval=2, initial_alpha=0.003, target_entropy=-0.1
            ),
        ),
    },
    "flash_sac": {
        "gpu": Preset(1024, 50_000_000, FlashSacSettings()),
        "cpu": Preset(
            128,
            3_840_000,
            FlashSacSettings(
                **_SMALL_UPDATES,
                actor_width=64,
                critic_width=64,
                blocks=1,
                warmup_steps=40,
                tau=0.1,
                value_range=(-1.0, 5.0),
                initial_alpha=0.004,
                target_std=0.2,
                longest_noise_hold=4,
            ),
        ),
    },
    "fast_td3": {
        "gpu": Preset(1024, 1024 * 100_000, FastTd3Settings()),
        "cpu": Preset(
            64,
            960_000,
            FastTd3Settings(
                **_SMALL_NETWORKS,
                exploration_std=(0.1, 0.25),
                smoothing_std=0.15,
                pessimistic=False,
                saturation_penalty=0.002,
                activation="silu",
                layer_norm=True,
            ),
        ),
    },
}
