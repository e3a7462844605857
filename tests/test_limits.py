"""Sizes past their limits are refused before anything is built, and real workloads are not."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import limits, load_task, make, registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.clips.clip import Clip
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Box, Flight
from footfall_rl.algorithms import algorithm_names
from footfall_rl.resolve import Request, read_settings
from footfall_rl.spec import RunSpec

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    """An engine loads before any env is allocated and any term is compiled."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "load_backend", lambda *_: pytest.fail("an engine was loaded"))


def test_the_page_agrees_with_the_code():
    table = PAGE.read_text().partition("## Fixed limits")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (.*) \| (.*) \|$", table.replace("`", ""), re.M)[2:]
    found = {("", each) for each in vars(limits).values() if isinstance(each, limits.Limit)}
    for algo in algorithm_names():
        config = RunSpec.from_preset(load_task("g1-track"), algo, "gpu")
        found |= {(name, limit) for name, _, limit in limits.limited_fields(config)}
    for part in (Box(0, 0, 1, 1, 1), Flight()):
        found |= {(name, limit) for name, _, limit in limits.limited_fields(part)}
    for name, limit in found:
        named = [row[0] for row in rows if row[1] == limit.text]
        assert name.rpartition(".")[2] in "".join(named), name
    file_sizes = [f"{limits.LARGEST_CLIP_FILE_BYTES:,}", f"{limits.LARGEST_LOG_BYTES:,}"]
    one_row_each = [each.text for each in {limit for _, limit in found}] + file_sizes
    assert sorted(row[1] for row in rows) == sorted(one_row_each)


@pytest.mark.parametrize("task", ["go2-walk-rough", "g1-track"])
def test_large_real_workloads_are_within_the_limits(task):
    for algo in algorithm_names():
        values = {"task": task, "algo": algo, "num_envs": 65_536, "env.episode_s": 1e9}
        assert read_settings(Request(flags=values | {"preset": "gpu"})).num_envs == 65_536


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-envs 2000000", "num_envs cannot be 2,000,000: the limit is 1 to 1,048,576"),
        (
            "--learner.actor-hidden 8,1000000",
            "actor_hidden cannot be 1,000,000: the limit is 65,536",
        ),
        (
            f"--learner.critic-hidden {'8,' * 2000}",
            "length of learner.critic_hidden cannot be 2,000",
        ),
        ("--algo fast_sac --learner.batch-size 1000000000", "batch_size cannot be 1,000,000,000"),
        ("--env.physics.dt 1e-12", "env.physics.dt cannot be 1e-12"),
        ("--env.physics.dt 1e-6", "physics.dt cannot be 20,000: the limit is 10,000"),
        ("--env.physics.dt nan", "env.physics.dt cannot be 'nan'"),
        ("--env.physics.iterations 1000000000", "iterations cannot be 1,000,000,000"),
        ("--env.terrain.slope 1e30", "env.terrain.slope cannot be 1e+30: the limit is 10"),
        ("--env.episode-s 1e300", "env.episode_s cannot be 1e+300"),
        ("--env.observations.ang-vel.history 251", "history cannot be 251: the limit is 250"),
        ("--engine.contact-capacity 1000000000", "contact_capacity cannot be 1,000,000,000"),
        (f"--learner.actor-hidden {'65536,' * 500}", "Lower --learner.actor-hidden"),
        ("--algo ppo --learner.rollout-steps 100000000000", "rollout-steps, which is 100000000000"),
        ("--learner.window-steps 100000000000", "window-steps, which is 100000000000"),
        ("--algo fast_td3 --learner.replay-steps 100000000000", "replay needs"),
        (
            f"--algo fast_sac --learner.batch-size 16000000 --learner.critic-hidden {'512,' * 200}",
            "batch-size, which is 16000000",
        ),
        ("--algo fast_sac --learner.memory-size 8", "for fast_sac: it belongs to ppo, distill"),
    ],
    ids=lambda text: text[:40],
)
def test_train_refuses_at_once(no_engine, capsys, flags, message):
    assert main(["train", "go2-walk", "--device=cpu", "--mode=sync", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not any(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("section", "values", "message"),
    [
        ("evaluation", {"num_envs": 10**9}, "evaluation.num_envs cannot be 1,000,000,000"),
        ("evaluation", {"duration_s": math.nan}, "evaluation.duration_s cannot be nan"),
        ("terrain", {"cell_size": math.inf}, "terrain.cell_size cannot be inf"),
        ("terrain", {"cell_size": 1e-3, "kinds": ("noise",)}, "cells cannot be 150,000,000"),
        ("physics", {"dt": 1e-12}, "physics.dt cannot be 1e-12"),
    ],
)
def test_python_refuses_at_once(no_engine, section, values, message):
    task = load_task("go2-walk")
    vars(getattr(task, section)).update(values)
    for start in (make, footfall_rl.train):
        with pytest.raises(InputError, match=message):
            start(task)


def test_make_holds_its_own_arguments_to_the_limits(no_engine):
    with pytest.raises(InputError, match="num_envs cannot be 2,000,000"):
        make("go2-walk", num_envs=2_000_000)
    with pytest.raises(InputError, match="contact_capacity cannot be 100,000"):
        make("go2-walk", engine=EngineOptions(contact_capacity=100_000))


def test_a_small_machine_refuses_what_it_cannot_hold(no_engine, monkeypatch):
    monkeypatch.setattr(limits, "total_memory_bytes", lambda: 1e9)
    with pytest.raises(InputError, match=r"200,000 on mujoco needs at least 2\.0 GB, .* 1\.0 GB"):
        make("go2-walk", num_envs=200_000)
    clip = Clip("dance", "", 1.0, (), np.zeros((400, 36)))
    with pytest.raises(InputError, match=r"dance at 10000 fps needs at least 4\.6 GB"):
        clip.resampled(10_000)


def test_a_task_without_a_mirror_rule_is_refused_at_once(no_engine):
    task = load_task("go2-walk")
    task.observations["ang_vel"].mirror = None
    with pytest.raises(InputError, match=r"none on ang_vel\. .* --learner\.symmetry false"):
        footfall_rl.train(task, device="cpu")


@pytest.mark.slow
def test_a_stored_run_past_a_limit_resumes_and_is_not_repeated(tmp_path):
    tiny = {"runner.evaluate": False}
    run = footfall_rl.train(
        "go2-walk", algo="ppo", num_envs=2, steps=4, run_dir=tmp_path / "a", overrides=tiny
    )
    config = run.path / "config.toml"
    config.write_text(config.read_text().replace("iterations = 10\n", "iterations = 20000\n"))
    assert footfall_rl.train(resume=run, steps=8).summary["env_steps"] == 8
    with pytest.raises(InputError, match="contact_capacity cannot be 100,000"):
        footfall_rl.train(resume=run, steps=12, overrides={"engine.contact_capacity": 100_000})
    with pytest.raises(InputError, match="iterations cannot be 20,000"):
        footfall_rl.train(config=config, run_dir=tmp_path / "b")
    with pytest.raises(InputError, match="for fast_sac: it belongs to ppo"):
        footfall_rl.train(config=config, run_dir=tmp_path / "b", algo="fast_sac")
