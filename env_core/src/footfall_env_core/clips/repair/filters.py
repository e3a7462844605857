"""Filters along the first axis of an array. None shifts a signal in time.

These are NumPy's, because Numba imports SciPy's linear algebra at every start once it is installed.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from footfall_env_core.clips.clip import Doubles

Flags = NDArray[np.bool_]


def blur(values: Doubles, sigma: float, keep_slope: bool = False) -> Doubles:
    """A Gaussian mean, `sigma` frames wide. `keep_slope` continues the trend past each end."""
    reach = math.ceil(4 * sigma)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    padding = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, padding, "reflect", reflect_type="odd" if keep_slope else "even")
    return np.apply_along_axis(np.convolve, 0, padded, kernel / kernel.sum(), "valid")


def low_pass(values: Doubles, sigma: float) -> Doubles:
    """Tukey's twicing: a blur that adds back what it took from slow motion, so peaks stay."""
    once = blur(values, sigma, keep_slope=True)
    return once + blur(values - once, sigma, keep_slope=True)


def running(statistic: Callable[..., Doubles], values: Doubles, reach: int) -> Doubles:
    """A statistic, such as `np.median`, of the frames within `reach` of each."""

    def of_column(column: Doubles) -> Doubles:
        windows = sliding_window_view(np.pad(column, reach, "reflect"), 2 * reach + 1)
        return statistic(windows, axis=1)

    return np.apply_along_axis(of_column, 0, values)  # A median copies its windows.


def baseline(values: Doubles, reach: int) -> Doubles:
    """The signal without its bumps of up to twice `reach` frames: a morphological opening."""
    return running(np.max, running(np.min, values, reach), reach)


def envelope(values: Doubles, sigma: float) -> Doubles:
    """A smooth curve that stays at or just about above the signal."""
    return blur(running(np.max, values, math.ceil(2 * sigma)), sigma)


def bridge(values: Doubles, known: Flags) -> Doubles:
    """The known frames' values, joined by straight lines. Zero if none is known."""
    if not known.any():
        return np.zeros_like(values)
    frames = np.arange(len(values))
    return np.apply_along_axis(lambda row: np.interp(frames, frames[known], row[known]), 0, values)


def spans(flags: Flags) -> list[slice]:
    """Each unbroken run of true frames."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def interior(flags: Flags, reach: int) -> Flags:
    """The true frames that have no false one within `reach`."""
    return running(np.min, flags.astype(float), reach) > 0


def without_short_spans(flags: Flags, shortest: float) -> Flags:
    kept = flags.copy()
    for span in spans(flags):
        kept[span] = span.stop - span.start >= shortest
    return kept
