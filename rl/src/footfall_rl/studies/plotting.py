"""From runs and sweeps to a figure's file."""

import os
from collections.abc import Sequence
from pathlib import Path

from footfall_console.text import printable
from footfall_env_core import limits, settings
from footfall_env_core.errors import InputError
from footfall_env_core.system.outputs import require_replaceable, write_output
from footfall_rl.runs.included import find_run
from footfall_rl.studies.curves import Axis, curve_of, find_tag, read_log, tags_in, usual_tags
from footfall_rl.studies.figure import Band, draw
from footfall_rl.studies.groups import group_runs

StrPath = str | os.PathLike[str]

_FORMATS = ("svg", "png", "pdf")


def plot(
    runs: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    values: str | Sequence[str] = (),
    x: Axis = "steps",
    band: Band = "sd",
    smooth: int = 1,
    labels: Sequence[str] = (),
    size: tuple[float, float] | None = None,
) -> Path:
    """Draw runs or sweeps to an SVG, PNG or PDF, as `footfall plot` does. Returns its path.

    Runs that differ only in their seeds make one curve, with a band. `values` are logged names,
    such as "episode/return", and each gets a panel. `smooth` is a number of log entries to
    average, and `size` is the width and height in inches.
    """
    path, paths = Path(output), _as_paths(runs)
    if (file_format := path.suffix.lower()[1:]) not in _FORMATS:
        raise InputError(f"{path} must end in .svg, .png or .pdf.")
    x, band = settings.convert("x", x, Axis), settings.convert("band", band, Band)
    if settings.convert("smooth", smooth, settings.Count) % 2 == 0:
        raise InputError(f"smooth must be odd, so that its window has a middle, and is {smooth}.")
    if size is not None:
        limits.FIGURE_INCHES.check(
            "a figure's side", *settings.convert("size", size, tuple[float, float])
        )
    require_replaceable(path)
    groups = group_runs(paths)
    if labels and len(labels) != len(groups):
        found = "; ".join(group.label for group in groups)
        raise InputError(f"there are {len(labels)} labels for {len(groups)} curves: {found}.")
    logs = [{run: read_log(find_run(run)) for run in group.runs} for group in groups]
    tags = tags_in([log for group in logs for log in group.values()])
    names = [values] if isinstance(values, str) else values
    chosen = [find_tag(name, tags) for name in names] or usual_tags(tags)
    panels = {tag: [curve_of(group, tag, x, smooth) for group in logs] for tag in chosen}
    if not any(map(any, panels.values())):
        raise InputError("the runs' logs have no stretch in common, so there is nothing to draw.")
    legend = [printable(text) for text in labels or [group.label for group in groups]]
    write_output(path, draw(panels, legend, x, band, size, file_format))
    return path


def logged_values(runs: Sequence[Path]) -> list[str]:
    groups = group_runs(runs)
    return sorted(tags_in([read_log(find_run(run)) for group in groups for run in group.runs]))


def _as_paths(runs: StrPath | Sequence[StrPath]) -> list[Path]:
    paths = [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))
    if not paths:
        raise InputError("name a run or a sweep to plot.")
    return paths
