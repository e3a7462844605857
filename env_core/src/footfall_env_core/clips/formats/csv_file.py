"""Finds the root's position, its rotation and the joints among a table's columns."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from footfall_env_core.clips.formats.counters import FRAME, TIME, is_counter, rate_of
from footfall_env_core.clips.formats.recording import (
    Recording,
    columns_by_name,
    joints_among,
    plain_name,
)
from footfall_env_core.clips.formats.text_table import FEWEST_DATA_CELLS, Table
from footfall_env_core.errors import InputError, listed

_ROOT = "(?:root|base|pelvis|body)?"
_POSITION = re.compile(rf"{_ROOT}(?:p|t|trans|translate|translation)?([xyz])")
_QUATERNION = re.compile(rf"{_ROOT}(?:q|quat|quaternion|rot|rotation|ori|orientation)([wxyz])")
_SOMA_EULER = re.compile("rootrotate([xyz])")


def read_csv(path: Path, joint_names: Sequence[str]) -> Recording:
    table = Table(path)
    header = _header(table, joint_names)
    names = [plain_name(cell) for cell in header]
    position, euler = _axes(names, _POSITION, "xyz"), _axes(names, _SOMA_EULER, "xyz")
    quaternion = _axes(names, _QUATERNION, "xyzw")
    is_soma = bool(euler) and not quaternion
    is_w_first = bool(quaternion) and quaternion[3] < min(quaternion[:3])
    if is_w_first:  # It keeps the file's order, so that the data can be tried against the header.
        quaternion = [quaternion[3], *quaternion[:3]]
    is_named = is_soma or bool(set(names) & set(map(plain_name, joint_names)))
    if is_named and _has_only_known_columns(table, names, joint_names):
        joint_names = joints_among(header, joint_names) or joint_names
    joints = columns_by_name(header, joint_names) if is_named else []
    parts = [(position, 3), (euler, 3) if is_soma else (quaternion, 4), (joints, len(joint_names))]

    named = [column for columns, _ in parts for column in columns]
    missing = sum(count for _, count in parts) - len(named)
    free = [c for c in range(table.width) if c not in named and table.has_numbers(c)]
    counters = [c for c in free if TIME.fullmatch(names[c]) or FRAME.fullmatch(names[c])]
    free = [column for column in free if column not in counters]
    for end in (0, 0, -1, -1):
        if len(free) > missing and is_counter(table.values[:, free[end]]):
            counters.append(free.pop(end))
    if missing and len(free) != missing:
        if free and len(free) < missing:  # A column of the data may be empty, or text.
            table.take(c for c in range(free[0], table.width) if c not in counters)
        raise InputError(
            f"it has {len(named) + len(free)} columns of data, and this robot needs "
            f"{7 + len(joint_names)}: 3 of position, 4 of a quaternion and {len(joint_names)} "
            "joints. If it is another robot's, name that with --robot."
        )
    unnamed = iter(free)
    columns = [found or list(itertools.islice(unnamed, count)) for found, count in parts]
    root_pos, rotation, joint_pos = map(table.take, columns)
    rates = [rate_of(table.take([c])[:, 0], header[c], table.lines) for c in counters]
    recording = Recording(
        "soma" if is_soma else "csv",
        next(filter(None, rates), None),
        root_pos,
        rotation,
        joint_pos,
        "wxyz" if is_soma or is_w_first else "xyzw",
        quat_is_named=is_soma,
        quat_is_labelled=bool(quaternion),
        joints_are_named=is_named,
        joint_names=joint_names,
        lines=table.lines,
    )
    if is_soma:
        recording.units, recording.angles, recording.usual_fps = "cm", "degrees", 120.0
    used = {*counters, *itertools.chain(*columns)}
    if unused := [repr(cell) for c, cell in enumerate(header) if cell.strip() and c not in used]:
        recording.warnings.append(f"these columns were not used: {listed(unused, 4)}.")
    return recording


def _has_only_known_columns(table: Table, names: Sequence[str], joints: Sequence[str]) -> bool:
    """If not, a joint that seems to be missing may only be misspelt."""
    patterns, known = (_POSITION, _QUATERNION, _SOMA_EULER, TIME, FRAME), {*map(plain_name, joints)}
    return all(
        name in known or any(pattern.fullmatch(name) for pattern in patterns)
        for column, name in enumerate(names)
        if table.has_numbers(column)
    )


def _header(table: Table, joint_names: Sequence[str]) -> list[str]:
    """A heading for each column, which is empty where it has none."""
    joints = set(map(plain_name, joint_names))

    def known(cells: Sequence[str]) -> int:
        patterns, names = (_POSITION, _QUATERNION, TIME), map(plain_name, cells)
        return sum(name in joints or any(p.fullmatch(name) for p in patterns) for name in names)

    rows = [cells for cells in table.headings if len(cells) >= FEWEST_DATA_CELLS and known(cells)]
    if not rows:
        return [""] * table.width
    header = max(rows, key=known)
    if len(header) == table.width - 1:
        # R leaves its row numbers without a heading, and people their notes.
        header = ["", *header] if table.has_numbers(table.width - 1) else [*header, ""]
    if len(header) < table.width or known(header[table.width :]):
        raise InputError(
            f"its header names {len(header)} columns, and row {table.lines[0]} has {table.width}."
        )
    return header[: table.width]


def _axes(names: Sequence[str], pattern: re.Pattern[str], axes: str) -> list[int]:
    """The columns of these axes, or none unless each is named exactly once."""
    matches = [(pattern.fullmatch(name), column) for column, name in enumerate(names)]
    found = [(match[1], column) for match, column in matches if match]
    is_complete = sorted(axis for axis, _ in found) == sorted(axes)
    return [dict(found)[axis] for axis in axes] if is_complete else []
