"""The summary row: progress, episodes, throughput, timing and system health."""

from collections.abc import Callable, Sequence
from dataclasses import astuple

from footfall_console.formatting import MISSING, count, duration, milliseconds, number, percent
from footfall_console.gpu import Memory
from footfall_console.panel.board import Board
from footfall_console.panel.cards import Band, Card, card_widths, split_evenly
from footfall_console.panel.charts import bar, sparkline
from footfall_console.panel.lines import Line, labelled, span, spread
from footfall_console.panel.styles import ACCENT, BAD, FAINT, GOOD, STRONG
from footfall_console.stats import Stage, Stats
from footfall_console.system import Health
from footfall_console.text import printable
from footfall_console.timing_tree import timing_rows

_NARROWEST_CARD = 16


def summary_band(board: Board, stats: Stats, width: int, rows: int) -> Band:
    """Five cards of `rows` lines, four or more. Narrow terminals keep the leading cards."""
    cards = max(1, min(5, width // _NARROWEST_CARD))
    widths = card_widths(width, cards)
    # With five cards, the fourth gets the narrowest width, since its title is shortest.
    if cards == 5:
        widths[3], widths[4] = widths[4], widths[3]
    builders: Sequence[Callable[[int], Card]] = (
        lambda w: Card("Run progress", w, _progress(stats, w, rows)),
        lambda w: Card("Episode stats", w, _episodes(board, stats, w, rows)),
        lambda w: Card("Throughput", w, _throughput(board, stats, w, rows)),
        lambda w: Card("Timing", w, _timing(stats.timings, w, rows)),
        lambda w: Card("System health", w, _health(board.health, w, rows)),
    )
    return [build(w) for build, w in zip(builders, widths, strict=False)]


def summary_line(stats: Stats) -> Line:
    """The essentials, for a view or a terminal with no room for cards."""
    fields = {
        "": percent(stats.progress) if stats.progress is not None else count(stats.env_steps),
        "  return ": number(stats.episode_return),
        "  steps/s ": count(stats.env_steps_per_s),
        "  ETA ": duration(stats.eta_s),
    }
    return [part for k, v in fields.items() for part in span(k, FAINT) + span(v, STRONG)]


def _progress(stats: Stats, width: int, rows: int) -> list[Line]:
    steps = count(stats.env_steps)
    if stats.total_steps is not None:
        steps += f"/{count(stats.total_steps)}"
    # Rounding down keeps 100% for a finished run.
    done = None if stats.progress is None else (stats.progress * 100 + 1e-9) // 1 / 100
    return [
        bar(stats.progress, width - 5, GOOD) + span(percent(done).rjust(5), STRONG),
        *[[] for _ in range(rows - 4)],
        labelled(("env steps", "steps", ""), steps, width),
        labelled(("elapsed", "time"), duration(stats.elapsed_s), width),
        labelled(("ETA",), duration(stats.eta_s), width),
    ]


def _episodes(board: Board, stats: Stats, width: int, rows: int) -> list[Line]:
    return [
        labelled(("return", "ret"), number(stats.episode_return), width),
        *sparkline(board.returns.points, width, GOOD, rows=rows - 3),
        labelled(("length", "len"), number(stats.episode_length), width),
        labelled(("episodes", "count"), count(stats.episodes), width),
    ]


def _throughput(board: Board, stats: Stats, width: int, rows: int) -> list[Line]:
    return [
        labelled(("env steps/s", "steps/s"), count(stats.env_steps_per_s), width),
        *sparkline(board.throughput.points, width, ACCENT, rows=rows - 3, from_zero=True),
        labelled(("updates/s", "upd/s"), count(stats.updates_per_s), width),
        labelled(("updates",), count(stats.updates), width),
    ]


def _timing(roots: Sequence[Stage], width: int, rows: int) -> list[Line]:
    """Each process's time per step, and its costliest stages."""
    lines = []
    roots = roots[:rows]
    for root, room in zip(roots, split_evenly(rows, len(roots)), strict=True):
        name, mean = printable(root.name), milliseconds(root.mean_ms)
        if len(name) + len(mean) >= width and root.mean_ms < 1000:
            mean = f"{root.mean_ms:.{0 if root.mean_ms >= 9.95 else 1}f}ms"
        lines.append(spread(span(name, ACCENT), span(mean, STRONG), width))
        leaves = [row for row in timing_rows(root)[1:] if row.is_leaf]
        for row in sorted(leaves, key=lambda row: -row.mean_ms)[: room - 1]:
            lines.append(labelled((printable(row.name),), percent(row.share), width))
    return lines or [span(MISSING, FAINT)]


def _health(health: Health, width: int, rows: int) -> list[Line]:
    loads = [gpu.load for gpu in health.gpus if gpu.load is not None]
    memories = [gpu.memory for gpu in health.gpus if gpu.memory is not None]
    load = sum(loads) / len(loads) if loads else None
    vram = Memory(sum(m.used_bytes for m in memories), sum(m.total_bytes for m in memories))
    several = len(health.gpus) > 1
    lines = [
        _gauge("CPU", percent(health.cpu_load), health.cpu_load, width),
        _memory_gauge("RAM", health.memory, width),
        _gauge(f"{len(health.gpus)} GPUs" if several else "GPU", percent(load), load, width),
        _memory_gauge("VRAM", vram, width),
    ]
    if several and rows > len(lines):
        each = " ".join(percent(gpu.load).rstrip("%") for gpu in health.gpus)
        lines.insert(3, labelled(("each %",), each, width, FAINT))
    return lines


def _memory_gauge(label: str, memory: Memory | None, width: int) -> Line:
    if memory is None or not memory.total_bytes:
        return _gauge(label, MISSING, None, width)
    used, total = (f"{size / 2**30:.{int(size < 9.95 * 2**30)}f}" for size in astuple(memory))
    fill = memory.used_bytes / memory.total_bytes
    return _gauge(label, f"{used}/{total}G", fill, width, alarming=fill > 0.9)


def _gauge(label: str, value: str, fill: float | None, width: int, alarming: bool = False) -> Line:
    style = FAINT if fill is None else BAD if alarming else STRONG
    bar_width = width - 17
    if fill is None or bar_width < 4:
        return labelled((label,), value, width, style)
    filled = bar(fill, bar_width, BAD if alarming else ACCENT)
    return spread(span(label.ljust(7)) + filled, span(value, style), width)
