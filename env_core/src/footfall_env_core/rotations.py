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
    """Rotation matrices in float64, to the bit as MuJoCo has them."""
    import mujoco  # Clips load before a video's renderer is chosen, and MuJoCo must not.

    flat = np.ascontiguousarray(quats, np.float64).reshape(-1, 4)
    matrices = np.empty((len(flat), 9))
    for matrix, quat in zip(matrices, flat, strict=True):
        mujoco.mju_quat2Mat(matrix, quat)
    return matrices.reshape(*np.shape(quats)[:-1], 3, 3)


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
