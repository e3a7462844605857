"""What PPO's losses are computed from."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from footfall_rl.algorithms.ppo.actor import PpoActor
from footfall_rl.nn.backprop import Backprop, PlainMlp
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.optimiser import Adam
from footfall_rl.storage.transitions import Transitions


def shuffled_minibatches(rollout: Transitions, count: int) -> Sequence[Tensor]:
    """Indices into the flattened rollout. With memory, each holds all steps of some envs."""
    (steps, envs), device = rollout.reward.shape, rollout.reward.device
    if not rollout.memory.shape[-1]:
        return torch.randperm(steps * envs, device=device).tensor_split(count)
    firsts = torch.arange(0, steps * envs, envs, device=device)[:, None]
    shares = torch.randperm(envs, device=device).tensor_split(count)
    return [(firsts + chosen).flatten() for chosen in shares]


def replayed_means(actor: PpoActor, rollout: Transitions, chosen: Tensor) -> Tensor:
    """The actor's mean actions for one of the `shuffled_minibatches`."""
    steps = len(rollout.reward) if actor.memory_size else 1

    def select(part: Tensor) -> Tensor:
        return torch.unflatten(part.flatten(0, 1).index_select(0, chosen), 0, (steps, -1))

    return actor.replay(rollout._replace(next_obs={}).map(select))


class Samples(NamedTuple):
    """What every update reads, worked out once for the rollout."""

    actor_input: Tensor  # normalised views
    critic_input: Tensor  # normalised
    action: Tensor
    old_log_prob: Tensor
    old_mean: Tensor  # with no columns, unless the schedule needs it
    old_value: Tensor
    advantage: Tensor
    target: Tensor


class Networks(NamedTuple):
    actor: PpoActor
    critic: nn.Module
    # Where these are None, autograd differentiates the network too.
    plain_actor: PlainMlp | None
    plain_critic: PlainMlp | None

    @classmethod
    def of(cls, actor: PpoActor, critic: nn.Module) -> "Networks":
        # A subclass may have a `forward` of its own.
        is_plain = type(actor) is PpoActor and not actor.memory_size
        plain_actor = PlainMlp.of(actor.network) if is_plain else None
        return cls(actor, critic, plain_actor, PlainMlp.of(critic))


class Minibatch:
    """Some of a rollout's samples. What is a property here is computed once, and only if used."""

    def __init__(
        self, networks: Networks, rollout: Transitions, samples: Samples, chosen: Tensor
    ) -> None:
        self._networks, self._rollout, self._samples = networks, rollout, samples
        self.chosen = chosen
        self._backprops: dict[nn.Module, Backprop] = {}

    @cached_property
    def policy(self) -> Gaussian:
        """The actor's distribution now, with gradients."""
        actor, plain = self._networks.actor, self._networks.plain_actor
        if plain is None:
            return actor.distribution(replayed_means(actor, self._rollout, self.chosen))
        views = self._select(self._samples.actor_input)
        self._backprops[actor] = backprop = Backprop(plain, views, actor.to_mean)
        return actor.distribution(backprop.output)

    @cached_property
    def ratio(self) -> Tensor:
        """Each action's probability now over that when it was taken, with gradients."""
        return self.log_ratio.exp()

    @cached_property
    def log_ratio(self) -> Tensor:
        action, old_log_prob = map(self._select, (self._samples.action, self._samples.old_log_prob))
        return self.policy.log_prob(action) - old_log_prob

    @cached_property
    def value(self) -> Tensor:
        """The critic's value now, with gradients."""
        critic, plain = self._networks.critic, self._networks.plain_critic
        inputs = self._select(self._samples.critic_input)
        if plain is None:
            return torch.squeeze(critic(inputs.to(self._samples.target.dtype)), -1)
        self._backprops[critic] = backprop = Backprop(plain, inputs)
        return backprop.output.squeeze(-1)

    @cached_property
    def advantage(self) -> Tensor:
        """The advantage, standardised over the rollout."""
        return self._select(self._samples.advantage)

    @cached_property
    def target(self) -> Tensor:
        """The λ-return."""
        return self._select(self._samples.target)

    @cached_property
    def old_value(self) -> Tensor:
        """The critic's value before the epochs began."""
        return self._select(self._samples.old_value)

    @cached_property
    def transitions(self) -> Transitions:
        """All that was recorded, such as the raw observations and the actions."""
        return self._rollout.map(lambda part: self._select(part.flatten(0, 1)))

    def leaves(self, network: nn.Module) -> list[Tensor]:
        """The tensors through which a loss can train `network`."""
        leaves: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        return [*leaves, backprop.output] if (backprop := self._backprops.get(network)) else leaves

    def minimise(self, loss: Tensor, network: nn.Module, optimiser: Adam) -> None:
        """One step for `network`, on a loss computed from this batch."""
        if backprop := self._backprops.pop(network, None):
            backprop.minimise(loss, optimiser)
        else:
            optimiser.minimise(loss)

    def _select(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.chosen)
