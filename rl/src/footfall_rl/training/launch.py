"""Puts a run together, from the start or from a checkpoint, and sees it through."""

import tempfile
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from footfall_console.display import Display
from footfall_env_core import registry, settings
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.gradients.analysis import NoGradientError
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import BaseLearner, Problem
from footfall_rl.algorithms.checks import check_learner
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.algorithms.window_learner import WindowLearner
from footfall_rl.distillation.stored_teacher import load_teacher
from footfall_rl.distributed import ProcessGroup, join_group
from footfall_rl.machine.ranks import threads_each
from footfall_rl.resolve.checks.evaluation import rehearse_evaluation
from footfall_rl.runs.checkpoints import load_checkpoint
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.loading import score_run
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.runs.snapshot import stored
from footfall_rl.spec import Layer, RunSpec
from footfall_rl.training.async_mode.collector import AsyncCollector
from footfall_rl.training.async_mode.worker import Assignment
from footfall_rl.training.collector import Collector, LocalCollector
from footfall_rl.training.fine_tuning import initialise_from
from footfall_rl.training.overlap import OverlappingCollector, overlap_steps
from footfall_rl.training.progress import Progress
from footfall_rl.training.reporter import Reporter
from footfall_rl.training.saving import Saver
from footfall_rl.training.scorer import Scorer
from footfall_rl.training.signals import StopRequest
from footfall_rl.training.trainer import Decision, Trainer, restore_random_state
from footfall_rl.training.window_collector import WindowCollector

# Each rank has its own machine. All other settings are the leader's.
_PER_RANK = ("device", "threads")


def launch(
    config: RunSpec, folder: RunFolder, display: Display, stop: StopRequest, *, is_new: bool
) -> dict[str, Any]:
    """Train, then evaluate. Returns the run's summary."""
    device = torch.device(config.placed_on)
    with join_group(device, config.runner.rank_timeout_s) as group, ExitStack() as stack:
        if group.size > 1:
            config = _agree_with_leader(config, group, stack, is_new=is_new)
        run = _Run(config, folder, group, device, stop)
        if not is_new:
            run.load_checkpoint()
        summary = run.train(display)
    if run.saver is None:
        return summary
    if summary["status"] == "completed" and config.is_scored:
        stop.defer(False)
        torch.set_num_threads(1)  # These batches are small, and the physics needs the cores.
        _score(run.saver, config, summary)
    return run.saver.summarise(summary)


def _agree_with_leader(
    config: RunSpec, group: ProcessGroup, stack: ExitStack, *, is_new: bool
) -> RunSpec:
    """Every rank has resolved the run, and takes the leader's, with the shortest replay of any."""
    own_learner = config.learner
    if is_new:
        files = stored.read_files(config.snapshot, *stored.DEFINITION, stored.TEACHER)
        files, values, assets = group.broadcast((files, settings.flatten(config), config.assets))
    if is_new and not group.is_leader:  # Another node may not see the leader's files.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="footfall-")))
        stored.write_files(home, files)
        own = {name: getattr(config, name) for name in _PER_RANK}
        config = replace(stored.open_snapshot(home, values | own), assets=assets)
    if not isinstance(config.learner, OffPolicySettings):
        return config
    steps = group.lowest(getattr(own_learner, "replay_steps", config.learner.replay_steps))
    return config.changed(Layer("the rank with the least memory", {"learner.replay_steps": steps}))


def _score(saver: Saver, config: RunSpec, summary: Mapping[str, Any]) -> None:
    try:
        saver.follow()
        config = stored.with_snapshot_at(config, saver.folder.path)
        policy = TrainedPolicy.of_checkpoint(saver.folder, config, summary["env_steps"])
        saver.add_scores(policy.env_steps, score_run(policy, config.scoring_backend))
        saver.write_summary(summary)
    except OSError as error:
        raise RunError(
            f"cannot save the scores in {saver.folder.path}: {error.strerror}. The run itself is "
            "saved, and `footfall eval` scores it."
        ) from None


