"""Draws a log against its replays."""

import io
import math

from matplotlib.figure import Figure

from footfall_rl.identification.identify import Identification
from footfall_rl.identification.log import Log

_SHOWN_S = 3.0  # of the held-out part's end. More would hide a difference of milliradians.
_REAL, _BEFORE, _AFTER, _TARGET = "#222222", "#e69f00", "#0072b2", "#bbbbbb"


def draw(log: Log, found: Identification, suffix: str) -> bytes:
    """For each joint, the last seconds' angles, and below them the errors over the whole log."""
    columns = min(3, len(log.joints))
    rows = math.ceil(len(log.joints) / columns)
    figure = Figure(figsize=(4.6 * columns, 2.8 * rows + 0.4), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 2] * rows)
    shown = log.time >= max(log.time[-1] - _SHOWN_S, log.time[log.split])
    replays = (("before", found.before, _BEFORE), ("fitted", found.after, _AFTER))
    for joint, name in enumerate(log.joints):
        row, column = divmod(joint, columns)
        angles, errors = (figure.add_subplot(grid[2 * row + part, column]) for part in (0, 1))
        traces = (("target", log.targets, _TARGET), ("real", log.angles, _REAL), *replays)
        for label, values, colour in traces:
            width = 2.0 if label == "real" else 1.0
            angles.plot(log.time[shown], values[shown, joint], colour, lw=width, label=label)
        for _, values, colour in replays:
            errors.plot(log.time, 1000 * (values - log.angles)[:, joint], colour, lw=0.6)
        span = errors.axvspan(log.time[log.split], log.time[-1], color="#eeeeee", zorder=0)
        angles.set_title(name, loc="left", fontsize=10, parse_math=False)
        angles.set_ylabel("rad")
        errors.set_ylabel("error, mrad")
        if row == rows - 1:
            errors.set_xlabel("s")
    span.set_label("held out")
    figure.legend(handles=[*angles.lines, span], loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(file := io.BytesIO(), format=suffix[1:], dpi=100)
    return file.getvalue()
