"""What a reader found in a file, before it is checked and its conventions are inferred."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from footfall_env_core import limits
from footfall_env_core.clips.clip import Doubles, Doubt
from footfall_env_core.errors import InputError, listed

OTHER_ROBOT = "If it is another robot's, name that with --robot."


@dataclass
class Recording:
    format: str
    fps: float | None
    root_pos: Doubles
    root_quat: Doubles  # or three Euler angles, until its units are converted
    joint_pos: Doubles
    quat_order: Literal["wxyz", "xyzw"]  # what this format usually has
    quat_is_named: bool = False
    quat_is_labelled: bool = False  # by a header, which people also get wrong
    joints_are_named: bool = False  # if so, they are in the robot's order already
    joint_names: Sequence[str] | None = None  # of `joint_pos`: maybe only some of the robot's
    body_pos: Any = None  # (frames, bodies, 3), in any order, to check a convention against
    body_names: Sequence[str] | None = None  # of `body_pos` or `local_body_pos`
    local_body_pos: Any = None  # the same in the root's frame, which says nothing of its rotation
    # What this format usually has.
    units: str = "m"
    angles: str = "radians"
    usual_fps: float = 30.0
    is_converted: bool = False  # Footfall wrote it, so no convention is in doubt
    name: str | None = None  # in a file of several clips
    lines: Sequence[int] | None = None  # each frame's row in a text file
    keys: tuple[str, str, str] = ("root position", "root quaternion", "joints")
    warnings: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    repairs: tuple[str, ...] | None = None  # the changes, if it has been through repair
    recorded: "Recording | None" = None  # as it was before them

    def place(self, frame: int) -> str:
        return f"frame {frame}" if self.lines is None else f"row {self.lines[frame]}"


def check_size(size: int, what: str = "it") -> None:
    if size > (largest := limits.LARGEST_CLIP_FILE_BYTES):
        raise InputError(
            f"{what} takes {size / 1e9:,.1f} GB, and the limit is {largest / 1e9:g} GB. "
            "Split it into shorter clips."
        )


def numbers(data: Mapping[str, Any], key: str, *shape: int | None) -> Any:
    """An array of numbers with this shape after the frames, where None is any size."""
    if data.get(key) is None:
        raise InputError(f"it has no {key!r}. Its keys are: {', '.join(map(str, data)) or 'none'}.")
    value = data[key]
    if not isinstance(value, np.ndarray) and _is_table(value):
        value = np.array(value, float)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "iuf":
        raise InputError(f"{key!r} is not an array of numbers.")
    sizes = zip(value.shape[1:], shape, strict=False)
    if value.ndim != 1 + len(shape) or any(wanted not in (None, size) for size, wanted in sizes):
        expected = ", ".join(["frames", *(str(size or "any") for size in shape)])
        raise InputError(f"{key!r} has shape {value.shape}, and should have ({expected}).")
    return value


def stored_fps(data: Mapping[str, Any], key: str = "fps") -> float | None:
    value: Any = data.get(key)
    is_flat = isinstance(value, np.ndarray | list | tuple) and len(np.shape(value)) <= 1
    if is_flat and np.size(value) == 1:
        value = np.ravel(value).tolist()[0]
    if value is None or isinstance(value, int | float):
        return value
    raise InputError(f"{key!r} is not one number.")


def plain_name(name: str) -> str:
    """A column's or joint's name without case, punctuation, units and filler words."""
    words = re.sub(r"[(\[].*?[)\]]", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()
    fillers = ("joint", "dof", "pos", "position", "angle", "rad", "deg")
    return "".join(word for word in re.split(r"[^a-z0-9]+", words) if word not in fillers)


def joints_among(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Those of the robot's joints that a file names."""
    plain = set(map(plain_name, found))
    return [name for name in wanted if plain_name(name) in plain]


def columns_by_name(found: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each of the robot's joints stands among a file's names."""
    plain = [plain_name(name) for name in found]
    if lacking := [name for name in wanted if plain_name(name) not in plain]:
        raise InputError(f"it lacks the robot's joint {listed(lacking, 4)}. {OTHER_ROBOT}")
    if repeated := [name for name in wanted if plain.count(plain_name(name)) > 1]:
        raise InputError(f"it repeats the robot's joint {listed(repeated, 4)}.")
    return [plain.index(plain_name(name)) for name in wanted]


def _is_table(value: Any) -> bool:
    """A list of equally long lists of numbers, as `tolist` makes."""
    if not isinstance(value, list) or not all(isinstance(row, list) for row in value):
        return False
    if len({len(row) for row in value}) != 1 or len(value[0]) > 1000:
        return False
    return all(isinstance(cell, int | float) for row in value for cell in row)
