"""Writes USD's text format."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

ORIGIN, IDENTITY = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)

# Each applied schema's name, with its properties by their declarations.
Schemas = Mapping[str, Mapping[str, Any]]


def prim(
    kind: str,
    path: str,
    properties: Mapping[str, Any] | None = None,
    schemas: Schemas | None = None,
    children: Iterable[str] = (),
) -> str:
    """Define the last prim of `path`.

    A `str` value is written as is, a list as an array, and any other sequence as a tuple.
    """
    name, values = path.rpartition("/")[2], dict(properties or {})
    for applied in (schemas or {}).values():
        values |= applied
    applies = f"(prepend apiSchemas = {_tokens(list(schemas))})" if schemas else ""
    lines = (f"{declaration} = {_text(value)}" for declaration, value in values.items())
    return "\n".join((f'def {kind} "{name}" {applies}', "{", *lines, *children, "}"))


def placed(position: Any, quat: Any = IDENTITY, scale: Any = (1, 1, 1)) -> dict[str, Any]:
    order = ("xformOp:translate", "xformOp:orient", "xformOp:scale")
    return {
        "double3 xformOp:translate": position,
        "quatf xformOp:orient": quat,
        "float3 xformOp:scale": scale,
        "uniform token[] xformOpOrder": _tokens(order),
    }


def _tokens(names: Sequence[str]) -> str:
    return _text([f'"{name}"' for name in names])


def targets(paths: Iterable[str]) -> str:
    return _text([f"<{path}>" for path in paths])


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if np.ndim(value):
        return f"({', '.join(map(_text, value))})"
    return f"{float(value):.9g}"
