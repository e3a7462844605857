"""A third party's adapters, task and command, written for the released contracts."""

from collections import namedtuple

import mujoco
import numpy as np

from footfall_console.cli import Command
from footfall_env_backends.features import refuse_unsupported
from footfall_env_backends.staging import StagedBackend
from footfall_env_core import load_task
from footfall_env_core.backend import Backend, BareStep, Capabilities, Execution, PhysicsState
from footfall_env_core.perf import scope

ABOUT = Capabilities("Outside", ("mujoco",), features={"self-collision": "native"})
Packet = namedtuple("Packet", "targets rewritten qpos qvel joint_torque contact_force_w faults")


def simulate(scene, state, targets):
    """One control step of each env, in place."""
    for env, target in enumerate(targets):
        data = mujoco.MjData(scene.model)
        data.qpos[:], data.qvel[:], data.ctrl[:] = state.qpos[env], state.qvel[env], target
        mujoco.mj_step(scene.model, data, scene.physics.substeps)
        mujoco.mj_rnePostConstraint(scene.model, data)
        state.qpos[env], state.qvel[env] = data.qpos, data.qvel
        state.joint_torque[env] = data.actuator_force
        state.contact_force_w[env] = data.cfrc_ext[1:, 3:]


class Plain:
    """Has the released methods and no others. It notes parameters, and does not apply them."""

    def __init__(self, scene, num_envs, threads, options):
        refuse_unsupported(scene, ABOUT)
        self.scene, self.threads, self.options = scene, threads, options
        self.state = PhysicsState.zeros(scene, num_envs)
        self.friction = np.ones(num_envs)
        self.closed = False

    def step(self, targets):
        with scope("outside"):
            simulate(self.scene, self.state, targets)

    def read(self, out):
        out.qpos[:], out.qvel[:], out.joint_torque[:], out.contact_force_w[:] = self.state

    def reset(self, ids, qpos, qvel):
        self.state.qpos[ids], self.state.qvel[ids] = qpos, qvel
        self.state.joint_torque[ids] = self.state.contact_force_w[ids] = 0

    def set_parameters(self, ids, parameters):
        self.friction[ids], _mass, _com, _kp, _kd = parameters

    def push(self, ids, velocity_w):
        for env, velocity in zip(ids, velocity_w, strict=True):
            rotation = np.zeros(9)
            mujoco.mju_quat2Mat(rotation, self.state.qpos[env, 3:7].astype(float))
            self.state.qvel[env, :3] += velocity[:3]
            self.state.qvel[env, 3:6] += velocity[3:] @ rotation.reshape(3, 3)

    def state_dict(self):
        return {name: array.copy() for name, array in self.state._asdict().items()}

    def load_state_dict(self, state):
        self.state = PhysicsState(**{name: array.copy() for name, array in state.items()})

    def capabilities(self):
        return ABOUT

    def execution(self):
        return Execution("cpu", "eager", "by hand")

    def close(self):
        self.closed = True


class Declared(Plain, Backend):
    """Inherits from the protocol as well."""


class Staged(StagedBackend):
    def __init__(self, scene, num_envs, threads, options):
        targets = np.zeros((num_envs, len(scene.joint_names)), np.float32)
        rewritten, faults = np.zeros((2, num_envs), np.float32)
        host = Packet(targets, rewritten, *PhysicsState.zeros(scene, num_envs), faults)
        self.scene, self.host, self.friction = scene, host, np.ones(num_envs)
        super().__init__(scene, host)

    def _advance(self):
        with scope("outside"):
            simulate(self.scene, self.host, self.host.targets)

    def set_parameters(self, ids, parameters):
        self.friction[ids] = parameters.friction

    def capabilities(self):
        return ABOUT

    def execution(self):
        return Execution("cpu", "eager", "by hand")


class Bare(BareStep):
    def __init__(self, scene, num_envs, threads, options):
        with scope("load"):
            self.scene = scene
        with scope("allocate"):
            self.state = PhysicsState.zeros(scene, num_envs)
        self.load(scene.standing_qpos, 0, np.tile(scene.default_pose, (num_envs, 1)))

    def set_parameters(self, ids, parameters):
        pass

    def load(self, qpos, qvel, targets):
        self.state.qpos[:], self.state.qvel[:], self.targets = qpos, qvel, targets

    def step(self):
        simulate(self.scene, self.state, self.targets)

    def close(self):
        pass


def short_walk():
    """Go2 walks for a second."""
    task = load_task("go2-walk")
    task.episode_s = 1.0
    return task


count = Command("count the arguments", len)
