"""How the stick of Unitree's remote becomes a velocity command."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from footfall_env_core.errors import InputError
from footfall_env_core.state import Values
from footfall_env_core.term import with_role
from footfall_rl.deploy.export.interface import Interface

# The newest controller blanks its clock below this norm, so under each it counts as standing.
DEAD_ZONE = 0.1
_USUAL_FULL = 1.0  # m/s and rad/s, as in Unitree's own policies


class Stick(NamedTuple):
    """The controller clamps the stick to `ranges`, and multiplies it by `scale`."""

    full: Values  # the command at full stick: forward, sideways and turning
    least: Values  # the same, with the stick the other way

    @property
    def scale(self) -> Values:
        return np.maximum(self.full, 1.0)

    @property
    def ranges(self) -> Values:
        """(3, 2): the least and the greatest positions that count."""
        return np.asarray(np.c_[self.least, self.full] / self.scale[:, None])

    def command(self, position: Values) -> Values:
        clamped = np.clip(position, *self.ranges.T)
        return np.asarray(clamped * self.scale * (np.linalg.norm(clamped) >= DEAD_ZONE))

    def outside_dead_zone(self, commands: Tensor) -> Tensor:
        """The controller's scaled commands, one to a row, with zeros for a stick near its rest."""
        positions = commands / torch.tensor(self.scale, dtype=torch.float32)
        return commands * (positions.square().sum(dim=1, keepdim=True) >= DEAD_ZONE**2)


def choose_stick(interface: Interface, asked: Sequence[float] | None) -> Stick | None:
    """The stick for the user's --full-stick, or None for a policy that no stick steers."""
    is_steered = any(with_role(interface.observations, role) for role in ("command", "clock"))
    if not is_steered or (ranges := interface.command_ranges) is None:
        if asked is not None:
            raise InputError("this policy takes no commands, so leave out --full-stick.")
        return None
    least, limits = ranges.T
    full = np.minimum(limits, _USUAL_FULL) if asked is None else np.array(asked, float)
    if not np.all((full >= 0) & (full <= limits + 1e-6)):
        reached = as_words(limits)
        raise InputError(f"--full-stick must lie between 0 and what training reached: {reached}.")
    return Stick(full, np.maximum(least, -full))


def as_words(command: Values) -> str:
    # Rounded down, so that a limit can be typed back as it is shown.
    shown = np.floor(1000 * command + 1e-3) / 1000
    return "{:g} m/s forward, {:g} m/s sideways and {:g} rad/s".format(*shown)
