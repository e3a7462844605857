import json

import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task
from footfall_env_core.physics import Box, Flight, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.state import ground_of
from footfall_env_core.tasks.flight import as_played, as_scored, check_flight
from footfall_env_core.terms.terrain import height_at
from footfall_rl.runs.folder import RunFolder


def test_a_flight_has_ten_steps_each_way_of_the_stated_size():
    task = as_scored(load_task("g1-stairs"))
    ground = ground_of(build_scene(load_robot("go2"), task.physics, task.terrain))
    places = np.arange(0.0005, 10, 0.001)
    rises = np.diff([height_at(ground, x, 1.0) for x in places])
    edges = np.flatnonzero(rises)
    np.testing.assert_allclose(rises[edges], [0.15] * 10 + [-0.15] * 10, atol=1e-5)
    np.testing.assert_allclose(np.diff(places[edges]), [0.3] * 9 + [2.0] + [0.3] * 9, atol=1e-5)


@pytest.mark.slow
def test_a_walker_takes_low_stairs_both_ways_and_tall_ones_neither(capsys):
    def score(riser, more=""):
        words = f"eval go2-walk --terrain stairs --riser {riser} --backend lockstep --json"
        assert main([*words.split(), *more.split()]) == 0
        return json.loads(capsys.readouterr().out)[0]

    low, middling, tall = map(score, (0.04, 0.08, 0.2))
    assert (low["terrain"], low["riser"], low["tread"]) == ("stairs", 0.04, 0.28)
    assert (low["climbs"], middling["climbs"], tall["climbs"]) == (True, False, False)
    assert middling["success_rate"] < 0.1 < 0.9 < middling["descent_rate"]
    assert score(0.01, "--command 0.24 0 0")["descent_rate"] > 0.5
    assert tall["success_rate"] == 0
    assert tall["descent_rate"] < 0.1 < tall["fall_rate"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("go2-walk --riser 0.1", "so it needs --terrain stairs"),
        ("go2-walk --terrain stairs --riser 17", "riser cannot be 17"),
        ("go2-walk --terrain stairs --tread nan", "tread cannot be nan"),
        ("go2-walk --terrain stairs --robust", "leave out --robust"),
        ("go2-walk --terrain stairs --command -0.8 0 0", "must be at least 0.05 m/s"),
        ("g1-mimic-any --terrain stairs", "leave out --terrain"),
    ],
)
def test_stairs_that_make_no_sense_are_refused(words, message, capsys):
    assert main(["eval", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_task_without_commands_is_not_sent_along_stairs():
    with pytest.raises(InputError, match="only a task that follows commands"):
        check_flight(load_task("go2-getup"), Flight())


@pytest.mark.slow
def test_a_run_keeps_its_boxes_and_is_scored_on_them(tmp_path):
    task = load_task("go2-walk")
    task.terrain = Terrain(boxes=[Box(0, 0, 30, 30, top=0.5), Box(1, 0, 1, 2, top=0.52, yaw=0.3)])
    task.evaluation.num_envs, task.evaluation.duration_s = 8, 2.0
    run = footfall_rl.train(task, steps=2048, run_dir=tmp_path / "run")
    assert run.summary["evaluation"]["terrain"] == "own boxes"
    assert RunFolder(run.path).load_config().env.terrain == task.terrain
    other = Terrain(kinds=("slopes",), levels=1, boxes=[Box(9, 0, 1, 1, top=0.1)])
    assert run.evaluate("lockstep", terrain=other)["terrain"] == "slopes with own boxes"
    with pytest.raises(InputError, match="the riser"):
        run.evaluate(terrain="stairs", riser=[0.1, 0.2])


@pytest.mark.slow
def test_a_stairs_task_is_scored_and_played_on_its_flight_unless_told_otherwise(tmp_path):
    task = load_task("go2-stairs")
    task.evaluation.num_envs = 8
    run = footfall_rl.train(task, steps=4096, run_dir=tmp_path / "run")
    scores = run.summary["evaluation"]
    assert (scores["terrain"], scores["riser"], scores["climbs"]) == ("stairs", 0.17, False)
    assert run.evaluate("lockstep", riser=0.1)["riser"] == 0.1
    flat = run.evaluate("lockstep", terrain="flat")
    assert (flat["terrain"], flat["walks"]) == ("flat", False)
    assert "climbs" not in flat
    with pytest.raises(InputError, match="Pass --terrain flat"):
        run.evaluate(robust=True)
    stored = RunFolder(run.path).load_config().env
    assert len(as_played(stored).terrain.boxes) == 10
    assert not stored.for_evaluation().terrain.is_rough  # Exports are checked there.
