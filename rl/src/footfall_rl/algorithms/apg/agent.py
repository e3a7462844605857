"""Hands the actor and the critic to a window, and keeps what it finds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from footfall_env_core.gradients.window import Agent, Window
from footfall_env_core.lanes import build
from footfall_env_core.lanes.calls import Arguments, Routine
from footfall_env_core.lanes.target import Target
from footfall_env_core.state import Values
from footfall_rl.algorithms.apg.kernel import NETWORKS
from footfall_rl.algorithms.apg.kernel.networks import ACTIVATIONS, Layer
from footfall_rl.algorithms.apg.kernel.routines import Policy
from footfall_rl.algorithms.apg.settings import ApgSettings
from footfall_rl.algorithms.ppo.actor import PpoActor
from footfall_rl.nn.networks import Normaliser

# Each layer's weight and bias. A network is the sum of some such chains, from one observation.
Chain = list[tuple[Tensor, Tensor]]


class WindowAgent:
    """Its tensors have the axes (steps, envs, ...), and share their memory with the kernel."""

    def __init__(
        self,
        window: Window,
        settings: ApgSettings,
        actor: Sequence[Chain],
        critic: Chain,
        moves: Tensor,
    ) -> None:
        self._window, shape = window, (window.steps, *window.actions.shape)
        self.noise, self.means, self.gradients = (torch.zeros(shape) for _ in range(3))
        self.sizes, self.size_limits = torch.zeros(shape[:2]), torch.zeros(window.steps)
        obs = window.rollout.obs
        self._actor = self._lay_out(settings, actor, "actor", obs["actor"])
        self._critic = self._lay_out(settings, [critic], "critic", obs["critic"][1:])
        self._actor.allocate(window.lanes, window.steps, window.groups, kept_shares=1)
        shared = ("noise", "means", "gradients", "sizes", "size_limits")
        self._actor.set(**{name: getattr(self, name).numpy() for name in shared})
        self._actor.set(actions=window.actions, moves=moves.numpy())
        self._actor.set(adjoints=window.adjoints, action_adjoints=window.action_adjoints)
        library = build.load(NETWORKS, Target.host())
        act, pull_back = (Routine(library[name], self._actor) for name in ("act", "pull_back"))
        window.attach(Agent(act, Routine(library["bootstrap"], self._critic), pull_back))

    def load_weights(self, actor: Sequence[Chain], critic: Chain) -> None:
        for arguments, chains in ((self._actor, actor), (self._critic, [critic])):
            parts = [part.flatten() for chain in chains for layer in chain for part in layer]
            torch.cat(parts, out=torch.from_numpy(arguments.values["weights"]))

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

    def _lay_out(
        self, settings: ApgSettings, chains: Sequence[Chain], group: str, obs: Values
    ) -> Arguments:
        window, width = self._window, obs.shape[-1]
        hidden = sum(len(bias) for chain in chains for _, bias in chain[:-1])
        result = (width + hidden, width + hidden + len(chains[0][-1][1]))
        rows, weights, units = [], 0, width
        for chain in chains:
            inputs = (0, width)
            for index, (weight, bias) in enumerate(chain):
                is_hidden = index < len(chain) - 1
                outputs = (units, units := units + len(bias)) if is_hidden else result
                rows.append((inputs, outputs, weights, weights + weight.numel(), is_hidden))
                inputs, weights = outputs, weights + weight.numel() + len(bias)
        arguments = Arguments(
            Policy,
            envs=len(window.actions),
            layers=np.array(rows, Layer.dtype()),
            weights=np.zeros(weights, np.float32),
            activation=ACTIVATIONS.index(settings.activation),
            obs=obs,
            obs_adjoints=window.observation_adjoints[group],
            gamma=settings.gamma,
        )
        arguments.allocate(window.lanes, window.threads, units=result[1])
        arguments.allocate(window.lanes, window.steps, window.groups, slopes=result[0])
        return arguments


def actor_chains(actor: PpoActor) -> list[Chain]:
    """A chain for each view, with the mirrors and the normaliser folded into its ends."""
    (first, first_bias), *rest = _normalised(actor.network, actor.normaliser)
    to_views = actor.to_views.split(len(actor.to_views), dim=1)
    chains = []
    for to_view, to_mean in zip(to_views, actor.to_mean.chunk(len(to_views)), strict=True):
        *chain, (last, last_bias) = (first @ to_view.T, first_bias), *rest
        chains.append([*chain, (to_mean.T @ last, last_bias @ to_mean)])
    return chains


def critic_chain(critic: nn.Module, inputs: Normaliser, values: Normaliser) -> Chain:
    """From plain observations to values in the rewards' own units."""
    *chain, (last, last_bias) = _normalised(critic, inputs)
    return [*chain, (last * values.scale, values.invert(last_bias))]


def _normalised(network: nn.Module, normaliser: Normaliser) -> Chain:
    linear = [layer for layer in network.children() if isinstance(layer, nn.Linear)]
    (first, bias), *rest = [(layer.weight.detach(), layer.bias.detach()) for layer in linear]
    scaled = first / normaliser.scale
    return [(scaled, bias - scaled @ normaliser.mean), *rest]
