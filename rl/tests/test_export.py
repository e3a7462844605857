import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import load_task, make
from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.term import Event, role, state
from footfall_rl.nn.memory import memory_size
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import INCLUDED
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


def test_onnxruntime_keeps_no_telemetry_to_send(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {"FOOTFALL_CACHE_DIR": str(cache_folder()), "XDG_CACHE_HOME": str(tmp_path)}
    export = ["-m", "footfall_console", "export", "--output", "policy.onnx"]
    for command in (export, [EXAMPLE, "policy.onnx", "0.5", "0", "0"]):
        subprocess.run([sys.executable, *command], cwd=tmp_path, env=environment, check=True)
    assert not list(tmp_path.rglob("onnxruntime.db"))


def test_every_algorithm_exports_with_its_normaliser_and_symmetry(algo, run):
    import onnxruntime

    assert run.train("--steps", 192, algo=algo) == 0
    assert main(["export", str(run.folder)]) == 0
    folder = RunFolder(run.folder)
    config = folder.load_config()
    with make(config.env, num_envs=1) as env:
        actor = TrainedPolicy.of_checkpoint(folder, config).actor(env.spec)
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
    from footfall_rl.deploy.export.onnx_model import to_onnx
    from footfall_rl.deploy.export.own_format import largest_error
    from footfall_rl.distributed import ProcessGroup

    torch.manual_seed(0)
    actor, obs = (
        PpoActor(PpoSettings(), spec).eval().requires_grad_(False),
        100 + 10 * torch.randn(7, 2),
    )
    unnormalised = to_onnx(actor, {"obs": obs}, ["actions"], {})
    actor.normaliser.update(obs, ProcessGroup())
    assert (
        largest_error(to_onnx(actor, {"obs": obs}, ["actions"], {}), actor, [(obs,), (obs[:1],)])
        < 1e-5
    )
    assert largest_error(unnormalised, actor, [(obs,)]) > 1e-3


def test_the_included_policy_walks_in_plain_mujoco(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "go2-walk"]) == 0
    meta = json.loads(Path("policy.json").read_text())
    assert meta["joint_names"][:2] == ["FL_hip_joint", "FL_thigh_joint"]
    assert (meta["kp"][0], meta["kd"][0], meta["action_scale"][0]) == (35, 0.8, 0.35)
    assert sum(term["width"] for term in meta["observations"]) == 47
    assert meta["joint_limits"][0] == pytest.approx([-1.0472, 1.0472], abs=1e-3)
    assert meta["clock"] == {"frequency_hz": 2.5, "braking_cycles": 0, "rest_below": 0.05}

    command = [sys.executable, "-c", WITHOUT_FOOTFALL, EXAMPLE, "policy.onnx", "0.6", "0", "0"]
    x, y, z = map(float, re.findall(r"=(\S+)", subprocess.check_output(command, text=True)))
    assert np.hypot(x, y) == pytest.approx(0.6 * 5, abs=0.5)
    assert x > 2 * abs(y)
    assert z > 0.22


def test_the_clocks_rule_in_the_metadata_is_the_envs(tmp_path):
    assert (
        main(["export", "g1-walk", "--external-clock", "--output", str(tmp_path / "g1.onnx")]) == 0
    )
    meta, tick = (
        json.loads((tmp_path / "g1.json").read_text()),
        runpy.run_path(str(EXAMPLE))["tick"],
    )
    assert "memory" not in meta
    assert (meta["imu_body"], meta["clock"]["braking_cycles"]) == ("pelvis", 2)
    task = RunFolder(INCLUDED / "g1-walk").load_config().env.for_evaluation()
    task.terminations = {}
    with make(task, num_envs=1) as env:
        env.reset()
        phase, resting = float(env.records["gait_phase"][0]), []
        for forward in np.repeat([0.5, 0.0, 0.051, 0.049], [10, 70, 10, 70]):
            env.records["command"][:] = command = [forward, 0, 0]
            phase, clock = tick(meta["clock"], phase, command, meta["control_dt"])
            seen = env.step(np.zeros((1, 29))).obs["actor"][0, -2:]
            np.testing.assert_allclose(clock, seen, atol=1e-4)
            resting.append(not clock.any())
    assert [resting[step] for step in (30, 79, 80, 159)] == [False, True, False, True]


def test_a_tracking_policy_comes_with_its_clips(run):
    assert run.train("--steps", 48, task="g1-mimic") == 0
    for _ in range(2):  # The second replaces the first.
        assert main(["export", str(run.folder)]) == 0
    motion = json.loads((run.folder / "policy.json").read_text())["motion"]
    assert motion["anchor_body"] == "torso_link"
    assert [clip["name"] for clip in motion["clips"]] == ["squat", "stepping"]
    arrays = np.load(run.folder / motion["file"])
    for clip, stored in zip(motion["clips"], sorted(run.folder.glob("motions/*")), strict=True):
        frames = slice(clip["first_frame"], clip["first_frame"] + clip["frames"])
        for key in ("root_pos", "root_quat", "joint_pos", "joint_vel"):
            np.testing.assert_allclose(arrays[key][frames], np.load(stored)[key], atol=1e-5)
    pelvis = motion["bodies"].index("pelvis")
    np.testing.assert_allclose(arrays["body_pos_w"][:, pelvis], arrays["root_pos"], atol=1e-6)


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


