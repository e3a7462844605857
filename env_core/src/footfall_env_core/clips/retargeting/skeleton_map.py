"""The map file, which names the joints of a skeleton's limbs."""

import json
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec

from footfall_env_core.clips.formats.bvh_file import Joint
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.system.text_files import read_toml

Limb = tuple[int, ...]  # hip, knee and ankle, or shoulder, elbow and wrist


class Limbs(NamedTuple):
    left_leg: Limb = ()
    right_leg: Limb = ()
    left_arm: Limb = ()
    right_arm: Limb = ()


class _File(msgspec.Struct, forbid_unknown_fields=True):
    left_leg: tuple[str, str, str]
    right_leg: tuple[str, str, str]
    left_arm: tuple[str, str, str]
    right_arm: tuple[str, str, str]


def read_map(path: Path, joints: list[Joint]) -> Limbs:
    fields, names = read_toml(path), [joint.name for joint in joints]
    try:
        named = msgspec.structs.astuple(msgspec.convert(fields, _File))
        for name in (used := [name for limb in named for name in limb]):
            if name not in names:
                raise unknown_name("joint", name, names)
            if used.count(name) > 1 or names.count(name) > 1:
                where = "the map" if used.count(name) > 1 else "the BVH"
                raise InputError(f"{where} has {name!r} twice.")
        limbs = Limbs(*(tuple(map(names.index, limb)) for limb in named))
        for upper, lower in (pair for limb in limbs for pair in pairwise(limb)):
            if upper not in ancestors(joints, lower):
                raise InputError(f"{names[lower]!r} does not hang from {names[upper]!r}.")
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"the map {path} does not fit: {error}") from None
    return limbs


def ask_for_map(cause: str, guess: Limbs, joints: list[Joint]) -> InputError:
    """An error that holds a map to edit, with the limbs that were guessed."""
    lines = [f"{cause} Correct this map, save it, and pass it with --skeleton FILE:", ""]
    for key, limb in guess._asdict().items():
        names = [joints[joint].name for joint in limb] or ["?"] * 3
        parts = "hip, knee, ankle" if key.endswith("leg") else "shoulder, elbow, wrist"
        lines.append(f"{key} = {json.dumps(names, ensure_ascii=False)}  # {parts}")
    return InputError("\n".join(lines))


def ancestors(joints: list[Joint], joint: int) -> list[int]:
    """The joints from a joint's parent up to the root."""
    found = []
    while (joint := joints[joint].parent) >= 0:
        found.append(joint)
    return found


def fork_of(joints: list[Joint], first: int, second: int) -> int:
    """The last joint from which two others both hang."""
    return max(set(ancestors(joints, first)) & set(ancestors(joints, second)), default=0)
