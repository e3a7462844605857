"""What 0.2 let through, and today's checks refuse."""

import numpy as np

from footfall_env_core import load_task
from footfall_env_core.physics import Terrain
from footfall_env_core.term import Observation, Reward


def half_filled(env, out, delay=0.5):
    out[0] = delay * env.gravity_b[2]


def is_low(env):
    return env.base_height < 0.1


def mine():
    task = load_task("go2-walk")
    task.terrain = Terrain(heights=np.zeros((30, 30), np.float32), levels=3)
    task.observations["half"] = Observation(half_filled, width=2, delay=1.5)
    task.terminations["low"] = Reward(is_low, 1.0)
    task.evaluation.limits["mean_return"] = 100.0
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 1.2
    return task
