"""Reads a table of numbers from text, however it was saved.

It may have title rows, a header, columns of text, blank rows, decimal commas and any line ending.
Commas, semicolons, tabs or spaces part its cells, in UTF-8 or UTF-16.
"""

import csv
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError
from footfall_env_core.system.text_files import read_text

FEWEST_DATA_CELLS = 7


class Table:
    """A file's rows of numbers. A cell of text is an error only once its column is taken."""

    def __init__(self, path: Path, fewest_cells: int = FEWEST_DATA_CELLS) -> None:
        self.headings: list[list[str]] = []  # the rows of text above the data
        self.lines = array("q")  # each data row's number in the file
        self.width = 0
        self._problems: dict[int, str] = {}  # the first in each column
        values = array("d")
        for line, cells in _rows(path, fewest_cells):
            if not self.width and _is_heading(cells, fewest_cells):
                self.headings.append(cells)
                continue
            self.width = self.width or len(cells)
            self.lines.append(line)
            values.extend(self._parse(cells, line))
        if not self.width:
            raise InputError("it holds no rows of numbers. If it is a table, save it as UTF-8 CSV.")
        self.values = np.frombuffer(values).reshape(-1, self.width)

    def has_numbers(self, column: int) -> bool:
        return column not in self._problems or not np.isnan(self.values[:, column]).all()

    def take(self, columns: Iterable[int]) -> Doubles:
        columns = list(columns)
        if bad := [column for column in self._problems if column in columns]:
            raise InputError(self._problems[bad[0]])
        return self.values[:, columns]

    def _parse(self, cells: list[str], line: int) -> list[float]:
        ragged = f"row {line} has {len(cells)} columns, and row {self.lines[0]} has {self.width}."
        if len(cells) == self.width:
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        numbers = list(map(_as_number, cells))
        if any(number is not None for number in numbers[self.width :]):
            raise InputError(ragged)
        for column in range(len(cells), self.width):
            self._problems.setdefault(column, f"{ragged} Is the file truncated?")
        row = [math.nan] * self.width
        for column, number in enumerate(numbers[: self.width]):
            if number is not None:
                row[column] = number
            elif column not in self._problems:
                found = f"holds {cells[column][:30]!r}" if cells[column].strip() else "is empty"
                problem = f"row {line}, column {column + 1} {found}, and should be a number."
                self._problems[column] = problem
        return row


def _rows(path: Path, fewest_cells: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is neither blank nor a comment."""
    # A title in another encoding does no harm, and numbers are ASCII in all of them.
    text = read_text(path, errors="replace")
    delimiter = _find_delimiter(text[:100_000].splitlines())
    reader = csv.reader(text.splitlines(keepends=True), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not (cells[0].startswith("#") and len(cells) < fewest_cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV: {error}.") from None


def _find_delimiter(sample: Sequence[str]) -> str:
    """The delimiter that yields the most numbers. Sniffers take decimal commas for delimiters."""
    data = [line for line in sample if sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))]

    def numbers_found(delimiter: str) -> int:
        rows = csv.reader(data[:3], delimiter=delimiter, skipinitialspace=True)
        cells = [cell for row in rows for cell in row if cell.strip()]
        parsed = sum(_as_number(cell) is not None for cell in cells)
        return parsed - 2 * (len(cells) - parsed)

    return max(",;\t| ", key=numbers_found)


def _is_heading(cells: Sequence[str], fewest_cells: int) -> bool:
    parsed = [number for cell in cells if (number := _as_number(cell)) is not None]
    if len(parsed) < max(fewest_cells, sum(map(bool, cells)) / 2):
        return True
    # pandas numbers the columns that have no names.
    return parsed[0] in (0, 1) and parsed == [parsed[0] + i for i in range(len(parsed))]


def _as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'"))
    except ValueError:
        return None
