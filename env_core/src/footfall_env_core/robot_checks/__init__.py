"""What is checked of a user's robot and ground, before any time is spent on training."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from footfall_env_core.errors import InputError, UnsupportedError, listed
from footfall_env_core.physics import (
    EDGE_MARGIN,
    START_PATCH,
    START_SPREAD,
    TILE_START,
    Box,
    Terrain,
)
from footfall_env_core.robot_checks.stance import check_stance
from footfall_env_core.robot_checks.symmetry import check_mirror
from footfall_env_core.scene.building import Scene, extent
from footfall_env_core.scene.joint_tree import joint_above
from footfall_env_core.scene.linkages import linked_groups

_NARROWEST_GROUND = 2 * (START_SPREAD + EDGE_MARGIN)


def check_robot(scene: Scene) -> None:
    refuse_wheels(scene.model, scene.standing, scene.foot_geoms)
    _warn_of_tied_motors(scene)
    check_stance(scene)
    check_mirror(scene)


def _warn_of_tied_motors(scene: Scene) -> None:
    motors = set((1 + scene.motor_joints).tolist())
    tied = [group for group in linked_groups(scene.model) if len(group) > 1 and group <= motors]
    if tied and scene.model.neq:
        names = listed(scene.model.joint(joint).name for group in tied for joint in sorted(group))
        warnings.warn(
            f"the model ties {names} together, and each has a motor, so those work against each "
            "other. Name the joints that have none on the robot in a [[passive]] entry.",
            stacklevel=2,
        )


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
    """Name a tall box whose edge lies under robots that start at the origin, or on an own tile."""
    terrain = scene.terrain
    if not terrain.has_tiles:
        reach = START_PATCH + (0.0 if terrain.heights is None else START_SPREAD)
        floor = 0.0 if terrain.heights is None else float(np.median(terrain.heights))
        _warn_of_edges(scene, terrain.boxes, floor, reach, "terrain.boxes", "the origin")
    for index, column in enumerate(terrain.tiles):
        for level, tile in enumerate(column):
            floor = 0.0 if tile.heights is None else float(np.median(tile.heights))
            name = f"terrain.tiles[{index}][{level}].boxes"
            _warn_of_edges(scene, tile.boxes, floor, TILE_START, name, "a tile's middle")


def _warn_of_edges(
    scene: Scene, boxes: Sequence[Box], floor: float, reach: float, name: str, start: str
) -> None:
    rows = [(box.x, box.y, box.length, box.width, box.top, box.yaw) for box in boxes]
    x, y, length, width, top, yaw = np.reshape(rows, (-1, 6)).T
    along, across = np.cos(yaw) * x + np.sin(yaw) * y, np.cos(yaw) * y - np.sin(yaw) * x
    beyond = np.maximum(abs(along) - length / 2, abs(across) - width / 2)
    is_tall = top > top[beyond <= -reach].max(initial=floor) + scene.standing_qpos[2] / 4
    if (edges := np.flatnonzero(is_tall & (abs(beyond) < reach))).size:
        warnings.warn(
            f"robots start over an edge of {name}[{edges[0]}], and may fall off it at once. "
            f"Keep the ground level for {reach:g} m around {start}.",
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
