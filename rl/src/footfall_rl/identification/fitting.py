"""Finds the figures with which a replay best matches a log, and how far to trust each.

It is least squares on the angles. The engine's lanes give every derivative in one replay.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.sparse import csr_array

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import RunError
from footfall_env_core.scene import Scene
from footfall_env_core.scene.joint_tree import path_to
from footfall_env_core.scene.linkages import linked_groups
from footfall_env_core.task import LONGEST_DELAY_STEPS
from footfall_rl.identification.log import Log
from footfall_rl.identification.rig import FIGURES, Rig, Variant, at_times

START_S = 0.3  # Errors count from here, since the first velocities are unknown.
_BIN_S = 0.02  # Errors are averaged over this, which keeps a fast log as cheap as a slow one.
_BLOCKS = 12  # The errors within each such part of the log are taken to hang together.
_LASTING_BINS = 10
_MOST_REPLAYS = 30
_LONGEST_LATENCY_S = LONGEST_DELAY_STEPS * 0.02
_LARGEST_OFFSET = 0.2  # rad
_NUDGE = 0.03  # of a figure's `size`, for its derivative
# A figure is settled if twice its standard error is within this share of its value or its `size`.
_SETTLED_SHARE = 0.35
_PULL = 2e-4  # rad: moving a figure by its `size` costs as much as one sample with this error


class Unknown(NamedTuple):
    figure: str  # a field of `Variant`
    joint: int | None  # None for the whole robot
    size: float  # a value that would matter for this joint
    lowest: float
    highest: float

    def value_in(self, variant: Variant) -> float:
        value = getattr(variant, self.figure)
        return float(value if self.joint is None else value[self.joint])


class Fit(NamedTuple):
    variant: Variant
    rms: float  # on the fitted part, in rad
    margins: dict[Unknown, float]  # twice each standard error

    def doubt(self, unknown: Unknown) -> str | None:
        """Why the log does not settle a figure. None if it does."""
        value, near = unknown.value_in(self.variant), 0.01 * unknown.size
        if self.margins[unknown] > _SETTLED_SHARE * max(abs(value), unknown.size):
            return "uncertain"
        # No friction, damping or latency is a possible answer. No rotor is not.
        is_low = value < unknown.lowest + near and unknown.lowest != 0
        return "on a bound" if is_low or value > unknown.highest - near else None


def unknowns_of(scene: Scene, joints: NDArray[np.intp]) -> list[Unknown]:
    """Each figure of these joints, and the latency."""
    model, unknowns = scene.model, []
    for joint in joints.tolist():
        kp, inertia = model.actuator_gainprm[joint, 0], model.dof_M0[6 + joint]
        drag = max(model.dof_damping[6 + joint] - model.actuator_biasprm[joint, 2], 0.01 * kp)
        torque = min(model.actuator_forcerange[joint, 1], kp)
        rotor = max(model.dof_armature[6 + joint], 0.1 * inertia)
        unknowns += [
            Unknown("armature", joint, 0.5 * rotor, 0.01 * rotor, max(100 * rotor, 0.01 * kp)),
            Unknown("friction", joint, 0.01 * torque, 0.0, 0.5 * torque),
            Unknown("damping", joint, 0.15 * drag, 0.0, max(0.5 * kp, 5 * drag)),
            Unknown("encoder_offset", joint, 0.04, -_LARGEST_OFFSET, _LARGEST_OFFSET),
        ]
    return [*unknowns, Unknown("latency_s", None, 0.008, 0.0, _LONGEST_LATENCY_S)]


def fit(rig: Rig, log: Log, unknowns: list[Unknown], start: Variant) -> Fit:
    """Fit the unknowns to the log's first part. Every other figure stays as in `start`."""
    problem = _Problem(rig, log, unknowns, start)
    # Just inside the bounds, where the solver's steps are not yet shortened.
    first = problem.prior.clip(problem.lowest + 0.1, problem.highest - 0.1)
    solution = least_squares(
        lambda x: _condensed(*problem.evaluate(x))[0],
        first,
        lambda x: _condensed(*problem.evaluate(x))[1],
        (problem.lowest, problem.highest),
        x_scale=5.0,
        ftol=1e-3,
        max_nfev=_MOST_REPLAYS,
    )
    errors, jacobian = problem.evaluate(solution.x)
    margins = 2 * problem.standard_errors(errors, jacobian) * problem.sizes
    if not solution.success:
        # Out of replays. Each figure may be off by as much as the solver had yet to move it.
        margins += np.abs(np.linalg.lstsq(jacobian, errors)[0]) * problem.sizes
    rms = float(np.sqrt(np.mean(errors[: -len(unknowns)] ** 2)))
    return Fit(problem.variant(solution.x), rms, dict(zip(unknowns, margins, strict=True)))


def _condensed(errors: Doubles, jacobian: Doubles) -> tuple[Doubles, Doubles]:
    """A row for each unknown and one more, with the same sum of squares, gradient and curvature."""
    factor = np.linalg.cholesky(jacobian.T @ jacobian)
    explained = np.linalg.solve(factor, jacobian.T @ errors)
    rest = np.sqrt(max(errors @ errors - explained @ explained, 0.0))
    return np.append(explained, rest), np.vstack([factor.T, np.zeros(len(factor))])


