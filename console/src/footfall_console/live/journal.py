"""The output written while the panel holds the screen, kept to be printed afterwards."""

import ctypes
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

# Marks the display's own entries, which are on the panel already. It is never printed.
_OWN = b"\0"
_TAIL_BYTES = 8192
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class Journal:
    """Captured output, in a file: on a pipe, a writer that holds the GIL could block."""

    def __init__(self, cleanup: ExitStack) -> None:
        descriptor, name = tempfile.mkstemp(prefix="footfall-")
        os.close(descriptor)
        path = Path(name)
        cleanup.callback(_remove, path)
        self._writer = cleanup.enter_context(path.open("ab", buffering=0))
        self._tail = cleanup.enter_context(path.open("rb", buffering=0))
        self.unprinted = cleanup.enter_context(path.open("rb", buffering=0))
        self._partial_line = b""
        _remove(path)  # at once where the system allows it, so that a crash leaves nothing

    def capture(self, descriptors: Iterable[int], cleanup: ExitStack) -> None:
        """Divert standard output (1) or error (2), for C libraries and new children too."""
        _flush_streams()
        for descriptor in descriptors:
            if sys.platform == "win32":
                # Python's console streams cannot follow their descriptor to a file.
                stream = io.TextIOWrapper(self._writer, "utf-8", "replace", write_through=True)
                cleanup.callback(stream.detach)
                redirect = redirect_stdout if descriptor == 1 else redirect_stderr
                cleanup.enter_context(redirect(stream))
                continue
            original = os.dup(descriptor)
            cleanup.callback(os.close, original)
            cleanup.callback(os.dup2, original, descriptor)
            os.dup2(self._writer.fileno(), descriptor)
            if descriptor == 1:
                _keep_line_buffering(cleanup)
        cleanup.callback(_flush_streams)

    def add(self, text: str) -> None:
        with suppress(OSError):  # a full disk
            lines = text.encode(errors="backslashreplace").split(b"\n")
            self._writer.write(b"".join(_OWN + line + b"\n" for line in lines))

    def new_output(self) -> list[str]:
        """The lines captured since the last call. If there are very many, only the last ones."""
        position, end = self._tail.tell(), os.fstat(self._tail.fileno()).st_size
        if end == position:
            return []
        start = self._tail.seek(max(position, end - _TAIL_BYTES))
        data = self._tail.read(end - start) or b""
        data = self._partial_line + data if start == position else data.partition(b"\n")[2]
        *lines, partial = re.split(rb"[\r\n]", data)
        self._partial_line = partial[:_TAIL_BYTES]
        texts = (line.partition(_OWN)[0].decode(errors="replace") for line in lines)
        plain = (_ESCAPE_SEQUENCE.sub("", text).expandtabs().rstrip() for text in texts)
        return [text for text in plain if text]

    def print_to(self, write: Callable[[bytes], None], *, end_line: bool = False) -> None:
        """Pass on whatever has not been printed yet."""
        # A child may still be writing, so stop at the present end.
        left = os.fstat(self.unprinted.fileno()).st_size - self.unprinted.tell()
        chunk = b"\n"
        while left > 0 and (chunk := self.unprinted.read(min(left, 65536)) or b""):
            left -= len(chunk)
            write(chunk.replace(_OWN, b""))
        if end_line and not chunk.endswith(b"\n"):
            write(b"\n")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        # RuntimeError: a signal handler has interrupted a write to this very stream.
        with suppress(AttributeError, OSError, RuntimeError, ValueError):
            stream.flush()


def _keep_line_buffering(cleanup: ExitStack) -> None:
    """Keep C's stdout and Python children from buffering in blocks, as they would on a file."""
    if "PYTHONUNBUFFERED" not in os.environ:
        cleanup.callback(os.environ.pop, "PYTHONUNBUFFERED", None)
        os.environ["PYTHONUNBUFFERED"] = "1"
    with suppress(AttributeError, OSError, ValueError):
        libc = ctypes.CDLL(None)
        stdout = ctypes.c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
        line_buffered = 1
        libc.setvbuf(stdout, None, line_buffered, ctypes.c_size_t(0))
        cleanup.callback(libc.fflush, stdout)
