"""Runs Lockstep, its backward pass and compiled terms on fixed inputs, and saves the results.

`python compiled_parts.py FILE` needs no torch. compare_machines.py reads two such files.
"""

import sys
from typing import Any

import numpy as np

from footfall_env_core import ArrayEnv, Task, load_task, make
from footfall_env_core.gradients.window import Window
from footfall_env_core.lanes.target import Target
from footfall_env_core.physics import Box, Terrain
from footfall_env_core.term import Reward
from footfall_env_core.terms import feet

ENVS = 133  # Two threads share these, and the last group has spare lanes at any width.
STEPS = 12  # The robots land within these.
WINDOW_STEPS = 4
# Each term takes seconds to compile under emulation, so these are a few of each kind.
KEPT = {
    "events": ("start", "command", "clock"),
    "randomisation": ("mass",),
    "observations": ("gravity", "joint_vel", "clock", "foot_contact"),
    "rewards": ("track_velocity", "gait", "action_rate"),
    "metrics": ("velocity_error",),
}


def small_task() -> Task:
    """go2-walk with few terms, and a box under the front feet."""
    task = load_task("go2-walk")
    for kind, names in KEPT.items():
        setattr(task, kind, {name: getattr(task, kind)[name] for name in names})
    task.rewards["slip"] = Reward(feet.slip, -1.0)
    task.terrain, task.reward_floor = Terrain(boxes=[Box(0.5, 0.0, 1.0, 2.0, 0.02, yaw=0.3)]), None
    return task


def forwards(env: ArrayEnv, actions: Any) -> dict[str, Any]:
    for each in actions:
        result = env.step(each)
    views = env.records.views
    state = {name: views[name].copy() for name in ("qpos", "qvel", "foot_force")}
    assert (state["foot_force"] > 1).any(axis=1).mean() > 0.5, "too few robots have landed"
    return state | {f"obs/{name}": obs for name, obs in result.obs.items()} | env.term_values()


def backwards(env: ArrayEnv, actions: Any) -> dict[str, Any]:
    """The gradient of the summed rewards to each step's actions. A third of the envs reset."""
    window, gradients = Window(env, len(actions)), []
    window.begin()
    for step, each in enumerate(actions):
        if step == 2:
            window.cut_short(np.arange(0, ENVS, 3))
        window.actions[:] = each
        window.step(step)
    assert window.rollout.truncated.any(), "no env was reset"
    window.adjoints[:], window.reward_adjoints[:] = 0, 1
    for step in reversed(range(len(actions))):
        window.pull_back(step)
        gradients.append(window.action_adjoints.swapaxes(1, 2).copy())
        window.action_adjoints[:] = 0
    by_env = np.reshape(gradients, (len(actions), -1, env.num_actions))[:, :ENVS]
    return {"window/reward": window.rollout.reward, "window/gradient": by_env}


def main(file: str) -> None:
    env = make(small_task(), "lockstep", ENVS)
    assert env.program.addresses, "the terms were not compiled"
    env.reset()
    size = (STEPS + WINDOW_STEPS, ENVS, env.num_actions)
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, size).astype(np.float32)
    results = forwards(env, actions[:STEPS]) | backwards(env, actions[STEPS:])
    np.savez(file, triple=Target.host().triple, **results)


if __name__ == "__main__":
    main(sys.argv[1])
