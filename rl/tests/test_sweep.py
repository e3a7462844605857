"""Sweeps, with real worker processes."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task
from footfall_env_core.term import Reward
from footfall_rl.resolve import Request
from footfall_rl.runs.checkpoints import load_newest
from footfall_rl.runs.included import INCLUDED
from footfall_rl.studies.grid import plan
from footfall_rl.studies.manifest import read_members, write_members

TASK = """
from footfall_env_core import load_task
from footfall_env_core.term import Reward

def picky(env, index=0):
    return env.lin_vel_b[index]

def short():
    task = load_task("go2-walk")
    task.episode_s = 0.2
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 1.2
    task.rewards["picky"] = Reward(picky, 0.1)
    return task
"""
SMALL = (
    "task.py:short --algo ppo --num-envs 8 --learner.rollout-steps 6 --learner.actor-hidden 16 "
    "--learner.critic-hidden 16"
)
GRID = f"{SMALL} --steps 96 --seed 0 1 --env.rewards.picky.index 0 -1 7"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("task.py").write_text(TASK)


def command(flags):
    return [Path(sys.executable).with_name("footfall"), "sweep", *flags.split()]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    home = tmp_path_factory.mktemp("swept")
    (home / "task.py").write_text(TASK)
    done = subprocess.run(
        command(f"{GRID} --output study"), cwd=home, capture_output=True, text=True
    )
    return home / "study", done


@pytest.fixture
def study(swept, here):
    """A copy of that sweep."""
    return Path(shutil.copytree(swept[0], "study"))


def weights(run):
    return load_newest(Path(run, "checkpoints"))[1]["learner"]


def cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


@pytest.mark.slow
def test_it_outlives_failed_runs_and_ends_with_a_row_for_each_group(swept):
    folder, done = swept
    assert done.returncode == 1, done.stderr
    results = footfall_rl.Sweep(folder).results
    returns = [r["evaluation"]["mean_return"] for r in results if r["group"] == "picky.index -1"]
    spread = f"{statistics.fmean(returns):.3f} ± {statistics.stdev(returns):.3f}"
    rows = [row[:3] for row in cells(done.stdout)]
    assert ["picky.index", "seeds", "mean_return"] in rows
    assert ["-1", "2", spread] in rows
    assert ["7", "0 of 2", "n/a"] in rows
    assert re.search(r"picky.index=7,seed=1 failed: .*out of bounds", done.stdout)
    assert "out of bounds" in (folder / "picky.index=7,seed=1.log").read_text()


@pytest.mark.slow
def test_a_later_run_of_a_worker_is_what_train_gives(study, assert_equal_states):
    flags = f"{SMALL} --steps 96 --seed 1 --env.rewards.picky.index -1 --threads 1 --run-dir alone"
    assert main(["train", *flags.split()]) == 0
    assert_equal_states(weights("alone"), weights(study / "picky.index=-1,seed=1"))


@pytest.mark.slow
def test_what_is_done_is_not_trained_again(study, capsys):
    before = {path: path.stat().st_mtime_ns for path in study.rglob("*")}
    assert main(["sweep", *GRID.removesuffix(" 7").split(), "--output", "study", "--json"]) == 0
    statuses = [result["status"] for result in json.loads(capsys.readouterr().out)]
    assert statuses.count("completed") == 4
    assert {path: path.stat().st_mtime_ns for path in study.rglob("*")} == before


@pytest.mark.slow
def test_more_seeds_of_an_edited_task_are_refused(study, capsys):
    Path("task.py").write_text(TASK.replace("return env", "return -env"))
    assert main(["sweep", *GRID.replace("0 1", "2").split(), "--output", "study"]) == 2
    assert "has changed since the sweep began" in capsys.readouterr().err


@pytest.mark.slow
def test_resuming_refuses_an_edited_task_before_it_goes_on_with_a_run_that_has_begun(study, capsys):
    write_members(study, [run for run in read_members(study) if "index=0" in run.name])
    summary = study / "picky.index=0,seed=0/summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"status": "interrupted"}))
    shutil.rmtree(study / "picky.index=0,seed=1")
    Path("task.py").write_text(TASK.replace("return env", "return -env"))
    assert main(["sweep", "--resume", "study"]) == 2
    assert "picky.index=0,seed=1 has changed" in capsys.readouterr().err


@pytest.mark.slow
def test_a_forgotten_flag_is_named_when_runs_are_added(study):
    with pytest.warns(UserWarning, match="were given .*steps and these are not"):
        plan(Request("task.py:short"), {"seed": [2]}, read_members(study), study)


@pytest.mark.slow
def test_a_command_for_one_run_says_that_it_got_a_sweep(study, capsys):
    assert main(["train", "--resume", "study"]) == 2
    assert "study is a sweep" in capsys.readouterr().err


@pytest.mark.slow
def test_eval_takes_a_sweep_for_its_completed_runs(study, capsys):
    assert main(["eval", "study"]) == 0
    out, err = capsys.readouterr()
    assert [row[:4] for row in cells(out)[1:]] == [["mujoco", "flat", i, "2"] for i in ("0", "-1")]
    assert "leaving out what is not completed" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("go2-walk --seed 0 0", "in the grid twice"),
        ("go2-walk --env.rewards.gait.weight 1 1.0", "in the grid twice"),
        ("go2-walk --seed 0 -1", "seed cannot be"),
        ("go2-walk --env.rewards.gait.weight 1 much", "cannot be 'much'"),
        ("go2-walk --env.rewards.gait.wieght 1 2", "Did you mean"),
        ("go2-walk --env.episode-s --seed 1", "--env.episode-s needs a value"),
        ("go2-walk --algo ppo apg --learner.epochs 1 2", "it belongs to"),
        ("go2-walk --jobs 0", "jobs must be"),
        ("go2-walk --output task.py", "is in use"),
        ("go2-walk --output .", "is in use"),
        ("--seed 0 1", "name a task"),
        ("--resume nowhere", "does not exist"),
        ("go2-walk --resume study", "give the whole grid again"),
        (f"go2-walk --seed {' '.join(map(str, range(1001)))}", "the limit is 1,000"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_refused_before_anything_is_written(here, flags, message, capsys):
    assert main(["sweep", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["task.py"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "Upgrade Footfall"),
        ('"runs"', '"walks"', "is damaged"),
        ('"name": "', '"name": "../', "a folder of its own"),
        ("{", "", "is damaged"),
    ],
)
def test_a_spoilt_manifest_is_refused(here, old, new, message, capsys):
    Path("study").mkdir()
    (planned,) = plan(Request("go2-walk"), {}, [], Path("study"))
    write_members(Path("study"), [planned.member])
    manifest = Path("study/sweep.json")
    manifest.write_text(manifest.read_text().replace(old, new))
    assert main(["sweep", "--resume", "study"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "file", "flag"),
    [
        ({"env.motion.files": ["clips/a.npz"]}, "clips/a.npz", "--motion"),
        ({"env.motion.files": ["clips"]}, "clips/new.npz", "--motion"),
        ({"env.motion.held_out": ["clips"]}, "clips/a.npz", "--held-out"),
        (
            {"init": "earlier", "allow_mismatch": True},
            "earlier/checkpoints/step_999999999999.pt",
            "--init",
        ),
    ],
)
def test_more_seeds_are_refused_once_a_clip_or_a_policy_has_changed(here, flags, file, flag):
    shutil.copytree(INCLUDED / "go2-walk", "earlier")
    Path("clips").mkdir()
    assert main(["motion", "convert", "stepping", "clips/a.npz"]) == 0
    request = Request("go2-walk" if "init" in flags else "g1-mimic", flags, trust=True)
    stored = [plan(request, {"seed": [0]}, [], Path("study"))[0].member]
    assert plan(request, {"seed": [1]}, stored, Path("study"))[0].member.name == "seed=1"
    Path(file).write_bytes(b"something else")
    with pytest.raises(InputError, match=f"what {flag} gives study.seed=0 has changed"):
        plan(request, {"seed": [1]}, stored, Path("study"))


def test_another_spelling_of_a_path_adds_no_group(here):
    def members(clips, stored):
        request = Request("g1-mimic", {"env.motion.files": [clips]})
        return [run.member for run in plan(request, {"seed": [0]}, stored, Path("study"))]

    Path("clips").mkdir()
    assert main(["motion", "convert", "stepping", "clips/a.npz"]) == 0
    stored = members("clips", [])
    assert members(f"{Path('clips').absolute()}/", stored) == stored
    assert members("clips/a.npz", stored)[0].name != stored[0].name


@contextmanager
def under_way(flags, run):
    """A sweep whose run of this name has begun to train."""
    process = psutil.Popen(
        command(flags), stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        log, deadline = Path("study", f"{run}.log"), time.monotonic() + 120
        while not (log.exists() and "steps/s" in log.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


LONG = f"{SMALL} --steps 9600 --seed 0 1 --jobs 1 --threads 1 --runner.log-interval-s 0.01"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ctrl-c", "sigterm", "kill"])
def test_a_stopped_sweep_resumes_to_the_same_weights(here, how, assert_equal_states, capsys):
    with under_way(f"{LONG} --output study", "seed=0") as process:
        workers = process.children()
        assert main(["sweep", "--resume", "study"]) == 2
        assert "another sweep is using" in capsys.readouterr().err
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.send_signal(signal.SIGTERM if how == "sigterm" else signal.SIGKILL)
        output, _ = process.communicate(timeout=60)
        assert how == "kill" or (process.returncode == 130 and "sweep --resume study" in output)
        _, alive = psutil.wait_procs(workers, timeout=10)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    first, second = footfall_rl.Sweep("study").results
    assert (first["status"], second["status"]) == ("interrupted", "waiting")
    assert how == "kill" or 0 < first["env_steps"] < 9600
    assert len(footfall_rl.sweep(resume="study").runs) == 2
    assert main(["train", *f"{SMALL} --steps 9600 --threads 1 --run-dir alone".split()]) == 0
    assert_equal_states(weights("alone"), weights("study/seed=0"))


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_run(here):
    with under_way(f"{LONG} --output study", "seed=0") as process:
        process.children()[0].kill()
        output, _ = process.communicate(timeout=120)
    assert "seed=0 failed: its process was killed by SIGKILL" in output
    assert [run.path.name for run in footfall_rl.Sweep("study").runs] == ["seed=1"]


@pytest.mark.slow
def test_a_task_that_is_edited_meanwhile_does_not_reach_the_later_runs(here):
    with under_way(f"{LONG} --output study", "seed=0") as process:
        Path("task.py").write_text(TASK.replace("return env", "return -env"))
        output, _ = process.communicate(timeout=120)
    assert re.search("seed=1 failed: .* has changed since the sweep began", output)
    assert [run.path.name for run in footfall_rl.Sweep("study").runs] == ["seed=0"]


@pytest.mark.slow
def test_python_sweeps_a_task_object_and_adds_to_it(here):
    def sweep(seeds, sign=1.0):
        task = load_task("go2-walk")
        task.evaluation.num_envs, task.evaluation.duration_s = 4, 1.2
        task.rewards["mine"] = Reward(lambda env: sign * env.base_height, 1.0)
        grid = {"seed": seeds, "env.rewards.mine.weight": [1, 2]}
        return footfall_rl.sweep(task, grid, output="study", num_envs=8, steps=256)

    first = sweep(range(1)).results
    study = sweep(range(2))
    assert study.results[:2] == first
    assert [row[:2] for row in cells(str(study))] == [
        ["mine.weight", "seeds"],
        ["1", "2"],
        ["2", "2"],
    ]
    assert footfall_rl.plot(study, "curves.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="has changed"):
        sweep(range(3), sign=-1.0)
