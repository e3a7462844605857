import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core.gymnasium_env import GymnasiumEnv


@pytest.fixture
def env(make_env):
    return GymnasiumEnv(make_env(overrides={"episode_s": 0.06}))


def test_spaces_and_seeds(env):
    first, again, other = (env.reset(seed=seed)[0] for seed in (1, 1, 2))
    assert first in env.observation_space
    assert env.single_action_space.shape == (12,)
    assert_array_equal(first, again)
    assert (first != other).any()


def test_gymnasiums_own_wrappers_understand_its_resets(env):
    assert env.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.SAME_STEP
    wrapped = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    wrapped = gymnasium.wrappers.vector.DictInfoToList(wrapped)
    wrapped.reset(seed=0)
    for _ in range(2):
        steps = [wrapped.step(np.full((4, 12), 0.1)) for _ in range(3)]
        obs, _, _, truncated, infos = steps[-1]
        assert truncated.all()
        assert [info["episode"]["l"] for info in infos] == [3] * 4
        assert_allclose([info["episode"]["r"] for info in infos], sum(s[1] for s in steps), 1e-5)
        # The last action is among the observations, and a reset clears it.
        assert_allclose((infos[0]["final_obs"][30], obs[0, 30]), (0.1, 0))
