"""The parts of a robot that stand for a person's bones, found from its default pose."""

from typing import NamedTuple

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.clips.retargeting.collisions import Collider
from footfall_env_core.clips.retargeting.geometry import FORWARD, LEFT, UP, length, unit
from footfall_env_core.clips.retargeting.human import SIDES
from footfall_env_core.errors import InputError
from footfall_env_core.scene import Scene, limbs

_FASTEST_JOINT = 20.0  # rad/s, whatever its motor: anything faster is a fault of the capture
_ARMS_AHEAD = 1.3  # rad


class Part(NamedTuple):
    """A point or a direction that is fixed to a body."""

    body: int
    local: Doubles


class Humanoid:
    def __init__(self, scene: Scene) -> None:
        if scene.robot.tracking is None or len(scene.foot_geoms) != 2:
            raise InputError(
                "it is a human's motion, which needs a robot with two feet and a [tracking] table."
            )
        self.scene, self.skeleton = scene, Skeleton(scene)
        self.collider = Collider(self.skeleton, scene.standing.qpos)
        self._model, self._data = model, data = scene.model, scene.standing
        self.speeds = np.fmin(
            np.array(scene.robot.speeds(scene.joint_names), float), _FASTEST_JOINT
        )
        legs = limbs.legs_of(model, scene.foot_geoms)
        arms = limbs.find_arms(model, limbs.posed(model, scene.default_pose), legs)
        # The side of each of the description's feet.
        ys = [data.geom_xpos[leg.shapes, 1].mean() for leg in legs]
        self.sides = SIDES if ys[0] > ys[1] else SIDES[::-1]
        # With the arms ahead, a fit finds the short way to those overhead and to those behind.
        self.ready_pose = scene.default_pose.copy()
        self.is_wrist = np.zeros(len(self.speeds), bool)
        self.axes: dict[str, Part] = {}
        self.points: dict[str, Part] = {}
        pelvis = self._above(legs[0].joints[0])
        chest = self._above(arms[0][0]) if arms else model.body(scene.robot.tracking.anchor).id
        for name, body in (("pelvis", pelvis), ("chest", chest)):
            self._add_axes(body, {f"{name} left": LEFT, f"{name} up": UP})
        joints = np.array([self._add_leg(*each) for each in zip(self.sides, legs, strict=True)])
        self._add_point("hips", pelvis, joints[:, 0].mean(axis=0))
        self.leg_length = float(length(np.diff(joints, axis=1)).sum() / 2)
        self.hip_width = float(length(joints[0, 0] - joints[1, 0]))
        self.ankle_height = float(joints[:, 2, 2].mean())
        self.can_roll_feet = all(len(leg.joints) > 5 for leg in legs)
        for side, arm in zip(SIDES, arms, strict=False):
            self._add_arm(side, arm)

    def _add_leg(self, side: str, leg: limbs.Leg) -> Doubles:
        """Returns the positions of its hip, knee and ankle."""
        model, data = self._model, self._data
        knee = limbs.knee_of(data, leg)
        if knee is None or not limbs.has_ankle(data, leg):
            raise InputError(
                "it is a human's motion, and this robot's legs lack a hip, knee or ankle that "
                "swings forwards."
            )
        pitches = limbs.pitch_joints(data, leg.joints)
        joints = np.array(data.xanchor[[pitches[0], knee, pitches[-1]]])
        joints[:, 1] = data.geom_xpos[leg.shapes, 1].mean()  # Motors sit anywhere along their axes.
        thigh, shank = np.diff(joints, axis=0)
        foot = int(model.geom_bodyid[leg.shapes[0]])
        self._add_axes(self._above(knee), {f"{side} thigh": thigh, f"{side} knee": LEFT})
        self._add_axes(model.jnt_bodyid[knee], {f"{side} shank": shank})
        self._add_axes(foot, {f"{side} foot": FORWARD, f"{side} sole": UP})
        self._add_point(f"{side} ankle", foot, joints[2])
        return joints

    def _add_arm(self, side: str, arm: list[int]) -> None:
        model, data = self._model, self._data
        elbow = arm[min(limbs.SHOULDER_JOINTS, len(arm) - 1)]
        self.is_wrist[[joint - 1 for joint in arm if joint > elbow]] = True
        for joint in limbs.pitch_joints(data, arm[:1]):
            self.ready_pose[joint - 1] -= _ARMS_AHEAD * np.sign(data.xaxis[joint, 1])
        hand = model.jnt_bodyid[arm[-1]]
        tip = data.xanchor[arm[-1]]
        if length(tip - data.xanchor[elbow]) < 0.1 * self.leg_length:  # It has no wrist.
            tip = data.xipos[hand]
        if len(arm) < limbs.SHOULDER_JOINTS:
            self._add_axes(hand, {f"{side} upper arm": tip - data.xanchor[arm[0]]})
            return
        upper, lower = data.xanchor[elbow] - data.xanchor[arm[1]], tip - data.xanchor[elbow]
        # An elbow folds the hand forwards.
        hinge = data.xaxis[elbow] * np.copysign(1, np.cross(data.xaxis[elbow], upper) @ FORWARD)
        self._add_axes(self._above(elbow), {f"{side} upper arm": upper, f"{side} elbow": hinge})
        self._add_axes(model.jnt_bodyid[elbow], {f"{side} forearm": lower})
        if len(arm) > limbs.SHOULDER_JOINTS + 2:
            self._add_axes(hand, {f"{side} hand": lower})

    def _above(self, joint: int) -> int:
        return int(self._model.body_parentid[self._model.jnt_bodyid[joint]])

    def _add_axes(self, body: int, directions: dict[str, Doubles]) -> None:
        for name, direction in directions.items():
            self.axes[name] = Part(int(body), unit(direction) @ self._data.xmat[body].reshape(3, 3))

    def _add_point(self, name: str, body: int, point: Doubles) -> None:
        local = (point - self._data.xpos[body]) @ self._data.xmat[body].reshape(3, 3)
        self.points[name] = Part(body, local)
