"""Serves a task's clips to its terms."""

import warnings
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from footfall_env_core import limits
from footfall_env_core.clips.augmentation import augmented
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.loading import clips_to_track
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.reference import Motion, Reference
from footfall_env_core.robots import match_names
from footfall_env_core.scene import Scene
from footfall_env_core.state import Values

_FRAMES_PER_BIN = 50
_BODY_COLUMNS = 13  # a pose, and its two velocities
_MOST_DRAWS_PER_CLIP = 30  # A user's own start event may never choose some clips.


class MotionLibrary:
    def __init__(self, motion: Motion, scene: Scene, clips: list[Clip] | None = None) -> None:
        """`clips` are the motion's, if they have been loaded already."""
        self._motion, self._poser = motion, Poser(scene)
        self.clips = augmented(clips or clips_to_track(motion, scene), motion, scene)
        self.reference = self._tabulate()

    def envs_to_redraw(self, frames: Values) -> Iterator[Values]:
        """With `every_clip`, yield envs that share a clip while another has none, until none do.

        `frames` is the envs' live array, which changes as they restart.
        """
        draws = _MOST_DRAWS_PER_CLIP * len(self.clips) * self._motion.every_clip
        unplayed, spare = np.ones(len(self.clips), bool), np.arange(len(frames))
        missing = len(unplayed)
        while draws > 0:
            clips = np.searchsorted(self.reference.first_frames, frames[spare], side="right") - 1
            drawn, firsts = np.unique(clips, return_index=True)
            staying = firsts[unplayed[drawn]]
            unplayed[drawn], missing = False, missing - len(staying)
            spare = np.delete(spare, staying)[:missing]
            if not spare.size:
                return
            draws -= spare.size
            yield spare

    def foot_lift(self) -> Values:
        """What the term `foot_lift` gives in each frame, for a robot exactly on the reference."""
        (heights,) = self._poser.derive(["foot_height"], self.reference.qpos)
        lift: Values = heights.max(axis=1, initial=0)
        return lift

    def _tabulate(self) -> Reference:
        motion, poser, names = self._motion, self._poser, self._poser.scene.body_names
        tracked = poser.scene.present(motion.bodies)
        if absent := [name for name in motion.bodies if name not in tracked]:
            warnings.warn(f"the robot lacks {', '.join(absent)}: not tracked.", stacklevel=2)
        bodies = np.array([names.index(name) for name in tracked], np.int64)
        frame_bytes = 4 * (2 * self.clips[0].qpos.shape[1] + _BODY_COLUMNS * len(bodies))
        limits.check_memory(
            frame_bytes * sum(clip.frames for clip in self.clips),
            "the table of the clips",
            "Use fewer clips, or fewer copies of them in `motion.speeds` and `motion.mirror`.",
        )
        qpos = np.concatenate([clip.qpos for clip in self.clips], dtype=np.float32)
        qvel = np.concatenate([clip.qvel().astype(np.float32) for clip in self.clips])
        fields = ["body_pos_w", "body_quat_w", "body_lin_vel_w", "body_ang_vel_w"]
        pos, quat, lin_vel, ang_vel = poser.derive(fields, qpos, qvel, only=bodies)
        lengths = np.array([clip.frames for clip in self.clips], np.int64)
        last = lengths.cumsum() - 1
        first = last - lengths + 1
        counts = lengths // _FRAMES_PER_BIN + 1
        # A clip's last frame has none after it to move towards, so no episode starts there.
        edges = [
            np.linspace(start, end, count + 1).astype(np.int64)
            for start, end, count in zip(first, last, counts, strict=True)
        ]
        bins = np.array([pair for edge in edges for pair in pairwise(edge)])
        return Reference(
            qpos,
            qvel,
            pos,
            quat,
            lin_vel,
            ang_vel,
            bodies=bodies,
            anchor=match_names(motion.anchor, tracked, "tracked body")[0],
            last_frame=np.repeat(last, lengths),
            first_frames=first,
            bins=bins,
            start_odds=(np.arange(1, len(bins) + 1) / len(bins)).astype(np.float32),
        )
