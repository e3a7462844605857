"""The timing view: a tree of stages per process, and the diagnostics."""

import math
from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from footfall_console.formatting import NUMBER_WIDTH, milliseconds, percent
from footfall_console.panel.cards import Band, Card, band_height, card_widths, inner_width
from footfall_console.panel.charts import bar
from footfall_console.panel.lines import Line, fit, share_out, span, spread, width_of, wrap
from footfall_console.panel.styles import ACCENT, BORDER, CAUTION, FAINT, STRONG
from footfall_console.stats import Stage, Stats
from footfall_console.text import printable
from footfall_console.timing_tree import UNACCOUNTED, TimingRow, timing_rows

_SHARE_WIDTH = 7
_NARROWEST_TREE = 34
_NAME_WIDTH = 28
_NARROWEST_DIAGNOSTIC = 36


def timing_bands(stats: Stats, width: int, height: int) -> list[Band]:
    """The timing view in at most `height` lines, with trees side by side where they fit."""
    if height < 2:
        return []
    roots, abreast = stats.timings, max(1, (width - 1) // (_NARROWEST_TREE + 3))
    if stats.diagnostics and 0 < len(roots) < abreast:
        *widths, last = card_widths(width, len(roots) + 1)
        trees = [_tree(root, w, height - 1) for root, w in zip(roots, widths, strict=True)]
        return [[*trees, _diagnostics(stats.diagnostics, last, height - 1)]]

    groups = [roots[start : start + abreast] for start in range(0, len(roots), abreast)]
    groups = groups[: height // 2]
    wanted = [max(len(timing_rows(root)) for root in group) for group in groups]
    # The trees come first, but diagnostics may claim a third of the view.
    claim = [_diagnostics(stats.diagnostics, inner_width(width), height // 3 - 1)]
    spare = height - 2 * len(groups)
    kept = min(spare, band_height(claim)) if claim[0].lines else 0
    bands: list[Band] = []
    for group, rows in zip(groups, share_out(wanted, height - kept - len(groups)), strict=True):
        widths = card_widths(width, len(group))
        bands.append([_tree(root, w, rows) for root, w in zip(group, widths, strict=True)])
    left = height - sum(map(band_height, bands))
    if stats.diagnostics and left >= 2:
        bands.append([_diagnostics(stats.diagnostics, inner_width(width), left - 1)])
    return bands


def _tree(root: Stage, width: int, height: int) -> Card:
    every_row = timing_rows(root)
    rows = _costliest(every_row, height)
    peak = max((row for row in rows if row.is_leaf), key=lambda row: row.mean_ms, default=None)
    bar_width = width - _NAME_WIDTH - NUMBER_WIDTH - _SHARE_WIDTH - 2
    lines = []
    for row, guide in zip(rows, _guides(rows), strict=True):
        style = STRONG if not row.depth else FAINT if row.name == UNACCOUNTED else None
        style = CAUTION if row is peak else style
        name = span(guide, BORDER) + span(printable(row.name) if row.depth else "total", style)
        if bar_width >= 6 and row.depth:
            colour = CAUTION if row is peak else ACCENT if row.is_leaf else BORDER
            name = fit(name, _NAME_WIDTH) + span(" ") + bar(row.share, bar_width, colour, " ")
        columns = milliseconds(row.mean_ms) + percent(row.share, 1).rjust(_SHARE_WIDTH)
        lines.append(spread(name, span(columns, style), width))
    hidden = len(every_row) - len(rows)
    title = printable(root.name) + (f" (+{hidden})" if hidden else "")
    return Card(title, width, lines, "MEAN" + "SHARE".rjust(_SHARE_WIDTH))


def _costliest(rows: Sequence[TimingRow], limit: int) -> list[TimingRow]:
    """Drop the cheapest branch tips until the rows fit. The root's remainder stays if it can."""
    rows = list(rows)
    while len(rows) > max(1, limit):
        depths = [row.depth for row in rows] + [0]
        tips = [index for index in range(1, len(rows)) if depths[index + 1] <= depths[index]]
        if limit > 4:
            tips.pop()
        del rows[min(tips, key=lambda index: rows[index].mean_ms)]
    return rows


def _guides(rows: Sequence[TimingRow]) -> list[str]:
    guides = []
    continuing: set[int] = set()  # the depths at which a sibling is still to come
    for row in reversed(rows):
        trunk = "".join("│ " if depth in continuing else "  " for depth in range(1, row.depth))
        branch = "├ " if row.depth in continuing else "└ "
        guides.append(trunk + branch if row.depth else "")
        continuing = {depth for depth in continuing if depth < row.depth} | {row.depth}
    return guides[::-1]


def _diagnostics(diagnostics: Mapping[str, str], width: int, height: int) -> Card:
    """The diagnostics' card: an entry to a line if they all fit so, and else in columns."""
    entries = [(printable(name), printable(value)) for name, value in diagnostics.items()]
    name_width = min(width // 2, max((cell_len(name) for name, _ in entries), default=0)) + 2
    blocks = [
        [
            fit(span("" if index else name, FAINT), name_width - 1) + span(f" {part}")
            for index, part in enumerate(wrap(value, width - name_width))
        ]
        for name, value in entries
    ]
    columns = width // _NARROWEST_DIAGNOSTIC if sum(map(len, blocks)) > height else 1
    column_width = width // max(1, columns)
    lines: list[Line] = []
    shown = 0
    for block in blocks:
        start = math.ceil((width_of(lines[-1]) + 2) / column_width) * column_width if lines else 0
        if lines and len(block) == 1 and start + width_of(block[0]) <= width:
            lines[-1] = fit(lines[-1], start) + block[0]
        elif len(lines) < height:
            lines += block[: height - len(lines)]
        else:
            continue
        shown += 1
    hidden = len(entries) - shown
    return Card("Diagnostics", width, lines, f"+{hidden} more" if hidden else "")
