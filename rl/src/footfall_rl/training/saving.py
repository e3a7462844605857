"""Writes a live run's checkpoints and summary, and decides which checkpoints stay."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from footfall_rl.runs.checkpoints import (
    list_checkpoints,
    prune_checkpoints,
    save_checkpoint,
    step_of,
)
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.snapshot import stored


class Saver:
    """Writes to the run's folder, wherever that goes. A write may raise `OSError`."""

    def __init__(self, folder: RunFolder, keep_checkpoints: int) -> None:
        self.folder, self._keep, self._run_id = folder, keep_checkpoints, folder.run_id
        # If the folder is deleted, these are all that is left of it.
        names = (*stored.DEFINITION, stored.TEACHER, stored.SCENE)
        self._definition = stored.read_files(folder.path, *names)
        earlier = folder.read_summary()
        self._best: dict[str, Any] | None = earlier.get("best")
        # The scores of each policy at which the run was completed, by its step.
        self._completed: dict[int, dict[str, Any] | None] = {
            each["checkpoint"]: each.get("evaluation") for each in earlier.get("completed", ())
        }

    def follow(self) -> None:
        """Find the run's folder if it has moved, or make another if it has gone."""
        if not self.folder.follow():
            self.folder.claim_again(self._run_id, self._definition)

    def save(
        self,
        state: dict[str, Any],
        counters: Mapping[str, Any],
        standing: Mapping[str, Any],
        is_completed: bool,
    ) -> Path:
        """Write a checkpoint and the summary, and only then prune older checkpoints.

        `standing` has the policy's scores or, failing those, its `episode_return`, or nothing.
        """
        self.follow()
        state = {**counters, **state, "run_id": self._run_id}
        path = save_checkpoint(self.folder.checkpoints, state)
        self.folder.mark_resumable()
        if is_completed:
            self._completed.setdefault(step_of(path), None)
        if standing and self._is_best(standing):
            self._best = {"checkpoint": step_of(path), **standing}
        self.write_summary({"status": "running", **counters})
        spared = {*self._completed, *([self._best["checkpoint"]] if self._best else ())}
        newest = self.folder.checkpoints / path.name
        if newest.exists():  # The folder may have gone meanwhile.
            prune_checkpoints(newest, self._keep, spared)
        return path

    def add_scores(self, env_steps: int, scores: dict[str, Any]) -> None:
        self._completed[env_steps] = scores

    def summarise(self, launch: Mapping[str, Any]) -> dict[str, Any]:
        """This launch's summary, with what the run keeps from all of them."""
        summary, completed = dict(launch), sorted(self._completed.items())
        if self._best is not None:
            summary["best"] = self._best
        if completed:
            summary["completed"] = [
                {"checkpoint": step, **({"evaluation": scores} if scores else {})}
                for step, scores in completed
            ]
            step, scores = completed[-1]
            if scores:  # They name their checkpoint, since training may have gone on.
                summary["evaluation"] = scores | {"checkpoint": scores.get("checkpoint", step)}
        return summary

    def write_summary(self, launch: Mapping[str, Any]) -> None:
        self.follow()
        self.folder.write_summary(self.summarise(launch))

    def _is_best(self, standing: Mapping[str, Any]) -> bool:
        steps = map(step_of, list_checkpoints(self.folder.checkpoints))
        if self._best is None or self._best["checkpoint"] not in steps:
            return True
        return _merit(standing) >= _merit(self._best)


def _merit(checkpoint: Mapping[str, Any]) -> tuple[bool, bool, float]:
    """What the best checkpoint has most of. One that was not scored has its training's return."""
    if "scores" in checkpoint:
        return True, checkpoint["passes"], checkpoint["scores"]["mean_return"]
    return False, False, checkpoint["episode_return"]
