"""Adaptive sampling: a hook that starts episodes more often where they have failed.

The rule and its constants are BeyondMimic's.
"""

import math

import numpy as np

from footfall_env_core.batch import Batch
from footfall_env_core.motion.reference import Motion, Reference
from footfall_env_core.state import Values
from footfall_env_core.term import Hook, hook_state

_LOOK_AHEAD_DECAY = 0.8
_BINS_PER_STEP = 128  # With more, the odds are renewed less often, so that a step costs the same.


def clip_sampler(motion: Motion) -> Hook:
    return Hook(
        favour_failures,
        rate=motion.failure_rate,
        uniform_weight=motion.uniform_weight,
        look_ahead_bins=motion.look_ahead_bins,
    )


@hook_state(
    failures=lambda batch: np.zeros(len(batch.motion.bins)),
    start_odds=lambda batch: batch.motion.start_odds,  # the very array that terms read
)
def favour_failures(batch: Batch, rate: float, uniform_weight: float, look_ahead_bins: int) -> None:
    """Each bin's odds follow a moving average of the failures in it and in the bins after it."""
    frames = batch.envs.frame[batch.terminated]
    count_failures(batch, frames, 1, rate, uniform_weight, look_ahead_bins)


def count_failures(
    batch: Batch,
    frames: Values,
    steps: int,
    rate: float,
    uniform_weight: float,
    look_ahead_bins: int,
) -> None:
    """Take in the frames at which episodes failed, over this many steps.

    The average and the odds move once in a period, which is one call unless there are many bins.
    """
    motion, failures = batch.motion, batch.state.failures
    assert motion is not None
    calls = math.ceil(len(failures) / (_BINS_PER_STEP * steps))
    period, call = calls * steps, (batch.steps // steps - 1) % calls
    share = min(rate * period, 1.0)
    if call == 0:
        failures *= 1 - share
    np.add.at(failures, _bin_of(motion, frames), share / period)
    if call < calls - 1:
        return
    own = weights = failures + uniform_weight / len(failures)
    for ahead in range(1, look_ahead_bins):
        last_of_clip = _bin_of(motion, motion.last_frame[motion.bins[:, 0]])
        later = np.minimum(np.arange(len(own)) + ahead, last_of_clip)
        weights = weights + _LOOK_AHEAD_DECAY**ahead * own[later]
    batch.state.start_odds = np.cumsum(weights) / weights.sum()


def _bin_of(motion: Reference, frames: Values) -> Values:
    return np.searchsorted(motion.bins[:, 0], frames, side="right") - 1
