"""Print how a biped's knees and arms move at one speed: `uv run scripts/gait.py SPEED RUN...`.

Angles are in degrees, for the left side and then the right. Each is a median over the envs.
"""

import json
import sys
from pathlib import Path

import numpy as np

from footfall_env_core.scene.anatomy import Anatomy
from footfall_rl.runs.evaluation import score_episodes
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import find_run
from footfall_rl.runs.loading import on_command, open_policy
from footfall_rl.runs.policy import Policy

ENVS, SETTLING_STEPS = 8, 150


def measure(run: str, speed: float) -> dict[str, object]:
    folder = RunFolder(find_run(Path(run)))
    config = on_command(folder.load_config(), (speed, 0.0, 0.0))
    task, poses = config.env.for_evaluation(), []
    with open_policy(folder, config) as trained, config.make_env(task, num_envs=ENVS) as env:
        policy, anatomy = Policy(trained.actor(env.spec), env.spec), Anatomy(env.scene)
        score_episodes(env, policy, lambda *_: poses.append(env.records["joint_pos"].copy()))
    # The last step ends the episodes, and so shows the next ones' starts.
    offsets = np.degrees(np.array(poses[SETTLING_STEPS:-1]) - env.scene.default_pose)
    angle = dict(zip(env.scene.joint_names, offsets.transpose(2, 1, 0), strict=True))
    knees = [knee.sign * angle[knee.name] + np.degrees(knee.bend) for knee in anatomy.knees]
    arms = [sign * angle[name] for name, sign in anatomy.shoulders.items()]
    hips = [angle[name] for name in anatomy.hips if name in anatomy.swing_joints]

    def median(values: object) -> object:
        return np.median(np.array(values, float), axis=-1).round(2).tolist()

    pairs = zip(arms, hips, strict=True)
    return {
        "run": Path(run).name,
        "speed": speed,
        "straightest_knee": median(np.min(knees, axis=2)),
        "most_bent_knee": median(np.max(knees, axis=2)),
        "arm_swing": median(np.ptp(arms, axis=2)),
        "hip_swing": median(np.ptp(hips, axis=2)),
        "arm_hip_correlation": median(
            [[np.corrcoef(*each)[0, 1] for each in zip(*pair, strict=True)] for pair in pairs]
        ),
        "mean_waist_twist": median([angle[name].mean(axis=1) for name in anatomy.twist_joints]),
    }


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        print(json.dumps(measure(argument, float(sys.argv[1]))))
