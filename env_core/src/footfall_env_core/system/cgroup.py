"""The limits that Linux control groups, version 1 or 2, put on this process.

The console may not import this package, and finds `Cgroup` as a `footfall.limits` entry point.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class MemoryLimit(NamedTuple):
    used_bytes: int
    total_bytes: int


class CpuQuota(NamedTuple):
    cores: float
    used_s: float  # CPU time since the group was made, or 0 where that cannot be read


class Cgroup:
    """This process's groups and their ancestors. Other systems simply have no limits."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._mount = root / "sys/fs/cgroup"
        self._paths: dict[str, Path] = {}
        for line in _read(root / "proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            self._paths |= dict.fromkeys(controllers.split(","), Path(path.lstrip("/")))

    def memory_limits(self) -> Iterator[MemoryLimit]:
        limit_file, usage_file, prefix = "memory.max", "memory.current", ""
        if "memory" in self._paths:  # Only version 1 names its controllers.
            limit_file, usage_file = "memory.limit_in_bytes", "memory.usage_in_bytes"
            prefix = "total_"
        for folder in self._groups("memory"):
            limit = _read(folder / limit_file)
            # Version 1 spells "no limit" as a number near 2**63.
            if limit.isdigit() and int(limit) < 2**62:
                stat = _counters(folder / "memory.stat")
                # The kernel gives page cache back before it kills anything.
                cache = stat.get(f"{prefix}inactive_file", 0) + stat.get(f"{prefix}active_file", 0)
                used = int(_read(folder / usage_file) or 0) - cache
                yield MemoryLimit(max(0, used), int(limit))

    def cpu_quotas(self) -> Iterator[CpuQuota]:
        for folder in self._groups("cpu"):
            if "cpu" not in self._paths:
                quota, _, period = _read(folder / "cpu.max").partition(" ")
                used_s = _counters(folder / "cpu.stat").get("usage_usec", 0) / 1e6
            else:
                quota = _read(folder / "cpu.cfs_quota_us")
                period = _read(folder / "cpu.cfs_period_us")
                accounts = self._mount / "cpuacct" / folder.relative_to(self._mount / "cpu")
                used_s = int(_read(accounts / "cpuacct.usage") or 0) / 1e9
            if quota.isdigit() and period.isdigit():
                yield CpuQuota(int(quota) / int(period), used_s)

    def _groups(self, controller: str) -> list[Path]:
        """The folders of this process's group and of its ancestors. Some may not exist."""
        name = controller if controller in self._paths else ""
        # A container may see its own group at the mount point, under the host's name for it.
        path = self._paths.get(name, Path())
        return [self._mount / name / group for group in (path, *path.parents)]


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _counters(path: Path) -> dict[str, int]:
    pairs = (line.partition(" ") for line in _read(path).splitlines())
    return {name: int(value) for name, _, value in pairs if value.isdigit()}
