"""Reads BVH, a text format for motion capture: a tree of joints, and a row for each frame."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import webencodings

from footfall_env_core import limits
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError
from footfall_env_core.system.text_files import read_text

_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]
_LARGEST_NUMBER = 1e9
_KEYWORD = re.compile(r"(end\s*site|frame\s*time|\w+|\S)\s*:?\s*(.*)", re.IGNORECASE)


@dataclass
class Joint:
    name: str
    parent: int  # -1 for the root
    offset: Doubles | None = None
    channels: dict[int, int] = field(default_factory=dict)  # from an index of _CHANNELS to a column


@dataclass(frozen=True)
class Bvh:
    joints: list[Joint]  # parents first, with each End Site as a joint without channels
    rows: Doubles
    fps: float

    def poses(self, *, at_rest: bool = False) -> tuple[Doubles, Doubles]:
        """Positions as (frames, joints, 3), and rotations. At rest, one frame with no rotation."""
        frames = 1 if at_rest else len(self.rows)
        shape = (frames, len(self.joints), 3)
        limits.check_memory(64 * math.prod(shape), "its skeleton", "Split it into shorter clips.")
        positions, rotations = np.empty(shape), np.empty((*shape, 3))
        for index, joint in enumerate(self.joints):
            position, rotation = self._shifts(joint)[:frames], np.tile(np.eye(3), (frames, 1, 1))
            if joint.parent >= 0:
                rotation = rotations[:, joint.parent].copy()
                position = positions[:, joint.parent] + (rotation @ position[..., None])[..., 0]
            for channel, column in joint.channels.items():
                if channel >= 3 and not at_rest:
                    _turn(rotation, channel - 3, np.radians(self.rows[:, column, None]))
            positions[:, index], rotations[:, index] = position, rotation
        return positions, rotations

    def _shifts(self, joint: Joint) -> Doubles:
        """Where the joint is in its parent's frame."""
        assert joint.offset is not None
        shifts = np.tile(joint.offset, (len(self.rows), 1))
        if axes := [channel for channel in joint.channels if channel < 3]:
            moves = self.rows[:, [joint.channels[axis] for axis in axes]]
            # Most writers' positions replace the offset. Those that add to it leave them near zero.
            adds = np.median(np.linalg.norm(moves, axis=1)) < np.linalg.norm(shifts[0, axes]) / 2
            shifts[:, axes] = moves + adds * shifts[:, axes]
        return shifts


def is_bvh(path: Path) -> bool:
    """Whether a file starts as a BVH does, or else is text with a BVH's suffix."""
    with path.open("rb") as file:
        start = webencodings.decode(file.read(1024), "utf-8")[0]
    has_suffix = path.suffix.lower() == ".bvh" and "\0" not in start
    return has_suffix or start.lstrip().upper().startswith("HIERARCHY")


def read_bvh(path: Path) -> Bvh:
    lines = _Lines(read_text(path, errors="replace"))
    lines.expect("HIERARCHY")
    joints = _read_joints(lines)
    lines.expect("MOTION")
    (frames,), frames_line = lines.numbers(lines.expect("Frames"), 1, "Frames"), lines.number
    (step,) = lines.numbers(lines.expect("Frame Time"), 1, "Frame Time")
    if not 1e-4 <= step <= 1:
        raise lines.error(f"Frame Time is {step:g}, and should be from 0.0001 to 1 s.")
    limits.BVH_SECONDS.check(f"its length in seconds (line {frames_line})", frames * step)
    width = sum(len(joint.channels) for joint in joints)
    rows = [lines.numbers(text, width, "a frame") for text in lines]
    if len(rows) != frames:
        cause = "it is cut short" if len(rows) < frames else "correct that line"
        raise InputError(
            f"line {frames_line} says {frames:g} frames, and {len(rows)} follow: {cause}."
        )
    # A time such as 0.0333 is a whole rate, rounded.
    fps = round(1 / step) if abs(round(1 / step) * step - 1) < 0.005 else 1 / step
    return Bvh(joints, np.reshape(rows, (len(rows), width)), float(fps))


