"""Questions a log's units, its order of joints and its gains, before any figure is believed."""

import warnings
from dataclasses import replace

import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.robots import mirrored_name
from footfall_env_core.scene import Scene
from footfall_env_core.scene.joint_tree import joint_ranges
from footfall_rl.identification.fitting import Fit, Unknown
from footfall_rl.identification.log import Log
from footfall_rl.identification.reading import motors_in_order
from footfall_rl.identification.rig import Rig, Variant, readings

STILL = 0.01  # rad: a target that varies less than this does not move its joint
_PAST_LIMIT = 0.15  # rad: an encoder's offset explains no more
_OTHER_KP = 1.2  # A model's masses are often a tenth off, which looks the same.
_BEYOND_KP = 6.0  # A joint that sags against gravity drives the estimate to its bound.
_OTHER_KD = 0.3  # of kd
_SPOILT = 1.5  # times the error with the gains that the log suggests


def check_units(log: Log, scene: Scene, unit: str) -> None:
    spread = np.ptp(log.targets, axis=0).max()
    if unit == "radians" and (peak := np.abs([log.targets, log.angles]).max()) > 2 * np.pi + 0.1:
        raise InputError(
            f"the log's angles reach {peak:.4g}, which is too much for radians. If they are "
            "degrees, pass --angles degrees. Convert a servo's counts yourself."
        )
    if unit == "degrees" and spread < np.radians(2 * np.pi) and _excess(log, scene).max() > 0:
        raise InputError("the log's angles are too small for degrees. Leave out --angles.")
    if spread < 2 * STILL:
        raise InputError("the log's targets hardly move, so it shows nothing. Record a sweep.")


def check_following(log: Log) -> None:
    """Each joint's angle must follow its own target: not another's, its negative, or nothing."""
    lags = range(0, max(1, round(0.3 / log.interval)), max(1, round(0.02 / log.interval)))
    moving = np.flatnonzero(log.targets.std(axis=0) > STILL)
    likeness = np.array(
        [_correlations(log.angles[lag:], log.targets[: len(log.time) - lag]) for lag in lags]
    )
    ahead = _correlations(log.angles[: -lags.step * 2], log.targets[lags.step * 2 :]).diagonal()
    best = likeness.max(axis=0)
    if np.abs(log.angles - log.targets)[:, moving].max() < 1e-6:
        raise InputError("the log's angles are copies of its targets. Record the encoders.")
    if (ahead > best.diagonal())[moving].all():
        raise InputError("the log's angles move before its targets. Are the two swapped?")
    for joint in moving:
        name, rival = log.joints[joint], int(best[joint].argmax())
        ratio = log.angles[:, joint].std() / log.targets[:, joint].std()
        if not 0.05 < ratio < 5:
            cause = f"moves {ratio:.2g} times as far as its target. Check their units"
        elif likeness[0, joint, joint] < -0.5:
            cause = "moves against its target. Check their signs"
        elif best[joint, rival] > max(best[joint, joint] + 0.2, 0.8):
            cause = f"follows the target of {log.joints[rival]}. Check the columns' order"
        else:
            continue
        raise InputError(f"in the log, the angle of {name} {cause}.")


def check_order(log: Log, judge: Rig) -> None:
    """Try the other orders that robots use, by the limits and by how each joint sags."""
    scene, orders = judge.scene, []
    if not log.is_named:
        orders = [
            tuple(motors_in_order(scene, name)) for name in ("mujoco", "isaac", "breadth-first")
        ]
        orders += [
            tuple(mirrored_name(name, scene.robot.mirror) for name in each) for each in orders
        ]
        orders = list(dict.fromkeys(orders))
    logs = [replace(log, joints=order) for order in orders if set(order) == set(log.joints)]
    possible = [each for each in logs if _excess(each, scene).max() < _PAST_LIMIT]
    sags = [_sag_error(each, judge) for each in possible] if possible[1:] else [0.0] * len(possible)
    excess = _excess(log, scene)
    is_possible = excess.max() < _PAST_LIMIT
    if possible and (not is_possible or min(sags) < 0.6 * sags[0] - 0.002):
        order = possible[int(np.argmin(sags))].joints
        raise InputError(
            "the log names no joints, and fits another order better than the model's. If this one "
            f"is right, pass it: --joints {' '.join(order)}"
        )
    if not is_possible:
        raise InputError(
            f"in the log, {log.joints[excess.argmax()]} is {excess.max():.2f} rad past its limit. "
            "Check the order of the joints (--joints), their units (--angles), and that their "
            "zeros and signs are the model's."
        )


def check_gains(free: Fit, fixed: Fit, scene: Scene, scale: Unknown) -> None:
    """`free` could choose its kp, by the unknown `scale`, and lower its kd. `fixed` could not."""
    joints = [u.joint for u in free.margins if u.figure == "damping" and u.joint is not None]
    kp, kd = np.abs(scene.model.actuator_biasprm[joints, 1:3]).T
    factor, margin, causes = free.variant.kp_scale, free.margins[scale], []
    if not 1 / _OTHER_KP - margin < factor < _OTHER_KP + margin:
        causes.append(f"a kp of about {listed((f'{each:.3g}' for each in factor * kp), 3)}")
    lack = np.median(free.variant.damping[joints] / kd.clip(min=1e-9))
    if kd.any() and lack < -_OTHER_KD:
        causes.append(f"a kd of at most {listed((f'{each:.2g}' for each in (1 + lack) * kd), 3)}")
    if factor > _BEYOND_KP:
        causes = ["a far higher kp, or with the robot the other way up (--upside-down)"]
    if not causes:
        return
    used = (listed((f"{each:g}" for each in gains), 3) for gains in (kp, kd))
    message = (
        "the log looks recorded with {}, and not with kp {} and kd {}. Pass its own with --kp and "
        "--kd. If those are right, check the model's masses."
    ).format(" and ".join(causes), *used)
    if fixed.rms > _SPOILT * free.rms:
        raise InputError(message)
    warnings.warn(message, stacklevel=2)


def _excess(log: Log, scene: Scene) -> np.ndarray:
    """How far past its limits each joint goes, in rad."""
    low, high = joint_ranges(scene.model)[log.columns(scene)].T
    least, most = np.percentile(log.angles, (1, 99), axis=0)
    return np.asarray(np.maximum(low - least, most - high))


def _sag_error(log: Log, rig: Rig) -> float:
    """The mean error of a joint over time hardly depends on its friction, and tells its load."""
    (simulated,) = readings(rig, log, [Variant.of(rig.scene)])
    return float(np.sqrt(np.mean((simulated - log.angles).mean(axis=0) ** 2)))


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = ((x - x.mean(axis=0)) / x.std(axis=0).clip(min=1e-9) for x in (first, second))
    return np.asarray(first.T @ second / len(first))
