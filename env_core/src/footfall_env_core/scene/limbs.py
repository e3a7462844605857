"""Finds a model's legs, feet and arms from its geometry, whatever they are called."""

import re
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError, listed
from footfall_env_core.robots import Tracking
from footfall_env_core.scene.building import lowest_point
from footfall_env_core.scene.joint_tree import children_of, joint_above, joint_parents, path_to
from footfall_env_core.scene.linkages import linked_groups

SHOULDER_JOINTS = 3  # The elbow follows them.
_LEVEL_SHARE = 0.2  # of the base's height: limbs that end this near the lowest one are legs
_SOLE_SHARE = 0.02  # likewise, for the shapes of one sole
_SHIN_SHARE = 0.12  # and for how high the middle of a foot's shape may be
_PLAY = 0.1  # rad: a joint with less range stands for backlash


@dataclass
class Leg:
    joints: list[int]  # MuJoCo's ids, from the hip down
    shapes: list[int]  # of the foot


def posed(model: Any, angles: NDArray[np.float64], data: Any = None) -> Any:
    """Kinematics with the base upright at the origin."""
    data = data or mujoco.MjData(model)
    data.qpos[:] = [0, 0, 0, 1, 0, 0, 0, *angles]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    return data


def find_legs(model: Any, data: Any) -> list[Leg]:
    """The limbs that reach lowest."""
    shapes: dict[int, list[int]] = {}
    for geom in np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist():
        shapes.setdefault(joint_above(model, geom), []).append(geom)
    inner = {above for joint in shapes for above in path_to(model, joint)[:-1]} | {0}
    level = trunk_centre(model, data)[2]
    depths = {end: level - lowest_point(model, data, *shapes[end]) for end in shapes.keys() - inner}
    for group in linked_groups(model):  # A rod may end as low as the foot that it moves.
        for rod in sorted(group & depths.keys(), key=depths.__getitem__)[:-1]:
            del depths[rod]
    height = max(depths.values(), default=0.0)
    ends = [end for end in sorted(depths) if depths[end] > (1 - _LEVEL_SHARE) * height > 0]
    if len(ends) < 2 or len(ends) % 2:
        found = listed(model.body(model.jnt_bodyid[end]).name for end in ends) or "nothing"
        raise InputError(
            f"cannot find pairs of feet: the limbs that reach lowest end in {found}. "
            "The model needs z up, collision shapes on its feet, and legs that point down at zero "
            "angles or in a keyframe. Or write the description yourself: see docs/robots.md."
        )
    if len(ends) == 2:
        ends = [_ankle_above(model, data, end, shapes, height) for end in ends]
    legs = legs_of(model, [shapes[end] for end in ends])
    return [Leg(leg.joints, _foot(model, data, leg, height, len(legs) == 2)) for leg in legs]


def trunk_centre(model: Any, data: Any) -> NDArray[np.float64]:
    """The centre of mass of the base and all that is welded to it."""
    masses = np.where(model.body_weldid == 1, model.body_mass, 0.0)
    centre: NDArray[np.float64] = masses @ data.xipos / masses.sum()
    return centre


def legs_of(model: Any, feet: list[list[int]]) -> list[Leg]:
    """For each foot's shapes, the joints that move no other foot. Mere play is left out."""
    has_play = model.jnt_limited.astype(bool) & (np.diff(model.jnt_range)[:, 0] < _PLAY)
    paths = [path_to(model, joint_above(model, foot[0])) for foot in feet]
    paths = [[joint for joint in path if not has_play[joint]] for path in paths]
    return [
        Leg([joint for joint in path if sum(joint in other for other in paths) == 1], foot)
        for path, foot in zip(paths, feet, strict=True)
    ]


def find_arms(model: Any, data: Any, legs: list[Leg]) -> list[list[int]]:
    """A biped's longest other limb on each side, as far as its fingers. Empty without two."""
    parents, masses = joint_parents(model), model.body_subtreemass[model.jnt_bodyid]
    for joint in set().union(*linked_groups(model)):  # A gear or a rod beside a limb is no branch.
        if masses[joint] < 0.5 * masses[children_of(parents, parents[joint])].max():
            parents[joint] = -2 - joint
    chains = []
    for joint in range(1, model.njnt):
        if len(children_of(parents, parents[joint])) > 1:
            chain = [joint]
            while len(below := children_of(parents, chain[-1])) == 1:
                chain += below
            chains.append(chain)
    in_legs = {joint for leg in legs for joint in leg.joints}
    others = [chain for chain in chains if in_legs.isdisjoint(path_to(model, chain[-1]))]
    centre = trunk_centre(model, data)
    margin = 0.1 * np.linalg.norm(data.geom_xpos[legs[0].shapes[0]] - centre)
    arms = []
    for side in (1, -1):
        if found := [c for c in others if side * (data.xanchor[c[-1]] - centre)[1] > margin]:
            arms.append(max(found, key=lambda c: model.body_subtreemass[model.jnt_bodyid[c[0]]]))
    return arms if len(legs) == len(arms) == 2 else []


def pitch_joints(data: Any, joints: list[int]) -> list[int]:
    """The joints among `joints` that swing a limb forwards."""
    return [joint for joint in joints if abs(data.xaxis[joint, 1]) > 0.7]


def sprawls(data: Any, leg: Leg) -> bool:
    """Whether a leg reaches out from an upright hinge, as an insect's does."""
    if len(leg.joints) < 2:
        return False
    swing, lift, *knees = data.xaxis[leg.joints[:3]]
    if abs(swing[2]) < 0.9 or any(abs(lift @ knee) < 0.9 for knee in knees):
        return False
    x, y, z = data.geom_xpos[leg.shapes].mean(axis=0) - data.xanchor[leg.joints[0]]
    return bool(np.hypot(x, y) > 0.35 * abs(z))


