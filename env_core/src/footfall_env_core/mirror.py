"""Rules that say how an observation looks in a left-right mirror."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.robots import mirrored_name
from footfall_env_core.vec_env import Mirror

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

MirrorRule = Callable[["Scene"], Mirror]


def signs(*values: float) -> MirrorRule:
    """Each column stays in place, and is multiplied by its sign."""
    return lambda _: Mirror(tuple(range(len(values))), tuple(map(float, values)))


def permutation(*source: int) -> MirrorRule:
    """Each column takes the value of the one that `source` names."""
    return lambda _: Mirror(source, (1.0,) * len(source))


def body_columns(names: Sequence[str], each: int) -> Callable[["Scene"], int]:
    """The width that goes with `bodies`: `each` columns for each of these that the robot has."""
    return lambda scene: each * len(scene.present(names))


VECTOR = signs(1, -1, 1)
"""The rule for a position, a velocity or a direction in the base's frame."""
ROTATION = signs(-1, 1, -1)
"""The rule for an angular velocity in the base's frame."""
TWO_COLUMNS = signs(1, -1, -1, 1, 1, -1)  # the first two of a rotation matrix, row by row


def joints(scene: "Scene") -> Mirror:
    """Each joint swaps with its partner. Signs follow from the two axes."""
    return _hinges(scene, np.arange(len(scene.joint_names)))


def motors(scene: "Scene") -> Mirror:
    """As `joints`, for those that have a motor."""
    return _hinges(scene, scene.motor_joints)


def _hinges(scene: "Scene", indices: NDArray[np.intp]) -> Mirror:
    names, pose = [scene.joint_names[index] for index in indices], scene.default_pose[indices]
    partners, axes = _partners(names, scene.robot.mirror), scene.standing.xaxis[1:][indices]
    alignment = (axes * (-1, 1, -1) * axes[partners]).sum(axis=1)
    sign = np.sign(alignment)
    # A passive joint's angle follows from its linkage, and so from the model's rounding.
    tolerance = np.where(np.isin(indices, scene.motor_joints), 1e-6, 0.02)
    lopsided = np.abs(pose[partners] * sign - pose) > tolerance
    if (unmatched := lopsided | (np.abs(alignment) < 0.99)).any():
        name, partner = names[unmatched.argmax()], names[partners[unmatched.argmax()]]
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


def bodies(names: Sequence[str], *rules: MirrorRule) -> MirrorRule:
    """For each rule, a block with columns for each body in turn. Bodies swap with partners."""

    def block(rule: Mirror, partners: list[int]) -> Mirror:
        source = (len(rule.sign) * body + column for body in partners for column in rule.source)
        return Mirror(tuple(source), rule.sign * len(partners))

    return lambda scene: concatenate(
        block(rule(scene), _partners(scene.present(names), scene.robot.mirror)) for rule in rules
    )


def concatenate(parts: Iterable[Mirror]) -> Mirror:
    source: list[int] = []
    sign: list[float] = []
    for part in parts:
        source += [len(sign) + column for column in part.source]
        sign += part.sign
    return Mirror(tuple(source), tuple(sign))


def _partners(names: Sequence[str], swaps: Sequence[tuple[str, str]]) -> list[int]:
    partners = []
    for name in names:
        if (partner := mirrored_name(name, swaps)) not in names:
            raise InputError(f"{name!r} has no mirror image: the robot has no {partner!r}.")
        partners.append(names.index(partner))
    return partners
