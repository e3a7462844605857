"""Where things are in the stage. Names are MuJoCo's indices, since its names may be any text."""

from typing import Any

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
