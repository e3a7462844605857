"""Envs in several Python threads, on the layer that numba falls back to without OpenMP or TBB."""

import os
import subprocess
import sys

import pytest

# At these widths, the terms, Lockstep's step and MuJoCo's copy all run on numba's threads.
SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from footfall_env_core import make

ENVS = 512 if sys.argv[1] == "mujoco" else 128

def roll(env):
    actions = np.random.default_rng(0).normal(size=(100, ENVS, 12))
    return [env.step(action).reward for action in actions]

alone, *together = envs = [make("go2-walk", sys.argv[1], ENVS, threads=2) for _ in range(4)]
for env in envs:
    env.reset()
expected = roll(alone)
with ThreadPoolExecutor(len(together)) as pool:
    for rewards in pool.map(roll, together):
        np.testing.assert_array_equal(rewards, expected)
print(alone.diagnostics()["threading_layer"])
"""


@pytest.mark.parametrize("backend", ["lockstep", pytest.param("mujoco", marks=pytest.mark.slow)])
def test_envs_in_several_threads_step_as_one_does_alone(backend):
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    command = [sys.executable, "-c", SCRIPT, backend]
    assert (
        subprocess.check_output(command, env=environment, text=True, timeout=600) == "workqueue\n"
    )
