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
    flags = {mujoco.mjtDisableBit: option.disableflags, mujoco.mjtEnableBit: option.enableflags}
    replaced = [
        f"flag {name.partition('_')[2].lower()}"
        for kind, bits in flags.items()
        for name, bit in kind.__members__.items()
        if "_" in name and bits & int(bit)
    ]
    replaced += [name for field, name in _REPLACED_OPTIONS.items() if getattr(option, field)]
    for field in ("disableflags", "enableflags", *_REPLACED_OPTIONS):
        setattr(option, field, 0)
    if replaced:
        message = f"these options of the model go back to MuJoCo's defaults: {', '.join(replaced)}."
        warnings.warn(message, stacklevel=2)
    kept = []
    for field in _KEPT_OPTIONS:
        own, usual = getattr(option, field), getattr(blank.option, field)
        if not np.allclose(own, usual, atol=0.02 * (field == "gravity")):
            kept.append(f"{field} {np.asarray(own).tolist()}")
    if kept:
        warnings.warn(f"the model's own options apply: {', '.join(kept)}.", stacklevel=2)
