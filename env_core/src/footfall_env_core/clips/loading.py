"""Loads the clips that a user names, and prepares them for tracking."""

import difflib
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from footfall_env_core.clips import generated
from footfall_env_core.clips.absent_joints import for_robot
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.closed_loops import with_loops_closed
from footfall_env_core.clips.files import find_motion_files
from footfall_env_core.clips.names import with_distinct_names
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.reading import Loaded, read_files, whole_robot
from footfall_env_core.clips.refusals import refuse
from footfall_env_core.clips.repairing import repair_clips
from footfall_env_core.clips.summary import report_clips
from footfall_env_core.errors import InputError, listed
from footfall_env_core.motion.clip_options import CONVENTIONS, ClipOptions
from footfall_env_core.motion.reference import Motion
from footfall_env_core.scene import Scene
from footfall_env_core.system.progress import phase

BUILT_IN = {"squat": generated.squat, "stepping": generated.stepping}


def clips_to_track(motion: Motion, scene: Scene, threads: int = 1) -> list[Clip]:
    """A task's clips at its control rate, with a report of whatever is wrong with them.

    Up to `threads` processes read and repair them. Each further one takes about 250 MB.
    """
    poser = Poser(scene)
    with phase("Loading motions"):
        clips = load_clips(motion.files, poser, motion, threads=threads)
        refuse_doubts(clips)
        # A run numbers its copies to keep them in order. The number is no part of the name.
        clips = [
            replace(clip, name=re.sub(f"^({index:05d}-)+", "", clip.name))
            for index, clip in enumerate(clips)
        ]
        prepared = prepare_clips(clips, poser, 1 / scene.physics.control_dt, motion.repair, threads)
    report_clips(clips, prepared, motion.repair)
    return prepared


def load_clips(
    paths: Sequence[str],
    poser: Poser,
    options: ClipOptions,
    as_recorded: bool = False,
    threads: int = 1,
) -> list[Clip]:
    """Load files, folders and built-in clips, each at its own rate. One error names every failure.

    A robot with fewer or more joints than a built-in one takes its clips too, joint by name.
    """
    if "" in paths:  # As a path, it would be the whole of the current folder.
        raise InputError("a clip's path is empty.")
    files: list[Path] = []
    loaded: dict[Path, Loaded] = {}
    folders: dict[str, tuple[list[Path], list[Path]]] = {}
    for name in paths or BUILT_IN:
        found = [path := Path(name)]
        try:
            if path.is_dir():
                found, _ = folders[name] = find_motion_files(path)
            elif not path.exists() and (clip := _built_in(name, poser, options)):
                loaded[path] = [clip]
        except InputError as error:
            loaded[path] = error
        files += found
    unread = [file for file in files if file not in loaded]
    loaded |= read_files(unread, poser.scene, options, as_recorded, threads)
    by_file = {file: result for file, result in loaded.items() if isinstance(result, list)}
    clips = with_distinct_names([(file, clip) for file in files for clip in by_file.get(file, ())])
    if errors := {file: e for file in files if isinstance(e := loaded[file], InputError)}:
        refuse(errors, clips)
    for name, (found, others) in folders.items():
        _warn_of_skipped(name, sum(len(by_file[file]) for file in found), others)
    unused = options.flags(*CONVENTIONS)
    if unused and all(clip.format == "generated" for clip in clips):
        raise InputError(f"the built-in clips are not read from files, so leave out {unused[0]}.")
    return [for_robot(clip, poser.scene) for clip in clips]


def refuse_doubts(clips: Sequence[Clip]) -> None:
    """Raise InputError if any clip was read by a guess, naming each flag that would settle it."""
    refuse({}, clips)


def prepare_clips(
    clips: list[Clip], poser: Poser, fps: float, repair: bool, threads: int = 1
) -> list[Clip]:
    """Resample the clips and, with `repair`, repair any that has not been."""
    prepared, errors = {}, []
    for index, clip in enumerate(clips):
        try:  # Every clip that is too short or too long shows now, before any repair.
            resampled = clip.resampled(fps)
        except InputError as error:
            errors.append(str(error))
        else:
            if clip.repair or not repair:
                prepared[index] = resampled
    if errors:
        raise InputError("\n".join(errors))
    if raw := {index: clip for index, clip in enumerate(clips) if index not in prepared}:
        repaired = repair_clips(list(raw.values()), poser.scene, fps, threads)
        prepared.update(zip(raw, repaired, strict=True))
    return [with_loops_closed(prepared[index], poser.scene) for index in range(len(clips))]


def _built_in(name: str, poser: Poser, options: ClipOptions) -> Clip | None:
    """The built-in clip of this name, if any. A near miss is refused."""
    if name in BUILT_IN:
        return BUILT_IN[name](whole_robot(poser.scene) or poser).trimmed(options.start, options.end)
    if near := difflib.get_close_matches(name, BUILT_IN, 1, 0.8):
        raise InputError(f"there is no file {name}. Did you mean the built-in clip {near[0]!r}?")
    return None


def _warn_of_skipped(folder: str, clips: int, others: list[Path]) -> None:
    if skipped := [str(file.relative_to(folder)) for file in others]:
        warnings.warn(
            f"{folder} gave {clips} clip{'s' * (clips > 1)}. Skipped for their "
            f"suffixes, unless you name them: {listed(skipped, 10)}.",
            stacklevel=3,
        )
