import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_default_command_teaches_a_go2_to_walk(tmp_path):
    command = [Path(sys.executable).with_name("footfall"), "train", "go2-walk"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True)
    (summary,) = tmp_path.glob("runs/*/summary.json")
    scores = json.loads(summary.read_text())["evaluation"]
    assert 'backend = "lockstep"' in summary.with_name("config.toml").read_text()
    assert scores["backend"] == "mujoco"
    assert scores["velocity_error"] <= 0.15
    assert scores["yaw_rate_error"] <= 0.15
    assert scores["fall_rate"] <= 0.02
    assert f"footfall eval {summary.parent.relative_to(tmp_path)}" in done.stdout.splitlines()[-1]
