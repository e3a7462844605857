"""Pairs a model's left and right by where they are, and spells the pairs as a mirror map."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from footfall_env_core.robot_checks.symmetry import REFLECTION
from footfall_env_core.robots import mirrored_name
from footfall_env_core.scene.joint_tree import children_of, joint_parents

Swap = tuple[str, str]


def joint_partners(model: Any, data: Any) -> list[int]:
    """Down the tree, each joint takes the sibling whose mass is nearest to its own reflection."""
    parents, partners = joint_parents(model), [0] * model.njnt
    centres = data.subtree_com[model.jnt_bodyid]
    for joint in range(1, model.njnt):
        candidates = children_of(parents, partners[parents[joint]]) or [joint]
        gaps = np.linalg.norm(centres[candidates] * REFLECTION - centres[joint], axis=1)
        partners[joint] = candidates[int(gaps.argmin())]
    return partners


def mirror_map(model: Any, data: Any, partners: list[int], bodies: list[int]) -> list[Swap]:
    """Short parts of names that swap the joints, their bodies, and these other `bodies`."""
    wanted = {}
    for joint, partner in enumerate(partners):
        ours, theirs = model.jnt_bodyid[[joint, partner]]
        wanted[model.body(ours).name] = model.body(theirs).name
        wanted[model.joint(joint).name] = model.joint(partner).name
    for body in bodies:
        gaps = np.linalg.norm(data.xipos[bodies] * REFLECTION - data.xipos[body], axis=1)
        wanted[model.body(body).name] = model.body(bodies[int(gaps.argmin())]).name
    swaps: list[Swap] = []
    # A pair of whole names, such as joint1, may upset an earlier name, such as joint12.
    for name, other in 2 * list(wanted.items()):
        if mirrored_name(name, swaps) != other:
            safe = (
                swap
                for swap in _fragments(name, other)
                if mirrored_name(name, [*swaps, swap]) == other
                and all(mirrored_name(each, [swap]) in (each, wanted[each]) for each in wanted)
            )
            swaps.append(next(safe, (name, other)))
    return swaps


def _common_start(a: str, b: str) -> int:
    """The length of the prefix that two names share."""
    return max(count for count in range(len(a) + 1) if b.startswith(a[:count]))


def _fragments(name: str, other: str) -> Iterator[Swap]:
    """The words in which two names differ, with ever more of what follows and precedes them."""
    same_start = _common_start(name, other)
    same_end = _common_start(name[same_start:][::-1], other[same_start:][::-1])
    edges = [0, *(found.end() for found in re.finditer(r"[\W_]", name)), len(name)]
    for start in sorted((edge for edge in edges if edge <= same_start), reverse=True):
        for end in (edge for edge in edges if edge >= len(name) - same_end):
            swap = name[start:end], other[start : end + len(other) - len(name)]
            if all(swap):
                yield swap
