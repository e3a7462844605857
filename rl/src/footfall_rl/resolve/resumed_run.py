"""Layers a resumed run's settings: its own, and the few that it may change."""

from footfall_env_core import limits, settings
from footfall_env_core.errors import InputError, listed
from footfall_env_core.task import Task
from footfall_rl.resolve import checks, choices
from footfall_rl.resolve.request import Request
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import Layer, RunSpec

# What a resumed run may change without becoming another run.
_CHANGEABLE = (
    *("steps", "minutes", "mode", "device", "threads", "runner.", "engine."),
    *("learner.compile", "learner.cuda_graph", "learner.replay_steps", "learner.save_replay"),
)


def draft(request: Request) -> RunSpec:
    """The stored run, with the request's changes, which are held to their limits."""
    assert request.resume is not None
    layers, folder = request.read(), RunFolder(request.resume)
    if isinstance(request.task, Task):
        raise InputError("a resumed run keeps the task that it trained on. Leave out the task.")
    config = folder.load_config()
    device = {"device": folder.launch_settings()["device"]}
    config = config.changed(config.origins["device"]._replace(values=device))
    _refuse_another_run(config, layers, folder)
    config = config.changed(
        *(layer.without(list(filter(_is_kept, layer.values))) for layer in layers)
    )
    for name, value, limit in limits.limited_fields(config):
        if config.is_given(name):
            limit.check(name, value)
    checks.check_launch(config)
    config.learner.check(config.num_envs)
    if obstacle := choices.obstacle_to_gradients(config):
        raise InputError(f"cannot train with {config.algo}. {obstacle}")
    return config


def fit_remaining_steps(config: RunSpec) -> RunSpec:
    """Bound the launch by its schedule if nothing else does, or by time if its steps are done."""
    from footfall_rl.runs.checkpoints import list_checkpoints, load_newest, step_of

    checkpoints = RunFolder(config.snapshot).checkpoints
    if config.steps is None and config.minutes is None:
        horizon = load_newest(checkpoints)[1].get("horizon")
        return config.changed(Layer("the end of the run's schedules", {"steps": horizon}))
    done = max(map(step_of, list_checkpoints(checkpoints)), default=0)
    if config.minutes is not None and not config.is_given("steps") and done >= (config.steps or 0):
        return config.changed(Layer("--minutes, all of which the run uses", {"steps": None}))
    return config


def _is_kept(name: str) -> bool:
    return not name.startswith(_CHANGEABLE)


def _refuse_another_run(config: RunSpec, layers: tuple[Layer, ...], folder: RunFolder) -> None:
    # Compared once parsed, so that "128,128" equals the stored [128, 128].
    before = config.stored_values()
    after = settings.flatten(config.changed(Layer("", before), *layers))
    for name, value in after.items():
        if value != before.get(name) and _is_kept(name) and (name, value) != ("backend", "auto"):
            kept = before.get(name, "none")
            kept = listed(map(str, kept)) or "none" if isinstance(kept, tuple | list) else kept
            raise InputError(
                f"a resumed run keeps its {name} ({kept}). To change it, start "
                f"a new run with --config {folder.path / 'config.toml'}, and --init {folder.path} "
                "to keep the weights."
            )
