"""Serves a task's clips to its terms."""

import difflib
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from footfall_env_core.clips import generated
from footfall_env_core.clips.checks import find_flaws
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.files import load_file
from footfall_env_core.clips.folders import find_motion_files
from footfall_env_core.clips.formats.other_robots import built_in_scenes
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.repair import repair_clip
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.errors import InputError, listed
from footfall_env_core.motion.clip_options import CONVENTIONS, ClipOptions
from footfall_env_core.motion.reference import Motion, Reference
from footfall_env_core.robots import match_names
from footfall_env_core.scene import Scene
from footfall_env_core.state import Values
from footfall_env_core.system.progress import phase

BUILT_IN = {"squat": generated.squat, "stepping": generated.stepping}
_FRAMES_PER_BIN = 50
_MOST_DRAWS_PER_CLIP = 30  # A user's own start event may never choose some clips.


def load_clips(
    paths: Sequence[str], poser: Poser, options: ClipOptions, as_recorded: bool = False
) -> list[Clip]:
    """A robot with some of a built-in one's joints takes its clips too, and picks them by name."""
    whole = _whole_robot(poser.scene)
    clips = []
    for path in paths or BUILT_IN:
        if path in BUILT_IN and not Path(path).exists():
            clips.append(BUILT_IN[path](whole or poser).trimmed(options.start, options.end))
        elif Path(path).is_dir():
            files, others = find_motion_files(Path(path))
            found = [c for file in files for c in _load(file, poser, whole, options, as_recorded)]
            clips += found
            if skipped := [str(file.relative_to(path)) for file in others]:
                warnings.warn(
                    f"{path} gave {len(found)} clip{'s' * (len(found) > 1)}. Skipped for their "
                    f"suffixes, unless you name them: {listed(skipped, 10)}.",
                    stacklevel=2,
                )
        elif not Path(path).exists() and (
            near := difflib.get_close_matches(path, BUILT_IN, 1, 0.8)
        ):
            raise InputError(
                f"there is no file {path}. Did you mean the built-in clip {near[0]!r}?"
            )
        else:
            clips += _load(Path(path), poser, whole, options, as_recorded)
    unused = options.flags(*CONVENTIONS)
    if unused and all(clip.format == "generated" for clip in clips):
        raise InputError(f"the built-in clips are not read from files, so leave out {unused[0]}.")
    return [clip.with_joints(poser.scene.joint_names) for clip in clips]


def refuse_doubts(clips: Sequence[Clip]) -> None:
    """Raise InputError if any clip was read by a guess, naming each flag that would settle it."""
    names: dict[tuple[str, str], list[str]] = {}
    for clip in clips:
        for doubt in clip.doubts:
            names.setdefault((doubt.cause, doubt.flag), []).append(clip.name)
    if names:
        raise InputError(
            "\n".join(
                f"cannot load {listed(doubted, 4)}: {cause}. Set it with {flag}."
                for (cause, flag), doubted in names.items()
            )
            + "\n`footfall motion preview` shows a clip under any of these flags."
        )


def prepare_clips(clips: list[Clip], poser: Poser, fps: float, repair: bool) -> list[Clip]:
    """The clips at this rate. With `repair`, those that have not been repaired are."""
    if not repair or all(clip.repair for clip in clips):
        return [clip.resampled(fps) for clip in clips]
    skeleton = Skeleton(poser.scene)
    repaired = [repair_clip(clip, skeleton, fps) for clip in clips]
    return [replace(clip, flaws=tuple(find_flaws(clip, poser))) for clip in repaired]


def _whole_robot(scene: Scene) -> Poser | None:
    wholes = [s for s in built_in_scenes().values() if set(scene.joint_names) < set(s.joint_names)]
    return Poser(wholes[0]) if wholes else None


def _load(
    file: Path, own: Poser, whole: Poser | None, options: ClipOptions, as_recorded: bool
) -> list[Clip]:
    reasons, clips = [], []
    for poser in filter(None, (whole, own)):
        try:
            clips = load_file(file, poser, options, as_recorded)
        except InputError as error:
            reasons.append(str(error))
        # Only its width says that a pickle is GMT's, and that may be the robot's own width.
        if clips and clips[0].format != "gmt":
            break
    if not clips:
        raise InputError("\nAs a clip of this robot's own joints: ".join(dict.fromkeys(reasons)))
    return clips


class MotionLibrary:
    def __init__(self, motion: Motion, scene: Scene) -> None:
        self._motion = motion
        self._poser = poser = Poser(scene)
        with phase("Loading motions"):
            clips = load_clips(motion.files, poser, motion)
            refuse_doubts(clips)
            # A run numbers its copies to keep them in order. The number is no part of the name.
            clips = [
                replace(clip, name=re.sub(f"^({index:05d}-)+", "", clip.name))
                for index, clip in enumerate(clips)
            ]
            self.clips = prepare_clips(clips, poser, 1 / scene.physics.control_dt, motion.repair)
            self.reference = self._tabulate(poser)
        for loaded, clip in zip(clips, self.clips, strict=True):
            notes = list(clip.warnings)
            if clip.changes and not loaded.changes:
                notes.append(f"repaired: {'; '.join(clip.changes)}.")
            elif clip.changes and not motion.repair:
                notes.append(
                    "repair is off, but this file holds a repaired clip, and that is used. "
                    "`footfall motion convert --as-recorded` recovers the recording."
                )
            for note in notes:
                warnings.warn(f"{clip.name}: {note}", stacklevel=2)

    def envs_to_redraw(self, frames: Values) -> Iterator[Values]:
        """With `every_clip`, envs that share a clip while another has none. `frames` is live."""
        draws = _MOST_DRAWS_PER_CLIP * len(self.clips) * self._motion.every_clip
        while draws > 0:
            clips = np.searchsorted(self.reference.first_frames, frames, side="right")
            played, firsts = np.unique(clips, return_index=True)
            spare = np.delete(np.arange(len(frames)), firsts)[: len(self.clips) - len(played)]
            if not spare.size:
                return
            draws -= spare.size
            yield spare

    def foot_lift(self) -> Values:
        """What the term `foot_lift` gives in each frame, for a robot exactly on the reference."""
        (heights,) = self._poser.derive(["foot_height"], self.reference.qpos)
        lift: Values = heights.max(axis=1, initial=0)
        return lift

    def _tabulate(self, poser: Poser) -> Reference:
        motion, names = self._motion, poser.scene.body_names
        tracked = poser.scene.present(motion.bodies)
        if absent := [name for name in motion.bodies if name not in tracked]:
            warnings.warn(f"the robot lacks {', '.join(absent)}: not tracked.", stacklevel=2)
        bodies = np.array([names.index(name) for name in tracked], np.int64)
        qpos = np.concatenate([clip.qpos for clip in self.clips], dtype=np.float32)
        qvel = np.concatenate([clip.qvel() for clip in self.clips], dtype=np.float32)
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
        bins = np.concatenate([np.stack([edge[:-1], edge[1:]], axis=1) for edge in edges])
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
