"""Plots of bundles, as SVG."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from footfall_bench.core.bundles import Bundle, Spread, StartupBundle, TrainingBundle, label_of
from footfall_bench.core.summary import short_labels
from footfall_console.text import printable
from footfall_env_core.perf import build_tree

_STYLE: Any = {
    "text.parse_math": False,  # A name may hold dollar signs.
    "svg.fonttype": "none",
    "svg.hashsalt": "footfall",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_STARTUP_STAGES = ("python_s", "imports_s", "torch_s", "scene_s", "compile_s", "first_step_s")


def draw_plots(bundles: Sequence[Bundle]) -> dict[str, str]:
    """The plots that suit bundles of one kind, by name."""
    with matplotlib.rc_context(_STYLE):
        return {name: _svg(axes) for name, axes in _plots(bundles)}


def _plots(bundles: Sequence[Bundle]) -> Iterator[tuple[str, Axes]]:
    headline = next(iter(bundles[0].JUDGED))
    measured = [bundle for bundle in bundles if headline in bundle.metrics()]
    if len({bundle.case.get("num_envs") for bundle in measured} - {None}) > 1:
        yield "throughput", _by_env_count(measured, headline)
    elif measured:
        yield "throughput", _bars(measured, headline)
    if staged := [bundle for bundle in bundles if _stage_times(bundle)]:
        yield "stages", _stage_shares(staged)
    trained = [bundle for bundle in bundles if isinstance(bundle, TrainingBundle)]
    for name in dict.fromkeys(n for bundle in trained for run in bundle.runs for n in run.curves):
        yield name, _curves(trained, name)


def _bars(bundles: Sequence[Bundle], metric: str) -> Axes:
    axes = _axes(0.9 + 0.28 * len(bundles))
    spreads = [bundle.metrics()[metric] for bundle in bundles]
    axes.barh(range(len(bundles)), [each.median for each in spreads], xerr=_whiskers(spreads))
    axes.set_xlabel(f"{metric}: median and quartiles")
    _name_rows(axes, bundles)
    return axes


def _by_env_count(bundles: Sequence[Bundle], metric: str) -> Axes:
    axes = _axes(3.2)
    lines = defaultdict(list)
    for bundle in bundles:
        rest = dict(bundle.case)
        if isinstance(count := rest.pop("num_envs", None), int):
            lines[label_of(rest)].append((count, bundle.metrics()[metric]))
    handles = []
    for points in lines.values():
        counts, spreads = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        medians = [each.median for each in spreads]
        handles.append(axes.errorbar(counts, medians, _whiskers(spreads), marker="o"))
    axes.set(xscale="log", xlabel="envs", ylabel=metric, ylim=(0, None))
    ticks = sorted({count for points in lines.values() for count, _ in points})
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    _legend(axes, handles, list(lines))
    return axes


def _stage_shares(bundles: Sequence[Bundle]) -> Axes:
    times = [_stage_times(bundle) for bundle in bundles]
    names = list(dict.fromkeys(name for row in times for name in row))
    axes = _axes(max(0.9 + 0.28 * len(bundles), 0.4 + 0.2 * len(names)))
    colours = matplotlib.color_sequences["tab20"]
    handles, left = [], [0.0] * len(bundles)
    for name, colour in zip(names, cycle(colours[::2] + colours[1::2])):
        shares = [row.get(name, 0.0) / sum(row.values()) for row in times]
        handles.append(axes.barh(range(len(bundles)), shares, left=left, color=colour))
        left = [start + share for start, share in zip(left, shares, strict=True)]
    axes.set(xlim=(0, 1), xlabel="share of the time")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _name_rows(axes, bundles)
    _legend(axes, handles, names)
    return axes


def _stage_times(bundle: Bundle) -> dict[str, float]:
    if isinstance(bundle, StartupBundle):
        metrics = bundle.metrics()
        times = {name[:-2]: metrics[name].median for name in _STARTUP_STAGES if name in metrics}
    else:
        roots = build_tree(bundle.stages_ms)
        times = {"unaccounted": sum(root.ms for root in roots)}
        for root in roots:
            prefix = f"{root.name}: " if len(roots) > 1 else ""
            times |= {prefix + node.name: node.ms for node in root.children}
        times["unaccounted"] = times.pop("unaccounted") - sum(times.values())
    return {name: time for name, time in times.items() if time > 1e-9}


def _curves(bundles: Sequence[TrainingBundle], name: str) -> Axes:
    """A line for each run, and a colour for each case."""
    axes = _axes(3.0)
    handles, labels = [], []
    for index, (bundle, label) in enumerate(zip(bundles, short_labels(bundles), strict=True)):
        curves = [run.curves[name] for run in bundle.runs if name in run.curves]
        if lines := [axes.plot(c.env_steps, c.values, color=f"C{index}")[0] for c in curves]:
            handles.append(lines[0])
            labels.append(label)
    axes.set(xlabel="env steps", ylabel=printable(name), xlim=(0, None))
    axes.set_ylim(bottom=min(0.0, axes.dataLim.y0))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    _legend(axes, handles, labels)
    return axes


def _axes(height: float) -> Axes:
    return Figure((6, height)).subplots()


def _whiskers(spreads: Sequence[Spread]) -> list[list[float]]:
    return [[abs(s.median - s.low) for s in spreads], [abs(s.high - s.median) for s in spreads]]


def _name_rows(axes: Axes, bundles: Sequence[Bundle]) -> None:
    axes.set_yticks(range(len(bundles)), map(printable, short_labels(bundles)))
    axes.invert_yaxis()


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    axes.legend(handles, map(printable, labels), loc="upper left", bbox_to_anchor=(1, 1))


def _svg(axes: Axes) -> str:
    figure, buffer = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", bbox_inches="tight", metadata=nothing)
    text = buffer.getvalue()
    return text[text.index("<svg") :]
