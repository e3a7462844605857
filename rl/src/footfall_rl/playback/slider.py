"""A slider with a box to type its value into."""

import math
from typing import Any

# viser's own box turns "-0" into "0", so "-0.5" loses its sign, and it sends values beyond the
# slider's limits. This hides it, and keeps the room that it left for the limits' labels.
_STYLE = """<style>
.mantine-Slider-root + .mantine-NumberInput-root { display: none }
.mantine-Slider-root:has(+ .mantine-NumberInput-root) { margin-bottom: 0.6em }
</style>"""


class Slider:
    """A number that the user drags or types. What is typed applies at once, within the limits."""

    def __init__(
        self, gui: Any, label: str, low: float, high: float, step: float, start: float
    ) -> None:
        self._low, self._high = low, high
        self._value = self._clamp(start)
        gui.add_html(_STYLE)
        self.box = gui.add_text(label, _as_text(self._value))
        self._track = gui.add_slider("", low, high, step, self._value)
        self.box.on_update(self._on_typed)
        self._track.on_update(self._on_dragged)

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, value: float) -> None:
        self._value = self._track.value = value
        self.box.value = _as_text(value)

    # viser runs coroutines in the order of the keystrokes, and plain functions in a thread pool.
    async def _on_typed(self, event: Any) -> None:
        if event.client is None or (typed := _as_number(self.box.value)) is None:
            return
        self._value = self._track.value = self._clamp(typed)
        # A number between zero and the range is left in the box: it may be the "0" of "0.5".
        if not min(self._low, 0) <= typed <= max(self._high, 0):
            self.box.value = _as_text(self._value)

    async def _on_dragged(self, event: Any) -> None:
        if event.client is not None:
            self.value = self._clamp(self._track.value)

    def _clamp(self, value: float) -> float:
        return float(min(max(value, self._low), self._high))


def _as_text(value: float) -> str:
    return f"{round(value, 3):g}"


def _as_number(text: str) -> float | None:
    """Parse `text`, or return None if it is not (yet) a number."""
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else number
