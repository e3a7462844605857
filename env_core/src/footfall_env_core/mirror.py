"""Rules that say how an observation looks in a left-right mirror."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import Mirror

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

MirrorRule = Callable[["Scene"], Mirror]


def signs(*values: float) -> MirrorRule:
    """Each column stays in place, and is multiplied by its sign."""
    return lambda _: Mirror(tuple(range(len(values))), tuple(map(float, values)))


VECTOR = signs(1, -1, 1)
ROTATION = signs(-1, 1, -1)


def joints(scene: "Scene") -> Mirror:
    """Each joint swaps with its partner. Signs follow from the two axes."""
    partners = _partners(scene.joint_names, scene.robot.mirror)
    axes = scene.standing.xaxis[1:]
    alignment = (axes * (-1, 1, -1) * axes[partners]).sum(axis=1)
    sign = np.sign(alignment)
    lopsided = np.abs(scene.default_pose[partners] * sign - scene.default_pose) > 1e-6
    for joint in np.flatnonzero(lopsided | (np.abs(alignment) < 0.99)):
        name, partner = scene.joint_names[joint], scene.joint_names[partners[joint]]
        raise InputError(
            f"in the default pose, joint {name!r} is not the mirror image of {partner!r}. "
            "Correct `default_pose` or `mirror` in the robot's description."
        )
    return Mirror(tuple(partners), tuple(sign.tolist()))


def feet(scene: "Scene") -> Mirror:
    """One value for each foot, which swaps with its partner's."""
    bodies = [scene.model.geom_bodyid[geoms[0]] - 1 for geoms in scene.foot_geoms]
    partners = _partners([scene.body_names[body] for body in bodies], scene.robot.mirror)
    return Mirror(tuple(partners), (1.0,) * len(partners))


def concatenate(parts: Iterable[Mirror]) -> Mirror:
    source: list[int] = []
    sign: list[float] = []
    for part in parts:
        source += [len(sign) + column for column in part.source]
        sign += part.sign
    return Mirror(tuple(source), tuple(sign))


def _partners(names: Sequence[str], swaps: Sequence[tuple[str, str]]) -> list[int]:
    directions = [direction for pair in swaps for direction in (pair, pair[::-1])]
    partners = []
    for name in names:
        partner = next((name.replace(a, b) for a, b in directions if a in name), name)
        if partner not in names:
            raise InputError(f"{name!r} has no mirror image: the robot has no {partner!r}.")
        partners.append(names.index(partner))
    return partners
