"""PPO's update. To add a loss, extend `actor_losses` or `critic_losses`."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_env_core.perf import scope
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.checks import check_losses
from footfall_rl.algorithms.on_policy import OnPolicyLearner, estimate_advantages
from footfall_rl.algorithms.ppo import losses
from footfall_rl.algorithms.ppo.actor import PpoActor, PpoExplorer
from footfall_rl.algorithms.ppo.minibatch import Minibatch, Networks, Samples, shuffled_minibatches
from footfall_rl.algorithms.ppo.settings import PpoSettings
from footfall_rl.nn.backprop import PlainMlp
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.graphs import Job, UpdateGraphs
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.nn.products import product_dtype
from footfall_rl.nn.side_thread import sharing, side_thread
from footfall_rl.nn.soap import OPTIMISERS
from footfall_rl.storage.transitions import Transitions


class PpoLearner(OnPolicyLearner):
    Actor = PpoActor
    Explorer = PpoExplorer
    update_advice = "fewer --learner.epochs"
    actor_settings = ("actor_hidden", "memory_size", "activation", "symmetry", "joints")
    critic_settings = ("critic_hidden", "activation", "normalise_values")
    initial_values: ClassVar[Mapping[str, str]] = {"initial_std": "actor.log_std"}
    # Promises that allow a faster update. They are not inherited: a subclass makes them anew.
    # Neither network's losses read or change the other, so the two may update side by side.
    independent_losses: ClassVar[bool] = True
    # The update reads no Python value that changes, so a CUDA graph may replay it.
    capturable: ClassVar[bool] = True

    settings: PpoSettings
    actor: PpoActor

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.independent_losses = vars(cls).get("independent_losses", False)
        cls.capturable = vars(cls).get("capturable", False)

    def __init__(self, settings: PpoSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        if not isinstance(self.actor, PpoActor):
            raise InputError(
                "PPO's actor must be a PpoActor. For any other, extend OnPolicyLearner."
            )
        if self.actor.memory_size:  # A subclass may have memory without the setting.
            settings.check_sequences(problem.num_envs)
        width = problem.spec.width("critic")
        self.critic: nn.Module = mlp(width, settings.critic_hidden, 1, settings.activation)
        self.critic_normaliser = Normaliser(width)
        self.value_normaliser = Normaliser(1) if settings.normalise_values else None
        self.to(problem.device)
        self._dtype = product_dtype(settings.precision, problem.device)
        # Where the linear schedule stands.
        self._highest_rate = torch.tensor(settings.learning_rate, device=problem.device)
        self._graphs = UpdateGraphs(problem.device, settings.cuda_graph, self.process_group.size)
        if not self.capturable:
            self._graphs.prefer_eager(
                f"a graph would freeze the Python values that {type(self).__name__} reads"
            )
        build = partial(OPTIMISERS[settings.optimiser], max_grad_norm=settings.max_grad_norm)
        self.actor_optimiser, self.critic_optimiser = (
            build(network.parameters(), self.process_group, settings.learning_rate)
            for network in (self.actor, self.critic)
        )

    def actor_losses(self, batch: Minibatch) -> dict[str, Tensor]:
        """The actor's losses by name. Their sum trains it, and each is logged."""
        clip, bonus = self.settings.clip, self.settings.entropy_bonus
        ceiling = self.settings.dual_clip
        ratio = batch.ratio if ceiling is None else losses.capped_ratio(batch.log_ratio, ceiling)
        terms = {"policy_loss": losses.clipped_surrogate(ratio, batch.advantage, clip)}
        if bonus:
            terms["entropy_loss"] = losses.entropy_loss(batch.policy.entropy(), bonus)
        return terms

    def critic_losses(self, batch: Minibatch) -> dict[str, Tensor]:
        """The critic's losses by name. Their sum trains it, and each is logged."""
        if self.settings.clip_value_loss:
            clip = self.settings.clip
            loss = losses.clipped_value_loss(batch.value, batch.target, batch.old_value, clip)
        else:
            loss = losses.value_loss(batch.value, batch.target)
        return {"value_loss": loss}

    @torch.no_grad()
    def update(self, rollout: Transitions, progress: float) -> None:
        settings, earlier = self.settings, self.updates
        if settings.schedule == "linear":
            first, last = settings.learning_rate, settings.final_learning_rate
            self._highest_rate.fill_(first + progress * (last - first))
        if rollout.reward.untyped_storage() is self._rollout.untyped_storage():
            self._graphs.run(partial(self._learn_from, rollout))
        else:  # A graph reads only the memory that it was captured with.
            self._learn_from(rollout)
        self.updates = earlier + settings.epochs * settings.minibatches

    def diagnostics(self) -> dict[str, str]:
        return {} if self._rollout.is_cpu else {"update_graph": self._graphs.mode}

    def _learn_from(self, rollout: Transitions) -> None:
        settings, actor = self.settings, self.actor
        if settings.schedule == "linear":
            rate, highest = self.actor_optimiser.rate, self._highest_rate
            rate.copy_(highest if settings.max_kl is None else rate.minimum(highest))
        # The networks update side by side only where the result cannot depend on timing. Ranks
        # must average gradients in one order.
        independent = self.process_group.size == 1 and self.independent_losses
        with side_thread(self.problem.device.type == "cpu" and independent) as start:
            with scope("advantages"):
                views, samples = self._prepare(rollout)
            self._run_epochs(rollout, samples, start)
            # After the epochs, so that they began from the policy that acted.
            with scope("normalise"):
                critic_obs = rollout.obs["critic"]
                start(partial(self.critic_normaliser.update, critic_obs, self.process_group))
                actor.normaliser.update(views, self.process_group)
        std, moves = actor.log_std.exp(), actor.moves
        self.report(entropy=actor.distribution(samples.old_mean).entropy())
        self.report(action_std=std.mean() if moves is None else std @ moves / moves.sum())
        self.report(learning_rate=self.actor_optimiser.rate)

    def _prepare(self, rollout: Transitions) -> tuple[Tensor, Samples]:
        """The actor's views before they are normalised, and what every update reads."""
        parts: dict[str, Tensor] = {}
        with sharing() as offer:
            offer(lambda: parts.update(self._actors_samples(rollout)))
            parts.update(self._critics_samples(rollout))
        return parts.pop("views"), Samples(**parts)

    def _actors_samples(self, rollout: Transitions) -> dict[str, Tensor]:
        obs = rollout.obs["actor"].flatten(0, 1)
        views = self.actor.views(obs)
        return {
            "views": views,
            "actor_input": self.actor.normaliser(views).to(self._dtype),
            "action": rollout.action.flatten(0, 1),
            "old_log_prob": rollout.log_prob.flatten(),
            "old_mean": self.actor.replay(rollout)
            if self.settings.schedule == "kl"
            else obs[:, :0],
        }

    def _critics_samples(self, rollout: Transitions) -> dict[str, Tensor]:
        critic_obs = self.critic_normaliser(rollout.obs["critic"])
        value = (PlainMlp.of(self.critic) or self.critic)(critic_obs).squeeze(-1)
        next_value = self._next_values(rollout, value)
        gamma, gae_lambda = self.settings.gamma, self.settings.gae_lambda
        if (scale := self.value_normaliser) is not None:
            value, next_value = scale.invert(value), scale.invert(next_value)
        advantage = estimate_advantages(rollout, value, next_value, gamma, gae_lambda)
        target = advantage + value
        if scale is not None:
            scale.update(target[..., None], self.process_group)
            value, target = scale(value), scale(target)
        centred = advantage - self.process_group.mean(advantage.mean())
        standardised = centred / (self.process_group.mean(centred.square().mean()).sqrt() + 1e-8)
        return {
            "critic_input": critic_obs.flatten(0, 1).to(self._dtype),
            "old_value": value.flatten(),
            "advantage": standardised.flatten(),
            "target": target.flatten(),
        }

    def _next_values(self, rollout: Transitions, value: Tensor) -> Tensor:
        def value_of(obs: Tensor) -> Tensor:
            return torch.squeeze(self.critic(self.critic_normaliser(obs)), -1)

        if not value.is_cpu:  # Choosing among the steps would wait for the device.
            return value_of(rollout.next_obs["critic"])
        # Within an episode the next value is the next step's. Only the rest need the critic.
        next_value = value.roll(-1, 0)
        unknown = rollout.truncated > 0
        unknown[-1] = True
        next_value[unknown] = value_of(rollout.next_obs["critic"][unknown])
        return next_value

    def _run_epochs(
        self, rollout: Transitions, samples: Samples, start: Callable[[Job], None]
    ) -> None:
        """Update on every minibatch. `start` runs the critic's updates, which may outlast this."""
        settings = self.settings
        networks, old_log_std = Networks.of(self.actor, self.critic), self.actor.log_std.clone()
        batches = deque(
            Minibatch(networks, rollout, samples, chosen)
            for _ in range(settings.epochs)
            for chosen in shuffled_minibatches(rollout, settings.minibatches)
        )

        def start_critic(batch: Minibatch) -> None:
            rate = self.actor_optimiser.rate.clone()
            with scope("critic"):
                start(partial(self._update_critic, batch, rate, batch is first))

        first, log_ratios = None if self.updates else batches[0], []
        # Unless the actor's updates decide its rate or its losses, the critic goes ahead.
        if critic_leads := self.independent_losses and settings.schedule != "kl":
            for batch in batches:
                start_critic(batch)
        while batches:
            batch = batches.popleft()
            with scope("actor"):
                loss = self._total("actor", self.actor_losses, batch, batch is first)
                if settings.schedule == "kl":
                    old = Gaussian(samples.old_mean[batch.chosen], old_log_std, self.actor.moves)
                    self._steer_rate(old, batch)
                else:
                    log_ratios.append(batch.log_ratio.detach())
                batch.minimise(loss, self.actor, self.actor_optimiser)
            if not critic_leads:
                start_critic(batch)
            if not self.independent_losses:  # The critic's losses could read it at any moment.
                self.updates += 1
        if log_ratios:  # An estimate, which needs no earlier mean.
            log_ratio = torch.cat(log_ratios).double()
            self._limit_rate((log_ratio.expm1() - log_ratio).mean())

    def _steer_rate(self, old_policy: Gaussian, batch: Minibatch) -> None:
        """Steer the rate to `target_kl`, exactly as the adaptive schedule of rsl_rl does."""
        kl = self.process_group.mean(old_policy.kl(batch.policy).mean())
        target, rate = self.settings.target_kl, self.actor_optimiser.rate
        rate.mul_(1.5 ** ((kl < target / 2).int() - (kl > 2 * target).int())).clamp_(1e-5, 1e-2)
        self.report(kl=kl)

    def _limit_rate(self, kl: Tensor) -> None:
        """Lower the rate while the KL divergence exceeds `max_kl`.

        As the deviations shrink, one rate moves the policy further, and mostly by noise.
        """
        if (limit := self.settings.max_kl) is not None:
            factor = (limit / self.process_group.mean(kl)).clamp(0.5, 2) ** 0.25
            self.actor_optimiser.rate.mul_(factor).clamp_(max=self._highest_rate)
        self.report(kl=kl)

    def _update_critic(self, batch: Minibatch, rate: Tensor, is_first: bool) -> None:
        self.critic_optimiser.rate.copy_(rate)
        loss = self._total("critic", self.critic_losses, batch, is_first)
        batch.minimise(loss, self.critic, self.critic_optimiser)

    def _total(
        self,
        role: str,
        losses_of: Callable[[Minibatch], dict[str, Tensor]],
        batch: Minibatch,
        is_first: bool,
    ) -> Tensor:
        with torch.enable_grad():
            terms = losses_of(batch)
            if not isinstance(terms, Mapping):
                raise InputError(f"{role}_losses must return a dictionary of named losses.")
            for name, term in terms.items():
                if not (isinstance(term, Tensor) and term.requires_grad):
                    raise InputError(
                        f"the loss {name} has no gradient, so it would train nothing. Compute it "
                        "from batch.policy, batch.value or the networks, or log it with report()."
                    )
            self.report(**terms)
            if is_first:
                check_losses(self, terms, role, batch.leaves(self.get_submodule(role)))
            return reduce(torch.add, terms.values())
