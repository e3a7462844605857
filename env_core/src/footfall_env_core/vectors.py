"""Small vector and quaternion (wxyz) helpers for terms.

They take tuples or arrays and return tuples, so that nothing is allocated.
"""

import math
from typing import Any

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


def row3(rows: Any, index: int) -> Vector:
    """One row of an (n, 3) array."""
    return (rows[index, 0], rows[index, 1], rows[index, 2])


def row4(rows: Any, index: int) -> Quaternion:
    """One row of an (n, 4) array."""
    return (rows[index, 0], rows[index, 1], rows[index, 2], rows[index, 3])


def put(out: Any, values: Any, start: int = 0) -> None:
    """Copy `values` into `out`, from the column `start` on."""
    for i in range(len(values)):
        out[start + i] = values[i]


def put_row(rows: Any, index: int, values: Any) -> None:
    for i in range(len(values)):
        rows[index, i] = values[i]


def add(a: Any, b: Any) -> Vector:
    """a + b."""
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def subtract(a: Any, b: Any) -> Vector:
    """a - b."""
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scale(a: Any, factor: float) -> Vector:
    """a * factor."""
    return (a[0] * factor, a[1] * factor, a[2] * factor)


def cross(a: Any, b: Any) -> Vector:
    """The cross product of a and b."""
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def norm(a: Any) -> float:
    """The length of a."""
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


def rotate(q: Any, v: Any) -> Vector:
    """`v`, turned by the quaternion `q`."""
    axis = (q[1], q[2], q[3])
    t = cross(axis, v)
    t = add(t, t)
    return add(add(v, scale(t, q[0])), cross(axis, t))


def rotate_back(q: Any, v: Any) -> Vector:
    """`v`, as seen from the frame whose orientation is `q`."""
    return rotate((-q[0], q[1], q[2], q[3]), v)


def multiply(a: Any, b: Any) -> Quaternion:
    """The rotation b, followed by a."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def from_axis_angle(axis: Any, angle: float) -> Quaternion:
    """A turn of `angle` rad about the unit vector `axis`."""
    # Halving a float32 with a Python number would widen all that follows to float64.
    half = type(angle)(0.5) * angle
    sin = math.sin(half)
    return (math.cos(half), axis[0] * sin, axis[1] * sin, axis[2] * sin)


def from_euler(angles: Any) -> Quaternion:
    """Roll, then pitch, then yaw, about the world's axes."""
    tilt = multiply(
        from_axis_angle((0.0, 1.0, 0.0), angles[1]), from_axis_angle((1.0, 0.0, 0.0), angles[0])
    )
    return multiply(from_axis_angle((0.0, 0.0, 1.0), angles[2]), tilt)


def inverse(q: Any) -> Quaternion:
    """The rotation that undoes `q`."""
    return (q[0], -q[1], -q[2], -q[3])


def yaw_part(q: Any) -> Quaternion:
    """The heading of `q`, as a turn about the vertical."""
    w, x, y, z = q
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return from_axis_angle((0.0, 0.0, 1.0), yaw)


def angle_between(a: Any, b: Any) -> float:
    """The angle of the shortest turn from one orientation to the other, in rad."""
    cosine = abs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3])
    return 2 * math.acos(min(cosine, 1.0))
