"""Settles a recording's conventions: by its names, by flags, by its data, or else as a doubt."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from footfall_env_core.clips.clip import Doubt
from footfall_env_core.clips.formats.joint_orders import isaac_columns
from footfall_env_core.clips.formats.other_robots import check_robot
from footfall_env_core.clips.formats.recording import Recording
from footfall_env_core.clips.formats.trial import (
    Convention,
    Trial,
    fits_limits_better,
    slides_less,
)
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import ClipOptions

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
    return [slides_less(one, other), one.tilt < other.tilt - _CLEAR_TILT, is_grounded]


def _stands_better(one: Trial, other: Trial) -> bool:
    """Whether the signs favour `one`. Height alone never decides: clips often have an offset."""
    signs = _signs(one, other)
    return any(signs[:2]) and sum(signs) > sum(_signs(other, one))


def _stands_best(one: Trial, other: Trial) -> bool:
    return _stands_better(one, other) and not any(_signs(other, one))


_JOINTS = _Question(
    "joint_order",
    fits_limits_better,
    fits_limits_better,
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


def choose_convention(
    recording: Recording, poser: Poser, fps: float, options: ClipOptions
) -> Trial:
    """The recording under the convention that it has. Guesses go to its doubts."""
    trial = Trial(recording, poser, fps, Convention(recording.quat_order, up=options.up or "z"))
    if recording.is_converted:
        return trial
    has_one_order = recording.joints_are_named or (np.diff(isaac_columns(poser.scene)) > 0).all()
    orders = ["mujoco"] if has_one_order else ["mujoco", "isaac"]
    quats: list[str] = [recording.quat_order]
    if not recording.quat_is_named:
        quats.append("xyzw" if recording.quat_order == "wxyz" else "wxyz")

    has_bodies = trial.body_error is not None
    if has_bodies:
        is_local = recording.body_pos is None
        trial = _match_bodies(trial, orders, quats[:1] if is_local else quats)
        orders = [trial.convention.joint_order]
        quats = quats if is_local else [trial.convention.quaternions]
    if recording.format == "gmt" and not has_bodies and trial.excess > _LARGEST_EXCESS:
        raise InputError(
            "it has fewer joints than this robot, and they are far past its limits. If it is "
            "another robot's, name that with --robot."
        )
    trial = _answer(_JOINTS, trial, orders, options)
    usual, trial = trial, _answer(_QUATERNIONS, trial, quats, options)
    if options.up is None and options.quaternions:
        _check_up(trial, trial, [trial.convention.quaternions])
    elif options.up is None:
        _check_up(trial, usual, quats)
    if not (recording.joints_are_named or has_bodies or options.joint_order):
        check_robot(trial)
    return trial


def _match_bodies(trial: Trial, orders: list[str], quats: list[str]) -> Trial:
    trials = [trial.but(joint_order=order, quaternions=quat) for quat in quats for order in orders]
    best = min(trials, key=lambda each: each.body_error or 0)
    if not (error := best.body_error or 0) <= _LARGEST_BODY_ERROR:
        key = "'local_body_pos'" if trial.recording.body_pos is None else trial.recording.keys[0]
        raise InputError(
            f"its {key} does not follow from its joints under any order of joints and "
            f"quaternions: the best is {100 * error:.1f} cm off. If it is another robot's, name "
            "that with --robot."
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
    usual, other = (trial.but(**{name: choice}) for choice in (first, second))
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


def _check_up(chosen: Trial, usual: Trial, quats: list[str]) -> None:
    if chosen.stands:
        return
    turned = [chosen.but(up="y", quaternions=order) for order in quats]
    stands = any(trial.stands for trial in turned)
    if stands and not chosen.is_on_ground and not usual.is_upright:
        raise InputError(
            "y seems to be up in it, since only then does the robot stand on the ground. "
            "Pass --up y, or --up z to read it as it is."
        )
    if stands or (not usual.is_upright and any(trial.is_upright for trial in turned)):
        cause = "either axis may be up, since the robot is upright if y is"
        chosen.recording.doubts.append(Doubt(cause, "z", "--up z or y"))
