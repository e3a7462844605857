"""Bars and sparklines."""

import math
from collections.abc import Sequence
from itertools import pairwise

from rich.style import Style

from footfall_console.panel.lines import Line, span
from footfall_console.panel.styles import BORDER

_BLOCKS = " ▁▂▃▄▅▆▇█"


def bar(fraction: float | None, width: int, style: Style, track: str = "─") -> Line:
    """A horizontal bar. Its track is lighter too, for terminals without colour."""
    if fraction is None or math.isnan(fraction):
        fraction = 0.0
    halves = round(2 * max(0, width) * min(1.0, max(0.0, fraction)))
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return span(filled, style) + span(track * (width - len(filled)), BORDER)


def sparkline(
    values: Sequence[float], width: int, style: Style, *, rows: int = 1, from_zero: bool = False
) -> list[Line]:
    """Finite values, averaged down to `width` if there are more. The top row comes first."""
    if len(values) > width > 0:
        cuts = [len(values) * column // width for column in range(width + 1)]
        values = [sum(values[start:end]) / (end - start) for start, end in pairwise(cuts)]
    low = 0.0 if from_zero else min(values, default=0.0)
    # Headroom keeps a steady rate from drawing a solid wall.
    extent = (max(values, default=0.0) - low) * (1.4 if from_zero else 1.0)
    scale = (8 * rows - 1) / extent if extent > 1e-30 else 0.0
    levels = [1 + max(0, round((value - low) * scale)) for value in values]
    return [
        span("".join([_BLOCKS[min(8, max(0, n - 8 * row))] for n in levels]).ljust(width), style)
        for row in reversed(range(rows))
    ]