class _Lines:
    """The lines that hold anything, with each brace as a line of its own."""

    def __init__(self, text: str) -> None:
        self.number = 1
        self._parts = self._split(text)

    def __iter__(self) -> Iterator[str]:
        return self._parts

    def _split(self, text: str) -> Iterator[str]:
        for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")):
            for part in line.replace("{", "\n{\n").replace("}", "\n}\n").split("\n"):
                if part := part.strip():
                    self.number = number + 1
                    yield part

    def expect(self, keyword: str) -> str:
        """What follows the keyword on the next line."""
        return self.expect_any(keyword)[1]

    def expect_any(self, *keywords: str) -> tuple[str, str]:
        """The one of the keywords that starts the next line, and what follows it."""
        wanted = " or ".join(f"`{keyword}`" for keyword in keywords)
        if (match := _KEYWORD.match(next(self._parts, ""))) is None:
            raise self.error(f"the file ends, and {wanted} should follow.")
        for keyword in keywords:
            if "".join(match[1].lower().split()) == "".join(keyword.lower().split()):
                return keyword, match[2]
        raise self.error(f"expected {wanted}, and found {match[0][:40]!r}.")

    def numbers(self, text: str, count: int, what: str) -> Doubles:
        words = text.split()
        if len(words) != count:
            raise self.error(f"{what} has {len(words)} values, and should have {count}.")
        try:
            values = np.array(words, float)
        except ValueError:
            values = np.array([_number_or_nan(word) for word in words])
        if not (is_sound := np.abs(values) < _LARGEST_NUMBER).all():
            word = words[is_sound.argmin()][:40]
            hint = " Write decimals with a point." * ("," in word)
            place = f"value {is_sound.argmin() + 1} of {what}"
            raise self.error(f"{place} is {word!r}, which is no usable number.{hint}")
        return values

    def error(self, cause: str) -> InputError:
        return InputError(f"line {self.number}: {cause}")


def _read_joints(lines: _Lines) -> list[Joint]:
    joints, current, columns = [Joint(lines.expect("ROOT"), -1)], 0, 0
    lines.expect("{")
    while current >= 0:
        joint = joints[current]
        keyword, rest = lines.expect_any("OFFSET", "CHANNELS", "JOINT", "End Site", "}")
        if keyword == "OFFSET" and joint.offset is None:
            joint.offset = lines.numbers(rest, 3, "OFFSET")
        elif keyword == "CHANNELS" and not joint.channels:
            joint.channels = {kind: columns + at for at, kind in enumerate(_channels(rest, lines))}
            columns += len(joint.channels)
        elif keyword in ("OFFSET", "CHANNELS"):
            raise lines.error(f"{joint.name!r} has a second {keyword}.")
        elif joint.offset is None:
            raise lines.error(f"{joint.name!r} has no OFFSET.")
        elif keyword == "}":
            current = joint.parent
        else:
            joints.append(Joint(rest if keyword == "JOINT" else f"{joint.name} End Site", current))
            limits.BVH_JOINTS.check(f"the number of joints (line {lines.number})", len(joints))
            current = len(joints) - 1
            lines.expect("{")
    return joints


def _channels(text: str, lines: _Lines) -> list[int]:
    count, *names = text.split() or [""]
    if count != str(len(names)):
        raise lines.error(f"CHANNELS gives the count {count[:40]!r}, and lists {len(names)}.")
    plain = [name.lower() for name in names]
    for name, channel in zip(names, plain, strict=True):
        if channel not in _CHANNELS:
            raise lines.error(f"{name[:40]!r} is no channel, as Xposition or Zrotation is.")
        if plain.count(channel) > 1:
            raise lines.error(f"CHANNELS lists {name} twice.")
    return [_CHANNELS.index(channel) for channel in plain]


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan


def _turn(rotations: Doubles, axis: int, angles: Doubles) -> None:
    """Turn each frame, in place, about one of its own axes."""
    first, second = rotations[..., (axis + 1) % 3], rotations[..., (axis + 2) % 3]
    cos, sin = np.cos(angles), np.sin(angles)
    first[:], second[:] = cos * first + sin * second, cos * second - sin * first