def _connect(collector: WindowCollector, learner: BaseLearner, display: Display) -> None:
    assert isinstance(learner, WindowLearner)
    try:
        constant = collector.connect(learner)
    except NoGradientError as error:
        raise InputError(
            f"no gradient can be taken: {error} Change that, or pass --algo ppo."
        ) from None
    if constant:
        display.note(
            f"No small change of an action moves these rewards, so they have no gradient, and "
            f"count only through the critic: {', '.join(constant)}."
        )


def _divide_threads(config: RunSpec, device: torch.device) -> tuple[int, int]:
    """The learner's threads, and the collector's."""
    budget = threads_each(config.threads)
    if config.mode == "sync":  # The two sides take turns.
        return budget, budget
    usual = budget - 1 if device.type == "cuda" else budget // 2
    collector = max(1, min(config.runner.collector_threads or usual, budget - 1))
    return max(1, budget - collector), collector


class _Run:
    def __init__(
        self,
        config: RunSpec,
        folder: RunFolder,
        process_group: ProcessGroup,
        device: torch.device,
        stop: StopRequest,
    ) -> None:
        self._config, self._folder, self._process_group = config, folder, process_group
        self._device, self._stop = device, stop
        self.saver: Saver | None = None  # the leader's
        self._checkpoint: Path | None = None
        self._saved: dict[str, Any] = {}
        self._own: dict[str, Any] = {}  # this rank's share of the checkpoint

    def load_checkpoint(self) -> None:
        self._checkpoint, self._saved = load_checkpoint(
            self._folder.checkpoints, self._folder.run_id
        )
        if "ranks" not in self._saved:
            raise InputError(
                f"{self._checkpoint} holds only a policy. Start a new run from it with --init."
            )
        ranks, done = self._saved.pop("ranks"), self._saved["env_steps"]
        if len(ranks) != self._process_group.size:
            raise InputError(
                f"{self._folder.path} was trained on {len(ranks)} rank(s), and this job has "
                f"{self._process_group.size}. Resume it on the same number."
            )
        steps = self._config.steps
        if steps is not None and done >= steps and not self._stopped_while_finishing(done - steps):
            raise InputError(
                f"{self._folder.path} has already run {done:,} steps. To go on, give more "
                "--steps (they count the whole run) or --minutes."
            )
        self._own = ranks[self._process_group.rank]

    def _stopped_while_finishing(self, extra_steps: int) -> bool:
        """Whether the run has taken its last step, and lacks only its summary or its scores."""
        summary = self._folder.read_summary()
        lacks_scores = self._config.is_scored and "evaluation" not in summary
        at_once = getattr(self._config.learner, "window_steps", 1)
        is_at_end = extra_steps < at_once * self._config.num_envs * self._process_group.size
        status = summary.get("status")
        unfinished = is_at_end and status != "failed" and (status != "completed" or lacks_scores)
        return bool(self._process_group.broadcast(unfinished))

    def train(self, display: Display) -> dict[str, Any]:
        config, folder, process_group = self._config, self._folder, self._process_group
        progress = Progress(config, process_group.size, self._saved)
        if progress.outlasts_schedule:
            display.note(
                f"The schedules end at step {progress.horizon:,}, as set when the run began. "
                "After that, the learning rate stays at its last value."
            )
        with self._refusing_another_runs_checkpoint():
            collector = self._start_collector(progress.vector_steps)
        with closing(collector), ExitStack() as stack:
            is_new = self._checkpoint is None
            if is_new and config.is_scored and config.task not in registry.names(registry.TASKS):
                rehearse_evaluation(config)
            learner = self._build_learner(collector)
            if isinstance(collector, WindowCollector):
                _connect(collector, learner, display)
            facts = collector.handshake.diagnostics | {"ranks": str(process_group.size)}
            if scorer := Scorer.for_run(config, progress) if process_group.is_leader else None:
                stack.callback(scorer.close)
                facts["score_backend"] = scorer.backend
            # This can still refuse the settings, so the run folder is written after it.
            collector.publish(learner.actor, changed=True)
            self._stop.defer()
            if process_group.is_leader:
                self.saver = self._write_folder(facts, is_new=is_new)
            progress.start_clock()
            reporter = Reporter(config, progress, display, folder if self.saver else None)
            reporter.checkpoint = self._checkpoint
            trainer = Trainer(config, self.saver, learner, collector, progress, reporter, scorer)
            summary: dict[str, Any] = {"status": "failed"}
            try:
                decision = trainer.run(self._stop.is_set)
                summary["status"] = "completed" if decision == Decision.COMPLETED else "interrupted"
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
                if self.saver is not None:
                    with suppress(OSError):  # A full disk has been reported already.
                        self.saver.write_summary(summary)
        return summary

    def _write_folder(self, facts: Mapping[str, str], *, is_new: bool) -> Saver:
        config, folder = self._config, self._folder
        if not folder.follow():
            raise RunError(f"the run folder {folder.path} was deleted as the run started.")
        with folder.launching() if is_new else nullcontext():
            if is_new:
                files = stored.read_files(config.snapshot, *stored.DEFINITION, stored.TEACHER)
                stored.write_files(folder.path, files)
                stored.write_assets(folder.path, config)
            folder.write_config(config, facts)
            return Saver(folder, config.runner.keep_checkpoints)

    @contextmanager
    def _refusing_another_runs_checkpoint(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, RuntimeError) as error:
            # torch lists every key that differs, under a heading.
            is_mismatch = isinstance(error, KeyError) or "loading state_dict" in str(error)
            if self._checkpoint is None or not is_mismatch:
                raise
            cause = textwrap.shorten(str(error).partition("\n")[2] or f"It lacks {error}.", 200)
            raise InputError(
                f"{self._checkpoint} does not fit this run's {self._config.algo} learner. If it is "
                f"another run's, move it out of the folder. {cause}"
            ) from None

    def _seed(self, purpose: int) -> int:
        entropy = (self._config.seed, self._process_group.rank, purpose)
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def _start_collector(self, first_step: int) -> Collector:
        config = self._config
        learner_threads, threads = _divide_threads(config, self._device)
        torch.set_num_threads(learner_threads)
        seed, state = self._seed(0), self._own.pop("collector", None)
        torch.manual_seed(seed)
        if config.mode == "sync":
            takes_gradients = isinstance(config.learner, GradientSettings)
            local = (WindowCollector if takes_gradients else LocalCollector)(
                config,
                seed=seed,
                threads=threads,
                device=self._device,
                first_step=first_step,
                state=state,
            )
            lag = 0 if takes_gradients else overlap_steps(config, self._device, local)
            if self._device.type == "cpu" and not lag:
                return local
            return OverlappingCollector(local, self._device, lag)
        values = settings.flatten(config)
        assignment = Assignment(
            values, config.snapshot, config.assets, seed, threads, first_step, state
        )
        return AsyncCollector(
            config, assignment, self._device, self._stop.is_set, self._find_snapshot
        )

    def _find_snapshot(self) -> Path:
        """Where a collector that restarts can rebuild the task from. A run's folder may move."""
        return self._folder.path if self.saver else self._config.snapshot

    def _build_learner(self, collector: Collector) -> BaseLearner:
        config = self._config
        spec, teacher = collector.handshake.spec, None
        if config.teacher is not None:
            teacher = load_teacher(Path(config.teacher), spec).to(self._device)
        problem = Problem(spec, config.num_envs, self._device, self._process_group, teacher)
        # Every rank starts from the same weights, and then draws random numbers of its own.
        torch.manual_seed(config.seed)
        learner = load_algorithm(config.algo).Learner(config.learner, problem)
        check_learner(learner)
        torch.manual_seed(self._seed(1))
        if self._checkpoint is not None:
            with self._refusing_another_runs_checkpoint():
                learner.load_state_dict(self._saved.pop("learner"))
                learner.load_experience(self._own.pop("experience"))
            restore_random_state(self._own["rng"], self._device)
        elif config.init is not None:
            initialise_from(learner, config, spec, Path(config.init))
        return learner
