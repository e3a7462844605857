"""MuJoCo, with the faults and gaps that another engine might have."""

import dataclasses
import os

from footfall_env_backends.catalogue import MUJOCO
from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.backend import Execution

GRAPHED = dataclasses.replace(MUJOCO, graphs=True)
NO_POOL = dataclasses.replace(GRAPHED, devices=lambda: {"cpu": "eager: no memory pool"})
ON_CUDA = dataclasses.replace(MUJOCO, cuda=True, devices=lambda: {"cpu": "", "cuda:0": ""})
MOTORLESS = dataclasses.replace(MUJOCO, engine="Motorless", features={})


class Motorless(MujocoBackend):
    """As an adapter from before the motor features."""

    set_motors = step_late = None

    def capabilities(self):
        return MOTORLESS


class IdealMotors(MujocoBackend):
    """It declares every motor feature, and has none but a latency of whole substeps."""

    def __init__(self, scene, num_envs, threads, options):
        super().__init__(scene, num_envs, threads, options)
        self._speed_limit = None

    def set_motors(self, ids, motors):
        pass

    def step_late(self, targets, earlier, delay_s):
        dt = self._model.opt.timestep
        super().step_late(targets, earlier, (delay_s / dt).round() * dt)


class Crowded(MujocoBackend):
    """The last of many envs never meets the floor. It also prints, as native code would."""

    def __init__(self, scene, num_envs, threads, options):
        super().__init__(scene, num_envs, threads, options)
        os.write(1, b"out of room\n")

    def reset(self, ids, qpos, qvel):
        super().reset(ids, qpos, qvel)
        if self._num_envs > 4:
            self._qpos[-1, 2] += 1


class OneFriction(MujocoBackend):
    def set_parameters(self, ids, parameters):
        friction = parameters.friction.copy()
        friction[ids >= 32] = 1
        super().set_parameters(ids, parameters._replace(friction=friction))


class OneReset(MujocoBackend):
    """A reset of a subset reaches only the first 32 envs."""

    def reset(self, ids, qpos, qvel):
        reached = (ids < 32) | (len(ids) == self._num_envs)
        super().reset(ids[reached], qpos[reached], qvel[reached])


class Graphed(MujocoBackend):
    def __init__(self, scene, num_envs, threads, options):
        super().__init__(scene, num_envs, threads, dataclasses.replace(options, graph="off"))
        self.mode = "eager" if options.graph == "off" else "graph"

    def execution(self):
        return Execution("cpu", self.mode)


class StaleGraph(Graphed):
    """Its graph misses new parameters for a subset of many envs."""

    def set_parameters(self, ids, parameters):
        if self.mode == "eager" or not 4 < len(ids) < self._num_envs:
            super().set_parameters(ids, parameters)


class Elsewhere(MujocoBackend):
    """Asked for a GPU, it runs on the CPU."""

    def __init__(self, scene, num_envs, threads, options):
        super().__init__(scene, num_envs, threads, dataclasses.replace(options, device="cpu"))
