"""A container's limits on CPU and memory, from the `footfall.limits` entry points."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Protocol


@dataclass(frozen=True)
class Memory:
    used_bytes: int
    total_bytes: int

    @property
    def available_bytes(self) -> int:
        return max(0, self.total_bytes - self.used_bytes)


class Limits(Protocol):
    def memory_limits(self) -> Iterable[tuple[int, int]]:
        """The bytes in use, and the bytes allowed."""

    def cpu_quotas(self) -> Iterable[tuple[float, float]]:
        """The cores allowed, and the CPU seconds used so far, or 0 where those are unknown."""


def installed_limits() -> list[Limits]:
    """footfall-env-core provides Linux's control groups. Without it, the machine is the limit."""
    return [entry.load()() for entry in entry_points(group="footfall.limits")]
