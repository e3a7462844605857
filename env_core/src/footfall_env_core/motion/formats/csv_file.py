"""Reads a table of root position, root quaternion and joints, however it was saved."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip import Doubles
from footfall_env_core.motion.formats.recording import Recording, columns_by_name, plain_name
from footfall_env_core.system.text_files import encoding_of

_ROOT = "(?:root|base|pelvis|body)?"
_POSITION = re.compile(rf"{_ROOT}(?:p|t|trans|translate|translation)?([xyz])")
_QUATERNION = re.compile(rf"{_ROOT}(?:q|quat|quaternion|rot|rotation|ori|orientation)([wxyz])")
_TIME = re.compile(r"t|(?:time|timestamp|seconds)s?")
_FRAME = re.compile(r"frames?(?:id|idx|index|no|num|number)?|index|idx|unnamed0|")
_FEWEST_DATA_CELLS = 7


def read_csv(path: Path, joint_names: Sequence[str]) -> Recording:
    headings, lines, table = _read_table(path)
    header = max(headings, key=lambda cells: _known_names(cells, joint_names), default=[])
    if not _known_names(header, joint_names):
        header = [""] * table.shape[1]
    if len(header) == table.shape[1] - 1:  # R leaves its row numbers without a heading.
        header = ["", *header]
    if len(header) != table.shape[1]:
        raise InputError(
            f"its header names {len(header)} columns, and row {lines[0]} has {table.shape[1]}."
        )
    names = [plain_name(cell) for cell in header]

    free = list(range(len(names)))
    is_named = bool(set(names) & set(map(plain_name, joint_names)))
    joints = columns_by_name(header, joint_names) if is_named else []
    position, quaternion = _axes(names, _POSITION, "xyz"), _axes(names, _QUATERNION, "xyzw")
    free = [column for column in free if column not in (*joints, *position, *quaternion)]
    missing = 7 + len(joint_names) - len(joints) - len(position) - len(quaternion)
    counters = [
        c for c in free if names[c] and (_TIME.fullmatch(names[c]) or _FRAME.fullmatch(names[c]))
    ]
    free = [column for column in free if column not in counters]
    while len(free) > missing and (end := _counting_end(table, free)) is not None:
        counters.append(free.pop(end))
    if missing and len(free) != missing:
        raise InputError(
            f"it has {table.shape[1] - len(counters)} columns of data, and this robot needs "
            f"{7 + len(joint_names)}: 3 of position, 4 of a quaternion and {len(joint_names)} "
            "joints. Is it another robot's?"
        )
    rates = [_rate_of(table[:, column], header[column], lines) for column in counters]
    unnamed = iter(free)
    root_pos, root_quat, joint_pos = (
        table[:, named or list(itertools.islice(unnamed, count))]
        for named, count in ((position, 3), (quaternion, 4), (joints, len(joint_names)))
    )
    fps = next(filter(None, rates), None)
    return Recording(
        "csv", fps, root_pos, root_quat, joint_pos, "xyzw", bool(quaternion), is_named, lines=lines
    )


def _read_table(path: Path) -> tuple[list[list[str]], Sequence[int], Doubles]:
    """The rows of text above the data, each data row's number, and the data."""
    headings: list[list[str]] = []
    lines, values, width = array("q"), array("d"), 0
    for line, cells in _rows(path):
        if not width and _is_heading(cells):
            headings.append(cells)
            continue
        width = width or len(cells)
        if len(cells) != width:
            raise InputError(
                f"row {line} has {len(cells)} columns, and row {lines[0]} has {width}. "
                "Is the file truncated?"
            )
        try:
            row = list(map(float, cells))
        except ValueError:
            row = [_parse(cell, line, column) for column, cell in enumerate(cells, start=1)]
        values.extend(row)
        lines.append(line)
    if not width:
        raise InputError("it holds no rows of numbers. Is it a motion file?")
    table = np.frombuffer(values).reshape(-1, width)
    return headings, lines, table


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    with path.open("rb") as file:
        encoding = encoding_of(file.read(2))
    # A title in another encoding does no harm, and numbers are ASCII in all of them.
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        sample = file.read(100_000).splitlines()[:200]
        file.seek(0)
        delimiter = _find_delimiter(sample)
        margin = _empty_leading_columns(sample, delimiter)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                is_comment = (
                    bool(cells) and cells[0].startswith("#") and len(cells) < _FEWEST_DATA_CELLS
                )
                if cells and not is_comment:
                    yield reader.line_num, cells[margin:]
        except csv.Error as error:
            raise InputError(f"row {reader.line_num} is not CSV: {error}.") from None


