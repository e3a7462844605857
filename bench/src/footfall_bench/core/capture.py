"""Records what a benchmark ran on. Whatever cannot be read is left absent."""

import platform
import re
import secrets
import subprocess
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_bench.core.bundles import Context, GpuDevice, Hardware, Scalar
from footfall_console.gpu import GpuSampler
from footfall_env_core import registry, settings
from footfall_env_core.system.memory import total_memory_bytes
from footfall_env_core.system.threads import available_cpus

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv

_PACKAGES = (
    *(f"footfall-{name}" for name in ("bench", "console", "env-backends", "env-core", "rl")),
    *("numba", "numpy", "tbb", "torch", "mujoco"),
)


def capture_context(command: str) -> Context:
    now = datetime.now(UTC)
    versions = registry.package_versions(_PACKAGES)
    versions |= registry.engine_versions(*registry.names(registry.BACKENDS))
    return Context(
        run_id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        started=now.isoformat(timespec="seconds"),
        command=command,
        git_commit=git_commit(Path(__file__)),
        versions={"python": platform.python_version(), **versions},
        hardware=capture_hardware(),
    )


def capture_hardware() -> Hardware:
    gpus = []
    with closing(GpuSampler()) as sampler:
        for gpu in sorted(sampler.sample(), key=lambda gpu: gpu.index or 0):
            memory_mb = gpu.memory.total_bytes / 1e6 if gpu.memory else None
            gpus.append(GpuDevice(index=gpu.index, name=gpu.name, memory_mb=memory_mb))
    return Hardware(
        system=f"{platform.system()} {platform.machine()}",
        cpu=_cpu_name(),
        usable_cpus=available_cpus(),
        memory_mb=round(total_memory_bytes() / 1e6),
        gpus=tuple(gpus),
    )


def git_commit(file: Path) -> str | None:
    """The commit of the checkout that tracks `file`, with `-dirty` if it has been edited."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(file.parent), *arguments]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=10)

    try:
        # An installed copy may lie inside someone else's repository.
        git("ls-files", "--error-unmatch", file.name)
        return git("describe", "--always", "--dirty", "--abbrev=12", "--exclude=*").strip()
    except (OSError, subprocess.SubprocessError):
        return None


def env_settings(env: "ArrayEnv") -> dict[str, Scalar]:
    """The threading layer, the graph mode and the solver's settings."""
    return {**env.diagnostics(), **settings.flatten(env.task.physics, "env.physics.")}


def as_scalars(values: Mapping[str, Any]) -> dict[str, Scalar]:
    """Settings with each sequence written as its flag takes it."""
    return {
        name: ",".join(map(str, value)) if isinstance(value, tuple | list) else value
        for name, value in values.items()
    }


def _cpu_name() -> str:
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return named[1]
    return platform.processor() or platform.machine()
