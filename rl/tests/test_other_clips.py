"""Held-out clips, and putting a run on clips that are not its own."""

import json

import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task, make
from footfall_env_core.backend import Pausable
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.held_out import without_held_out
from footfall_rl.commands.score_tables import scores_table, side_by_side
from footfall_rl.resolve import Request, read_settings
from footfall_rl.resolve.clip_budget import seconds_to_learn_all
from footfall_rl.runs import evaluation
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.policy import Policy
from footfall_rl.studies.groups import Group

TINY = {"num_envs": 8, "steps": 48, "threads": 1, "algo": "ppo", "mode": "sync"}
SMALL = {"learner.rollout_steps": 6, "learner.actor_hidden": [16], "runner.display": "off"}


def cut(clip, path, start, end):
    path.parent.mkdir(exist_ok=True)
    assert main(["motion", "convert", clip, str(path), "--start", start, "--end", end]) == 0
    return path


def as_csv(npz, path):
    data = np.load(npz)
    table = np.hstack([data["root_pos"], data["root_quat"][:, [1, 2, 3, 0]], data["joint_pos"]])
    np.savetxt(path, table, delimiter=",", fmt="%.4f")
    return path


def names(scores):
    return [clip["name"] for clip in scores["clips"]]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    cut("squat", folder / "down.npz", "0.6", "0.8")
    cut("squat", folder / "up.npz", "2.0", "2.3")
    cut("stepping", folder / "unseen" / "step.npz", "1.0", "1.2")
    return folder


@pytest.fixture(scope="module")
def trained(library, tmp_path_factory):
    task = load_task("g1-mimic")
    task.evaluation.num_envs = 8
    return footfall_rl.train(
        task,
        motion=library,
        held_out=library / "unseen",
        run_dir=tmp_path_factory.mktemp("runs") / "run",
        overrides=SMALL,
        **TINY,
    )


def test_held_out_clips_are_kept_apart_and_scored_apart(trained, capsys):
    scores = trained.summary["evaluation"]
    assert (names(scores), names(scores["held_out"])) == (["down", "up"], ["step"])
    assert scores["held_out"]["joint_error"] != scores["joint_error"]
    stored = [len(list((trained.path / name).iterdir())) for name in ("motions", "held_out")]
    assert stored == [2, 1]
    assert trained.evaluate() == scores
    rows = scores_table([scores]).splitlines()
    assert ("trained" in rows[1], "held out" in rows[2]) == (True, True)
    groups = [Group({"run": name}, []) for name in "ab"]
    assert "held out" in side_by_side([scores | group.cells for group in groups], groups)


@pytest.mark.slow
def test_a_held_out_clip_is_left_out_under_another_name_and_format(library, tmp_path):
    copy = as_csv(library / "unseen" / "step.npz", tmp_path / "copy.csv")
    task = read_settings(Request("g1-mimic")).env
    task.motion.files = (str(library / "down.npz"), str(copy))
    task.motion.held_out = (str(library / "unseen"),)
    task.motion.fps, task.motion.quaternions = 50, "xyzw"
    with pytest.warns(UserWarning, match="step") as warned, make(task, "mujoco", 1) as env:
        assert [clip.name for clip in env.motion.clips] == ["down"]
    assert any("copy (as step)" in str(warning.message) for warning in warned)
    task.motion.files = (str(copy),)
    with pytest.raises(InputError, match="every clip is held out"):
        make(task, "mujoco", 1)


@pytest.mark.slow
@pytest.mark.parametrize("which", ["blended", "whole", "cut"])
def test_a_clip_that_holds_a_held_out_one_or_is_cut_from_it_is_left_out(tmp_path, which):
    bent = cut("squat", tmp_path / "bent.npz", "0.8", "1.6")
    files = {"whole": "squat", "cut": cut("squat", tmp_path / "cut.npz", "1.0", "1.3")}
    files["blended"] = tmp_path / "blended.npz"
    assert main(["motion", "convert", str(bent), str(files["blended"]), "--from-standing"]) == 0
    config = read_settings(Request("g1-track"))
    motion = config.env.motion
    motion.files, motion.held_out = (str(files[which]), "stepping"), (str(bent),)
    with pytest.warns(UserWarning, match=r"left out of training too: \w+ \(as bent\)"):
        assert [clip.name for clip in config.clips(config.env)] == ["stepping"]


def test_held_out_motion_is_found_at_any_offset_and_other_motion_is_kept():
    rng = np.random.default_rng(0)
    ours, other = rng.normal(0, 0.03, (2, 400, 36)).cumsum(axis=1)
    parts = {"same": ours[100:300], "longer": ours, "cut": ours[150:190], "after": ours[300:]}
    clips = [
        Clip(name, "csv", 50, (), qpos + rng.normal(0, 0.002, qpos.shape))
        for name, qpos in (parts | {"other": other[100:300]}).items()
    ]
    with pytest.warns(UserWarning, match=r"too: longer \(as same\), cut \(as same\)"):
        kept = without_held_out(clips, [Clip("same", "csv", 50, (), ours[100:300])])
    assert [clip.name for clip in kept] == ["after", "other"]


def test_an_empty_path_is_not_the_current_folder(trained):
    with pytest.raises(InputError, match="path is empty"):
        trained.evaluate(motion="")


