"""Scores a run as it trains, on a few envs of its task's evaluation.

These scores draw learning curves and choose the best checkpoint. Their episodes are not the final
evaluation's, so that the choice does not flatter it.
"""

import math
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.progress import reporting_to
from footfall_env_core.task import Task
from footfall_env_core.tasks.flight import as_scored
from footfall_env_core.term import with_role
from footfall_rl.machine.ranks import threads_each
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.runs.evaluation import score_episodes
from footfall_rl.runs.policy import Policy, TrainedPolicy
from footfall_rl.spec import RunSpec
from footfall_rl.training.milestones import Milestones
from footfall_rl.training.progress import Progress

_SEED = 2025
_COUNTED_S = 3.0  # A score costs by its steps, and hardly by its envs.
_COUNTS = (4, 5, 10, 20)  # They divide 100, so that a score falls on a step that is logged.
_LEAST_COST = 16_000  # in env steps. However small an evaluation is, its checkpoint takes time.


class Scorer:
    """Holds the envs, which start every score from the same state. Close it."""

    def __init__(self, config: RunSpec, progress: Progress, milestones: Milestones) -> None:
        self._config, self._progress, self._milestones = config, progress, milestones
        self._passed = milestones.passed(progress.env_steps)
        task = _brief(config.env)
        self.backend = config.runner.score_backend or _quickest_backend(config)
        engine, threads = config.engine_options(self.backend), threads_each(config.threads)
        self._env = config.make_env(task, self.backend, _count_envs(config), _SEED, threads, engine)
        self._start = self._env.state_dict()
        self._has_failed = False

    @classmethod
    def for_run(cls, config: RunSpec, progress: Progress) -> "Scorer | None":
        """A scorer, unless the run has turned it off, or is too short to afford one."""
        interval = config.runner.score_interval_steps
        is_wanted = config.runner.score_envs and (interval or config.runner.evaluate)
        if not is_wanted or config.env.evaluation is None:
            return None
        if interval:
            return cls(config, progress, Milestones(interval))
        episode_steps = _brief(config.env).episode_s / config.env.physics.control_dt
        if clips := config.clips(config.env):
            episode_steps = min(episode_steps, max(clip.frames for clip in clips))
        cost = max(_count_envs(config) * episode_steps, _LEAST_COST)
        # By the square root, a longer run gets more scores, and spends a smaller share on them.
        affordable = round(math.sqrt(progress.usual_steps / cost))
        count = max((count for count in _COUNTS if count <= affordable), default=0)
        milestones = Milestones(progress.usual_steps, count, thin_out=True)
        return cls(config, progress, milestones) if count else None

    def is_due(self, env_steps: int) -> bool:
        return not self._has_failed and self._milestones.passed(env_steps) > self._passed

    def score(self, learner_state: dict[str, Any]) -> dict[str, Any] | None:
        """The policy's scores, with `passes` for the task's verdict. A failure only warns."""
        env, env_steps = self._env, self._progress.env_steps
        if self._has_failed:
            return None
        self._passed = self._milestones.passed(env_steps)
        policy = TrainedPolicy(self._config, Path(), env_steps, learner_state, None)
        try:
            with torch_state_kept(), reporting_to(nullcontext):
                torch.set_num_threads(1)
                env.load_state_dict(self._start)
                scores = score_episodes(env, Policy(policy.actor(env.spec), env.spec))
        except (InputError, RunError) as error:
            self._has_failed = True
            warnings.warn(f"training goes on without scores, since {error}", stacklevel=2)
            return None
        assert env.task.evaluation is not None
        numbers = {name: value for name, value in scores.items() if isinstance(value, float)}
        passes = scores.get(env.task.evaluation.verdict) is not False
        return {"backend": self.backend, "passes": passes, "scores": numbers}

    def close(self) -> None:
        self._env.close()


def _brief(task: Task) -> Task:
    """The task as it is scored, with its episodes cut short if they have no goal to reach."""
    brief = as_scored(task)
    rules = brief.evaluation
    assert rules is not None
    has_goal = rules.completion or rules.success_rate or rules.flight or brief.motion
    if not (has_goal or with_role(brief.terminations, "deadline")):
        brief.episode_s = min(brief.episode_s, rules.settle_s + _COUNTED_S)
    return brief


def _count_envs(config: RunSpec) -> int:
    return max(config.runner.score_envs, len(config.clips(as_scored(config.env))))


def _quickest_backend(config: RunSpec) -> str:
    """Any other engine would take longer to start than MuJoCo takes to score so few envs."""
    scene = config.assets.scene(as_scored(config.env))
    fits = config.backend == "lockstep" and not registry.backend_capabilities("lockstep").refuses(
        scene
    )
    return "lockstep" if fits else "mujoco"
