"""Holds what surrounds one launch: the run folder's lock, the display and the signal handlers."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from footfall_console.display import Display, open_display
from footfall_console.stats import RunTitle
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.machine import ranks
from footfall_rl.reporting import wandb_log
from footfall_rl.reporting.display import shown_on
from footfall_rl.resolve import Request, resolve
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec
from footfall_rl.training.signals import StopRequest


def run_training(
    request: Request,
    run_dir: Path | None,
    stream: TextIO,
    wrap_display: Callable[[Display], Display] = lambda display: display,
) -> tuple[RunFolder, dict[str, Any]]:
    """Resolve the request and train, with progress on `stream`. Returns the folder and summary."""
    if request.resume and run_dir:
        raise InputError("--resume continues in the run's own folder. Leave out --run-dir.")
    folder: RunFolder
    display: Display

    def open_run(config: RunSpec) -> None:
        nonlocal folder, display
        path, leads = request.resume or run_dir, ranks.is_leader()
        folder = RunFolder(path) if path else RunFolder.named_for(config)
        if leads and config.runner.wandb_project:
            wandb_log.log_in()
        stack.enter_context(stop)
        if leads:
            stack.enter_context(folder.claimed(resuming=request.resume is not None))
        title = RunTitle(config.task, config.stored_values()["algo"], config.backend)
        style = config.runner.display if leads else "off"
        display = wrap_display(stack.enter_context(open_display(title, stream, style=style)))
        stack.enter_context(shown_on(display))
        if leads and isinstance(config.learner, GradientSettings):
            _compile_ahead(config.backend, config.learner)

    stop = StopRequest()
    # An exception within torch's C++ initialisers aborts the process, so signals wait for those.
    with ExitStack() as stack, resolve(request, open_run, stop.deferred) as config:
        with stop.deferred():
            from footfall_rl.training.launch import launch
        display.note(
            f"{config.preset} preset, {config.mode}, {config.num_envs:,} envs, seed {config.seed}, "
            f"in {folder.path}"
        )
        for note in config.notes:
            display.note(note)
        return folder, launch(config, folder, display, stop, is_new=request.resume is None)


def _compile_ahead(backend: str, learner: GradientSettings) -> None:
    """On a first run, another core compiles the kernels while torch loads and terms compile."""
    from footfall_env_core.compiler.driver import load_driver
    from footfall_env_core.gradients.kernel import WINDOW
    from footfall_env_core.lanes.build import compile_in_background

    engine = registry.backend_capabilities(backend)
    compile_in_background([*engine.kernels, WINDOW, *learner.kernels], load_driver)
