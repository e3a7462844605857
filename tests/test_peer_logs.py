"""Other libraries really train, and their logs are read back."""

import gymnasium
import pytest
import torch

from footfall_bench.core.builders import build_training_run
from footfall_bench.core.descriptors import find_runs, read_training_log

pytestmark = pytest.mark.extras
NUM_ENVS, EPISODE_STEPS = 4, 5


class Constant(gymnasium.Env):
    """Every episode lasts five steps and earns ten."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 2.0, self.steps == EPISODE_STEPS, False, {}


def check(folder, library, env_steps):
    (events,) = find_runs(folder).values()
    log = read_training_log(events, NUM_ENVS)
    run = build_training_run(log)
    assert (log.library, run.iterations) == (library, 3)
    # rsl_rl logs only a rate, rounded down, from which to tell the size of an iteration.
    assert run.env_steps == pytest.approx(env_steps, abs=3 * (library == "rsl_rl"))
    assert run.final_return == pytest.approx(10)
    assert run.curves["length"].values[-1] == pytest.approx(EPISODE_STEPS)
    assert run.env_steps_per_s > 0


def test_stable_baselines3(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    env = make_vec_env(Constant, NUM_ENVS)
    settings = {"n_steps": 10, "batch_size": 20, "device": "cpu", "tensorboard_log": str(tmp_path)}
    PPO("MlpPolicy", env, **settings).learn(120).logger.close()
    check(tmp_path, "stable_baselines3", 120)


def test_rsl_rl(tmp_path):
    from rsl_rl.runners import OnPolicyRunner
    from tensordict import TensorDict

    class Env:
        num_envs, num_actions, max_episode_length, device = NUM_ENVS, 2, EPISODE_STEPS, "cpu"

        def __init__(self):
            self.cfg, self.episode_length_buf = {}, torch.zeros(NUM_ENVS, dtype=torch.long)

        def get_observations(self):
            return TensorDict({"policy": torch.rand(NUM_ENVS, 2)}, [NUM_ENVS])

        def step(self, actions):
            self.episode_length_buf = (self.episode_length_buf + 1) % EPISODE_STEPS
            ended = self.episode_length_buf == 0
            return self.get_observations(), torch.full((NUM_ENVS,), 2.0), ended, {}

    network = {"class_name": "MLPModel", "hidden_dims": [8]}
    config = {
        "num_steps_per_env": 10,
        "save_interval": 100,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "algorithm": {"class_name": "PPO"},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(network),
    }
    runner = OnPolicyRunner(Env(), config, str(tmp_path))
    runner.learn(3)
    runner.logger.writer.close()
    check(tmp_path, "rsl_rl", 120)
