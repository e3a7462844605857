"""Makes a part of the step a function of its own, which is compiled once and shows in a profile."""

import functools
from collections.abc import Callable
from typing import Any

from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_backends.engines.lockstep.simd import Index
from footfall_env_backends.engines.lockstep.simd.tracing import call


def stage(function: Callable[[Job], None]) -> Callable[[Job], None]:
    def body(pointer: Any, group: Any, thread: Any) -> None:
        function(Job(pointer, Index(group), Index(thread)))

    @functools.wraps(function)
    def run(job: Job) -> None:
        call(f"lockstep_{function.__name__}", body, job.pointer, job.group.value, job.thread.value)

    return run
