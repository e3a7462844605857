"""Sizes contact buffers."""

import warnings
from typing import Any

import mujoco
import numpy as np

from footfall_env_backends.features import robot_geoms
from footfall_env_core.backend import Floats
from footfall_env_core.errors import RunError

_FEWEST_CONTACTS = 16
_FALL_S = 1.5
_TILTS = ((1, 0, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, -1, 0))
_DROP_M = 0.8


def calibrate_contacts(model: Any) -> int:
    """A power of two that holds the contacts of this model when it is dropped and left lying."""
    floating = model.njnt > 0 and model.jnt_type[0] == int(mujoco.mjtJoint.mjJNT_FREE)
    most = _FEWEST_CONTACTS
    for tilt in _TILTS:
        data = mujoco.MjData(model)
        if floating:
            data.qpos[2:7] = (max(data.qpos[2], _DROP_M), *tilt)
        for _ in range(round(_FALL_S / model.opt.timestep)):
            mujoco.mj_step(model, data)
            most = max(most, data.ncon)
    return 1 << (most - 1).bit_length()


def constraint_rows(model: Any, contacts: int) -> int:
    """Rows for this many pyramidal contacts, with every limit, friction and equality active."""
    per_contact = 2 * max(2, model.geom_condim.max(initial=3) - 1)
    limits = model.jnt_limited.sum() + 2 * model.ntendon
    others = limits + (model.dof_frictionloss > 0).sum() + 6 * model.neq
    # Few distinct sizes, since MuJoCo Warp compiles a kernel for each.
    return int(-(-(per_contact * contacts + others) // 32) * 32)


def arena_bytes(model: Any, contacts: int) -> int:
    """Memory for a step of MuJoCo itself, which has no separate limit on contacts."""
    workspace = 16 * model.nv**2 + 128 * (model.nbody + model.ngeom)
    # A row takes two copies of its Jacobian, and about 25 other numbers.
    rows = constraint_rows(model, contacts) * (16 * model.nv + 200)
    return int(workspace + 768 * contacts + rows)


def overflow_error(engine: str, capacity: int | None) -> RunError:
    now = "" if capacity is None else f" above {capacity}"
    return RunError(f"{engine} ran out of room for contacts. Raise engine.contact_capacity{now}.")


def may_fill_pair(model: Any) -> bool:
    """Whether a shape that lies flat could touch as many triangles of a heightfield as it may."""
    if not model.nhfield:
        return False
    cell_size = 2 * model.hfield_size[0, 0] / (model.hfield_ncol[0] - 1)
    sides = np.sort(2 * model.geom_aabb[robot_geoms(model), 3:])[:, 1:]
    return bool((2 * np.prod(sides / cell_size + 2, axis=1) >= mujoco.mjMAXCONPAIR).any())


def fills_pair(model: Any, data: Any, qpos: Floats) -> bool:
    """Whether in this pose two shapes have as many contacts as MuJoCo keeps. `data` is scratch."""
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    _, counts = np.unique(data.contact.geom, axis=0, return_counts=True)
    return bool(counts.max(initial=0) >= mujoco.mjMAXCONPAIR)


def warn_of_full_pair() -> None:
    warnings.warn(
        "a shape touched more heightfield cells than one pair may hold, and lost some contacts. "
        "Use a larger terrain.cell_size.",
        RuntimeWarning,
        stacklevel=3,
    )
