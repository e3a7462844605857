"""Keeps repaired clips between runs, since a repair takes far longer than reading a clip."""

import functools
import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import mujoco
import numpy as np

from footfall_env_core.clips.clip import Clip, Repair
from footfall_env_core.clips.repair import repair_clip
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.scene import Scene
from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.system.files import atomic_write


def repaired(clips: list[Clip], scene: Scene, fps: float) -> Iterator[Clip]:
    """`repair_clip` of each. The key covers the poses, the rates, the robot and Footfall's code."""
    skeleton = functools.cache(lambda: Skeleton(scene))
    robot = msgspec.structs.replace(scene.robot, model=scene.xml, visuals=None)
    common = repr((robot, fps, mujoco.__version__, _source_checksum())).encode()
    for clip in clips:
        if clip.repair is not None:
            yield clip.resampled(fps)
            continue
        key = hashlib.sha256(common + repr(clip.fps).encode() + clip.qpos.tobytes()).hexdigest()
        path = cache_folder() / "clips" / f"{key[:32]}.npz"
        yield _read(path, clip, fps) or _write(path, repair_clip(clip, skeleton(), fps))


def _read(path: Path, clip: Clip, fps: float) -> Clip | None:
    """Load a cached repair, or return None if it is missing or fails its checksum."""
    try:
        with path.open("rb") as file, np.load(file) as entry:
            qpos, changes = entry["qpos"], tuple(entry["changes"].tolist())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    repair = Repair(changes, clip if changes else None)
    return replace(clip.resampled(fps), qpos=qpos, repair=repair)


def _write(path: Path, clip: Clip) -> Clip:
    with suppress(OSError):  # A full cache costs only time.
        path.parent.mkdir(exist_ok=True)
        with atomic_write(path) as file:
            np.savez(file, qpos=clip.qpos, changes=np.array(clip.changes, str))
    return clip


@functools.cache
def _source_checksum() -> str:
    """A checksum of this whole package, so that no list of what a repair uses can fall behind."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
