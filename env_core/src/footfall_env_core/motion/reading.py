"""What a user can say about how clips are read. A setting of None is left to the file."""

from dataclasses import dataclass
from typing import Literal

from footfall_env_core.settings import NonNegative, Positive, Strict

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}


@dataclass(kw_only=True)
class Reading(Strict):
    fps: Positive | None = None  # for files that store none
    ground: bool = False
    # The part of each clip to keep, in seconds.
    start: NonNegative | None = None
    end: Positive | None = None
    quaternions: Literal["xyzw", "wxyz"] | None = None
    joint_order: Literal["mujoco", "isaac"] | None = None
    up: Literal["z", "y"] | None = None
    units: Literal["m", "cm", "mm", "ft", "in"] | None = None
    angles: Literal["radians", "degrees"] | None = None

    def flags(self, *names: str) -> list[str]:
        """The flags of those of these settings that were given."""
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name)]


# The settings that say what a file's numbers mean.
CONVENTIONS = ("quaternions", "joint_order", "up", "units", "angles")
