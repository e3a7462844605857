"""Turns a person's motion capture into a robot's clip."""

import functools
import math

import numpy as np

from footfall_env_core import limits
from footfall_env_core.clips.clip import Clip, Doubles, Repair, Retargeting
from footfall_env_core.clips.formats.bvh_file import Bvh
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.repair.filters import low_pass
from footfall_env_core.clips.retargeting import report
from footfall_env_core.clips.retargeting.capture import Capture, interpret
from footfall_env_core.clips.retargeting.fit import FPS, Targets, fit
from footfall_env_core.clips.retargeting.geometry import UP, at_frames, length, unit
from footfall_env_core.clips.retargeting.human import SIDES, describe_human
from footfall_env_core.clips.retargeting.humanoid import Humanoid
from footfall_env_core.clips.retargeting.limbs import tip_of
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import ClipOptions

_SHORTEST_S = 0.2
_JITTER_S = 0.025
_STRETCH = 0.985  # of the robot's legs that a straight human leg takes, since knees keep a bend
_WIDENING = 0.5  # of the robot's extra width at the hips, which its feet take on
_HEAD = 0.3  # of a leg, in the stick figure


def retarget(bvh: Bvh, name: str, poser: Poser, options: ClipOptions) -> Clip:
    """The part of a BVH from `options.start` to `options.end`, fitted to the robot."""
    robot, capture = _humanoid(poser), interpret(bvh, options)
    frames, notes = _chosen_frames(capture, options)
    advice = "Trim it with --start and --end."
    limits.check_memory(8 * len(frames) * poser.scene.model.nv**2, "fitting it", advice)
    targets, figure = _scaled(capture, frames, robot)
    qpos = fit(targets, robot)
    errors = report.measure(qpos, targets, robot)
    return Clip(
        name,
        "bvh",
        FPS,
        poser.scene.joint_names,
        qpos,
        file_warnings=(*capture.warnings, *notes, *report.fit_warnings(errors)),
        repair=Repair((), None),  # A repair would only loosen its feet.
        doubts=tuple(capture.doubts),
        retargeting=Retargeting(capture.found, errors, figure.astype(np.float32), FPS),
    )


@functools.lru_cache(maxsize=2)  # It compiles the model, which takes longer than a short fit.
def _humanoid(poser: Poser) -> Humanoid:
    return Humanoid(poser.scene)


def _chosen_frames(capture: Capture, options: ClipOptions) -> tuple[Doubles, list[str]]:
    """Where each of the clip's frames lies among the capture's, and any warning."""
    first = capture.first_frame / capture.fps
    last = first + (len(capture.positions) - 1) / capture.fps
    start, end = max(options.start or 0.0, first), min(options.end or last, last)
    if end - start < _SHORTEST_S:
        part = " from --start to --end" * bool(options.start or options.end)
        raise InputError(f"it lasts {last:.2f} s, and a fit needs {_SHORTEST_S:g} s{part}.")
    is_short = options.end is not None and options.end > last + 1 / capture.fps
    times = start - first + np.arange(math.floor((end - start) * FPS + 1e-6) + 1) / FPS
    notes = [f"it ends at {last:.2f} s, before --end {options.end:g}."] if is_short else []
    return times * capture.fps, notes


def _scaled(capture: Capture, frames: Doubles, robot: Humanoid) -> tuple[Targets, Doubles]:
    """The person at the robot's size, starting at the origin facing x, and a stick figure of it."""
    human = describe_human(capture)
    x, y, _ = unit(at_frames(human.directions["pelvis left"], frames[:1])[0] * (1, 1, 0))
    heading = np.array([(y, -x, 0), (x, y, 0), UP]) if x or y else np.eye(3)

    def sampled(values: Doubles) -> Doubles:
        return low_pass(at_frames(values, frames) @ heading.T, _JITTER_S * FPS)

    directions = {name: unit(sampled(values)) for name, values in human.directions.items()}
    tips = [tip_of(limb[2], capture.joints, human.positions) for limb in capture.limbs]
    limbs = [human.positions[:, np.array(capture.limbs)], np.stack(tips, axis=1)[:, :, None]]
    joints = _STRETCH * robot.leg_length * sampled(np.concatenate(limbs, axis=2))
    joints += robot.ankle_height * UP - joints[0, :2, 0].mean(axis=0) * (1, 1, 0)
    extra = robot.hip_width - np.median(length(joints[:, 0, 0] - joints[:, 1, 0]))
    outwards = _WIDENING * extra / 2 * directions["pelvis left"] * (1, 1, 0)
    points = {"hips": joints[:, :2, 0].mean(axis=1)}
    for side, sign, ankle in zip(SIDES, (1, -1), joints[:, :2, 2].swapaxes(0, 1), strict=True):
        points[f"{side} ankle"] = ankle + sign * outwards
    return Targets(directions, points), _figure(joints, directions["chest up"] * robot.leg_length)


def _figure(joints: Doubles, up: Doubles) -> Doubles:
    """The ends of a stick figure's bones, from each limb's three joints and its tip."""
    tops = joints[:, :, 0].swapaxes(0, 1)
    hips, neck = tops[:2].mean(axis=0), tops[2:].mean(axis=0)
    trunk = np.array([(hips, neck), (neck, neck + _HEAD * up), tops[:2], tops[2:]])
    limbs = np.stack([joints[:, :, :-1], joints[:, :, 1:]], axis=3).reshape(len(joints), -1, 2, 3)
    return np.hstack([limbs, np.moveaxis(trunk, 2, 0)])
