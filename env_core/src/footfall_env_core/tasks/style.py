"""Gait cycles for a walking task to follow: a person's by rule, or one from recordings."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.robots import match_names, pattern_of
from footfall_env_core.state import Values
from footfall_env_core.task import Recipe, Task
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_env_core.term import Reward, with_role
from footfall_env_core.terms import gait

if TYPE_CHECKING:
    from footfall_env_core.clips.strides import Cycle
    from footfall_env_core.scene.anatomy import Anatomy

_HARMONICS = 4
_WEIGHT = -1.5
# An arm's gradient would be lost among the legs', which also come from balance.
_ARM_IMPORTANCE = 5.0
# Catching a push cannot wait for a slow step, so a task that does may outpace its clips by this.
_MOST_HURRY = 1.17
_LEAST_BIPED_STEPS = 1_228_800  # A slow gait takes longer to learn.


def human_cycle(
    anatomy: "Anatomy",
    speed: float,
    *,
    knee: tuple[float, float],
    arm_swing: float,
    elbow: float = 0.0,
    knee_importance: float = 1.0,
) -> Reward:
    """A cost for straying from a person's knees and arms, whole from `speed` on, in m/s.

    `knee` is its bend from straight in stance and at the top of its swing. Each arm swings by
    ±`arm_swing` against its leg, with the elbow bent by `elbow` more. All are in rad.
    """
    phases, offsets = np.arange(64) / 64, gait.alternating_feet(anatomy.scene)
    angles, importance = {}, {}
    for each in anatomy.knees:
        # A knee folds most a little before mid-swing.
        fold = np.exp(-0.5 * (((phases + offsets[each.foot] + 0.3) % 1 - 0.5) / 0.13) ** 2)
        angles[each.name] = each.sign * (knee[0] + (knee[1] - knee[0]) * fold - each.bend)
        importance[each.name] = knee_importance
    for (name, backwards), offset in zip(anatomy.shoulders.items(), (0.5, 0.0), strict=False):
        angles[name] = -backwards * (0.1 + arm_swing * np.cos(2 * np.pi * (phases + offset + 0.03)))
    for name, backwards in anatomy.elbows.items() if elbow else ():
        angles[name] = np.full_like(phases, -backwards * elbow)
    return _following(anatomy, angles, dict.fromkeys(angles, _ARM_IMPORTANCE) | importance, speed)


def add_style(task: Task, files: Sequence[str], options: ClipOptions | None = None) -> "Cycle":
    """Change a walking task, so that it moves like these clips. Returns their average cycle.

    The clock nears the clips' cadence, the reward `cycle` follows their joints, and the policy
    gets those joints to move.
    """
    # These load numba.
    from footfall_env_core.clips.loading import load_clips, refuse_doubts
    from footfall_env_core.clips.poser import Poser
    from footfall_env_core.clips.strides import average_cycle

    anatomy, clocks = anatomy_of(task.robot), with_role(task.events, "advances_clock")
    if not clocks or (ranges := command_ranges(task, anatomy.scene)) is None:
        raise InputError("--style needs a task that follows commands to a gait clock.")
    if not files:
        raise InputError("`style` names no clips.")
    poser = Poser(anatomy.scene)
    refuse_doubts(clips := load_clips(files, poser, options or ClipOptions()))
    if remarks := [f"{clip.name}: {text}" for clip in clips for text in clip.file_warnings]:
        warnings.warn(listed([remark.rstrip(".") for remark in remarks], 5) + ".", stacklevel=2)
    cycle = average_cycle(clips, poser, gait.alternating_feet(anatomy.scene))
    _check_speed(cycle, float(ranges[0, 1]), anatomy.leg_length)

    knees = [knee.name for knee in anatomy.knees]
    importance = dict.fromkeys(anatomy.leg_joints, 0.1) | dict.fromkeys(anatomy.swing_joints, 0.3)
    importance |= dict.fromkeys(knees, 1.0) | dict.fromkeys(anatomy.arm_joints, _ARM_IMPORTANCE / 2)
    offsets = (cycle.angles - anatomy.scene.default_pose).T
    angles = {name: offsets[anatomy.scene.joint_names.index(name)] for name in importance}
    task.rewards["cycle"] = _following(anatomy, angles, importance, round(cycle.speed, 3))
    task.rewards.pop("knees", None)  # The cycle says how they bend.
    _set_cadence(task, cycle.frequency_hz)
    _fit_recipes(task, anatomy, list(angles))
    return cycle


def _set_cadence(task: Task, recorded_hz: float) -> None:
    placing = with_role(task.rewards, "places_feet").values()
    quickest_hz = recorded_hz * (_MOST_HURRY if placing else 1.0)
    for clock in with_role(task.events, "advances_clock").values():
        own_hz = clock.parameters["frequency_hz"]
        clock.parameters["frequency_hz"] = round(min(max(own_hz, recorded_hz), quickest_hz), 3)
        slowing = own_hz / clock.parameters["frequency_hz"]
    for term in placing:
        term.parameters["reach_s"] = round(term.parameters["reach_s"] * slowing, 3)


def _check_speed(cycle: "Cycle", top_speed: float, leg_length: float) -> None:
    advice = "Check their --fps, use other clips, or change --env.events.command.limits."
    if cycle.speed > 1.25 * top_speed:
        raise InputError(
            f"the clips of --style go at {cycle.speed:.2f} m/s, and the task's commands only to "
            f"{top_speed:g}. {advice}"
        )
    step = top_speed / (2 * cycle.frequency_hz)
    if top_speed > (most := max(2 * cycle.speed, 1.5 * leg_length * 2 * cycle.frequency_hz)):
        raise InputError(
            f"the clips of --style take {120 * cycle.frequency_hz:.0f} steps a minute, so the "
            f"task's {top_speed:g} m/s would need steps of {step:.2f} m. They suit commands of "
            f"up to {np.floor(100 * most) / 100:g} m/s. {advice}"
        )


def _following(
    anatomy: "Anatomy", angles: Mapping[str, Values], importance: Mapping[str, float], speed: float
) -> Reward:
    """The cost for these joints' even samples of a cycle, in rad from the default pose."""
    samples = np.array(list(angles.values()))
    terms = np.fft.rfft(samples)[:, : _HARMONICS + 1] / samples.shape[1]
    waves = np.stack([-2 * terms.imag, 2 * terms.real], axis=2)[:, 1:].reshape(len(terms), -1)
    return Reward(
        gait.cycle_error,
        _WEIGHT,
        cycle=np.c_[terms[:, 0].real, waves].round(4),
        joints=np.array([anatomy.scene.joint_names.index(name) for name in angles]),
        importance=np.array([importance[name] for name in angles]),
        speed=speed,
    )


def _fit_recipes(task: Task, anatomy: "Anatomy", followed: list[str]) -> None:
    names = anatomy.scene.joint_names
    for recipe in task.training.values():
        if "learner.joints" in recipe:
            moved = {names[i] for i in match_names(recipe["learner.joints"], names, "joint")}
            recipe["learner.joints"] = pattern_of(n for n in names if n in {*moved, *followed})
    if anatomy.is_biped and (apg := task.training.get("cpu.apg", {})).get("steps"):
        apg |= Recipe(steps=max(apg["steps"], _LEAST_BIPED_STEPS))
