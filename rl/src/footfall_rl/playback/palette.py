"""Chooses a GIF's colours.

ffmpeg's own choice goes by area. It spends most of a palette on the floor, which makes the file
large, and then has none left for a robot's lights.
"""

import math

import numpy as np
from numpy.typing import NDArray

_BIN_WIDTH, _BINS = 4, (64, 64, 64)
_ROUNDS = 10


class Histogram:
    def __init__(self) -> None:
        self._counts = np.zeros(math.prod(_BINS), np.int64)
        self._sums = np.zeros((3, len(self._counts)))

    def add(self, frame: NDArray[np.uint8]) -> None:
        channels = frame.reshape(-1, 3).T
        bins = np.ravel_multi_index(tuple(channels // _BIN_WIDTH), _BINS)
        self._counts += np.bincount(bins, minlength=len(self._counts))
        for sums, channel in zip(self._sums, channels, strict=True):
            sums += np.bincount(bins, channel, len(sums))

    def palette(self, size: int) -> NDArray[np.uint8]:
        """`size` RGB colours, by k-means. A colour's weight is only the square root of its area."""
        seen = np.flatnonzero(self._counts)
        colours = (self._sums[:, seen] / self._counts[seen]).T
        weights = np.sqrt(self._counts[seen])
        centres, errors = np.zeros((size, 3)), np.full(len(seen), 1e6)
        for centre in centres:  # Each starts on the colour that those before it serve worst.
            centre[:] = colours[np.argmax(weights * errors)]
            errors = np.minimum(errors, ((colours - centre) ** 2).sum(axis=1))
        for _ in range(_ROUNDS):
            nearest = ((centres**2).sum(axis=1) - 2 * colours @ centres.T).argmin(axis=1)
            for index in np.unique(nearest):
                own = nearest == index
                centres[index] = np.average(colours[own], axis=0, weights=weights[own])
        return centres.round().astype(np.uint8)
