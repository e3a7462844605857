"""Random numbers for terms. Each env has a stream of its own, so threads cannot reorder them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.state import Env

Stream = tuple[int, int, int, int]

_LOW_32 = 0xFFFFFFFF


def seed_streams(seed: int, num_envs: int) -> NDArray[np.int64]:
    return np.random.SeedSequence(seed).generate_state(4 * num_envs).reshape(-1, 4).astype(np.int64)


def unit(env: Env) -> float:
    """Uniform in [0, 1)."""
    rng = env.rng
    drawn, (rng[0], rng[1], rng[2], rng[3]) = advance((rng[0], rng[1], rng[2], rng[3]))
    return drawn


def advance(stream: Stream) -> tuple[float, Stream]:
    """A draw, and the stream after it. This is sfc32, held in int64 so that nothing overflows."""
    a, b, c, counter = stream
    drawn = (a + b + counter) & _LOW_32
    mixed = (((c << 21) | (c >> 11)) + drawn) & _LOW_32
    following = (b ^ (b >> 9), (c + (c << 3)) & _LOW_32, mixed, (counter + 1) & _LOW_32)
    return float(drawn) * 2.0**-32, following


def between(env: Env, bounds: Any) -> float:
    """Uniform from `bounds[0]` to `bounds[1]`."""
    return float(bounds[0] + (bounds[1] - bounds[0]) * unit(env))


def within(env: Env, limit: float) -> float:
    """Uniform in plus or minus `limit`."""
    return limit * (2.0 * unit(env) - 1.0)


def scatter(env: Env, limits: Any) -> tuple[float, float, float]:
    return (within(env, limits[0]), within(env, limits[1]), within(env, limits[2]))


def normal(env: Env) -> float:
    """A draw from the standard normal distribution."""
    return math.sqrt(-2.0 * math.log(1.0 - unit(env))) * math.cos(2.0 * math.pi * unit(env))
