import numpy as np
import pytest

from footfall_env_core import InputError
from footfall_env_core.term import Metric

REDUCTIONS = {"last": lambda v: v[-1], "sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def height(env):
    return env.base_height


@pytest.fixture
def task(quiet_task):
    quiet_task.episode_s = 0.2
    quiet_task.metrics |= {how: Metric(height, per_episode=how) for how in REDUCTIONS}
    return quiet_task


def test_the_log_has_the_episodes_that_have_just_ended(make_env, task, roll):
    env = make_env(task)
    heights, checked = [[] for _ in range(env.num_envs)], 0
    for step in range(25):
        [result] = roll(env, 1, seed=step)
        for own, value in zip(heights, env.term_values()["metric/last"], strict=True):
            own.append(value)
        ended = np.flatnonzero(result.terminated | result.truncated)
        for how, reduce in REDUCTIONS.items():
            expected = [reduce(heights[index]) for index in ended]
            logged = result.log.get(f"metric/{how}")
            assert logged == (pytest.approx(np.mean(expected)) if expected else None)
        for index in ended:
            heights[index], checked = [], checked + 1
    assert checked >= 8


def test_an_episode_under_way_is_restored(make_env, task, roll):
    env, restored = make_env(task), make_env(task, seed=1)
    roll(env, 3)
    restored.load_state_dict(env.state_dict())
    sums = [[result.log.get("metric/sum") for result in roll(each, 12)] for each in (env, restored)]
    assert any(sums[0])
    assert sums[0] == sums[1]


def test_an_unknown_reduction_is_refused():
    with pytest.raises(InputError, match="Did you mean 'max'"):
        Metric(height, per_episode="maxi")
