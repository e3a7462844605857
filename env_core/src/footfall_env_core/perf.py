"""Nested wall-clock scopes, reported by dotted path."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from time import perf_counter
from typing import NamedTuple

_active: ContextVar["_Scope | None"] = ContextVar("active_scope", default=None)
_NOT_TIMED = nullcontext()


class _Scope:
    __slots__ = ("calls", "children", "owner", "seconds", "started", "token")

    def __init__(self, owner: "Perf") -> None:
        self.owner = owner
        self.children: dict[str, _Scope] = {}
        self.seconds = 0.0
        self.calls = 0

    def child(self, name: str) -> "_Scope":
        if name not in self.children:
            self.children[name] = _Scope(self.owner)
        return self.children[name]

    def __enter__(self) -> None:
        self.token = _active.set(self)
        self.started = perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += perf_counter() - self.started
        self.calls += 1
        _active.reset(self.token)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "_Scope"]]:
        for name, child in self.children.items():
            yield prefix + name, child
            yield from child.walk(f"{prefix}{name}.")


class Perf:
    """Accumulates the time spent in `with perf.scope(name):` blocks."""

    def __init__(self) -> None:
        self._root = _Scope(self)

    def scope(self, name: str) -> AbstractContextManager[None]:
        parent = _active.get()
        return (parent if parent is not None and parent.owner is self else self._root).child(name)

    def totals_ms(self) -> dict[str, float]:
        return {path: 1e3 * node.seconds for path, node in self._root.walk() if node.calls}

    def means_ms(self) -> dict[str, float]:
        """Means per call of each path's top-level scope, so that children add up to parents."""
        return {
            path: total / calls
            for path, total in self.totals_ms().items()
            if (calls := self._root.child(path.partition(".")[0]).calls)
        }

    def clear(self) -> None:
        for _, node in self._root.walk():
            node.seconds, node.calls = 0.0, 0


def scope(name: str) -> AbstractContextManager[None]:
    """Time a block under whichever scope is active. Adapters use this, and need no `Perf`."""
    parent = _active.get()
    return _NOT_TIMED if parent is None else parent.child(name)


class PerfNode(NamedTuple):
    name: str
    ms: float
    children: tuple["PerfNode", ...]


_STEP_ORDER = (
    *("apply_action", "physics", "transition", "read", "evaluate"),
    *("reset", "backend_apply", "observe"),
)


def build_tree(ms_by_path: Mapping[str, float]) -> tuple[PerfNode, ...]:
    """Rebuild trees from dotted paths, whatever order they arrive in.

    A path without a figure of its own takes the sum of its children. The stages of a step
    stand in the order they run, and any others after them by name.
    """
    below: dict[str, dict[str, float]] = {}
    for path, ms in ms_by_path.items():
        name, _, rest = path.partition(".")
        descendants = below.setdefault(name, {})
        if rest:
            descendants[rest] = ms
    nodes = []
    for name in sorted(below, key=lambda name: ((*_STEP_ORDER, name).index(name), name)):
        children = build_tree(below[name])
        total = ms_by_path.get(name, sum(child.ms for child in children))
        nodes.append(PerfNode(name, total, children))
    return tuple(nodes)
