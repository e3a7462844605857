import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

SOAK = Path(__file__).parents[1] / "scripts" / "soak.py"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")
def test_a_short_soak_loses_no_run():
    command = [sys.executable, SOAK, "--seed=3", "--kills=2", "--steps=2400"]
    output = subprocess.check_output(command, text=True)
    assert "bit-identical" in output
    assert "sync: 2 kills" in output.replace("async: 2 kills", "")
    assert "async: 2 kills" in output
    assert output.count("sync kill ") == 4


def test_the_soak_sees_one_changed_bit():
    differences = runpy.run_path(str(SOAK))["differences"]

    def state(weight=0.0, qpos=0.0, steps=1):
        return {"weight": torch.tensor([weight]), "ranks": [{"qpos": np.r_[qpos]}], "steps": steps}

    assert differences(state(), state()) == []
    assert differences(state(), state(weight=-0.0)) == ["/weight"]
    assert differences(state(), state(qpos=5e-324)) == ["/ranks/0/qpos"]
    assert differences(state(), state(steps=2)) == ["/steps"]
