"""FastTD3's settings and presets. The defaults are the published ones: the gpu preset."""

from dataclasses import dataclass
from typing import Literal

from footfall_env_core.settings import Count, Fraction, NonNegative, Range
from footfall_rl.algorithms.definition import Algorithm, Hidden, Preset, Updates
from footfall_rl.algorithms.off_policy.settings import SMALL_NETWORKS, BatchSize, FastSettings


@dataclass(kw_only=True)
class FastTd3Settings(FastSettings):
    critic_hidden: Hidden = (1024, 512, 256)
    batch_size: BatchSize = 32768
    updates_per_step: Updates = 2.0
    actor_interval: Count = 2
    replay_steps: Count = 10240
    tau: Fraction = 0.1
    value_range: Range = (-10.0, 10.0)
    weight_decay: NonNegative = 0.1
    exploration_std: Range = (0.001, 0.4)  # each episode draws its own
    smoothing_std: NonNegative = 0.001
    smoothing_clip: NonNegative = 0.5
    pessimistic: bool = True  # take the lower of the two critics, rather than their mean
    # On the actor's squared output before tanh, where a saturated joint has no gradient.
    saturation_penalty: NonNegative = 0.0
    activation: Literal["relu", "elu", "silu"] = "relu"
    layer_norm: bool = False


FAST_TD3 = Algorithm(
    summary="FastTD3: off-policy, with a deterministic actor.",
    learner="footfall_rl.algorithms.fast_td3.learner:FastTd3Learner",
    recipe="fast_td3",
    gpu=Preset(1024, 1024 * 100_000, FastTd3Settings()),
    cpu=Preset(
        128,
        768_000,
        FastTd3Settings(
            **SMALL_NETWORKS,
            exploration_std=(0.1, 0.25),
            smoothing_std=0.15,
            pessimistic=False,
            saturation_penalty=0.002,
            activation="silu",
            layer_norm=True,
        ),
    ),
)
