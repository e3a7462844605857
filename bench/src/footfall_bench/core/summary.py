"""Bundles as tables, for the terminal and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from footfall_bench.core.bundles import (
    Bundle,
    FailureBundle,
    PhysicsBundle,
    Spread,
    StartupBundle,
    label_of,
)
from footfall_console.formatting import MISSING, number, table, timing_lines
from footfall_console.stats import Stage
from footfall_console.text import printable
from footfall_env_core.perf import PerfNode, build_tree

_MOST_CASES_AS_COLUMNS = 3
_HEADLINE_SETTINGS = ("threads", "threading_layer", "physics_device", "physics_mode", "device")


class Table(NamedTuple):
    headers: list[str]
    rows: list[list[str]]


def summarise(bundles: Sequence[Bundle]) -> str:
    measured = [bundle for bundle in bundles if not isinstance(bundle, FailureBundle)]
    blocks = []
    if measured:
        blocks += ["\n".join(map(printable, heading(measured))), table(*metric_table(measured))]
    for bundle, label in zip(measured, short_labels(measured), strict=True):
        blocks += [f"{printable(label)}\n{detail}" for detail in _details(bundle)]
    failures = [bundle for bundle in bundles if isinstance(bundle, FailureBundle)]
    blocks += [printable(f"{failure.label} failed: {failure.error}") for failure in failures]
    return "\n\n".join(blocks)


def heading(bundles: Sequence[Bundle]) -> list[str]:
    """What the bundles have in common."""
    settings = shared([bundle.settings for bundle in bundles])
    facts = [f"{name} {settings[name]}" for name in _HEADLINE_SETTINGS if name in settings]
    hardware = bundles[0].context.hardware
    gpus = [gpu.name or "a GPU" for gpu in hardware.gpus]
    repeats = max(len(f.samples) for bundle in bundles for f in bundle.metrics().values())
    return [
        f"{bundles[0].kind} {label_of(shared([bundle.case for bundle in bundles]))}",
        ", ".join([f"{hardware.usable_cpus} CPUs ({hardware.cpu})", *gpus, *facts]),
        f"The median (and quartiles) of {repeats} repeats." if repeats > 1 else "One repeat.",
    ]


def metric_table(bundles: Sequence[Bundle]) -> Table:
    """A column for each of a few cases, or a row for each of many."""
    cells = [_cells(bundle) for bundle in bundles]
    names = list(dict.fromkeys(name for row in cells for name in row))
    grid = [["", *names]] + [
        [label, *(row.get(name, MISSING) for name in names)]
        for label, row in zip(short_labels(bundles), cells, strict=True)
    ]
    if len(bundles) <= _MOST_CASES_AS_COLUMNS:
        grid = [list(column) for column in zip(*grid, strict=True)]
    return Table(grid[0], grid[1:])


def short_labels(bundles: Sequence[Bundle]) -> list[str]:
    """Each bundle's case, without what they all share."""
    common = shared([bundle.case for bundle in bundles])
    return [
        label_of({k: v for k, v in bundle.case.items() if k not in common}) or bundle.label
        for bundle in bundles
    ]


def shared(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {k: v for k, v in mappings[0].items() if all(m.get(k) == v for m in mappings)}


def _cells(bundle: Bundle) -> dict[str, str]:
    cells = {name: _cell(metric) for name, metric in bundle.metrics().items()}
    if "reference" in bundle.settings:
        cells["reference"] = str(bundle.settings["reference"])
    if isinstance(bundle, PhysicsBundle):
        cells |= {n: f"{getattr(bundle, n):.2f}" for n in ("load_s", "allocate_s", "warm_up_s")}
    if bundle.resources and bundle.resources.rss_mb:
        cells["peak_rss_mb"] = number(round(bundle.resources.rss_mb.peak))
    return cells


def _cell(metric: Spread) -> str:
    quartiles = f" ({number(metric.low)} to {number(metric.high)})"
    return number(metric.median) + (quartiles if metric.low != metric.high else "")


def _details(bundle: Bundle) -> Iterator[str]:
    def as_stage(node: PerfNode) -> Stage:
        return Stage(node.name, node.ms, tuple(map(as_stage, node.children)))

    for root in build_tree(bundle.stages_ms):
        yield "\n".join(timing_lines(as_stage(root)))
    if isinstance(bundle, StartupBundle) and bundle.profile:
        rows = [
            (f"{row.own_s:.3f}", f"{row.cumulative_s:.3f}", f"{row.calls:,}", row.function)
            for row in bundle.profile
        ]
        yield table(("own_s", "cumulative_s", "calls", "function"), rows)
