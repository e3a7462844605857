"""Starts a child process so that Ctrl-C cannot catch it half-way."""

import signal
import threading
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess


def start_shielded(process: BaseProcess) -> None:
    """The child is born with SIGINT blocked. Ours is put off until the child can be stopped."""
    is_main = threading.current_thread() is threading.main_thread()
    if not hasattr(signal, "pthread_sigmask") or not is_main:
        process.start()
        return
    resource_tracker.ensure_running()  # Starting it later would lift the block.
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    try:
        for number in caught:
            signal.raise_signal(number)
    except BaseException:
        process.kill()
        process.join()
        raise
