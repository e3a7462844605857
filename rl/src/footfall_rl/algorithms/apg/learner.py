"""APG's update: the actor regresses on its own actions, moved a little along their gradient.

The short window that ends in a critic follows SHAC (Xu et al., 2022). Clipping each env's gradient
at each step, and regressing on moved actions, follow NablaMimic.

Recovering from a push needs a high clip, which slows the first gait: hence `clip_warmup`.
`reward_floor` raises only what the critic learns from, and does not cut the gradient. A reward's
share is the summed size of the action gradients that it alone gives, over that of all rewards.
"""

import copy
import itertools
import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from footfall_env_core.gradients.window import Window
from footfall_env_core.perf import scope
from footfall_rl.algorithms.apg.agent import Networks, WindowAgent
from footfall_rl.algorithms.apg.chains import actor_chains, critic_chain
from footfall_rl.algorithms.apg.settings import ApgSettings
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.on_policy import Outcomes, estimate_advantages
from footfall_rl.algorithms.ppo.actor import PpoActor, PpoExplorer
from footfall_rl.algorithms.window_learner import GRADIENT_SHARE, WindowLearner
from footfall_rl.nn.backprop import Backprop, PlainMlp
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.nn.optimiser import flatten_parameters
from footfall_rl.nn.products import product_dtype
from footfall_rl.nn.side_thread import side_thread
from footfall_rl.nn.soap import OPTIMISERS

_SHARES_INTERVAL = 64  # windows. Measuring the shares takes about as long as two.
_FIRST_CLIP = 2.0
_LEAST_PACE = 0.3  # of `action_step`, as the learning rate falls


