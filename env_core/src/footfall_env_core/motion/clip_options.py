"""What a user can say about how clips are read. A setting of None is left to the file."""

from dataclasses import dataclass
from typing import Literal

from footfall_env_core.settings import NonNegative, Positive, Strict

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}


@dataclass(kw_only=True)
class ClipOptions(Strict):
    fps: Positive | None = None
    """The frame rate of files that store none."""
    ground: bool = False
    """Shift each clip so that the lower foot's median height is zero."""
    start: NonNegative | None = None
    """Where the part to keep begins, in the file's seconds."""
    end: Positive | None = None
    """Where it ends."""
    quaternions: Literal["xyzw", "wxyz"] | None = None
    """The order of a rotation's four numbers."""
    joint_order: Literal["mujoco", "isaac"] | None = None
    """The order of joints that have no names."""
    up: Literal["z", "y"] | None = None
    """The vertical axis."""
    units: Literal["m", "cm", "mm", "ft", "in"] | None = None
    """The unit of positions."""
    angles: Literal["radians", "degrees"] | None = None
    """The unit of angles."""
    skeleton: str | None = None
    """A TOML file that names the joints of a BVH's limbs."""

    def flags(self, *names: str) -> list[str]:
        """The flags of those of these settings that were given."""
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name)]


# The settings that say what a file's numbers mean.
CONVENTIONS = ("quaternions", "joint_order", "up", "units", "angles", "skeleton")
