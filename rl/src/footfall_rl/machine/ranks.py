"""This process's place in a `torchrun` job. A lone process is rank 0 of 1."""

import os

from footfall_env_core.system.threads import thread_budget


def is_leader() -> bool:
    return os.environ.get("RANK", "0") == "0"


def in_job() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def on_this_host() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def threads_each(threads: int | None) -> int:
    """One rank's share of `threads`, or of every usable CPU."""
    return max(1, thread_budget(threads) // on_this_host())
