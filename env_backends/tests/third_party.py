"""Backends from outside Footfall. `Ballistic` needs nothing of it."""

import os

import numpy as np


class Ballistic:
    """Moves each root at its velocity. A target of 13 crashes it, and one of 7 is an error."""

    def __init__(self, scene, num_envs, threads, options):
        self.qpos = np.tile(np.float32(scene.standing_qpos), (num_envs, 1))
        self.qvel = np.zeros((num_envs, 6 + len(scene.joint_names)), np.float32)
        self.scene_type = type(scene).__name__

    def step(self, targets):
        if targets[0, 0] == 13:
            print("the engine's last words", flush=True)
            os._exit(3)
        if targets[0, 0] == 7:
            raise ValueError("an unlucky target")
        self.qpos[:, :3] += self.qvel[:, :3]

    def read(self, out):
        out.qpos[:], out.qvel[:] = self.qpos, self.qvel

    def reset(self, ids, qpos, qvel):
        self.qpos[ids], self.qvel[ids] = qpos, qvel

    def set_parameters(self, ids, parameters):
        pass

    def execution(self):
        return {"device": "cpu", "mode": "native", "reason": self.scene_type}

    def close(self):
        pass


def __getattr__(name):
    from footfall_env_backends.engines.mujoco import MujocoBackend
    from footfall_env_core.backend import Capabilities

    class Forgetful(MujocoBackend):
        def set_parameters(self, ids, parameters):
            pass

    absent = Capabilities("Absent", ("no-such-engine",), "gone")
    if name not in ("Forgetful", "ABSENT"):
        raise AttributeError(name)
    return Forgetful if name == "Forgetful" else absent
