"""Fits a robot to a person's motion: roughly, then at the full rate, and then with planted feet."""

import re
from itertools import pairwise
from typing import NamedTuple

import mujoco
import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import find_contacts
from footfall_env_core.clips.repair.footholds import plan_feet
from footfall_env_core.clips.repair.grounding import raise_out_of_ground, root_drop
from footfall_env_core.clips.repair.noise import with_continuous_quaternions
from footfall_env_core.clips.retargeting.geometry import UP, at_frames, to_world, unit
from footfall_env_core.clips.retargeting.humanoid import Humanoid
from footfall_env_core.clips.retargeting.planting import clearance, plant, refine_contacts
from footfall_env_core.clips.retargeting.solver import Goal, Solver

FPS = 50.0
_ROUGH_FPS = 10.0
_ROUGH_STEPS, _FREE_STEPS, _PLANTED_STEPS = 12, 3, 7
# By a part's name without its side. They multiply squared errors, in rad or m.
_WEIGHTS = {
    "hips": 100.0,
    "pelvis left": 3.0,
    "pelvis up": 2.0,
    "chest left": 3.0,
    "chest up": 2.0,
    "thigh": 0.5,
    "knee": 0.3,
    "shank": 0.5,
    "ankle": 300.0,
    "foot": 2.0,
    "sole": 1.0,
    "upper arm": 1.0,
    "elbow": 0.2,
    "forearm": 1.0,
    "hand": 0.2,
}
_SWINGING, _PLANTED = 6.0, 100.0  # times those of a foot, once it has a plan
_CLEARING_ROUNDS, _CLEARING_S, _YIELDING = 6, 0.06, 0.1
_SLIGHT_OVERLAP = 0.001  # m


class Targets(NamedTuple):
    """A person at the robot's size, at `FPS`: (frames, 3) for each of the robot's parts."""

    directions: dict[str, Doubles]
    points: dict[str, Doubles]


def fit(targets: Targets, robot: Humanoid) -> Doubles:
    solver, goals = Solver(robot), _goals(targets, robot)
    frames = len(targets.points["hips"])
    rough = np.linspace(0, frames - 1, 2 + int(frames * _ROUGH_FPS / FPS))
    rough_goals = [
        goal._replace(wanted=at_frames(goal.wanted, rough), weight=at_frames(goal.weight, rough))
        for goal in goals.values()
    ]
    start = _standing_along(targets, robot)
    qpos = _poses_at(start, rough)
    qpos = solver.solve(qpos, _ROUGH_FPS, rough_goals, _ROUGH_STEPS, has_ground=False)
    # The root keeps the detail of the person's path, which the rough frames are too few to hold.
    offsets = qpos[:, :3] - at_frames(start[:, :3], rough)
    qpos = _poses_at(qpos, between := np.linspace(0, len(rough) - 1, frames))
    qpos[:, :3] = start[:, :3] + at_frames(offsets, between)
    qpos = solver.solve(qpos, FPS, list(goals.values()), _FREE_STEPS, has_ground=False)
    qpos, planted = _plant_feet(qpos, goals, robot)
    qpos = solver.solve(qpos, FPS, list(planted.values()), _PLANTED_STEPS, has_ground=True)
    _clear_overlaps(qpos, list(planted.values()), solver, robot)
    reach = robot.speeds / FPS
    for before, after in pairwise(qpos[:, 7:]):
        after.clip(before - reach, before + reach, out=after)
    return raise_out_of_ground(qpos, FPS, robot.skeleton)


def _goals(targets: Targets, robot: Humanoid) -> dict[str, Goal]:
    goals = {}
    for parts, wanted in ((robot.axes, targets.directions), (robot.points, targets.points)):
        for name in (name for name in parts if name in wanted):
            if robot.can_roll_feet or not name.endswith("sole"):
                weight = np.full(len(wanted[name]), _WEIGHTS[re.sub("^(left|right) ", "", name)])
                goals[name] = Goal(parts[name], parts is robot.points, wanted[name], weight)
    return goals


