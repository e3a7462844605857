"""What makes a recording unusable, and what only deserves a warning."""

from collections.abc import Sequence

import numpy as np

from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.formats.recording import OTHER_ROBOT, Recording
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import METRES

_HIGHEST_ROOT = 5.0  # m
_FARTHEST_ROOT = 1e5
# A joint's move is a jump if it exceeds both of these.
_SMALLEST_JUMP = 0.5  # rad in one frame
_SLOWEST_JUMP = 15.0  # rad/s
_SMALLEST_LEAP, _SLOWEST_LEAP = 0.2, 10.0  # the same for the root's position, in m and m/s
_SMALLEST_TURN, _SLOWEST_TURN = 0.8, 25.0  # and for its rotation
_LARGEST_OFFSET = 0.2  # m. Retargeting leaves feet nearer the ground than this.
_LIMIT_SLACK = 0.02  # rad
_GROUND_SLACK = 0.01  # m


def check_recording(recording: Recording, joint_names: Sequence[str], up: str) -> None:
    position, quat, joints = arrays = recording.root_pos, recording.root_quat, recording.joint_pos
    position_key, quat_key, joints_key = recording.keys
    named = list(zip(recording.keys, arrays, strict=True))
    if len({len(array) for array in arrays}) > 1:
        counts = ", ".join(f"{key} has {len(array)}" for key, array in named)
        raise InputError(f"its frame counts differ: {counts}.")
    if len(joints) < 2:
        found = "one frame" if len(joints) else "no frames"
        raise InputError(f"it has {found}, and a motion needs two or more.")
    if joints.shape[1] != len(joint_names):
        counts = f"{joints.shape[1]} joints, and this robot has {len(joint_names)}"
        raise InputError(f"{joints_key} has {counts}. {OTHER_ROBOT}")

    def joint_at(column: int) -> str:
        # Without names, a file's joint order is not known yet.
        is_known = recording.joints_are_named or recording.body_pos is None
        return joint_names[column] if is_known else f"column {column} of {joints_key}"

    for key, array in named:
        if not np.isfinite(array).all():
            frame, column = np.argwhere(~np.isfinite(array))[0]
            where = joint_at(column) if array is joints else key
            raise InputError(f"{where} is {array[frame, column]} at {recording.place(frame)}.")
    frame, column = np.unravel_index(np.argmax(np.abs(joints)), joints.shape)
    if abs(joints[frame, column]) > 2 * np.pi:
        raise InputError(
            f"{joint_at(int(column))} is {joints[frame, column]:g} at "
            f"{recording.place(int(frame))}. If its angles are not radians, pass --angles degrees."
        )
    _, y, z = np.median(np.abs(position), axis=0)
    if (height := y if up == "y" else z) > _HIGHEST_ROOT:
        raise InputError(
            f"the root's height in {position_key} is about {height:.0f} m. Are these "
            + ("millimetres (--units mm)" if height > 300 else "centimetres (--units cm)")
            + (", or is y up (--up y)?" if 0.1 < y < 2 else "?")
        )
    if far := np.flatnonzero(np.abs(position).max(axis=1) > _FARTHEST_ROOT).tolist():
        where = recording.place(far[0])
        raise InputError(f"{position_key} is {position[far[0]]} at {where}, which is too far.")
    norm = np.linalg.norm(quat.clip(-1e6, 1e6), axis=1)
    not_unit = np.abs(norm - 1) > 0.1
    if not_unit.any():
        frame = np.flatnonzero(not_unit)[0]
        raise InputError(
            f"{quat_key} is {'zero' if norm[frame] == 0 else f'of length {norm[frame]:.3g}'} at "
            f"{recording.place(frame)}. A rotation needs a quaternion of length 1."
        )
    if abs((worst := norm[np.abs(norm - 1).argmax()]) - 1) > 0.05:  # as after a low-pass filter
        recording.warnings.append(f"{quat_key} has lengths as far off as {worst:.2f}: set to 1.")


def sole_height(clip: Clip, poser: Poser) -> float:
    """The lower foot's median height above the ground."""
    return float(np.median(poser.derive(["foot_height"], clip.qpos)[0].min(axis=1)))


def fits_feet(clip: Clip, poser: Poser) -> bool:
    """Whether a clip floats far above the ground, and would stand if its metres were feet."""
    height, root = sole_height(clip, poser), float(np.median(clip.qpos[:, 2]))
    standing = root - height
    return height > _LARGEST_OFFSET and abs(root * METRES["ft"] - standing) < 0.2 * standing


def question_offset(height: float) -> str:
    """Advice to add to a message about feet that are this far above the ground, if any."""
    return " That is far: check --units, --up and --robot." * (abs(height) > _LARGEST_OFFSET)


def find_flaws(clip: Clip, poser: Poser, first_frame: int = 0) -> list[str]:
    """Warnings about the motion. `first_frame` is where a trimmed clip starts in its file."""
    position, quat, joints = np.split(clip.qpos, [3, 7], axis=1)
    leaps = np.linalg.norm(np.diff(position, axis=0), axis=1)
    turns = 2 * np.arccos(np.abs(np.sum(quat[1:] * quat[:-1], axis=1)).clip(max=1))
    flaws = []
    for moves, limit, what in (
        (leaps, max(_SMALLEST_LEAP, _SLOWEST_LEAP / clip.fps), "jumps by {:.2f} m"),
        (turns, max(_SMALLEST_TURN, _SLOWEST_TURN / clip.fps), "turns by {:.2f} rad"),
    ):
        if count := int((moves > limit).sum()):
            flaws.append(
                f"the root {what.format(moves.max())} at frame {first_frame + moves.argmax() + 1}"
                + (f", the largest of {count} such moves." if count > 1 else ".")
            )
    jumps = np.abs(np.diff(joints, axis=0))
    if count := int((jumps > max(_SMALLEST_JUMP, _SLOWEST_JUMP / clip.fps)).sum()):
        frame, joint = np.unravel_index(np.argmax(jumps), jumps.shape)
        flaws.append(
            f"{clip.joint_names[joint]} jumps by {jumps.max():.2f} rad "
            f"at frame {first_frame + frame + 1}"
            + (f", the largest of {count} joint jumps." if count > 1 else ".")
        )
    excess = np.abs(joints - poser.within_limits(joints))
    if count := int((excess > _LIMIT_SLACK).any(axis=1).sum()):
        frame, joint = np.unravel_index(excess.argmax(), excess.shape)
        flaws.append(
            f"joints pass their limits in {count} of {clip.frames} frames: at worst "
            f"{clip.joint_names[joint]}, by {excess.max():.2f} rad at frame {first_frame + frame}."
        )
    # A repaired clip is grounded, however much of it is spent in the air.
    if not clip.repair and abs(height := sole_height(clip, poser)) > _GROUND_SLACK:
        flaws.append(
            f"the feet {'float' if height > 0 else 'sink'} by {100 * abs(height):.1f} cm."
            + (question_offset(height) or " Grounding the clip (--ground) corrects that.")
        )
    return flaws
