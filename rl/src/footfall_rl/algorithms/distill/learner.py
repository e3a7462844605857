"""Distillation's update, after DAgger (Ross et al., 2011): the student acts, the teacher labels.

The label is the teacher's mean action, within the action limits. The loss stays above zero as far
as the teacher uses what the student cannot infer.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from footfall_env_core.errors import InputError
from footfall_env_core.perf import scope
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP, DistillSettings
from footfall_rl.algorithms.on_policy import OnPolicyLearner
from footfall_rl.algorithms.ppo.actor import PpoActor, PpoExplorer
from footfall_rl.algorithms.ppo.learner import PpoLearner
from footfall_rl.algorithms.ppo.minibatch import replayed_means, shuffled_minibatches
from footfall_rl.nn.graphs import UpdateGraphs
from footfall_rl.nn.memory import memory_size, unroll
from footfall_rl.nn.soap import OPTIMISERS
from footfall_rl.storage.transitions import Transitions


class DistillLearner(OnPolicyLearner):
    """The teacher is no submodule, so checkpoints and `--init` see only the student."""

    Actor = PpoActor
    Explorer = PpoExplorer
    update_advice = "fewer --learner.epochs"
    actor_settings = PpoLearner.actor_settings
    initial_values: ClassVar[Mapping[str, str]] = PpoLearner.initial_values

    settings: DistillSettings
    actor: PpoActor

    def __init__(self, settings: DistillSettings, problem: Problem) -> None:
        if problem.teacher is None:
            raise InputError("distill needs a teacher, which only `footfall train` can give it.")
        super().__init__(settings, problem)
        device, spec = problem.device, problem.spec
        self.actor.log_std.requires_grad_(False)
        self._limit = torch.tensor(spec.action_limit, device=device)
        # A graph reads only the memory that it was captured with.
        samples = settings.rollout_steps * problem.num_envs
        self._labels = torch.zeros(samples, spec.num_actions, device=device)
        # As the rollout begins.
        width = memory_size(problem.teacher)
        self._teacher_memory = torch.zeros(problem.num_envs, width, device=device)
        self._graphs = UpdateGraphs(device, settings.cuda_graph, self.process_group.size)
        self.actor_optimiser = OPTIMISERS[settings.optimiser](
            self.actor.parameters(),
            self.process_group,
            settings.learning_rate,
            max_grad_norm=settings.max_grad_norm,
        )

    @torch.no_grad()
    def update(self, rollout: Transitions, progress: float) -> None:
        settings = self.settings
        first, last = settings.learning_rate, settings.final_learning_rate
        self.actor_optimiser.rate.fill_(first + progress * (last - first))
        # Outside the graph, since a user's actor may do what cannot be captured.
        with scope("teacher"):
            # The env clips actions, so what lies beyond the limit is not worth learning.
            torch.clamp(self._teacher_actions(rollout), -self._limit, self._limit, out=self._labels)
        self._graphs.run(lambda: self._learn_from(rollout))
        self.updates += settings.epochs * settings.minibatches

    def truncate_episodes(self) -> None:
        super().truncate_episodes()
        if not self._filled:  # The step to mark has been learned from already.
            self._teacher_memory.zero_()

    def experience(self) -> dict[str, Any]:
        return super().experience() | {"teacher_memory": self._teacher_memory.clone()}

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        super().load_experience(experience)
        self._teacher_memory.copy_(experience["teacher_memory"])

    def diagnostics(self) -> dict[str, str]:
        return {} if self._rollout.is_cpu else {"update_graph": self._graphs.mode}

    def _teacher_actions(self, rollout: Transitions) -> Tensor:
        """A teacher with memory follows the student's episodes."""
        teacher: Any = self.problem.teacher
        obs, ended = rollout.obs[TEACHER_GROUP], rollout.ended
        if not memory_size(teacher):
            return torch.as_tensor(teacher(obs.flatten(0, 1)))
        starts = obs.new_zeros(len(obs), *self._teacher_memory.shape)
        starts[0] = self._teacher_memory
        actions, memory = unroll(teacher, obs, starts, ended)
        self._teacher_memory = memory.masked_fill(ended[-1, :, None], 0)
        return actions.flatten(0, 1)

    def _learn_from(self, rollout: Transitions) -> None:
        actor = self.actor
        with scope("normalise"):
            views = actor.views(rollout.obs["actor"].flatten(0, 1))
            actor.normaliser.update(views, self.process_group)
        for _ in range(self.settings.epochs):
            for chosen in shuffled_minibatches(rollout, self.settings.minibatches):
                with scope("actor"):
                    with torch.enable_grad():
                        labels = self._labels.index_select(0, chosen)
                        loss = mse_loss(replayed_means(actor, rollout, chosen), labels)
                    self.actor_optimiser.minimise(loss)
                self.report(imitation_loss=loss)
        self.report(learning_rate=self.actor_optimiser.rate)
