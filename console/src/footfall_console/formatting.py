"""Numbers, durations and tables as plain text."""

import math
import re
import unicodedata
from collections.abc import Sequence

from footfall_console.stats import Stage
from footfall_console.text import printable
from footfall_console.timing_tree import timing_rows

NUMBER_WIDTH = 9
MISSING = "n/a"
_QUANTITY = re.compile(r"[-+]?(\d[\d,.]*(e[-+]\d+)?|nan|inf) ?\S{0,3}|n/a|-|")


def duration(seconds: float | None) -> str:
    """`4.2s`, `42s`, `12m 03s`, `1h 02m` or `2d 03h`."""
    if seconds is None or not math.isfinite(seconds):
        return MISSING
    if seconds < 9.95:
        return f"{max(0.0, seconds):.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days > 999:
        return ">999d"
    if days:
        return f"{days}d {hours:02}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def number(value: float | None) -> str:
    """About four significant digits in at most nine characters, scientific where need be."""
    if value is None:
        return MISSING
    value = float(value)
    if not math.isfinite(value):
        return str(value)
    if value.is_integer() or abs(value) >= 1000:
        text = f"{round(value):,}"
    else:
        text = f"{value:#.4g}".rstrip(".")
    if len(text) <= NUMBER_WIDTH and "e" not in text:
        return text
    text = f"{value:.2e}"
    return text if len(text) <= NUMBER_WIDTH else f"{value:.1e}"


def count(value: float | None) -> str:
    """A count or a rate in three digits: `950`, `45.2k`, `100M`."""
    if value is None:
        return MISSING
    for power, suffix in enumerate(("", "k", "M", "B", "T")):
        scaled = value / 1000**power
        if abs(scaled) < 999.5:
            return f"{scaled:.3g}{suffix}" if abs(scaled) >= 0.1 else f"{round(scaled, 3):g}"
    return number(value)


def milliseconds(value: float) -> str:
    """A stage's time in at most nine characters."""
    for limit, digits in ((99.9, 2), (999.9, 1), (99_999, 0)):
        if abs(value) < limit:
            return f"{value:.{digits}f} ms"
    return duration(value / 1000)


def percent(fraction: float | None, digits: int = 0) -> str:
    if fraction is None or not math.isfinite(fraction):
        return MISSING
    return f"{fraction:.{digits}%}" if abs(fraction) < 9.99 else ">999%"


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, with no final newline. Columns of quantities align to the right."""
    columns = []
    for header, *body in zip(headers, *rows, strict=True):
        cells = [printable(cell) for cell in (header, *body)]
        width = max(map(_cell_width, cells))
        right = all(_QUANTITY.fullmatch(cell) for cell in body)
        gaps = [" " * (width - _cell_width(cell)) for cell in cells]
        columns.append([g + c if right else c + g for c, g in zip(cells, gaps, strict=True)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def timing_lines(root: Stage) -> list[str]:
    """A header, then one indented line per stage with its mean time and its share of the root."""
    rows = [
        ("  " * row.depth + row.name, milliseconds(row.mean_ms), percent(row.share, 1))
        for row in timing_rows(root)
    ]
    return table(("STAGE", "MEAN", "SHARE"), rows).split("\n")


def _cell_width(text: str) -> int:
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
