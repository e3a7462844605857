"""The display for pipes and files: a periodic log in plain text."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from footfall_console.formatting import count, duration, number, percent, timing_lines
from footfall_console.phases import Phases, ShowProgress
from footfall_console.stats import RunTitle, Stats
from footfall_console.text import printable, printable_lines

PROGRESS_PERIOD_S = 10.0
DETAIL_PERIOD_S = 120.0
HEARTBEAT_PERIOD_S = 10.0


class PlainLog:
    """Writes a progress line every few seconds, and every metric now and then."""

    def __init__(
        self, write: Callable[[str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._write = write
        self._clock = clock
        self._phases = Phases(clock)
        self._latest: Stats | None = None
        self._logged: Stats | None = None
        self._detailed: Stats | None = None
        self._checkpoint: str | None = None
        self._progress_due = self._heartbeat_due = clock()
        self._detail_due = clock() + DETAIL_PERIOD_S

    @contextmanager
    def phase(self, text: str) -> Iterator[ShowProgress]:
        self._log_progress()  # so that the end of training precedes its evaluation
        self._write(f"{printable(text)} ...")
        self._heartbeat_due = self._clock() + HEARTBEAT_PERIOD_S
        with self._phases.track(text, self._write) as show_progress:
            yield show_progress

    def update(self, stats: Stats) -> None:
        self._latest = stats
        if self._clock() >= self._progress_due:
            self._log_progress()
        if self._clock() >= self._detail_due:
            self.log_detail()
        if stats.checkpoint not in (None, self._checkpoint):
            self._checkpoint = stats.checkpoint
            self.note(f"checkpoint: {stats.checkpoint}")

    def note(self, text: str) -> None:
        self._write(printable_lines(text))

    def warn(self, text: str) -> None:
        self._write(warning_text(text))

    def heartbeat(self) -> None:
        """Say now and then that a phase goes on. Another thread calls this."""
        if self._clock() >= self._heartbeat_due and (phases := self._phases.describe()):
            self._heartbeat_due = self._clock() + HEARTBEAT_PERIOD_S
            self._write(f"still at it: {phases}")

    def _log_progress(self) -> None:
        if self._latest is not None and self._latest is not self._logged:
            self._logged = self._latest
            self._progress_due = self._clock() + PROGRESS_PERIOD_S
            self._write(_progress_line(self._latest))

    def log_detail(self) -> None:
        """Write every metric of the latest snapshot, unless that has been done."""
        self._log_progress()
        if self._latest is not None and self._latest is not self._detailed:
            self._detailed = self._latest
            self._detail_due = self._clock() + DETAIL_PERIOD_S
            for line in _detail_lines(self._latest):
                self._write(f"  {printable(line)}")


@contextmanager
def open_plain_log(title: RunTitle | None, stream: TextIO) -> Iterator[PlainLog]:
    log = PlainLog(lambda line: write_line(stream, line))
    if title is not None:
        log.note(f"footfall: {title.task} | {title.algorithm} | {title.backend}")
    closing = threading.Event()

    def beat() -> None:
        while not closing.wait(HEARTBEAT_PERIOD_S / 10):
            log.heartbeat()

    thread = threading.Thread(target=beat, name="footfall-log", daemon=True)
    thread.start()
    try:
        yield log
    finally:
        closing.set()
        thread.join()
        log.log_detail()


def warning_text(text: str) -> str:
    return f"warning: {printable_lines(text)}"


def write_line(stream: TextIO, line: str) -> None:
    """Write and flush. A broken pipe is ignored, so that the run can still checkpoint."""
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except BrokenPipeError:
        # What stays buffered would otherwise fail again at exit.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
    except OSError:
        pass
    except RuntimeError:
        # A signal handler interrupted a write to this stream, whose buffer is not re-entrant.
        with suppress(OSError):
            os.write(stream.fileno(), f"{line}\n".encode(encoding, "backslashreplace"))


def _progress_line(stats: Stats) -> str:
    steps = f"steps {stats.env_steps:,}"
    if stats.total_steps is not None:
        steps += f"/{stats.total_steps:,}"
    if stats.progress is not None:
        steps += f" ({percent(stats.progress)})"
    return (
        f"[{duration(stats.elapsed_s):>7}] {steps} | {count(stats.env_steps_per_s)} steps/s | "
        f"return {number(stats.episode_return)} | length {number(stats.episode_length)} | "
        f"ETA {duration(stats.eta_s)}"
    )


def _detail_lines(stats: Stats) -> Iterator[str]:
    groups = {
        "training": stats.training,
        "rewards": stats.rewards,
        "gradient shares": stats.gradient_shares,
        "environment": stats.environment,
        "scores": stats.scores,
    }
    for group, metrics in groups.items():
        if metrics:
            yield f"{group}: " + " ".join(f"{k}={number(v)}" for k, v in metrics.items())
    for root in stats.timings:
        yield from timing_lines(root)
    for name, value in stats.diagnostics.items():
        yield f"{name}: {value}"
    if stats.bottleneck:
        yield f"bottleneck: {stats.bottleneck}"
