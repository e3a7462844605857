"""What a tracking task says about its clips, and what its terms see of them."""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple

from footfall_env_core.limits import Limit
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.settings import FIXED, Count, Fraction, Positive
from footfall_env_core.state import Values


@dataclass(kw_only=True)
class Motion(ClipOptions):
    """The clips of a tracking task, and how to read them. A setting of None is left to the file."""

    bodies: tuple[str, ...] = field(metadata=FIXED)
    """The names of the bodies to track."""
    anchor: str = field(metadata=FIXED)
    """The one among them, usually the torso, to which the reference is aligned."""
    files: tuple[str, ...] = ()
    """Files, folders, or the built-in "squat" and "stepping"."""
    held_out: tuple[str, ...] = ()
    """Clips that are only scored. Any that `files` has too are left out of training."""
    repair: bool = False
    """Despike, smooth and ground each clip, unless that has been done."""
    mirror: bool = False
    """Also train on each clip's left-right mirror image."""
    speeds: tuple[Positive, ...] = ()
    """Also train on each clip played this many times as fast."""
    failure_rate: Fraction = 0.001
    """How fast starts move to where episodes have failed. At 0 they stay uniform."""
    uniform_weight: Positive = 0.1
    """The weight of uniform starts, beside the average failures in a step."""
    look_ahead_bins: Annotated[Count, Limit(2**16, "it is the length of a table of weights")] = 1
    """Above 1, starts also move to the one-second bins just before those that fail."""
    every_clip: bool = field(default=False, metadata=FIXED)
    """Put an env on every clip at `reset`, as evaluation does."""

    def held_out_part(self) -> "Motion":
        """The same settings, with the held-out clips in place of the others."""
        return replace(self, files=self.held_out, held_out=())


class Reference(NamedTuple):
    """A term's `motion` argument: all clips end to end, with one frame for each control step."""

    qpos: Values
    """(frames, 7 + joints), laid out as `env.qpos`."""
    qvel: Values
    """(frames, 6 + joints), laid out as `env.qvel`."""
    pos_w: Values
    """(frames, tracked bodies, 3), in m."""
    quat_w: Values
    """(frames, tracked bodies, 4)."""
    lin_vel_w: Values
    """(frames, tracked bodies, 3), in m/s."""
    ang_vel_w: Values
    """(frames, tracked bodies, 3), in rad/s."""
    bodies: Values
    """Each tracked body's index in the robot."""
    anchor: int
    """The anchor's index among the tracked bodies."""
    last_frame: Values
    """For each frame, the last of its clip."""
    first_frames: Values
    """The first frame of each clip."""
    bins: Values
    """(bins, 2): the frames that an episode may start from, and one past them."""
    start_odds: Values
    """For each bin, the cumulative chance of starting there."""
