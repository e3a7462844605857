import contextlib
import os
import runpy
import select
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from types import SimpleNamespace

import pyte
import pytest

TESTS = Path(__file__).parent
PATIENCE_S = 20

# Programs wait for the test through files, since the panel owns the keyboard.
PRELUDE = """
import ctypes, logging, os, signal, subprocess, sys, time, warnings
from footfall_console.display import open_display
from sample_run import ASYNC, TITLE, snapshot

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""


@pytest.fixture(scope="session")
def sample():
    return SimpleNamespace(**runpy.run_path(str(TESTS / "sample_run.py")))


@pytest.fixture
def program(tmp_path):
    """Write a program that uses a display; return its command and how to start it."""

    def write(source, **variables):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        unwanted = ("NO_COLOR", "PYTHONUNBUFFERED", "PYTHONIOENCODING", "PYTHONWARNINGS")
        env = {name: value for name, value in os.environ.items() if name not in unwanted}
        env |= {"TERM": "xterm-256color", "PYTHONUTF8": "1", "PYTHONPATH": str(TESTS), **variables}
        return [sys.executable, "program.py"], {"env": env, "cwd": tmp_path}

    return write


class PseudoTerminal:
    """A real process on a real pseudo-terminal, with an emulator showing what a user sees."""

    def __init__(self, command, options, size):
        import fcntl
        import termios

        self._termios = termios
        self._folder = options["cwd"]
        self._master, self._slave = os.openpty()
        self.screen = pyte.Screen(*size)
        self._emulator = pyte.ByteStream(self.screen)
        self.raw = b""
        self.resize(*size)
        self.initial_modes = self.modes()

        def become_controlling():
            fcntl.ioctl(1, termios.TIOCSCTTY, 0)
            for name in ("SIGINT", "SIGQUIT", "SIGHUP", "SIGTSTP"):
                signal.signal(getattr(signal, name), signal.SIG_DFL)

        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
        self.process = subprocess.Popen(
            command, start_new_session=True, preexec_fn=become_controlling, **streams | options
        )

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def modes(self):
        return self._termios.tcgetattr(self._slave)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._termios.tcsetwinsize(self._master, (rows, columns))

    def allow(self, name):
        (self._folder / name).touch()

    def has(self, name):
        return (self._folder / name).exists()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting, with on screen:\n{self.text}"
            self._read()

    def see(self, *texts):
        self.until(lambda: all(text in self.text for text in texts))

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        while self._read():
            pass
        return self.process.returncode

    def is_restored(self):
        left_alternate_screen = self.raw.rfind(b"\x1b[?1049l") >= self.raw.rfind(b"\x1b[?1049h")
        cursor_shows = not self.screen.cursor.hidden
        return self.modes() == self.initial_modes and cursor_shows and left_alternate_screen

    def close(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def _read(self):
        data = b""
        while select.select([self._master], [], [], 0.02)[0] and len(data) < 65536:
            data += os.read(self._master, 65536)
        self.raw += data
        self._emulator.feed(data)
        return data


@pytest.fixture
def on_terminal(program):
    pytest.importorskip("termios")
    with contextlib.ExitStack() as cleanup:

        def start(source, *, size=(80, 24), shell=None, env=None, **streams):
            command, options = program(source, **env or {})
            terminal = PseudoTerminal(shell or command, options | streams, size)
            cleanup.callback(terminal.close)
            return terminal

        yield start
