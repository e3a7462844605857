"""Vectors, quaternions and spatial algebra. A symmetric matrix is stored as its upper triangle."""

import math
from typing import cast

import numpy as np

from footfall_env_core.lanes import Lanes, Number, Vector, maximum, nearest_integer, sqrt, vector

TINY = 1e-20
UP = vector(0.0, 0.0, 1.0)
NUDGE = vector(1e-9, 0.0, 0.0)  # gives a direction to a vector that may be zero


def zeros(size: int) -> Vector:
    return np.full(size, 0.0, object)


def dot(a: Vector, b: Vector) -> Lanes:
    # Two short sums can run in parallel on the CPU, which one long sum cannot.
    return cast(Lanes, a[:3] @ b[:3] + a[3:] @ b[3:] if len(a) > 4 else a @ b)


def cross(a: Vector, b: Vector) -> Vector:
    return add_cross(zeros(3), a, b)


def norm(a: Vector) -> Lanes:
    return sqrt(maximum(TINY, dot(a, a)))


def unit(a: Vector) -> Vector:
    return (1 / norm(a)) * a


def pack(matrix: Vector) -> Vector:
    return matrix[np.triu_indices(len(matrix))]


def unpack(packed: Vector) -> Vector:
    size = math.isqrt(2 * len(packed))
    rows, columns = np.triu_indices(size)
    matrix = np.empty((size, size), object)
    matrix[rows, columns] = matrix[columns, rows] = packed
    return matrix


def outer(a: Vector, b: Vector) -> Vector:
    """The packed outer product, of vectors for which it is symmetric."""
    rows, columns = np.triu_indices(len(a))
    product: Vector = a[rows] * b[columns]
    return product


def diagonal(entries: Vector) -> Vector:
    return pack(np.diag(entries))


def skew(a: Vector) -> Vector:
    """The matrix of `cross(a, ...)`."""
    x, y, z = a
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]], object)


def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine, by Taylor series at half the angle, which is within a quarter turn."""
    half = (angle - nearest_integer(angle * (1 / math.tau)) * math.tau) * 0.5
    square = half * half
    cos, sin = (
        _polynomial(square, [(-1) ** k / math.factorial(2 * k + odd) for k in range(7 - odd)])
        for odd in (0, 1)
    )
    sin = sin * half
    return cos * cos - sin * sin, (sin + sin) * cos


def multiply(a: Vector, b: Vector) -> Vector:
    w, x, y, z = a
    matrix = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]], object)
    product: Vector = matrix @ b
    return product


def rotation_of(quat: Vector) -> Vector:
    w, x, y, z = quat
    x2, y2, z2 = quat[1:] + quat[1:]
    rows = [
        [1 - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2],
        [x * y2 + w * z2, 1 - x * x2 - z * z2, y * z2 - w * x2],
        [x * z2 - w * y2, y * z2 + w * x2, 1 - x * x2 - y * y2],
    ]
    return np.array(rows, object)


def add_cross(start: Vector, a: Vector, b: Vector) -> Vector:
    """`start + cross(a, b)`, in fused multiply-adds alone."""
    total: Vector = start + a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]
    return total


def at_point(motion: Vector, point: Vector) -> Vector:
    """The linear part of a spatial velocity or acceleration, at a point."""
    return add_cross(motion[3:], motion[:3], point)


def wrench_of(force: Vector, point: Vector) -> Vector:
    return vector(cross(point, force), force)


def cross_motion(a: Vector, b: Vector) -> Vector:
    """The spatial cross product of two motions: how fast `b` changes when it moves with `a`."""
    return vector(cross(a[:3], b[:3]), add_cross(cross(a[:3], b[3:]), a[3:], b[:3]))


def cross_force(motion: Vector, wrench: Vector) -> Vector:
    """How fast a wrench changes when it moves with `motion`."""
    torque = add_cross(cross(motion[:3], wrench[:3]), motion[3:], wrench[3:])
    return vector(torque, cross(motion[:3], wrench[3:]))


def shifted(inertia: Vector, moment: Vector, offset: Vector) -> Vector:
    """A packed rotational inertia, about a point `offset` from the centre of mass.

    `moment` is the mass times that offset.
    """
    x, y, z = moment * offset
    away = outer(-moment, offset)
    away[[0, 3, 5]] = 0.0
    total: Vector = inertia + away + diagonal(vector(y, x, x)) + diagonal(vector(z, z, y))
    return total


def momentum(rigid: Vector, motion: Vector) -> Vector:
    """A rigid inertia, stored as in `Dynamics`, times a spatial motion."""
    rotational, moment, mass = unpack(rigid[:6]), rigid[6:9], rigid[9]
    angular, linear = motion[:3], motion[3:]
    turning = add_cross(rotational @ angular, moment, linear)
    return vector(turning, add_cross(mass * linear, angular, moment))


def spatial_inertia(rigid: Vector) -> Vector:
    """A rigid inertia, as a packed 6 by 6 matrix."""
    return _blocks(unpack(rigid[:6]), skew(rigid[6:9]), np.diag(rigid[[9, 9, 9]]))


def point_inertia(linear: Vector, point: Vector) -> Vector:
    """The packed spatial inertia of a point that resists acceleration with this 3 by 3 matrix."""
    coupling = skew(point) @ linear
    return _blocks(coupling @ skew(point).T, coupling, linear)


def _blocks(angular: Vector, coupling: Vector, linear: Vector) -> Vector:
    return pack(np.block([[angular, coupling], [coupling.T, linear]]))


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    total: Number = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = x * total + coefficient
    assert isinstance(total, Lanes)
    return total
