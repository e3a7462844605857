"""A third party's adapters, task, algorithm and command."""

import mujoco
import numpy as np

from footfall_console.cli import Command
from footfall_env_backends.features import refuse_unsupported
from footfall_env_backends.staging import PacketLayout, StagedBackend
from footfall_env_core import load_task
from footfall_env_core.backend import Capabilities, Execution
from footfall_env_core.perf import scope
from footfall_rl.algorithms.ppo import PPO
from footfall_rl.algorithms.ppo.learner import PpoLearner

ABOUT = Capabilities(engine="Outside", packages=("mujoco",))
FIELDS = ("qpos", "qvel", "joint_torque", "contact_force_w")
built, batches = [], []


def simulate(scene, state, targets):
    """One control step of each env, in place."""
    for env, target in enumerate(targets):
        data = mujoco.MjData(scene.model)
        data.qpos[:], data.qvel[:], data.ctrl[:] = state["qpos"][env], state["qvel"][env], target
        with scope("outside"):
            mujoco.mj_step(scene.model, data, scene.physics.substeps)
        mujoco.mj_rnePostConstraint(scene.model, data)
        state["qpos"][env], state["qvel"][env] = data.qpos, data.qvel
        state["joint_torque"][env] = data.actuator_force
        state["contact_force_w"][env] = data.cfrc_ext[1:, 3:]


class Adapter:
    """What both adapters share. It notes the friction, and applies no parameter."""

    def __init__(self, scene, num_envs, threads, options):
        refuse_unsupported(scene, ABOUT)
        self.scene, self.options, self.friction = scene, options, np.ones(num_envs)
        self.closed = False
        built.append(self)

    def set_parameters(self, ids, parameters):
        self.friction[ids] = parameters.friction

    def capabilities(self):
        return ABOUT

    def execution(self):
        return Execution(device="cpu", mode="eager", reason="by hand")

    def close(self):
        self.closed = True


class Plain(Adapter):
    """Has the methods of `Backend`, and no others."""

    def __init__(self, scene, num_envs, threads, options):
        super().__init__(scene, num_envs, threads, options)
        joints, bodies = len(scene.joint_names), len(scene.body_names)
        shapes = ((7 + joints,), (6 + joints,), (joints,), (bodies, 3))
        self.state = {
            name: np.zeros((num_envs, *shape)) for name, shape in zip(FIELDS, shapes, strict=True)
        }

    def step(self, targets):
        simulate(self.scene, self.state, targets)

    def read(self, out):
        for name in FIELDS:
            getattr(out, name)[:] = self.state[name]

    def reset(self, ids, qpos, qvel):
        for name, value in zip(FIELDS, (qpos, qvel, 0, 0), strict=True):
            self.state[name][ids] = value

    def push(self, ids, velocity_w):
        for env, velocity in zip(ids, velocity_w, strict=True):
            rotation = np.zeros(9)
            mujoco.mju_quat2Mat(rotation, self.state["qpos"][env, 3:7])
            self.state["qvel"][env, :6] += [*velocity[:3], *velocity[3:] @ rotation.reshape(3, 3)]

    def state_dict(self):
        return {name: array.copy() for name, array in self.state.items()}

    def load_state_dict(self, state):
        self.state = {name: array.copy() for name, array in state.items()}


class Staged(Adapter, StagedBackend):
    def __init__(self, scene, num_envs, threads, options):
        Adapter.__init__(self, scene, num_envs, threads, options)
        layout = PacketLayout(scene, num_envs)
        self.host = layout.views(np.zeros(layout.size, np.float32))
        StagedBackend.__init__(self, scene, self.host)

    def _advance(self):
        simulate(self.scene, {name: getattr(self.host, name) for name in FIELDS}, self.host.targets)


class Bare(Plain):
    def __init__(self, scene, num_envs, threads, options):
        with scope("load"), scope("allocate"):
            super().__init__(scene, num_envs, threads, options)
        self.load(scene.standing_qpos, 0, np.tile(scene.default_pose, (num_envs, 1)))

    def load(self, qpos, qvel, targets):
        self.reset(slice(None), qpos, qvel)
        self.targets = targets.copy()

    def step(self):
        super().step(self.targets)


class Learner(PpoLearner):
    def actor_losses(self, batch):
        batches.append((self, batch))
        return super().actor_losses(batch) | {"my_loss": 0 * batch.ratio.mean() + 0.125}


def short_walk():
    """Go2 walks for a second."""
    task = load_task("go2-walk")
    task.episode_s = 1.0
    return task


my_ppo = PPO.variant(learner=Learner)
count = Command("count the arguments", len)
