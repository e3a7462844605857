"""Finds motion files, and loads those of any supported format."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

from footfall_env_core.clips import checks
from footfall_env_core.clips.absent_joints import on_all_joints
from footfall_env_core.clips.clip import Clip, Doubt, Repair
from footfall_env_core.clips.formats import conventions, foreign
from footfall_env_core.clips.formats.bvh_file import is_bvh, read_bvh
from footfall_env_core.clips.formats.csv_file import read_csv
from footfall_env_core.clips.formats.npz_file import read_npz
from footfall_env_core.clips.formats.pickle_file import is_pickle, read_pickle
from footfall_env_core.clips.formats.recording import Recording, check_size
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.retargeting import retarget
from footfall_env_core.errors import InputError, listed, unknown_name
from footfall_env_core.motion.clip_options import CONVENTIONS, ClipOptions
from footfall_env_core.scene import Scene

_SUFFIXES = (".csv", ".tsv", ".npz", ".pkl", ".bvh")
_LONGEST_NAME = 150


def find_motion_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The motion files at any depth, and the other files. Hidden ones are in neither.

    Nor is a BVH that has a robot's clip of its name beside it, which is taken to be made from it.
    """
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        # A link may lead back up, or to a folder that has been searched already.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [Path(parent, name) for name in files if name[0] != "."]
    motions = sorted(file for file in found if file.suffix.lower() in _SUFFIXES)
    if not motions:
        raise InputError(f"the folder {folder} holds no motion files ({', '.join(_SUFFIXES)}).")
    stems = {file.with_suffix("") for file in motions if file.suffix.lower() != ".bvh"}
    sources = {
        file for file in motions if file.suffix.lower() == ".bvh" and file.with_suffix("") in stems
    }
    if sources:
        names = listed(str(file.relative_to(folder)) for file in sorted(sources))
        why = "since a robot's clip of the same name is beside each. Rename it if they differ"
        warnings.warn(f"{folder}: skipped {names}, {why}.", stacklevel=2)
    return [file for file in motions if file not in sources], sorted(set(found) - set(motions))


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}.")


def load_file(
    path: Path, poser: Poser, options: ClipOptions, as_recorded: bool = False
) -> list[Clip]:
    """Load a file's clips, each at its own rate. `FILE.pkl:NAME` is one clip of several.

    `as_recorded` takes from a repaired file the clip that was repaired.
    """
    file, wanted = path, None
    if not path.exists() and (match := re.fullmatch(r"(.*?\.pkl):(.+)", str(path))):
        file, wanted = Path(match[1]), match[2]
    label, clips = str(file), []
    try:
        start = _checked_start(file)
        if is_bvh(file):
            clip = retarget(read_bvh(file), file.stem, poser, options)
            return [_finished(clip, poser, ClipOptions(ground=options.ground), as_recorded)]
        for recording in _chosen(_read(file, start, poser.scene), wanted):
            name = file.stem
            if recording.name is not None:
                label, name = f"{file}:{recording.name}", _as_file_name(recording.name)
            clips.append(_clip_of(recording, name, poser, options))
    except InputError as error:
        raise InputError(f"cannot load {label}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    return [_finished(clip, poser, options, as_recorded) for clip in clips]


def _checked_start(path: Path) -> bytes:
    """A file's first bytes, unless they or its size show that it cannot be read."""
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise InputError("it is empty.")
    foreign.check_start(start)
    return start


def _read(path: Path, start: bytes, scene: Scene) -> list[Recording]:
    """Choose the reader by the file's content, since its suffix may be wrong."""
    if start.startswith(b"PK"):
        return [read_npz(path, scene.joint_names, scene.body_names[0])]
    if is_pickle(start):
        return read_pickle(path, scene)
    if path.suffix.lower() in (".npz", ".pkl", ".npy"):
        raise InputError(f"it starts with {start[:12]!r}, as no npz archive or binary pickle does.")
    return [read_csv(path, scene.joint_names)]


def _chosen(recordings: list[Recording], wanted: str | None) -> list[Recording]:
    if wanted is None:
        return recordings
    by_name = {each.name: each for each in recordings if each.name is not None}
    if not by_name:
        raise InputError(f"it holds one clip, so leave out ':{wanted}'.")
    by_name = {_as_file_name(name): each for name, each in by_name.items()} | by_name
    if wanted not in by_name:
        raise unknown_name("clip", wanted, by_name)
    return [by_name[wanted]]


def _as_file_name(name: str) -> str:
    """Make a clip's name safe for a file, since a run stores the clip under it."""
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-_LONGEST_NAME:]


def _clip_of(recording: Recording, name: str, poser: Poser, options: ClipOptions) -> Clip:
    if recording.is_converted:
        if unused := options.flags(*CONVENTIONS):
            recording.warnings.append(f"Footfall wrote it, so it did not need {', '.join(unused)}.")
        options = ClipOptions(fps=options.fps)
    conventions.convert_units(recording, options)
    if recording.joint_names and len(recording.joint_names) < len(poser.scene.joint_names):
        angles, names = recording.joint_pos, recording.joint_names
        recording.joint_pos, absences = on_all_joints(angles, names, poser.scene)
        recording.warnings += absences
    checks.check_recording(recording, poser.scene.joint_names, options.up or "z")
    trial = conventions.choose_convention(recording, poser, options)
    is_beyondmimic = recording.format == "mjlab" and trial.joint_order != "mujoco"
    layout = "beyondmimic" if is_beyondmimic else recording.format
    notes = tuple(recording.warnings)
    clip = Clip(name, layout, trial.fps, poser.scene.joint_names, trial.qpos(), notes)
    if not (recording.is_converted or options.units) and checks.fits_feet(clip, poser):
        cause = "its feet are far from the ground, and would be on it if positions were in feet"
        recording.doubts.append(Doubt(cause, recording.units, f"--units ft or {recording.units}"))
    clip = replace(clip, doubts=tuple(recording.doubts))
    if recording.repairs is None:
        return clip
    before = recording.recorded
    recorded = _clip_of(before, name, poser, ClipOptions()) if before else None
    return replace(clip, repair=Repair(recording.repairs, recorded))


def _finished(clip: Clip, poser: Poser, options: ClipOptions, as_recorded: bool) -> Clip:
    if as_recorded and clip.repair and clip.repair.recorded:
        clip = clip.repair.recorded
    first_frame = clip.frame_at(options.start or 0)
    clip = clip.trimmed(options.start, options.end)
    if options.ground:
        by = "fit" if clip.retargeting else "repair"
        note = f"its {by} has grounded it, so --ground was not used."
        if not (clip.changes or clip.retargeting):
            height = checks.sole_height(clip, poser)
            moved = "lowered" if height > 0 else "raised"
            note = f"--ground {moved} it by {100 * abs(height):.1f} cm."
            note += checks.question_offset(height)
            clip.qpos[:, 2] -= height
        clip = replace(clip, file_warnings=(*clip.file_warnings, note))
    return replace(clip, flaws=tuple(checks.find_flaws(clip, poser, first_frame)))
