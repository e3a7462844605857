"""Scores runs on several engines, with the `action_jitter` of the robust table.

    uv run scripts/transfer.py RUN... [--backend mujoco motrix physx] [--num-envs 64]

It prints a line of JSON for each run and engine.
"""

import argparse
import json
from pathlib import Path

from footfall_rl.runs.evaluation import make_scoring_env, score_episodes
from footfall_rl.runs.policy import Policy, TrainedPolicy
from footfall_rl.runs.robustness.effort import Effort


def measure(run: Path, backend: str, num_envs: int | None) -> dict[str, object]:
    trained = TrainedPolicy.of_run(run)
    task = trained.task.for_evaluation()
    assert task.evaluation is not None
    task.evaluation.num_envs = num_envs or task.evaluation.num_envs
    with make_scoring_env(task, trained.config, backend) as env:
        effort = Effort(env)
        scores = score_episodes(env, Policy(trained.actor(env.spec), env.spec), effort.record)
    scores["action_jitter"] = float(effort.scores()["action_jitter"] or 0.0)
    about = {"run": run.name, "algo": trained.config.algo, "backend": backend, "envs": env.num_envs}
    return about | {name: round(x, 4) for name, x in scores.items() if isinstance(x, float)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--backend", nargs="+", default=["mujoco"])
    parser.add_argument("--num-envs", type=int)
    arguments = parser.parse_args()
    for run in arguments.runs:
        for backend in arguments.backend:
            print(json.dumps(measure(run, backend, arguments.num_envs)), flush=True)
