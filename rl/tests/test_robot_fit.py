"""`footfall robot fit`, on logs of a Go2 that plain MuJoCo holds by its welded base."""

import functools
import json
import os
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from footfall_console.cli import main
from footfall_env_core import InputError, load_task, make
from footfall_env_core.physics import Physics
from footfall_env_core.robots import description_path, load_robot, mirrored_name
from footfall_env_core.scene import build_scene
from footfall_env_core.system.outputs import write_output
from footfall_rl.identification import identify, reading, rig
from footfall_rl.identification.log import Log

REAL_LOG = Path(__file__).parents[3] / "shared" / "logs" / "go2_hanging.pt"
KP, KD, DT, LATE_STEPS = 20.0, 0.5, 0.005, 2
GAINS = f"--kp {KP} --kd {KD}"
RNG = np.random.default_rng(7)
HIDDEN = {
    "armature": RNG.uniform(0.015, 0.04, 12),
    "friction": RNG.uniform(0.2, 0.9, 12),
    "damping": RNG.uniform(0.15, 0.5, 12),
    "encoder_offset": RNG.uniform(0.05, 0.09, 12) * RNG.choice((-1, 1), 12),
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def go2():
    return build_scene(load_robot("go2"), Physics(collisions="all"))


def record(targets, noise=5e-4, seed=0):
    """What the encoders of the robot with the hidden values read."""
    spec = mujoco.MjSpec.from_string(go2().xml)
    spec.delete(spec.joints[0])
    spec.worldbody.first_body().pos = (0, 0, 2)
    model = spec.compile()
    model.dof_armature[:], model.dof_frictionloss[:], model.dof_damping[:], offset = HIDDEN.values()
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = KP, (-KP, -KD)
    data, angles = mujoco.MjData(model), []
    mujoco.mj_setConst(model, data)
    data.qpos[:] = targets[0] - offset
    for step in range(len(targets)):
        angles.append(data.qpos + offset)
        data.ctrl[:] = targets[max(step - LATE_STEPS, 0)] - offset
        mujoco.mj_step(model, data)
        assert data.ncon == 0
    return angles + np.random.default_rng(seed).normal(0, noise, targets.shape)


@functools.cache
def short_log():
    time = DT * np.arange(1200)
    waves = np.sin(2 * np.pi * np.outer(time, np.linspace(0.7, 1.6, 12)))
    targets = go2().default_pose + 0.15 * waves
    return time, targets, record(targets)


def save_csv(time, targets, angles, names=None, headings=("{}_target", "{}_angle"), **options):
    names = names or go2().joint_names
    header = ["time", *(heading.format(name) for heading in headings for name in names)]
    options = {"delimiter": ",", "comments": "", "fmt": "%.17g"} | options
    np.savetxt(
        "log.csv", np.c_[time, targets, angles], header=options["delimiter"].join(header), **options
    )
    return Path("log.csv")


def save_pt(time, targets, angles):
    arrays = {"time": time, "des_dof_pos": targets, "dof_pos": angles}
    torch.save({key: torch.tensor(values) for key, values in arrays.items()}, "log.pt")
    return Path("log.pt")


def fit(capsys, words, status=0):
    capsys.readouterr()
    assert main(["robot", "fit", "--robot", "go2", "--json", *words.split()]) == status
    out, err = capsys.readouterr()
    return err if status else json.loads(out)


@pytest.mark.parametrize("backend", ["lockstep", "mujoco"])
def test_a_fixed_base_moves_the_joints_as_a_welded_one_does(backend):
    time, targets, _ = short_log()
    log = Log(time, targets, record(targets, noise=0), go2().joint_names, is_named=True)
    gains = identify.gains_by_joint(log.joints, kp=[KP], kd=[KD])
    stand = rig.Rig(identify.stand_scene(load_robot("go2"), DT, gains), backend)
    (angles,) = rig.readings(stand, log, [rig.Variant(*HIDDEN.values(), LATE_STEPS * DT)])
    assert_allclose(angles, log.angles, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("dropped", [0.0, 0.1])
def test_hidden_values_are_recovered_from_the_sweep(capsys, dropped):
    assert fit(capsys, f"--write-sweep sweep.csv {GAINS}")["peak_torque_share"] < 0.5
    rows = np.loadtxt("sweep.csv", delimiter=",", skiprows=1)
    time, targets = rows[:, 0], rows[:, 1:]
    kept = np.random.default_rng(1).random(len(time)) >= dropped
    save_csv(1.7e9 + time[kept], targets[kept], record(targets)[kept])
    report = fit(capsys, f"log.csv {GAINS}")
    scene = build_scene(load_robot("fitted.toml"), Physics())
    found = rig.Variant.of(scene)
    for name, values in HIDDEN.items():
        assert_allclose(getattr(found, name), values, rtol=0.05, err_msg=name)
    assert found.latency_s == pytest.approx(LATE_STEPS * DT, rel=0.05)
    assert report["held_out_rms_after"] < 1e-3 < 0.02 < report["held_out_rms_before"]
    assert all(each["settled"] for joint in report["joints"].values() for each in joint.values())
    assert_allclose(scene.model.actuator_biasprm, go2().model.actuator_biasprm)
    assert Path("fitted.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.skipif(not REAL_LOG.exists(), reason="the real robot's log is not here")
def test_a_real_go2_is_matched(capsys):
    report = fit(capsys, f"{REAL_LOG} --kp 20 --kd 1.5")
    assert report["held_out_rms_before"] == pytest.approx(0.038, abs=0.001)
    assert report["held_out_rms_after"] <= 0.011
    assert report["joints"]["FL_hip_joint"]["armature"]["kept"]


@pytest.mark.slow
def test_a_joint_that_is_not_moved_keeps_its_description(capsys):
    time, targets, _ = short_log()
    targets = np.where(np.arange(12) < 9, targets, go2().default_pose)
    save_csv(time, targets, record(targets))
    text = description_path("go2").read_text().replace('"go2.xml"', '"footfall:go2"')
    Path("own.toml").write_text(f"# My robot.\n{text}")
    report = fit(capsys, f"log.csv {GAINS} --robot own.toml --output new/a.toml --plot a.svg")
    assert not report["joints"]["RR_calf_joint"]["armature"]["settled"]
    assert report["held_out_rms_after"] < 0.1 * report["held_out_rms_before"]
    model = build_scene(load_robot("new/a.toml"), Physics()).model
    assert model.dof_armature[-1] == 0.01
    assert_allclose(model.dof_frictionloss[6:15], HIDDEN["friction"][:9], rtol=0.25)
    assert Path("new/a.toml").read_text().startswith("# My robot.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gains", "message"), [("", "a kp of about (19|20)"), ("--kp 20 --kd 3", "a kd of at most")]
)
def test_other_gains_are_noticed(capsys, gains, message):
    assert re.search(message, fit(capsys, f"{save_csv(*short_log())} {gains}", 2))
    assert list(Path().iterdir()) == [Path("log.csv")]


SDK = [go2().joint_names.index(mirrored_name(j, go2().robot.mirror)) for j in go2().joint_names]
ISAAC = [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]
MISTAKES = {
    "--angles degrees": lambda t, u, q: save_csv(t, np.degrees(u), np.degrees(q)),
    "as in time_ms": lambda t, u, q: save_csv(1000 * t, u, q),
    "later than the last": lambda t, u, q: save_csv(t % 3, u, q),
    "no rows for 1.0": lambda t, u, q: save_csv(t + (t > 3), u, q),
    "its length in seconds": lambda t, u, q: save_csv(t[:99], u[:99], q[:99]),
    "not finite": lambda t, u, q: save_csv(t, u, np.where(t[:, None] > 1, np.nan, q)),
    "two swapped": lambda t, u, q: save_csv(t, q, u),
    "copies of its targets": lambda t, u, q: save_csv(t, u, u),
    "hardly move": lambda t, u, q: save_csv(t, 0 * u + u[0], q),
    "moves against its target": lambda t, u, q: save_csv(t, u, 2 * u[0] - q),
    "follows the target of": lambda t, u, q: save_csv(t, u, q[:, SDK]),
    "past its limit": lambda t, u, q: save_csv(t, -u, -q),
    "no column for the angle": lambda t, u, q: save_csv(t, u, q, headings=("{}_cmd", "{}_vel")),
    "its header needs": lambda t, u, q: save_csv(t, u, q, names=list("abcdefghijkl")),
    "--joints FR_hip_joint FR_thigh": lambda t, u, q: save_pt(t, u[:, SDK], q[:, SDK]),
    "--joints FL_hip_joint FR_hip": lambda t, u, q: save_pt(t, u[:, ISAAC], q[:, ISAAC]),
    "it has 3 joints": lambda t, u, q: save_pt(t, u[:, :3], q[:, :3]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_log_in_doubt_gets_a_message_and_nothing_is_written(capsys, message):
    path = MISTAKES[message](*short_log())
    assert message in fit(capsys, f"{path} {GAINS}", 2)
    assert list(Path().iterdir()) == [path]


def test_a_log_cannot_run_code():
    class Intruder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"time": Intruder()}, "log.pt")
    with pytest.raises(InputError, match=r"runs no code|damaged"):
        reading.read_log(Path("log.pt"), go2())
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"headings": ("q_des_{}", "q_{}"), "delimiter": ";", "encoding": "utf-8-sig"},
        {"headings": ("{} goal position [rad]", "{} present position [rad]"), "delimiter": "\t"},
        {"headings": ("cmd.{}", "{}.pos"), "names": [n[:-6] for n in go2().joint_names]},
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(options):
    time, targets, angles = short_log()
    log = reading.read_log(save_csv(time, targets, angles, **options), go2())
    assert log.joints == go2().joint_names
    assert_allclose(np.c_[log.time, log.targets, log.angles], np.c_[time, targets, angles])


def test_an_uneven_log_s_targets_hold_until_the_next():
    time = np.array([0, 0.004, 0.01, 0.015, 0.02])
    log = Log(time, np.c_[[1.0, 2, 3, 4, 5]], np.zeros((5, 1)), ("a",), is_named=True)
    assert_allclose(log.mean_targets(np.array([-0.005, 0, 0.005, 0.01]))[:, 0], [1, 1.2, 2])


def test_a_sweep_starts_and_ends_at_rest_and_stays_clear_of_stops(capsys):
    fit(capsys, "--write-sweep sweep.csv")
    targets = np.loadtxt("sweep.csv", delimiter=",", skiprows=1)[:, 1:]
    assert_allclose(targets[[0, 1, -2, -1]], [go2().default_pose] * 4, atol=1e-4)
    low, high = go2().model.jnt_range[1:].T
    assert ((targets > low + 0.099) & (targets < high - 0.099)).all()
    assert np.ptp(targets, axis=0).min() > 0.3
    assert np.abs(np.diff(targets, axis=0)).max() / DT < 3.5


def describe(top="", motor=""):
    text = description_path("go2").read_text().replace('"go2.xml"', '"footfall:go2"')
    Path("own.toml").write_text(f'{top}\n{text}\n[[motors]]\njoints = ".*_calf_joint"\n{motor}')
    return "own.toml"


@pytest.mark.parametrize("task_name", ["walk", "walk-robust"])
def test_stated_values_are_nominal_and_randomisation_spreads_around_them(monkeypatch, task_name):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    robot = describe("latency_s = 0.012", "friction = 0.3\ndamping = 0.5\nencoder_offset = 0.05")
    task = load_task(task_name, robot=robot)
    with make(task.for_evaluation(), num_envs=2, threads=1) as env:
        seen = env.reset()["actor"]
        model, records = env.scene.model, env.records
        assert (model.dof_frictionloss[8], model.dof_damping[8]) == (0.3, 0.5)
        assert_allclose(records["latency_s"], 0.012)
        assert not records["joint_friction"].any()
        assert not records["delay_steps"].any()
        widths = env.spec.observations["actor"]
        end = sum(list(widths.values())[: list(widths).index("joint_offsets") + 1])
        offsets = records["joint_pos"] - env.scene.default_pose + [0, 0, 0.05] * 4
        assert_allclose(seen[:, end - 12 : end], offsets, atol=1e-6)
        env.step(np.zeros((2, 12)))
        assert_allclose(records["target"][0], env.scene.default_pose - [0, 0, 0.05] * 4, atol=1e-6)
    with make(task, num_envs=200, threads=1) as env:
        env.reset()
        drawn = [(env.records["latency_s"], 0.012)]
        if task_name == "walk-robust":
            drawn += [(0.3 + env.records["joint_friction"][:, 2], 0.3)]
            drawn += [(0.5 + env.records["joint_damping"][:, 2], 0.5)]
            drawn += [(-env.records["joint_bias"][:, 2], 0.05)]
        assert not env.records["delay_steps"].any()
        for values, nominal in drawn:
            assert values.mean() == pytest.approx(nominal, rel=0.1)
            assert 0 <= values.min() < 0.75 * nominal < 1.25 * nominal < values.max()


@pytest.mark.slow
@pytest.mark.extras
def test_a_fitted_robot_trains_and_passes_its_controller_s_check():
    robot = describe("latency_s = 0.008", "friction = 1.0\ndamping = 0.1\nencoder_offset = 0.04")
    assert main(["train", "walk", "--robot", robot, "--run-dir", "run"]) == 0
    assert json.loads(Path("run/summary.json").read_text())["evaluation"]["walks"]
    assert main(["export", "run", "--format", "unitree", "--allow-falls"]) == 0


@pytest.mark.parametrize("words", ["log.csv --output own.toml", "--write-sweep own.toml"])
def test_the_description_is_never_its_own_output(capsys, words):
    write_output(Path("own.toml"), text := description_path("go2").read_bytes())
    fit(capsys, f"--robot own.toml {words}", 2)
    assert Path("own.toml").read_bytes() == text
