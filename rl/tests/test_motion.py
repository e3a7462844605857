import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.loading import load_clips
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.term import Termination
from footfall_rl.commands.score_tables import scores_table
from footfall_rl.resolve import Request, read_settings
from footfall_rl.resolve.clip_budget import seconds_to_learn
from footfall_rl.runs.evaluation import score_policy
from footfall_rl.runs.folder import RunFolder

SETTLED = ("--fps", "30", "--quaternions", "xyzw")  # what the `csv` clip leaves in doubt


def after(env, steps: int) -> bool:
    return env.step >= steps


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
    flags = ["--fps", "60", "--quaternions", "xyzw", "--json"]
    assert main(["motion", "inspect", str(csv), *flags]) == 0
    facts = {"format": "csv", "fps": 60, "frames": 7, "duration_s": 0.1, "warnings": []}
    facts |= {"reference": "as recorded", "changes": []}
    assert json.loads(capsys.readouterr().out) == facts
    assert main(["motion", "inspect", str(csv)]) == 0
    assert "30 fps was assumed" in capsys.readouterr().out
    convert = ["motion", "convert", str(csv), str(tmp_path / "out.npz"), *SETTLED]
    assert (main(convert), main(convert)) == (0, 0)
    data = np.load(tmp_path / "out.npz")
    assert (data["fps"], data["joint_pos"].shape, data["joint_names"][3]) == (
        50,
        (11, 29),
        "left_knee_joint",
    )
    np.testing.assert_allclose(data["root_quat"][0], (1, 0, 0, 0))
    assert main(["motion", "convert", str(tmp_path / "out.npz"), str(tmp_path / "out.npz")]) == 2
    assert "is the clip that is read" in capsys.readouterr().err
    (tmp_path / "out.npz").write_text("mine")
    assert main(convert) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize(("given", "asked"), [(SETTLED[2:], "--fps"), (SETTLED[:2], "--quat")])
def test_a_clip_in_doubt_is_neither_converted_nor_trained_on(csv, run, capsys, given, asked):
    # It stands still, so that either order of quaternions only turns it round.
    np.savetxt(csv, np.loadtxt(csv, delimiter=",")[[0] * 7], delimiter=",")
    output = csv.with_name("out.npz")
    assert main(["motion", "convert", str(csv), str(output), *given]) == 2
    assert f"Set it with {asked}" in capsys.readouterr().err
    assert run.train("--motion", csv, *given, task="g1-track") == 2
    assert f"Set it with {asked}" in capsys.readouterr().err
    assert (output.exists(), run.folder.exists()) == (False, False)


def test_a_clip_far_from_standing_is_blended_with_that(tmp_path):
    bent, blended = tmp_path / "bent.npz", tmp_path / "blended.npz"
    assert main(["motion", "convert", "squat", str(bent), "--start", "1.4", "--end", "1.6"]) == 0
    assert main(["motion", "convert", str(bent), str(blended), "--from-standing"]) == 0
    poser = Poser(scene := build_scene(load_robot("g1"), Physics()))
    short, whole = load_clips([str(bent), str(blended)], poser, ClipOptions())
    np.testing.assert_allclose(whole.qpos[[0, -1], 2:], [scene.standing_qpos[2:]] * 2, atol=1e-5)
    assert (whole.qpos == short.qpos[0]).all(axis=1).any()
    assert np.abs(whole.qvel()[:, 6:]).max() < 1.7
    heights, bodies = poser.derive(["foot_height", "body_pos_w"], whole.qpos)
    assert np.abs(heights).max() < 0.002
    assert np.ptp(bodies[:, poser.robot[0]["foot_body"]], axis=0).max() < 0.005


def test_a_run_evaluates_and_resumes_after_its_clips_have_gone(
    csv, new_run, capsys, assert_equal_states
):
    straight, stopped = new_run(), new_run()
    flags = ("--motion", csv, *SETTLED, "--ground", "--schedule-steps", 160)
    assert straight.train("--steps", 160, *flags, task="g1-track") == 0
    assert stopped.train("--steps", 80, *flags, task="g1-track") == 0
    csv.unlink()
    assert stopped.resume("--steps", 160) == 0
    assert_equal_states(straight.checkpoint["learner"], stopped.checkpoint["learner"])
    capsys.readouterr()
    assert main(["eval", str(stopped.folder), "--json"]) == 0
    (scores,) = json.loads(capsys.readouterr().out)
    assert (scores["completion_rate"], scores["fall_rate"]) == (1, 0)
    assert 0 < scores["body_position_error"] < 0.05


