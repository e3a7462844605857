"""Times rsl_rl's PPO update, with the networks, batch and losses of a Footfall config."""

from time import perf_counter
from typing import Any

from footfall_bench.core.stepping import synchronise_devices
from footfall_bench.measurements.hosting import Description
from footfall_bench.measurements.learner import UPDATES_PER_REPEAT, UpdateTrial
from footfall_env_core import registry
from footfall_env_core.env.factory import make
from footfall_rl.algorithms.ppo import PpoSettings


class RslRlTrial(UpdateTrial):
    """Times what rsl_rl's runner reports as learning: the returns, then the epochs."""

    def __init__(self, values: dict[str, Any], threads: int) -> None:
        registry.require_extra("rsl-rl", "timing rsl_rl", "rsl-rl-lib")
        # Before anything of Footfall's tunes the process, so that torch runs as for its users.
        import torch
        from rsl_rl.runners import OnPolicyRunner

        from footfall_rl.rsl_rl_env import RslRlEnv

        super().__init__(values, threads)
        config, device = self._config, self._device
        assert isinstance(config.learner, PpoSettings)
        self._updates = config.learner.epochs * config.learner.minibatches
        env = RslRlEnv(make(config.env, "mujoco", config.num_envs, threads=threads), device)
        self._ppo = OnPolicyRunner(env, _runner_config(config.learner), device=str(device)).alg
        self._ppo.train_mode()
        self._obs = env.get_observations()
        with torch.inference_mode():
            self._steps = [
                env.step(self._ppo.actor(env.get_observations(), stochastic_output=True))
                for _ in range(config.learner.rollout_steps)
            ]
        env.close()
        self.measure()

    def measure(self) -> dict[str, float]:
        rollouts = range(0, UPDATES_PER_REPEAT, self._updates)
        update_ms = 1e3 * sum(self._learn() for _ in rollouts) / (len(rollouts) * self._updates)
        return self._rates(update_ms)

    def describe(self) -> Description:
        return Description(self._settings() | registry.package_versions(("rsl-rl-lib",)))

    def _learn(self) -> float:
        import torch

        ppo, obs = self._ppo, self._obs
        with torch.inference_mode():
            for following, *outcome in self._steps:
                ppo.act(obs)
                ppo.process_env_step(obs := following, *outcome)
            synchronise_devices()
            started = perf_counter()
            ppo.compute_returns(obs)
        ppo.update()
        synchronise_devices()
        return perf_counter() - started


def _runner_config(ppo: PpoSettings) -> dict[str, Any]:
    network = {
        "class_name": "MLPModel",
        "activation": "swish" if ppo.activation == "silu" else ppo.activation,
        "obs_normalization": True,
    }
    noise = {"class_name": "GaussianDistribution", "init_std": ppo.initial_std}
    return {
        "num_steps_per_env": ppo.rollout_steps,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": {**network, "hidden_dims": ppo.actor_hidden, "distribution_cfg": noise},
        "critic": {**network, "hidden_dims": ppo.critic_hidden},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": ppo.epochs,
            "num_mini_batches": ppo.minibatches,
            "clip_param": ppo.clip,
            "gamma": ppo.gamma,
            "lam": ppo.gae_lambda,
            "entropy_coef": ppo.entropy_bonus,
            "learning_rate": ppo.learning_rate,
            "max_grad_norm": ppo.max_grad_norm,
            "use_clipped_value_loss": ppo.clip_value_loss,
            "schedule": "adaptive" if ppo.schedule == "kl" else "fixed",
            "desired_kl": ppo.target_kl,
        },
    }
