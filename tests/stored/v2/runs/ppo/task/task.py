import json
from pathlib import Path

import helper

from footfall_env_core import load_task
from footfall_env_core.term import Reward


def mine():
    task = load_task("go2-walk")
    weight = json.loads((Path(__file__).parent / "weight.json").read_text())
    task.rewards["constant"] = Reward(helper.constant, weight)
    return task
