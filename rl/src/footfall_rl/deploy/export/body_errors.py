"""Works out the bodies' errors from the encoders and the IMU, inside an exported model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from footfall_env_core import rotations, vectors
from footfall_env_core.scene.joint_tree import joint_parents, path_to
from footfall_env_core.state import Values
from footfall_env_core.term import with_role
from footfall_rl.deploy.export.interface import Interface

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

ROLES = ("position_errors", "velocity_errors", "tilt_errors")
SIGNALS = ("anchor_orientation", "ang_vel", "joint_offsets", "joint_vel")


class BodyErrors:
    """The observations in `ROLES`, for one clip. Matrices act on columns, and vectors are rows."""

    def __init__(self, interface: Interface, frames: range) -> None:
        assert interface.motion is not None
        tracked, clip = interface.motion.reference.bodies.tolist(), interface.reference(frames)
        self._anchor = anchor = interface.motion.reference.anchor
        self._kinematics = _Kinematics(interface.scene, tracked)
        self._terms = {}
        for role in ROLES:
            for name, term in with_role(interface.observations, role).items():
                bodies = term.parameters["bodies"]
                bodies = bodies(interface.scene) if callable(bodies) else bodies
                self._terms[name] = role, torch.tensor([tracked.index(body) for body in bodies])
        turns = rotations.to_matrix(clip["body_quat_w"])
        headings = np.array([vectors.yaw_part(tuple(quat)) for quat in clip["root_quat"]])
        places, velocities = clip["body_pos_w"], clip["body_lin_vel_w"]
        self._tables = [
            _tensor(table)
            for table in (
                rotations.to_matrix(headings),
                turns[:, anchor],
                places - places[:, anchor, None],
                velocities - velocities[:, anchor, None],
                -turns[:, :, 2],
            )
        ]

    def __call__(self, signals: Mapping[str, Tensor], frame: Tensor) -> dict[str, Tensor]:
        heading, wanted_anchor, *wanted = (each.index_select(0, frame)[0] for each in self._tables)
        relative, gyro, offsets, speeds = (signals[name][-1] for name in SIGNALS)
        # The robot's anchor, and then its root, in the clip's world.
        first, second = relative[0::2], relative[1::2]
        anchor = wanted_anchor @ torch.stack([first, second, torch.linalg.cross(first, second)])
        turns, places, velocities = self._kinematics(offsets, speeds, gyro)
        root = anchor @ turns[self._anchor].T
        # As in `motion.alignment`. A controller's first observation is all zeros.
        forward = (anchor @ wanted_anchor.T)[:2, 0]
        cos, sin = forward / forward.norm().clamp(min=1e-6)
        back = torch.stack([cos * root[0] + sin * root[1], cos * root[1] - sin * root[0], root[2]])
        errors = (
            (wanted[0] - (places - places[self._anchor]) @ back.T) @ heading,
            (wanted[1] - (velocities - velocities[self._anchor]) @ back.T) @ heading,
            wanted[2] + root[2] @ turns,
        )
        return {name: errors[ROLES.index(role)][rows] for name, (role, rows) in self._terms.items()}


class _Kinematics:
    """Some bodies' rotations, positions and velocities in the root's frame, as if it only turned.

    Each joint turns all that hangs from it about the axis that it has in the default pose, which
    is the product of exponentials.
    """

    def __init__(self, scene: "Scene", bodies: list[int]) -> None:
        model, standing = scene.model, scene.standing
        to_root, origin = standing.xmat[1].reshape(3, 3), standing.xpos[1]
        # The free joint stays as joint 0, with no axis, so that every chain ends in it.
        axes = np.vstack([np.zeros(3), standing.xaxis[1:] @ to_root])
        self._axes, self._pivots = _tensor(axes), _tensor((standing.xanchor - origin) @ to_root)
        self._skews = _tensor(np.cross(np.eye(3), axes[:, None]))
        # Each pass doubles how many of the joints above are composed.
        self._passes, above = [], np.maximum(joint_parents(model), 0)
        while above.any():
            self._passes.append(torch.tensor(above))
            above = above[above]
        ids = np.add(bodies, 1)
        welded = model.body_weldid[ids]
        joints = model.body_jntadr[welded] + model.body_jntnum[welded] - 1
        self._joints = torch.tensor(joints.astype(np.int64))
        self._moves = _tensor([np.isin(np.arange(model.njnt), path_to(model, j)) for j in joints])
        self._turns = _tensor(to_root.T @ standing.xmat[ids].reshape(-1, 3, 3))
        self._places = _tensor((standing.xpos[ids] - origin) @ to_root)

    def __call__(self, offsets: Tensor, speeds: Tensor, gyro: Tensor) -> tuple[Tensor, ...]:
        angles = torch.cat([torch.zeros(1), offsets])[:, None, None]
        skews = self._skews
        turns = torch.eye(3) + angles.sin() * skews + (1 - angles.cos()) * (skews @ skews)
        shifts = self._pivots - _turned(turns, self._pivots)
        for above in self._passes:
            turns, shifts = turns[above] @ turns, _turned(turns[above], shifts) + shifts[above]
        places = _turned(turns[self._joints], self._places) + shifts[self._joints]
        spins = _turned(turns, self._axes) * torch.cat([torch.zeros(1), speeds])[:, None]
        moments = torch.linalg.cross(spins, _turned(turns, self._pivots) + shifts)
        velocities = torch.linalg.cross(gyro + self._moves @ spins, places) - self._moves @ moments
        return turns[self._joints] @ self._turns, places, velocities


def _turned(turns: Tensor, rows: Tensor) -> Tensor:
    return (turns * rows[:, None]).sum(-1)


def _tensor(values: Values | list[Values]) -> Tensor:
    return torch.tensor(np.array(values), dtype=torch.float32)
