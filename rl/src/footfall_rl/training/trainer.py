"""The training loop, the same for every algorithm, both modes and any number of ranks."""

import math
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from enum import IntEnum
from typing import Any

import msgspec
import torch
from torch.utils._pytree import tree_map_only

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.perf import Perf
from footfall_env_core.system.contention import spin_control
from footfall_rl.algorithms.base import BaseLearner
from footfall_rl.spec import RunSpec
from footfall_rl.training.collector import Collector, Step
from footfall_rl.training.progress import Progress
from footfall_rl.training.reporter import Reporter
from footfall_rl.training.saving import Saver
from footfall_rl.training.scorer import Scorer


class _NonFiniteLearnerError(RunError):
    """The learner's state is spoilt, so it must not be saved."""


class Decision(IntEnum):
    """Ranks agree on the highest."""

    CONTINUE = 0
    SAVE = 1
    COMPLETED = 2
    INTERRUPTED = 3
    FAILED = 4


class Trainer:
    def __init__(
        self,
        config: RunSpec,
        saver: Saver | None,
        learner: BaseLearner,
        collector: Collector,
        progress: Progress,
        reporter: Reporter,
        scorer: Scorer | None,
    ) -> None:
        """Set up the loop. Only the leader has a `saver`, and only it may have a `scorer`."""
        self._config, self._saver, self._process_group = config, saver, learner.process_group
        self._learner, self._collector = learner, collector
        self._progress, self._reporter, self._scorer = progress, reporter, scorer
        self._first_weights = [each.detach().clone() for each in learner.actor.parameters()]
        self._perf, self._checked_updates = Perf(), progress.updates
        self._saved_at = time.monotonic()
        self._failure: Exception = RunError("another rank failed.")
        self._first_step = progress.vector_steps

    def run(self, should_stop: Callable[[], bool]) -> Decision:
        """Train until done or interrupted, and save. A failure is raised once the run is saved."""
        if self._progress.env_steps == 0:
            self._save(Decision.SAVE)  # so that even a run killed at once can be resumed
        elif self._saver is not None:
            with suppress(OSError):  # The next checkpoint reports a full disk.
                self._saver.write_summary({"status": "running", **self._progress.state_dict()})
        decision = self._train(should_stop)
        if decision == Decision.FAILED:
            self._save_after_failure()
            raise self._failure
        is_saved = self._save_at_stop(decision)
        # Another seed would not have been interrupted at this step.
        self._report(shows=True, logs=decision == Decision.COMPLETED or self._reporter.log_is_due)
        if not is_saved:
            kept = self._last_good_checkpoint()
            raise RunError(f"the final checkpoint could not be saved. {kept}")
        return decision

    def _train(self, should_stop: Callable[[], bool]) -> Decision:
        try:
            while (decision := self._advance(should_stop)) <= Decision.SAVE:
                if decision == Decision.SAVE:
                    self._save(decision)
                shows, logs = self._reporter.display_is_due, self._reporter.log_is_due
                if shows or logs:
                    self._report(shows=shows, logs=logs)
        except Exception as error:
            # The other ranks are within an update, and would never come to save.
            if isinstance(error, _NonFiniteLearnerError) or self._process_group.size > 1:
                raise
            decision, self._failure = Decision.FAILED, error
        return decision

    def _advance(self, should_stop: Callable[[], bool]) -> Decision:
        spin_control.adapt()  # In async mode, no env does it for this process.
        # Between updates, ranks run at their own pace. One that must stop meets the others as they
        # come to their next update.
        syncs_ranks = self._process_group.size == 1 or self._learner.learns_from_next_step
        decision, step = self._local_decision(should_stop, syncs_ranks), None
        if decision <= Decision.SAVE:
            try:
                # A sync collector times its own stages.
                with nullcontext() if self._config.mode == "sync" else self._perf.scope("wait"):
                    step = self._collector.next_step()
                decision = Decision.INTERRUPTED if step is None else decision
            except Exception as error:
                self._read_metrics()  # The env refuses the actions of weights that are not finite.
                decision, self._failure = Decision.FAILED, error
        if syncs_ranks or decision > Decision.SAVE:
            decision = Decision(self._process_group.highest(decision))
        if step is not None and decision <= Decision.SAVE:
            self._learn_from(step)
        elif step is not None:
            self._learner.truncate_episodes()  # Another rank is stopping, so this step goes unused.
        return decision

    def _local_decision(self, should_stop: Callable[[], bool], syncs_ranks: bool) -> Decision:
        config, progress = self._config, self._progress
        is_done = progress.env_steps >= (config.steps or math.inf)
        if progress.keeps_diverging(is_done=is_done or progress.seconds_left == 0):
            self._failure = RunError(
                f"envs keep going non-finite: {progress.nonfinite_share:.1%} of the latest env "
                "steps were reset for that, so the policy would learn another task. The warning "
                "above names the term or the physics: check its weight and settings."
            )
            return Decision.FAILED
        if is_done:
            return Decision.COMPLETED
        if not syncs_ranks:
            return Decision.CONTINUE
        if progress.seconds_left == 0:
            return Decision.COMPLETED
        if should_stop():
            return Decision.INTERRUPTED
        is_due = time.monotonic() - self._saved_at >= config.runner.checkpoint_interval_s
        # The save follows the step in hand. If that is the last, it is saved and scored anyway.
        reached = progress.env_steps + progress.steps_at_once
        if self._scorer is not None and reached < (config.steps or math.inf):
            is_due |= self._scorer.is_due(reached)
        return Decision.SAVE if is_due else Decision.CONTINUE

    def _learn_from(self, step: Step) -> None:
        learner, scope = self._learner, self._perf.scope
        with scope("drain"):
            if not step.follows_on:
                learner.truncate_episodes()
            learner.ingest(step.rows)
        with scope("update"):
            learner.learn(self._progress.schedule)
            changed = learner.updates > self._progress.updates
            if learner.problem.device.type == "cpu":
                self._read_metrics()
        with scope("publish"):
            self._collector.publish(learner.actor, changed)
        self._progress.advance(step, learner.updates)
        self._reporter.record(step)

    def _read_metrics(self) -> None:
        """Record and check the metrics. On a GPU that waits, so only reports and saves do it."""
        metrics = self._learner.take_metrics()
        self._reporter.record_metrics(metrics)
        if self._learner.updates == self._checked_updates:
            return
        self._checked_updates = self._learner.updates
        bad = [name for name, value in metrics.items() if not math.isfinite(value)]
        if bad or not self._learner.has_finite_weights():
            raise _NonFiniteLearnerError(
                f"{bad[0] if bad else 'a weight'} went non-finite at update "
                f"{self._learner.updates:,}. {self._last_good_checkpoint()} "
                "A lower --learner.learning-rate may help."
            )

    def _last_good_checkpoint(self) -> str:
        kept = self._reporter.checkpoint
        return f"The last good checkpoint is {kept}." if kept else "The run has no checkpoint yet."

    def _report(self, *, shows: bool, logs: bool) -> None:
        reporter, learner = self._reporter, self._learner
        reporter.record_times(self._perf.totals_ms(), self._collector.take_timings())
        self._perf.clear()
        with self._perf.scope("report"):
            if self._saver is not None:
                with suppress(OSError):  # The next checkpoint reports it.
                    self._saver.follow()
            self._read_metrics()
            if logs:
                reporter.log()
            if shows:
                diagnostics = self._collector.diagnostics() | learner.diagnostics()
                diagnostics["torch_threads"] = str(torch.get_num_threads())
                learner.review_metrics(reporter.show(diagnostics, learner.update_advice))
                self._check_updates_are_counted()

    def _check_updates_are_counted(self) -> None:
        """Refuse uncounted updates, whose weights would never reach an async collector."""
        unchanged = map(torch.equal, self._first_weights, self._learner.actor.parameters())
        if self._learner.updates == 0 and not all(unchanged):
            raise InputError(
                f"{type(self._learner).__name__} changes the actor without counting it. Add 1 to "
                "self.updates for each update."
            )

    def _save_after_failure(self) -> None:
        """Keep what was learned since the last checkpoint, and add to the failure where it is."""
        is_alone = self._process_group.size == 1
        has_learned = self._progress.vector_steps > self._first_step
        if not is_alone or (has_learned and self._learner.has_finite_weights()):
            with suppress(Exception):  # What failed may fail again, and the first cause is told.
                self._save_at_stop(Decision.FAILED)
                self._report(shows=True, logs=True)
        failure = self._failure
        if isinstance(failure, InputError | RunError):
            failure.args = (f"{str(failure).rstrip('.')}. {self._last_good_checkpoint()}",)
        else:
            warnings.warn(self._last_good_checkpoint(), stacklevel=2)

    def _save_at_stop(self, decision: Decision) -> bool:
        """Save all of the learner's experience or, if the disk has no room for that, the usual."""
        is_saved = self._save(decision, self._learner.experience_at_stop)
        return self._process_group.broadcast(is_saved) or self._save(decision)

    def _save(
        self, decision: Decision, experience: Callable[[], dict[str, Any]] | None = None
    ) -> bool:
        """Save a checkpoint, or return False. The run goes on, since a full disk may be cleared."""
        standing = self._judge(decision)
        with self._perf.scope("checkpoint"):
            own = {
                "collector": self._collector.state_dict(),
                "experience": (experience or self._learner.experience)(),
                "rng": random_state(self._learner.problem.device),
            }
            # On the leader, a CUDA tensor from another rank would open a context on that GPU.
            ranks = self._process_group.gather(tree_map_only(torch.Tensor, torch.Tensor.cpu, own))
            is_saved = self._saver is None or self._write(self._saver, ranks, standing, decision)
        self._saved_at = time.monotonic()
        return is_saved

    def _judge(self, decision: Decision) -> dict[str, Any]:
        """What to compare a checkpoint by: its scores if they are due, or its training's return."""
        self._read_metrics()
        scorer, is_last = self._scorer, decision == Decision.COMPLETED
        is_due = decision == Decision.SAVE and scorer and scorer.is_due(self._progress.env_steps)
        if scorer is not None and (is_due or is_last):
            with self._perf.scope("score"):
                scored = scorer.score(self._learner.state_dict())
            if scored is not None:
                self._reporter.record_scores(scored["scores"])
                return scored
        episode_return = self._reporter.episode_return
        return {} if episode_return is None else {"episode_return": episode_return}

    def _write(
        self,
        saver: Saver,
        ranks: list[dict[str, Any]],
        standing: Mapping[str, Any],
        decision: Decision,
    ) -> bool:
        spec, reporter = msgspec.to_builtins(self._learner.problem.spec), self._reporter
        state = {"learner": self._learner.state_dict(), "spec": spec, "ranks": ranks}
        counters, is_completed = self._progress.state_dict(), decision == Decision.COMPLETED
        try:
            reporter.checkpoint = saver.save(state, counters, standing, is_completed)
        except OSError as error:
            cause = f"cannot save a checkpoint in {saver.folder.checkpoints}: {error.strerror}."
            warnings.warn(f"{cause} {self._last_good_checkpoint()}", stacklevel=2)
            return False
        return True


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    on_gpu = {"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
    return {"cpu": torch.get_rng_state(), **on_gpu}


def restore_random_state(state: Mapping[str, torch.Tensor], device: torch.device) -> None:
    torch.set_rng_state(state["cpu"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"], device)
