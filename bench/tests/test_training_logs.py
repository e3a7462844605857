import json

import pytest

from footfall_bench.core.builders import Measured, build_training, build_training_run
from footfall_bench.core.descriptors import find_runs, read_training_log
from footfall_bench.core.summary import metric_table
from footfall_bench.measurements.training import read_run
from footfall_console.cli import main
from footfall_env_core.errors import InputError
from footfall_env_core.system.event_files import read_scalars


def rsl_rl(training, rate, collection, learning):
    times = {rate: 500, collection: 1.5, learning: 0.5}
    return lambda n: (n - 1, times | {f"{training}/mean_reward": n})


# The nth iteration of the same run: 1,000 env steps from 10 envs in 2 s, with a return of n.
LOGGERS = {
    "footfall": lambda n: (1000 * n, {"perf/wall_time_s": 2 * n, "episode/return": n}),
    "rsl_rl 6": rsl_rl(
        "Training",
        "Performance/steps_per_second",
        "Performance/collection_time",
        "Performance/learning_time",
    ),
    "rsl_rl 5": rsl_rl("Train", "Perf/total_fps", "Perf/collection_time", "Perf/learning_time"),
    "rsl_rl 2": rsl_rl("Train", "Perf/total_fps", "Perf/collection time", "Perf/learning_time"),
    "rl_games": lambda n: (
        1000 * n,
        {
            "performance/step_inference_time": 1.5,
            "performance/rl_update_time": 0.5,
            "rewards/step": n,
        },
    ),
    "skrl": lambda n: (
        100 * n,
        {"Reward / Instantaneous reward (mean)": 0, "Reward / Total reward (mean)": n},
    ),
    "stable_baselines3": lambda n: (1000 * n, {"time/fps": 500, "rollout/ep_rew_mean": n}),
}


def rows(library, iterations=(1, 2, 3)):
    logged = [LOGGERS[library](n) for n in iterations]
    return [(step, 2 * place, scalars) for place, (step, scalars) in enumerate(logged, 1)]


@pytest.mark.parametrize("library", LOGGERS)
def test_every_library_gives_the_same_run(library, tmp_path, write_log):
    write_log(tmp_path, rows(library))
    log = read_training_log(tmp_path, num_envs=10)
    run = build_training_run(log, threshold=1.5)
    assert log.library == library.split()[0]
    assert (run.iterations, run.env_steps, run.wall_time_s) == (3, 3000, 6)
    assert (run.env_steps_per_s, run.time_to_threshold_s) == (500, 6)
    assert run.curves["return"].env_steps == [1000, 2000, 3000]
    assert run.curves["return"].values == [1, 2, 3]


def test_an_iteration_of_no_length_counts_but_has_no_rate(tmp_path, write_log):
    times = [(100, 1.0), (200, 3.0), (300, 3.0), (400, 5.0)]
    write_log(tmp_path, [(step, seconds, {"time/fps": 1}) for step, seconds in times])
    run = build_training_run(read_training_log(tmp_path))
    assert (run.iterations, run.env_steps_per_s, run.iteration_rates.peak) == (4, 50, 50)


def test_a_time_to_threshold_needs_every_run_to_get_there(tmp_path, write_log, context):
    write_log(tmp_path, rows("footfall"))
    quick, never = (build_training_run(read_training_log(tmp_path), goal) for goal in (1, 99))
    assert build_training(Measured({}, context), [quick]).time_to_threshold_s.median == 2
    assert build_training(Measured({}, context), [quick, never]).time_to_threshold_s is None


def test_a_resume_drops_the_pause_and_what_was_taken_back(tmp_path, write_log):
    write_log(tmp_path, rows("footfall", (1, 2, 3)))
    write_log(tmp_path, rows("footfall", (3, 4)), launched=90_000, resumed_from=2000)
    log = read_training_log(tmp_path)
    assert (log.env_steps, log.seconds) == ([1000, 2000, 3000, 4000], [2, 4, 6, 8])


def test_runs_are_found_below_a_folder(tmp_path, write_log):
    write_log(tmp_path / "a" / "summaries", rows("rl_games"))
    write_log(tmp_path / "b" / "PPO_1", rows("stable_baselines3"))
    assert [run.name for run in find_runs(tmp_path)] == ["a", "PPO_1"]


def test_a_log_cut_short_is_read_with_a_warning(tmp_path, write_log):
    path = write_log(tmp_path, rows("footfall"))
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.warns(UserWarning, match="cut short"):
        assert len(read_scalars(tmp_path)["episode/return"]) == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "holds no scalars"),
        (lambda data: b"step,value\n1,2\n", "not a TensorBoard event file"),
        (lambda data: data[:-8] + b"spoiled!", "damaged after its record 3"),
    ],
)
def test_a_bad_log_is_refused(tmp_path, write_log, spoil, message):
    path = write_log(tmp_path, rows("footfall"))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_training_log(tmp_path)


@pytest.mark.parametrize(
    ("logged", "message"),
    [
        ([(1, 1, {"loss": 1})], "from none of .* 'loss'"),
        (rows("skrl"), "Give --num-envs"),
        (rows("footfall", (1, 2, 1)), "several runs"),
    ],
)
def test_what_cannot_be_known_is_not_guessed(tmp_path, write_log, logged, message):
    write_log(tmp_path, logged)
    with pytest.raises(InputError, match=message):
        read_training_log(tmp_path)


def test_stages_are_averaged_over_every_step_of_a_run(tmp_path, write_log, context):
    always = {"perf/wall_time_s": 1, "perf/env_steps_per_s": 9000, "perf/env_step.physics": 2}
    write_log(tmp_path, [(100, 1, always | {"perf/learner.checkpoint": 8}), (400, 2, always)])
    read_run(measured := Measured({}, context), tmp_path, None)
    assert measured.stages_ms == {"collector.env_step.physics": 2, "learner.checkpoint": 2}


def test_a_seed_of_zero_is_refused_for_a_run_that_is_read(tmp_path, write_log, capsys):
    write_log(tmp_path, rows("rsl_rl 6"))
    assert main(["bench", "training", str(tmp_path), "--seed", "0"]) == 2
    assert "--seed has no effect" in capsys.readouterr().err


def test_one_unreadable_run_does_not_stop_the_others(tmp_path, write_log, capsys):
    write_log(tmp_path / "a", [(1, 1, {"loss": 1})])
    write_log(tmp_path / "b", rows("rsl_rl 6"))
    assert main(["bench", "training", str(tmp_path), "--json"]) == 1
    foreign, read = json.loads(capsys.readouterr().out)
    assert (foreign["kind"], read["run"], read["env_steps_per_s"]) == ("failure", "b", 500)


def test_a_run_brings_its_failures_and_names_its_reference(tmp_path, write_log, context):
    pytest.importorskip("footfall_rl")
    write_log(tmp_path, rows("footfall"))
    (tmp_path / "config.toml").write_text('task = "g1-track"')
    failures = {"tilt": {"share": 0.5, "median_s": 2.0}, "height": {"share": 0, "median_s": None}}
    scores = {
        "coverage": 0.7,
        "reference": "repaired",
        "clips": [{"envs": 4}],
        "failures": failures,
    }
    (tmp_path / "summary.json").write_text(json.dumps({"evaluation": scores}))
    measured = Measured({}, context)
    run = read_run(measured, tmp_path, None)
    assert run.scores == {
        "coverage": 0.7,
        "failures.tilt.share": 0.5,
        "failures.tilt.median_s": 2.0,
        "failures.height.share": 0,
    }
    assert ["reference", "repaired"] in metric_table([build_training(measured, [run])]).rows
