import json
import re
import statistics

import pytest

import footfall_rl
from footfall_console.cli import main

SHORT_TASK = """
from footfall_env_core import load_task

def short():
    task = load_task("go2-walk")
    task.evaluation.num_envs, task.evaluation.duration_s = 4, 1.2
    return task
"""


@pytest.fixture
def short(tmp_path):
    (tmp_path / "short.py").write_text(SHORT_TASK)
    return f"{tmp_path / 'short.py'}:short"


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["eval", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_only_the_seeds_of_one_experiment_are_averaged(new_run, short, capsys):
    first, other, second = runs = [new_run() for _ in range(3)]
    assert first.train("--steps", 48, "--seed", 1, task=short) == 0
    assert second.train("--steps", 48, "--seed", 2, "--runner.keep-checkpoints", 5, task=short) == 0
    assert other.train("--steps", 48, "--env.rewards.gait.weight", 1, task=short) == 0
    folders = [run.folder for run in runs]
    results = json.loads(evaluate(capsys, *folders, "--json"))
    assert [result["run"] for result in results] == list(map(str, folders))
    a, c, b = (result["mean_return"] for result in results)
    header, *rows = (re.split(r"\s{2,}", row) for row in evaluate(capsys, *folders).splitlines())
    assert header[1:] == [
        str(first.folder),
        str(second.folder),
        "gait.weight 3: mean ± sd of 2",
        str(folders[1]),
    ]
    spread = f"{(a + b) / 2:.3f} ± {statistics.stdev((a, b)):.3f}"
    assert ["mean_return", f"{a:.3f}", f"{b:.3f}", spread, f"{c:.3f}"] in rows


def test_a_run_cannot_count_twice(capsys):
    assert main(["eval", "go2-walk", "go2-walk"]) == 2
    assert "named twice" in capsys.readouterr().err


def test_an_earlier_checkpoint_scores_as_it_did_when_it_was_the_newest(run, short, capsys):
    assert run.train("--steps", 48, task=short) == 0
    [earlier] = json.loads(evaluate(capsys, run.folder, "--json"))
    assert run.resume("--steps", 96) == 0
    [newest] = json.loads(evaluate(capsys, run.folder, "--json"))
    assert (earlier["checkpoint"], newest["checkpoint"]) == (48, 96)
    assert newest["mean_return"] != earlier["mean_return"]
    assert json.loads(evaluate(capsys, run.folder, "--checkpoint", 48, "--json")) == [earlier]
    assert footfall_rl.Run(run.folder).evaluate(checkpoint=48) == earlier

    assert main(["eval", str(run.folder), "--checkpoint", "50"]) == 2
    assert "no checkpoint at step 50. It has: 0, 48, 96" in capsys.readouterr().err
    run.checkpoints[1].write_bytes(b"cut short")
    assert main(["eval", str(run.folder), "--checkpoint", "48"]) == 2
    assert "is damaged" in capsys.readouterr().err
