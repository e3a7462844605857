import pytest
import torch

from footfall_env_core import make

pytestmark = pytest.mark.extras


def test_rsl_rl_trains_on_a_footfall_env(tmp_path):
    from rsl_rl.runners import OnPolicyRunner

    from footfall_rl.rsl_rl_env import RslRlEnv

    network = {"class_name": "MLPModel", "hidden_dims": [16]}
    config = {
        "num_steps_per_env": 8,
        "save_interval": 100,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "algorithm": {"class_name": "PPO"},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(network),
    }
    with make("go2-walk", num_envs=4, overrides={"episode_s": 0.1}) as array_env:
        env = RslRlEnv(array_env)
        env.episode_length_buf = torch.tensor([4, 0, 0, 0])
        obs, _, ended, extras = env.step(torch.full((4, 12), 0.1))
        assert ended.tolist() == extras["time_outs"].tolist() == [True, False, False, False]
        assert env.episode_length_buf.tolist() == [0, 1, 1, 1]
        # The last action is among the observations, and a reset clears it.
        assert (obs["actor"][0, 30], extras["final_obs"]["actor"][0, 30]) == (0, 0.1)

        runner = OnPolicyRunner(env, config, str(tmp_path))
        before = runner.get_inference_policy()(obs).detach().clone()
        runner.learn(2, init_at_random_ep_len=True)
        assert not torch.equal(runner.get_inference_policy()(obs), before)


def test_weights_and_biases_offline_across_a_resume(run, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb"))
    assert run.train("--steps", 96, "--runner.wandb-project", "my-project") == 0
    assert run.resume("--steps", 192) == 0
    stored = sorted(run.folder.glob("wandb/offline-run-*/*.wandb"))
    assert {path.stem for path in stored} == {f"run-{(run.folder / 'wandb_id').read_text()}"}
    records = b"".join(path.read_bytes() for path in stored)
    for expected in (b"my-project", b"episode/return", b"reward/gait", b"learner.epochs", b"192"):
        assert expected in records
