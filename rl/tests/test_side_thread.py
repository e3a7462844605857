import threading
from functools import partial

import pytest
import torch

from footfall_rl.nn.side_thread import side_thread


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
