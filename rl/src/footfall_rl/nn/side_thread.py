"""Runs one network's updates beside another's, each on half of torch's threads.

Threads that share an operation synchronise at its end, hundreds of times in an update, and on a
busy machine they wait each time for the slowest. Two networks need not wait for each other. They
differ in size, so the thread that ends first takes parts of the other's work. Both have as many
of torch's threads, so the result does not depend on which takes a part.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Protocol

import torch

from footfall_rl.nn.graphs import Job


class _Partner(Protocol):
    @property
    def is_idle(self) -> bool: ...

    def submit(self, job: Job) -> Future[None]: ...


_partner: ContextVar[_Partner | None] = ContextVar("partner", default=None)


@contextmanager
def side_thread(enabled: bool = True) -> Iterator[Callable[[Job], None]]:
    """Yields a function that queues a job, which runs without autograd after those before it.

    All have ended when the block does. If not `enabled`, or with one thread, they run in place.
    """
    threads = torch.get_num_threads()
    if not enabled or threads < 2:
        yield _run
        return
    caller = _Caller()
    side = _Side(threads // 2, caller)
    token = _partner.set(side)
    try:
        torch.set_num_threads(threads // 2)
        yield side.start
        caller.serve_until(side.submit(lambda: None))
        for job in side.started:
            job.result()
    finally:
        side.pool.shutdown(cancel_futures=True)
        _partner.reset(token)
        torch.set_num_threads(threads)


@contextmanager
def sharing() -> Iterator[Callable[[Job], None]]:
    """Yields a function that offers a job to the other thread of a `side_thread`, if that is idle.

    Jobs run in any order, without autograd. As the block ends, this thread does those that remain.
    """
    partner = _partner.get()
    if partner is None or not partner.is_idle:
        yield _run
        return
    offers: dict[Future[None], Job] = {}
    taken: list[Future[None]] = []
    try:
        yield lambda job: offers.update({partner.submit(job): job})
        while offers:
            offer, job = offers.popitem()
            if offer.cancel():
                _run(job)
            else:
                taken.append(offer)
    finally:
        wait([*taken, *(offer for offer in offers if not offer.cancel())])
    for offer in taken:
        offer.result()


class _Caller:
    """The thread that opened the block. It is idle once it has reached the end."""

    def __init__(self) -> None:
        self.is_idle = False
        self._offers: SimpleQueue[tuple[Future[None], Job] | None] = SimpleQueue()

    def submit(self, job: Job) -> Future[None]:
        future: Future[None] = Future()
        self._offers.put((future, job))
        return future

    def serve_until(self, last: Future[None]) -> None:
        self.is_idle = True
        last.add_done_callback(lambda _: self._offers.put(None))
        for future, job in iter(self._offers.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    _run(job)
                except BaseException as error:
                    future.set_exception(error)  # The thread that offered it is waiting.
                    raise
                future.set_result(None)


class _Side:
    """The side thread. It is idle once its own jobs have ended."""

    def __init__(self, threads: int, caller: _Caller) -> None:
        def set_up() -> None:
            torch.set_num_threads(threads)
            _partner.set(caller)

        self.pool = ThreadPoolExecutor(1, initializer=set_up)
        self.started: list[Future[None]] = []

    @property
    def is_idle(self) -> bool:
        return not self.started or self.started[-1].done()

    def start(self, job: Job) -> None:
        self.started.append(self.submit(job))

    def submit(self, job: Job) -> Future[None]:
        return self.pool.submit(_run, job)


@torch.no_grad()
def _run(job: Job) -> None:
    job()
