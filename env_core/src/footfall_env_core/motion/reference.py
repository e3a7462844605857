"""What a tracking task says about its clips, and what its terms see of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from footfall_env_core.motion.reading import Reading
from footfall_env_core.settings import FIXED, Count, Fraction, Positive
from footfall_env_core.state import Values


@dataclass(kw_only=True)
class Motion(Reading):
    bodies: tuple[str, ...] = field(metadata=FIXED)  # the tracked ones
    anchor: str = field(metadata=FIXED)
    files: tuple[str, ...] = ()  # files, folders, or the built-in "squat" and "stepping"
    repair: bool = False  # despike, smooth and ground each clip, unless that has been done
    # Episodes start more often where they have failed. A rate of 0 keeps starts uniform.
    failure_rate: Fraction = 0.001
    uniform_weight: Positive = 0.1
    look_ahead_bins: Count = 1
    every_clip: bool = field(default=False, metadata=FIXED)  # has an env on it, after `reset`


class Reference(NamedTuple):
    """A term's `motion` argument: all clips end to end, with one frame for each control step."""

    qpos: Values
    qvel: Values
    # (frames, tracked bodies, ...)
    pos_w: Values
    quat_w: Values
    lin_vel_w: Values
    ang_vel_w: Values
    bodies: Values  # each tracked body's index in the robot
    anchor: int  # among the tracked bodies
    last_frame: Values  # for each frame, its clip's last
    first_frames: Values  # of each clip
    bins: Values  # (bins, 2): the frames that an episode may start from, and one past them
    start_odds: Values  # for each bin, the cumulative chance of starting there
