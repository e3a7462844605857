"""Reads many motion files: from the cache where it can, and otherwise in parallel."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from footfall_env_core import limits
from footfall_env_core.clips import cache
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.files import find_motion_files, load_file
from footfall_env_core.clips.formats.bvh_file import is_bvh
from footfall_env_core.clips.formats.other_robots import built_in_scenes
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.scene import Scene
from footfall_env_core.system.parallel import run_jobs
from footfall_env_core.system.progress import counted_phase

Loaded = list[Clip] | InputError


def read_files(
    files: Sequence[Path], scene: Scene, options: ClipOptions, as_recorded: bool, threads: int
) -> dict[Path, Loaded]:
    """Each file's clips, or why it has none."""
    # A task's `Motion` has other settings too, which must not be in the key.
    values = {field.name: getattr(options, field.name) for field in fields(ClipOptions)}
    options, scene_key = ClipOptions(**values), cache.scene_key(scene)
    named = [Path(value) for value in values.values() if isinstance(value, str | Path)]

    def key_of(path: Path) -> str | None:
        if (content := _digest(_without_clip_name(path))) is None:
            return None
        return cache.key_of(
            scene_key, options, list(map(_digest, named)), as_recorded, path.name, content
        )

    keys = {path: key_of(path) for path in files}
    loaded = {path: clips for path, key in keys.items() if key and (clips := cache.read(key))}
    if missing := [path for path in keys if path not in loaded]:
        with counted_phase("Reading files", len(missing)) as advance:

            def keep(index: int, result: Loaded) -> None:
                loaded[path := missing[index]] = result
                # A file that changed as it was read may not be the one that its key describes.
                if isinstance(result, list) and (key := keys[path]) and key == key_of(path):
                    cache.write(key, result)
                advance()

            setup = partial(_Reader, replace(scene), options, as_recorded)
            run_jobs(setup, [(f"reading {path}", path) for path in missing], keep, threads)
        cache.prune()
    return loaded


def content_digests(paths: Iterable[str]) -> list[tuple[str, str | None]]:
    """The name and digest of each file, and of each motion file in each folder."""
    found = (find_motion_files(path)[0] if path.is_dir() else [path] for path in map(Path, paths))
    return [(file.name, _digest(_without_clip_name(file))) for files in found for file in files]


def whole_robot(scene: Scene) -> Poser | None:
    """The built-in robot that has all of this one's joints and more, if there is one."""
    joints = set(scene.joint_names)
    wholes = [each for each in built_in_scenes().values() if joints < set(each.joint_names)]
    return Poser(wholes[0]) if wholes else None


def simpler_robot(scene: Scene) -> Poser | None:
    """The built-in robot whose joints this one has, in the same order, among others."""
    for each in built_in_scenes().values():
        shared = tuple(name for name in scene.joint_names if name in each.joint_names)
        if shared == each.joint_names != scene.joint_names:
            return Poser(each)
    return None


class _Reader:
    """Reads a file as a clip of the whole built-in robot, of this one, or of a simpler one."""

    def __init__(self, scene: Scene, options: ClipOptions, as_recorded: bool) -> None:
        self._own = Poser(scene)
        self._posers = list(filter(None, (whole_robot(scene), self._own, simpler_robot(scene))))
        self._options, self._as_recorded = options, as_recorded

    def __call__(self, file: Path) -> Loaded:
        reasons, clips, posers = [], [], self._posers
        with suppress(OSError):  # `load_file` explains that.
            if file.is_file() and is_bvh(file):  # It is fitted with the joints that the robot has.
                posers = [self._own]
        for poser in posers:
            try:
                clips = load_file(file, poser, self._options, self._as_recorded)
            except InputError as error:
                reasons.append(str(error))
            # Only its width says that a pickle is GMT's, and that may be the robot's own width.
            if clips and clips[0].format != "gmt":
                break
        whose = "the built-in robot's" if posers[0] is self._own else "this robot's own"
        separator = f"\nAs a clip of {whose} joints: "
        return clips or InputError(separator.join(dict.fromkeys(reasons)))


def _without_clip_name(path: Path) -> Path:
    """The file of `FILE.pkl:NAME`. Any other path is its own."""
    with suppress(OSError):
        if not path.exists():
            return Path(re.sub(r"(?<=\.pkl):.+", "", str(path)))
    return path


def _digest(path: Path) -> str | None:
    """A digest of a file's content, or None unless it is a readable file that could be a clip."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= limits.LARGEST_CLIP_FILE_BYTES:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
