"""Feeds a learner made-up transitions that are the same on every device. It needs no engine."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from footfall_env_core.vec_env import EnvSpec, Mirror
from footfall_rl.algorithms import load_algorithm, load_preset
from footfall_rl.algorithms.base import BaseLearner, Problem
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.memory import mean_action
from footfall_rl.storage.transitions import RowLayout, Transitions

NUM_ENVS = 128
_WIDTHS = {"actor": 48, "critic": 60, TEACHER_GROUP: 60, "action": 12}  # like a quadruped's
_SMALL_REPLAY = {"replay_steps": 32, "warmup_steps": 4}

SPEC = EnvSpec(
    observations={group: {"state": _WIDTHS[group]} for group in _WIDTHS if group != "action"},
    joint_names=tuple(f"joint_{index}" for index in range(_WIDTHS["action"])),
    action_limit=(2.0,) * _WIDTHS["action"],
    control_dt=0.02,
    max_episode_steps=1000,
    mirrors={
        group: Mirror(tuple(index ^ 1 for index in range(width)), (1.0,) * width)
        for group, width in _WIDTHS.items()
    },
)


class Exercise:
    def __init__(
        self,
        algo: str,
        preset: str,
        device: torch.device,
        process_group: ProcessGroup | None = None,
        **changes: Any,
    ) -> None:
        process_group = process_group or ProcessGroup()
        settings: Any = load_preset(algo, preset).learner
        changes |= {name: value for name, value in _SMALL_REPLAY.items() if hasattr(settings, name)}
        torch.manual_seed(0)
        teacher = None
        if settings.needs_teacher:
            teacher = nn.Linear(_WIDTHS[TEACHER_GROUP], SPEC.num_actions).to(device)
        self.learner: BaseLearner = load_algorithm(algo).Learner(
            dataclasses.replace(settings, **changes),
            Problem(SPEC, NUM_ENVS, device, process_group, teacher),
        )
        torch.manual_seed(1 + process_group.rank)
        std = getattr(settings, "initial_std", 1.0)
        self._steps = _transitions(self.learner.layout, std, process_group.rank)
        self._probe = torch.randn(256, _WIDTHS["actor"], generator=torch.Generator()).to(device)
        self._first_actions = self.actions()

    def run(self, updates: int) -> dict[str, float]:
        """Make at least this many updates, under a falling schedule. Returns their mean metrics."""
        learner, first = self.learner, self.learner.updates
        while learner.updates < first + updates:
            learner.ingest(next(self._steps).to(learner.problem.device))
            learner.learn((learner.updates - first) / updates)
        return learner.take_metrics()

    @torch.no_grad()
    def actions(self) -> Tensor:
        memory = self._probe.new_zeros(len(self._probe), self.learner.layout.memory_size)
        return mean_action(self.learner.actor, self._probe, memory)[0].cpu()

    def learned(self) -> Tensor:
        """How the policy's actions have changed."""
        return self.actions() - self._first_actions


class HostRandomness(TorchFunctionMode):
    """Draws the learners' random numbers on the CPU, so that two devices get the same."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.randn_like:
            return torch.randn(args[0].shape).to(args[0])
        if func is torch.randperm:
            return torch.randperm(*args).to(kwargs.get("device"))
        if func is torch.randint:
            high, size = args
            return (torch.randint(2**62, size) % high).to(kwargs.get("device"))
        return func(*args, **kwargs)


def _transitions(layout: RowLayout, std: float, seed: int) -> Iterator[Tensor]:
    """Packed rows. Actions are a new policy's, and pay for following the first observations."""
    generator = torch.Generator().manual_seed(seed)
    memory = torch.zeros(NUM_ENVS, layout.memory_size)

    def normal(width: int) -> Tensor:
        return torch.randn(NUM_ENVS, width, generator=generator)

    def groups(state: Tensor) -> dict[str, Tensor]:
        return {"actor": state[:, : _WIDTHS["actor"]], "critic": state, TEACHER_GROUP: state}

    state = normal(_WIDTHS["critic"])
    while True:
        action = std * normal(SPEC.num_actions)
        log_prob = Gaussian(torch.zeros(()), torch.full_like(action, std).log()).log_prob(action)
        reward = 0.2 * (-(action - state[:, : SPEC.num_actions]).square().mean(1)).exp()
        terminated, truncated = (normal(2) > 2).unbind(1)
        reached = 0.8 * state + 0.6 * normal(_WIDTHS["critic"])
        outcome = (log_prob, reward, terminated, truncated & ~terminated)
        yield layout.pack(Transitions(groups(state), action, *outcome, groups(reached), memory))
        state = torch.where((terminated | truncated)[:, None], normal(_WIDTHS["critic"]), reached)
