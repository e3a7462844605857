"""What any release stored still opens. CONTRIBUTING.md says what to do when one of these fails."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

import footfall_rl
from footfall_bench.core import result_files
from footfall_console.cli import main
from footfall_env_core import InputError, load_task
from footfall_env_core.clips import clip
from footfall_env_core.migrations.runs import RUN_VERSION
from footfall_rl.nn.memory import mean_action, memory_size
from footfall_rl.runs import checkpoints
from footfall_rl.runs import folder as run_folder
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.studies import manifest

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def trusted(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path_factory.mktemp("data")))
    for path in STORED.glob("v*/runs/*"):
        run_folder.RunFolder(path).trust()


def samples(pattern):
    paths = sorted(STORED.glob(f"v*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(STORED)) for p in paths])


def assert_kept(stored, read):
    """A later version may add fields, and may lose none."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_kept(value, read[key])
    elif isinstance(stored, list):
        for pair in zip(stored, read, strict=True):
            assert_kept(*pair)
    else:
        assert read == stored


@pytest.mark.parametrize(
    ("version", "sample"),
    [
        (RUN_VERSION, "runs/*/config.toml"),
        (checkpoints.FORMAT_VERSION, "runs/*/checkpoints/*.pt"),
        (clip.FORMAT_VERSION, "clip.npz"),
        (result_files.SCHEMA_VERSION, "bundles.json"),
    ],
)
def test_every_version_has_a_sample(version, sample):
    for number in range(1, version + 1):
        assert list(STORED.glob(f"v{number}/{sample}")), number


@samples("runs/*")
def test_a_stored_policy_acts_as_it_did(path):
    folder = run_folder.RunFolder(path)
    config = folder.load_config()
    with config.make_env(config.env) as env:
        actor = TrainedPolicy.of_checkpoint(folder, config).actor(env.spec)
        obs = torch.linspace(-1, 1, env.spec.width("actor"))[None]
    expected = json.loads((path.parents[1] / "actions.json").read_text())[path.name]
    actions, _ = mean_action(actor, obs, torch.zeros(1, memory_size(actor)))
    np.testing.assert_allclose(actions[0], expected, rtol=1e-4, atol=1e-6)


@samples("runs/*")
def test_a_stored_run_resumes(path, tmp_path):
    run = shutil.copytree(path, tmp_path / "run")
    before = json.loads((run / "summary.json").read_text())
    flags = ["--steps", str(2 * before["env_steps"]), "--runner.evaluate", "false"]
    assert main(["train", "--resume", str(run), *flags]) == 0
    after = json.loads((run / "summary.json").read_text())
    assert (after["status"], after["horizon"]) == ("completed", before["horizon"])
    assert after["env_steps"] == 2 * before["env_steps"]
    assert after["completed"][0]["checkpoint"] == before["env_steps"]
    assert after["updates"] >= 2 * before["updates"]


@samples("sweep")
def test_a_stored_sweep_opens_whole_and_has_nothing_left_to_train(path, tmp_path, capsys):
    sweep = shutil.copytree(path, tmp_path / "sweep")
    stored = json.loads((sweep / "sweep.json").read_text())["runs"]
    assert_kept(stored, msgspec.to_builtins(manifest.read_members(sweep)))
    assert main(["sweep", "--resume", str(sweep), "--json"]) == 0
    for member, result in zip(stored, json.loads(capsys.readouterr().out), strict=True):
        assert_kept(json.loads((path / member["name"] / "summary.json").read_text()), result)
    figure = footfall_rl.plot(sweep, tmp_path / "curves.svg", values="score/velocity_error")
    assert "velocity" in figure.read_text()


def test_a_stored_run_keeps_its_best_checkpoint_and_its_metric_for_each_episode():
    run = footfall_rl.Run(STORED / "v2-release-0.3/runs/apg")
    assert run_folder.RunFolder(run.path).load_config().env.metrics["highest"].per_episode == "max"
    scores = run.evaluate(checkpoint="best")
    assert scores["checkpoint"] == run.summary["best"]["checkpoint"]


@samples("bundles.json")
def test_stored_bundles_open_whole(path):
    read = json.loads(msgspec.json.encode(result_files.read_bundles(path)))
    assert_kept(json.loads(path.read_text())["bundles"], read)


@samples("clip.npz")
def test_a_stored_clip_opens_whole(path, tmp_path):
    stored, again = np.load(path), tmp_path / "again.npz"
    fps = str(stored["fps"])
    assert main(["motion", "convert", str(path), str(again), "--output-fps", fps]) == 0
    for name in ("root_pos", "root_quat", "joint_pos"):
        np.testing.assert_allclose(np.load(again)[name], stored[name], atol=1e-9)


@pytest.fixture(params=["v1", "v2"])
def refused_today(request, tmp_path):
    """A copy of a run whose own task file breaks checks that came after its release."""
    run = shutil.copytree(STORED / "past-todays-checks" / request.param, tmp_path / "run")
    run_folder.RunFolder(run).trust()
    return run


@pytest.mark.parametrize("is_plain", [pytest.param("0", marks=pytest.mark.slow), "1"])
def test_a_task_that_breaks_todays_checks_scores_as_it_did(refused_today, is_plain, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", is_plain)
    run = footfall_rl.Run(refused_today)
    stored, scores = run.summary["evaluation"], run.evaluate()
    for name, value in stored.items():
        expected = pytest.approx(value, rel=1e-3) if isinstance(value, float) else value
        assert scores[name] == expected, name
    # The checks are back for everything else, and a repeat is a new run.
    with pytest.raises(InputError, match=r"episode_length_s|terrain\.levels"):
        load_task(f"{refused_today / 'task' / 'task.py'}:mine")
    with pytest.raises(InputError):
        footfall_rl.train(config=refused_today / "config.toml", run_dir=refused_today / "again")


@pytest.mark.slow
@pytest.mark.extras
def test_a_task_that_breaks_todays_checks_plays_exports_and_resumes(refused_today):
    video = refused_today / "a.gif"
    play = ["play", refused_today, "--video", video, "--seconds", "0.1"]
    subprocess.run([sys.executable, "-m", "footfall_console", *play], check=True)
    assert main(["export", str(refused_today)]) == 0
    assert video.exists()
    assert (refused_today / "policy.onnx").exists()
    assert footfall_rl.train(resume=refused_today, steps=96).summary["env_steps"] == 96