class _Problem:
    """The solver's variables are the unknowns, each in units of its `size`."""

    def __init__(self, rig: Rig, log: Log, unknowns: list[Unknown], start: Variant) -> None:
        self._rig, self._log, self._unknowns, self._start = rig, log, unknowns, start
        self.sizes, lowest, highest = np.array([unknown[2:] for unknown in unknowns]).T
        self.lowest, self.highest = lowest / self.sizes, highest / self.sizes
        self.prior = np.array([unknown.value_in(start) for unknown in unknowns]) / self.sizes
        self._rows = rows = np.arange(np.searchsorted(log.time, START_S), log.split)
        bins = np.unique(log.time[rows] // _BIN_S, return_inverse=True)[1]
        self._binning = csr_array((1 / np.bincount(bins)[bins], (bins, np.arange(len(rows)))))
        # With the base fixed, one limb cannot move another. So a replay nudges a figure of each.
        limbs = _limbs(rig.scene)
        self._moves = np.array(
            [
                [u.joint is None or limbs[u.joint] == limbs[j] for u in unknowns]
                for j in log.columns(rig.scene)
            ]
        )
        counts: dict[int | None, int] = {}
        self._turn = np.zeros(len(unknowns), int)
        for index, unknown in enumerate(unknowns):
            limb = None if unknown.joint is None else limbs[unknown.joint]
            self._turn[index] = counts[limb] = counts.get(limb, -1) + 1
        is_shared = np.array([unknown.joint is None for unknown in unknowns])
        self._turn[~is_shared] += is_shared.sum()
        self._last: tuple[bytes, Doubles, Doubles] | None = None

    def variant(self, x: Doubles) -> Variant:
        fields = self._start._asdict() | {key: getattr(self._start, key).copy() for key in FIGURES}
        for unknown, value in zip(self._unknowns, x * self.sizes, strict=True):
            if unknown.joint is None:
                fields[unknown.figure] = float(value)
            else:
                fields[unknown.figure][unknown.joint] = value
        return Variant(**fields)

    def standard_errors(self, errors: Doubles, jacobian: Doubles) -> Doubles:
        """From how the log's parts disagree, since a real robot's errors are far from white."""
        count = len(self._unknowns)
        inverse = np.linalg.inv(jacobian.T @ jacobian)
        pulls = np.array_split((jacobian * errors[:, None])[:-count], _BLOCKS)
        shifts = np.array([pull.sum(axis=0) for pull in pulls]) @ inverse
        # An error that repeats with every cycle shows in no such disagreement. So each joint's
        # errors also count as noise, which is stronger the longer it lasts.
        by_joint = errors[:-count].reshape(-1, len(self._log.joints))
        lasting = (by_joint[1:] * by_joint[:-1]).mean(axis=0).clip(min=0)
        noise = ((by_joint**2).mean(axis=0) + _LASTING_BINS * lasting).clip(min=_PULL**2)
        noise = np.append(np.tile(noise, len(by_joint)), np.full(count, noise.mean()))
        variances = np.maximum((shifts**2).sum(axis=0), noise @ (jacobian @ inverse) ** 2)
        return np.asarray(np.sqrt(variances))

    def evaluate(self, x: Doubles) -> tuple[Doubles, Doubles]:
        """The errors and their derivatives."""
        if self._last is None or self._last[0] != x.tobytes():
            self._last = x.tobytes(), *self._replay(x)
        return self._last[1:]

    def _replay(self, x: Doubles) -> tuple[Doubles, Doubles]:
        nudge = _NUDGE * np.maximum(np.abs(x), 1.0)
        up, down = np.minimum(x + nudge, self.highest), np.maximum(x - nudge, self.lowest)
        turns = range(self._turn.max() + 1)
        points = [x, *(np.where(self._turn == turn, to, x) for to in (up, down) for turn in turns)]
        time = self._log.time[self._rows]
        replay = self._rig.replay(self._log, list(map(self.variant, points)), time[-1])
        if not np.isfinite(replay.angles).all():
            raise RunError("the replay diverged. Check the gains, and the description's armatures.")
        angles = replay.angles[:, :, self._log.columns(self._rig.scene)]
        binned = (self._binning @ at_times(replay, time)) @ angles.reshape(len(angles), -1)
        binned = binned.reshape(-1, *angles.shape[1:]).swapaxes(1, 2)  # bins, joints, points
        errors = binned[..., 0] - self._binning @ self._log.angles[self._rows]
        changes = binned[..., 1 + self._turn] - binned[..., 1 + len(turns) + self._turn]
        slopes = (changes * self._moves / (up - down)).reshape(-1, len(x))
        # The pull keeps a figure that the log says nothing of where it was.
        pulls = _PULL * (x - self.prior)
        return np.append(errors, pulls), np.vstack([slopes, _PULL * np.eye(len(x))])


def _limbs(scene: Scene) -> list[int]:
    """For each joint, a number for its limb. Limbs that a linkage joins count as one."""
    limbs = [path_to(scene.model, 1 + joint)[0] for joint in range(len(scene.joint_names))]
    if scene.model.ntendon:
        return [0] * len(limbs)
    for group in linked_groups(scene.model):
        joined = {limbs[joint - 1] for joint in group}
        limbs = [min(joined) if limb in joined else limb for limb in limbs]
    return limbs
