import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import make
from footfall_rl.config import build_config
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import TrainedPolicy

pytestmark = pytest.mark.extras
EXAMPLE = Path(__file__).parents[2] / "examples" / "walk_in_mujoco.py"
WITHOUT_FOOTFALL = """
import runpy, sys
for package in ("footfall_env_core", "footfall_env_backends", "footfall_rl", "torch"):
    sys.modules[package] = None
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_every_algorithm_exports_with_its_normaliser_and_symmetry(algo, run):
    import onnxruntime

    assert run.train("--steps", 192, algo=algo) == 0
    assert main(["export", str(run.folder)]) == 0
    folder = RunFolder(run.folder)
    config = build_config(folder.stored_settings(), "cpu")
    with make(config.env, num_envs=1) as env:
        actor = TrainedPolicy.newest(folder, config).actor(env.spec)
    session = onnxruntime.InferenceSession(run.folder / "policy.onnx")
    for batch in (1, 7):
        obs = torch.randn(batch, 47, generator=torch.Generator().manual_seed(batch))
        (actions,) = session.run(["actions"], {"obs": obs.numpy()})
        assert np.abs(actions).max() > 1e-4
        np.testing.assert_allclose(actions, actor(obs), atol=1e-5, rtol=0)
    assert str(Path.home()).encode() not in (run.folder / "policy.onnx").read_bytes()


def test_observations_far_from_zero_survive_export(spec):
    from footfall_rl.algorithms.ppo import PpoSettings
    from footfall_rl.algorithms.ppo.actor import PpoActor
    from footfall_rl.deploy.export import largest_error, to_onnx
    from footfall_rl.training.distributed import ProcessGroup

    torch.manual_seed(0)
    actor, obs = (
        PpoActor(PpoSettings(), spec).eval().requires_grad_(False),
        100 + 10 * torch.randn(7, 2),
    )
    unnormalised = to_onnx(actor, (obs,), {})
    actor.normaliser.update(obs, ProcessGroup())
    assert largest_error(to_onnx(actor, (obs,), {}), actor, [(obs,), (obs[:1],)]) < 1e-5
    assert largest_error(unnormalised, actor, [(obs,)]) > 1e-3


def test_the_included_policy_walks_in_plain_mujoco(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export"]) == 0
    meta = json.loads(Path("policy.json").read_text())
    assert meta["joint_names"][:2] == ["FL_hip_joint", "FL_thigh_joint"]
    assert (meta["kp"][0], meta["kd"][0], meta["action_scale"][0]) == (35, 0.8, 0.35)
    assert sum(term["width"] for term in meta["observations"]) == 47

    command = [sys.executable, "-c", WITHOUT_FOOTFALL, EXAMPLE, "policy.onnx", "0.6", "0", "0"]
    x, y, z = map(float, re.findall(r"=(\S+)", subprocess.check_output(command, text=True)))
    assert np.hypot(x, y) == pytest.approx(0.6 * 5, abs=0.5)
    assert x > 2 * abs(y)
    assert z > 0.22


def test_a_controller_rebuilds_history_and_delay_from_the_metadata(run):
    flags = ("--env.observations.ang-vel.history", 3, "--env.observations.ang-vel.delay", "1,2")
    assert run.train("--steps", 48, *flags) == 0
    assert main(["export", str(run.folder)]) == 0
    term = json.loads((run.folder / "policy.json").read_text())["observations"][0]
    assert [term[key] for key in ("name", "width", "history", "delay")] == ["ang_vel", 9, 3, [1, 2]]
    example, readings = runpy.run_path(str(EXAMPLE)), {}
    with make(RunFolder(run.folder).load_config().env.for_evaluation(), num_envs=1) as env:
        obs = env.reset()
        for _ in range(6):
            stacked = example["stack"](term, {"ang_vel": env.records["ang_vel_b"][0]}, readings)
            np.testing.assert_array_equal(stacked, obs["actor"][0, :9])
            obs = env.step(np.ones((1, 12))).obs
    assert example["walk"](run.folder / "policy.onnx", [0.5, 0, 0], seconds=0.2).time >= 0.2


def test_a_file_that_only_shares_the_name_is_kept(tmp_path, capsys):
    (tmp_path / "dog.xml").write_text("my robot")
    assert main(["export", "--output", str(tmp_path / "dog.onnx")]) == 2
    assert "would replace" in capsys.readouterr().err
    assert (tmp_path / "dog.xml").read_text() == "my robot"
