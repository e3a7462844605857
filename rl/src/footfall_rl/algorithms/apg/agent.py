"""Hands the actor and the critic to a window, and keeps what it finds."""

import numpy as np
import torch
from torch import Tensor

from footfall_env_core.gradients.window import Agent, Window
from footfall_env_core.lanes import build
from footfall_env_core.lanes.calls import Arguments, Routine
from footfall_env_core.lanes.target import Target
from footfall_env_core.state import Values
from footfall_rl.algorithms.apg.chains import Chain, PackedChains
from footfall_rl.algorithms.apg.kernel import NETWORKS
from footfall_rl.algorithms.apg.kernel.networks import ACTIVATIONS
from footfall_rl.algorithms.apg.kernel.routines import Policy
from footfall_rl.algorithms.apg.settings import ApgSettings

Networks = tuple[list[Chain], list[Chain]]  # the actor and the critic


class WindowAgent:
    """The policy's kernel, and the tensors that it shares, with the axes (steps, envs, ...)."""

    def __init__(
        self, window: Window, settings: ApgSettings, networks: Networks, moves: Tensor
    ) -> None:
        self._window, shape = window, (window.steps, *window.actions.shape)
        self.noise, self.means, self.gradients = (torch.zeros(shape) for _ in range(3))
        self.sizes, self.size_limits = torch.zeros(shape[:2]), torch.zeros(window.steps)
        obs = window.rollout.obs
        self._networks = [PackedChains(chains) for chains in networks]
        self._actor = self._arguments(settings, self._networks[0], "actor", obs["actor"])
        self._critic = self._arguments(settings, self._networks[1], "critic", obs["critic"][1:])
        self._actor.allocate(window.lanes, window.steps, window.groups, kept_shares=1)
        shared = ("noise", "means", "gradients", "sizes", "size_limits")
        self._actor.set(**{name: getattr(self, name).numpy() for name in shared})
        self._actor.set(actions=window.actions, moves=moves.numpy())
        self._actor.set(adjoints=window.adjoints, action_adjoints=window.action_adjoints)
        library = build.load(NETWORKS, Target.host())
        act, pull_back = (Routine(library[name], self._actor) for name in ("act", "pull_back"))
        window.attach(Agent(act, Routine(library["bootstrap"], self._critic), pull_back))

    def load_weights(self, networks: Networks) -> None:
        for network, chains in zip(self._networks, networks, strict=True):
            network.load(chains)

    def gradients_by_reward(self) -> Values:
        """(rewards, steps, envs, actions): each reward's part of `gradients`, for the first envs.

        The rest of them comes from the critic.
        """
        own, parts = self.gradients.numpy(), []
        self._actor.set(repeats_clipping=True, gradients=(part := np.zeros_like(own)))
        for reward in range(len(self._window.reward_names)):
            envs = self._window.pull_back_reward(reward)
            parts.append(part[:, :envs].copy())
        self._actor.set(repeats_clipping=False, gradients=own)
        return np.array(parts)

    def _arguments(
        self, settings: ApgSettings, network: PackedChains, group: str, obs: Values
    ) -> Arguments:
        window = self._window
        arguments = Arguments(
            Policy,
            envs=len(window.actions),
            layers=network.layers,
            weights=network.weights,
            panels=network.panels,
            activation=ACTIVATIONS.index(settings.activation),
            obs=obs,
            obs_adjoints=window.observation_adjoints[group],
            gamma=settings.gamma,
        )
        arguments.allocate(window.lanes, window.threads, units=network.units)
        arguments.allocate(window.lanes, window.steps, window.groups, slopes=network.hidden_end)
        return arguments
