"""Quaternions (wxyz) in NumPy arrays. Components are on the last axis, and the others broadcast.

Terms use `vectors`, whose arithmetic this shares.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall_env_core import vectors

Array = NDArray[Any]


def multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """The rotation b, followed by a."""
    return np.stack(vectors.multiply(_components(a), _components(b)), axis=-1)


def between(first: Array, second: Array) -> Array:
    """The rotation from `first` to `second`, in the frame of `first`."""
    return multiply(first * (1, -1, -1, -1), second)


def rotate(quats: ArrayLike, points: ArrayLike) -> Array:
    return np.stack(vectors.rotate(_components(quats), _components(points)), axis=-1)


def to_matrix(quats: ArrayLike) -> Array:
    """Rotation matrices in float64, by the arithmetic of `mju_quat2Mat`."""
    w, x, y, z = _components(np.asarray(quats, np.float64))
    rows = (
        (w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z),
    )
    return np.stack([np.stack(row, axis=-1) for row in rows], axis=-2)


def to_rotation_vector(quats: Array) -> Array:
    """Each rotation's axis times its angle, which is half a turn at most."""
    short = quats * np.where(quats[..., :1] < 0, -1.0, 1.0)
    sines = np.linalg.norm(short[..., 1:], axis=-1, keepdims=True)
    turns: Array = short[..., 1:] * 2 * np.arctan2(sines, short[..., :1]) / np.maximum(sines, 1e-30)
    return turns


def from_rotation_vector(turns: Array) -> Array:
    half = np.linalg.norm(turns, axis=-1, keepdims=True) / 2
    return np.concatenate((np.cos(half), turns * np.sinc(half / np.pi) / 2), axis=-1)


def _components(values: ArrayLike) -> Array:
    return np.moveaxis(np.asarray(values), -1, 0)
