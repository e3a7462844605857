import json
import math

import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import InputError
from footfall_env_core.env.factory import build_env
from footfall_env_core.term import Metric
from footfall_rl.commands.score_tables import scores_table
from footfall_rl.resolve import Request, read_settings
from footfall_rl.runs.evaluation import score_policy

SHORT_TASK = """
from footfall_env_core import load_task
from durations import SECONDS

def short():
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 4, SECONDS
    return task
"""


def constant(action):
    return lambda spec: lambda obs: torch.tensor(action).expand(len(obs), 12)


def test_standing_still_scores_about_the_mean_command():
    config = read_settings(Request("go2-walk"))
    config.env.evaluation.duration_s = 2.0
    scores = score_policy(config, "mujoco", constant(0.0))
    assert scores["velocity_error"] == pytest.approx(0.57, abs=0.04)
    assert scores["yaw_rate_error"] == pytest.approx(0.4, abs=0.04)
    assert (scores["fall_rate"], scores["walks"]) == (0, False)


def test_robots_that_collapse_at_once_have_no_errors_to_report():
    config = read_settings(
        Request(flags={"task": "go2-walk", "env.terminations.fell.enabled": False})
    )
    scores = score_policy(config, "mujoco", constant([0.0, 1.5, -3.0] * 4))
    assert (scores["fall_rate"], scores["velocity_error"], scores["walks"]) == (1, None, False)


@pytest.mark.slow
def test_an_evaluation_that_ends_before_its_deadline_passes_nobody():
    config = read_settings(Request("go2-getup"))
    config.env.evaluation.num_envs, config.env.evaluation.duration_s = 4, 3.0
    with pytest.raises(InputError, match="lasts 3 s, and 'down' is judged only after 3 s"):
        score_policy(config, "mujoco", constant(0.0))


def test_evaluation_uses_standard_physics_whatever_training_used():
    values = {"env.physics.dt": 0.02, "env.physics.collisions": "feet", "env.physics.iterations": 1}
    task = read_settings(Request(flags={"task": "go2-walk", **values})).env.for_evaluation()
    assert (task.physics.dt, task.physics.collisions, task.physics.iterations) == (
        0.005,
        "ground",
        10,
    )
    assert (task.noise_scale, task.actions.max_delay_steps) == (0, 0)
    assert not any(event.enabled for event in task.randomisation.values())


def test_eval_repeats_the_final_evaluation_after_the_task_file_has_gone(
    algo, run, tmp_path, capsys
):
    (tmp_path / "mine.py").write_text(SHORT_TASK.replace("durations", f"durations_{algo}"))
    (tmp_path / f"durations_{algo}.py").write_text("SECONDS = 1.2")
    task = f"{tmp_path / 'mine.py'}:short"
    assert run.train("--steps", 48, "--runner.evaluate", "true", algo=algo, task=task) == 0
    assert "velocity_error" in capsys.readouterr().out
    (tmp_path / "mine.py").unlink()
    assert (run.folder / "task" / f"durations_{algo}.py").exists()
    assert main(["eval", str(run.folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [run.summary["evaluation"]]


def test_eval_keeps_to_the_threads_that_it_is_given(monkeypatch, capsys):
    budgets = []

    def spy(task, assets, backend, num_envs, seed, threads, engine):
        task.episode_s = 0.1
        budgets.append(threads)
        return build_env(task, assets, backend, 2, seed, threads, engine)

    monkeypatch.setattr("footfall_rl.spec.build_env", spy)
    assert main(["eval", "go2-walk", "--threads", "1"]) == 0
    assert budgets == [1]
    assert main(["eval", "go2-walk", "--threads", "0"]) == 2
    assert "threads must be at least 1" in capsys.readouterr().err


def test_a_walking_evaluation_says_when_and_why_envs_fell():
    config = read_settings(Request("go2-walk"))
    config.env.evaluation.num_envs, config.env.evaluation.duration_s = 8, 1.2
    scores = score_policy(config, "mujoco", constant([0.0, 1.5, -3.0] * 4))
    fell = scores["failures"]["fell"]
    assert fell["share"] == 1
    assert 0.05 < fell["first_s"] <= fell["median_s"] <= fell["last_s"] < 1
    assert scores_table([scores]).split("\n")[-1].split()[:4] == ["mujoco", "flat", "fell", "1.000"]
    assert not {"coverage", "reference"} & scores.keys()
    scores = score_policy(config, "mujoco", constant(0.0))
    assert scores["failures"]["fell"] == dict.fromkeys(fell) | {"share": 0}
    assert len(scores_table([scores]).split("\n")) == 2


@pytest.mark.filterwarnings("ignore:.*went non-finite")
def test_divergence_is_named_as_the_failure():
    def breaks(env) -> float:
        return math.nan if env.step >= 5 else 0.0

    config = read_settings(Request("go2-walk"))
    config.env.evaluation.num_envs = 2
    config.env.evaluation.metrics["breaks"] = Metric(breaks)
    failures = score_policy(config, "mujoco", constant(0.0))["failures"]
    assert (failures["fell"]["share"], failures["diverged"]["share"]) == (0, 1)
    assert failures["diverged"]["median_s"] == 0.1
