"""How much memory this process has, within the machine and its container.

psutil is imported on use, since `footfall --help` loads this module.
"""

import os

from footfall_env_core.system.cgroup import Cgroup


def total_memory_bytes() -> int:
    """The machine's memory, or its container's limit if that is less."""
    if hasattr(os, "sysconf"):  # Unlike psutil, it works in a sandbox that hides /proc.
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        import psutil

        machine = psutil.virtual_memory().total
    return min([machine, *(limit.total_bytes for limit in Cgroup().memory_limits())])


def available_memory_bytes() -> int:
    """How much more can be allocated before the machine, or its container, runs out."""
    import psutil

    spare = (max(0, total - used) for used, total in Cgroup().memory_limits())
    return min([psutil.virtual_memory().available, *spare])
