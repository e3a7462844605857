"""A frame of the panel as an SVG picture."""

import io
import re
from collections.abc import Iterable

from rich.console import Console
from rich.segment import SegmentLines
from rich.terminal_theme import TerminalTheme

from footfall_console.panel.board import Board, Kind
from footfall_console.panel.frame import View, draw_frame
from footfall_console.stats import RunTitle, Stats
from footfall_console.system import Health

_PALETTE = [
    (24, 27, 34),
    (240, 113, 120),
    (140, 209, 135),
    (235, 200, 120),
    (115, 160, 245),
    (200, 150, 235),
    (100, 200, 220),
    (215, 220, 230),
]
_THEME = TerminalTheme(_PALETTE[0], _PALETTE[-1], _PALETTE, [(90, 99, 118), *_PALETTE[1:]])


def export_svg(
    title: RunTitle,
    history: Iterable[Stats],
    *,
    view: View = View.OVERVIEW,
    width: int = 120,
    height: int = 40,
    health: Health | None = None,
    notes: Iterable[str] = (),
) -> str:
    """The panel as it stands after every snapshot in `history`."""
    board = Board(title, health=health or Health())
    for stats in history:
        board.record(stats)
    for note in notes:
        board.post(Kind.NOTE, note)
    console = Console(file=io.StringIO(), width=width, height=height, record=True)
    console.print(SegmentLines(draw_frame(board, view, width, height, keys=True), new_lines=True))
    svg = console.export_svg(title="footfall train", theme=_THEME)
    # Without Rich's web fonts, viewing the picture fetches nothing.
    return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
