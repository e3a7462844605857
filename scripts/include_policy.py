"""Replaces an included policy with a run's: `uv run scripts/include_policy.py RUN NAME`."""

import shutil
import sys
import tomllib
from pathlib import Path

import tomli_w
from torch import is_tensor

import footfall_rl
from footfall_rl.runs.checkpoints import load_newest, save_checkpoint
from footfall_rl.runs.policy import ACTOR_PREFIX, reached_settings
from footfall_rl.runs.snapshot.stored import MANIFEST, ROBOT

TRAINEE_PREFIX = "trainee."


def include(run: Path, task: str) -> None:
    """Keep the networks, for `--init` too, but no optimiser, and no clips."""
    _, state = load_newest(run / "checkpoints")
    weights = {
        name: value.clone()
        for name, value in state["learner"].items()
        if is_tensor(value) and "optimiser." not in name
    }
    # APG's trainee starts from the actor, and a tensor under two names is stored once.
    for name in [name for name in weights if name.startswith(TRAINEE_PREFIX)]:
        weights[name] = weights[ACTOR_PREFIX + name.removeprefix(TRAINEE_PREFIX)]
    included = Path(footfall_rl.__file__).with_name("pretrained") / task
    for name in ("checkpoints", ROBOT):  # Its credits stay.
        shutil.rmtree(included / name, ignore_errors=True)
    included.mkdir(exist_ok=True)
    # These name paths on this machine. Without clips of its own, a policy has the built-in ones.
    config = tomllib.loads((run / "config.toml").read_text()) | {"task": task, "init": "none"}
    if motion := config["env"].get("motion"):
        motion |= {"files": [], "held_out": [], "fps": "none"}
    (included / "config.toml").write_text(tomli_w.dumps(config))
    shutil.copyfile(run / MANIFEST, included / MANIFEST)
    shutil.copytree(run / ROBOT, included / ROBOT)
    kept = {"env_steps": state["env_steps"], "learner": weights, "reached": reached_settings(state)}
    save_checkpoint(included / "checkpoints", kept)


if __name__ == "__main__":
    include(Path(sys.argv[1]), sys.argv[2])
