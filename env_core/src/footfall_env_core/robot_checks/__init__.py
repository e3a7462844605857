"""What is checked of a user's robot and ground, before any time is spent on training."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from footfall_env_core.errors import InputError, UnsupportedError, listed
from footfall_env_core.physics import (
    BOTTOM,
    COS,
    EDGE_MARGIN,
    HALF_LENGTH,
    SIN,
    START_PATCH,
    START_SPREAD,
    TOP,
    Terrain,
)
from footfall_env_core.robot_checks.stance import check_stance
from footfall_env_core.robot_checks.symmetry import check_mirror
from footfall_env_core.scene.building import Scene, extent
from footfall_env_core.scene.joint_tree import joint_above

_NARROWEST_GROUND = 2 * (START_SPREAD + EDGE_MARGIN)


def check_robot(scene: Scene) -> None:
    refuse_wheels(scene.model, scene.standing, scene.foot_geoms)
    check_stance(scene)
    check_mirror(scene)


def check_ground(terrain: Terrain) -> None:
    if terrain.heights is None:
        return
    length, width = (np.array(terrain.heights.shape) - 1) * terrain.cell_size
    if min(length, width) < _NARROWEST_GROUND:
        raise InputError(
            f"terrain.heights covers {length:.3g} by {width:.3g} m, and needs at least "
            f"{_NARROWEST_GROUND:g} m each way, since a robot near an edge is put back."
        )


def warn_of_boxes_at_start(scene: Scene) -> None:
    """Name a tall box whose edge lies under robots that start at the origin."""
    if scene.terrain.has_tiles:
        return
    boxes = scene.box_grid.boxes[1:]
    reach = START_PATCH + (0.0 if scene.terrain.heights is None else START_SPREAD)
    (x, y), cos, sin = boxes[:, :COS].T, boxes[:, COS], boxes[:, SIN]
    apart = np.abs((cos * x + sin * y, cos * y - sin * x)).T - boxes[:, HALF_LENGTH:BOTTOM]
    beyond = apart.max(axis=1)
    floor = 0.0 if scene.terrain.heights is None else np.median(scene.terrain.heights)
    floor = boxes[beyond <= -reach, TOP].max(initial=floor)
    is_tall = boxes[:, TOP] > floor + scene.standing_qpos[2] / 4
    if (edges := np.flatnonzero(is_tall & (abs(beyond) < reach))).size:
        warnings.warn(
            f"robots start over an edge of terrain.boxes[{edges[0]}], and may fall off it at once. "
            f"Keep the ground level for {reach:g} m around the origin.",
            stacklevel=2,
        )


def refuse_wheels(model: Any, data: Any, feet: Sequence[Sequence[int]]) -> None:
    """A wheel is a foot that is round about a joint which can make a full turn."""
    wheels = []
    for foot in feet:
        joint = joint_above(model, foot[0])
        is_limited = model.jnt_limited[joint] and np.ptp(model.jnt_range[joint]) < 6.28
        if joint > 0 and not is_limited and _is_round(model, data, foot, joint):
            wheels.append(model.joint(joint).name)
    if wheels:
        raise UnsupportedError(
            f"wheels are not supported, since every joint is a position servo: {listed(wheels)}. "
            "To walk on locked wheels, make those joints fixed."
        )


def _is_round(model: Any, data: Any, shapes: Sequence[int], joint: int) -> bool:
    across = np.linalg.svd(data.xaxis[joint][None])[2][1:]
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radii = [
        max(extent(model, data, shape, outwards) for shape in shapes)
        - data.xanchor[joint] @ outwards
        for outwards in np.c_[np.cos(angles), np.sin(angles)] @ across
    ]
    return bool(min(radii) > 0.8 * max(radii))
