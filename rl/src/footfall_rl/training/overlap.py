"""Collects on the host while a GPU learns, from one thread.

An update on a GPU is only queued. So the host is free to step the envs meanwhile, provided that
acting does not queue behind the update. It therefore has a stream and a copy of the actor of its
own. New weights take over a fixed number of steps after they are published, however fast the GPU
is, so that a run does not depend on timing.
"""

import copy
import warnings
from collections import deque
from typing import NamedTuple

import torch
from torch import nn

from footfall_rl.nn.memory import actor_tensors
from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import LocalCollector, Step


def overlap_steps(config: RunSpec, device: torch.device, collector: LocalCollector) -> int:
    lag = config.runner.max_policy_lag
    if device.type == "cpu":  # Nothing overlaps there, but a run learns as it would on a GPU.
        return lag or 0
    # A GPU's engines expect the default stream, and wait for the whole card.
    if collector.handshake.diagnostics["physics_device"] != "cpu":
        if lag:
            warnings.warn("runner.max_policy_lag is unused with physics on a GPU.", stacklevel=2)
        return 0
    return config.learner.overlap_steps if lag is None else lag


class _Published(NamedTuple):
    step: int  # the first that it has not learned from
    actor: nn.Module
    is_ready: torch.cuda.Event | None


class OverlappingCollector:
    def __init__(self, collector: LocalCollector, device: torch.device, lag: int) -> None:
        self._collector, self._device, self._lag = collector, device, lag
        self.handshake, self.take_timings = collector.handshake, collector.take_timings
        self.state_dict, self.close = collector.state_dict, collector.close
        self._step = 0
        self._waiting: deque[_Published] = deque()
        self._acting: nn.Module | None = None
        self._spares: list[nn.Module] = []
        self._stream: torch.cuda.Stream | None = None
        if device.type == "cuda" and lag:
            self._stream = torch.cuda.Stream(device, priority=-1)

    def publish(self, actor: nn.Module, changed: bool) -> None:
        if changed:
            offered = self._copy_of(actor) if self._lag else actor
            on_gpu = self._device.type == "cuda"
            is_ready = torch.cuda.current_stream(self._device).record_event() if on_gpu else None
            self._waiting.append(_Published(self._step, offered, is_ready))
            if self._acting is None:
                self._take_weights()

    def next_step(self) -> Step:
        if self._waiting and self._waiting[0].step + self._lag <= self._step:
            self._take_weights()
        if self._stream is None:
            step = self._collector.next_step()
        else:
            learning = torch.cuda.current_stream(self._device)
            with torch.cuda.stream(self._stream):
                step = self._collector.next_step()
            learning.wait_stream(self._stream)
            step.rows.record_stream(learning)
        self._step += 1
        return step._replace(policy_lag=self._step - self._waiting[0].step if self._waiting else 0)

    def diagnostics(self) -> dict[str, str]:
        return self._collector.diagnostics() | {"overlap_steps": str(self._lag)}

    def _copy_of(self, actor: nn.Module) -> nn.Module:
        if not self._spares:
            return copy.deepcopy(actor)
        spare = self._spares.pop()
        targets, sources = actor_tensors(spare), actor_tensors(actor)
        for dtype in {each.dtype for each in sources}:  # One kernel copies all of a type.
            torch._foreach_copy_(
                [each for each in targets if each.dtype == dtype],
                [each for each in sources if each.dtype == dtype],
            )
        return spare

    def _take_weights(self) -> None:
        _, actor, is_ready = self._waiting.popleft()
        if is_ready is not None:
            with self._collector.perf.scope("wait"):
                is_ready.synchronize()
        if self._lag and self._acting is not None:
            self._spares.append(self._acting)
        self._acting = actor
        self._collector.publish(actor, changed=True)
