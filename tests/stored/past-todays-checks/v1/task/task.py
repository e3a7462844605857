"""What 0.1 let through, and today's checks refuse."""

import numpy as np

from footfall_env_core import load_task
from footfall_env_core.term import Metric, Observation, Reward


def returns(env, out):
    return env.gravity_b


def scales_in_place(env, out, history):
    spin = env.ang_vel_b
    spin *= history
    out[:] = spin


def draws(env):
    return 0.0 * np.random.random()


def writes(env, robot, count=np.zeros(1)):
    robot.default_pose[0] += 0.0
    env.joint_vel[0] += 0.0
    count[0] = 1
    return count[0]


def is_low(env):
    return env.base_height < 0.1


def mine():
    task = load_task("go2-walk")
    task.episode_length_s = 3.0
    task.observations["returns"] = Observation(returns, width=3)
    task.observations["scaled"] = Observation(scales_in_place, width=3, history=0.5)
    task.rewards["draws"] = Reward(draws, 1.0)
    task.terminations["low"] = Reward(is_low, 1.0)
    task.evaluation.metrics["writes"] = task.metrics["writes"] = Metric(writes)
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 1.2
    return task
