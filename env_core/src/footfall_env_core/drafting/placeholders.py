"""Finds the masses, inertias and ranges in a model that no real robot has."""

import warnings
from typing import Any

import numpy as np

from footfall_env_core.errors import InventionWarning, listed
from footfall_env_core.scene.bodies import body_sides

_WIDEST_RANGE = 4 * np.pi + 0.01  # rad: two whole turns


def warn_of_placeholders(model: Any, legs: list[int]) -> None:
    """Warn of ranges among these joints, and of masses. Each stays as the model has it."""
    spans = np.diff(model.jnt_range)[:, 0] * model.jnt_limited
    if wide := [model.joint(joint).name for joint in legs if spans[joint] > _WIDEST_RANGE]:
        message = (
            f"the ranges of {listed(wide, 4)} pass two whole turns, and look like placeholders. If "
            "those joints have stops, give their motors a `range`."
        )
        warnings.warn(InventionWarning(message, "range", wide), stacklevel=2)
    masses = model.body_mass[model.jnt_bodyid[1:]]
    if len(masses) > 3 and (np.isclose(masses, 1.0, 1e-9).mean() > 0.75):
        names = [model.body(body).name for body in np.flatnonzero(model.body_mass == 1.0)]
        message = f"{listed(names, 4)} each weigh exactly 1 kg, which looks like a placeholder."
        warnings.warn(InventionWarning(message, "mass", names), stacklevel=2)


def impossible_inertias(model: Any, size: float) -> list[str]:
    """The bodies whose mass would have to lie far outside them. `size` is the whole robot's."""
    found = []
    for body in range(1, model.nbody):
        mass, moment = model.body_mass[body], model.body_inertia[body].max()
        own = float(np.linalg.norm(body_sides(model, body)))
        # A shape may cover only a part of its body, so a small one proves nothing.
        if mass > 1e-3 * model.body_mass.sum() and moment > mass * max(own, size / 2) ** 2:
            found.append(model.body(body).name)
    if found:
        message = (
            f"the inertias of {listed(found, 4)} are far too large for their masses and sizes. The "
            "draft takes them from their shapes instead, by `inertia_from_shapes`."
        )
        warnings.warn(InventionWarning(message, "inertia", found), stacklevel=2)
    return found
