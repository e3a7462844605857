"""Scores runs on several engines, with the jitter of their actions.

    uv run scripts/jitter.py RUN... [--backend mujoco motrix physx] [--num-envs 64]

Jitter is the RMS of the second difference of the joint targets, in rad, over all joints and the
steps that are scored. It prints a line of JSON for each run and engine.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from footfall_rl.runs.evaluation import make_scoring_env, score_episodes
from footfall_rl.runs.policy import Policy, TrainedPolicy


def measure(run: Path, backend: str, num_envs: int | None) -> dict[str, object]:
    trained = TrainedPolicy.of_run(run)
    task = trained.task.for_evaluation()
    assert task.evaluation is not None
    task.evaluation.num_envs = num_envs or task.evaluation.num_envs
    targets, counted = [], []

    def keep(_: int, counts: np.ndarray) -> None:
        targets.append(env.records["target"].copy())
        counted.append(counts)

    with make_scoring_env(task, trained.config, backend) as env:
        scores = score_episodes(env, Policy(trained.actor(env.spec), env.spec), keep)
    masks = np.array(counted)
    bends = np.diff(targets, 2, axis=0)[masks[2:] & masks[:-2]]
    numbers = {name: round(value, 4) for name, value in scores.items() if isinstance(value, float)}
    about = {"run": run.name, "algo": trained.config.algo, "backend": backend, "envs": env.num_envs}
    return about | numbers | {"jitter": round(float(np.sqrt(np.mean(bends**2))), 4)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--backend", nargs="+", default=["mujoco"])
    parser.add_argument("--num-envs", type=int)
    arguments = parser.parse_args()
    for run in arguments.runs:
        for backend in arguments.backend:
            print(json.dumps(measure(run, backend, arguments.num_envs)), flush=True)
