"""The lines under every view: phase, warnings, checkpoint, bottleneck and other messages."""

from dataclasses import dataclass
from itertools import zip_longest

from rich.style import Style

from footfall_console.panel.board import Board, Kind
from footfall_console.panel.cards import Card, inner_width
from footfall_console.panel.lines import Line, shorten, span, wrap
from footfall_console.panel.styles import ACCENT, CAUTION, FAINT, GOOD, HEADING
from footfall_console.text import printable

_LABEL_WIDTH = 11
_RECENT_MESSAGES = 8


@dataclass(frozen=True)
class _Entry:
    label: str
    style: Style
    text: str
    essential: bool = False
    keep_end: bool = False  # a path, or the innermost of several phases

    def lines(self, width: int, limit: int) -> list[Line]:
        room = width - _LABEL_WIDTH
        parts = wrap(self.text, room)
        if len(parts) > limit and self.keep_end:
            parts = [shorten(self.text, room, keep_end=True)]
        elif len(parts) > limit:
            parts = [*parts[: limit - 1], shorten(" ".join(parts[limit - 1 :]), room)]
        return [
            span(label.ljust(_LABEL_WIDTH), self.style) + span(part)
            for label, part in zip_longest([self.label], parts, fillvalue="")
        ]


class Status:
    """The status entries, which compete for rows: the essential first, then the latest."""

    def __init__(self, board: Board, width: int, *, bottleneck_matters: bool) -> None:
        self._width = inner_width(width)
        warnings = [message for message in board.messages if message.kind is Kind.WARNING]
        self._fixed = []
        stats = board.stats
        if board.phase:
            self._fixed.append(_Entry("now", HEADING, board.phase, essential=True, keep_end=True))
        if stats and stats.bottleneck:
            text = printable(stats.bottleneck)
            self._fixed.append(_Entry("bottleneck", ACCENT, text, essential=bottleneck_matters))
        if stats and stats.checkpoint:
            text, essential = printable(stats.checkpoint), not bottleneck_matters
            self._fixed.append(_Entry("checkpoint", GOOD, text, essential, keep_end=True))
        outputs = [message for message in board.messages if message.kind is Kind.OUTPUT]
        latest = warnings[-1:] + ([] if bottleneck_matters else outputs[-1:])
        self._messages = []
        for message, repeats in board.messages.items():
            text = message.text if repeats == 1 else f"({repeats}x) {message.text}"
            style = CAUTION if message.kind is Kind.WARNING else FAINT
            self._messages.append(_Entry(message.kind.name.lower(), style, text, message in latest))

    def essential_height(self) -> int:
        """Lines that the views should leave free, the border included."""
        essential = [entry for entry in self._fixed + self._messages if entry.essential]
        # The bottleneck's remedy comes at the end of its sentence, so it may take two lines.
        rows = sum(
            len(e.lines(self._width, 2)) if e.label == "bottleneck" else 1 for e in essential
        )
        return rows and rows + 1

    def card(self, height: int, *, every_message: bool = False) -> Card:
        """The status card, in at most `height` lines, the border included."""
        newest_first = self._messages[::-1]
        if not every_message:
            newest_first.sort(key=lambda e: (not e.essential, e.label != "warning"))
            del newest_first[_RECENT_MESSAGES:]
        ranked = sorted(self._fixed + newest_first, key=lambda entry: not entry.essential)
        room = height - 1
        granted: dict[_Entry, list[Line]] = {}
        for essential in (True, False):
            tier = [entry for entry in ranked if entry.essential == essential][: max(0, room)]
            room -= len(tier)
            for entry in tier:
                limit = 1 + (room if every_message else min(room, 2))
                granted[entry] = entry.lines(self._width, limit)
                room -= len(granted[entry]) - 1
        order = self._messages + self._fixed[::-1]
        lines = [line for entry in order for line in granted.get(entry, ())]
        hidden = sum(e.label == "warning" and e not in granted for e in self._messages)
        aside = f"+{hidden} more warning{'s' * (hidden > 1)}" if hidden else ""
        return Card("Messages" if every_message else "", self._width, lines, aside)
