"""Arrows in the browser viewer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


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
