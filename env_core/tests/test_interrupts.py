import multiprocessing
import os
import signal
import time

import pytest

from footfall_env_core.system.interrupts import start_shielded

SPAWNER = multiprocessing.get_context("spawn")


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


class Interrupting:
    """Pickled in the middle of `start`, and a number in the child."""

    def __reduce__(self):
        os.kill(os.getpid(), signal.SIGINT)
        return float, (60,)


def test_a_child_cannot_be_interrupted_while_it_imports():
    start_shielded(process := SPAWNER.Process(target=time.sleep, args=(0,)))
    os.kill(process.pid, signal.SIGINT)
    process.join()
    assert process.exitcode == 0


def test_an_interrupt_during_the_start_arrives_afterwards_and_leaves_no_child():
    process = SPAWNER.Process(target=time.sleep, args=(Interrupting(),))
    with pytest.raises(KeyboardInterrupt):
        start_shielded(process)
    assert process.exitcode == -signal.SIGKILL