def knee_of(data: Any, leg: Leg) -> int | None:
    """The pitch joint below the hip that is nearest to the middle of the leg."""
    pitches = pitch_joints(data, leg.joints)
    if len(pitches) < 2 or sprawls(data, leg):
        return None
    ends = data.xanchor[pitches[0]], data.geom_xpos[leg.shapes].mean(axis=0)
    return min(pitches[1:], key=lambda j: max(np.linalg.norm(data.xanchor[j] - e) for e in ends))


def leg_length(model: Any, data: Any, leg: Leg) -> float:
    """A straight leg's length from hip to ankle, or to the foot if there is no ankle."""
    points = leg_points(model, data, leg)
    if sprawls(data, leg):
        points = np.array([*data.xanchor[leg.joints[1:] or leg.joints], tip_of(model, data, leg)])
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())


def leg_points(model: Any, data: Any, leg: Leg) -> NDArray[np.float64]:
    """(x, z) of the hip, the knee, and the ankle or the foot."""
    pitches = pitch_joints(data, leg.joints) or leg.joints[:1]
    points = [data.xanchor[joint] for joint in pitches]
    if not has_ankle(data, leg):
        points.append(tip_of(model, data, leg))
    return np.array(points)[:, ::2]


def knee_lead(model: Any, data: Any, leg: Leg, knee: int) -> float:
    """How far the knee is ahead of the line from hip to foot, times that line's length."""
    hip, *_, end = leg_points(model, data, leg)
    (ax, az), (bx, bz) = data.xanchor[knee, ::2] - hip, end - hip
    return float(az * bx - ax * bz)


def knee_bend(model: Any, data: Any, leg: Leg, knee: int) -> float:
    """The angle between the thigh and the shin as seen from the side, in rad."""
    hip, *_, end = leg_points(model, data, leg)
    thigh, shin = data.xanchor[knee, ::2] - hip, end - data.xanchor[knee, ::2]
    return float(abs(np.angle(complex(*shin) * complex(*thigh).conjugate())))


def has_ankle(data: Any, leg: Leg) -> bool:
    return len(pitch_joints(data, leg.joints)) > 2


def tip_of(model: Any, data: Any, leg: Leg) -> NDArray[np.float64]:
    """The foot's centre, or its far end if one shape is both shin and foot."""
    centre: NDArray[np.float64] = data.geom_xpos[leg.shapes].mean(axis=0)
    arm, size = centre - data.xanchor[leg.joints[-1]], model.geom_rbound[leg.shapes].max()
    is_shin = not has_ankle(data, leg) and size > 0.5 * np.linalg.norm(arm) > 0
    return centre + size * arm / np.linalg.norm(arm) if is_shin else centre


def tracked_bodies(model: Any, data: Any, legs: list[Leg], arms: list[list[int]]) -> Tracking:
    """BeyondMimic's choice: pelvis and torso; hips, knees and feet; shoulders, elbows and hands."""

    def along(limb: list[int], place: int) -> int:
        return int(model.jnt_bodyid[limb[min(place, len(limb) - 1)]])

    torso = int(model.body_weldid[model.body_parentid[along(arms[0], 0)]]) if arms else 1
    bodies = [1, torso]
    for side, leg in enumerate(sorted(legs, key=lambda leg: -data.geom_xpos[leg.shapes[0], 1])):
        knee = knee_of(data, leg) or leg.joints[-1]
        bodies += [along(leg.joints, 1), model.jnt_bodyid[knee], model.geom_bodyid[leg.shapes[0]]]
        bodies += [along(arms[side], place) for place in (1, SHOULDER_JOINTS, -1)] if arms else []
    return Tracking(
        anchor=model.body(torso).name,
        bodies=list(dict.fromkeys(model.body(body).name for body in bodies)),
        hands=[model.body(along(arm, -1)).name for arm in arms],
    )


def _ankle_above(
    model: Any, data: Any, end: int, shapes: dict[int, list[int]], height: float
) -> int:
    """The first joint of a leg whose shapes reach the ground. Any below it are toes."""
    path = [joint for joint in path_to(model, end) if joint in shapes]
    lows = {joint: lowest_point(model, data, *shapes[joint]) for joint in path}
    return next(joint for joint in path if lows[joint] < lows[end] + _SOLE_SHARE * height)


def _foot(model: Any, data: Any, leg: Leg, height: float, is_biped: bool) -> list[int]:
    """A biped's whole sole. Without an ankle, one shape, since the others near it are the shin."""
    shapes = leg.shapes
    lows = {geom: lowest_point(model, data, geom) for geom in shapes}
    lowest = min(lows, key=lows.__getitem__)
    near = [geom for geom in shapes if lows[geom] < lows[lowest] + _SOLE_SHARE * height]
    # A shin that is level with its foot is a long shape, which stands upright.
    tall = [geom for geom in near if data.geom_xpos[geom, 2] - lows[geom] > _SHIN_SHARE * height]
    if is_biped and (has_ankle(data, leg) or not tall):
        return [geom for geom in near if model.geom_bodyid[geom] == model.geom_bodyid[lowest]]
    is_named = {geom: re.search("foot|toe", model.geom(geom).name.lower()) for geom in near}
    return [min(near, key=lambda geom: (not is_named[geom], model.geom_rbound[geom]))]
