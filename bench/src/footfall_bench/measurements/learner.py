"""Times an algorithm's updates alone, on transitions that its own explorer collected.

On a GPU, totals wait for the device, but stages time only the launches. A captured update has no
stages.
"""

import itertools
from contextlib import ExitStack, closing
from typing import Any

from footfall_bench.core.bundles import Scalar
from footfall_bench.core.capture import as_scalars
from footfall_bench.core.stepping import synchronise_devices
from footfall_bench.measurements.hosting import Description
from footfall_env_core import settings
from footfall_env_core.perf import Perf
from footfall_env_core.system.progress import phase
from footfall_rl.machine.torch_loading import load_torch
from footfall_rl.resolve import Request, resolve

_COLLECTED_STEPS = 24
UPDATES_PER_REPEAT = 24
_WARM_UP_REPEATS = 2  # A graph is captured only at its third use.


class UpdateTrial:
    """A run, resolved as `footfall train` would, whose updates a subclass times."""

    def __init__(self, values: dict[str, Any], threads: int) -> None:
        import torch

        self._stack = ExitStack()
        self._config = self._stack.enter_context(resolve(Request(flags=values)))
        self._device = torch.device(self._config.placed_on)
        torch.set_num_threads(threads)
        torch.manual_seed(0)

    def close(self) -> None:
        self._stack.close()

    def _rates(self, update_ms: float) -> dict[str, float]:
        samples = self._config.learner.samples_per_update(self._config.num_envs)
        rate = {} if samples is None else {"samples_per_s": 1e3 * samples / update_ms}
        return {"update_ms": update_ms, **rate}

    def _settings(self) -> dict[str, Scalar]:
        facts = {"device": str(self._device), "num_envs": self._config.num_envs}
        return as_scalars(facts | settings.flatten(self._config.learner, "learner."))


class LearnerTrial(UpdateTrial):
    def __init__(self, values: dict[str, Any], threads: int) -> None:
        load_torch()
        from footfall_rl.algorithms import load_algorithm
        from footfall_rl.algorithms.base import Problem
        from footfall_rl.distributed import ProcessGroup
        from footfall_rl.training.collector import LocalCollector

        super().__init__(values, threads)
        config, device = self._config, self._device
        collector = LocalCollector(
            config, seed=0, threads=threads, device=device, first_step=0, state=None
        )
        with closing(collector), phase("Collecting transitions"):
            problem = Problem(collector.handshake.spec, config.num_envs, device, ProcessGroup())
            self._learner = load_algorithm(config.algo).Learner(config.learner, problem)
            collector.publish(self._learner.actor, changed=True)
            rows = [collector.next_step().rows for _ in range(_COLLECTED_STEPS)]
        self._rows, self._perf = itertools.cycle(rows), Perf()
        with phase("Warming up"):
            for _ in range(_WARM_UP_REPEATS):
                self.measure()
        self._perf.clear()
        self._first_update = self._learner.updates

    def measure(self) -> dict[str, float]:
        learner = self._learner
        first, earlier_ms = learner.updates, self._total_ms()
        while learner.updates < first + UPDATES_PER_REPEAT:
            learner.ingest(next(self._rows))
            synchronise_devices()
            with self._perf.scope("update"):
                learner.learn(0.0)
                learner.take_metrics()
                synchronise_devices()
        return self._rates((self._total_ms() - earlier_ms) / (learner.updates - first))

    def describe(self) -> Description:
        updates = self._learner.updates - self._first_update
        facts = self._settings() | self._learner.diagnostics()
        facts.pop("replay_fill", None)
        stages = {path: ms / updates for path, ms in self._perf.totals_ms().items()}
        return Description(facts, stages)

    def _total_ms(self) -> float:
        return self._perf.totals_ms().get("update", 0.0)
