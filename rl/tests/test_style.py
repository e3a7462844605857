"""`--style`, on walks that are made here, and whose cycle is so known."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task
from footfall_env_core.clips.clip import Clip
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_env_core.tasks.style import add_style
from footfall_rl.resolve import Request, read_settings
from footfall_rl.runs.folder import RunFolder


@pytest.fixture(scope="module")
def walk():
    scene = anatomy_of("g1").scene

    def build(hz=0.8, speed=0.9, heading=2.0, turn_rate=0.0, left_arm=0.3):
        time = np.arange(240) / 30
        qpos, yaw = np.tile(scene.standing_qpos, (len(time), 1)), heading + turn_rate * time
        qpos[:, :2] = np.cumsum(speed / 30 * np.c_[np.cos(yaw), np.sin(yaw)], axis=0)
        qpos[:, 3], qpos[:, 6] = np.cos(yaw / 2), np.sin(yaw / 2)
        # The right leg is furthest back where its swing begins.
        wave = np.cos(2 * np.pi * hz * time + 1.0)
        swings = {"right_hip": 0.35, "left_hip": -0.35, "right_shoulder": -0.3}
        for name, swing in (swings | {"left_shoulder": left_arm}).items():
            qpos[:, 7 + scene.joint_names.index(f"{name}_pitch_joint")] += swing * wave
        return Clip("walk", "npz", 30.0, scene.joint_names, qpos)

    return build


def saved(folder, **clips):
    folder.mkdir(exist_ok=True)
    for name, clip in clips.items():
        (folder / f"{name}.npz").write_bytes(clip.to_npz())
    return [str(folder)]


def row_of(task, joint):
    parameters = task.rewards["cycle"].parameters
    index = anatomy_of("g1").scene.joint_names.index(joint)
    return parameters["cycle"][list(parameters["joints"]).index(index)]


def test_the_cycle_is_the_commonest_gaits_in_phase_with_the_clock(walk, tmp_path):
    others = {"sprint": walk(1.4, 2.5), "spin": walk(turn_rate=1.0), "back": walk(speed=-0.9)}
    files = saved(tmp_path, a=walk(left_arm=0.1), b=walk(heading=-1.0, left_arm=0.1), **others)
    cycle = add_style(task := load_task("g1-walk-robust"), files)
    assert (cycle.frequency_hz, cycle.speed) == pytest.approx((0.8, 0.9), rel=0.01)
    assert set(cycle.unused) == set(others)
    hurried = 1.17 * 0.8
    assert task.events["clock"].parameters["frequency_hz"] == pytest.approx(hurried, abs=0.005)
    assert task.rewards["foothold"].parameters["reach_s"] == pytest.approx(
        0.25 / hurried, abs=0.005
    )
    assert_allclose(row_of(task, "right_hip_pitch_joint"), [0, 0, 0.35, *[0] * 6], atol=0.01)
    # The lopsided arms are averaged with their mirror image.
    assert_allclose(row_of(task, "left_shoulder_pitch_joint"), [0, 0, 0.2, *[0] * 6], atol=0.01)


@pytest.mark.parametrize(("recorded_hz", "clock_hz"), [(1.0, 1.07), (1.2, 1.2)])
def test_a_robust_clock_takes_its_own_or_a_quicker_clips(walk, tmp_path, recorded_hz, clock_hz):
    add_style(task := load_task("g1-walk-robust"), saved(tmp_path, walk=walk(recorded_hz)))
    assert task.events["clock"].parameters["frequency_hz"] == pytest.approx(clock_hz, abs=0.01)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("g1-walk", {"speed": 0.0}, "there are none in walk"),
        ("g1-walk", {"speed": 2.0}, "go at 2.00 m/s, and the task's commands only to 1.1"),
        ("g1-run", {}, "take 96 steps a minute, so the task's 3.3 m/s would need steps of 2.06"),
        ("g1-getup", {}, "needs a task that follows commands"),
        ("g1-mimic", {}, "needs a task that follows commands"),
    ],
)
def test_what_cannot_be_a_style_is_refused(walk, tmp_path, task, change, message):
    with pytest.raises(InputError, match=message):
        read_settings(Request(task, {"style": saved(tmp_path, walk=walk(**change))}))


def test_the_flags_for_clips_and_the_users_own_settings_apply(walk, tmp_path):
    np.savetxt(
        path := tmp_path / "walk.csv",
        walk().qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]],
        delimiter=",",
    )
    flags = {"style": [str(path)], "env.motion.fps": "33", "env.rewards.cycle.weight": -3}
    config = read_settings(Request(task := load_task("g1-walk"), flags))
    assert config.env.events["clock"].parameters["frequency_hz"] == pytest.approx(0.88, abs=0.005)
    assert config.env.rewards["cycle"].weight == -3
    assert "left_elbow_joint" in config.learner.joints
    assert "cycle" not in task.rewards


def test_the_note_gives_the_cadence_that_will_be_trained(walk, tmp_path):
    flags = {"style": saved(tmp_path, walk=walk())}
    assert "will take 112" in str(read_settings(Request("g1-walk-robust", flags)).notes)
    flags["env.events.clock.frequency_hz"] = "0.5"
    assert "will take 60" in str(read_settings(Request("g1-walk-robust", flags)).notes)


@pytest.mark.parametrize("off", [{"enabled": "false"}, {"weight": "0"}])
def test_a_style_without_its_reward_is_refused(walk, tmp_path, off):
    flags = {f"env.rewards.cycle.{name}": value for name, value in off.items()}
    with pytest.raises(InputError, match="turn off"):
        read_settings(Request("g1-walk", flags | {"style": saved(tmp_path, walk=walk())}))


def test_the_clips_speed_is_held_against_the_limits_that_are_given(walk, tmp_path):
    flags = {"style": saved(tmp_path, walk=walk(1.4, 2.0)), "env.motion.fps": 15}
    with pytest.warns(UserWarning, match="--fps was not used"):
        read_settings(Request("g1-walk", flags | {"env.events.command.limits": "2,0.5,1"}))
    flags = {"style": saved(tmp_path, walk=walk()), "env.events.command.limits": "0.3,0.2,0.5"}
    with pytest.raises(InputError, match=r"commands only to 0\.3"):
        read_settings(Request("g1-walk", flags))


@pytest.mark.slow
def test_a_run_keeps_its_style_without_the_clips(walk, tmp_path, capsys):
    files, run = saved(tmp_path / "clips", walk=walk()), tmp_path / "run"
    quiet = {"runner.evaluate": False}
    footfall_rl.train("g1-walk", style=files, num_envs=4, steps=128, run_dir=run, overrides=quiet)
    shutil.rmtree(files[0])
    assert main(["train", "--resume", str(run), "--steps", "256"]) == 0
    repeat = Request(config_file=run / "config.toml")
    for config in (RunFolder(run).load_config(), read_settings(repeat)):
        assert row_of(config.env, "right_hip_pitch_joint")[2] == pytest.approx(0.35, abs=0.01)
    assert main(["train", "--config", str(run / "config.toml"), "--style", "other.npz"]) == 2
    assert "keeps its style" in capsys.readouterr().err
