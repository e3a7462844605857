from contextlib import ExitStack

import numpy as np
import pytest

from footfall_env_core import load_task, make


@pytest.fixture
def make_env():
    with ExitStack() as stack:

        def build(task="go2-walk", num_envs=4, seed=0, **options):
            env = stack.enter_context(make(task, num_envs=num_envs, seed=seed, **options))
            env.reset()
            return env

        yield build


@pytest.fixture
def quiet_task():
    """go2-walk without noise, delay or randomisation."""
    task = load_task("go2-walk")
    task.noise_scale, task.actions.max_delay_steps = 0.0, 0
    for event in task.randomisation.values():
        event.enabled = False
    return task


@pytest.fixture
def roll():
    """Steps an env with seeded random actions, and returns the results."""

    def run(env, steps, seed=0):
        actions = np.random.default_rng(seed).normal(size=(steps, env.num_envs, env.num_actions))
        return [env.step(action) for action in actions]

    return run


@pytest.fixture
def column():
    """One term's part of an observation group."""

    def pick(env, obs, name, group="critic"):
        widths = env.spec.observations[group]
        start = sum(list(widths.values())[: list(widths).index(name)])
        return obs[group][:, start : start + widths[name]]

    return pick
