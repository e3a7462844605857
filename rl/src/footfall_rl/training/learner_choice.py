"""Whether a run can learn from gradients. Where a task's default cannot, PPO takes its place."""

import warnings

from footfall_env_core import registry
from footfall_env_core.built_in import is_built_in
from footfall_env_core.compiler import terms_are_compiled
from footfall_env_core.task import Task
from footfall_rl.spec import RunSpec

FALLBACK = "ppo"


def obstacle_in_settings(config: RunSpec, backend: str, why_backend: str) -> str | None:
    """A sentence on why these settings rule gradients out, if they do."""
    if not (engine := registry.backend_capabilities(backend)).differentiable:
        return f"{engine.engine} has no backward pass. {why_backend}".strip()
    if config.mode == "async" or config.runner.max_policy_lag:
        return "Gradients need the policy that acts to be the one that learns, so none may lag."
    if config.device.startswith("cuda"):
        return "The physics' gradients are taken on the CPU."
    if not terms_are_compiled():
        return "Gradients need compiled terms, and FOOTFALL_DEBUG_TERMS is set."
    return None


def reason_against_default(config: RunSpec) -> str | None:
    """A sentence on what else keeps gradients from being the default, if anything does."""
    if config.preset == "workstation":
        return "The workstation preset is for a GPU."
    return _untraceable_term(config.env)


def _untraceable_term(task: Task) -> str | None:
    """Footfall's own terms can all be traced, so only a task with others is tried."""
    if all(is_built_in(term.function) for term in task.terms()):
        return None
    from footfall_env_core.gradients.analysis import NoGradientError, analyse

    try:
        with warnings.catch_warnings(action="ignore"):  # They come again when the env is made.
            analyse(task)
    except NoGradientError as error:
        return f"No gradient can be taken: {error}"
    return None
