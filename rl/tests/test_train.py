import json
import os
import shutil
import tomllib

import pytest
import torch

from footfall_console.cli import main
from footfall_rl.reporting.timings import Timings


def test_a_run_folder_holds_what_it_should(run, capsys):
    assert run.train("--steps", 96, "--seed", 5) == 0
    assert f"footfall eval {run.folder}" in capsys.readouterr().out
    assert (run.summary["status"], run.summary["env_steps"]) == ("completed", 96)
    config = tomllib.loads((run.folder / "config.toml").read_text())
    assert (config["format_version"], config["seed"], config["preset"]) == (2, 5, "cpu")
    assert config["record"]["threading_layer"] in ("tbb", "omp", "workqueue")
    assert config["record"]["versions"]["torch"] == torch.__version__.partition("+")[0]
    assert {"reward/gait", "train/kl", "episode/return", "perf/env_step.physics"} <= set(
        run.scalars
    )
    assert (run.folder / "scene.xml").read_text().startswith("<mujoco")


def test_equal_seeds_give_equal_weights(new_run, assert_equal_states):
    runs = [new_run() for _ in range(3)]
    for run, seed in zip(runs, (1, 1, 2), strict=True):
        run.train("--steps", 96, "--seed", seed)
    first, same, other = (run.checkpoint["learner"] for run in runs)
    assert_equal_states(first, same)
    assert not torch.equal(first["actor.log_std"], other["actor.log_std"])


def test_resuming_matches_running_straight_through(algo, new_run, assert_equal_states):
    straight, stopped = new_run(), new_run()
    schedule = ("--learner.schedule", "kl") if algo == "ppo" else ()
    assert straight.train("--steps", 320, *schedule, algo=algo) == 0
    # Within a rollout, and after replay has wrapped around.
    assert stopped.train("--steps", 168, "--schedule-steps", 320, *schedule, algo=algo) == 0
    assert stopped.resume("--steps", 320) == 0
    assert straight.summary["updates"] > 30
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])
    assert_equal_states(straight.checkpoint["ranks"][0], stopped.checkpoint["ranks"][0])


def test_schedules_keep_their_first_horizon(run):
    run.train("--steps", 96, "--learner.final-learning-rate", 1e-5)
    run.resume("--steps", 192)
    assert run.checkpoint["learner"]["actor_optimiser.rate"].item() == pytest.approx(1e-5)


def test_resuming_without_replay_refills_it(run, capsys):
    run.train("--steps", 80, "--learner.save-replay", "never", algo="fast_sac")
    before = run.summary["updates"]
    assert run.resume("--steps", 104) == 0
    assert "holds no replay" in capsys.readouterr().out
    assert run.summary["updates"] == before


def test_minutes_bound_an_invocation_and_lift_the_step_limit(run):
    assert run.train("--minutes", 0.01) == 0
    first = run.summary
    assert tomllib.loads((run.folder / "config.toml").read_text())["steps"] == "none"
    assert run.resume("--minutes", 0.01) == 0
    assert run.summary["wall_time_s"] > first["wall_time_s"] >= 0.6


def test_a_timed_run_resumed_without_a_budget_ends_with_its_schedule(run):
    run.train("--minutes", 1e-6, "--schedule-steps", 48)
    assert run.resume() == 0
    assert run.summary["env_steps"] == 48


