"""The settings that the off-policy algorithms share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.limits import Limit
from footfall_env_core.settings import Count, Fraction, NonNegative, Positive, Range
from footfall_rl.algorithms.definition import WIDTH, Hidden, LearnerSettings, MemoryNeed, Updates

if TYPE_CHECKING:
    from footfall_rl.storage.transitions import RowLayout

BatchSize = Annotated[int, msgspec.Meta(ge=2), Limit(2**24, "512 times the largest preset's")]


@dataclass(kw_only=True)
class OffPolicySettings(LearnerSettings):
    overlap_steps: ClassVar[int] = 1
    update_setting: ClassVar[str | None] = "batch_size"

    batch_size: BatchSize
    updates_per_step: Updates  # critic updates per vector step. It may be a fraction.
    actor_interval: Count  # critic updates per actor update
    replay_steps: Count  # per env
    warmup_steps: Count  # vector steps
    gamma: Fraction
    n_step: Count = 1
    tau: Fraction
    atoms: Annotated[int, msgspec.Meta(ge=2), WIDTH] = 101
    value_range: Range
    optimiser: Literal["adam", "soap"] = "adam"  # of the actor and the critics
    learning_rate: Positive = 3e-4
    final_learning_rate: NonNegative | None = None  # reached along a cosine
    action_range: Positive | None = None  # by default, actions reach each joint's limits
    joints: str = ".*"  # those that the policy moves; its other actions are zero
    symmetry: bool = False  # double each batch with its mirror image
    precision: Literal["fp32", "bf16", "fp16"]
    compile: Literal["auto", "on", "off"] = "auto"
    cuda_graph: Literal["auto", "on", "off"] = "auto"  # replay each update as one launch
    # "auto" saves replay at every stop, and in between while it holds at most 256 MB.
    save_replay: Literal["auto", "always", "never"] = "auto"

    def samples_per_update(self, num_envs: int) -> float:
        return self.batch_size

    def storage(self, row: "RowLayout", num_envs: int) -> MemoryNeed:
        from footfall_rl.storage.replay import replay_bytes

        nbytes = replay_bytes(row, self.replay_steps, num_envs, self.n_step)
        is_least = self.replay_steps == self.warmup_steps
        return MemoryNeed("replay", nbytes, "warmup_steps" if is_least else "replay_steps")

    def check(self, num_envs: int) -> None:
        if not self.n_step <= self.warmup_steps <= self.replay_steps:
            raise InputError(
                f"learner.warmup_steps ({self.warmup_steps}) must lie between learner.n_step "
                f"({self.n_step}) and learner.replay_steps ({self.replay_steps})."
            )
        if self.value_range[0] == self.value_range[1]:
            raise InputError("learner.value_range must have some width.")
        if self.optimiser == "soap" and self.precision == "fp16":
            raise InputError(
                "SOAP cannot skip the steps where fp16 overflows. Pass --learner.precision bf16, "
                "or --learner.optimiser adam."
            )


@dataclass(kw_only=True)
class FastSettings(OffPolicySettings):
    """What FastSAC and FastTD3 have in common."""

    actor_hidden: Hidden = (512, 256, 128)
    critic_hidden: Hidden
    weight_decay: NonNegative
    warmup_steps: Count = 10
    gamma: Fraction = 0.97
    precision: Literal["fp32", "bf16", "fp16"] = "bf16"

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        return {"actor_hidden": self.actor_hidden, "critic_hidden": self.critic_hidden}


# On a CPU, many cheap updates with a short horizon learn sooner than a few large ones.
SMALL_UPDATES: dict[str, Any] = {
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
    "compile": "off",  # These runs are too short to repay it.
}
SMALL_NETWORKS: dict[str, Any] = {
    **SMALL_UPDATES,
    "actor_hidden": (128, 128),
    "critic_hidden": (128, 128),
    "value_range": (-0.5, 4.0),
    # The actor is what lags. With SOAP and a turn at every update, under half as many will do.
    "optimiser": "soap",
    "actor_interval": 1,
    "learning_rate": 3e-3,
    "tau": 0.2,
    "action_range": 1.25,
}
