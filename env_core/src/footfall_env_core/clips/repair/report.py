"""Says what each stage of a repair changed, and by how much. A stage that did nothing is silent."""

from collections.abc import Iterator, Sequence

import numpy as np

from footfall_env_core.clips.clip import Clip, Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import Contacts
from footfall_env_core.clips.repair.filters import Flags
from footfall_env_core.clips.repair.overlaps import overlap_depths
from footfall_env_core.clips.repair.skeleton import Skeleton

_NEGLIGIBLE_DISTANCE, _NEGLIGIBLE_ANGLE = 0.005, 0.03  # m, rad
_SMALLEST_ANGLE = 0.005  # rad: less would print as zero


def is_negligible(before: Clip, after: Clip, skeleton: Skeleton) -> bool:
    joints = before.qpos[:, 7:]
    return bool(
        np.abs(joints - joints.clip(skeleton.low, skeleton.high)).max() < _SMALLEST_ANGLE
        and np.abs(after.qpos[:, 7:] - joints).max() < _NEGLIGIBLE_ANGLE
        and _distances(before, after, skeleton).max() < _NEGLIGIBLE_DISTANCE
    )


def spikes(clip: Clip, despiked: Doubles, found: Flags) -> Iterator[str]:
    if found.any():
        worst = np.abs(despiked - clip.qpos)[:, 7:]
        frame, joint = np.unravel_index(worst.argmax(), worst.shape)
        name, time = clip.joint_names[joint], frame / clip.fps
        where = f", moving {name} by {worst.max():.2f} rad at {time:.2f} s"
        count = f"removed spikes from {found.sum()} of {clip.frames} frames"
        yield count + (where if worst.max() >= _SMALLEST_ANGLE else "")


def smoothing(before: Doubles, after: Doubles) -> Iterator[str]:
    change = np.abs(after - before)[:, 7:]
    if change.max() >= _SMALLEST_ANGLE:
        yield f"smoothed the joints by up to {change.max():.2f} rad"


def limits(before: Doubles, after: Doubles, names: Sequence[str]) -> Iterator[str]:
    change = np.abs(after - before)[:, 7:]
    if count := int((change >= _SMALLEST_ANGLE).any(axis=1).sum()):
        yield (
            f"brought joints within their limits in {count} frames, "
            f"{names[change.max(axis=0).argmax()]} by {change.max():.2f} rad"
        )


def grounding(
    before: Doubles, after: Doubles, contacts: Contacts, fps: float, skeleton: Skeleton
) -> Iterator[str]:
    rise = 100 * (after - before)[:, 2]
    bend = np.abs(after - before)[:, 7:][:, skeleton.legs.any(axis=0)].max(initial=0)
    yield (
        f"moved the root's height by {rise.min():+z.1f} to {rise.max():+z.1f} cm, "
        f"and leg joints by up to {bend:.2f} rad"
    )
    (old, _), (new, others) = skeleton.heights(before), skeleton.heights(after)
    if contacts.touching.any():
        was, now = (100 * np.abs(soles[contacts.touching]).mean() for soles in (old, new))
        yield f"standing feet were {was:.1f} cm from the ground on average, and are {now:.1f}"
    if flights := filters.spans(contacts.flying):
        lowest = np.minimum(new.min(axis=1), others)
        top = max(flights, key=lambda flight: lowest[flight].max())
        which = "a jump" if len(flights) == 1 else f"{len(flights)} jumps, the highest"
        yield (
            f"kept {which} of {100 * lowest[top].max():.0f} cm, "
            f"from {top.start / fps:.2f} to {top.stop / fps:.2f} s"
        )


def overlaps(before: Doubles, after: Doubles, skeleton: Skeleton) -> Iterator[str]:
    was, left = overlap_depths(before, skeleton), overlap_depths(after, skeleton)
    if (turn := np.abs(after - before).max()) >= _SMALLEST_ANGLE:
        yield (
            f"turned arm joints by up to {turn:.2f} rad, where the robot was up to "
            f"{100 * was.max():.1f} cm inside itself in {np.count_nonzero(was)} frames"
        )
    if left.max() > _NEGLIGIBLE_DISTANCE:
        yield (
            f"left the robot up to {100 * left.max():.1f} cm inside itself "
            f"in {np.count_nonzero(left)} frames"
        )


def overall(before: Clip, after: Clip, skeleton: Skeleton) -> Iterator[str]:
    (spin, speed), (new_spin, new_speed) = _peak_speeds(before), _peak_speeds(after)
    yield (
        f"peak joint speed went from {speed:.1f} to {new_speed:.1f} rad/s, "
        f"and the root's spin from {spin:.1f} to {new_spin:.1f}"
    )
    moved = 100 * _distances(before, after, skeleton)
    yield f"in all, bodies moved by {moved.mean():.1f} cm on average, and {moved.max():.1f} at most"


def _peak_speeds(clip: Clip) -> tuple[float, float]:
    qvel = clip.qvel()
    return np.linalg.norm(qvel[:, 3:6], axis=1).max(), np.abs(qvel[:, 6:]).max()


def _distances(before: Clip, after: Clip, skeleton: Skeleton) -> Doubles:
    moves = skeleton.body_positions(after.qpos) - skeleton.body_positions(before.qpos)
    distances: Doubles = np.linalg.norm(moves, axis=-1)
    return distances
