"""Print how fast Go2 policies walk at each forward command, and how high they lift each foot.

uv run python scripts/gait.py RUN [RUN...]
"""

import sys
from pathlib import Path

import numpy as np

import footfall_rl
from footfall_env_core import make
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import find_run

COMMANDS = (0.0, 0.2, 0.5, 1.0, 2.0)  # m/s
ENVS_EACH, SETTLING_STEPS, CYCLES, CYCLE_STEPS = 16, 100, 10, 20


def main(run: str) -> None:
    task = RunFolder(find_run(Path(run))).load_config().env.for_evaluation()
    policy = footfall_rl.load_policy(run)
    with make(task, num_envs=ENVS_EACH * len(COMMANDS), threads=1) as env:
        obs, records = env.reset(), env.records
        speeds, heights, fallen = [], [], np.zeros(env.num_envs, bool)
        for _ in range(SETTLING_STEPS + CYCLES * CYCLE_STEPS):
            records["command"][:] = np.outer(np.repeat(COMMANDS, ENVS_EACH), (1, 0, 0))
            result = env.step(policy(obs))
            obs, fallen = result.obs, fallen | result.terminated
            speeds.append(records["lin_vel_b"][:, 0].copy())
            heights.append(records["foot_height"].copy())
        print(f"{run}\ncommand  speed  falls  lift in cm: {' '.join(env.scene.robot.feet)}")
    speed = np.mean(speeds[SETTLING_STEPS:], axis=0)
    lift = np.reshape(heights[SETTLING_STEPS:], (CYCLES, CYCLE_STEPS, len(speed), -1)).max(axis=1)
    for index, command in enumerate(COMMANDS):
        envs = slice(index * ENVS_EACH, (index + 1) * ENVS_EACH)
        lifts = " ".join(f"{100 * height:7.1f}" for height in lift[:, envs].mean(axis=(0, 1)))
        print(f"{command:7.1f}  {speed[envs].mean():5.2f}  {fallen[envs].sum():5}  {'':11} {lifts}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        main(argument)
