"""The cards of metrics, such as Training and Rewards: grids whose rows never wrap."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rich.cells import cell_len

from footfall_console.formatting import NUMBER_WIDTH, number
from footfall_console.panel.board import Board, Series
from footfall_console.panel.cards import Band, Card, inner_width
from footfall_console.panel.charts import bar, sparkline
from footfall_console.panel.lines import Line, share_out, shorten, span, spread
from footfall_console.panel.styles import BAD, BORDER, GOOD, STRONG
from footfall_console.stats import Stats
from footfall_console.text import printable

_GUTTER = 2
_NARROWEST_CELL = 22
_CHART_WIDTHS = range(6, 25)

Chart = Callable[[str, int], Line]


@dataclass(frozen=True)
class _Grid:
    title: str
    values: Mapping[str, float]
    chart: Chart

    def rows(self, columns: int) -> int:
        return math.ceil(len(self.values) / columns)


def metric_bands(board: Board, stats: Stats, width: int, height: int) -> list[Band]:
    """The metrics' cards in at most `height` lines, borders included. Each counts what it hides."""
    candidates = (
        _Grid("Training", stats.training, _trend(board.training)),
        _Grid("Rewards", stats.rewards, _contribution(stats.rewards)),
        _Grid("Environment", stats.environment, _trend(board.environment)),
        _Grid("Gradient shares", stats.gradient_shares, _contribution(stats.gradient_shares)),
        _Grid("Scores", stats.scores, _trend(board.scores)),
    )
    grids = [grid for grid in candidates if grid.values][: max(0, height // 2)]
    inner, room = inner_width(width), height - len(grids)
    most = max(1, min(4, (inner + _GUTTER) // (_NARROWEST_CELL + _GUTTER)))
    columns = min(most, 2 if width < 110 else 3 if width < 160 else 4)
    while columns < most and sum(grid.rows(columns) for grid in grids) > room:
        columns += 1
    name_width = max((cell_len(printable(name)) for g in grids for name in g.values), default=0)
    rows = share_out([grid.rows(columns) for grid in grids], room)
    return [[_card(g, inner, columns, n, name_width)] for g, n in zip(grids, rows, strict=True)]


def _card(grid: _Grid, width: int, columns: int, rows: int, name_width: int) -> Card:
    gutter = _GUTTER if width // columns < 36 else 2 * _GUTTER
    cell_width = (width - gutter * (columns - 1)) // columns
    shown = list(grid.values)[: rows * columns]
    lines: list[Line] = [[] for _ in range(rows)]
    for index, name in enumerate(shown):
        gap = span(" " * gutter) if index % columns else []
        lines[index // columns] += gap + _cell(grid, name, cell_width, name_width)
    hidden = len(grid.values) - len(shown)
    return Card(grid.title, width, lines, f"+{hidden} more" if hidden else "")


def _cell(grid: _Grid, name: str, width: int, name_width: int) -> Line:
    value = grid.values[name]
    shown = span(number(value), STRONG if math.isfinite(value) else BAD)
    chart_width = min(width - name_width - NUMBER_WIDTH - 2, _CHART_WIDTHS[-1])
    if chart_width in _CHART_WIDTHS:
        row = spread(span(printable(name)), shown, width - chart_width - 1)
        return row + span(" ") + grid.chart(name, chart_width)
    return spread(span(_abridged(printable(name), width - len(shown[0].text) - 1)), shown, width)


def _abridged(name: str, width: int) -> str:
    # In "termination/fell" the end is what tells one name from the next.
    group, slash, leaf = name.rpartition("/")
    room = width - cell_len(leaf) - 1
    return f"{shorten(group, room)}/{leaf}" if slash and room > 0 else shorten(name, width)


def _trend(histories: Mapping[str, Series]) -> Chart:
    return lambda name, width: sparkline(histories[name].points, width, BORDER)[0]


def _contribution(rewards: Mapping[str, float]) -> Chart:
    largest = max((abs(v) for v in rewards.values() if math.isfinite(v)), default=0.0) or 1.0

    def chart(name: str, width: int) -> Line:
        return bar(abs(rewards[name]) / largest, width, GOOD if rewards[name] >= 0 else BAD, " ")

    return chart
