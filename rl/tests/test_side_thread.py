import threading
import time
from functools import partial

import pytest
import torch

from footfall_rl.nn.side_thread import _partner, sharing, side_thread


@pytest.fixture(autouse=True)
def _restore_threads():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def surroundings():
    is_main = threading.current_thread() is threading.main_thread()
    return is_main, torch.get_num_threads(), torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("threads", "enabled", "in_caller", "each"),
    [(4, True, False, 2), (3, True, False, 1), (1, True, True, 1), (4, False, True, 4)],
)
def test_jobs_run_in_order_within_the_thread_budget(threads, enabled, in_caller, each):
    torch.set_num_threads(threads)
    seen = []
    with side_thread(enabled) as start:
        assert torch.get_num_threads() == each
        for index in range(5):
            start(partial(lambda index: seen.append((index, *surroundings())), index))
    assert seen == [(index, in_caller, each, False) for index in range(5)]
    assert torch.get_num_threads() == threads


def test_a_job_runs_while_its_caller_goes_on():
    torch.set_num_threads(2)
    meeting = threading.Barrier(2, timeout=60)
    with side_thread() as start:
        start(meeting.wait)
        meeting.wait()
    assert not meeting.broken


def test_the_last_jobs_error_reaches_the_caller():
    torch.set_num_threads(2)
    with pytest.raises(ZeroDivisionError), side_thread() as start:
        start(lambda: 1 / 0)
    assert torch.get_num_threads() == 2


def meet_in_two_offers(then=lambda: None):
    """Returns only if another thread takes one of the jobs."""
    meeting, offering = threading.Barrier(2, timeout=60), threading.current_thread()

    def job():
        meeting.wait()
        assert surroundings()[1:] == (1, False)
        if threading.current_thread() is not offering:
            then()

    with sharing() as offer:
        offer(job)
        offer(job)


def once_the_caller_is_idle(job):
    while not _partner.get().is_idle:
        time.sleep(0.001)
    job()


@pytest.mark.parametrize("offering", ["caller", "side"])
def test_an_idle_thread_takes_what_the_other_offers_and_passes_on_its_error(offering):
    torch.set_num_threads(2)

    def share(then):
        job = partial(meet_in_two_offers, then)
        with side_thread() as start:
            job() if offering == "caller" else start(partial(once_the_caller_is_idle, job))

    taken = []
    share(lambda: taken.append(1))
    assert taken == [1]
    with pytest.raises(ZeroDivisionError):
        share(lambda: 1 / 0)
    assert torch.get_num_threads() == 2


def test_nothing_waits_for_a_busy_thread():
    torch.set_num_threads(2)
    release, seen = threading.Event(), []
    with side_thread() as start:
        start(partial(release.wait, 60))
        with sharing() as offer:
            offer(lambda: seen.append(surroundings()))
        release.set()
    assert seen == [(True, 1, False)]
