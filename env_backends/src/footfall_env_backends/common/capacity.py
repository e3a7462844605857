"""Sizes contact buffers."""

from typing import Any

import mujoco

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