def _find_delimiter(sample: Sequence[str]) -> str:
    """The one that yields the most numbers, since commas may be decimal marks."""
    data = list(filter(_is_mostly_digits, sample))[:3]

    def numbers_found(delimiter: str) -> int:
        rows = csv.reader(data, delimiter=delimiter, skipinitialspace=True)
        cells = [cell for row in rows for cell in row if cell.strip()]
        parsed = sum(_as_number(cell) is not None for cell in cells)
        return parsed - 2 * (len(cells) - parsed)

    return max(",;\t| ", key=numbers_found)


def _is_mostly_digits(line: str) -> bool:
    return sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))


def _empty_leading_columns(sample: Sequence[str], delimiter: str) -> int:
    """A spreadsheet's table may start some columns in."""
    rows = csv.reader(filter(_is_mostly_digits, sample), delimiter=delimiter, skipinitialspace=True)
    return min(
        (sum(1 for _ in itertools.takewhile(lambda cell: not cell, row)) for row in rows), default=0
    )


def _is_heading(cells: Sequence[str]) -> bool:
    parsed = [number for cell in cells if (number := _as_number(cell)) is not None]
    if len(parsed) < max(_FEWEST_DATA_CELLS, len(cells) / 2):
        return True
    # pandas numbers the columns that have no names.
    return parsed[0] in (0, 1) and parsed == [parsed[0] + i for i in range(len(parsed))]


def _as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'"))
    except ValueError:
        return None


def _parse(cell: str, line: int, column: int) -> float:
    number = _as_number(cell)
    if number is None:
        found = f"holds {cell[:30]!r}" if cell.strip() else "is empty"
        raise InputError(f"row {line}, column {column} {found}, and should be a number.")
    return number


def _known_names(cells: Sequence[str], joint_names: Sequence[str]) -> int:
    if len(cells) < _FEWEST_DATA_CELLS:
        return 0
    joints, patterns = set(map(plain_name, joint_names)), (_POSITION, _QUATERNION, _TIME)
    names = map(plain_name, cells)
    return sum(name in joints or any(p.fullmatch(name) for p in patterns) for name in names)


def _axes(names: Sequence[str], pattern: re.Pattern[str], axes: str) -> list[int]:
    """The columns of these axes, or none unless each is named exactly once."""
    found = [
        (match[1], column)
        for column, name in enumerate(names)
        if (match := pattern.fullmatch(name))
    ]
    return (
        [dict(found)[axis] for axis in axes] if sorted(a for a, _ in found) == sorted(axes) else []
    )


def _counting_end(table: Doubles, columns: Sequence[int]) -> int | None:
    """Whether the first or the last of these columns counts frames or seconds."""
    for end in (0, -1):
        steps = np.diff(table[:, columns[end]])
        counts_frames = (table[:, columns[end]] % 1 == 0).all() and (steps > 0).all()
        if counts_frames or (
            table[0, columns[end]] == 0 and (steps > 0).all() and np.ptp(steps) < 0.1 * steps[0]
        ):
            return end
    return None


def _rate_of(counter: Doubles, heading: str, lines: Sequence[int]) -> float | None:
    """Check that no frame is missing, and give the frame rate if the counter is in seconds."""
    steps = np.diff(counter)
    if not steps.size:
        return None
    usual = np.median(steps)
    is_even = np.abs(steps - usual) < 0.6 * usual
    if not is_even.all():
        frame = int(np.argmin(is_even))
        raise InputError(
            f"{heading or 'its counter'} goes from {counter[frame]:g} to {counter[frame + 1]:g} at "
            f"row {lines[frame + 1]}. Frames must be evenly spaced, with none missing."
        )
    return round(float(1 / steps.mean()), 2) if usual < 1 else None
