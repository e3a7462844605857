"""Runs one network's updates beside another's, each on half of torch's threads.

Threads that share an operation synchronise at its end, hundreds of times in an update, and on a
busy machine they wait each time for the slowest. Two networks synchronise once an update.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from footfall_rl.nn.graphs import Job


@contextmanager
def side_thread(enabled: bool = True) -> Iterator[Callable[[Job], None]]:
    """Yields a function that starts a job, without autograd, once the one before has ended.

    All have ended when the block does. If not `enabled`, or with one thread, they run in place.
    """
    threads = torch.get_num_threads()
    if not enabled or threads < 2:
        yield _run
        return
    running: list[Future[None]] = []

    def wait() -> None:
        if running:
            running.pop().result()

    def start(job: Job) -> None:
        wait()
        running.append(pool.submit(_run, job))

    half = threads // 2
    try:
        torch.set_num_threads(half)
        with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(half,)) as pool:
            yield start
            wait()
    finally:
        torch.set_num_threads(threads)


@torch.no_grad()
def _run(job: Job) -> None:
    job()
