"""Cadence, step length and foot forces, and scoring at one command."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from footfall_console.cli import main
from footfall_env_core import InputError
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_rl.commands.score_tables import scores_table
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.footfalls import Footfalls
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.loading import open_policy, score_run


def test_a_known_gait_is_measured_whatever_bounces_or_stands():
    g1 = anatomy_of("g1")
    records = {
        "command": np.array([(0.8, 0, 0), (0, 0, 0), (0.8, 0, 0)]),
        "foot_force": np.zeros((3, 2)),
        "body_pos_w": np.zeros((3, len(g1.scene.body_names), 3)),
    }
    env = SimpleNamespace(records=records, scene=g1.scene, spec=SimpleNamespace(control_dt=0.02))
    footfalls, feet = Footfalls(env), [g1.scene.body_names.index(foot) for foot in g1.feet]
    # A cycle of 1 s: the swing, the impact, a bounce, and the stance.
    forces = g1.weight * np.array([*[0] * 20, 1.5, 0, *[1] * 28])
    for step in range(500):
        records["foot_force"][0] = forces[[step % 50, (step + 25) % 50]]
        records["foot_force"][1:] = 9 * forces[step % 30]
        records["body_pos_w"][0, feet, 1] = 0.8 * 0.02 * step
        footfalls.record(np.array([True, True, False]))
    expected = {"cadence": 120, "step_length": 0.4, "peak_foot_force": 1.5}
    assert footfalls.scores() == pytest.approx(expected)


def test_a_walker_is_scored_at_the_command_that_is_given():
    folder = RunFolder(INCLUDED / "go2-walk")
    config = replace(folder.load_config(), threads=1)
    config.env.evaluation.num_envs, config.env.evaluation.duration_s = 4, 3.0
    with open_policy(folder, config) as policy:
        scores = score_run(policy, "mujoco", command=(0.8, 0, 0))
        assert score_run(policy, "mujoco", command=(0, 0, 0))["cadence"] is None
        with pytest.warns(UserWarning, match="goes beyond the ±1.1"):
            score_run(policy, "mujoco", command=(1.5, 0, 0))
        with pytest.raises(InputError, match="three finite numbers"):
            score_run(policy, "mujoco", command=(1, 0))
    assert scores["command"] == [0.8, 0, 0]
    assert scores["cadence"] == pytest.approx(2 * 60 * 2.5, rel=0.05)  # by its clock
    assert scores["cadence"] / 60 * scores["step_length"] == pytest.approx(0.8, abs=0.1)
    assert "0.8 0 0" in scores_table([scores])


def test_a_task_without_commands_refuses_one(capsys):
    assert main(["eval", "g1-mimic-any", "--command", "-1e-1", "0", "0"]) == 2
    assert "takes no commands" in capsys.readouterr().err
