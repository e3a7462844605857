"""A whole frame: the title, one view and the status lines, within a given size."""

from enum import Enum

from footfall_console.panel.board import Board
from footfall_console.panel.cards import Band, Card, band_height, draw_bands, inner_width
from footfall_console.panel.lines import Line, fit, span, spread, width_of
from footfall_console.panel.metrics import metric_bands
from footfall_console.panel.status import Status
from footfall_console.panel.styles import FAINT, HEADING, SELECTED, STRONG
from footfall_console.panel.summary import summary_band, summary_line
from footfall_console.panel.timing import timing_bands
from footfall_console.stats import Stats
from footfall_console.text import printable

_SMALLEST_WIDTH = 20
_SMALLEST_HEIGHT = 4
_TALL = 32


class View(Enum):
    """The panel's views. Their values are the keys that choose them."""

    OVERVIEW = "1"
    TIMING = "2"
    MESSAGES = "3"


def draw_frame(board: Board, view: View, width: int, height: int, *, keys: bool) -> list[Line]:
    """Draw a view in at most `height` lines, each exactly `width` cells wide."""
    stats = board.stats
    if width < _SMALLEST_WIDTH or height < _SMALLEST_HEIGHT:
        essentials = summary_line(stats) if stats and not board.phase else span(board.phase)
        return [fit(line, width) for line in (essentials, _title(board))][:height]

    room = height - 2  # the title and the bottom border
    status = Status(board, width, bottleneck_matters=view is View.TIMING)
    bands: list[Band] = []
    if stats is not None and view is not View.MESSAGES:
        # On a short terminal, messages must not crowd out the run itself.
        body_room = room - min(status.essential_height(), room // 2)
        if view is View.OVERVIEW:
            bands = _overview(board, stats, width, body_room, tall=height >= _TALL)
        else:
            bands = timing_bands(stats, width, body_room)
    card = status.card(room - sum(map(band_height, bands)), every_message=view is View.MESSAGES)
    if card.lines:
        bands.append([card])
    if not bands:
        bands = [[Card(card.title, inner_width(width), [span("nothing to show yet", FAINT)])]]
    return [_header(board, view, width, keys=keys), *draw_bands(bands, width)]


def _overview(board: Board, stats: Stats, width: int, height: int, *, tall: bool) -> list[Band]:
    if height >= 5:
        summary = summary_band(board, stats, width, rows=5 if tall else 4)
    else:
        summary = [Card("", inner_width(width), [summary_line(stats)][: height - 1])]
    return [summary, *metric_bands(board, stats, width, height - band_height(summary))]


def _title(board: Board) -> Line:
    line = span(" footfall  ", HEADING) + span(printable(board.title.task), STRONG)
    for name in (board.title.algorithm, board.title.backend):
        line += span(" · ", FAINT) + span(printable(name), STRONG)
    return line


def _header(board: Board, view: View, width: int, *, keys: bool) -> Line:
    title = _title(board)
    hint = _key_hint(view, named=True) if keys else []
    if keys and width_of(title + hint) >= width:
        hint = _key_hint(view, named=False)
    if view is not View.OVERVIEW and board.stats is not None:
        summary = span("    ") + summary_line(board.stats)
        if width_of(title + summary + hint) < width:
            title += summary
    return spread(title, hint, width) if width_of(title + hint) < width else fit(title, width)


def _key_hint(current: View, *, named: bool) -> Line:
    line: Line = []
    for view in View:
        name = f" {view.name.lower()}" if named else ""
        line += span(f" {view.value}{name} ", SELECTED if view is current else FAINT)
    return line
