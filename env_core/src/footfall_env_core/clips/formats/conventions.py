"""Settles a recording's conventions: by its names, by flags, by its data, or else as a doubt."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core import rotations
from footfall_env_core.clips.clip import Doubt
from footfall_env_core.clips.formats.joint_orders import columns_of
from footfall_env_core.clips.formats.other_robots import check_robot
from footfall_env_core.clips.formats.recording import OTHER_ROBOT, Recording
from footfall_env_core.clips.formats.trial import Trial
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import METRES, ClipOptions

# In metres. The right convention matches within 1 cm, and a wrong one is several cm off.
_LARGEST_BODY_ERROR = 0.015
_CLEAR_TILT = 0.07  # 30 degrees
_LARGEST_EXCESS = 0.5  # rad, where nothing but its width says that a clip is this robot's


class _Question(NamedTuple):
    setting: str
    is_better: Callable[[Trial, Trial], bool]
    is_certain: Callable[[Trial, Trial], bool]  # enough to go on without a flag
    doubt: str
    changed: str


def _signs(one: Trial, other: Trial) -> list[bool]:
    """What speaks for one order of quaternions against the other: feet, posture and height."""
    is_grounded = one.is_on_ground and not other.is_on_ground
    return [one.slides_less(other), one.tilt < other.tilt - _CLEAR_TILT, is_grounded]


def _stands_better(one: Trial, other: Trial) -> bool:
    """Whether the signs favour `one`. Height alone never decides: clips often have an offset."""
    signs = _signs(one, other)
    return any(signs[:2]) and sum(signs) > sum(_signs(other, one))


def _stands_best(one: Trial, other: Trial) -> bool:
    return _stands_better(one, other) and not any(_signs(other, one))


_JOINTS = _Question(
    "joint_order",
    Trial.fits_limits_better,
    Trial.fits_limits_better,
    "its joints have no names, and fit either order",
    "its joints fit the limits only in Isaac's order, and were read so. --joint-order sets that.",
)
_QUATERNIONS = _Question(
    "quaternions",
    _stands_better,
    _stands_best,
    "its quaternions may be in either order",
    "it stands well only with {other} quaternions, where this format has {usual}. They were read "
    "as {other}. --quaternions sets that.",
)


def convert_units(recording: Recording, options: ClipOptions) -> None:
    """Convert a recording to metres, radians and quaternions, in place."""
    scale = METRES[options.units or recording.units]
    if scale != 1:
        recording.root_pos = scale * recording.root_pos
        if recording.body_pos is not None:
            recording.body_pos = scale * recording.body_pos
        if recording.local_body_pos is not None:
            recording.local_body_pos = scale * recording.local_body_pos
    is_degrees = (options.angles or recording.angles) == "degrees"
    if is_degrees and not options.angles and (np.abs(recording.joint_pos) < 2 * np.pi).all():
        cause = "its angles are small enough for either unit"
        recording.doubts.append(Doubt(cause, "degrees", "--angles degrees or radians"))
    if is_degrees:
        recording.joint_pos = np.radians(recording.joint_pos)
    if recording.root_quat.shape[1] == 3:  # about the world's x, then y, then z
        angles = np.radians(recording.root_quat) if is_degrees else recording.root_quat
        with np.errstate(all="ignore"):  # An infinite angle is refused later, with its row.
            x, y, z = (rotations.from_rotation_vector(angles * axis) for axis in np.eye(3))
        recording.root_quat = rotations.multiply(z, rotations.multiply(y, x))


def choose_convention(recording: Recording, poser: Poser, options: ClipOptions) -> Trial:
    """The recording under the convention that it has. Guesses go to its doubts."""
    fps = _frame_rate(recording, options.fps)
    trial = Trial(recording, poser, fps, recording.quat_order, up=options.up or "z")
    if recording.is_converted:
        return trial
    has_one_order = (
        recording.joints_are_named or (np.diff(columns_of(poser.scene, "isaac")) > 0).all()
    )
    orders = ["mujoco"] if has_one_order else ["mujoco", "isaac"]
    quats: list[str] = [recording.quat_order]
    if not recording.quat_is_named:
        quats.append("xyzw" if recording.quat_order == "wxyz" else "wxyz")

    has_bodies = trial.body_error is not None
    if has_bodies:
        is_local = recording.body_pos is None
        rarer = [] if recording.joints_are_named else ["breadth-first"]
        trial = _match_bodies(trial, orders + rarer, quats[:1] if is_local else quats)
        orders = [trial.joint_order]
        quats = quats if is_local else [trial.quaternions]
    if recording.format == "gmt" and not has_bodies and trial.excess > _LARGEST_EXCESS:
        cause = "it has fewer joints than this robot, and they are far past its limits"
        raise InputError(f"{cause}. {OTHER_ROBOT}")
    trial = _answer(_JOINTS, trial, orders, options)
    _doubt_siblings(trial, is_settled=has_bodies or recording.joints_are_named)
    if recording.quat_is_labelled:
        trial = _against_header(trial, quats[1], options)
        quats = [trial.quaternions]
    usual, trial = trial, _answer(_QUATERNIONS, trial, quats, options)
    if options.up is None and options.quaternions:
        _check_up(trial, trial, [trial.quaternions])
    elif options.up is None:
        _check_up(trial, usual, quats)
    if not (recording.joints_are_named or has_bodies or options.joint_order):
        check_robot(trial)
    return trial


def _frame_rate(recording: Recording, given: float | None) -> float:
    rate = next(value for value in (recording.fps, given, recording.usual_fps) if value is not None)
    if not 1 <= rate <= 10_000:
        raise InputError(f"its frame rate must lie between 1 and 10,000, and is {rate}.")
    if recording.fps is None and given is None:
        recording.doubts.append(Doubt("it stores no frame rate", f"{rate:g} fps", "--fps"))
    elif given is not None and abs(given - rate) > 1e-3:
        recording.warnings.append(f"it stores its own rate of {rate:g} fps, so --fps was not used.")
    return float(rate)


def _match_bodies(trial: Trial, orders: list[str], quats: list[str]) -> Trial:
    trials = [replace(trial, joint_order=j, quaternions=q) for q in quats for j in orders]
    best = min(trials, key=lambda each: each.body_error or 0)
    if not (error := best.body_error or 0) <= _LARGEST_BODY_ERROR:
        key = "'local_body_pos'" if trial.recording.body_pos is None else trial.recording.keys[0]
        raise InputError(
            f"its {key} does not follow from its joints under any order of joints and "
            f"quaternions: the best is {100 * error:.1f} cm off. {OTHER_ROBOT}"
        )
    return best


def _answer(question: _Question, trial: Trial, choices: list[str], options: ClipOptions) -> Trial:
    """Choose by flag or by fit. `choices` has the usual one first, alone if the file settles it."""
    name, warn = question.setting, trial.recording.warnings.append
    given, flags = getattr(options, name), options.flags(name)
    if len(choices) == 1:
        if given not in (None, choices[0]):
            warn(f"the file itself settles the order, so {flags[0]} {given} was not used.")
        return trial
    first, second = sorted(choices, key=lambda choice: choice != (given or choices[0]))
    changes: list[dict[str, Any]] = [{name: first}, {name: second}]
    usual, other = (replace(trial, **change) for change in changes)
    is_other = question.is_better(other, usual)
    if given:
        if is_other:
            warn(f"{flags[0]} {given} was obeyed, though {second} fits it better.")
        return usual
    best, worst = (other, usual) if is_other else (usual, other)
    if not question.is_certain(best, worst):
        flag = f"--{name.replace('_', '-')} {first} or {second}"
        trial.recording.doubts.append(Doubt(question.doubt, second if is_other else first, flag))
    elif is_other:
        warn(question.changed.format(usual=first, other=second))
    return best


def _doubt_siblings(trial: Trial, *, is_settled: bool) -> None:
    """Isaac sorts siblings by name, unless it imported the robot from MJCF."""
    unsorted = replace(trial, joint_order="breadth-first")
    if trial.joint_order == "isaac" and not is_settled and unsorted.fits_limits_better(trial):
        raise InputError(
            "its joints fit the limits better with siblings in the model's order than sorted by "
            "name, as Isaac Lab has them. Give it a header with the joints' names."
        )


def _against_header(trial: Trial, other: str, options: ClipOptions) -> Trial:
    """The header's order of quaternions holds. If the data say otherwise, a flag must choose."""
    if not _stands_better(rival := replace(trial, quaternions=other), trial):
        return trial
    cause, given = f"its quaternions fit {other}, against its header", options.quaternions
    if given is None:
        flag = f"--quaternions {other} or {trial.quaternions}"
        trial.recording.doubts.append(Doubt(cause, other, flag))
        return rival
    trial.recording.warnings.append(f"{cause}. --quaternions {given} was obeyed.")
    return rival if given == other else trial


def _check_up(chosen: Trial, usual: Trial, quats: list[str]) -> None:
    if chosen.stands:
        return
    turned = [replace(chosen, up="y", quaternions=order) for order in quats]
    stands = any(trial.stands for trial in turned)
    if stands and not chosen.is_on_ground and not usual.is_upright:
        raise InputError(
            "y seems to be up in it, since only then does the robot stand on the ground. "
            "Pass --up y, or --up z to read it as it is."
        )
    if stands or (not usual.is_upright and any(trial.is_upright for trial in turned)):
        cause = "either axis may be up, since the robot is upright if y is"
        chosen.recording.doubts.append(Doubt(cause, "z", "--up z or y"))
