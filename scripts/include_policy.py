"""Replaces the included policy of a run's task: `uv run scripts/include_policy.py RUN`."""

import shutil
import sys
from pathlib import Path

import footfall_rl
from footfall_rl.runs.checkpoints import load_newest, save_checkpoint
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import ACTOR_PREFIX
from footfall_rl.runs.snapshot.stored import MANIFEST, ROBOT


def include(run: Path) -> None:
    """Of the checkpoint, evaluating, playing and exporting need only the actor."""
    _, state = load_newest(run / "checkpoints")
    actor = {k: v.clone() for k, v in state["learner"].items() if k.startswith(ACTOR_PREFIX)}
    task = RunFolder(run).launch_settings()["task"]
    included = Path(footfall_rl.__file__).with_name("pretrained") / task
    shutil.rmtree(included, ignore_errors=True)
    included.mkdir()
    for name in ("config.toml", MANIFEST):
        shutil.copyfile(run / name, included / name)
    shutil.copytree(run / ROBOT, included / ROBOT)
    save_checkpoint(
        included / "checkpoints", {"env_steps": state["env_steps"], "learner": actor}, 1
    )


if __name__ == "__main__":
    include(Path(sys.argv[1]))