def test_a_run_trims_and_turns_its_clip_once(csv, new_run):
    def clip_of(run):
        motion = RunFolder(run.folder).load_config().env.motion
        poser = Poser(build_scene(load_robot("g1"), Physics()))
        return load_clips(motion.files, poser, motion)[0].qpos

    table = np.loadtxt(csv, delimiter=",")
    table[:, 0] = np.arange(7) / 1000
    np.savetxt(csv, table * np.r_[[100] * 3, [1] * 33], delimiter=",")
    first, again = new_run(), new_run()
    flags = ("--motion", csv, "--fps", 50, "--units", "cm", "--start", 0.04, "--end", 0.1)
    flags += SETTLED[2:]
    assert first.train("--steps", 48, *flags, task="g1-track") == 0
    np.testing.assert_allclose(clip_of(first)[:, :3], table[2:6, :3])
    config = str(first.folder / "config.toml")
    assert main(["train", "--config", config, "--start", "0", "--run-dir", str(again.folder)]) == 0
    np.testing.assert_allclose(clip_of(again)[:, :3], table[:6, :3])


def test_a_clip_of_another_robot_is_converted_with_its_names(tmp_path, capsys):
    scene = build_scene(load_robot("go2"), Physics())
    row = scene.standing_qpos[[0, 1, 2, 4, 5, 6, 3, *range(7, 19)]]
    np.savetxt(source := tmp_path / "dog.csv", np.tile(row, (9, 1)), delimiter=",")
    words = ["motion", "convert", str(source), str(tmp_path / "dog.npz"), "--fps", "50"]
    assert main(words) == 2
    assert "--robot" in capsys.readouterr().err
    assert main([*words, "--robot", "go2", "--end", "0.1", *SETTLED[2:]]) == 0
    data = np.load(tmp_path / "dog.npz")
    assert tuple(data["joint_names"]) == scene.joint_names
    np.testing.assert_allclose(data["joint_pos"], np.tile(row[7:], (6, 1)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("inspect squat --up x", "up cannot be 'x'"),
        ("inspect steping", "built-in clip 'stepping'"),
        ("inspect squat --up y", "leave out --up"),
        ("inspect squat --start -1", "start cannot be"),
        ("inspect squat --start 7", "lasts 6.00 s"),
        ("inspect squat --video a.mp4", "--video is for preview"),
        ("inspect squat --robot go2", "built-in clips are for two legs"),
        ("preview squat --video a.avi", "ends in .mp4 or .gif"),
        ("inspect squat --camera side", "--camera is for preview"),
    ],
)
def test_bad_flags_for_a_clip(words, message, capsys):
    assert main(["motion", *words.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.extras
def test_a_preview_is_recorded_in_real_time(tmp_path):
    import imageio_ffmpeg

    words = ["motion", "preview", "squat", "--start", "1", "--end", "1.4"]
    command = [Path(sys.executable).with_name("footfall"), *words, "--video", tmp_path / "a.mp4"]
    subprocess.run(command, check=True)
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    assert (header["fps"], len(frames)) == (25, 11)
    first, last = (np.frombuffer(frames[i], np.uint8).astype(int) for i in (0, -1))
    assert (np.abs(last - first) > 30).sum() > 1500


@pytest.mark.extras
def test_a_preview_loops_and_can_be_paused_at_any_time(monkeypatch):
    from footfall_rl.playback.clip_viewer import ClipViewer

    heights = []

    def run(viewer):
        for paused, time in ((False, 5.98), (False, None), (True, 1.8), (True, None)):
            viewer.paused.value = paused
            viewer.time.value = time or viewer.time.value
            viewer.advance()
            heights.append((viewer.time.value, viewer._robot[0].position[2]))

    monkeypatch.setattr(ClipViewer, "run", run)
    assert main(["motion", "preview", "squat"]) == 0
    expected = [(6, 0.757), (0, 0.757), (1.8, 0.577), (1.8, 0.577)]
    np.testing.assert_allclose(heights, expected, atol=0.01)


@pytest.mark.filterwarnings("ignore:12 clips")
@pytest.mark.parametrize("num_envs", [4, 13])
def test_every_clip_is_scored(num_envs, tmp_path):
    whole = tmp_path / "whole.npz"
    assert main(["motion", "convert", "squat", str(whole), "--end", "0.1"]) == 0
    config = read_settings(
        Request(flags={"task": "g1-track", "env.motion.files": [str(whole)] * 12})
    )
    config.env.evaluation.num_envs = num_envs
    scores = score_policy(config, "mujoco", lambda spec: lambda obs: 0 * obs[:, :29])
    assert [clip["coverage"] for clip in scores["clips"]] == [1] * 12


@pytest.mark.parametrize("task", ["g1-track", "g1-mimic"])
def test_tracking_is_scored_by_the_same_rules_whatever_it_trained_with(task):
    flags = {"env.terrain.friction": 0.05, "env.physics.collisions": "feet"}
    scored = read_settings(Request(flags={"task": task, **flags})).env.for_evaluation()
    assert (scored.terrain.friction, scored.physics.collisions) == (1, "all")


def test_tracking_on_rough_ground_is_refused(run, capsys):
    assert run.train("--env.terrain.kinds", "noise", task="g1-track") == 2
    assert "clips are recorded on flat ground" in capsys.readouterr().err


def test_every_algorithm_trains_on_tracking(algo, run):
    assert run.train("--steps", 64, algo=algo, task="g1-track") == 0
    assert run.summary["updates"] > 0
    assert [path.name for path in sorted(run.folder.glob("motions/*"))] == [
        "00000-squat.npz",
        "00001-stepping.npz",
    ]


@pytest.mark.parametrize(
    ("joint_speed", "flags", "steps"),
    [
        (0.9, (), 240),
        (0.3, (), 120),  # half a walk's pace
        (0.9, ("--steps", 64), 64),
        (0.9, ("--minutes", 1e-4), None),
        (0.9, ("--mode", "async"), 240),
    ],
)
def test_a_recipes_budget_grows_with_the_clips_unless_one_is_given(
    run, tmp_path, capsys, joint_speed, flags, steps
):
    assert main(["motion", "convert", "squat", str(tmp_path / "clip.npz")]) == 0
    clip = dict(np.load(tmp_path / "clip.npz"))
    # For the squat's 6 s, every joint zigzags at this speed.
    zigzag = np.arange(len(clip["joint_pos"]))[:, None] % 2 * joint_speed / clip["fps"]
    np.savez(tmp_path / "clip.npz", **clip | {"joint_pos": clip["joint_pos"][0] + zigzag})
    (tmp_path / "short.py").write_text(
        "from footfall_env_core import load_task\n\n"
        "def task():\n"
        "    task = load_task('g1-mimic')\n"
        "    task.motion.repair = False\n"
        "    task.training['cpu.ppo'] |= {'steps': 96, 'steps_per_clip_s': 40}\n"
        "    return task\n"
    )
    flags = ("--motion", tmp_path / "clip.npz", *flags)
    assert run.train(*flags, task=f"{tmp_path}/short.py:task") == 0
    assert run.summary["horizon"] == (steps or 240)
    assert (f"schedule is {steps or 240} steps" in capsys.readouterr().out) == (steps != 64)
    assert steps in (None, run.summary["env_steps"])
    assert RunFolder(run.folder).load_config().steps == steps


@pytest.mark.parametrize(("climb", "seconds"), [(0.9, 0), (1.1, 6), (-1.1, 6)])
def test_a_leap_adds_to_a_clips_budget(climb, seconds):
    qpos = np.zeros((51, 8))
    qpos[:, 2] = climb * np.arange(51).clip(max=25) / 50  # for half a second
    assert seconds_to_learn(Clip("leap", "csv", 50, ("knee",), qpos)) == pytest.approx(seconds)


def test_a_robot_that_does_nothing_completes_no_clip():
    config = read_settings(Request("g1-mimic"))
    config.env.evaluation.num_envs = 8
    scores = score_policy(config, "mujoco", lambda spec: lambda obs: 0 * obs[:, :29])
    assert (scores["completion_rate"], scores["fall_rate"]) == (0, 1)


def test_the_task_chooses_its_defaults_and_flags_win():
    assert read_settings(Request(flags={"task": "g1-track", "preset": "gpu"})).algo == "flash_sac"
    tuned = read_settings(
        Request(flags={"task": "g1-track", "algo": "fast_sac", "learner.tau": 0.5, "preset": "gpu"})
    ).learner
    assert (tuned.atoms, tuned.tau) == (501, 0.5)


def test_motion_is_refused_for_a_task_without_one(run, capsys):
    assert run.train("--motion", "squat") == 2
    assert "go2-walk tracks no motion" in capsys.readouterr().err


@pytest.fixture
def floating(csv):
    """The same clip, 4 cm above the ground."""
    table = np.loadtxt(csv, delimiter=",")
    table[:, 2] += 0.04
    np.savetxt(csv, table, delimiter=",")
    return csv


def test_convert_repairs_once_and_keeps_the_recording(floating, tmp_path, capsys):
    def convert(source, name, *flags):
        capsys.readouterr()
        assert main(["motion", "convert", str(source), str(tmp_path / name), *flags]) == 0
        return np.load(tmp_path / name)["root_pos"], capsys.readouterr().out

    recorded, _ = convert(floating, "plain.npz", *SETTLED)
    repaired, out = convert(floating, "once.npz", "--repair", *SETTLED)
    np.testing.assert_allclose((recorded - repaired)[:, 2], 0.04, atol=0.001)
    assert "Repaired:\n  moved the root's height by -4.0 to -4.0 cm" in out
    assert "feet float" not in out
    again, out = convert(tmp_path / "once.npz", "twice.npz", "--repair")
    np.testing.assert_array_equal(again, repaired)
    assert "Repaired before" in out
    recovered, _ = convert(tmp_path / "twice.npz", "back.npz", "--as-recorded")
    np.testing.assert_array_equal(recovered, recorded)
    assert "needs no repair" in convert("squat", "squat.npz", "--repair")[1]


def test_a_run_repairs_its_clip_once(floating, new_run, capsys):
    first, repeated = new_run(), new_run()
    flags = ("--motion", floating, "--env.motion.repair", "true", "--runner.evaluate", "true")
    assert first.train("--steps", 48, *flags, *SETTLED, task="g1-track") == 0
    assert "my clip: repaired:" in capsys.readouterr().out
    recorded = np.loadtxt(floating, delimiter=",")
    floating.unlink()
    assert first.resume("--steps", 96) == 0
    config = str(first.folder / "config.toml")
    assert main(["train", "--config", config, "--run-dir", str(repeated.folder)]) == 0
    assert "repaired:" not in capsys.readouterr().out
    stored, copy = (np.load(run.folder / "motions/00000-my clip.npz") for run in (first, repeated))
    for key in stored:
        np.testing.assert_array_equal(copy[key], stored[key])
    np.testing.assert_array_equal(stored["recorded_qpos"][:, :3], recorded[:, :3])
    scores = footfall_rl.Run(first.folder).evaluate()
    assert scores == first.summary["evaluation"]
    assert (scores["reference"], scores["coverage"]) == ("repaired", 1)
    assert scores["clips"][0]["name"] == "my clip"
    assert scores["clip_foot_lift"] < 0.001


@pytest.mark.filterwarnings("ignore:my clip")
def test_scores_say_how_far_each_clip_was_followed(floating):
    values = {"env.motion.files": [str(floating), "stepping"], "env.motion.repair": True}
    values |= {"env.motion.fps": 30, "env.motion.quaternions": "xyzw"}
    config = read_settings(Request(flags={"task": "g1-track", **values}))
    rules = config.env.evaluation
    rules.num_envs, rules.terminations = 16, {"late": Termination(after, steps=60)}
    scores = score_policy(config, "mujoco", lambda spec: lambda obs: 0 * obs[:, :29])
    short, long = scores["clips"]
    assert (short["reference"], short["fall_rate"], short["coverage"]) == ("repaired", 0, 1)
    assert (long["reference"], long["fall_rate"]) == ("as recorded", 1)
    assert long["coverage"] == pytest.approx(59 / 360)
    assert scores["coverage"] == pytest.approx((short["envs"] + long["envs"] * 59 / 360) / 16)
    times = dict.fromkeys(("first_s", "median_s", "last_s"), 1.2)
    assert scores["failures"] == {"late": {"share": long["envs"] / 16, **times}}
    assert scores["reference"] == "partly repaired"
    # The stepping clip lifts one foot by 0.1 sin² for 24 of those 60 frames.
    frames = 10 * short["envs"] + 60 * long["envs"]
    assert scores["clip_foot_lift"] == pytest.approx(0.05 * 24 * long["envs"] / frames, abs=5e-4)
    summary, failures, clips = (part.split("\n") for part in scores_table([scores]).split("\n\n"))
    columns = "foot_lift clip_foot_lift joint_error world_drift coverage reference"
    assert summary[0].split()[-6:] == columns.split()
    assert failures[1].split()[2::2] == ["late", "1.200", "1.200"]
    assert [row.split()[2] for row in clips] == ["name", "my", "stepping"]


@pytest.fixture
def bvh(tmp_path):
    """A person who raises the left arm sideways. One joint's name would clear a terminal."""

    def limb(names, offsets):
        joints = [
            f"JOINT {name} {{ OFFSET {offset}\nCHANNELS 1 Zrotation\n"
            for name, offset in zip(names.split(), offsets, strict=True)
        ]
        return "".join(joints) + "End Site { OFFSET 0 -5 12 } } } }\n"

    text = "HIERARCHY\nROOT Hips { OFFSET 0 90 0\nCHANNELS 0\n"
    for side, x in (("Left", 1), ("Right", -1)):
        text += limb(f"{side}Hip {side}Knee {side}\x1b[2J", [f"{9 * x} 0 0", "0 -42 4", "0 -42 -4"])
    text += "JOINT Chest { OFFSET 0 45 0\n"
    for side, x in (("Left", 1), ("Right", -1)):
        text += limb(f"{side}Arm {side}Elbow {side}Hand", [f"{18 * x} 0 0", "0 -29 0", "0 -22 9"])
    rows = [f"0 0 0 0 0 0 {15 + 4 * frame} 0 0 -15 0 0\n" for frame in range(16)]
    text += f"}} }}\nMOTION\nFrames: 16\nFrame Time: 0.04\n{''.join(rows)}"
    (tmp_path / "wave.bvh").write_text(text)
    return tmp_path / "wave.bvh"


def test_a_bvh_is_converted_with_a_report(bvh, tmp_path, capsys):
    assert main(["motion", "convert", str(bvh), str(tmp_path / "wave.npz")]) == 0
    report = capsys.readouterr().out
    assert "left arm   LeftArm, LeftElbow, LeftHand" in report
    assert "standing feet slide at 0.0 cm/s" in report
    assert "\x1b" not in report
    clip = np.load(tmp_path / "wave.npz")
    roll = clip["joint_pos"][:, list(clip["joint_names"]).index("left_shoulder_roll_joint")]
    assert roll[-1] - roll[0] == pytest.approx(np.radians(60), abs=0.15)
    assert main(["motion", "inspect", str(bvh), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["format"], facts["skeleton"]["up"]) == ("bvh", "y")
    assert 0 < facts["fit"]["bone_angle_deg"] < 5


@pytest.mark.slow
def test_a_run_needs_neither_its_bvh_nor_its_map(bvh, tmp_path, capsys):
    bvh.write_text(bvh.read_text().replace("LeftArm", "rArm").replace("RightArm", "lArm"))
    assert main(["motion", "inspect", str(bvh)]) == 2
    message = capsys.readouterr().err
    assert "\x1b" not in message
    (skeleton := tmp_path / "map.toml").write_text(message.partition("\n\n")[2])
    run = tmp_path / "run"
    flags = "--num-envs 2 --steps 48 --threads 1 --algo ppo --runner.evaluate false"
    words = ["train", "g1-mimic", "--motion", str(bvh), "--skeleton", str(skeleton)]
    assert main([*words, "--run-dir", str(run), *flags.split()]) == 0
    bvh.unlink()
    skeleton.unlink()
    assert main(["eval", str(run), "--threads", "1"]) == 0


@pytest.mark.extras
def test_a_preview_shows_the_person_beside_the_robot(bvh, tmp_path, monkeypatch):
    import imageio_ffmpeg

    from footfall_rl.playback.clip_viewer import ClipViewer

    words = ["motion", "preview", str(bvh)]
    video = ["--video", tmp_path / "a.mp4", "--camera", "front", "--size", "320x240"]
    subprocess.run([Path(sys.executable).with_name("footfall"), *words, *video], check=True)
    _, frame, *_ = imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    red, _, blue = np.frombuffer(frame, np.uint8).reshape(240, 320, 3).astype(int).T
    columns, _ = np.nonzero(red - blue > 100)
    assert len(columns) > 300
    assert columns.min() > 160

    hands = []

    def run(viewer):
        for viewer.time.value in (0.0, 0.5):
            viewer.advance()
            hands.append(viewer.bones.points[8, 1, 2])

    monkeypatch.setattr(ClipViewer, "run", run)
    assert main(words) == 0
    assert hands[1] > hands[0] + 0.1
