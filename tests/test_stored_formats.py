"""What any release stored still opens. CONTRIBUTING.md says what to do when one of these fails."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from footfall_bench.core import result_files
from footfall_console.cli import main
from footfall_env_core.clips import clip
from footfall_env_core.migrations.runs import RUN_VERSION
from footfall_rl.nn.memory import mean_action, memory_size
from footfall_rl.runs import checkpoints
from footfall_rl.runs import folder as run_folder
from footfall_rl.runs.policy import TrainedPolicy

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
