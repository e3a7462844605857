"""Cards, and the one set of borders that they share to save rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from footfall_console.panel.lines import Line, fit, shorten, span, width_of
from footfall_console.panel.styles import BORDER, FAINT, HEADING


@dataclass(frozen=True)
class Card:
    title: str
    width: int  # of its lines
    lines: Sequence[Line]
    aside: str = ""  # set into the top border, flush with the lines' right edge


Band = Sequence[Card]  # side by side

_JOINTS = {(True, True): "┼", (True, False): "┴", (False, True): "┬"}


def inner_width(width: int) -> int:
    """What borders and padding leave to a card that has its band to itself."""
    return width - 4


def card_widths(width: int, cards: int) -> list[int]:
    """Even shares of what borders and padding leave to the cards of a band."""
    return split_evenly(width - 3 * cards - 1, cards)


def split_evenly(total: int, parts: int) -> list[int]:
    return [total // parts + (index < total % parts) for index in range(parts)]


def band_height(band: Band) -> int:
    return 1 + max(len(card.lines) for card in band)


def draw_bands(bands: Sequence[Band], width: int) -> list[Line]:
    lines = []
    above: Band = ()
    for band in bands:
        lines.append(_headed(_rule(above, band, width), band))
        for row in zip_longest(*(card.lines for card in band)):
            line = span("│ ", BORDER)
            for card, content in zip(band, row, strict=True):
                line += fit(content or [], card.width)
                line += span(" │" if card is band[-1] else " │ ", BORDER)
            lines.append(line)
        above = band
    return [*lines, span(_rule(above, (), width), BORDER)]


def _edges(band: Band) -> list[int]:
    return list(accumulate((card.width + 3 for card in band), initial=0))


def _rule(above: Band, below: Band, width: int) -> str:
    left, right = "╭╮" if not above else "├┤" if below else "╰╯"
    rule = [left, *"─" * (width - 2), right]
    up, down = _edges(above)[1:-1], _edges(below)[1:-1]
    for column in up + down:
        rule[column] = _JOINTS[column in up, column in down]
    return "".join(rule)


def _headed(rule: str, band: Band) -> Line:
    line = span(rule[0], BORDER)
    for card, edge in zip(band, _edges(band), strict=False):
        end = edge + card.width + 3
        aside = span(f" {card.aside} ", FAINT) if card.aside else []
        if width_of(aside) + 8 > card.width:
            aside = []
        room = card.width - width_of(aside)
        title = span(f" {shorten(card.title, room)} ", HEADING) if card.title else []
        line += title + span(rule[edge + 1 + width_of(title) : end - width_of(aside)], BORDER)
        line += aside + span(rule[end], BORDER)
    return line
