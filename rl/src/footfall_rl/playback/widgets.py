"""Arrows, notes and live plots in the browser viewer."""

import colorsys
import html
import itertools
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_WINDOW_S = 4.0
_HEIGHT = 190  # in pixels
_GOLDEN_ANGLE = 0.382  # in turns. Hues this far apart stay distinct, however many there are.

# A chart that gets its width together with new data has no time axis until one of its scales
# changes. So each has an unseen last line, on a scale of its own, whose value changes every time.
_NUDGE = {"label": " ", "scale": "nudge", "width": 0, "points": {"show": False}}


class Arrows:
    """A set of arrows of one colour. `radius` is the shaft's, in m."""

    def __init__(self, scene: Any, name: str, rgb: tuple[int, int, int], radius: float) -> None:
        self.handle = scene.add_arrows(
            name,
            np.array([[(0.0, 0.0, 0.0), (0.0, 0.0, 1.0)]]),
            rgb,
            shaft_radius=radius,
            head_radius=2.2 * radius,
            head_length=4 * radius,
            visible=False,
        )
        self._shortest = 4 * radius

    def show(self, starts: ArrayLike, vectors: ArrayLike) -> None:
        """Draw these arrows, but for any that are shorter than their own heads."""
        starts, vectors = np.broadcast_arrays(starts, vectors)
        points = np.stack([starts, starts + vectors], axis=1, dtype=np.float32)
        points = points[np.linalg.norm(vectors, axis=1) > self._shortest]
        if len(points):
            self.handle.points = points
        self.handle.visible = bool(len(points))

    def hide(self) -> None:
        self.handle.visible = False


class Note:
    """A line of small print. The browser shows it as text, whatever it holds."""

    def __init__(self, gui: Any, text: str = "") -> None:
        self._handle = gui.add_html("")
        self.show(text)

    def show(self, text: str) -> None:
        """Replace the text. An empty note takes no room."""
        style = "margin: 0 0.75em 0.5em; font-size: 0.75em; overflow-wrap: anywhere"
        self._handle.content = f'<p style="{style}">{html.escape(text)}</p>' if text else ""


class LivePlot:
    """The last few seconds of some named values. A text box chooses among them."""

    def __init__(self, gui: Any, names: Sequence[str], step_s: float) -> None:
        self._names, self._shown = names, list(range(len(names)))
        self._samples: deque[NDArray[np.float64]] = deque(maxlen=max(2, round(_WINDOW_S / step_s)))
        self._drawn: tuple[float, list[int]] | None = None
        self._nudges = itertools.cycle((1.0, 10.0, 100.0))
        hint = "Parts of names, separated by spaces"
        self.filter = gui.add_text("filter", "", hint=hint, visible=bool(names))
        self._unmatched = Note(gui)
        self.chart = gui.add_uplot(
            tuple(np.empty((len(names) + 2, 0))),
            self._series(),
            # Times count back from now, on a fixed axis. viser would carry a moving axis over to a
            # rebuilt chart as if it were the user's zoom, and so lose the lines.
            scales={"x": {"time": False, "range": (-_WINDOW_S, 0.0)}},
            axes=({"size": 36}, {"size": 44}),
            legend={"live": False},
            height=_HEIGHT,
            padding=(10, 12, 0, 0),
            visible=bool(names),
        )

    def add(self, time_s: float, values: NDArray[np.float32]) -> None:
        self._samples.append(np.r_[time_s, values.astype(np.float64)])

    def draw(self) -> None:
        shown = self._apply_filter()
        if not shown or not self._samples or self._drawn == (self._samples[-1][0], shown):
            return
        self._drawn = (self._samples[-1][0], shown)
        if shown != self._shown:
            self._shown = shown
            self.chart.series = self._series()
        times, *values = np.array(self._samples).T.copy()
        nudge = np.full_like(times, next(self._nudges))
        self.chart.data = (times - times[-1], *(values[i] for i in shown), nudge)

    def _apply_filter(self) -> list[int]:
        """Return the lines that match, or all if none does, and report words that match nothing."""
        matches = {
            word: {i for i, name in enumerate(self._names) if word.lower() in name.lower()}
            for word in self.filter.value.split()
        }
        unmatched = " or ".join(f'"{word}"' for word, lines in matches.items() if not lines)
        names = ", ".join(self._names)
        self._unmatched.show(unmatched and f"No name contains {unmatched}. The names: {names}.")
        return sorted(set().union(*matches.values()) or range(len(self._names)))

    def _series(self) -> tuple[dict[str, Any], ...]:
        lines = ({"label": self._names[i], "stroke": _colour(i), "width": 1.5} for i in self._shown)
        return ({"label": "time (s)"}, *lines, _NUDGE)


def _colour(index: int) -> str:
    rgb = colorsys.hsv_to_rgb((0.6 + index * _GOLDEN_ANGLE) % 1, 0.8, (0.85, 0.6)[index // 3 % 2])
    return "#" + bytes(round(255 * part) for part in rgb).hex()
