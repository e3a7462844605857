"""Reads a log from PACE's `.pt`, or from a CSV with named columns."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core import limits
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.formats.counters import TIME, seconds_per_unit
from footfall_env_core.clips.formats.joint_orders import columns_of
from footfall_env_core.clips.formats.recording import plain_name
from footfall_env_core.clips.formats.text_table import Table
from footfall_env_core.errors import InputError, listed, unknown_name
from footfall_env_core.scene import Scene
from footfall_rl.identification.log import Log, check_times

_PACE_KEYS = ("time", "des_dof_pos", "dof_pos")
# What may stand beside a joint's name in a heading, once `plain_name` has dropped "pos" and such.
_TARGET = re.compile(r"q?(?:targets?|des|desired|cmd|command|commanded|ref|goal|setpoint)q?")
_ANGLE = re.compile(r"q?(?:|meas|measured|actual|act|present|real|state)q?")


class _Columns(NamedTuple):
    time: Doubles
    targets: Doubles
    angles: Doubles
    joints: Sequence[str] | None


def read_log(path: Path, scene: Scene, order: Sequence[str] = (), unit: str = "radians") -> Log:
    """`order` has the joints of a file without names: their names, "mujoco" or "isaac"."""
    try:
        _check_size(path.stat().st_size)
        is_torch = zipfile.is_zipfile(path) or path.suffix.lower() in (".pt", ".pth")
        time, targets, angles, named = _read_pace(path) if is_torch else _read_csv(path, scene)
        if named and order:
            raise InputError("it names its joints, so leave out --joints.")
        joints = tuple(named or _ordered(scene, order))
        if angles.shape[1] != len(joints):
            raise InputError(
                f"it has {angles.shape[1]} joints, and {len(joints)} were expected. Name those "
                "that it has with --joints, in its order."
            )
        for what, values in (("time", time[:, None]), ("target", targets), ("angle", angles)):
            if (bad := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
                raise InputError(f"its sample {bad[0] + 1} has a {what} that is not finite.")
        time = time - time[:1]
        check_times(time)
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    scale = np.radians(1.0) if unit == "degrees" else 1.0
    return Log(time, scale * targets, scale * angles, joints, bool(named or order))


def motors_in_order(scene: Scene, order: str) -> list[str]:
    names = [scene.joint_names[joint] for joint in columns_of(scene, order)]
    return [name for name in names if name in scene.motor_names]


def _ordered(scene: Scene, order: Sequence[str]) -> Sequence[str]:
    if tuple(order) in ((), ("mujoco",), ("isaac",)):
        return motors_in_order(scene, order[0] if order else "mujoco")
    for name in order:
        if name not in scene.motor_names:
            raise unknown_name("motor", name, scene.motor_names)
        if order.count(name) > 1:
            raise InputError(f"--joints has {name} twice.")
    return order


def _check_size(size: int) -> None:
    if size > limits.LARGEST_LOG_BYTES:
        largest = limits.LARGEST_LOG_BYTES / 1e6
        raise InputError(f"it takes {size / 1e6:,.0f} MB, and the limit is {largest:g} MB.")


def _read_pace(path: Path) -> _Columns:
    import torch

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):
            data: Any = torch.load(path, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise anything.
        if code := re.search(r"GLOBAL (\S+)", str(error)):
            cause = f"it asks to run {code[1]}, and Footfall runs no code from a log"
        else:
            cause = "it is damaged, or torch.save did not write it"
        raise InputError(f"{cause}. Save a dict of tensors: {listed(_PACE_KEYS)}.") from None
    keys = list(map(str, data)) if isinstance(data, dict) else []
    if lacking := [k for k in _PACE_KEYS if k not in keys or not torch.is_tensor(data[k])]:
        raise InputError(f"it has no tensor {listed(lacking)}. Its keys: {listed(keys) or 'none'}.")
    time, targets, angles = (data[key].detach().double().numpy() for key in _PACE_KEYS)
    if not (angles.ndim == 2 and targets.shape == angles.shape and time.size == len(angles)):
        shapes = listed(f"{key} {tuple(data[key].shape)}" for key in _PACE_KEYS)
        raise InputError(f"it needs a time and a row of joints for each sample, and has {shapes}.")
    return _Columns(time.ravel(), targets, angles, None)


def _read_csv(path: Path, scene: Scene) -> _Columns:
    table = Table(path, fewest_cells=3)
    header = max(table.headings, key=lambda cells: len(_roles(cells, scene)), default=[])
    if len(header) == table.width - 1 and table.has_numbers(table.width - 1):
        header = ["", *header]  # R leaves its row numbers without a heading.
    roles, example = _roles(header, scene), scene.motor_names[0]
    times = [column for column, cell in enumerate(header) if TIME.fullmatch(plain_name(cell))]
    if not (roles and times):
        raise InputError(
            f"its header needs `time`, and for each joint a target and an angle, as in "
            f"`{example}_target` and `{example}_angle`. It has: {listed(header, 5) or 'none'}."
        )
    if len(header) != table.width:
        raise InputError(
            f"its header names {len(header)} columns, and its rows have {table.width}."
        )
    joints = [name for name in scene.motor_names if any(key[0] == name for key in roles)]
    found: dict[str, list[int]] = {"target": [], "angle": []}
    for joint in joints:
        for role, columns in found.items():
            if len(own := roles.get((joint, role), [])) != 1:
                count = f"{len(own)} columns" if own else "no column"
                raise InputError(f"it has {count} for the {role} of {joint}, and needs one.")
            columns += own
    if absent := [name for name in scene.motor_names if name not in joints]:
        warnings.warn(
            f"{path} has no columns for {listed(absent, 4)}. They are taken to hold the default "
            "pose, and are not fitted.",
            stacklevel=2,
        )
    time = table.take(times[:1])[:, 0]
    time = (time - time[0]) * seconds_per_unit(header[times[0]])
    return _Columns(time, table.take(found["target"]), table.take(found["angle"]), joints)


def _roles(header: Sequence[str], scene: Scene) -> dict[tuple[str, str], list[int]]:
    """The columns of each joint's "target" and "angle". Velocities and the like are in neither."""
    roles: dict[tuple[str, str], list[int]] = {}
    names = {name: plain_name(name) or name.lower() for name in scene.motor_names}
    for column, heading in enumerate(map(plain_name, header)):
        for joint in sorted(names, key=lambda name: -len(names[name])):
            before, found, after = heading.partition(names[joint])
            patterns = (("target", _TARGET), ("angle", _ANGLE))
            role = next((role for role, words in patterns if words.fullmatch(before + after)), None)
            if found and role:
                roles.setdefault((joint, role), []).append(column)
                break
    return roles
