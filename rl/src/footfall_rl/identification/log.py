"""A log of targets and angles, and the checks that it is one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from footfall_env_core import limits
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError
from footfall_env_core.scene import Scene

FITTED_SHARE = 0.6  # of a log's time. The rest is held out.
_SLOWEST_HZ, _FASTEST_HZ = 20, 20_000
_LONGEST_GAP_S = 0.25


@dataclass(frozen=True)
class Log:
    """Each row has a time, the targets that were sent at it, and the angles that were read."""

    time: Doubles  # s, from 0
    targets: Doubles  # (rows, joints)
    angles: Doubles
    joints: tuple[str, ...]
    is_named: bool  # If not, `joints` is an assumption.

    @property
    def interval(self) -> float:
        """The usual time between rows, in s."""
        return float(np.median(np.diff(self.time)))

    @property
    def split(self) -> int:
        """The first row that is held out."""
        return int(np.searchsorted(self.time, FITTED_SHARE * self.time[-1]))

    def columns(self, scene: Scene) -> NDArray[np.intp]:
        """Where its joints are among the scene's."""
        return np.array([scene.joint_names.index(name) for name in self.joints])

    def mean_targets(self, edges: Doubles) -> Doubles:
        """The mean target between each two of these times. A target holds until the next.

        Where rows are missing, the targets are taken to have moved evenly.
        """
        steps = np.diff(self.time)
        missed = np.where(steps > 1.75 * self.interval, 1 - self.interval / steps, 0.0)
        held = self.targets[:-1] + missed[:, None] / 2 * np.diff(self.targets, axis=0)
        sums = np.vstack([np.zeros(len(self.joints)), np.cumsum(held * steps[:, None], axis=0)])
        at_edges = np.column_stack([np.interp(edges, self.time, column) for column in sums.T])
        at_edges += np.outer(edges.clip(max=0), self.targets[0])
        at_edges += np.outer((edges - self.time[-1]).clip(min=0), self.targets[-1])
        means: Doubles = np.diff(at_edges, axis=0) / np.diff(edges)[:, None]
        return means


def check_times(time: Doubles) -> None:
    """Refuse times that are not seconds, go back, or leave a long gap."""
    steps = np.diff(time)
    if len(time) < 2 or not steps.any():
        raise InputError("it has no two rows with different times.")
    if (back := np.flatnonzero(steps <= 0)).size:
        first, second = time[back[0] : back[0] + 2]
        raise InputError(
            f"its time goes from {first:g} to {second:g} s. Each row must be later than the last, "
            "so keep one recording, with enough digits."
        )
    if not _SLOWEST_HZ <= (rate := 1 / np.median(steps)) * 1.001 <= _FASTEST_HZ:
        raise InputError(
            f"its rows come at {rate:.3g} Hz if its times are seconds, and a fit needs "
            f"{_SLOWEST_HZ} to {_FASTEST_HZ:,}. If they have another unit, convert them, or name "
            "it in the heading, as in time_ms."
        )
    if steps.max() > _LONGEST_GAP_S:
        raise InputError(
            f"it has no rows for {steps.max():.2f} s after {time[steps.argmax()]:.2f} s, so the "
            "targets there are unknown. Keep the part before that gap, or the part after it."
        )
    limits.LOG_SECONDS.check("its length in seconds", round(float(time[-1]), 2))
