"""Draws learning curves, with a band over each group's seeds, for a paper's page."""

import io
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from footfall_rl.studies.curves import Axis, Curve

Band = Literal["sd", "range", "seeds"]

# Okabe and Ito's colours, which readers with any colour vision can tell apart. Dashes serve print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "footfall",
    "savefig.dpi": 300,
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_BANDS = {"sd": "mean ± sd", "range": "mean and range", "seeds": "mean and each"}
_PANEL_INCHES, _COLUMN_INCHES, _PAGE_INCHES = 2.0, 3.5, 7.0
_LETTER_INCHES, _LINE_INCHES = 0.065, 0.17


def draw(
    panels: Mapping[str, Sequence[Curve | None]],
    labels: Sequence[str],
    axis: Axis,
    band: Band,
    size: tuple[float, float] | None,
    file_format: str,
) -> bytes:
    """A panel for each logged value, with a curve for each label."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    width = size[0] if size else _COLUMN_INCHES if columns == 1 else _PAGE_INCHES
    entries, title = _legend(panels, labels, band)
    across = max(1, min(len(entries), int(width / (0.6 + _LETTER_INCHES * max(map(len, entries))))))
    legend_height = _LINE_INCHES * (math.ceil(len(entries) / across) + 1)
    with matplotlib.style.context("default"), mpl.rc_context(_STYLE):
        figure = Figure(size or (width, rows * _PANEL_INCHES + legend_height), layout="constrained")
        lines = {}
        for place, (tag, curves) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(rows, columns, place)
            looks = zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES))
            for index, (curve, look) in enumerate(zip(curves, looks, strict=False)):
                if curve is not None:
                    lines[index] = _draw_curve(axes, curve, band, *look)
            _label_axes(axes, tag, axis)
        drawn = sorted(lines)
        figure.legend(
            [lines[index] for index in drawn],
            [entries[index] for index in drawn],
            loc="outside lower center",
            ncols=across,
            title=title,
            frameon=False,
        )
        figure.savefig(file := io.BytesIO(), format=file_format, metadata=_UNDATED.get(file_format))
    return file.getvalue()


def _legend(
    panels: Mapping[str, Sequence[Curve | None]], labels: Sequence[str], band: Band
) -> tuple[list[str], str | None]:
    """The entries, and a title that says what the band is."""
    by_group = zip(*panels.values(), strict=True)
    counts = [
        max((len(curve.seeds) for curve in curves if curve), default=0) for curves in by_group
    ]
    if max(counts) == 1:
        return list(labels), None
    if len(set(counts)) == 1:
        return list(labels), f"{_BANDS[band]} of {counts[0]} seeds"
    entries = [f"{label} (n = {count})" for label, count in zip(labels, counts, strict=True)]
    return entries, f"{_BANDS[band]} of n seeds"


def _draw_curve(axes: Axes, curve: Curve, band: Band, colour: str, dashes: str) -> Any:
    x, seeds = curve
    mean = seeds.mean(axis=0)
    if len(seeds) > 1 and band == "seeds":
        axes.plot(x, seeds.T, color=colour, linewidth=0.5, alpha=0.4)
    elif len(seeds) > 1:
        spread = seeds.std(axis=0, ddof=1)
        edges = (
            (mean - spread, mean + spread) if band == "sd" else (np.min(seeds, 0), np.max(seeds, 0))
        )
        axes.fill_between(x, *edges, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(x) <= 20 else ""
    return axes.plot(
        x, mean, color=colour, linestyle=dashes, linewidth=1.2, marker=marker, markersize=2.5
    )[0]


def _label_axes(axes: Axes, tag: str, axis: Axis) -> None:
    group, _, name = tag.replace("_", " ").partition("/")
    axes.set_ylabel(f"{group} {name}" if group == "episode" or not name else f"{name} ({group})")
    axes.set_xlabel("env steps" if axis == "steps" else "training time (s)")
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=5)
    if axis == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
