"""Puts a run together, from the start or from a checkpoint, and sees it through."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from footfall_console.display import Display
from footfall_env_core import settings
from footfall_env_core.errors import InputError
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import BaseLearner, Problem
from footfall_rl.config import RunConfig
from footfall_rl.reporting.reporter import Reporter
from footfall_rl.runs.checkpoints import load_newest
from footfall_rl.runs.evaluation import score_policy
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.training import hardware
from footfall_rl.training.async_mode.collector import AsyncCollector
from footfall_rl.training.async_mode.worker import Assignment
from footfall_rl.training.collector import Collector, LocalCollector
from footfall_rl.training.distributed import ProcessGroup, join_group
from footfall_rl.training.progress import Progress
from footfall_rl.training.signals import StopRequest
from footfall_rl.training.trainer import Outcome, Trainer, restore_random_state


def launch(
    config: RunConfig, folder: RunFolder, display: Display, stop: StopRequest, *, resuming: bool
) -> dict[str, Any]:
    """Train, then evaluate. Returns the run's summary."""
    device = hardware.learner_device(config.device)
    with join_group(device, config.runner.rank_timeout_s) as process_group:
        run = _Run(config, folder, process_group, device, stop)
        if resuming:
            run.load_checkpoint()
        summary = run.train(display)
    wants_scores = config.runner.evaluate and config.env.evaluation is not None
    if process_group.is_leader and summary["status"] == "completed" and wants_scores:
        stop.defer(False)
        torch.set_num_threads(1)  # These batches are small, and the physics needs the cores.
        summary["evaluation"] = score_policy(
            config, config.scoring_backend, TrainedPolicy.newest(folder, config).actor
        )
        folder.write_summary(summary)
    return summary


class _Run:
    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        process_group: ProcessGroup,
        device: torch.device,
        stop: StopRequest,
    ) -> None:
        self._config, self._folder, self._process_group = config, folder, process_group
        self._device, self._stop = device, stop
        self._checkpoint: Path | None = None
        self._saved: dict[str, Any] = {}
        self._own: dict[str, Any] = {}  # this rank's share of the checkpoint

    def load_checkpoint(self) -> None:
        self._checkpoint, self._saved = load_newest(self._folder.checkpoints)
        ranks, done = self._saved.pop("ranks"), self._saved["env_steps"]
        if len(ranks) != self._process_group.size:
            raise InputError(
                f"{self._folder.path} was trained on {len(ranks)} rank(s), and this job has "
                f"{self._process_group.size}. Resume it on the same number."
            )
        if self._config.steps is None and self._config.minutes is None:
            self._config.steps = self._saved["horizon"]
        if self._config.steps is not None and done >= self._config.steps:
            if self._config.minutes is None:
                raise InputError(
                    f"{self._folder.path} has already run {done:,} steps. To go on, give more "
                    "--steps (they count the whole run) or --minutes."
                )
            self._config.steps = None
        self._own = ranks[self._process_group.rank]

    def train(self, display: Display) -> dict[str, Any]:
        config, folder, process_group = self._config, self._folder, self._process_group
        progress = Progress(config, process_group.size, self._saved)
        with closing(self._start_collector(progress.vector_steps)) as collector:
            learner = self._build_learner(collector)
            facts = collector.handshake.diagnostics | {"ranks": str(process_group.size)}
            # Last of what can refuse the settings, so that a refusal leaves no run behind.
            collector.publish(learner.actor, changed=True)
            self._stop.defer()
            if process_group.is_leader:
                folder.write_launch(config, collector.handshake.files, facts)
            reporter = Reporter(
                config, progress, display, folder.path if process_group.is_leader else None
            )
            reporter.checkpoint = self._checkpoint
            trainer = Trainer(config, folder, learner, collector, progress, reporter)
            summary: dict[str, Any] = {"status": "failed"}
            try:
                outcome = trainer.run(self._stop.is_set)
                summary["status"] = "completed" if outcome == Outcome.COMPLETED else "interrupted"
            except KeyboardInterrupt:
                summary["status"] = "interrupted"
                raise
            except Exception as error:
                summary["error"] = str(error)
                raise
            finally:
                reporter.close()
                summary |= progress.state_dict()
                summary["checkpoint"] = reporter.checkpoint and reporter.checkpoint.name
                summary["diagnostics"] = facts | collector.diagnostics() | learner.diagnostics()
                if process_group.is_leader:
                    with suppress(OSError):  # A full disk has been reported already.
                        folder.write_summary(summary)
        return summary

    def _seed(self, purpose: int) -> int:
        entropy = (self._config.seed, self._process_group.rank, purpose)
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def _start_collector(self, first_step: int) -> Collector:
        config = self._config
        threads = hardware.divide_threads(config, self._device)
        torch.set_num_threads(threads.learner)
        seed, state = self._seed(0), self._own.pop("collector", None)
        torch.manual_seed(seed)
        if config.mode == "sync":
            return LocalCollector(
                config,
                seed=seed,
                threads=threads.collector,
                device=self._device,
                first_step=first_step,
                state=state,
            )
        values = settings.flatten(config)
        assignment = Assignment(
            values, seed, threads.collector, str(self._device), first_step, state
        )
        return AsyncCollector(config, assignment, self._stop.is_set)

    def _build_learner(self, collector: Collector) -> BaseLearner:
        config = self._config
        problem = Problem(
            collector.handshake.spec, config.num_envs, self._device, self._process_group
        )
        torch.manual_seed(config.seed)  # Every rank starts from the same weights,
        learner = load_algorithm(config.algo).Learner(config.learner, problem)
        torch.manual_seed(self._seed(1))  # and then draws numbers of its own.
        if self._checkpoint is not None:
            learner.load_state_dict(self._saved.pop("learner"))
            learner.load_experience(self._own.pop("experience"))
            restore_random_state(self._own["rng"], self._device)
        return learner
