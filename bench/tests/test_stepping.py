import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from footfall_bench.core.stepping import time_random_steps


def recording_env(**attributes):
    actions = []
    env = SimpleNamespace(num_envs=3, reset=actions.clear, step=actions.append, **attributes)
    return env, actions


def test_warm_up_is_stepped_but_not_timed():
    env, actions = recording_env(num_actions=2)
    assert len(time_random_steps(env, steps=5, warm_up=4)) == 5
    assert np.shape(actions) == (9, 3, 2)
    assert -1 <= np.min(actions) < 0 < np.max(actions) <= 1


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1"])
def test_a_gymnasium_vector_env(name):
    env = gymnasium.make_vec(name, num_envs=3, vectorization_mode="sync")
    seconds = time_random_steps(env, steps=4, warm_up=1)
    assert min(seconds) > 0
    assert env.get_attr("_elapsed_steps") == (5, 5, 5)


@pytest.mark.parametrize("style", ["mapping", "method"])
def test_each_agent_gets_a_batch_from_its_own_space(style):
    spaces = {"arm": gymnasium.spaces.Box(2, 3, (4,)), "base": gymnasium.spaces.Discrete(2)}
    given = {"action_spaces": spaces} if style == "mapping" else {"action_space": spaces.get}
    env, actions = recording_env(possible_agents=list(spaces), **given)
    time_random_steps(env, steps=1, warm_up=0)
    assert (actions[0]["arm"].shape, actions[0]["base"].shape) == ((3, 4), (3,))
    assert actions[0]["arm"].min() >= 2


def test_a_gpu_is_waited_for_around_each_step(monkeypatch):
    env, calls = recording_env(num_actions=1)
    cuda = SimpleNamespace(is_initialized=lambda: True, synchronize=lambda: calls.append("wait"))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    time_random_steps(env, steps=1, warm_up=0)
    assert [isinstance(call, str) for call in calls] == [True, False, True]
