"""Least squares over all the frames of a clip at once, by Gauss-Newton steps.

Only speeds tie a frame to its neighbours, so each step is a block-tridiagonal system.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall_env_core import rotations
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair.grounding import bent_knee_limits
from footfall_env_core.clips.retargeting.collisions import Posed
from footfall_env_core.clips.retargeting.geometry import to_world
from footfall_env_core.clips.retargeting.humanoid import Humanoid, Part

_CHUNK = 128  # frames
_LARGEST_STEP = 0.5  # rad
# Weights multiply squared errors, in rad or m. A bone's direction has about 1.
_POSTURE, _WRIST_POSTURE, _DAMPING = 0.01, 0.06, 0.02
_OVERLAP = 50_000.0
_APPROACH = 60.0  # damps shapes that are near each other, lest one step take them far inside
_LIMIT, _LIMIT_MARGIN = 300.0, 0.03  # rad
_SPEED_LIMIT, _SPEED_SHARE = 100.0, 0.85
# For speeds: of the root's position and rotation against those it started with, and of joints.
_ROOT_SPEED, _ROOT_SPIN, _JOINT_SPEED = 0.5, 0.005, 0.0004


class Goal(NamedTuple):
    part: Part
    is_point: bool
    wanted: Doubles  # (frames, 3)
    weight: Doubles  # (frames,)


class Solver:
    def __init__(self, robot: Humanoid) -> None:
        self._robot, model = robot, robot.skeleton.model
        self._low, self._high = bent_knee_limits(robot.skeleton)
        self._moves = np.zeros((model.nbody, model.nv))  # 1 where a dof moves a body
        for body in range(1, model.nbody):
            self._moves[body] = self._moves[model.body_parentid[body]] + (model.dof_bodyid == body)

    def solve(
        self, qpos: Doubles, fps: float, goals: Sequence[Goal], steps: int, *, has_ground: bool
    ) -> Doubles:
        """Improve the poses. They end within the joints' limits."""
        qpos, dofs = qpos.copy(), qpos.shape[1] - 1
        usual_moves = _moves_between(qpos)
        usual_moves[:, 6:] = 0
        hessians, pulls = np.empty((len(qpos), dofs, dofs)), np.empty((len(qpos), dofs))
        for _ in range(steps):
            for start in range(0, len(qpos), _CHUNK):
                frames = slice(start, start + _CHUNK)
                posed = self._robot.collider.pose(qpos[frames], has_ground=has_ground)
                hessians[frames], pulls[frames] = self._goal_costs(posed, goals, frames)
                self._add_overlaps(posed, hessians[frames], pulls[frames])
            diagonal = np.einsum("fii->fi", hessians)
            diagonal += _DAMPING
            self._add_posture(qpos[:, 7:], diagonal[:, 6:], pulls[:, 6:])
            ties = self._add_speeds(_moves_between(qpos) - usual_moves, fps, diagonal, pulls)
            step = _solve_chain(hessians, ties, pulls)
            step *= _LARGEST_STEP / np.abs(step).max(axis=1, keepdims=True).clip(min=_LARGEST_STEP)
            qpos[:, :3] += step[:, :3]
            turn = rotations.from_rotation_vector(step[:, 3:6])
            qpos[:, 3:7] = rotations.multiply(qpos[:, 3:7], turn)
            qpos[:, 7:] = np.clip(qpos[:, 7:] + step[:, 6:], self._low, self._high)
        return qpos

    def _goal_costs(
        self, posed: Posed, goals: Sequence[Goal], frames: slice
    ) -> tuple[Doubles, Doubles]:
        bodies = [goal.part.body for goal in goals]
        is_point = np.array([[goal.is_point] for goal in goals])
        wanted = np.stack([goal.wanted[frames] for goal in goals], axis=1)
        scale = np.sqrt(np.stack([goal.weight[frames] for goal in goals], axis=1))[..., None]
        found = to_world(posed.rot[:, bodies], np.array([goal.part.local for goal in goals]))
        found += is_point * posed.pos[:, bodies]
        arms = found - is_point * posed.centre[:, None]
        # A row of the Jacobian is the work of a unit force, along an axis, on each dof's twist.
        wrenches = np.empty((*found.shape, 6))
        wrenches[..., :3] = np.cross(arms[:, :, None], np.eye(3))
        wrenches[..., 3:] = is_point[..., None] * np.eye(3)
        wrenches *= scale[..., None]
        jacobian = posed.twists @ wrenches.reshape(len(found), -1, 6).swapaxes(1, 2)
        jacobian *= self._moves[bodies].repeat(3, axis=0).T
        errors = (scale * (wanted - found)).reshape(len(found), -1)
        return jacobian @ jacobian.swapaxes(1, 2), to_world(jacobian, errors)

    def _add_overlaps(self, posed: Posed, hessians: Doubles, pulls: Doubles) -> None:
        frames, bodies, depths, points, normals = posed.overlaps
        wrenches = np.hstack([np.cross(points - posed.centre[frames], normals), normals])
        slopes = to_world(posed.twists[frames], wrenches)
        slopes *= self._moves[bodies[:, 1]] - self._moves[bodies[:, 0]]
        # Each frame's overlaps become the rows of a table, which is padded with zeros.
        places = frames, np.arange(len(frames)) - np.searchsorted(frames, frames)
        table = np.zeros((len(pulls), places[1].max(initial=0) + 1, pulls.shape[1]))
        table[places] = np.sqrt(np.where(depths > 0, _OVERLAP, _APPROACH))[:, None] * slopes
        hessians += table.swapaxes(1, 2) @ table
        np.add.at(pulls, frames, _OVERLAP * depths.clip(min=0)[:, None] * slopes)

    def _add_posture(self, joints: Doubles, diagonal: Doubles, pulls: Doubles) -> None:
        """Draw the joints weakly to the default pose, and firmly back from their limits."""
        inside = joints.clip(self._low + _LIMIT_MARGIN, self._high - _LIMIT_MARGIN)
        posture = np.where(self._robot.is_wrist, _WRIST_POSTURE, _POSTURE)
        diagonal += posture + _LIMIT * (inside != joints)
        pulls += posture * (self._robot.scene.default_pose - joints) + _LIMIT * (inside - joints)

    def _add_speeds(self, moves: Doubles, fps: float, diagonal: Doubles, pulls: Doubles) -> Doubles:
        """Add the costs of speed, and return how stiffly they tie each frame to the next."""
        speeds = self._robot.speeds
        weights = fps**2 * np.repeat((_ROOT_SPEED, _ROOT_SPIN, _JOINT_SPEED), (3, 3, len(speeds)))
        reach = np.append(np.full(6, np.inf), _SPEED_SHARE * speeds / fps)
        excess = moves - moves.clip(-reach, reach)
        ties: Doubles = weights + _SPEED_LIMIT * (excess != 0)
        tension = weights * moves + _SPEED_LIMIT * excess
        diagonal[:-1] += ties
        diagonal[1:] += ties
        pulls[:-1] += tension
        pulls[1:] -= tension
        return ties


def _moves_between(qpos: Doubles) -> Doubles:
    turns = rotations.to_rotation_vector(rotations.between(qpos[:-1, 3:7], qpos[1:, 3:7]))
    steps = np.diff(qpos, axis=0)
    return np.hstack([steps[:, :3], turns, steps[:, 7:]])


def _solve_chain(blocks: Doubles, ties: Doubles, pulls: Doubles) -> Doubles:
    """Thomas's algorithm, where the blocks beside the diagonal are -diag(ties). Overwrites both."""
    blocks[0] = np.linalg.inv(blocks[0])
    for frame, tie in enumerate(ties, start=1):
        passed = tie[:, None] * blocks[frame - 1]
        pulls[frame] += passed @ pulls[frame - 1]
        blocks[frame] = np.linalg.inv(blocks[frame] - passed * tie)
    pulls[-1] = blocks[-1] @ pulls[-1]
    for frame in reversed(range(len(ties))):
        pulls[frame] = blocks[frame] @ (pulls[frame] + ties[frame] * pulls[frame + 1])
    return pulls
