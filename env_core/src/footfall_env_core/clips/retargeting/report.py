"""Measures how near a fit is to the person, and what it left that a robot cannot do."""

from collections.abc import Iterator

import numpy as np

from footfall_env_core.clips.clip import Doubles, FitErrors
from footfall_env_core.clips.retargeting.fit import FPS, Targets
from footfall_env_core.clips.retargeting.geometry import length, to_world
from footfall_env_core.clips.retargeting.humanoid import Humanoid
from footfall_env_core.clips.retargeting.planting import sole_steps

_BONES = ("thigh", "shank", "upper arm", "forearm", "chest up")
_TOUCHING = 0.003  # m
# A warning is given beyond these.
_FAR_BONES = 20.0  # degrees
_FAST_SLIDE, _DEEP_OVERLAP = 0.02, 0.005  # m/s, m


def measure(qpos: Doubles, targets: Targets, robot: Humanoid) -> FitErrors:
    pos, rot = robot.skeleton.body_frames(qpos)
    angles = {}
    for name, (body, local) in robot.axes.items():
        if name.endswith(_BONES):
            cosines = np.vecdot(to_world(rot[:, body], local), targets.directions[name])
            angles[name.removesuffix(" up")] = np.degrees(np.arccos(cosines.clip(-1, 1)))
    worst = max(angles, key=lambda name: angles[name].max())
    distances = [
        length(pos[:, body] + to_world(rot[:, body], local) - targets.points[name])
        for name, (body, local) in robot.points.items()
    ]
    slides, lowest = [], 0.0
    for foot in robot.skeleton.feet:
        heights, slips = sole_steps(foot, pos[:, foot.body], rot[:, foot.body])
        touching, speeds = heights < _TOUCHING, FPS * length(slips)
        slides += np.max(speeds * touching, axis=1)[touching.any(axis=1)].tolist()
        lowest = min(lowest, foot.height(pos[:, foot.body], rot[:, foot.body]).min())
    return FitErrors(
        bone_angle_deg=float(np.mean(list(angles.values()))),
        worst_bone_angle_deg=float(angles[worst].max()),
        worst_bone=worst,
        worst_time_s=float(angles[worst].argmax() / FPS),
        position_m=float(np.mean(distances)),
        slide_m_s=float(np.mean(slides or [0.0])),
        sink_m=abs(float(lowest)),
        overlap_m=float(robot.collider.depths(qpos).max()),
    )


def fit_warnings(errors: FitErrors) -> Iterator[str]:
    if errors.bone_angle_deg > _FAR_BONES:
        yield (
            f"the robot's bones are {errors.bone_angle_deg:.0f}° from the person's on average. "
            "Check it with `footfall motion preview`."
        )
    if errors.slide_m_s > _FAST_SLIDE:
        yield (
            f"standing feet slide at {100 * errors.slide_m_s:.1f} cm/s on average, "
            "as where the person glides, pivots or walks on the spot."
        )
    if errors.overlap_m > _DEEP_OVERLAP:
        yield f"the fit leaves the robot up to {100 * errors.overlap_m:.1f} cm inside itself."