def test_scoring_does_not_warn_of_the_reward_floor(library, recwarn):
    task = read_settings(Request("g1-mimic")).env.for_evaluation()
    task.motion.files, task.reward_floor = (str(library / "up.npz"),), 1e3
    with make(task, "mujoco", 8) as env:
        evaluation.score_episodes(env, Policy(lambda obs: 0 * obs[:, :29], env.spec))
    assert [each for each in recwarn if "reward_floor" in str(each.message)] == []


def test_other_clips_are_read_by_their_own_flags(trained, library, tmp_path, capsys):
    csv = as_csv(library / "unseen" / "step.npz", tmp_path / "new.csv")
    command = ["eval", str(trained.path), "--json", "--motion", str(csv), "--quaternions", "xyzw"]
    assert main(command) == 2
    assert "Set it with --fps" in capsys.readouterr().err
    assert main([*command, "--fps", "50"]) == 0
    (scores,) = json.loads(capsys.readouterr().out)
    assert (names(scores), "held_out" in scores) == (["new"], False)
    unseen = trained.summary["evaluation"]["held_out"]
    assert scores["joint_error"] == pytest.approx(unseen["joint_error"], rel=0.01)
    assert trained.evaluate(motion=csv, fps=50, quaternions="xyzw") == scores


@pytest.mark.parametrize("command", ["eval", "play", "export"])
def test_flags_for_clips_that_cannot_apply_are_refused(trained, capsys, command):
    assert main([command, str(trained.path), "--fps", "30"]) == 2
    assert "--fps is for the clips of --motion" in capsys.readouterr().err
    assert main([command, "go2-walk", "--motion", "squat"]) == 2
    assert "tracks no motion" in capsys.readouterr().err


def test_joint_error_and_drift_are_the_distances_from_the_clip(library, monkeypatch):
    task = read_settings(Request("g1-mimic")).env.for_evaluation()
    task.motion.files = (str(library / "down.npz"), str(library / "up.npz"))
    with make(task, "mujoco", 4) as env:

        def place_beside_the_clip(_):
            frames, first = env.records["frame"], env.motion.reference.first_frames[1]
            qpos = env.motion.reference.qpos[frames].copy()
            qpos[:, :2] += np.where(frames < first, 1, 2)[:, None] * (0.3, -0.4)
            qpos[:, 7:9] += (0.2, -0.09)
            env.backend.reset(np.arange(4), qpos, np.zeros((4, 35)))

        monkeypatch.setattr(env.backend, "step", place_beside_the_clip)
        scores = evaluation.score_episodes(env, Policy(lambda obs: 0 * obs[:, :29], env.spec))
    assert [clip["world_drift"] for clip in scores["clips"]] == pytest.approx([0.5, 1.0])
    assert 0.5 < scores["world_drift"] < 1.0
    assert scores["joint_error"] == pytest.approx(0.01)


def test_pausing_the_envs_that_are_done_changes_no_score(trained, monkeypatch):
    from footfall_env_backends.engines.mujoco import MujocoBackend

    paused, pause = [], MujocoBackend.pause
    assert issubclass(MujocoBackend, Pausable)
    monkeypatch.setattr(MujocoBackend, "pause", lambda *a: paused.append(a[1].sum()) or pause(*a))
    scores = trained.evaluate()
    assert max(paused) > 0
    monkeypatch.setattr(MujocoBackend, "pause", lambda *_: None)
    assert trained.evaluate() == scores


def test_the_table_of_a_library_shows_its_worst_clips():
    clips = [{"name": f"c{i}", "fall_rate": i % 2, "coverage": 1 - i % 2 / i} for i in range(1, 41)]
    text = scores_table([{"backend": "mujoco", "clips": clips}])
    assert [line.split()[1] for line in text.splitlines()[4:7]] == ["c1", "c3", "c5"]
    assert ("c25" in text, "no robot fell in 20 of 40 clips" in text) == (False, True)


@pytest.mark.parametrize(("count", "seconds"), [(1, 10), (6, 60), (24, 120), (600, 600)])
def test_a_budget_grows_as_the_root_of_a_librarys_length(count, seconds):
    qpos = np.zeros((501, 8))
    qpos[::2, 7] = 0.1
    clips = [Clip("lively", "csv", 50, ("knee",), qpos)] * count
    assert seconds_to_learn_all(clips) == pytest.approx(seconds)


@pytest.mark.slow
def test_the_included_policy_follows_clips_that_it_never_saw_and_can_be_tuned(tmp_path, recwarn):
    included = INCLUDED / "g1-mimic-any"
    assert sum(file.stat().st_size for file in included.rglob("*")) < 3e6
    clip = cut("stepping", tmp_path / "step.npz", "0", "3")
    scores = footfall_rl.Run(included).evaluate(motion=clip)
    assert scores["completion_rate"] == 1
    assert scores["body_position_error"] < 0.02
    assert scores["foot_lift"] > 0.6 * scores["clip_foot_lift"]
    tuned = footfall_rl.train(
        "g1-mimic-any", init="g1-mimic-any", motion=clip, steps=8192, run_dir=tmp_path / "run"
    )
    assert tuned.summary["evaluation"]["completion_rate"] == 1
    assert [each for each in recwarn if "critic" in str(each.message)] == []
