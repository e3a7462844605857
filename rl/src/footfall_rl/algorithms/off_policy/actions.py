"""How far the squashed actions of FlashSAC and FastTD3 reach."""

import torch
from torch import Tensor, nn

from footfall_env_core.vec_env import EnvSpec

# In action units. G1's wrists reach 22, and a new actor or noise that wide would only thrash.
_STEEPEST_SLOPE = 2.0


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
