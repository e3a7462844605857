"""Statistics of series, and measures of learning curves."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from footfall_bench.core.bundles import Moments, Spread

_EMA_WEIGHT = 0.2  # of the newest value


def spread(samples: Iterable[float | None]) -> Spread | None:
    """The median and quartiles of the finite samples, or None if there are none."""
    if not (values := _finite(samples)):
        return None
    low, median, high = np.quantile(values, (0.25, 0.5, 0.75)).tolist()
    return Spread(median=median, low=low, high=high, samples=values)


def moments(samples: Iterable[float | None]) -> Moments | None:
    """The mean, standard deviation and peak of the finite samples, or None if there are none."""
    if not (values := _finite(samples)):
        return None
    return Moments(mean=float(np.mean(values)), std=float(np.std(values)), peak=max(values))


def rates(amounts: Iterable[float], seconds: Iterable[float]) -> list[float]:
    """Each amount per second. A span of no length has no rate."""
    return [amount / span for amount, span in zip(amounts, seconds, strict=True) if span > 0]


def ratio(own: Spread | None, other: Spread | None) -> Spread | None:
    """One metric over another, round by round, so that drift cancels."""
    return spread(rates(own.samples, other.samples)) if own and other else None


def ema(values: Iterable[float]) -> list[float]:
    """An exponential moving average that starts at the first value."""
    return list(accumulate(values, lambda mean, value: mean + _EMA_WEIGHT * (value - mean)))


def convergence_index(values: Sequence[float]) -> int | None:
    """Where the smoothed curve settles: within 5% of its range around its last value.

    None unless it stays there for a quarter of the curve, since any curve is near its own end.
    """
    if len(values) < 2:
        return None
    smoothed = np.array(ema(values))
    outside = np.flatnonzero(np.abs(smoothed - smoothed[-1]) > 0.05 * np.ptp(smoothed))
    index = int(outside[-1]) + 1 if outside.size else 0
    return index if len(values) - index >= max(2, len(values) / 4) else None


def time_to_threshold(
    seconds: Sequence[float], values: Sequence[float], threshold: float
) -> float | None:
    """When the smoothed curve first reaches `threshold`, if it does."""
    points = zip(seconds, ema(values), strict=True)
    return next((time for time, value in points if value >= threshold), None)


def _finite(samples: Iterable[float | None]) -> list[float]:
    return [float(value) for value in samples if value is not None and math.isfinite(value)]
