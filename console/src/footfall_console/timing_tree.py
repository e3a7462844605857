"""A tree of stages flattened into rows, with shares and unaccounted time."""

from collections.abc import Iterator
from dataclasses import dataclass

from footfall_console.stats import Stage

UNACCOUNTED = "unaccounted"

# Below the root, a smaller remainder is only the timers' own overhead.
_NEGLIGIBLE_SHARE = 0.0005


@dataclass(frozen=True)
class TimingRow:
    name: str
    depth: int
    mean_ms: float
    share: float | None  # of the root
    is_leaf: bool


def timing_rows(root: Stage) -> list[TimingRow]:
    """The stages in depth-first order, each group of children followed by its remainder."""

    def walk(stage: Stage, depth: int) -> Iterator[TimingRow]:
        share = stage.mean_ms / root.mean_ms if root.mean_ms > 0 else None
        yield TimingRow(stage.name, depth, stage.mean_ms, share, is_leaf=not stage.children)
        for child in stage.children:
            yield from walk(child, depth + 1)
        remainder = max(0.0, stage.mean_ms - sum(child.mean_ms for child in stage.children))
        if stage.children and (depth == 0 or remainder > _NEGLIGIBLE_SHARE * root.mean_ms):
            yield from walk(Stage(UNACCOUNTED, remainder), depth + 1)

    return list(walk(root, 0))
