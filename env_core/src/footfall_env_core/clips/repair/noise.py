"""Takes spikes and jitter out of a clip's root and joints."""

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair.filters import Flags, blur, low_pass, running

# A spike is a speed this far from the median of its neighbours.
_SPIKE_POSITION, _SPIKE_SPIN, _SPIKE_JOINT = 2.0, 5.0, 7.0  # m/s, rad/s, rad/s
_NEIGHBOURS_S = 0.05
_SPREAD_S = 0.08
_JITTER_S = 0.03  # keeps 98% of a 3 Hz motion, and 8% of one at 13 Hz


def despike(qpos: Doubles, fps: float) -> tuple[Doubles, Flags]:
    """The poses without spikes, and which steps between frames had one.

    A value that leaps and comes back is dropped, as is a leap at either end of the clip. One that
    leaps and stays, as when a retargeter flips an arm, gets there gradually.
    """
    qpos = with_continuous_quaternions(qpos)
    reach = max(2, round(_NEIGHBOURS_S * fps))
    steps = np.diff(qpos, axis=0)
    excess = steps - running(np.median, steps, reach + 1)
    is_spike = np.abs(excess) * fps > _SPIKE_JOINT
    # A quaternion changes at half the rate of its spin.
    for columns, limit in ((slice(0, 3), _SPIKE_POSITION), (slice(3, 7), _SPIKE_SPIN / 2)):
        size = np.linalg.norm(excess[:, columns], axis=1, keepdims=True)
        is_spike[:, columns] = size * fps > limit
    # As in Hampel's filter, a spike must also stand out from the jitter around it.
    is_spike &= np.abs(excess) > 2 * running(np.median, np.abs(excess), 4 * reach)
    found = np.asarray(is_spike.any(axis=1))
    # A retargeter that has not yet converged has the whole pose wrong, however slightly.
    for end in (slice(None, reach), slice(-reach, None)):
        is_spike[end] = found[end, None]
    leaps = np.cumsum(np.pad(excess * is_spike, [(1, 0), (0, 0)]), axis=0)
    lasting = running(np.median, leaps, 2 * reach)
    return _normalised(qpos - leaps + blur(lasting, _SPREAD_S * fps)), found


def smooth(qpos: Doubles, fps: float) -> Doubles:
    return _normalised(low_pass(with_continuous_quaternions(qpos), _JITTER_S * fps))


def with_continuous_quaternions(qpos: Doubles) -> Doubles:
    """A copy without sign flips: q and -q are one rotation, and a filter must not average them."""
    flips = np.sum(qpos[1:, 3:7] * qpos[:-1, 3:7], axis=1) < 0
    qpos = qpos.copy()
    qpos[1:, 3:7] *= np.cumprod(np.where(flips, -1, 1))[:, None]
    return qpos


def _normalised(qpos: Doubles) -> Doubles:
    qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
    return qpos
