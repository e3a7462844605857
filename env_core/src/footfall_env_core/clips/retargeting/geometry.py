"""Vectors in NumPy arrays, with components on the last axis."""

import numpy as np

from footfall_env_core.clips.clip import Doubles

FORWARD, LEFT, UP = np.eye(3)


def length(vectors: Doubles) -> Doubles:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def unit(vectors: Doubles) -> Doubles:
    """The vectors at length 1. Zero stays zero."""
    return np.asarray(vectors / length(vectors)[..., None].clip(min=1e-12))


def across(vectors: Doubles, axes: Doubles) -> Doubles:
    """The part of each vector that is at right angles to an axis."""
    return np.asarray(vectors - np.vecdot(vectors, unit(axes))[..., None] * unit(axes))


def to_world(rotations: Doubles, local: Doubles) -> Doubles:
    return (rotations @ local[..., None])[..., 0]


def to_local(rotations: Doubles, world: Doubles) -> Doubles:
    return (world[..., None, :] @ rotations)[..., 0, :]


def at_frames(values: Doubles, frames: Doubles) -> Doubles:
    """Values between the frames on the first axis, by linear interpolation."""
    before = np.minimum(frames.astype(int), len(values) - 2)
    share = (frames - before).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray(values[before] + share * (values[before + 1] - values[before]))
