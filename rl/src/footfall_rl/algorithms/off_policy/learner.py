"""The learners that the off-policy algorithms extend."""

import copy
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from footfall_env_core.perf import scope
from footfall_rl.algorithms.base import BaseLearner, Problem, check_paired, reflection
from footfall_rl.algorithms.off_policy.actions import MovedJoints
from footfall_rl.algorithms.off_policy.settings import FastSettings, OffPolicySettings
from footfall_rl.machine.memory import free_bytes
from footfall_rl.nn.acceleration import Accelerator, LossFunction
from footfall_rl.nn.categorical import Support
from footfall_rl.nn.graphs import UpdateGraphs
from footfall_rl.nn.networks import Normaliser
from footfall_rl.nn.optimiser import Adam, flatten_parameters
from footfall_rl.nn.soap import Soap
from footfall_rl.storage.replay import Batch, Replay

_AUTO_SAVE_REPLAY_BYTES = 256_000_000

Metrics = dict[str, Tensor]


class TwinCritics(nn.Module):
    def __init__(self, build: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.first, self.second = build(), build()

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        """Logits, as (2, batch, atoms)."""
        inputs = torch.cat([obs, action], dim=-1)
        return torch.stack([self.first(inputs), self.second(inputs)]).float()


class OffPolicyLearner(BaseLearner):
    update_advice = "fewer --learner.updates-per-step"

    settings: OffPolicySettings

    def __init__(self, settings: OffPolicySettings, problem: Problem, **adam_options: Any) -> None:
        moved = MovedJoints(settings.joints, problem.spec)
        inputs = problem.spec.width("critic") + len(moved.indices)
        # Before the actor, since seeded runs draw their first weights in that order.
        critics = TwinCritics(partial(self.build_critic, settings, inputs))
        super().__init__(settings, problem)
        self._has_warned_of_saturation = False
        self.replay = Replay(
            self.layout, settings.replay_steps, problem.num_envs, problem.device, settings.n_step
        )
        self._graphs = UpdateGraphs(problem.device, settings.cuda_graph, self.process_group.size)
        self.accelerator = Accelerator(problem.device, settings.precision, settings.compile)
        self.moved, self.critics = moved, critics
        self.target_critics = copy.deepcopy(critics).requires_grad_(False)
        self.support = Support(settings.value_range, settings.atoms)
        if settings.symmetry:
            self.mirror_actor, self.mirror_critic, self.mirror_action = (
                reflection(problem.spec, group) for group in ("actor", "critic", "action")
            )
            check_paired(problem.spec, self.moved.indices)
        self.to(problem.device)
        self._target_weights = flatten_parameters(self.target_critics.parameters())
        self.actor_optimiser, self.critic_optimiser = (
            self._build_optimiser(network, adam_options) for network in (self.actor, critics)
        )

    @staticmethod
    @abstractmethod
    def build_critic(settings: Any, inputs: int) -> nn.Module: ...

    @abstractmethod
    def update(self, batch: Batch, with_actor: bool) -> None: ...

    def minimise(self, loss: LossFunction, optimiser: Adam, batch: Batch) -> Metrics:
        """Take one step on `loss`, and report and return its metrics."""
        metrics = self.accelerator.minimise(loss, optimiser, batch)
        self.report(**metrics)
        return metrics

    def ingest(self, rows: Tensor) -> None:
        self.replay.add(rows)

    def learn(self, progress: float) -> None:
        settings, steps = self.settings, self.replay.steps_added
        if steps < settings.warmup_steps:
            return
        self._schedule_rates(progress)
        ratio = settings.updates_per_step
        for _ in range(math.floor(steps * ratio) - math.floor((steps - 1) * ratio)):
            with_actor = self.updates % settings.actor_interval == 0
            self._graphs.run(partial(self._sample_and_update, with_actor), key=with_actor)
            self.updates += 1

    def truncate_episodes(self) -> None:
        self.replay.truncate_episodes()

    def experience(self, room: int = 0) -> dict[str, Any]:
        """`room` raises the bytes of replay that "auto" saves."""
        fits = self.replay.saved_bytes <= max(room, _AUTO_SAVE_REPLAY_BYTES)
        saves = {"always": True, "auto": fits, "never": False}[self.settings.save_replay]
        return {"replay": self.replay.state_dict()} if saves else {}

    def experience_at_stop(self) -> dict[str, Any]:
        # Saving copies the replay, and running out of memory would lose the whole checkpoint.
        return self.experience(free_bytes(torch.device("cpu")) // (2 * self.process_group.size))

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        if "replay" in experience:
            self.replay.load_state_dict(experience["replay"])
        else:
            warnings.warn(
                "the checkpoint holds no replay, so it is refilled before learning goes on. "
                "Pass --learner.save-replay always to keep it.",
                stacklevel=2,
            )

    def diagnostics(self) -> dict[str, str]:
        facts = {"update": self.accelerator.mode, "replay_fill": f"{self.replay.fill:.0%}"}
        return facts | ({} if self._target_weights.is_cpu else {"update_graph": self._graphs.mode})

    def review_metrics(self, means: Mapping[str, float]) -> None:
        if means.get("edge_mass", 0.0) > 0.5 and not self._has_warned_of_saturation:
            self._has_warned_of_saturation = True
            warnings.warn(
                "most returns lie at the edge of the critics' range, so they cannot be told "
                "apart. Widen --learner.value-range.",
                stacklevel=2,
            )

    def critic_metrics(self, loss: Tensor, target: Tensor) -> Metrics:
        return {
            "critic_loss": loss.detach(),
            "target_q": self.support.expectation(target).mean(),
            # If this is not near 0, returns do not fit `value_range`.
            "edge_mass": (target[..., 0] + target[..., -1]).mean(),
        }

    def _sample_and_update(self, with_actor: bool) -> None:
        settings = self.settings
        with scope("sample"):
            batch = self.replay.sample(settings.batch_size, settings.n_step, settings.gamma)
            if settings.symmetry:
                batch = self._with_mirror_images(batch)
            batch = batch._replace(action=self.moved.select(batch.action))
        self.update(batch, with_actor)
        with scope("target"):
            self._target_weights.lerp_(self.critic_optimiser.weights, settings.tau)

    def _build_optimiser(self, network: nn.Module, adam_options: Mapping[str, Any]) -> Adam:
        common = (network.parameters(), self.process_group, self.settings.learning_rate)
        if self.settings.optimiser == "soap":
            return Soap(*common, weight_decay=adam_options.get("weight_decay", 0.0))
        return Adam(*common, fp16=self.settings.precision == "fp16", **adam_options)

    def _schedule_rates(self, progress: float) -> None:
        first, last = self.settings.learning_rate, self.settings.final_learning_rate
        if last is not None:
            for optimiser in (part for part in self.children() if isinstance(part, Adam)):
                optimiser.rate.fill_(last + (first - last) * (1 + math.cos(math.pi * progress)) / 2)

    def _with_mirror_images(self, batch: Batch) -> Batch:
        return Batch(
            self.mirror_actor.doubled(batch.actor_obs),
            self.mirror_critic.doubled(batch.critic_obs),
            self.mirror_action.doubled(batch.action),
            batch.reward.repeat(2),
            batch.discount.repeat(2),
            self.mirror_actor.doubled(batch.next_actor_obs),
            self.mirror_critic.doubled(batch.next_critic_obs),
        )


class FastLearner(OffPolicyLearner):
    """What FastSAC and FastTD3 share: standardised observations, and critics that update first."""

    critic_settings = ("critic_hidden", "atoms", "value_range")
    critic_loss: LossFunction
    actor_loss: LossFunction

    def __init__(self, settings: FastSettings, problem: Problem, **adam_options: Any) -> None:
        super().__init__(settings, problem, weight_decay=settings.weight_decay, **adam_options)
        self.critic_normaliser = Normaliser(problem.spec.width("critic")).to(problem.device)

    def update(self, batch: Batch, with_actor: bool) -> None:
        actor, critic = self.actor.normaliser, self.critic_normaliser
        with scope("normalise"):  # The statistics come from replay, never from acting.
            actor.update(batch.actor_obs, self.process_group)
            critic.update(batch.critic_obs, self.process_group)
            batch = batch._replace(
                actor_obs=actor(batch.actor_obs),
                critic_obs=critic(batch.critic_obs),
                next_actor_obs=actor(batch.next_actor_obs),
                next_critic_obs=critic(batch.next_critic_obs),
            )
        with scope("critic"):
            self.update_critics(batch)
        if with_actor:
            with scope("actor"):
                self.minimise(self.actor_loss, self.actor_optimiser, batch)

    def update_critics(self, batch: Batch) -> None:
        self.minimise(self.critic_loss, self.critic_optimiser, batch)
