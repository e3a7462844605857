"""What feeds the training loop, and the collector that does so from the same process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from footfall_env_core.env.torch_env import TorchEnv
from footfall_env_core.errors import InputError
from footfall_env_core.perf import Perf
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import Choice, row_layout
from footfall_rl.distillation.observations import task_with_teacher
from footfall_rl.spec import RunSpec
from footfall_rl.storage.transitions import RowLayout, Transitions


@dataclass(frozen=True)
class Handshake:
    """What a collector knows once its env is built and reset."""

    spec: EnvSpec
    diagnostics: dict[str, str]


class Step(NamedTuple):
    rows: Tensor  # packed transitions, valid until the next `publish`
    log: dict[str, float]
    follows_on: bool = True  # False if the envs have started afresh since the step before
    policy_lag: int = 0  # earlier steps that the acting policy had not yet learned from
    length: int = 1  # the vector steps that it stands for


class Collector(Protocol):
    handshake: Handshake

    def publish(self, actor: nn.Module, changed: bool) -> None:
        """Offer the policy that has learned from every step taken so far."""

    def next_step(self) -> Step | None:
        """The next vector step, or None if the run was asked to stop while waiting."""

    def take_timings(self) -> dict[str, float]:
        """Milliseconds by dotted path, summed over the steps since the last call."""

    def diagnostics(self) -> dict[str, str]: ...

    def state_dict(self) -> dict[str, Any] | None: ...

    def close(self) -> None: ...


class LocalCollector:
    """Acts and steps when asked. Sync mode is this, and async mode runs it in a child."""

    def __init__(
        self,
        config: RunSpec,
        *,
        seed: int,
        threads: int,
        device: torch.device,
        first_step: int,
        state: Mapping[str, Any] | None,
    ) -> None:
        engine = config.engine_options(config.backend)
        task = config.env if config.teacher is None else task_with_teacher(config)
        env = config.make_env(task, config.backend, config.num_envs, seed, threads, engine)
        self._env, self._tensors = env, TorchEnv(env, device)
        self._step, self.perf = first_step, Perf()
        explorer = load_algorithm(config.algo).Explorer(config.learner, env.spec, env.num_envs)
        self._explorer = explorer.to(device)
        self._settings = config.learner
        self._layout: RowLayout | None = None
        self._memory = torch.zeros(env.num_envs, 0, device=device)
        self._is_within_step = False
        if state is not None:
            env.load_state_dict(state["env"])
            explorer.load_state_dict(state["explorer"])
            self._memory = state.get("memory", self._memory).to(device)
        # A step that failed halfway leaves no episode to go on with. Curricula keep their state.
        starts_afresh = state is None or state.get("is_within_step", False)
        if starts_afresh:
            env.reset()
            env.stagger_episodes(seed)
            self._memory.zero_()
        if state is None and first_step == 0:
            env.check_observations_are_filled()
        self._obs = self._tensors.observations()
        # An async collector, which alone saves "rng", may have been ahead of its learner.
        self._follows_on = first_step == 0 or not (starts_afresh or "rng" in (state or ()))
        self.handshake = Handshake(env.spec, env.diagnostics())

    def publish(self, actor: nn.Module, changed: bool) -> None:
        self._actor = actor
        if self._layout is None:  # It depends on the actor's memory size.
            self._layout = row_layout(self._settings, self._env.spec, actor)
            if not self._memory.shape[1]:
                self._memory = self._memory.new_zeros(len(self._memory), self._layout.memory_size)

    @torch.no_grad()
    def next_step(self) -> Step:
        assert self._layout is not None, "publish an actor first"
        obs, memory, self._is_within_step = self._obs, self._memory, True
        with self.perf.scope("act"):
            choice = self._explorer.act(self._actor, obs["actor"], memory, self._step)
            self._check(choice)
        result = self._tensors.step(choice.action)
        with self.perf.scope("pack"):
            ended = result.terminated | result.truncated
            self._explorer.episodes_ended(ended)
            if self._layout.memory_size and choice.memory is not None:
                self._memory = choice.memory.masked_fill(ended[:, None], 0)
            action, log_prob, _ = choice
            if log_prob is None:
                log_prob = torch.zeros_like(result.reward)
            outcome = (result.reward, result.terminated, result.truncated)
            step = Transitions(obs, action, log_prob, *outcome, result.final_obs, memory)
            rows = self._layout.pack(step)
        self._obs, self._is_within_step = result.obs, False
        self._step += 1
        follows_on, self._follows_on = self._follows_on, True
        return Step(rows, result.log, follows_on)

    def take_timings(self) -> dict[str, float]:
        timings = self.perf.totals_ms() | self._env.perf.totals_ms()
        self.perf.clear()
        self._env.perf.clear()
        return timings

    def diagnostics(self) -> dict[str, str]:
        return self._env.diagnostics()

    def state_dict(self) -> dict[str, Any]:
        explorer = {name: value.cpu() for name, value in self._explorer.state_dict().items()}
        memory = {"memory": self._memory.cpu()} if self._memory.shape[1] else {}
        failure = {"is_within_step": True} if self._is_within_step else {}
        return {"env": self._env.state_dict(), "explorer": explorer, **memory, **failure}

    def close(self) -> None:
        self._env.close()

    def _check(self, choice: object) -> None:
        act = f"{type(self._explorer).__name__}.act"
        if not isinstance(choice, Choice):
            raise InputError(f"{act} must return a Choice, as in Choice(action, log_prob).")
        if choice.log_prob is not None and choice.log_prob.shape != (len(self._memory),):
            raise InputError(f"{act} must give one log_prob for each env, summed over the actions.")
        if self._memory.shape[1] and choice.memory is None:
            raise InputError(f"the actor has memory, so {act} must return it in its Choice.")
