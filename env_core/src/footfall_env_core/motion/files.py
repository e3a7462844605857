"""Loads a motion file of any supported format."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from footfall_env_core.errors import InputError
from footfall_env_core.motion import checks
from footfall_env_core.motion.clip import Clip, Repair
from footfall_env_core.motion.formats import conventions
from footfall_env_core.motion.formats.csv_file import read_csv
from footfall_env_core.motion.formats.npz_file import read_npz
from footfall_env_core.motion.formats.pickle_file import read_pickle
from footfall_env_core.motion.formats.recording import Recording, check_size
from footfall_env_core.motion.poser import Poser
from footfall_env_core.scene import Scene

ASSUMED_FPS = 30.0
_SUFFIXES = (".csv", ".tsv", ".npz", ".pkl")
_COMPRESSED = (b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # how zlib, gzip, bzip2 and xz start


def find_motion_files(paths: Iterable[str]) -> list[Path]:
    """These files, and the motion files anywhere below these folders."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        below = sorted(file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
        visible = [
            file
            for file in below
            if not any(part[0] == "." for part in file.relative_to(path).parts)
        ]
        if not visible:
            raise InputError(f"the folder {path} holds no motion files ({', '.join(_SUFFIXES)}).")
        files += visible
    return files


def load_clip(
    path: Path,
    poser: Poser,
    fps: float | None = None,
    ground: bool = False,
    as_recorded: bool = False,
) -> Clip:
    """A clip at its own rate. `fps` serves files that store none; `ground` puts its feet down.

    `as_recorded` takes from a repaired file the clip that was repaired.
    """
    try:
        clip = _clip_of(_read(path, poser.scene), path.stem, poser, fps)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if as_recorded and clip.repair and clip.repair.recorded:
        clip = clip.repair.recorded
    if ground and clip.changes:
        unused = "its repair has grounded it, so --ground was not used."
        clip = replace(clip, file_warnings=(*clip.file_warnings, unused))
    elif ground:
        clip.qpos[:, 2] -= checks.sole_height(clip, poser)
    return replace(clip, flaws=tuple(checks.find_flaws(clip, poser)))


def _clip_of(recording: Recording, name: str, poser: Poser, fps: float | None) -> Clip:
    checks.check_recording(recording, poser.scene.joint_names)
    rate = _frame_rate(recording, fps)
    convention = conventions.infer_convention(recording, poser, rate)
    is_beyondmimic = recording.format == "mjlab" and convention.is_isaac_order
    layout = "beyondmimic" if is_beyondmimic else recording.format
    qpos = convention.qpos(recording)
    clip = Clip(name, layout, rate, poser.scene.joint_names, qpos, tuple(recording.warnings))
    if recording.repairs is None:
        return clip
    recorded = _clip_of(recording.recorded, name, poser, None) if recording.recorded else None
    return replace(clip, repair=Repair(recording.repairs, recorded))


def _read(path: Path, scene: Scene) -> Recording:
    """Choose the reader by the file's content, since its suffix may be wrong."""
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError("it is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not the clip. Fetch that with `git lfs pull`.")
    if start.startswith(b"PK"):
        return read_npz(path, scene.joint_names, scene.body_names[0])
    if start.startswith(b"\x80"):
        return read_pickle(path, scene.joint_names)
    if path.suffix.lower() == ".pkl" and start.startswith(_COMPRESSED):
        raise InputError("it is compressed. Save it again without joblib's `compress`.")
    if path.suffix.lower() in (".npz", ".pkl", ".npy"):
        raise InputError(f"it starts with {start[:12]!r}, as no npz archive or binary pickle does.")
    return read_csv(path, scene.joint_names)


def _frame_rate(recording: Recording, given: float | None) -> float:
    rate = next(value for value in (recording.fps, given, ASSUMED_FPS) if value is not None)
    if not 1 <= rate <= 10_000:
        raise InputError(f"its frame rate must lie between 1 and 10,000, and is {rate}.")
    if recording.fps is None and given is None:
        recording.warnings.append(
            f"it stores no frame rate, so {rate:g} fps was assumed. Set it with --fps."
        )
    elif given is not None and abs(given - rate) > 1e-3:
        recording.warnings.append(f"it stores its own rate of {rate:g} fps, so --fps was not used.")
    return float(rate)
