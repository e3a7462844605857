import subprocess
import sys

import pytest

PROBE = """
import sys
from footfall_console.cli import main
try:
    status = main(sys.argv[1:])
except SystemExit as stop:
    status = stop.code
print(status, *{"torch", "numba", "mujoco", "warp", "genesis"} & set(sys.modules))
"""


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--help", 0),
        ("train --help", 0),
        ("bench --help", 0),
        ("list", 0),
        ("trian", 2),
        ("train go2-wlak", 2),
        ("train go2-walk --algo pop", 2),
        ("train go2-walk --backend mojoco", 2),
        ("train go2-walk --learner.epoch 3", 2),
        ("eval nowhere", 2),
    ],
)
def test_help_and_mistakes_are_answered_without_loading_anything_heavy(arguments, status):
    command = [sys.executable, "-c", PROBE, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == str(status)
    assert done.stderr.count("\n") == (status != 0)
