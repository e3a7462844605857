"""Writes scalars for TensorBoard."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    """Writes events synchronously. The thread of TensorBoard's own writer dies on a full disk."""

    def __init__(self, find_folder: Callable[[], Path | None], first_step: int) -> None:
        """The folder is found at each write, since a live run's may move. None skips a write."""
        self._find_folder = find_folder
        self._name = f"events.out.tfevents.{time.time_ns() // 1000}.{os.getpid()}"
        self._has_warned = False
        self._append(file_version="brain.Event:2")
        # Hides whatever an earlier launch logged beyond the checkpoint that this one resumes.
        self._append(step=first_step + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._append(step=step, summary=Summary(value=values))

    def _append(self, **fields: Any) -> None:
        record = Event(wall_time=time.time(), **fields).SerializeToString()
        if (folder := self._find_folder()) is None:
            return
        path = folder / self._name
        try:
            with path.open("ab") as file:
                RecordWriter(file).write(record)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(f"cannot write to {path}: {error.strerror}.", stacklevel=2)
