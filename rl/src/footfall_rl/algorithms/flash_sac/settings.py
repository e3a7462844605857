"""FlashSAC's settings and presets. The defaults are the published ones: the gpu preset."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from footfall_env_core.errors import InputError
from footfall_env_core.limits import Limit
from footfall_env_core.settings import Count, Fraction, NonNegative, Positive, Range
from footfall_rl.algorithms.definition import DEPTH, WIDTH, Algorithm, Preset, Updates
from footfall_rl.algorithms.off_policy.settings import SMALL_UPDATES, BatchSize, OffPolicySettings

_HOLD = Limit(2**16, "it is the length of a table of weights")


@dataclass(kw_only=True)
class FlashSacSettings(OffPolicySettings):
    actor_width: Annotated[Count, WIDTH] = 128
    critic_width: Annotated[Count, WIDTH] = 256
    blocks: Annotated[Count, DEPTH] = 2
    batch_size: BatchSize = 2048
    updates_per_step: Updates = 2.0
    actor_interval: Count = 2
    replay_steps: Count = 9766  # 10 million transitions over 1,024 envs
    warmup_steps: Count = 98
    gamma: Fraction = 0.99
    n_step: Count = 3
    tau: Fraction = 0.01
    value_range: Range = (-5.0, 5.0)
    precision: Literal["fp32", "bf16", "fp16"] = "fp16"
    final_learning_rate: NonNegative | None = 1.5e-4
    initial_alpha: Positive = 0.01
    target_std: Positive = 0.15  # the target entropy is that of a Gaussian this wide
    longest_noise_hold: Annotated[Count, _HOLD] = 16

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        sizes = {"actor_width": self.actor_width, "critic_width": self.critic_width}
        return {name: (size, *(4 * size, size) * self.blocks) for name, size in sizes.items()}

    def check(self, num_envs: int) -> None:
        super().check(num_envs)
        if self.value_range[1] <= 0:
            raise InputError("FlashSAC scales rewards to learner.value_range, so end it above 0.")


_LARGER_UPDATES: dict[str, Any] = {"batch_size": 192, "replay_steps": 1024, "learning_rate": 2e-3}

FLASH_SAC = Algorithm(
    summary="FlashSAC: off-policy, with bounded weights and scaled rewards.",
    learner="footfall_rl.algorithms.flash_sac.learner:FlashSacLearner",
    recipe="flash_sac",
    gpu=Preset(1024, 50_000_000, FlashSacSettings()),
    cpu=Preset(
        256,
        1_536_000,
        FlashSacSettings(
            **SMALL_UPDATES | _LARGER_UPDATES,
            optimiser="soap",
            actor_interval=1,
            actor_width=64,
            critic_width=64,
            blocks=1,
            warmup_steps=40,
            tau=0.2,
            value_range=(-1.0, 5.0),
            initial_alpha=0.004,
            target_std=0.2,
            longest_noise_hold=4,
        ),
    ),
)
