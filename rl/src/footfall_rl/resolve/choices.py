"""Chooses the engine, the learner and its networks, where the user has left those open."""

import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from footfall_console.plain_log import open_plain_log
from footfall_env_core import registry, settings
from footfall_env_core.built_in import is_built_in
from footfall_env_core.compiler import terms_are_compiled
from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import reporting_to
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.distillation.observations import teacher_config
from footfall_rl.machine.ranks import is_leader
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import Layer, RunSpec

FALLBACK = "ppo"


def choose_engine(config: RunSpec) -> RunSpec:
    """`auto` is Lockstep if it supports the scene, and otherwise MuJoCo."""
    if config.backend != "auto":
        return config
    if refused := registry.backend_capabilities("lockstep").refuses(
        config.assets.scene(config.env)
    ):
        note = f"Using MuJoCo, since Lockstep does not support {', '.join(refused)}."
        return config.changed(Layer(note, {"backend": "mujoco"}), note=note)
    return config.changed(Layer("auto, as Lockstep supports the scene", {"backend": "lockstep"}))


def replace_learner(config: RunSpec) -> Layer | None:
    """PPO, in place of a default whose gradients are ruled out. A named learner is refused."""
    obstacle = obstacle_to_gradients(config)
    if obstacle and config.is_given("algo"):
        raise InputError(
            f"cannot train with {config.algo}. {obstacle} Change that, or pass --algo {FALLBACK}."
        )
    if config.is_given("algo") or not isinstance(config.learner, GradientSettings):
        return None
    if reason := obstacle or _reason_against_default(config):
        note = f"Training with {FALLBACK}, and not {config.algo}. {reason}"
        return Layer(note, {"algo": FALLBACK})
    return None


def obstacle_to_gradients(config: RunSpec) -> str | None:
    """A sentence on why the settings rule out the gradients that the learner needs, if they do."""
    if not isinstance(config.learner, GradientSettings):
        return None
    if not (engine := registry.backend_capabilities(config.backend)).differentiable:
        why = [note for note in config.notes if note == config.origin("backend")]
        return " ".join([f"{engine.engine} has no backward pass.", *why])
    if config.mode == "async" or config.runner.max_policy_lag:
        return "Gradients need the policy that acts to be the one that learns, so none may lag."
    if config.device.startswith("cuda"):
        return "The physics' gradients are taken on the CPU."
    if not terms_are_compiled():
        return "Gradients need compiled terms, and FOOTFALL_DEBUG_TERMS is set."
    return None


def inherit_networks(config: RunSpec) -> RunSpec:
    """Shape the networks as the --init run's are, and a student's as its teacher needs."""
    layers = []
    if config.teacher is not None:
        # A student moves its teacher's joints, and is symmetric only if its teacher is.
        theirs = {"symmetry": False, "joints": ".*"} | vars(teacher_config(config).learner)
        layers.append(("the teacher", {name: theirs[name] for name in ("symmetry", "joints")}))
    if config.init is not None:
        source = RunFolder(Path(config.init)).load_config()
        learner: Any = load_algorithm(config.algo).Learner
        names = {*learner.actor_settings, *learner.critic_settings}
        if source.teacher is not None:  # A preset's first noise would undo a student.
            names |= set(learner.initial_values)
        theirs = settings.flatten(source.learner)
        layers.append(("the --init run", {name: theirs[name] for name in names & theirs.keys()}))
    for origin, values in layers:
        layer = Layer(origin, {f"learner.{name}": value for name, value in values.items()})
        config = config.changed(layer.without(list(filter(config.is_given, layer.values))))
    return config


def _reason_against_default(config: RunSpec) -> str | None:
    if config.preset == "workstation":
        return "The workstation preset is for a GPU."
    if all(is_built_in(term.function) for term in config.env.terms()):
        return None  # Footfall's own terms can all be traced.
    from footfall_env_core.gradients.analysis import NoGradientError, analyse

    # These load only once, so their warnings must not be ignored.
    config.assets.scene(config.env)
    # The run's display opens once the learner is known, and a library may take minutes.
    with open_plain_log(None, sys.stderr) as log, ExitStack() as shown:
        if config.runner.display != "off" and is_leader():
            shown.enter_context(reporting_to(log.phase, log.note))
        config.clips(config.env)
    try:
        with warnings.catch_warnings(action="ignore"):  # They come again when the env is made.
            analyse(config.env, config.assets)
    except NoGradientError as error:
        return f"No gradient can be taken: {error}"
    return None
