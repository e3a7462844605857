"""Loads the clips that a user names, and prepares them for tracking."""

import difflib
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from footfall_env_core.clips import generated
from footfall_env_core.clips.checks import find_flaws
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.files import find_motion_files, load_file
from footfall_env_core.clips.formats.other_robots import built_in_scenes
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.repair_cache import repaired
from footfall_env_core.errors import InputError, listed
from footfall_env_core.motion.clip_options import CONVENTIONS, ClipOptions
from footfall_env_core.motion.reference import Motion
from footfall_env_core.scene import Scene
from footfall_env_core.system.progress import phase

BUILT_IN = {"squat": generated.squat, "stepping": generated.stepping}


def clips_to_track(motion: Motion, scene: Scene) -> list[Clip]:
    """A task's clips at its control rate, with a warning for whatever is wrong with each."""
    poser = Poser(scene)
    with phase("Loading motions"):
        clips = load_clips(motion.files, poser, motion)
        refuse_doubts(clips)
        # A run numbers its copies to keep them in order. The number is no part of the name.
        clips = [
            replace(clip, name=re.sub(f"^({index:05d}-)+", "", clip.name))
            for index, clip in enumerate(clips)
        ]
        prepared = prepare_clips(clips, poser, 1 / scene.physics.control_dt, motion.repair)
    for loaded, clip in zip(clips, prepared, strict=True):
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
    return prepared


def load_clips(
    paths: Sequence[str], poser: Poser, options: ClipOptions, as_recorded: bool = False
) -> list[Clip]:
    """Load files, folders and built-in clips, each at its own rate.

    A robot with some of a built-in one's joints takes its clips too, and picks the joints by name.
    """
    joints = set(poser.scene.joint_names)
    wholes = [scene for scene in built_in_scenes().values() if joints < set(scene.joint_names)]
    whole = Poser(wholes[0]) if wholes else None
    clips = []
    for path in paths or BUILT_IN:
        near = difflib.get_close_matches(path, BUILT_IN, 1, 0.8)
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
        elif near and not Path(path).exists():
            hint = f"Did you mean the built-in clip {near[0]!r}?"
            raise InputError(f"there is no file {path}. {hint}")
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
        text = "".join(
            f"cannot load {listed(doubted, 4)}: {cause}. Set it with {flag}.\n"
            for (cause, flag), doubted in names.items()
        )
        raise InputError(f"{text}`footfall motion preview` shows a clip under any of these flags.")


def prepare_clips(clips: list[Clip], poser: Poser, fps: float, repair: bool) -> list[Clip]:
    """Resample the clips and, with `repair`, repair any that has not been."""
    if not repair or all(clip.repair for clip in clips):
        return [clip.resampled(fps) for clip in clips]
    clips = list(repaired(clips, poser.scene, fps))
    return [replace(clip, flaws=tuple(find_flaws(clip, poser))) for clip in clips]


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
        # A BVH must be fitted with the joints that the robot has.
        if clips and clips[0].format not in ("gmt", "bvh"):
            break
    if not clips:
        raise InputError("\nAs a clip of this robot's own joints: ".join(dict.fromkeys(reasons)))
    return clips
