"""Routing `warnings` and `logging` to the panel."""

import logging
import warnings
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO


def route_warnings(
    warn: Callable[[str], None], captured: Collection[int], cleanup: ExitStack
) -> None:
    """Send warnings and log records to `warn`. Text on `captured` reaches the panel anyway."""
    original = warnings.showwarning

    def show(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        warn(f"{message} ({category.__name__}, {Path(filename).name}:{lineno})")
        if 2 not in captured or file is not None:
            original(message, category, filename, lineno, file, line)

    cleanup.callback(setattr, warnings, "showwarning", original)
    warnings.showwarning = show
    handler = _Handler(warn, captured)
    cleanup.callback(logging.root.removeHandler, handler)
    logging.root.addHandler(handler)


class _Handler(logging.Handler):
    def __init__(self, warn: Callable[[str], None], captured: Collection[int]) -> None:
        super().__init__(logging.WARNING)
        self.setFormatter(logging.Formatter("%(name)s: %(message)s"))
        self._warn = warn
        self._captured = captured

    def emit(self, record: logging.LogRecord) -> None:
        others = self._other_handlers(record)
        if not any(map(self._is_captured, others)):
            try:
                self._warn(self.format(record))
            except Exception:
                self.handleError(record)
        # A redirected stderr must still get the records that it would get without this handler.
        if not others and 2 not in self._captured and logging.lastResort:
            logging.lastResort.handle(record)

    def _other_handlers(self, record: logging.LogRecord) -> list[logging.Handler]:
        handlers = []
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger is not None:
            handlers += [h for h in logger.handlers if h is not self and h.level <= record.levelno]
            logger = logger.parent
        return handlers

    def _is_captured(self, handler: logging.Handler) -> bool:
        with suppress(AttributeError, OSError, ValueError):
            if isinstance(handler, logging.StreamHandler):
                return handler.stream.fileno() in self._captured
        return False
