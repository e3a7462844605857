import math
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError
from footfall_env_core.errors import RunError
from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.system.progress import reporting_to
from footfall_env_core.term import Metric, Observation, Reward, bodies, observation, state
from footfall_env_core.terms import costs


def test_uncompiled_terms_agree_with_compiled_ones(make_env, roll, monkeypatch):
    compiled = make_env(overrides={"episode_s": 0.06})
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    plain = make_env(overrides={"episode_s": 0.06})
    assert plain.diagnostics()["threading_layer"] == "python"
    for a, b in zip(roll(compiled, 5), roll(plain, 5), strict=True):
        assert_allclose(a.obs["actor"], b.obs["actor"], atol=1e-3)
        assert_allclose(a.reward, b.reward, atol=1e-5)


def test_weights_and_parameters_need_no_compiling(make_env, roll):
    usual, phases = roll(make_env(), 2)[-1].log, []
    with reporting_to(lambda text: phases.append(text) or memoryview(b"")):
        env = make_env(overrides={"rewards.gait.weight": 6, "rewards.track_velocity.std": 0.1})
    changed = roll(env, 2)[-1].log
    assert phases[-1] == "Loading terms"
    assert changed["reward/gait"] == pytest.approx(2 * usual["reward/gait"])
    assert changed["reward/track_velocity"] < usual["reward/track_velocity"]


@state("countdown", reset=10.0)
@state("lifetime", reset=None)
def count(env):
    env.countdown -= 1
    env.lifetime += 1
    return env.countdown


def test_declared_state_is_reset_and_saved(make_env, quiet_task, roll, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # A new layout would compile every term.
    quiet_task.metrics["count"], quiet_task.episode_s = Metric(count), 0.06
    env, other = make_env(quiet_task, num_envs=1), make_env(quiet_task, num_envs=1)
    assert [result.log["metric/count"] for result in roll(env, 4)] == [9, 8, 7, 9]
    other.load_state_dict(env.state_dict())
    assert (other.records["countdown"], other.records["lifetime"]) == (9, 4)


def test_parameters_resolve_names(make_env, quiet_task):
    quiet_task.metrics["feet"] = Metric(costs.contacts, bodies=bodies("F._calf"))
    env = make_env(quiet_task)
    for _ in range(30):
        log = env.step(np.zeros((4, 12))).log
    assert log["metric/feet"] == 2
    quiet_task.metrics["feet"] = Metric(costs.contacts, bodies=bodies("FL_claf"))
    with pytest.raises(InputError, match="Did you mean 'FL_calf'"):
        make_env(quiet_task)


def mistyped(env):
    height = env.qpos[2]
    return height * env.hieght


def untypable(env):
    return math.exp(env.qpos)


def forgets_to_return(env):
    env.qpos[2] * 2


def past_the_end(env):
    return env.joint_pos[12]


def test_a_term_that_does_not_compile_is_named_with_its_line(make_env, quiet_task):
    quiet_task.rewards["mine"] = Reward(mistyped, 1.0)
    with pytest.raises(InputError) as caught:
        make_env(quiet_task)
    message = str(caught.value)
    assert "'reward/mine'" in message
    assert f"test_terms.py:{mistyped.__code__.co_firstlineno + 2}" in message
    assert "unknown state 'hieght'" in message
    assert len(message) < 600
    quiet_task.rewards["mine"] = Reward(untypable, 1.0)
    with pytest.raises(InputError) as caught:
        make_env(quiet_task)
    assert f" at {__file__}:{untypable.__code__.co_firstlineno + 1}" in str(caught.value)
    quiet_task.rewards["mine"] = Reward(forgets_to_return, 1.0)
    with pytest.raises(InputError, match="must return a number"):
        make_env(quiet_task)


def test_an_index_out_of_range_is_an_error(make_env, quiet_task, roll):
    quiet_task.rewards["mine"] = Reward(past_the_end, 1.0)
    with pytest.raises(RunError, match=r"'reward/mine'.*IndexError"):
        roll(make_env(quiet_task), 1)


def nan_when_told(env):
    return math.sqrt(1.0 - env.action[0])


@observation(1)
def observe_nan_when_told(env, out):
    out[0] = nan_when_told(env)


@pytest.mark.parametrize("kind", ["reward", "observation"])
def test_a_nonfinite_term_resets_its_env_and_is_named(make_env, quiet_task, kind):
    if kind == "reward":
        quiet_task.rewards["mine"] = Reward(nan_when_told, 1.0)
    else:
        quiet_task.observations["mine"] = Observation(observe_nan_when_told)
    env, actions = make_env(quiet_task), np.zeros((4, 12))
    actions[1, 0] = 2.0
    with pytest.warns(RuntimeWarning, match=f"'{kind}/mine'"):
        result = env.step(actions)
    assert_array_equal(result.terminated, [False, True, False, False])
    assert env.nonfinite_resets == 1
    for values in (result.reward, result.obs["actor"], result.final_obs["critic"]):
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Reward(costs.joint_limits, 1.0, free_shar=0.9), "Did you mean 'free_share'"),
        (lambda: Reward(costs.posture, 1.0), "needs a value for 'importance'"),
        (lambda: Observation(mistyped), "declare the width of mistyped"),
    ],
)
def test_bad_declarations(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.slow
def test_cached_code_follows_edits_in_other_files_and_survives_damage(tmp_path, make_env):
    make_env()  # The built-in terms are then cached.
    task = """
        import helpers
        from footfall_env_core import load_task
        from footfall_env_core.term import Metric

        def mine(env):
            return helpers.outer(2.0)

        def task():
            task = load_task("go2-walk")
            task.metrics["mine"] = Metric(mine)
            return task
    """
    script = """
        import contextlib, numpy, footfall_env_core as core
        from footfall_env_core.system import progress
        with progress.reporting_to(lambda text: contextlib.nullcontext(print(text.split()[0]))):
            env = core.make("task.py:task", num_envs=1)
        env.reset()
        print(env.step(numpy.zeros((1, 12))).log["metric/mine"])
    """
    (tmp_path / "task.py").write_text(textwrap.dedent(task))

    def run(constant, expression):
        # The path makes this code new to the shared cache.
        helpers = (
            f"K, UNIQUE = {constant}, {hash(tmp_path) % 2**31}\ndef inner(x): return {expression}\n"
        )
        (tmp_path / "helpers.py").write_text(helpers + "def outer(x): return inner(x) + 0 * UNIQUE")
        command = [sys.executable, "-B", "-c", textwrap.dedent(script)]
        done = subprocess.run(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, check=True)
        return done.stdout.split()[1:]

    assert run(3, "K * x") == ["Compiling", "6.0"]
    assert run(3, "K * x") == ["Loading", "6.0"]
    assert run(4, "K * x") == ["Compiling", "8.0"]
    before = set(cache_folder().glob("terms/*/*/*.nbc"))
    assert run(3, "K + x") == ["Compiling", "5.0"]
    (compiled,) = set(cache_folder().glob("terms/*/*/*.nbc")) - before
    os.truncate(compiled, 100)
    assert run(3, "K + x")[1] == "5.0"
