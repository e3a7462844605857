"""Which joints an off-policy actor moves, and how far its squashed actions reach."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from footfall_env_core.robots import match_names
from footfall_env_core.vec_env import EnvSpec

# In action units. G1's wrists reach 22, and a new actor or noise that wide would only thrash.
_STEEPEST_SLOPE = 2.0


class MovedJoints(nn.Module):
    """The joints that the networks know. To the env, the others' actions are zero."""

    to_all: Tensor | None  # (moved, all), unless all are moved

    def __init__(self, joints: str, spec: EnvSpec) -> None:
        super().__init__()
        moved = self.indices = match_names(joints, spec.joint_names, "joint")
        self.spec = replace(
            spec,
            joint_names=tuple(spec.joint_names[joint] for joint in moved),
            action_limit=tuple(spec.action_limit[joint] for joint in moved),
            action_scale=tuple(scale for i, scale in enumerate(spec.action_scale) if i in moved),
            mirrors={},
        )
        to_all = torch.eye(spec.num_actions)[moved] if len(moved) < spec.num_actions else None
        self.register_buffer("to_all", to_all, persistent=False)

    def select(self, actions: Tensor) -> Tensor:
        return actions if self.to_all is None else actions @ self.to_all.T

    def spread(self, actions: Tensor) -> Tensor:
        return actions if self.to_all is None else actions @ self.to_all


class ActionBounds(nn.Module):
    """Action = limit * tanh(gain * output), and noise is scaled by `gain` too.

    The limit is `action_range`, or without one each joint's farther limit. The gain then makes
    small outputs and noise act as they would under a range of 2.
    """

    limit: Tensor
    gain: Tensor

    def __init__(self, action_range: float | None, spec: EnvSpec) -> None:
        super().__init__()
        if action_range is None:
            limit = torch.tensor(spec.action_limit)
            gain = limit.clamp(max=_STEEPEST_SLOPE) / limit
        else:
            limit = torch.full((spec.num_actions,), action_range, dtype=torch.float32)
            gain = torch.ones_like(limit)
        # A range is among a run's settings, so its checkpoints do without.
        self.register_buffer("limit", limit, persistent=action_range is None)
        self.register_buffer("gain", gain, persistent=action_range is None)
