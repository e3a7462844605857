"""Reads the npz layouts of BeyondMimic, mjlab, UniLab, holosoma, MotrixLab, AMP and Footfall."""

import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from footfall_env_core.clips.clip import FORMAT_VERSION
from footfall_env_core.clips.formats import foreign, recording, safe_pickle
from footfall_env_core.clips.formats.recording import Recording, numbers, stored_fps
from footfall_env_core.errors import InputError

_NEWEST_MOTRIXLAB_SCHEMA = 1
_COMMON_KEYS = ("body_pos_w", "body_quat_w", "joint_pos", "joint_names")
_AMP_KEYS = ("body_positions", "body_rotations", "dof_positions", "dof_names")


def read_npz(path: Path, joint_names: Sequence[str], root_name: str) -> Recording:
    data = _read_arrays(path)
    is_amp = "dof_positions" in data and "joint_pos" not in data
    position_key, quat_key, joints_key, names_key = _AMP_KEYS if is_amp else _COMMON_KEYS
    joints, named = numbers(data, joints_key, None), _names(data, names_key)
    starts_with_root = joints.shape[1] == len(named or joint_names) + 7
    joints = joints[:, 7:] if starts_with_root else joints
    width = joints.shape[1]
    if named is not None and len(named) != width:
        raise InputError(f"it names {len(named)} joints, and {joints_key!r} has {width} columns.")
    # One with names that the robot lacks too may have misspelt the others, so it needs them all.
    if named and len(shared := recording.joints_among(named, joint_names)) == len(named):
        joint_names = shared
    order = slice(None) if named is None else recording.columns_by_name(named, joint_names)
    joints = joints[:, order]
    fps = stored_fps(data)
    if "root_quat" in data and "body_pos_w" not in data:
        _check_version(data, "footfall_format_version", FORMAT_VERSION)
        repairs = _names(data, "repairs")
        return Recording(
            "footfall",
            fps,
            numbers(data, "root_pos", 3),
            numbers(data, "root_quat", 4),
            joints,
            "wxyz",
            joints_are_named=named is not None,
            joint_names=joint_names if named else None,
            keys=("'root_pos'", "'root_quat'", "'joint_pos'"),
            is_converted="footfall_format_version" in data,
            repairs=None if repairs is None else tuple(repairs),
            recorded=_before_repair(data, width, order, joint_names) if repairs else None,
        )

    positions = numbers(data, position_key, None, 3)
    quats, bodies = numbers(data, quat_key, positions.shape[1], 4), _names(data, "body_names")
    if bodies is not None and (root_name not in bodies or len(bodies) != positions.shape[1]):
        raise InputError(
            f"'body_names' should name each of the {positions.shape[1]} bodies, and {root_name}."
        )
    if positions.shape[1] < 2:
        raise InputError(f"{position_key!r} holds {positions.shape[1]} bodies, which is no robot.")
    has_world = not positions[:, 0].any()
    root = int(has_world) if bodies is None else bodies.index(root_name)
    if "schema_version" in data:
        _check_version(data, "schema_version", _NEWEST_MOTRIXLAB_SCHEMA)
        layout = "motrixlab"
    elif is_amp:
        layout = "amp"
    else:
        layout = "holosoma" if starts_with_root else "unilab" if has_world else "mjlab"
    return Recording(
        layout,
        fps,
        positions[:, root],
        quats[:, root],
        joints,
        "xyzw" if layout == "motrixlab" else "wxyz",
        joints_are_named=named is not None,
        joint_names=joint_names if named else None,
        body_pos=positions,
        body_names=bodies,
        keys=(repr(position_key), repr(quat_key), repr(joints_key)),
    )


def _before_repair(
    data: Mapping[str, Any], joints: int, order: list[int] | slice, names: Sequence[str]
) -> Recording:
    qpos = numbers(data, "recorded_qpos", 7 + joints)
    parts = qpos[:, :3], qpos[:, 3:7], qpos[:, 7:][:, order]
    fps, keys = stored_fps(data, "recorded_fps"), ("'recorded_qpos'",) * 3
    return Recording(
        "footfall", fps, *parts, "wxyz", joint_names=names, is_converted=True, keys=keys
    )


def _read_arrays(path: Path) -> dict[str, Any]:
    """The file's arrays by name. Velocities are not needed, so only their names are kept."""
    try:
        with zipfile.ZipFile(path) as archive:
            recording.check_size(sum(each.file_size for each in archive.infolist()), "unpacked, it")
            foreign.check_keys([name.removesuffix(".npy") for name in archive.namelist()])
            data: dict[str, Any] = {}
            for member in archive.infolist():
                key = member.filename.removesuffix(".npy")
                data[key] = None
                if key != member.filename and "_vel" not in key and not key.startswith("object_"):
                    with archive.open(member) as file:
                        data[key] = _read_array(file, key, member.file_size)
            return data
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InputError(f"it is a truncated or damaged npz file ({error}).") from None


def _read_array(file: IO[bytes], key: str, size: int) -> Any:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return safe_pickle.load(file)
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{key!r} claims the shape {shape}, which is more than it holds.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _names(data: Mapping[str, Any], key: str) -> list[str] | None:
    value = data.get(key)
    if value is None:
        return None
    names = value.ravel().tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(names, list) or not all(isinstance(name, str | bytes) for name in names):
        raise InputError(f"{key!r} is not a list of names.")
    return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in names]


def _check_version(data: Mapping[str, Any], key: str, newest: int) -> None:
    found = np.ravel(data.get(key, newest)).tolist()
    if len(found) != 1 or found[0] not in range(newest + 1):
        raise InputError(f"its {key} is {found}, and this Footfall reads up to {newest}.")
