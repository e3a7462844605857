"""A run is resolved once: what is printed is what runs, and its scene and clips load once."""

import dataclasses
import json
import re
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from footfall_console.cli import main
from footfall_env_core import load_task, scene
from footfall_env_core.clips import loading
from footfall_rl.resolve import Request, read_settings, resolve
from footfall_rl.runs.config_files import from_tables, read_config_file
from footfall_rl.spec import Layer


def printed(capsys, *words):
    """Each setting's value and origin, by dotted path."""
    capsys.readouterr()
    assert main([*map(str, words), "--print-config"]) == 0
    text, origins, table = capsys.readouterr().out, {}, ""
    for line in text.splitlines():
        if line.startswith("["):
            table = f"{line.strip('[]')}."
        elif found := re.fullmatch(r"(\w+) = .*?  # (.*)", line):
            origins[table + found[1]] = found[2]
    values = from_tables(tomllib.loads(text))
    assert origins.keys() == values.keys()
    return values, origins


def test_each_value_names_the_layer_that_set_it(tmp_path, capsys):
    file = tmp_path / "my.toml"
    file.write_text("seed = 3\nnum_envs = 32\n[env.terrain]\nkinds = ['noise']\nlevels = 1")
    flags = ["--config", file, "--seed", 4, "--algo", "ppo", "--device", "cpu"]
    values, origins = printed(capsys, "train", "go2-walk", *flags)
    for name, expected in {
        "runner.keep_checkpoints": (3, "the default"),
        "env.episode_s": (values["env.episode_s"], "the task"),
        "learner.dual_clip": (3.0, "the cpu preset"),
        "learner.gamma": (0.92, "the task's recipe 'cpu.ppo'"),
        "num_envs": (32, str(file)),
        "seed": (4, "a flag"),
        "env.physics.dt": (0.005, "the task's ground and episodes"),
        "backend": ("lockstep", "auto, as Lockstep supports the scene"),
        "mode": ("sync", "this machine"),
    }.items():
        assert (values[name], origins[name]) == expected


def test_a_files_name_stays_in_its_comment(tmp_path, capsys):
    file = tmp_path / "a\nthreads = 1 \x1b.toml"
    file.write_text("seed = 3")
    values, origins = printed(capsys, "train", "go2-walk", "--config", file)
    assert values["threads"] == "none"
    assert origins["seed"].endswith(r"a\nthreads = 1 \x1b.toml")


@pytest.mark.filterwarnings("ignore")
def test_what_is_printed_is_what_runs_and_it_loads_once(run, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    (tmp_path / "mine.py").write_text(
        "from footfall_env_core import load_task\n"
        "def mine():\n"
        "    task = load_task('g1-mimic')\n"
        "    task.evaluation.num_envs, task.evaluation.duration_s = 1, 0.04\n"
        "    task.training['all'] = {'steps': 8, 'steps_per_clip_s': 10}\n"
        "    return task\n"
    )
    flags = ["--motion", "stepping", "--runner.evaluate", "true"]
    words = run.arguments("ppo", flags, task=f"{tmp_path / 'mine.py'}:mine")
    values, origins = printed(capsys, *words)
    assert values["steps"] > 8
    assert origins["steps"] == "10 steps for each second of the clips"

    with (
        mock.patch.object(scene, "build_scene", wraps=scene.build_scene) as scenes,
        mock.patch.object(loading, "load_clips", wraps=loading.load_clips) as clips,
    ):
        assert main(list(map(str, words))) == 0
    assert read_config_file(run.folder / "config.toml") == values
    assert "evaluation" in run.summary
    built = [repr(call.args[1:]) for call in scenes.call_args_list if len(call.args) == 4]
    assert (len(built), len(set(built)), clips.call_count) == (2, 2, 1)  # to train, and to score


def test_a_replay_that_must_shrink_is_printed_as_it_will_be(capsys, monkeypatch):
    monkeypatch.setattr("footfall_rl.machine.memory.free_bytes", lambda _: 300_000_000)
    values, origins = printed(capsys, "train", "go2-walk", "--algo", "fast_sac", "--device", "cpu")
    assert 100 < values["learner.replay_steps"] < 2048
    assert origins["learner.replay_steps"] == "this machine"


def test_a_resumed_run_prints_its_own_settings_and_its_changes(run, capsys):
    assert run.train("--steps", 16) == 0
    values, origins = printed(capsys, "train", "--resume", run.folder, "--minutes", 1)
    assert values == read_config_file(run.folder / "config.toml") | {"minutes": 1, "steps": "none"}
    assert (origins["seed"], origins["minutes"]) == (str(run.folder / "config.toml"), "a flag")


def test_a_spec_is_frozen_and_its_variants_share_nothing_that_they_set():
    config = read_settings(Request("go2-walk"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.steps = 1
    before = config.stored_values()
    changes = {"steps": 1, "env.episode_s": 3.0, "learner.gamma": 0.5, "runner.evaluate": False}
    assert config.changed(Layer("a test", changes)).stored_values() == before | changes
    assert config.stored_values() == before


def test_the_temporary_snapshot_goes_with_the_block():
    with resolve(Request("go2-walk")) as config:
        assert (config.snapshot / "robot" / "go2.xml").exists()
    assert not config.snapshot.exists()


def test_a_misspelt_setting_of_the_stand_in_learner_is_matched(capsys):
    assert main(["train", "go2-walk", "--backend", "mujoco", "--learner.epoch", "3"]) == 2
    assert "Did you mean 'learner.epochs'" in capsys.readouterr().err


@pytest.mark.parametrize("words", [[], ["--algo", "ppo"], ["go2-walk"]])
def test_an_old_runs_config_gives_the_learner_that_it_had(words, capsys):
    file = Path(__file__).parents[2] / "tests/stored/v1/runs/ppo/config.toml"
    values, origins = printed(capsys, "train", *words, "--config", file)
    assert (values["learner.optimiser"], values["learner.dual_clip"]) == ("adam", "none")
    assert origins["learner.optimiser"] == "as before this setting existed"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("steps_per_clip_s = 1000000", ["--steps", 200], {"steps": 200}),
        ("schedule-steps = 200", [], {"steps": 1_126_400, "schedule_steps": 200}),
    ],
)
def test_a_budget_that_was_set_is_not_raised_from_below(text, flags, expected, tmp_path, capsys):
    (file := tmp_path / "my.toml").write_text(text)
    values, origins = printed(capsys, "train", "g1-mimic", "--config", file, *flags)
    assert {name: values[name] for name in expected} == expected
    assert origins["steps_per_clip_s"] == "unused, as the budget is set"


def test_a_resume_keeps_to_the_steps_that_it_is_given(run, capsys):
    assert run.train("--steps", 32) == 0
    assert run.resume("--steps", 8, "--minutes", 1) == 2
    assert "has already run 32 steps" in capsys.readouterr().err


def test_a_recipe_may_name_the_preset():
    task = load_task("go2-walk")
    task.training["all"] = {"preset": "gpu"}
    config = read_settings(Request(task))
    assert (config.preset, config.num_envs) == ("gpu", 4096)


def test_a_run_must_be_named_by_text(tmp_path, capsys):
    (file := tmp_path / "my.toml").write_text("init = 3")
    assert main(["train", "go2-walk", "--config", str(file)]) == 2
    assert "init cannot be 3" in capsys.readouterr().err


def test_the_settings_and_their_origins_print_as_json(capsys):
    assert main(["train", "go2-walk", "--seed", "4", "--print-config", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["settings"]["seed"], report["origins"]["seed"]) == (4, "a flag")
