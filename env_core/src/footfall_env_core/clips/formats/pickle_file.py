"""Reads the pickles of GMR and GMT, and the joblib pickles of ASAP and PBHC."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from footfall_env_core import limits
from footfall_env_core.clips.formats import foreign, joint_orders, recording, safe_pickle
from footfall_env_core.clips.formats.recording import Recording, numbers, stored_fps
from footfall_env_core.errors import InputError
from footfall_env_core.scene import Scene

_GMR_KEYS = ("root_pos", "root_rot", "dof_pos")
_ASAP_KEYS = ("root_trans_offset", "root_rot", "dof")
_PLAIN = b"\x80"
# By how each of joblib's methods starts a file.
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[], Any]] = {
    (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): zlib.decompressobj,
    (b"\x1f\x8b",): lambda: zlib.decompressobj(wbits=31),
    (b"BZh",): bz2.BZ2Decompressor,
    (b"\xfd7zXZ", b"\x5d\x00\x00"): lzma.LZMADecompressor,
}


def is_pickle(start: bytes) -> bool:
    return start.startswith(_PLAIN) or any(map(start.startswith, _DECOMPRESSORS))


def read_pickle(path: Path, scene: Scene) -> list[Recording]:
    with path.open("rb") as file:
        data = safe_pickle.load(_unpacked(file))
    if not isinstance(data, dict):
        raise InputError("it should hold a dictionary with fps, root_pos, root_rot and dof_pos.")
    # ASAP keeps each clip under its name.
    clips = {
        str(name): clip
        for name, clip in data.items()
        if isinstance(clip, dict) and _ASAP_KEYS[0] in clip
    }
    if len(clips) < 2:
        return [_recording(next(iter(clips.values()), data), scene, None)]
    recordings = []
    for name, clip in clips.items():
        try:
            recordings.append(_recording(clip, scene, name))
        except InputError as error:
            raise InputError(f"in its clip {name!r}, {error}") from None
    return recordings


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    start = file.read(8)
    file.seek(0)
    if start.startswith(_PLAIN):
        return file
    unpacker = next(make for starts, make in _DECOMPRESSORS.items() if start.startswith(starts))()
    try:
        content = unpacker.decompress(file.read(), limits.LARGEST_CLIP_FILE_BYTES + 1)
    except (zlib.error, lzma.LZMAError, OSError) as error:
        raise InputError(f"it is a damaged compressed file ({error}).") from None
    recording.check_size(len(content), "the part that was unpacked")
    if not unpacker.eof:
        raise InputError("it is a truncated compressed file.")
    if not content.startswith(_PLAIN):
        raise InputError("it is compressed, and holds no pickle. Unpack it first.")
    return io.BytesIO(content)


def _recording(data: dict[Any, Any], scene: Scene, name: str | None) -> Recording:
    foreign.check_keys(data)
    is_asap = _ASAP_KEYS[0] in data
    position, rotation, joints = _ASAP_KEYS if is_asap else _GMR_KEYS
    found = Recording(
        "asap" if is_asap else "gmr",
        stored_fps(data),
        numbers(data, position, 3),
        numbers(data, rotation, 4),
        numbers(data, joints, None),
        "xyzw",
        keys=(repr(position), repr(rotation), repr(joints)),
        name=name,
    )
    bodies, local = data.get("link_body_list"), data.get("local_body_pos")
    if isinstance(bodies, list) and isinstance(local, np.ndarray) and local.dtype.kind == "f":
        is_usable = local.shape == (len(found.root_pos), len(bodies), 3) and local.any()
        if is_usable and np.isfinite(local).all():
            found.body_names, found.local_body_pos = list(map(str, bodies)), local
    _add_wrists(found, scene)
    return found


def _add_wrists(found: Recording, scene: Scene) -> None:
    """Insert zeros for the wrists, which ASAP and GMT leave out. Other joints keep their order."""
    wrists, count = joint_orders.wrists(scene), len(scene.joint_names)
    frames, width = found.joint_pos.shape
    if wrists and width == count - len(wrists):
        joints = np.zeros((frames, count))
        joints[:, np.delete(np.arange(count), wrists)] = found.joint_pos
        found.joint_pos, found.joints_are_named = joints, True
        note = f"its {width} joints were read as all but the wrists, which stay at zero."
        if found.format == "gmr":
            found.format = "gmt"
            if found.local_body_pos is None:
                note += f" {recording.OTHER_ROBOT}"
        found.warnings.append(note)
