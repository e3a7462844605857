"""A motion clip, and resampling it."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall_env_core import limits, rotations
from footfall_env_core.errors import InputError

Doubles = NDArray[np.float64]

FORMAT_VERSION = 1
_RESAMPLING_COPIES = 4  # of the result, at the least


class Doubt(NamedTuple):
    """A convention that a file leaves open. Only looking at the clip may go on with a guess."""

    cause: str
    guess: str
    flag: str  # that settles it


@dataclass(frozen=True)
class Repair:
    """Marks a clip that has been through repair, so that it never goes through again."""

    changes: tuple[str, ...]  # none if it needed none
    recorded: "Clip | None"  # the clip before them, at its own rate


class FitErrors(NamedTuple):
    """How far a retargeted clip is from the person, and from what a robot can do."""

    bone_angle_deg: float  # the mean over the limbs' bones and the chest
    worst_bone_angle_deg: float
    worst_bone: str
    worst_time_s: float
    position_m: float  # the mean over the hips and ankles, with the person at the robot's size
    slide_m_s: float  # the mean, over standing feet, of the fastest point that touches the ground
    sink_m: float
    overlap_m: float


@dataclass(frozen=True)
class Retargeting:
    """How a clip was made from a person's motion."""

    found: dict[str, str]  # about the file's skeleton
    errors: FitErrors
    figure: NDArray[np.float32]  # (frames, bones, 2, 3): the person, at the robot's size
    fps: float  # of the figure


@dataclass(frozen=True)
class Clip:
    """Poses at a steady rate, in the robot's joint order, with wxyz quaternions."""

    name: str
    format: str
    fps: float
    joint_names: tuple[str, ...]
    qpos: Doubles  # (frames, 7 + joints)
    file_warnings: tuple[str, ...] = ()  # about how its file was read
    flaws: tuple[str, ...] = ()  # in the motion itself
    repair: Repair | None = None
    doubts: tuple[Doubt, ...] = ()
    retargeting: Retargeting | None = None

    @property
    def warnings(self) -> tuple[str, ...]:
        notes = [f"{d.cause}, so {d.guess} was assumed. Set it with {d.flag}." for d in self.doubts]
        return (*notes, *self.file_warnings, *self.flaws)

    @property
    def changes(self) -> tuple[str, ...]:
        """What repair did to the clip. A clip without changes is as recorded."""
        return self.repair.changes if self.repair else ()

    @property
    def frames(self) -> int:
        return len(self.qpos)

    @property
    def duration_s(self) -> float:
        return (self.frames - 1) / self.fps

    def with_joints(self, names: tuple[str, ...]) -> "Clip":
        if names == self.joint_names:
            return self
        columns = [*range(7), *(7 + self.joint_names.index(name) for name in names)]
        return replace(self, joint_names=names, qpos=self.qpos[:, columns])

    def frame_at(self, time_s: float) -> int:
        """The first frame that is not before this time."""
        return math.ceil(min(time_s * self.fps, self.frames) - 1e-6)

    def trimmed(self, start_s: float | None, end_s: float | None) -> "Clip":
        """The frames from one time to the other, both included."""
        if start_s is None and end_s is None:
            return self
        start_s, end_s = start_s or 0.0, self.duration_s if end_s is None else end_s
        last = math.floor(min(end_s, self.duration_s) * self.fps + 1e-6)
        qpos = self.qpos[self.frame_at(start_s) : last + 1]
        if len(qpos) < 2:
            raise InputError(
                f"{self.name} lasts {self.duration_s:.2f} s, and has fewer than two frames from "
                f"--start {start_s:g} to --end {end_s:g}."
            )
        notes, repair = self.file_warnings, self.repair
        if end_s > self.duration_s + 1 / self.fps:
            notes += (f"it ends at {self.duration_s:.2f} s, before --end {end_s:g}.",)
        if repair and repair.recorded:
            repair = replace(repair, recorded=repair.recorded.trimmed(start_s, end_s))
        return replace(self, qpos=qpos, file_warnings=notes, repair=repair)

    def resampled(self, fps: float) -> "Clip":
        """The clip at `fps`: linear in positions and joints, and by the shorter arc in rotation."""
        if math.isclose(fps, self.fps):
            return self
        frames = math.floor(self.duration_s * fps + 1e-6) + 1
        if frames < 2:
            raise InputError(
                f"{self.name} lasts {self.duration_s:.3g} s: too short for {fps:g} fps."
            )
        self._check_length(frames, fps)
        position = np.arange(frames) * (self.fps / fps)
        before = np.minimum(position.astype(int), self.frames - 2)
        share = (position - before)[:, None]
        first, second = self.qpos[before], self.qpos[before + 1]
        qpos = first + share * (second - first)
        turn = rotations.to_rotation_vector(rotations.between(first[:, 3:7], second[:, 3:7]))
        step = rotations.from_rotation_vector(share * turn)
        qpos[:, 3:7] = rotations.multiply(first[:, 3:7], step)
        return replace(self, fps=fps, qpos=qpos)

    def qvel(self) -> Doubles:
        """Velocities by central differences, one-sided at the ends, since files hold poor ones."""
        rates = np.gradient(self.qpos, 1 / self.fps, axis=0)
        # A turn has the same axis in the frames before and after it, so neighbours can be averaged.
        turns = rotations.between(self.qpos[:-1, 3:7], self.qpos[1:, 3:7])
        spin = self.fps * rotations.to_rotation_vector(turns)
        spin = np.concatenate([spin[:1], (spin[:-1] + spin[1:]) / 2, spin[-1:]])
        return np.concatenate([rates[:, :3], spin, rates[:, 7:]], axis=1)

    def to_npz(self) -> bytes:
        qvel = self.qvel().astype(np.float32)
        arrays = {
            "footfall_format_version": FORMAT_VERSION,
            "fps": self.fps,
            "joint_names": np.array(self.joint_names),
            "root_pos": self.qpos[:, :3],
            "root_quat": self.qpos[:, 3:7],
            "joint_pos": self.qpos[:, 7:],
            "root_lin_vel_w": qvel[:, :3],
            "root_ang_vel_b": qvel[:, 3:6],
            "joint_vel": qvel[:, 6:],
        }
        if self.repair:
            arrays["repairs"] = np.array(self.changes, str)
        if self.repair and self.repair.recorded:
            recorded = self.repair.recorded.with_joints(self.joint_names)
            arrays |= {"recorded_fps": recorded.fps, "recorded_qpos": recorded.qpos}
        return npz_bytes(arrays)

    def _check_length(self, frames: int, fps: float) -> None:
        what = f"{self.name} at {fps:g} fps"
        advice = "Trim it with --start and --end, or lower the rate."
        try:
            limits.CLIP_FRAMES.check("the number of frames in a clip", frames)
        except InputError as error:
            raise InputError(f"{what} is too long: {error} {advice}") from None
        limits.check_memory(_RESAMPLING_COPIES * frames * self.qpos[0].nbytes, what, advice)


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def describe_reference(clips: Sequence[Clip]) -> str:
    """What a score on these clips was measured against."""
    changed = [bool(clip.changes) for clip in clips]
    return "repaired" if all(changed) else "partly repaired" if any(changed) else "as recorded"