def test_the_users_own_files_are_kept_and_so_is_an_edited_export(tmp_path, capsys):
    own = [tmp_path / f"dog.{suffix}" for suffix in ("onnx", "json", "xml")]
    for path in own:
        path.write_text("my robot")
    assert main(["export", "--output", str(own[0])]) == 2
    assert "would replace" in capsys.readouterr().err
    assert [path.read_text() for path in own] == ["my robot"] * 3
    assert main(["export", "--output", str(tmp_path / "cat.onnx")]) == 0
    with (tmp_path / "cat.xml").open("a") as scene:
        scene.write("<!-- mine -->")
    assert main(["export", "--output", str(tmp_path / "cat.onnx")]) == 2
    assert "cat.xml exists already" in capsys.readouterr().err


def test_g1s_model_brakes_for_a_controller_that_knows_nothing_of_its_clock(tmp_path):
    import onnxruntime

    assert main(["export", "g1-walk", "--output", str(tmp_path / "g1.onnx")]) == 0
    meta = json.loads((tmp_path / "g1.json").read_text())
    assert meta["clock"]["in_model"]
    session = onnxruntime.InferenceSession(tmp_path / "g1.onnx")
    task = RunFolder(INCLUDED / "g1-walk").load_config().env.for_evaluation()
    with make(task, num_envs=24, threads=1) as env:
        obs, memory = env.reset(), np.zeros((24, meta["memory"]["size"]), np.float32)
        for step in range(300):
            if step == 100:
                assert env.records["lin_vel_b"][:, 0].min() > 0.4
            env.records["command"][:] = np.outer(step < 100 + np.arange(24), (0.8, 0, 0))
            obs["actor"][:, -2:] = 0  # the clock
            actions, memory = session.run(None, {"obs": obs["actor"], "memory": memory})
            obs = (result := env.step(actions)).obs
            assert not result.terminated.any()
        assert np.abs(env.records["lin_vel_b"]).max() < 0.1


@pytest.mark.parametrize("algo", ["ppo", f"{EXAMPLE.with_name('recurrent_a2c.py')}:recurrent_a2c"])
def test_a_models_own_clock_has_its_history_and_delay_beside_any_memory(run, algo):
    flags = ("--env.events.clock.braking-cycles", 1, "--env.observations.clock.history", 2)
    assert run.train("--steps", 64, *flags, "--env.observations.clock.delay", 1, algo=algo) == 0
    assert main(["export", str(run.folder)]) == 0
    policy = TrainedPolicy.of_run(run.folder)
    size = json.loads((run.folder / "policy.json").read_text())["memory"]["size"]
    assert size == memory_size(policy.actor(policy.spec)) + 2 + 2 * 3


@pytest.mark.slow
def test_a_braking_clock_is_exported_from_rough_ground_too(run):
    flags = ("--env.events.clock.braking-cycles", 1, "--env.terrain.levels", 1)
    assert run.train("--steps", 64, *flags, task="go2-walk-rough") == 0
    assert main(["export", str(run.folder)]) == 0
    assert json.loads((run.folder / "policy.json").read_text())["clock"]["in_model"]


def test_a_clock_with_another_rule_is_not_put_in_the_model(run, capsys):
    @role("advances_clock")
    @state("gait_phase")
    def twice_as_fast(env, dt, frequency_hz=2.0, braking_cycles=1):
        env.gait_phase = (env.gait_phase + 2 * frequency_hz * dt) % 1 - braking_cycles

    task = load_task("go2-walk")
    task.events["clock"] = Event(twice_as_fast, on="step")
    quiet = {"runner.evaluate": False}
    footfall_rl.train(task, num_envs=2, steps=2, run_dir=run.folder, overrides=quiet)
    assert main(["export", str(run.folder)]) == 2
    assert "Pass --external-clock" in capsys.readouterr().err
    assert main(["export", str(run.folder), "--external-clock"]) == 0


def test_a_model_keeps_its_targets_within_the_joints_limits(run):
    import onnxruntime

    assert run.train("--steps", 48) == 0
    assert main(["export", str(run.folder)]) == 0
    meta = json.loads((run.folder / "policy.json").read_text())
    wild = 1e6 * np.random.default_rng(0).normal(size=(64, 47)).astype(np.float32)
    (actions,) = onnxruntime.InferenceSession(run.folder / "policy.onnx").run(None, {"obs": wild})
    targets = meta["default_pose"] + meta["action_scale"] * actions
    reached = np.transpose([targets.min(axis=0), targets.max(axis=0)])
    np.testing.assert_allclose(reached, meta["joint_limits"], atol=1e-5)
