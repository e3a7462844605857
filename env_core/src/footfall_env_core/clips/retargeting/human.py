"""What a robot imitates of a person: where each bone points, and where the hips and ankles are.

A BVH's joint frames follow no convention. So each axis that is needed is found in its joint's
frame from poses in which it is known, and the joint's rotation then carries it through the clip.
"""

from typing import NamedTuple

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair.filters import Flags
from footfall_env_core.clips.retargeting.capture import Capture
from footfall_env_core.clips.retargeting.geometry import (
    UP,
    across,
    length,
    to_local,
    to_world,
    unit,
)
from footfall_env_core.clips.retargeting.limbs import tip_of
from footfall_env_core.clips.retargeting.skeleton_map import Limb, fork_of

SIDES = ("left", "right")
_UPRIGHT = 0.9  # the cosine within which a trunk is taken to be along an axis
_SLIGHT_BEND = 0.15  # the sine below which a limb's bend says little of its hinge
_STEEPEST_SHANK = 0.6  # the cosine from the vertical, over a flat foot
# Lengths are in legs.
_SHORTEST_TIP = 0.02
_LOW_ANKLE = 0.06


class Human(NamedTuple):
    """Lengths are in legs, and the ankle of a flat foot on the floor is at height zero."""

    directions: dict[str, Doubles]  # (frames, 3) each, by the names of `Humanoid.axes`
    positions: Doubles  # (frames, joints, 3)


def describe_human(capture: Capture) -> Human:
    directions, limbs, positions = _trunk(capture), capture.limbs, capture.positions
    ankle_heights = []
    for side, leg, arm in zip(SIDES, limbs[:2], limbs[2:], strict=True):
        flat = _flat_frames(capture, leg)
        ankle_heights += positions[flat, leg[2], 2].tolist()
        parts = _limb(capture, leg, ("thigh", "shank", "knee"), directions["pelvis left"])
        parts |= _foot(capture, leg, flat, parts["knee"])
        parts |= _limb(capture, arm, ("upper arm", "forearm", "elbow"), None)
        hand = tip_of(arm[2], capture.joints, positions) - positions[:, arm[2]]
        if np.median(length(hand)) > _SHORTEST_TIP:
            # Fingers curl, so it is the wrist that carries the hand, from its straightest.
            wrist = capture.rotations[:, arm[2]]
            longest = length(hand) >= np.percentile(length(hand), 90)
            parts["hand"] = _carried(wrist, wrist[longest], hand[longest])
        directions |= {f"{side} {name}": part for name, part in parts.items()}
    lowest = positions[:, np.array(limbs), 2].min(axis=(1, 2))
    return Human(directions, positions - UP * np.median(ankle_heights or lowest))


def _carried(rotations: Doubles, known_rotations: Doubles, known: Doubles) -> Doubles:
    """A direction that is fixed in a joint's frame, from its values in some poses."""
    return to_world(rotations, unit(np.median(to_local(known_rotations, unit(known)), axis=0)))


def _trunk(capture: Capture) -> dict[str, Doubles]:
    limbs, positions = np.array(capture.limbs), capture.positions
    if capture.rest is None:
        shoulders, hips, ankles = (
            positions[:, joints].mean(axis=1)
            for joints in (limbs[2:, 0], limbs[:2, 0], limbs[:2, 2])
        )
        uprightness = (shoulders - ankles)[:, 2] + 4 * unit(shoulders - hips)[:, 2]
        upright = uprightness >= np.percentile(uprightness, 80)
    known, known_rotations = capture.rest or (positions[upright], capture.rotations[upright])
    ups = unit(known[:, limbs[2:, 0]].mean(axis=1) - known[:, limbs[:2, 0]].mean(axis=1))
    # Skeletons set the shoulders ahead of the hips or behind them, in a body that stands straight.
    ups = np.where(np.abs(ups).max(axis=1, keepdims=True) > _UPRIGHT, np.round(ups), ups)
    directions = {}
    for part, (left, right) in (("pelvis", limbs[:2, 0]), ("chest", limbs[2:, 0])):
        fork = fork_of(capture.joints, left, right)
        lefts = across(known[:, left] - known[:, right], ups)
        for name, axis in (("left", lefts), ("up", ups)):
            rotations = capture.rotations[:, fork], known_rotations[:, fork]
            directions[f"{part} {name}"] = _carried(*rotations, axis)
    return directions


def _limb(
    capture: Capture, limb: Limb, names: tuple[str, str, str], usual_hinge: Doubles | None
) -> dict[str, Doubles]:
    """A limb's two bones, and the axis about which the second folds, if that can be told."""
    upper, lower = unit(np.diff(capture.positions[:, limb], axis=1)).swapaxes(0, 1)
    parts = {names[0]: upper, names[1]: lower}
    bends, rotations = np.cross(upper, lower), capture.rotations[:, capture.joints[limb[1]].parent]
    if (bent := length(bends) > max(_SLIGHT_BEND, 0.7 * length(bends).max())).any():
        usual_hinge = _carried(rotations, rotations[bent], bends[bent])
    if usual_hinge is not None:
        # A limb that is nearly straight bends any way, or a little backwards.
        trust = np.vecdot(bends, usual_hinge).clip(min=0)[:, None]
        parts[names[2]] = unit(across(trust * bends + _SLIGHT_BEND * usual_hinge, upper))
    return parts


def _flat_frames(capture: Capture, leg: Limb) -> Flags:
    """The frames in which a foot is most likely flat on the floor: low, under its knee and slow."""
    knee, ankle = capture.positions[:, leg[1]], capture.positions[:, leg[2]]
    lowest = capture.positions[:, np.array(capture.limbs), 2].min(axis=(1, 2))
    low = (ankle[:, 2] < lowest + _LOW_ANKLE) & (unit(knee - ankle)[:, 2] > _STEEPEST_SHANK)
    # A walk on a treadmill slides its feet, which still keep their tilt and height.
    tilts = capture.rotations[:, leg[2], 2]
    speed = length(np.gradient(np.column_stack([ankle[:, 2], 0.2 * tilts]), axis=0))
    return np.asarray(low & (speed <= np.percentile(speed[low], 40)) if low.any() else low)


def _foot(capture: Capture, leg: Limb, flat: Flags, hinge: Doubles) -> dict[str, Doubles]:
    knee, ankle = capture.positions[:, leg[1]], capture.positions[:, leg[2]]
    rotations = capture.rotations[:, leg[2]]
    if flat.any():
        up = _carried(rotations, rotations[flat], UP)
    else:
        up = _carried(rotations, rotations, knee - ankle)
    toe = across(tip_of(leg[2], capture.joints, capture.positions) - ankle, up)
    ahead = toe if np.median(length(toe)) > _SHORTEST_TIP else np.cross(hinge, up)
    return {"foot": unit(across(_carried(rotations, rotations, ahead), up)), "sole": up}