def _standing_along(targets: Targets, robot: Humanoid) -> Doubles:
    """The ready pose, carried along by the person's pelvis."""
    left, up, hips = (
        *(targets.directions[f"pelvis {n}"] for n in ("left", "up")),
        targets.points["hips"],
    )
    turns = np.stack([np.cross(left, up), left, up], axis=-1)
    standing, (body, local) = robot.scene.standing, robot.points["hips"]
    offset = standing.xpos[body] + standing.xmat[body].reshape(3, 3) @ local - standing.qpos[:3]
    qpos = np.tile(standing.qpos, (len(hips), 1))
    qpos[:, :3], qpos[:, 7:] = hips - turns @ offset, robot.ready_pose
    for quat, turn in zip(qpos[:, 3:7], turns, strict=True):
        mujoco.mju_mat2Quat(quat, turn.ravel())
    return with_continuous_quaternions(qpos)


def _poses_at(qpos: Doubles, frames: Doubles) -> Doubles:
    poses = at_frames(qpos, frames)
    poses[:, 3:7] = unit(poses[:, 3:7])
    return poses


def _plant_feet(
    qpos: Doubles, goals: dict[str, Goal], robot: Humanoid
) -> tuple[Doubles, dict[str, Goal]]:
    """The poses moved to the ground, and goals that hold each foot to a plan without slip."""
    skeleton, goals = robot.skeleton, dict(goals)
    contacts, pose = find_contacts(qpos, FPS, skeleton), skeleton.pose(qpos)
    soles = np.array([robot.axes[f"{side} sole"].local for side in robot.sides])
    tilts = np.arccos(to_world(pose.foot_rot, soles)[..., 2].clip(-1, 1))
    contacts = refine_contacts(contacts, skeleton.heights(qpos)[0], tilts, FPS)
    positions, turns = plan_feet(pose, contacts, FPS, skeleton)
    drop = np.outer(root_drop(pose, positions, contacts, FPS), UP)
    goals["hips"] = goals["hips"]._replace(wanted=goals["hips"].wanted + drop)
    for index, (side, foot) in enumerate(zip(robot.sides, skeleton.feet, strict=True)):
        left = np.cross(robot.axes[f"{side} sole"].local, robot.axes[f"{side} foot"].local)
        rolls_over = left if robot.can_roll_feet else None
        pos, rot = positions[:, index], turns[:, index]
        least = clearance(contacts.touching[:, index], contacts.speed[:, index], FPS)
        pos[:, 2] += np.maximum(least - foot.height(pos, rot), 0)
        pos, rot, free = plant(foot, rolls_over, pos, rot, FPS)
        for name in goals.keys() & {f"{side} {part}" for part in ("ankle", "foot", "sole")}:
            part, is_point, _, weight = goals[name]
            wanted = to_world(rot, part.local) + is_point * pos
            goals[name] = Goal(
                part, is_point, wanted, weight * _PLANTED ** (1 - free) * _SWINGING**free
            )
    return np.hstack([qpos[:, :3] + drop, qpos[:, 3:]]), goals


def _clear_overlaps(qpos: Doubles, goals: list[Goal], solver: Solver, robot: Humanoid) -> None:
    """Solve again, in place, wherever the robot is inside itself, with ever weaker goals there."""
    share, suspects = np.ones(len(qpos)), np.ones(len(qpos), bool)
    for _ in range(_CLEARING_ROUNDS):
        inside = np.zeros(len(qpos))
        inside[suspects] = robot.collider.depths(qpos[suspects]) > _SLIGHT_OVERLAP
        nearness = filters.envelope(inside, _CLEARING_S * FPS)
        share, suspects = share * _YIELDING**nearness, nearness > 0
        for span in filters.spans(suspects):
            weaker = [
                Goal(part, is_point, wanted[span], (weight * share)[span])
                for part, is_point, wanted, weight in goals
            ]
            qpos[span] = solver.solve(qpos[span], FPS, weaker, _PLANTED_STEPS, has_ground=True)
