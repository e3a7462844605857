import json

import pytest

from footfall_console.cli import main


def test_runtime_reports_rates_that_agree_with_its_stages(capsys):
    assert main(["bench", "runtime", "--num-envs", "64", "--repeats", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    ratio = result["env_steps_per_s"] / result["bare_steps_per_s"]
    assert result["bare_physics_ratio"] == pytest.approx(ratio)
    # The stages lie within the timed step.
    assert 0 < result["stages_ms"]["env_step"] <= 64e3 / result["env_steps_per_s"]
    assert result["resets_per_step"] > 0


def test_runtime_prints_the_stage_tree(capsys):
    assert main(["bench", "runtime", "--num-envs", "8", "--repeats", "1"]) == 0
    out = capsys.readouterr().out
    assert out.index("apply_action") < out.index("transition") < out.index("observe")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--num-envs", "0"], "at least 1"),
        (["--repeats", "0"], "at least 1"),
        (["go2"], "go2-walk"),
    ],
)
def test_bad_input(capsys, flags, message):
    assert main(["bench", "runtime", *flags]) == 2
    assert message in capsys.readouterr().err
