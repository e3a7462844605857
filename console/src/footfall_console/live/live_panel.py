"""The display for terminals: a thread that keeps the panel drawn."""

import os
import queue
import re
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from rich.color import ColorSystem

from footfall_console.live.journal import Journal
from footfall_console.live.python_warnings import route_warnings
from footfall_console.live.signals import around_default_action
from footfall_console.live.terminal import RELEASE_SCREEN, Terminal
from footfall_console.live.watchdog import Watchdog
from footfall_console.panel.board import Board, Kind, Message
from footfall_console.panel.frame import View, draw_frame
from footfall_console.phases import Phases, ShowProgress
from footfall_console.plain_log import PlainLog, warning_text
from footfall_console.stats import RunTitle, Stats
from footfall_console.system import HealthSampler
from footfall_console.text import printable, printable_lines

_POLL_S = 0.2
_REDRAW_S = 0.9  # for phase clocks and stray output; snapshots, keys and resizes draw at once
_HEALTH_S = 2.0
_FUNCTION_KEY = re.compile(r"\x1b[\[O][0-?]*[@-~]")  # these contain digits too


class LivePanel:
    """The live display. Its methods only queue updates, so a signal handler may call them."""

    def __init__(self, title: RunTitle) -> None:
        self._board = Board(title)
        self._inbox: queue.SimpleQueue[Stats | Message] = queue.SimpleQueue()
        self._phases = Phases()
        self._log = PlainLog(lambda line: self._journal.add(line))  # which `shown_on` opens
        self._view = View.OVERVIEW
        self._colours = None if os.environ.get("NO_COLOR") else ColorSystem.STANDARD
        self._screen_lock = threading.RLock()
        self._cleanup = ExitStack()
        self._closing = False
        self._broken = False
        self._sampler: HealthSampler | None = None
        self._health_due = self._redraw_due = 0.0
        self._drawn: object = None
        self._stale = False

    @contextmanager
    def phase(self, text: str) -> Iterator[ShowProgress]:
        if not self._terminal.is_taken:
            self._journal.add(f"{printable(text)} ...")
        with self._phases.track(text, self.note) as show_progress:
            self._redraw_due = 0.0
            yield show_progress

    def update(self, stats: Stats) -> None:
        self._inbox.put(stats)

    def note(self, text: str) -> None:
        self._journal.add(printable_lines(text))
        self._inbox.put(Message(Kind.NOTE, text))

    def warn(self, text: str) -> None:
        self._journal.add(warning_text(text))
        self._inbox.put(Message(Kind.WARNING, text))

    @contextmanager
    def shown_on(self, stream: TextIO) -> Iterator["LivePanel"]:
        """Take over the terminal. Each step registers its clean-up first, in case it fails."""
        with self._cleanup as cleanup:
            # SIGQUIT is left to the watchdog: a Python handler could not end a hung C call.
            around_default_action("SIGTERM", self._closed, cleanup)
            around_default_action("SIGHUP", self._closed, cleanup)
            self._terminal = terminal = Terminal(stream.fileno(), cleanup)
            self._journal = journal = Journal(cleanup)
            self._watchdog = Watchdog(terminal.file, journal.unprinted, RELEASE_SCREEN, cleanup)
            cleanup.callback(self._leave_last_frame)
            around_default_action("SIGTSTP", self._suspended, cleanup)
            captured = [descriptor for descriptor in (1, 2) if terminal.is_behind(descriptor)]
            stream.flush()
            journal.capture(captured, cleanup)
            route_warnings(self.warn, captured, cleanup)
            self._refresh()
            thread = threading.Thread(target=self._run, name="footfall-panel", daemon=True)
            cleanup.callback(self._stop, thread)
            thread.start()
            yield self

    def _run(self) -> None:
        while not self._closing:
            try:
                key_is_ready = self._terminal.wait_for_key(_POLL_S)
                self._sample_health()
                with self._screen_lock:
                    if self._closing:
                        break
                    keys = self._read_keys() if key_is_ready else ""
                    self._refresh()
                if key_is_ready and not keys:  # a terminal that has hung up is always ready
                    time.sleep(_POLL_S)
            except Exception:
                self._fall_back_to_log()
                time.sleep(_POLL_S)
        if self._sampler is not None:
            self._sampler.close()

    def _stop(self, thread: threading.Thread) -> None:
        self._closing = True
        if thread.is_alive():
            thread.join(timeout=2.0)  # a GPU driver may hang

    def _sample_health(self) -> None:
        if self._terminal.is_taken and time.monotonic() >= self._health_due:
            self._health_due = time.monotonic() + _HEALTH_S
            self._sampler = self._sampler or HealthSampler()
            self._board.health = self._sampler.sample()

    def _read_keys(self) -> str:
        if not (self._terminal.is_taken and self._terminal.in_foreground()):
            return ""
        keys = self._terminal.read_keys()
        views = {view.value: view for view in View}
        for key in _FUNCTION_KEY.sub("", keys):
            self._view = views.get(key, self._view)
        return keys

    def _refresh(self) -> None:
        """Draw if something has changed. In the background, print the plain log instead."""
        terminal = self._terminal
        if self._broken or not terminal.in_foreground():
            self._release()
            self._drain_updates()
            self._journal.print_to(terminal.write)
            return
        if not terminal.is_taken:
            terminal.take()
            self._watchdog.taken(terminal.saved_modes)
            self._drawn = None
        self._drain_updates()
        width, height = terminal.size()
        wanted = (self._view, width, height)
        if wanted != self._drawn or (self._stale and time.monotonic() >= self._redraw_due):
            self._drawn, self._stale = wanted, False
            self._redraw_due = time.monotonic() + _REDRAW_S
            terminal.draw(self._rows(width, height, keys=terminal.keyboard is not None), height)

    def _drain_updates(self) -> None:
        board = self._board
        for line in self._journal.new_output()[-50:]:
            board.post(Kind.OUTPUT, line)
            self._stale = True
        for _ in range(self._inbox.qsize()):
            news = self._inbox.get()
            if isinstance(news, Stats):
                self._drawn = None
                board.record(news)
                if not self._terminal.is_taken:
                    self._log.update(news)
            else:
                board.post(news.kind, news.text)
                self._stale, self._redraw_due = True, 0.0
        phase = self._phases.describe()
        self._stale |= phase != board.phase
        board.phase = phase

    def _rows(self, width: int, height: int, *, keys: bool) -> list[str]:
        return [
            "".join(
                style.render(text, color_system=self._colours) if style else text
                for text, style, _ in line
            )
            for line in draw_frame(self._board, self._view, width, height, keys=keys)
        ]

    def _release(self) -> None:
        if self._terminal.is_taken:
            self._terminal.release()
            self._watchdog.released()

    def _fall_back_to_log(self) -> None:
        if not self._broken:
            self._broken = True
            self.warn(f"the panel failed, so a plain log follows\n{traceback.format_exc()}")

    def _leave_last_frame(self) -> None:
        with self._screen_lock:
            terminal = self._terminal
            rows: list[str] = []
            try:
                self._drain_updates()
                if self._broken or not terminal.is_taken:
                    self._log.log_detail()
                elif self._board.stats is not None:
                    width, height = terminal.size()
                    rows = self._rows(width, max(1, height - 1), keys=False)  # one for the prompt
            except Exception:
                self._fall_back_to_log()
            finally:
                self._release()
            self._journal.print_to(terminal.write, end_line=True)
            terminal.write("".join(f"{row}\n" for row in rows))

    @contextmanager
    def _closed(self) -> Iterator[None]:
        try:
            self._cleanup.close()
        finally:
            yield

    @contextmanager
    def _suspended(self) -> Iterator[None]:
        """Release the screen for Ctrl-Z. The thread takes it again once in the foreground."""
        with self._screen_lock:
            self._release()
            yield
