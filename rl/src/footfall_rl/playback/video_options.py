"""What a user may choose about a video. Checking it needs neither MuJoCo nor ffmpeg."""

import math
from dataclasses import dataclass

from footfall_env_core import limits
from footfall_env_core.errors import InputError, unknown_name

# Each view's azimuth, in degrees from the robot's front towards its left, and its elevation.
VIEWS = {
    "three-quarter": (-45.0, 16.0),
    "side": (-90.0, 8.0),
    "front": (0.0, 10.0),
    "behind": (180.0, 20.0),
    "top": (-90.0, 90.0),
}
DEFAULT_SIZES = {".mp4": (960, 540), ".gif": (640, 360)}


@dataclass(frozen=True)
class VideoOptions:
    size: tuple[int, int]
    camera: str = "three-quarter"
    distance: float | None = None  # in m. By default, it follows from the robot's size.
    azimuth: float | None = None  # These two take the place of the view's own.
    elevation: float | None = None
    shadows: bool = True

    def __post_init__(self) -> None:
        if self.camera not in VIEWS:
            raise unknown_name("camera", self.camera, VIEWS)
        if self.distance is not None and not 0.1 <= self.distance <= 100:
            raise InputError(f"--distance must lie between 0.1 and 100 m, got {self.distance:g}.")
        if self.azimuth is not None and not math.isfinite(self.azimuth):
            raise InputError(f"--azimuth must be a finite angle in degrees, got {self.azimuth}.")
        if self.elevation is not None and not 0 <= self.elevation <= 90:
            raise InputError(
                f"--elevation must lie between 0 and 90 degrees, got {self.elevation:g}."
            )

    @property
    def angles(self) -> tuple[float, float]:
        azimuth, elevation = VIEWS[self.camera]
        return (
            azimuth if self.azimuth is None else self.azimuth,
            elevation if self.elevation is None else self.elevation,
        )


def parse_size(text: str | None, suffix: str) -> tuple[int, int]:
    if text is None:
        return DEFAULT_SIZES[suffix]
    try:
        width, height = map(int, text.lower().split("x"))
    except ValueError:
        raise InputError(f"--size takes WIDTHxHEIGHT, as in 1280x720, got {text!r}.") from None
    limit, video = (limits.MP4_SIDE, "an MP4") if suffix == ".mp4" else (limits.GIF_SIDE, "a GIF")
    limit.check(f"a side of {video}'s --size", width, height)
    if suffix == ".mp4" and (width % 2 or height % 2):
        raise InputError(f"an .mp4 needs an even width and height, got --size {text}.")
    return width, height
