"""Keeps a model's defaults and options from reaching what the scene adds to it."""

import warnings
from typing import Any

import mujoco
import numpy as np

# The fields by which a default could change how a servo acts.
_ACTUATOR_FIELDS = (
    *("gear", "group", "ctrllimited", "ctrlrange", "forcelimited", "forcerange", "inheritrange"),
    *("dyntype", "dynprm", "gaintype", "gainprm", "biastype", "biasprm", "ctrlspec"),
    *("actdim", "actearly", "actlimited", "actrange", "velrange", "ffrange", "lengthrange"),
    *("armature", "damping", "delay", "nsample", "interp"),
)
_SHAPE_FIELDS = ("pos", "quat", "fromto", "margin", "gap", "priority", "adhesion", "surfacevel")
_REPLACED_OPTIONS = {
    "noslip_iterations": "noslip_iterations",
    "disableactuator": "actuatorgroupdisable",
}
_KEPT_OPTIONS = ("gravity", "wind", "density", "viscosity", "solmix", "fricmix")


def clear_actuator(actuator: Any) -> None:
    blank = mujoco.MjSpec()
    for field in _ACTUATOR_FIELDS:
        setattr(actuator, field, getattr(blank.default.actuator, field))


def clear_shape(geom: Any) -> None:
    blank = mujoco.MjSpec()
    for field in _SHAPE_FIELDS:
        setattr(geom, field, getattr(blank.default.geom, field))
    geom.meshname, geom.alt.type = "", mujoco.mjtOrientation.mjORIENTATION_QUAT


def reset_solver_options(spec: Any) -> None:
    """Solver switches are replaced, and the world's physics is kept. Both are reported."""
    option, blank = spec.option, mujoco.MjSpec()
    # Only the Euler integrator reads this flag.
    option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
    replaced = [
        f"flag {name.partition('_')[2].lower()}"
        for kind, flags in (
            (mujoco.mjtDisableBit, option.disableflags),
            (mujoco.mjtEnableBit, option.enableflags),
        )
        for name, bit in kind.__members__.items()
        if "_" in name and flags & int(bit)
    ]
    replaced += [name for field, name in _REPLACED_OPTIONS.items() if getattr(option, field)]
    for field in ("disableflags", "enableflags", *_REPLACED_OPTIONS):
        setattr(option, field, 0)
    if replaced:
        warnings.warn(
            f"these options of the model go back to MuJoCo's defaults: {', '.join(replaced)}.",
            stacklevel=2,
        )
    kept = [
        f"{field} {np.asarray(getattr(option, field)).tolist()}"
        for field in _KEPT_OPTIONS
        if not np.allclose(
            getattr(option, field), getattr(blank.option, field), atol=0.02 * (field == "gravity")
        )
    ]
    if kept:
        warnings.warn(f"the model's own options apply: {', '.join(kept)}.", stacklevel=2)
