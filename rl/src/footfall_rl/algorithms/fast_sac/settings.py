"""FastSAC's settings and presets. The defaults are the published ones: the gpu preset."""

from dataclasses import dataclass
from typing import Literal

from footfall_env_core.settings import Count, Fraction, NonNegative, Positive, Range
from footfall_rl.algorithms.definition import Algorithm, Hidden, Preset, Updates
from footfall_rl.algorithms.off_policy.settings import SMALL_NETWORKS, BatchSize, FastSettings


@dataclass(kw_only=True)
class FastSacSettings(FastSettings):
    critic_hidden: Hidden = (768, 384, 192)
    batch_size: BatchSize = 8192
    updates_per_step: Updates = 8.0
    actor_interval: Count = 4
    replay_steps: Count = 1024
    tau: Fraction = 0.125
    value_range: Range = (-20.0, 20.0)
    weight_decay: NonNegative = 0.001
    symmetry: bool = True
    initial_alpha: Positive = 0.001
    target_entropy: float = 0.0  # per action
    # What `target_entropy` measures. In radians, it means the same at any action scale.
    entropy_unit: Literal["action", "radian"] = "action"


FAST_SAC = Algorithm(
    summary="FastSAC: off-policy, with layer-normalised networks.",
    learner="footfall_rl.algorithms.fast_sac.learner:FastSacLearner",
    recipe="fast_sac",
    gpu=Preset(4096, 4096 * 50_000, FastSacSettings()),
    cpu=Preset(
        128, 1_280_000, FastSacSettings(**SMALL_NETWORKS, initial_alpha=0.003, target_entropy=-0.4)
    ),
)