def test_flags_win_over_the_file_and_a_runs_config_repeats_it(
    new_run, tmp_path, assert_equal_states
):
    run, repeat = new_run(), new_run()
    file = tmp_path / "my.toml"
    file.write_text("\ufeffseed = 3\r\nsteps = 48\r\n[env.rewards.gait]\r\nweight = 9\r\n", "utf-8")
    assert run.train("--config", file, "--seed", 4) == 0
    config = tomllib.loads((run.folder / "config.toml").read_text())
    assert (config["seed"], config["env"]["rewards"]["gait"]["weight"]) == (4, 9.0)
    assert (
        main(
            ["train", "--config", str(run.folder / "config.toml"), "--run-dir", str(repeat.folder)]
        )
        == 0
    )
    assert_equal_states(run.checkpoint["learner"], repeat.checkpoint["learner"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--num-envs", "0"], "num_envs cannot be '0'"),
        (["--env.physics.dt", "-0.01"], "env.physics.dt cannot be '-0.01'"),
        (["--env.physics.dt"], "needs a value"),
        (["--learner.learnig-rate", "1"], "Did you mean 'learner.learning_rate'"),
        (["--algo", "sac"], "unknown algorithm 'sac'"),
        (["--backend", "mojoco"], "Did you mean 'mujoco'"),
        (["--device", "gpu"], "choose auto, cpu, cuda"),
        (["--device", "cuda:99"], "no device cuda:99"),
        (["--stepz", "5"], "Did you mean '--steps'"),
        (["--config", "absent.toml"], "cannot read absent.toml"),
        (["--env.robot", "go3"], "unknown robot 'go3'"),
        (["--learner.rollout-steps", "1000000000000"], "the rollout needs"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, capsys, flags, message):
    assert run.train(*flags) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not run.folder.exists()


def test_a_used_or_unwritable_folder_is_refused(run, capsys):
    run.folder.mkdir()
    (run.folder / "notes.txt").write_text("mine")
    assert run.train() == 2
    assert "already in use" in capsys.readouterr().err
    assert [path.name for path in run.folder.iterdir()] == ["notes.txt"]
    assert run.train("--run-dir", run.folder / "notes.txt" / "run") == 2
    assert "cannot write to the run folder" in capsys.readouterr().err


def test_a_false_resume_never_starts_afresh(run, capsys):
    assert run.resume() == 2
    assert not run.folder.exists()
    run.train("--steps", 16)
    for flags, message in [((), "already run 16 steps"), (("--seed", 9), "keeps its seed")]:
        assert run.resume(*flags) == 2
        assert message in capsys.readouterr().err
    shutil.rmtree(run.folder / "checkpoints")
    assert run.resume("--steps", 32) == 2
    assert "holds no checkpoint" in capsys.readouterr().err


@pytest.mark.parametrize("damage", ["truncated", "bit flip", "code"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, capsys, tmp_path, damage):
    run.train("--steps", 16)
    run.resume("--steps", 32)
    newest = run.checkpoints[-1]
    if damage == "truncated":
        os.truncate(newest, newest.stat().st_size // 2)
    elif damage == "bit flip":
        raw = bytearray(newest.read_bytes())
        raw[raw.index(run.checkpoint["learner"]["critic.0.weight"].numpy().tobytes()) + 9] ^= 1
        newest.write_bytes(raw)
    else:

        class MakesAFolder:
            def __reduce__(self):
                return os.mkdir, (str(tmp_path / "ran"),)

        torch.save({"format_version": 1, "learner": MakesAFolder()}, newest)
    assert run.resume("--steps", 24) == 0
    assert f"{newest} is damaged" in capsys.readouterr().out
    assert run.summary["env_steps"] == 24
    assert not (tmp_path / "ran").exists()


def test_newer_formats_are_refused(run, capsys):
    run.train("--steps", 16)
    torch.save({"format_version": 2}, run.checkpoints[-1])
    assert run.resume("--steps", 32) == 2
    assert "format version 2" in capsys.readouterr().err
    config = run.folder / "config.toml"
    config.write_text(config.read_text().replace("format_version = 2", "format_version = 7"))
    assert main(["eval", str(run.folder)]) == 2
    assert "format version 7" in capsys.readouterr().err


def test_a_nonfinite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(algo, run, capsys):
    assert run.train("--steps", 800, "--learner.learning-rate", 3e38, algo=algo) == 1
    assert "went non-finite" in capsys.readouterr().err
    assert run.summary["status"] == "failed"
    weights = [value for value in run.checkpoint["learner"].values() if torch.is_tensor(value)]
    assert all(weight.isfinite().all() for weight in weights)


def test_json_output_is_one_value(run, capsys):
    assert run.train("--steps", 16, "--json") == 0
    assert json.loads(capsys.readouterr().out)["env_steps"] == 16
    assert main(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert "go1-walk" in listed["tasks"]
    assert listed["backends"]["mujoco"]


@pytest.mark.parametrize(("updates", "expected"), [(4, 7.5), (0, 0.0)])
def test_learn_ms_total(updates, expected):
    learner = {"drain": 2.0, "wait": 8.0, "update": 20.0, "update.critic": 15.0, "publish": 1.0}
    timings = Timings(learner, {"wall": 30.0, "env_step": 10.0}, 32.0, steps=2, updates=updates)
    assert timings.scalars()["perf/learn_ms_total"] == expected
    assert [(tree.name, tree.mean_ms) for tree in timings.trees()] == [
        ("collector", 15),
        ("learner", 16),
    ]
    assert timings.bottleneck("this", "cpu").startswith("update")


@pytest.mark.parametrize(("device", "flag"), [("cpu", "--threads"), ("cuda:0", "--num-envs")])
def test_the_advice_for_slow_physics_suits_its_device(device, flag):
    timings = Timings({}, {"env_step": 10.0, "env_step.physics": 8.0}, 10.0, steps=1, updates=0)
    assert timings.bottleneck("", device).startswith(f"physics (80% of the time): try more {flag},")


@pytest.mark.parametrize(
    ("algo", "cpus", "mode"),
    [("ppo", 8, "sync"), ("fast_sac", 2, "sync"), ("fast_sac", 8, "sync")],
)
def test_the_default_mode_on_a_cpu(monkeypatch, capsys, algo, cpus, mode):
    monkeypatch.setattr("footfall_env_core.system.threads.available_cpus", lambda: cpus)
    assert main(["train", "go2-walk", "--algo", algo, "--device", "cpu", "--print-config"]) == 0
    assert f'mode = "{mode}"' in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*replaces the robot description's gains")
def test_gains_that_flags_add_stay_with_the_run(run, new_run, capsys):
    gains = ("--env.gains.legs.joints", ".*", "--env.gains.legs.kp", 21.5)
    assert run.train("--steps", 48, *gains) == 0
    assert run.resume("--steps", 96) == 0
    assert run.resume("--steps", 144, "--env.gains.legs.kp", 30) == 2
    assert "keeps its env.gains.legs.kp (21.5)" in capsys.readouterr().err
    assert run.resume("--steps", 144, "--env.gains.hips.joints", ".*_hip_joint") == 2
    assert "keeps its env.gains.hips.joints (none)" in capsys.readouterr().err
    again = new_run().folder
    assert (
        main(["train", "--config", str(run.folder / "config.toml"), "--run-dir", str(again)]) == 0
    )
    for folder in (run.folder, again):
        assert 'gainprm="21.5' in (folder / "scene.xml").read_text()


RAMPED = """
from footfall_env_core import load_task
from footfall_env_core.term import Hook
from footfall_env_core.terms import curricula

def ramped():
    task = load_task("go2-walk")
    task.hooks["costs"] = Hook(curricula.ramp, settings=("rewards.tilt.weight",), over_steps=6)
    return task
"""


@pytest.mark.parametrize(("after_steps", "is_unfinished"), [(0, False), (1, True)])
def test_a_ramp_that_outlasts_the_run_is_named(run, tmp_path, capsys, after_steps, is_unfinished):
    (tmp_path / "ramped.py").write_text(RAMPED)
    flags = ("--steps", 48, "--env.hooks.costs.after-steps", after_steps)
    assert run.train(*flags, task=f"{tmp_path / 'ramped.py'}:ramped") == 0
    assert ("hooks.costs ramps up until" in "".join(capsys.readouterr())) == is_unfinished
