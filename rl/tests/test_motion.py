import json

import numpy as np
import pytest

from footfall_console.cli import main
from footfall_rl.config import build_config
from footfall_rl.runs.evaluation import score_policy


@pytest.fixture
def csv(tmp_path):
    """A fifth of a second of the built-in stepping clip."""
    assert main(["motion", "convert", "stepping", str(tmp_path / "whole.npz")]) == 0
    data = np.load(tmp_path / "whole.npz")
    table = np.hstack([data["root_pos"], data["root_quat"][:, [1, 2, 3, 0]], data["joint_pos"]])
    np.savetxt(tmp_path / "my clip.csv", table[:7], delimiter=",")
    return tmp_path / "my clip.csv"


def test_inspect_and_convert(csv, capsys, tmp_path):
    capsys.readouterr()
    assert main(["motion", "inspect", str(csv), "--fps", "60", "--json"]) == 0
    facts = {"format": "csv", "fps": 60, "frames": 7, "duration_s": 0.1, "warnings": []}
    facts |= {"reference": "as recorded", "changes": []}
    assert json.loads(capsys.readouterr().out) == facts
    assert main(["motion", "convert", str(csv), str(tmp_path / "out.npz")]) == 0
    assert "30 fps was assumed" in capsys.readouterr().out
    data = np.load(tmp_path / "out.npz")
    assert (data["fps"], data["joint_pos"].shape, data["joint_names"][3]) == (
        50,
        (11, 29),
        "left_knee_joint",
    )
    np.testing.assert_allclose(data["root_quat"][0], (1, 0, 0, 0))
    assert main(["motion", "convert", str(csv), str(tmp_path / "out.npz")]) == 2
    assert "exists already" in capsys.readouterr().err


def test_a_run_evaluates_and_resumes_after_its_clips_have_gone(
    csv, new_run, capsys, assert_equal_states
):
    straight, stopped = new_run(), new_run()
    flags = ("--motion", csv, "--ground", "--schedule-steps", 160)
    assert straight.train("--steps", 160, *flags, task="g1-track") == 0
    assert stopped.train("--steps", 80, *flags, task="g1-track") == 0
    assert "my clip: it stores no frame rate" in capsys.readouterr().out
    csv.unlink()
    assert stopped.resume("--steps", 160) == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])
    capsys.readouterr()
    assert main(["eval", str(stopped.folder), "--json"]) == 0
    (scores,) = json.loads(capsys.readouterr().out)
    assert (scores["completion_rate"], scores["fall_rate"]) == (1, 0)
    assert 0 < scores["body_position_error"] < 0.05


def test_every_algorithm_trains_on_tracking(algo, run):
    assert run.train("--steps", 64, algo=algo, task="g1-track") == 0
    assert run.summary["updates"] > 0
    assert [path.name for path in sorted(run.folder.glob("motions/*"))] == [
        "00000-squat.npz",
        "00001-stepping.npz",
    ]


def test_a_robot_that_does_nothing_completes_no_clip():
    config = build_config({"task": "g1-mimic"}, "cpu")
    config.env.evaluation.num_envs = 8
    scores = score_policy(config, "mujoco", lambda spec: lambda obs: 0 * obs[:, :29])
    assert (scores["completion_rate"], scores["fall_rate"]) == (0, 1)


def test_the_task_chooses_its_defaults_and_flags_win():
    assert build_config({"task": "g1-track"}, "gpu").algo == "flash_sac"
    tuned = build_config(
        {"task": "g1-track", "algo": "fast_sac", "learner.tau": 0.5}, "gpu"
    ).learner
    assert (tuned.atoms, tuned.tau) == (501, 0.5)


def test_motion_is_refused_for_a_task_without_one(run, capsys):
    assert run.train("--motion", "squat") == 2
    assert "go2-walk tracks no motion" in capsys.readouterr().err
