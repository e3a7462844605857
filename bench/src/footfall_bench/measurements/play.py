"""Plays a run's newest checkpoint in the task that it was trained on.

The task's noise and randomisation stay on.
"""

from pathlib import Path
from time import perf_counter

import numpy as np

from footfall_bench.core.capture import env_settings
from footfall_bench.core.stepping import synchronise_devices
from footfall_bench.measurements.hosting import Description
from footfall_rl.machine.torch_loading import load_torch
from footfall_rl.runs.folder import RunFolder

_WARMUP_STEPS = 3


class PlayTrial:
    """A repeat is one episode in every env, with mean actions, noise and randomisation."""

    def __init__(
        self, run: Path, backend: str, num_envs: int, steps: int | None, threads: int, device: str
    ) -> None:
        load_torch()
        import torch

        from footfall_env_core.env.torch_env import TorchEnv
        from footfall_rl.machine.placement import place_learner
        from footfall_rl.runs.policy import TrainedPolicy

        torch.set_num_threads(threads)
        folder = RunFolder(run)
        config = folder.load_config()
        policy = TrainedPolicy.of_checkpoint(folder, config)
        engine = config.engine_options(backend)
        env = config.make_env(config.env, backend, num_envs, 0, threads, engine)
        self._env = TorchEnv(env, place_learner(device).device)
        self._actor = policy.actor(env.spec).to(self._env.device)
        self._facts = {"checkpoint": policy.checkpoint.name, "device": str(self._env.device)}
        self._play(_WARMUP_STEPS)
        self._steps = min(steps or env.spec.max_episode_steps, env.spec.max_episode_steps)

    def measure(self) -> dict[str, float]:
        return self._play(self._steps)

    def describe(self) -> Description:
        settings = {**env_settings(self._env.array_env), **self._facts, "steps": self._steps}
        return Description(settings)

    def close(self) -> None:
        self._env.close()

    def _play(self, steps: int) -> dict[str, float]:
        """An episode succeeds if it lasts for all the steps."""
        from footfall_rl.nn.memory import mean_action, memory_size

        env = self._env
        obs = env.reset()
        # Only each env's first episode counts, so its memory needs no clearing.
        memory = obs["actor"].new_zeros(env.num_envs, memory_size(self._actor))
        playing = np.ones(env.num_envs, bool)
        returns, lengths = np.zeros((2, env.num_envs))
        inference_s, started, step = 0.0, perf_counter(), 0
        while playing.any() and step < steps:
            before = perf_counter()
            actions, memory = mean_action(self._actor, obs["actor"], memory)
            synchronise_devices()
            inference_s += perf_counter() - before
            result = env.step(actions)
            obs, step = result.obs, step + 1
            returns += result.reward.cpu().numpy() * playing
            lengths += playing
            playing &= ~result.terminated.cpu().numpy()
        return {
            "inferences_per_s": step * env.num_envs / inference_s,
            "env_steps_per_s": step * env.num_envs / (perf_counter() - started),
            "mean_return": float(returns.mean()),
            "episode_length": float(lengths.mean()),
            "success_rate": float(playing.mean()),
        }
