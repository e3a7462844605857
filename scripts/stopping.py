"""How a walking policy stops and stands, on MuJoCo: `uv run scripts/stopping.py RUN...`."""

import sys
from pathlib import Path

import numpy as np

from footfall_env_core import make
from footfall_rl import load_policy
from footfall_rl.runs.folder import RunFolder

ENVS, WALK_STEPS, BRAKE_STEPS, STAND_STEPS = 256, 150, 100, 150


def stop(run: Path) -> str:
    """Each env walks on the evaluation's command, which then drops to zero in mid-stride."""
    policy, task = load_policy(run), RunFolder(run).load_config().env.for_evaluation()
    fallen, speeds, lifts = np.zeros(ENVS, bool), [], []
    with make(task, "mujoco", ENVS) as env:
        obs = env.reset()
        for step in range(WALK_STEPS + BRAKE_STEPS + STAND_STEPS):
            if step >= WALK_STEPS:
                env.records["command"][:] = 0
            result = env.step(policy(obs))
            obs, fallen = result.obs, fallen | result.terminated
            if step >= WALK_STEPS + BRAKE_STEPS:
                speeds.append(np.linalg.norm(env.records["lin_vel_b"][:, :2], axis=1))
                lifts.append(env.records["foot_height"].max(axis=1))
    stepped = np.max(lifts, axis=0)[~fallen] > 0.01
    return (
        f"{run}: of {ENVS}, {fallen.sum()} fell and {stepped.sum()} still lifted a foot by 1 cm. "
        f"Standing, the base moves at {np.array(speeds)[:, ~fallen].mean():.3f} m/s."
    )


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print(stop(Path(folder)), flush=True)
