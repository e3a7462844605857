"""Holds what surrounds one launch: the run folder's lock, the display and the signal handlers."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from footfall_console.display import open_display
from footfall_console.stats import RunTitle
from footfall_env_core import registry
from footfall_env_core.env.factory import AUTO
from footfall_env_core.errors import InputError
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.machine import ranks
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.recipes import recipe_defaults
from footfall_rl.reporting import wandb_log
from footfall_rl.reporting.display import shown_on
from footfall_rl.runs.folder import RunFolder
from footfall_rl.training.plan import Plan
from footfall_rl.training.signals import StopRequest


def run_training(
    plan: Plan, run_dir: Path | None, stream: TextIO
) -> tuple[RunFolder, dict[str, Any]]:
    """Train as planned, with progress on `stream`. Returns the run's folder and summary."""
    if plan.resumed and run_dir:
        raise InputError("--resume continues in the run's own folder. Leave out --run-dir.")
    draft, remark = plan.draft(), ""
    if draft.backend == AUTO:
        draft.backend, remark = plan.backend_for(draft)
        plan.values["backend"] = draft.backend
    folder = plan.resumed or (RunFolder(run_dir) if run_dir else RunFolder.named_for(draft))
    leads = ranks.is_leader()
    if leads and draft.runner.wandb_project:
        wandb_log.log_in()
    title = RunTitle(draft.task, plan.sources.get("algo", draft.algo), draft.backend)
    with ExitStack() as stack:
        stop = stack.enter_context(StopRequest())
        if leads:
            stack.enter_context(folder.claimed(resuming=plan.resumed is not None))
        style = draft.runner.display if leads else "off"
        display = stack.enter_context(open_display(title, stream, style=style))
        stack.enter_context(shown_on(display))
        for note in filter(None, (remark, plan.learner_remark)):
            display.note(note)
        if leads and isinstance(draft.learner, GradientSettings):
            _compile_ahead(draft.backend, draft.learner)
        with display.phase("Loading PyTorch"):
            stop.defer()  # An exception within torch's C++ initialisers aborts the process.
            stack.enter_context(torch_state_kept())
            config = plan.resolve(draft)
            from footfall_rl.training.launch import launch

            stop.defer(False)
        display.note(
            f"{config.preset} preset, {config.mode}, {config.num_envs:,} envs, seed {config.seed}, "
            f"in {folder.path}"
        )
        recipe = recipe_defaults(plan.task, config.preset, config.algo)
        for note in filter(
            None, (plan.placement and plan.placement.reason, plan.remark, recipe.note)
        ):
            display.note(note)
        return folder, launch(plan, config, folder, display, stop)


def _compile_ahead(backend: str, learner: GradientSettings) -> None:
    """On a first run, another core compiles the kernels while torch loads and terms compile."""
    from footfall_env_core.compiler.driver import load_driver
    from footfall_env_core.gradients.kernel import WINDOW
    from footfall_env_core.lanes.build import compile_in_background

    engine = registry.backend_capabilities(backend)
    compile_in_background([*engine.kernels, WINDOW, *learner.kernels], load_driver)
