import json
from pathlib import Path

import pytest

from footfall_bench.core.result_files import read_bundles
from footfall_console.cli import main
from footfall_env_core import registry

SMALL = "--num-envs 8 --threads 1 --repeats 1"


@pytest.fixture
def bench(capfd):
    def run(words, *paths, status=0):
        assert main(["bench", *words.split(), *map(str, paths), "--json"]) == status
        return json.loads(capfd.readouterr().out)

    return run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The bundle of a short run, and its folder."""
    folder = tmp_path_factory.mktemp("bench")
    flags = "--algo ppo --steps 1920 --display panel --runner.evaluate false"
    flags += " --runner.log-interval-s 0.05"
    places = ["--run-dir", str(folder / "runs"), "--output", str(folder / "out.json")]
    assert main(["bench", "training", *SMALL.split(), *flags.split(), *places]) == 0
    return read_bundles(folder / "out.json")[0], next(folder.glob("runs/*/seed-0"))


def test_runtime_reports_rates_that_agree_with_its_stages(bench):
    result = bench("runtime --num-envs 64 --repeats 1 --env.episode-s 0.1")
    ratio = result["env_steps_per_s"] / result["bare_steps_per_s"]
    assert result["bare_physics_ratio"] == pytest.approx(ratio)
    step_ms = result["stages_ms.env_step.physics"] + result["outside_physics_ms"]
    assert (
        result["stages_ms.env_step"] <= step_ms == pytest.approx(64e3 / result["env_steps_per_s"])
    )
    assert result["iterations"] == 1
    assert result["resets_per_step"] == pytest.approx(64 / 5)
    assert result["settings.env.physics.iterations"] == 10
    assert result["resources.rss_mb.peak"] > 50


@pytest.mark.slow
def test_each_engine_is_compared_with_mujoco_in_the_same_case(bench):
    rows = bench("runtime --backend lockstep mujoco --num-envs 8 16 --repeats 1")
    for ours, theirs in zip(rows[:2], rows[2:], strict=True):
        assert (ours["num_envs"], "mujoco_ratio" in theirs) == (theirs["num_envs"], False)
        for ratio, rate in (("mujoco_ratio", "env"), ("bare_mujoco_ratio", "bare")):
            name = f"{rate}_steps_per_s"
            assert ours[ratio] == pytest.approx(ours[name] / theirs[name])


def test_the_serial_share_leaves_out_the_solver_and_the_terms(bench):
    result = bench("runtime --num-envs 512 --repeats 1 --threads 1")
    shared_ms = sum(
        result[f"stages_ms.env_step.{s}"] for s in ("physics.solve", "transition.read.copy")
    )
    step_ms = 512e3 / result["env_steps_per_s"]
    assert 0 < result["serial_share"] < 1 - shared_ms / step_ms - 1e-4


def test_runtime_prints_the_stage_tree(capfd):
    assert main(["bench", "runtime", *SMALL.split()]) == 0
    out = capfd.readouterr().out
    assert out.index("apply_action") < out.index("transition") < out.index("observe")


def test_threads_runs_each_layer_or_says_how_to_install_it(bench):
    has_tbb = bool(registry.package_versions(("tbb",)))
    own, tbb = bench(f"threads --layer workqueue tbb {SMALL}", status=0 if has_tbb else 1)
    assert own["settings.threading_layer"] == "workqueue"
    assert tbb["settings.threading_layer"] == "tbb" if has_tbb else "--extra tbb" in tbb["error"]


@pytest.mark.slow
def test_startup_stages_add_up(bench):
    result = bench(f"startup {SMALL} --caches warm --profile *building.py:*:build_scene *:gone")
    stages = ("python", "torch", "imports", "scene", "compile", "first_step")
    assert min(times := [result[f"{stage}_s"] for stage in stages]) > 0
    assert sum(times) == pytest.approx(result["total_s"])
    assert (result["profile.0.calls"], result["profile.1.calls"]) == (1, 0)


@pytest.mark.slow
def test_training_agrees_with_the_run(trained, bench):
    bundle, folder = trained
    summary = json.loads((folder / "summary.json").read_text())
    (run,) = bundle.runs
    assert run.env_steps == summary["env_steps"] == 1920
    assert 0 < run.wall_time_s < run.total_time_s
    assert (bundle.settings["algo"], bundle.settings["runner.display"]) == ("ppo", "panel")
    assert (
        0 < bundle.stages_ms["collector.env_step.physics"] < bundle.stages_ms["collector.env_step"]
    )
    assert bench("training", folder)["env_steps_per_s"] == bundle.env_steps_per_s.median


@pytest.mark.slow
def test_play_scores_a_checkpoint(trained, bench):
    result = bench(f"play {SMALL} --steps 5", trained[1])
    assert (result["episode_length"], result["success_rate"]) == (5, 1)
    assert result["inferences_per_s"] > result["env_steps_per_s"] > 0
    assert result["mean_return"] > 0


@pytest.mark.slow
def test_learner_splits_an_update_into_stages(bench):
    results = bench(f"learner {SMALL} --algo ppo fast_td3 --device cpu")
    for result, batch in zip(results, (8 * 12 / 3, 128), strict=True):
        assert result["samples_per_s"] == pytest.approx(1e3 * batch / result["update_ms"])
        assert result["stages_ms.update"] == pytest.approx(result["update_ms"])
        assert 0 < result["stages_ms.update.critic"] < result["update_ms"]


@pytest.mark.extras
def test_learner_gives_rsl_rl_the_same_work(bench):
    ours, theirs = bench(f"learner {SMALL} --library footfall rsl_rl --device cpu")
    assert (ours["settings.learner.symmetry"], theirs["settings.rsl-rl-lib"][0]) == (False, "6")
    assert ours["settings.learner.optimiser"] == "adam"
    for result in (ours, theirs):
        assert result["samples_per_s"] == pytest.approx(1e3 * 8 * 12 / 3 / result["update_ms"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("runtime --num-envs 0", "at least 1"),
        ("runtime --repeats 0", "at least 1"),
        ("runtime --num-envs 8 2000000", "num_envs cannot be 2,000,000"),
        ("runtime --repeats 1000000000", "--repeats cannot be 1,000,000,000"),
        ("runtime --env.physics.dt 1e-12", "env.physics.dt cannot be 1e-12"),
        ("startup --engine.contact-capacity 100000", "contact_capacity cannot be 100,000"),
        ("physics --iterations 1000000000", "iterations cannot be 1,000,000,000"),
        ("physics --steps 1000000000", "--steps cannot be 1,000,000,000"),
        ("learner --learner.actor-hidden 1000000", "actor_hidden cannot be 1,000,000"),
        ("runtime go2", "go2-walk"),
        ("runtime --threads 9999", "CPUs are usable"),
        ("runtime --backend mujoco newtn", "Did you mean 'newton'"),
        ("runtime --env.physics.td 1", "env.physics.dt"),
        ("runtime --learner.epochs 1", "unrecognized"),
        ("runtime --format summary --output x.json", "add another format"),
        ("training go2-wlak", "go2-walk"),
        ("training --algo pop", "ppo"),
        ("training --steps -1", "steps cannot be"),
        ("training runs/nowhere", "does not exist"),
        ("training . --steps 5", "no effect"),
        ("play nowhere", "does not exist"),
        ("learner --learner.epoch 1", "learner.epochs"),
        ("learner --library rsl_rl --algo fast_sac", "PPO alone"),
        ("compare a.json b.json", "cannot read a.json"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(capfd, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    assert main(["bench", *words.split()]) == 2
    assert message in capfd.readouterr().err
    assert not any(Path().iterdir())


def test_an_engine_that_is_not_installed_is_refused_before_the_baseline_runs(
    capfd, tmp_path, monkeypatch
):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path))
    assert main(["bench", "physics", "--backend", "physx", "--num-envs", "1"]) == 2
    out, err = capfd.readouterr()
    assert "the backend 'physx' is not installed" in err
    assert "mujoco.rollout" not in out + err
