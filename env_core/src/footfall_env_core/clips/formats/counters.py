"""Reads a table's column of frame numbers or times."""

import re
from collections.abc import Sequence

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError

TIME = re.compile(r"(?:t|time|timestamp|seconds)(?:s|sec|seconds|ms|us|ns)?")
FRAME = re.compile(r"frames?(?:id|idx|index|no|num|number)?|index|idx|unnamed0")
_SECONDS = {r"ms|msec|millis\w*": 1e-3, r"[uµμ]s|micros\w*": 1e-6, r"ns|nanos\w*": 1e-9}
# Not 48 or 90, which look like 50 and 100 with a frame missing.
_COMMON_RATES = np.array([24, 25, 30, 50, 60, 100, 120, 200, 240])


def is_counter(values: Doubles) -> bool:
    """Whether a column without a name counts frames or seconds."""
    steps = np.diff(values)
    if not steps.size or not (steps > 0).all():
        return False
    return bool((values % 1 == 0).all() or (values[0] == 0 and np.ptp(steps) < 0.1 * steps[0]))


def seconds_per_unit(heading: str) -> float:
    """By the unit in which a column's heading ends, and otherwise 1."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    units = (size for name, size in _SECONDS.items() if words and re.fullmatch(name, words[-1]))
    return next(units, 1.0)


def rate_of(counter: Doubles, heading: str, lines: Sequence[int]) -> float | None:
    """Check that no frame is missing, and give the frame rate if the counter is a time."""
    steps = np.diff(counter)
    if not steps.size:
        return None
    usual, unit = np.median(steps), seconds_per_unit(heading)
    is_time = unit < 1 or usual < 1
    if is_time and (rate := _rate_before_rounding(counter, unit)):
        return rate
    is_even = (np.abs(steps - usual) < 0.6 * usual) & (steps < 1.6 * steps.mean())
    if not is_even.all():
        frame = int(np.argmin(is_even))
        raise InputError(
            f"{heading or 'its counter'} goes from {counter[frame]:g} to {counter[frame + 1]:g} at "
            f"row {lines[frame + 1]}. Frames must be evenly spaced, with none missing."
        )
    return round(float(1 / (unit * steps.mean())), 2) if is_time else None


def _rate_before_rounding(times: Doubles, unit: float) -> float | None:
    """The common rate that gives these uneven times, when rounded to their last digit."""
    digits = [d for d in range(5) if np.abs(times - times.round(d)).max() < 1e-9]
    if not digits or np.ptp(np.diff(times)) < 1e-9:
        return None
    periods = 1 / (_COMMON_RATES * unit)
    nearest = np.abs(periods - np.diff(times).mean()).argmin()
    period, last_digit = periods[nearest], 10.0 ** -digits[0]
    # A period that needs no rounding leaves only a missing frame to explain uneven times.
    is_rounded = abs(period - period.round(digits[0])) > 1e-9
    drift = np.ptp(times - period * np.arange(len(times)))
    return float(_COMMON_RATES[nearest]) if is_rounded and drift < 1.001 * last_digit else None
