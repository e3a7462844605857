"""Keeps engines' start-up chatter away from the terminal and from `--json` output."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def captured_output() -> Iterator[None]:
    """Hold back what is written to the standard streams, and show it only with an exception.

    A progress display that draws from another thread is held back too, so keep the block short.
    """
    _flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as log:
        try:
            for stream in saved:
                os.dup2(log.fileno(), stream)
            yield
        except Exception as error:
            _flush()
            log.seek(0)
            error.add_note(log.read().decode(errors="replace"))
            raise
        finally:
            _flush()
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
