"""Replaces the included policy of a run's task: `uv run scripts/include_policy.py RUN`."""

import re
import shutil
import sys
from pathlib import Path

import footfall_rl
from footfall_rl.runs.checkpoints import load_newest, save_checkpoint
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import ACTOR_PREFIX, reached_settings
from footfall_rl.runs.snapshot.stored import MANIFEST, ROBOT


def include(run: Path) -> None:
    """Of the checkpoint, evaluating, playing and exporting need only the actor."""
    _, state = load_newest(run / "checkpoints")
    actor = {k: v.clone() for k, v in state["learner"].items() if k.startswith(ACTOR_PREFIX)}
    task = RunFolder(run).launch_settings()["task"]
    included = Path(footfall_rl.__file__).with_name("pretrained") / task
    shutil.rmtree(included, ignore_errors=True)
    included.mkdir()
    # The run that it was fine-tuned from is a path on this machine.
    config = re.sub(r"(?m)^init = .*$", 'init = "none"', (run / "config.toml").read_text())
    (included / "config.toml").write_text(config)
    shutil.copyfile(run / MANIFEST, included / MANIFEST)
    shutil.copytree(run / ROBOT, included / ROBOT)
    kept = {"env_steps": state["env_steps"], "learner": actor, "reached": reached_settings(state)}
    save_checkpoint(included / "checkpoints", kept)


if __name__ == "__main__":
    include(Path(sys.argv[1]))
