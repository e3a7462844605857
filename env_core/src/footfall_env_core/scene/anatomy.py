"""What a task asks of a robot: its size, and which of its parts are which."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import limbs
from footfall_env_core.scene.building import Scene, build_quietly
from footfall_env_core.scene.joint_tree import path_to
from footfall_env_core.scene.linkages import linked_groups

GRAVITY = 9.81


class Knee(NamedTuple):
    name: str
    foot: int
    sign: float  # of the way that it folds
    bend: float  # from straight, in the default pose, in rad


class Anatomy:
    """A robot's size and parts, from its default pose. Names need follow no convention."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._model = model = scene.model
        self._data = data = limbs.posed(model, scene.default_pose)
        self._legs = legs = limbs.legs_of(model, scene.foot_geoms)
        self._arms = limbs.find_arms(model, data, legs)
        self._leg_ids = [joint for leg in legs for joint in leg.joints]
        # The feet's bodies, in the description's order.
        self.feet = tuple(model.body(model.geom_bodyid[leg.shapes[0]]).name for leg in legs)
        self.is_biped = len(legs) == 2
        self.weight = GRAVITY * float(model.body_mass.sum())  # N
        lengths = [limbs.leg_length(model, data, leg) for leg in legs if leg.joints]
        # A sprawling leg, or a foot of two parts, has little length as seen from the side.
        self.leg_length = max(*lengths, 0.5 * float(scene.standing.qpos[2]), 1e-3)

    @classmethod
    def of(cls, robot: str) -> "Anatomy":
        return cls(build_quietly(load_robot(robot), Physics()))

    @property
    def leg_joints(self) -> tuple[str, ...]:
        """The legs' motors, with any that move them through a linkage."""
        groups = [group for group in linked_groups(self._model) if group & set(self._leg_ids)]
        return self._motor_names(set(self._leg_ids).union(*groups))

    @property
    def swing_joints(self) -> tuple[str, ...]:
        """The joints that swing a leg forwards."""
        return self._joint_names(limbs.pitch_joints(self._data, self._leg_ids))

    @property
    def knees(self) -> list[Knee]:
        """The legs' knees, in the order of the joints."""
        found = {}
        for foot, leg in enumerate(self._legs):
            if knee := limbs.knee_of(self._data, leg):
                lead = limbs.knee_lead(self._model, self._data, leg, knee)
                # A straight knee is taken to fold as a human's.
                is_ahead = lead > -0.01 * self.leg_length**2
                sign = np.sign(self._data.xaxis[knee, 1]) * (1 if is_ahead else -1)
                bend = limbs.knee_bend(self._model, self._data, leg, knee)
                found[knee] = Knee(self._model.joint(knee).name, foot, float(sign), bend)
        return [found[knee] for knee in sorted(found)]

    @property
    def hips(self) -> tuple[str, ...]:
        """The legs' joints above their knees."""
        knees = [limbs.knee_of(self._data, leg) or 0 for leg in self._legs]
        pairs = zip(self._legs, knees, strict=True)
        return self._joint_names(j for leg, knee in pairs for j in leg.joints if j < knee)

    @property
    def waist_joints(self) -> tuple[str, ...]:
        """The motors between the legs and the arms."""
        limbs_ = [*self._arms, *(leg.joints for leg in self._legs if leg.joints)]
        return self._motor_names(j for limb in limbs_ for j in path_to(self._model, limb[0])[:-1])

    @property
    def arm_joints(self) -> tuple[str, ...]:
        """The shoulders' joints and the elbows."""
        return self._joint_names(j for arm in self._arms for j in arm[: limbs.SHOULDER_JOINTS + 1])

    @property
    def twist_joints(self) -> tuple[str, ...]:
        """The waist's joints that turn about the vertical."""
        return tuple(j for j in self.waist_joints if abs(self._data.joint(j).xaxis[2]) > 0.7)

    @property
    def shoulders(self) -> dict[str, float]:
        """Each arm's joint that swings it backwards, and the sign that does. The left is first."""
        return self._swinging(arm[: limbs.SHOULDER_JOINTS] for arm in self._arms)

    @property
    def elbows(self) -> dict[str, float]:
        return self._swinging(arm[limbs.SHOULDER_JOINTS :][:1] for arm in self._arms)

    @property
    def trunk(self) -> tuple[str, ...]:
        """The base, the hips and the shoulders: bodies that touch the ground only in a fall."""
        joints = [joint for arm in self._arms for joint in arm[: limbs.SHOULDER_JOINTS]]
        joints += [self._model.joint(hip).id for hip in self.hips]
        bodies = sorted({1, *self._model.jnt_bodyid[joints]})
        return tuple(self._model.body(body).name for body in bodies)

    @property
    def head(self) -> tuple[str, tuple[float, ...], float]:
        """The highest shape's body, its centre in that body's frame, and its standing height."""
        model, standing = self._model, self.scene.standing
        shape = max(np.flatnonzero(model.geom_bodyid > 0), key=lambda g: standing.geom_xpos[g, 2])
        centre = tuple(round(float(part), 3) for part in model.geom_pos[shape])
        return model.body(model.geom_bodyid[shape]).name, centre, standing.geom_xpos[shape, 2]

    @property
    def has_level_feet(self) -> bool:
        """Whether the feet's own frames are upright as it stands."""
        return all(self._data.body(foot).xmat[8] > 0.995 for foot in self.feet)

    @property
    def foot_ups(self) -> tuple[float, ...]:
        """Which way is up in each foot's frame as it stands, end to end."""
        if self.has_level_feet:
            return (0.0, 0.0, 1.0)
        ups = [self._data.body(foot).xmat[6:] for foot in self.feet]
        return tuple(round(float(part), 3) for up in ups for part in up)

    @property
    def untracked_feet(self) -> list[str]:
        table = self.scene.robot.tracking
        return [foot for foot in self.feet if table and foot not in table.bodies]

    @property
    def stance_width(self) -> float:
        return float(np.ptp([self._data.body(foot).xpos[1] for foot in self.feet]))

    def kp(self, joint: str) -> float:
        return float(self._model.actuator(joint).gainprm[0])

    def toppling_stiffness(self, joint: str) -> float:
        """The kp below which what the joint carries above it would fall over, in N m/rad."""
        index = self._model.joint(joint).id
        body = self._model.jnt_bodyid[index]
        height = self._data.subtree_com[body, 2] - self._data.xanchor[index, 2]
        lever = height * (1 - self._data.xaxis[index, 2] ** 2)
        return GRAVITY * float(self._model.body_subtreemass[body] * lever)

    def _swinging(self, chains: Iterable[list[int]]) -> dict[str, float]:
        firsts = [j for chain in chains for j in limbs.pitch_joints(self._data, chain)[:1]]
        return {self._model.joint(j).name: float(np.sign(self._data.xaxis[j, 1])) for j in firsts}

    def _joint_names(self, joints: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._model.joint(joint).name for joint in sorted(set(joints)))

    def _motor_names(self, joints: Iterable[int]) -> tuple[str, ...]:
        return tuple(name for name in self._joint_names(joints) if name in self.scene.motor_names)
