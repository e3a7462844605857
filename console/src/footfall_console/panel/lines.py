"""Lines of Rich segments, fitted to exact widths.

Rich's tables measure every cell on every frame, holding the GIL against the training thread.
Lines built to size are far cheaper, cannot wrap, and never parse a user's name as markup.
"""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from footfall_console.panel.styles import FAINT, STRONG

Line = list[Segment]


def span(text: str, style: Style | None = None) -> Line:
    return [Segment(text, style)]


def width_of(line: Line) -> int:
    return sum(cell_len(segment.text) for segment in line)


def fit(line: Line, width: int) -> Line:
    """Pad to `width`, or cut with an ellipsis."""
    spare = width - width_of(line)
    if spare >= 0:
        return line + span(" " * spare) if spare else line
    if width < 1:
        return []
    return Segment.adjust_line_length(line, width - 1) + span("…", FAINT)


def shorten(text: str, width: int, *, keep_end: bool = False) -> str:
    if cell_len(text) <= width:
        return text
    if width < 1:
        return ""
    if keep_end:
        return "…" + set_cell_size(text[::-1], width - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"


def spread(left: Line, right: Line, width: int) -> Line:
    """One row with text at each end. The left text is shortened if both do not fit."""
    room = width - width_of(right) - 1
    return fit(left, room) + span(" ") + right if room >= 0 else fit(right, width)


def labelled(labels: Sequence[str], value: str, width: int, style: Style = STRONG) -> Line:
    """A value after the first of `labels` that leaves room for it."""
    room = width - cell_len(value) - 1
    label = next((label for label in labels if cell_len(label) <= room), labels[-1])
    return spread(span(label), span(value, style), width)


def wrap(text: str, width: int) -> list[str]:
    width = max(2, width)
    if cell_len(text) <= width:
        return [text]
    # textwrap counts characters, some of which are two cells wide.
    rows = textwrap.wrap(text, width, break_on_hyphens=False)
    return [part for row in rows for part in chop_cells(row, width)] or [""]


def share_out(wanted: Sequence[int], total: int) -> list[int]:
    """Share `total` rows round-robin, giving none more than it wants."""
    given = [0] * len(wanted)
    for level in range(max(wanted, default=0)):
        for index, want in enumerate(wanted):
            if want > level and total > 0:
                given[index] += 1
                total -= 1
    return given
