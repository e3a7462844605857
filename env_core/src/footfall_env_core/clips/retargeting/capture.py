"""A BVH as a person in Footfall's frame, with what had to be found out about its file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from footfall_env_core.clips.clip import Doubles, Doubt
from footfall_env_core.clips.formats.bvh_file import Bvh, Joint
from footfall_env_core.clips.retargeting.geometry import UP, length, unit
from footfall_env_core.clips.retargeting.limbs import find_limbs, handedness
from footfall_env_core.clips.retargeting.skeleton_map import Limbs, read_map
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import METRES, ClipOptions

_USUAL_LEGS = (0.55, 1.15)  # m, from hip to ankle
_CLEAR_UP = 0.7  # the least mean cosine between the body and the axis
_LEAD_IN_FRAMES = 8
# Other lengths here are shares of a leg's.
_LEAP, _LEAP_RATIO = 0.15, 5.0
_AT_ZERO, _OFF_ZERO, _LEVEL_GROUND = 0.1, 0.3, 0.4


@dataclass(frozen=True)
class Capture:
    """Lengths are in legs, from hip to ankle, and z is up."""

    joints: list[Joint]
    limbs: Limbs
    fps: float
    first_frame: int  # of the file
    positions: Doubles  # (frames, joints, 3)
    rotations: Doubles
    rest: tuple[Doubles, Doubles] | None  # one frame of both, if the zero pose is a standing one
    found: dict[str, str]
    warnings: list[str]
    doubts: list[Doubt]


def interpret(bvh: Bvh, options: ClipOptions) -> Capture:
    if len(bvh.rows) < 2:
        raise InputError("it has fewer than two frames, so it holds no motion.")
    joints, (positions, rotations) = bvh.joints, bvh.poses()
    if options.skeleton is None:
        limbs = find_limbs(joints, positions[min(_LEAD_IN_FRAMES, len(positions) // 4) :])
    else:
        limbs = read_map(Path(options.skeleton), joints)
    bones = np.median(length(np.diff(positions[:, np.array(limbs)], axis=2)), axis=0)
    if not bones.all():
        raise InputError("a bone of its limbs has no length. Check the map.")
    size = float(bones[:2].sum() / 2)
    body = positions[:, np.array(limbs)] / size
    first = _lead_in(body)
    up, doubts = _find_up(body[first:], options.up)
    axis = int(np.abs(up).argmax())
    ahead = np.roll(np.abs(up), 1)
    turn = np.array([ahead, np.cross(up, ahead), up])
    warnings = []
    if handedness(limbs, joints, positions[first:]) < 0:
        turn[1] *= -1
        warnings.append("by the map's sides it is a mirror image, so it was mirrored back.")
    if unused := options.flags("fps", "units", "angles", "quaternions", "joint_order"):
        warnings.append(f"it is a BVH, so {', '.join(unused)} was not used.")
    rest_positions, rest_rotations = bvh.poses(at_rest=True)
    rest_pose = _name_pose(rest_positions[0, np.array(limbs)])
    units = [name for name, m in METRES.items() if _USUAL_LEGS[0] < size * m < _USUAL_LEGS[1]]
    found = {
        **{
            key: ", ".join(joints[joint].name for joint in limb)
            for key, limb in limbs._asdict().items()
        },
        "up": "-" * int(up[axis] < 0) + "xyz"[axis],
        "units": f"{units[0] if units else 'its own'}, with legs {size:.3g} long",
        "rest_pose": rest_pose or "none, so the clip's most upright frames stand in",
        "frames": f"{len(positions):,} at {bvh.fps:g} fps"
        + f", less {first} at the start from which it leaps" * bool(first),
    }
    rest = (rest_positions @ turn.T / size, turn @ rest_rotations) if rest_pose else None
    moving = positions[first:] @ turn.T / size, turn @ rotations[first:]
    return Capture(joints, limbs, bvh.fps, first, *moving, rest, found, warnings, doubts)


def _lead_in(body: Doubles) -> int:
    """How many frames at the start hold a pose for calibration, such as a T-pose."""
    steps = length(np.diff(body[: 3 * _LEAD_IN_FRAMES], axis=0)).max(axis=(1, 2))
    firsts, leap = steps[:_LEAD_IN_FRAMES], max(_LEAP, _LEAP_RATIO * np.median(steps))
    if firsts.max() <= leap:
        return 0
    # A filter may have spread the leap over the next frames.
    return int(np.flatnonzero(firsts > leap / 3).max()) + 1


def _find_up(body: Doubles, given: str | None) -> tuple[Doubles, list[Doubt]]:
    """The file's vertical, from the limbs' joints as (frames, 4, 3, 3)."""
    along = unit(body[:, 2:, 0].mean(axis=1) - body[:, :2, 2].mean(axis=1)).mean(axis=0)
    if given:
        return np.eye(3)["xyz".index(given)], []
    axis = int(np.abs(along).argmax())
    up = np.eye(3)[axis] * np.sign(along[axis])
    lows = (body * np.where(up < 0, -1, 1)).min(axis=(1, 2))
    is_level = np.ptp(np.percentile(lows, (10, 90), axis=0), axis=0) < _LEVEL_GROUND
    on_floor = is_level & (np.abs(np.median(lows, axis=0) - _AT_ZERO / 2) < _AT_ZERO)
    has_floor = on_floor[axis] and on_floor.sum() == 1
    if abs(along[axis]) < (_CLEAR_UP / 2 if has_floor else _CLEAR_UP):
        cause = "the body is seldom upright along any axis"
    elif not is_level[axis]:
        cause = f"the body is upright along {'xyz'[axis]}, but on no level ground"
    elif on_floor[1:].any() and not on_floor[axis] and abs(np.median(lows[:, axis])) > _OFF_ZERO:
        cause = f"it may stand along {'xyz'[axis]}, or lie on the floor"
    else:
        return up, []
    guess = UP if on_floor[2] and not on_floor[1] else np.eye(3)[1]
    return guess, [Doubt(cause, f"{'xyz'[guess.argmax()]} up", "--up y or z")]


def _name_pose(body: Doubles) -> str | None:
    """What the limbs' joints, as (4, 3, 3), are called as a pose. None unless it stands."""
    down = unit(body[:2, 0].mean(axis=0) - body[2:, 0].mean(axis=0))
    hips, shoulders = unit(body[::2, 0] - body[1::2, 0])
    bones = unit(np.diff(body, axis=1))
    if (bones[:2] @ down).min() < 0.85 or hips @ shoulders < 0.9:
        return None
    droop = (bones[2:, 0] @ down).mean()
    return "T-pose" if droop < 0.35 else "A-pose" if droop < 0.94 else "arms down"
