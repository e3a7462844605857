"""Changes that a description makes to a model's bodies: the base's origin, and inertias."""

import itertools
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.robots import match_names
from footfall_env_core.rotations import to_matrix
from footfall_env_core.scene.model_files import pin_inertias

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_SMALLEST_SIDE = 0.02  # m, of a body that has no shape


def move_base_origin(spec: Any, origin: Sequence[float]) -> None:
    """Put the base's frame at this point of its present one. Nothing moves within the robot."""
    if not np.isfinite(shift := np.array(origin)).all():
        raise InputError("`base_origin` must be finite.")
    model = spec.compile()
    pin_inertias(spec, model)
    base = spec.worldbody.first_body()
    base.ipos -= shift
    for part in (*base.frames, *base.bodies, *base.geoms, *base.sites, *base.cameras):
        if part.frame is None:
            if np.isfinite(getattr(part, "fromto", np.nan)).all():
                part.fromto -= np.tile(shift, 2)
            else:
                part.pos -= shift
    base.pos += to_matrix(model.body_quat[1]) @ shift
    for equality in spec.equalities:
        if equality.objtype == mujoco.mjtObj.mjOBJ_BODY:
            is_weld = equality.type == mujoco.mjtEq.mjEQ_WELD
            if is_weld and base.name in (equality.name1, equality.name2):
                raise InputError("`base_origin` cannot move a base that has a weld. Use sites.")
            if equality.name1 == base.name:
                equality.data[:3] -= shift


def weigh_as_boxes(spec: Any, pattern: str) -> None:
    """Give these bodies the inertia of a solid box around their shapes. Their masses stay."""
    model = spec.compile()
    pin_inertias(spec, model)
    bodies = spec.bodies[1:]
    for index in match_names(pattern, [body.name for body in bodies], "body"):
        body = bodies[index]
        squares = body_sides(model, body.id).clip(min=_SMALLEST_SIDE) ** 2
        body.inertia, body.iquat = body.mass * (squares.sum() - squares) / 12, (1, 0, 0, 0)


def body_sides(model: Any, body: int) -> NDArray[np.float64]:
    """The sides of the box around a body's shapes, along the body's axes. Zeros without any."""
    corners = [
        (model.geom_aabb[geom, :3] + _CORNERS * model.geom_aabb[geom, 3:])
        @ to_matrix(model.geom_quat[geom]).T
        + model.geom_pos[geom]
        for geom in np.flatnonzero(model.geom_bodyid == body)
    ]
    return np.ptp(np.concatenate(corners), axis=0) if corners else np.zeros(3)


def trunk_of(model: Any) -> int:
    """The base, unless that is a mere frame: then the heaviest body that is welded to it."""
    masses = np.where(model.body_weldid == 1, model.body_mass, 0.0)
    return 1 if masses[1] > 0.05 * masses.sum() else int(masses.argmax())
