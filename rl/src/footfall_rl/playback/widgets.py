"""Arrows and live plots in the browser viewer."""

import colorsys
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_WINDOW_S = 4.0
_HEIGHT = 190  # in pixels
_GOLDEN_ANGLE = 0.382  # in turns. Hues this far apart stay distinct, however many there are.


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


class LivePlot:
    """The last few seconds of some named values. A text box chooses among them."""

    def __init__(self, gui: Any, names: Sequence[str], step_s: float) -> None:
        self._names, self._shown = names, list(range(len(names)))
        self._samples: deque[NDArray[np.float64]] = deque(maxlen=max(2, round(_WINDOW_S / step_s)))
        self._drawn: tuple[float, list[int]] | None = None
        self.filter = gui.add_text("filter", "", hint="Parts of names, separated by spaces")
        self.chart = gui.add_uplot(
            tuple(np.empty((1 + max(1, len(names)), 0))),
            self._series() if names else ({}, {}),  # It needs a line, even to stay hidden.
            scales={"x": {"time": False}},
            axes=({"size": 36}, {"size": 44}),
            legend={"live": False},
            height=_HEIGHT,
            padding=(10, 12, 0, 0),
        )

    def add(self, time_s: float, values: NDArray[np.float32]) -> None:
        self._samples.append(np.r_[time_s, values.astype(np.float64)])

    def draw(self) -> None:
        words = self.filter.value.lower().split() or [""]
        shown = [i for i, name in enumerate(self._names) if any(w in name.lower() for w in words)]
        self.chart.visible = bool(shown)
        if not shown or not self._samples or self._drawn == (self._samples[-1][0], shown):
            return
        self._drawn = (self._samples[-1][0], shown)
        if shown != self._shown:
            self._shown = shown
            self.chart.series = self._series()
        times, *values = np.array(self._samples).T.copy()
        self.chart.data = (times, *(values[i] for i in shown))

    def _series(self) -> tuple[dict[str, Any], ...]:
        lines = ({"label": self._names[i], "stroke": _colour(i), "width": 1.5} for i in self._shown)
        return ({"label": "time (s)"}, *lines)


def _colour(index: int) -> str:
    rgb = colorsys.hsv_to_rgb((0.6 + index * _GOLDEN_ANGLE) % 1, 0.8, (0.85, 0.6)[index // 3 % 2])
    return "#" + bytes(round(255 * part) for part in rgb).hex()
