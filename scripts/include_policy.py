"""Replaces the policy that comes with Footfall: `uv run scripts/include_policy.py RUN`."""

import shutil
import sys
from pathlib import Path

import footfall_rl
from footfall_rl.runs.checkpoints import load_newest, save_checkpoint
from footfall_rl.runs.policy import ACTOR_PREFIX


def include(run: Path) -> None:
    """Only the actor is kept, which is all that evaluating, playing and exporting need."""
    _, state = load_newest(run / "checkpoints")
    actor = {k: v.clone() for k, v in state["learner"].items() if k.startswith(ACTOR_PREFIX)}
    included = Path(footfall_rl.__file__).with_name("pretrained")
    shutil.rmtree(included, ignore_errors=True)
    included.mkdir()
    shutil.copyfile(run / "config.toml", included / "config.toml")
    save_checkpoint(
        included / "checkpoints", {"env_steps": state["env_steps"], "learner": actor}, 1
    )


if __name__ == "__main__":
    include(Path(sys.argv[1]))
