"""The learner's side of async mode: it feeds, watches and restarts the collector's process.

The collector may run `max_policy_lag` steps past the last that the learner has learned from, and
the ring has a slot for each. That one rule bounds the lag and holds the update-to-data ratio.
"""

import os
import signal
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from footfall_env_core.env.transfers import upload
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.processes import ChildEndedError, ChildProcess
from footfall_env_core.system.progress import phase
from footfall_env_core.system.shared_memory import SharedMemory
from footfall_rl.algorithms.base import row_layout
from footfall_rl.nn.memory import actor_tensors
from footfall_rl.spec import RunSpec
from footfall_rl.training.async_mode import messages
from footfall_rl.training.async_mode.shared_memory import Exchange, Shapes
from footfall_rl.training.async_mode.worker import Assignment
from footfall_rl.training.collector import Handshake, Step

_TARGET = "footfall_rl.training.async_mode.worker_main:main"
_POLL_S = 0.1
_STATE_TIMEOUT_S = 3.0
_EXIT_TIMEOUT_S = 2.0
_LESS_MEMORY = "Lower --num-envs or --runner.max-policy-lag, or pass --mode sync."


class _CollectorFailedError(Exception):
    """The collector's process has died, hung or reported an error."""


class AsyncCollector:
    handshake: Handshake

    def __init__(
        self,
        config: RunSpec,
        assignment: Assignment,
        device: torch.device,
        should_stop: Callable[[], bool],
        find_snapshot: Callable[[], Path],
    ) -> None:
        self._device, self._find_snapshot = device, find_snapshot
        self._config, self._settings = config, config.runner
        lag = config.runner.max_policy_lag
        self._max_lag = config.learner.default_policy_lag if lag is None else lag
        self._assignment, self._should_stop = assignment, should_stop
        self._step, self._state = assignment.first_step, assignment.state
        self._restarts = 0
        self._follows_on = False
        self._timings: Counter[str] = Counter()
        self._phase = ExitStack()
        self._exchange: Exchange | None = None
        self._process: ChildProcess | None = None
        self._actor: nn.Module | None = None
        try:
            self._launch()
        except BaseException:
            self.close()
            raise

    def publish(self, actor: nn.Module, changed: bool) -> None:
        self._actor = actor
        self._weights_are_stale |= changed
        self._offer()

    def next_step(self) -> Step | None:
        while True:
            try:
                # Reading all that is waiting frees weight buffers, and shows a death at once.
                while self._listen(0.0):
                    pass
                if not self._wait(lambda: bool(self._ready), "tick"):
                    return None
                break
            except _CollectorFailedError as failure:
                self._count_restart(failure)
                if not self._launch():
                    return None
                self._offer()
        assert self._exchange is not None
        stepped = self._ready.popleft()
        self._timings.update(stepped.timings_ms)
        rows = self._exchange.slot(self._step)
        if self._device.type != "cpu":
            (rows,) = upload([rows], self._device)
        step = Step(rows, stepped.log, self._follows_on, stepped.policy_lag)
        self._step, self._follows_on = self._step + 1, True
        return step

    def take_timings(self) -> dict[str, float]:
        timings, self._timings = self._timings, Counter()
        return dict(timings)

    def diagnostics(self) -> dict[str, str]:
        return self.handshake.diagnostics | {
            "collector_threads": str(self._assignment.threads),
            "collector_restarts": str(self._restarts),
        }

    def state_dict(self) -> dict[str, Any] | None:
        """The collector's state now or, if it does not answer soon, the last that it sent."""
        if self._process is not None and self._is_up:
            before, deadline = self._state, time.monotonic() + _STATE_TIMEOUT_S
            self._process.send(messages.SendState())
            # `next_step` sees the same failure, and restarts the collector.
            with suppress(_CollectorFailedError):
                while self._state is before and time.monotonic() < deadline:
                    self._listen(_POLL_S)
        return self._state

    def close(self) -> None:
        if self._process is not None and self._is_up:
            self._process.stop(messages.Finish())
        self._kill()

    def _launch(self) -> bool:
        """Start a collector and wait for its handshake. False if asked to stop meanwhile."""
        while True:
            self._ready: deque[messages.Stepped] = deque()
            self._free_buffers, self._weights_are_stale, self._offered = {0, 1}, True, -1
            self._is_up, self._follows_on, self._failure = False, False, ""
            seed = self._assignment.seed + self._restarts
            self._memory = SharedMemory()
            self._process = ChildProcess(_TARGET, _EXIT_TIMEOUT_S)
            self._process.start([self._memory.handle])
            renewed = replace(self._assignment, snapshot=self._find_snapshot(), seed=seed)
            self._process.send(replace(renewed, first_step=self._step, state=self._state))
            try:
                with phase("Starting the collector"), self._phase:
                    return self._wait(lambda: self._is_up, "startup")
            except _CollectorFailedError as failure:
                self._count_restart(failure)

    def _count_restart(self, failure: _CollectorFailedError) -> None:
        self._kill()
        allowed = self._settings.max_restarts
        if self._restarts >= allowed:
            raise RunError(
                f"the collector failed: {failure}. It is not restarted again "
                f"(runner.max_restarts is {allowed})."
            ) from None
        self._restarts += 1
        warnings.warn(
            f"the collector failed: {failure}. Restarting it ({self._restarts} of {allowed}).",
            stacklevel=2,
        )

    def _kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._memory.close()
        self._process, self._exchange, self._is_up = None, None, False

    def _wait(self, is_done: Callable[[], bool], kind: Literal["startup", "tick"]) -> bool:
        setting = f"{kind}_timeout_s"
        waited, limit_s = 0.0, getattr(self._settings, setting)
        while not is_done():
            if self._should_stop():
                return False
            if waited > limit_s:
                doing = "was not ready" if kind == "startup" else "sent no step"
                raise _CollectorFailedError(f"it {doing} within runner.{setting} ({limit_s:g} s)")
            started = time.monotonic()
            self._listen(_POLL_S)
            # Capped, since time spent suspended (Ctrl-Z) is not the collector's fault.
            waited += min(time.monotonic() - started, 5 * _POLL_S)
        return True

    def _listen(self, timeout_s: float) -> bool:
        """Handle the collector's next message, and say whether one came in time."""
        assert self._process is not None
        if self._failure:
            raise _CollectorFailedError(self._failure)
        try:
            message = self._process.receive(timeout_s)
        except ChildEndedError as ended:
            may_lack_memory = os.name == "posix" and ended.status == -signal.SIGKILL
            message = messages.Failed(f"it {ended}{' (out of memory?)' if may_lack_memory else ''}")
        match message:
            case messages.Stepped():
                self._ready.append(message)
            case messages.BufferFreed(buffer):
                self._free_buffers.add(buffer)
                self._offer()
            case Handshake():
                self.handshake, self._is_up = message, True
            case messages.State(state):
                self._state = state
            case messages.PhaseChanged(text) if not self._is_up:
                self._phase.close()
                if text is not None:
                    self._phase.enter_context(phase(text))
            case messages.Warned(text):
                warnings.warn(text, stacklevel=2)
            case messages.Failed(cause, is_bad_input):
                if is_bad_input and not self._is_up:
                    raise InputError(cause)
                self._failure = cause.rstrip(".")
                raise _CollectorFailedError(self._failure)
        return message is not None

    def _offer(self) -> None:
        """Tell the collector how far learning has come, as soon as a weight buffer allows."""
        if self._actor is None or self._process is None or self._offered == self._step:
            return
        if self._exchange is None:
            weights = sum(tensor.numel() for tensor in actor_tensors(self._actor))
            row_width = row_layout(self._config.learner, self.handshake.spec, self._actor).width
            shapes = Shapes(self._max_lag + 1, self._config.num_envs, row_width, weights)
            memory = self._memory.allocate(shapes.nbytes, "async mode", _LESS_MEMORY)
            self._exchange = Exchange(shapes, memory)
            self._process.send(messages.Attach(self._memory.handle, shapes))
        buffer = None
        if self._weights_are_stale:
            if not self._free_buffers:
                return
            buffer = self._free_buffers.pop()
            self._exchange.write_weights(buffer, self._actor)
        self._process.send(messages.Learned(self._step, buffer))
        self._weights_are_stale, self._offered = False, self._step
