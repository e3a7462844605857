"""A loft: a smooth solid through a row of cross-sections."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

_POINTS_PER_RING = 20
_RINGS_PER_SPAN = 3
_RINGS_PER_END = 4


class Mesh(NamedTuple):
    vertices: NDArray[np.float64]
    faces: NDArray[np.intp]  # anticlockwise, seen from outside

    def mirrored(self) -> "Mesh":
        return Mesh(self.vertices * (1, -1, 1), self.faces[:, ::-1])

    @classmethod
    def joined(cls, meshes: Sequence["Mesh"]) -> "Mesh":
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
        faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
        return cls(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


class Loft(msgspec.Struct, forbid_unknown_fields=True):
    along: Literal["x", "y", "z"]
    # In mm: a centre's x, y and z, then the half-widths on the other two axes, in that order.
    sections: list[tuple[float, float, float, float, float]]
    exponent: float = 2.0  # of each section's superellipse: 2 is an ellipse, and more is squarer
    fillet: float = 5.0  # the radius in mm to which the ends are rounded

    def mesh(self) -> Mesh:
        axis = "xyz".index(self.along)
        rings = self._rings(axis)
        angles = np.linspace(0, 2 * np.pi, _POINTS_PER_RING, endpoint=False)
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        outline = np.sign(circle) * np.abs(circle) ** (2 / self.exponent)
        points = rings[:, None, :3] + np.insert(rings[:, None, 3:] * outline, axis, 0, axis=2)
        vertices = np.vstack([points.reshape(-1, 3), rings[[0, -1], :3]])
        faces = _tube(len(rings))
        # x, z and y, in that order, are left-handed.
        return Mesh(vertices / 1000, faces[:, ::-1] if self.along == "y" else faces)

    def _rings(self, axis: int) -> NDArray[np.float64]:
        """More sections, in rising order: between those given, and around each end."""
        sections = np.array(sorted(self.sections, key=lambda section: section[axis]))
        knots = sections[:, axis]
        turn = np.linspace(0, np.pi / 2, _RINGS_PER_END)
        depth, inset = self.fillet * (1 - np.cos(turn)), self.fillet * (1 - np.sin(turn))
        between = np.linspace(knots[:-1], knots[1:], _RINGS_PER_SPAN, endpoint=False).T.ravel()
        between = between[(between > knots[0] + self.fillet) & (between < knots[-1] - self.fillet)]
        rings = _spline(knots, sections, np.r_[knots[0] + depth, between, knots[-1] - depth[::-1]])
        insets = np.r_[inset, np.zeros(len(between)), inset[::-1]]
        rings[:, 3:] = np.maximum(rings[:, 3:] - insets[:, None], 0.1)
        return rings


def _spline(
    knots: NDArray[np.float64], values: NDArray[np.float64], at: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Cubic Hermite interpolation of each column."""
    slopes = np.gradient(values, knots, axis=0)
    span = np.minimum(np.searchsorted(knots, at, side="right") - 1, len(knots) - 2)
    width = np.diff(knots)[span, None]
    t = (at - knots[span])[:, None] / width
    blend = t * t * (3 - 2 * t)
    bend = width * t * (1 - t) * ((1 - t) * slopes[span] - t * slopes[span + 1])
    return np.asarray((1 - blend) * values[span] + blend * values[span + 1] + bend)


def _tube(rings: int) -> NDArray[np.intp]:
    """The faces between rings of points. Two more vertices close the ends."""
    here = np.arange(rings * _POINTS_PER_RING).reshape(rings, -1)
    ahead = np.roll(here, -1, axis=1)
    bottom, top = (np.full(_POINTS_PER_RING, here.size + end) for end in (0, 1))
    corners = (
        (here[:-1], ahead[:-1], ahead[1:]),
        (here[:-1], ahead[1:], here[1:]),
        (bottom, ahead[0], here[0]),
        (top, here[-1], ahead[-1]),
    )
    return np.vstack([np.stack(each, axis=-1).reshape(-1, 3) for each in corners])
