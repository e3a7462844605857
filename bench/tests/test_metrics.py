import math

import pytest

from footfall_bench.core import metrics


def test_spread_and_moments_skip_what_is_absent():
    samples = [4.0, None, 1.0, math.nan, 2.0, 3.0, 10.0]
    spread, moments = metrics.spread(samples), metrics.moments(samples)
    assert (spread.low, spread.median, spread.high) == (2, 3, 4)
    assert spread.samples == [4, 1, 2, 3, 10]
    assert (moments.mean, moments.std, moments.peak) == pytest.approx((4, math.sqrt(10), 10))
    assert metrics.spread([None]) is metrics.moments([]) is None


def test_ema():
    assert metrics.ema([10, 0, 3, 12]) == [10, 8, 7, 8]


def test_a_plateau_converges_and_a_climb_does_not():
    # After the jump the gap is 0.8 to the power of the steps since, and 0.8**14 < 0.05 < 0.8**13.
    assert metrics.convergence_index([0.0] * 10 + [1.0] * 90) == 10 + 13
    assert metrics.convergence_index(list(range(100))) is None
    assert metrics.convergence_index([1.0]) is None


def test_one_lucky_point_does_not_reach_a_threshold():
    seconds = [10, 20, 30, 40, 50]
    assert metrics.time_to_threshold(seconds, [0, 10, 0, 0, 0], 5) is None
    assert metrics.time_to_threshold(seconds, [0, 10, 10, 10, 10], 4) == 40
