"""A MuJoCo model's bodies and hinges, as links and chains."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep import layout
from footfall_env_backends.engines.lockstep.softness import Softnesses
from footfall_env_core.rotations import to_matrix
from footfall_env_core.scene.joint_tree import children_of, joint_parents

_UNLIMITED = (-np.inf, np.inf)


class Pose(NamedTuple):
    position: NDArray[np.float64]
    rotation: NDArray[np.float64]

    def within(self, frame: "Pose") -> "Pose":
        back = frame.rotation.T
        return Pose(back @ (self.position - frame.position), back @ self.rotation)

    @property
    def quat(self) -> NDArray[np.float64]:
        quat = np.empty(4)
        mujoco.mju_mat2Quat(quat, self.rotation.ravel())
        return quat


class Tree:
    """A model's links: joint i moves link i. Frames are MuJoCo's at the reference angles."""

    def __init__(self, model: Any) -> None:
        self.model, self.rest = model, mujoco.MjData(model)
        mujoco.mj_kinematics(model, self.rest)
        hinges = [self._hinge_pose(joint) for joint in range(1, model.njnt)]
        self.poses = [self._body_pose(1), *hinges]
        welded = model.body_weldid
        self.link_of_body = model.body_jntadr[welded] + model.body_jntnum[welded] - 1
        self.parents = joint_parents(model)

    def spans(self, sorted_links: NDArray[np.intp]) -> NDArray[np.intp]:
        """Each link's start and stop, in a table that is in the order of its items' links."""
        links = np.arange(len(self.parents))
        return np.searchsorted(sorted_links, np.stack((links, links + 1), axis=1))

    def links(self, softnesses: Softnesses) -> NDArray[Any]:
        model, links = self.model, layout.Link.zeros(self.model.njnt)
        hinges, dofs = links[1:], slice(layout.ROOT_DOFS, None)
        for joint, link in enumerate(hinges, start=1):
            pose, dof = self.poses[joint].within(self.poses[self.parents[joint]]), joint + 5
            link["position"], link["quat"] = pose.position, pose.quat
            limit = softnesses.add(model.jnt_solref[joint], model.jnt_solimp[joint])
            friction = softnesses.add(model.dof_solref[dof], model.dof_solimp[dof])
            link["limit_softness"], link["friction_softness"] = limit, friction
        links["parent"] = self.parents
        links["bodies"] = self.spans(np.sort(self.link_of_body[1:]))
        hinges["reference_angle"], hinges["spring_angle"] = model.qpos0[7:], model.qpos_spring[7:]
        hinges["armature"] = model.dof_armature[dofs]
        hinges["friction"] = model.dof_frictionloss[dofs]
        hinges["kp"], hinges["kd"] = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]
        hinges["motor_range"] = _ranges(model.actuator_forcelimited, model.actuator_forcerange)
        links["joint_force_range"] = _ranges(model.jnt_actfrclimited, model.jnt_actfrcrange)
        links["limits"] = _ranges(model.jnt_limited, model.jnt_range)
        links["stiffness"] = np.column_stack((model.jnt_stiffness, model.jnt_stiffnesspoly))
        hinges["damping"] = np.column_stack((model.dof_damping, model.dof_dampingpoly))[dofs]
        links["is_passive"] = links["stiffness"].any(axis=1) | links["damping"].any(axis=1)
        for index, (first, stop) in enumerate(self.chains()["links"]):
            links["chain"][first:stop] = index
        return links

    def chains(self) -> NDArray[Any]:
        """The table of chains, breadth first so that siblings adjoin. The root is a chain alone."""
        found, children = [(0, 1, 0)], []
        for index, (_, stop, _) in enumerate(found):  # Children are appended as it goes.
            start = len(found)
            below = children_of(self.parents, stop - 1)
            found += [(link, self._chain_end(link), index) for link in below]
            children.append((start, len(found)))
        chains, rows = layout.Chain.zeros(len(found)), np.array(found)
        chains["links"], chains["parent"], chains["children"] = rows[:, :2], rows[:, 2], children
        return chains

    def bodies(self) -> NDArray[Any]:
        """The table of bodies, in the order of their links."""
        model, order = self.model, 1 + np.argsort(self.link_of_body[1:], kind="stable")
        bodies = layout.Body.zeros(len(order))
        for body, index in zip(bodies, order, strict=True):
            frame = self.poses[self.link_of_body[index]]
            pose = self._body_pose(index).within(frame)
            inertial = Pose(self.rest.xipos[index], self.rest.ximat[index].reshape(3, 3))
            com, axes = inertial.within(frame)
            body["position"], body["rotation"], body["quat"] = *pose, pose.quat
            body["com"], body["inertia"] = com, axes * model.body_inertia[index] @ axes.T
        bodies["index"], bodies["link"] = order - 1, self.link_of_body[order]
        bodies["mass"] = model.body_mass[order]
        return bodies

    def _chain_end(self, link: int) -> int:
        while len(children_of(self.parents, link)) == 1:
            link += 1
        return link + 1

    def _body_pose(self, body: int) -> Pose:
        return Pose(self.rest.xpos[body], self.rest.xmat[body].reshape(3, 3))

    def _hinge_pose(self, joint: int) -> Pose:
        quat = np.empty(4)
        mujoco.mju_quatZ2Vec(quat, self.rest.xaxis[joint])
        return Pose(self.rest.xanchor[joint], to_matrix(quat))


def _ranges(is_limited: NDArray[Any], ranges: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(is_limited[:, None], ranges, _UNLIMITED)