class ApgLearner(WindowLearner):
    """`trainee` acts and learns. `actor`, which is the policy, is a running average of it."""

    Actor = PpoActor
    Explorer = PpoExplorer
    update_advice = "fewer --learner.minibatches, or smaller networks"
    actor_settings = ("actor_hidden", "activation", "symmetry", "joints")
    critic_settings = ("critic_hidden", "activation")

    settings: ApgSettings
    actor: PpoActor
    size_limits: Tensor  # for each step of a window, the most that an action gradient may be

    def __init__(self, settings: ApgSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.trainee = copy.deepcopy(self.actor)
        width = problem.spec.width("critic")
        self.critic = mlp(width, settings.critic_hidden, 1, settings.activation, head_std=0.01)
        self.critic_normaliser, self.value_normaliser = Normaliser(width), Normaliser(1)
        build = partial(OPTIMISERS[settings.optimiser], max_grad_norm=settings.max_grad_norm)
        group, network = self.process_group, self.trainee.network
        self.actor_optimiser = build(network.parameters(), group, settings.learning_rate)
        critic_rate = settings.critic_learning_rate
        self.critic_optimiser = build(self.critic.parameters(), group, critic_rate)
        self._dtype = product_dtype(settings.precision, problem.device)
        self._windows_launched = itertools.count()
        self._plain_actor, self._plain_critic = _plain(network), _plain(self.critic)
        self._average = flatten_parameters(self.actor.network.parameters())
        self.register_buffer("size_limits", torch.zeros(settings.window_steps))
        moves = self.actor.moves
        self._moves = torch.ones(problem.spec.num_actions) if moves is None else moves
        loudness = torch.linspace(settings.exploration_std, 0, problem.num_envs)
        self._noise_std = loudness[:, None] * self._moves

    @torch.no_grad()
    def connect(self, window: Window) -> None:
        if not self.updates:  # `--init` may have given the actor other weights.
            self.trainee.load_state_dict(self.actor.state_dict())
        self._window, self._bounds = window, torch.tensor(window.env.action_bounds.T).float()
        self._agent = WindowAgent(window, self.settings, self._chains(), self._moves)

    @torch.no_grad()
    def run_window(self) -> dict[str, float]:
        window, agent = self._window, self._agent
        agent.load_weights(self._chains())
        agent.noise.normal_().mul_(self._noise_std)
        agent.size_limits[:] = self.size_limits if self.updates else math.inf
        window.cut_short((torch.rand(self.problem.num_envs) < self.settings.restart_chance).numpy())
        log = window.run()
        if not self.updates:  # The limits come from the window before, and there was none.
            agent.size_limits[:] = self._measure_limits(0.0)
            window.pull_back_again()
        # Not in the very first window, whose policy does nothing yet.
        if self.updates and next(self._windows_launched) % _SHARES_INTERVAL == 0:
            self._report_shares()
        return log

    @torch.no_grad()
    def learn(self, progress: float) -> None:
        settings, group = self.settings, self.process_group
        pace = 1 + progress * (settings.final_learning_rate / settings.learning_rate - 1)
        self.actor_optimiser.rate.fill_(settings.learning_rate * pace)
        self.size_limits[:] = group.mean(self._measure_limits(progress))
        batches = torch.randperm(self._agent.sizes.numel()).tensor_split(settings.minibatches)
        # Ranks must average their gradients in one order.
        with side_thread(group.size == 1) as start:
            with scope("critic"):
                start(partial(self._fit_critic, batches))
            with scope("actor"):
                self._fit_actor(batches, settings.action_step * max(pace, _LEAST_PACE))
        self.updates += settings.minibatches
        windows = self.updates // settings.minibatches
        self._average.lerp_(self.actor_optimiser.weights, max(1 - settings.averaging, 1 / windows))
        self.actor.normaliser.load_state_dict(self.trainee.normaliser.state_dict())
        self.report(learning_rate=self.actor_optimiser.rate)

    def _chains(self) -> Networks:
        critic = critic_chain(self.critic, self.critic_normaliser, self.value_normaliser)
        return actor_chains(self.trainee), [critic]

    def _measure_limits(self, progress: float) -> Tensor:
        """For each step, a multiple of the median size of the gradients that are not zero."""
        sizes, clip, warmup = (
            self._agent.sizes,
            self.settings.gradient_clip,
            self.settings.clip_warmup,
        )
        if progress < warmup:
            clip = min(clip, _FIRST_CLIP + (clip - _FIRST_CLIP) * progress / warmup)
        medians = sizes.where(sizes > 0, math.nan).nanmedian(dim=1).values
        return (clip * medians).nan_to_num(math.inf)

    def _fit_actor(self, batches: tuple[Tensor, ...], step: float) -> None:
        agent, trainee = self._agent, self.trainee
        size = self.process_group.mean(agent.gradients.square().sum(-1).mean()).sqrt()
        moved = agent.gradients * (step * self._moves.sum().sqrt() / (size + 1e-20))
        # An action past its bounds has no gradient, and would otherwise never come back.
        targets = (agent.means + moved).flatten(0, 1).clamp_(*self._bounds)
        obs = torch.from_numpy(self._window.rollout.obs["actor"][:-1]).flatten(0, 1)
        for chosen in batches:
            views = trainee.views(obs.index_select(0, chosen))
            inputs = trainee.normaliser(views).to(self._dtype)
            backprop = Backprop(self._plain_actor, inputs, trainee.to_mean)
            backprop.regress(targets.index_select(0, chosen), self.actor_optimiser)
        # Neighbouring steps are much alike, so one batch tells as much as all.
        trainee.normaliser.update(views, self.process_group)
        is_clipped = agent.sizes > agent.size_limits[:, None]
        self.report(action_gradient=size, clipped_share=is_clipped.float().mean())

    def _fit_critic(self, batches: tuple[Tensor, ...]) -> None:
        rollout, settings = self._window.rollout, self.settings
        obs = torch.from_numpy(rollout.obs["critic"])
        inputs = self.critic_normaliser(obs).to(self._dtype)
        values = self._values(inputs)
        following, truncated = values[1:].clone(), rollout.truncated
        last_obs = torch.from_numpy(rollout.last_obs["critic"][truncated])
        following[torch.from_numpy(truncated)] = self._values(self.critic_normaliser(last_obs))
        parts = (rollout.reward, rollout.terminated, truncated)
        outcomes = Outcomes(*(torch.from_numpy(part).float() for part in parts))
        discounts = (settings.gamma, settings.gae_lambda)
        advantage = estimate_advantages(outcomes, values[:-1], following, *discounts)
        returns = (advantage + values[:-1]).reshape(-1, 1)
        self.value_normaliser.update(returns, self.process_group)
        targets, inputs = self.value_normaliser(returns), inputs.flatten(0, 1)
        for chosen in batches:
            backprop = Backprop(self._plain_critic, inputs.index_select(0, chosen))
            loss = backprop.regress(targets.index_select(0, chosen), self.critic_optimiser)
            self.report(value_loss=loss)
        self.critic_normaliser.update(obs.flatten(0, 1).index_select(0, chosen), self.process_group)

    def _values(self, inputs: Tensor) -> Tensor:
        return self.value_normaliser.invert(self._plain_critic(inputs.to(self._dtype))).squeeze(-1)

    def _report_shares(self) -> None:
        parts = self._agent.gradients_by_reward()
        sizes = np.linalg.norm(parts, axis=-1).sum(axis=(1, 2)) if parts.size else np.zeros(0)
        shares = zip(self._window.reward_names, sizes / (sizes.sum() or 1), strict=True)
        self.report(**{GRADIENT_SHARE + name: share for name, share in shares})


def _plain(network: nn.Module) -> PlainMlp:
    plain = PlainMlp.of(network)
    assert plain is not None
    return plain
