"""Where things are in the stage. Names are MuJoCo's indices, since its names may be any text."""

from typing import Any

import numpy as np

from footfall_env_backends.features import colliding
from footfall_env_core.backend import Ids

WORLD = "/World"
GROUND = f"{WORLD}/ground"
SLIDES, BALL = ("slide_x", "slide_y", "slide_z"), "ball"


def env(index: int) -> str:
    return f"{WORLD}/env_{index}"


def body(index: int) -> str:
    return f"body_{index}"


def hinge(joint: int) -> str:
    return f"hinge_{joint}"


def shape(model: Any, geom: int) -> str:
    return f"{body(model.geom_bodyid[geom])}/shape_{geom}"


def robot_geoms(model: Any) -> list[int]:
    """The robot's shapes that can touch something, which are those that the stage has."""
    return np.flatnonzero(colliding(model) & (model.geom_bodyid > 0)).tolist()


def solid_bodies(model: Any) -> Ids:
    """The robot's bodies that have a shape which can touch something."""
    return np.unique(model.geom_bodyid[robot_geoms(model)])
