"""Turns what the user asked for into a frozen `RunSpec`, or refuses it.

`commands/train.py` and `api.train` turn flags into settings by dotted path, in a `Request`. Layers
of such settings are set over one another, and each value remembers its layer:

    the algorithm's preset < the task's recipes < --config < flags          new_run.py
    or: the run's config.toml < what a resumed run may change               resumed_run.py
    then, where the user left it open, what follows from
        the scene: the engine and the learner                               choices.py
        the machine and the clips: the device, the sizes and the budget     sizing.py

Each step refuses what it cannot use, and `checks/` has the other checks. After `resolve`, only
the ranks of a distributed job change anything, as they agree on the leader's settings.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from footfall_env_core.system.progress import phase
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.resolve import checks, choices, resumed_run, sizing
from footfall_rl.resolve.new_run import NewRun
from footfall_rl.resolve.request import Request
from footfall_rl.spec import RunSpec

__all__ = ["Request", "preview", "read_settings", "resolve"]


@contextmanager
def resolve(
    request: Request,
    before_loading: Callable[[RunSpec], None] = lambda _: None,
    uninterrupted: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Iterator[RunSpec]:
    """The run that the request asks for. A new run's temporary snapshot lasts for the block.

    `before_loading` sees the run once its engine and learner are known, before the wait for its
    clips and for torch. Torch loads within `uninterrupted`.
    """
    with ExitStack() as stack:
        # Warnings are held back, since `before_loading` may open a display for them.
        with warnings.catch_warnings(record=True) as held:
            new = None if request.resume else stack.enter_context(NewRun(request))
            config = _draft_new_run(new) if new else resumed_run.draft(request)
        before_loading(config)
        for message in {str(each.message): each.message for each in held}.values():
            warnings.warn(message, stacklevel=2)

        if new:
            checks.check_scene(config)
        config.clips(config.env)
        with phase("Loading PyTorch"), uninterrupted():
            stack.enter_context(torch_state_kept())
        config = sizing.fit_to_machine(config, is_new=new is not None)
        if new:
            config = sizing.fit_budget(choices.inherit_networks(config))
        else:
            config = resumed_run.fit_remaining_steps(config)
        config = sizing.fit_replay(config)
        checks.check_learner_fits(config, is_new=new is not None)
        yield new.reopened(config) if new else config


def read_settings(request: Request) -> RunSpec:
    """A new run's settings as they are given, and checked, with nothing loaded or chosen."""
    with NewRun(request) as new:
        checks.check_settings(config := new.layered())
        new.refuse_unused(config)
        config.learner.check(config.num_envs)
        return config


def preview(request: Request) -> tuple[RunSpec, str]:
    """A new run, before it is fitted to the machine, and a digest of its task, robot and code."""
    with NewRun(request) as new:
        return _draft_new_run(new), new.digest()


def _draft_new_run(new: NewRun) -> RunSpec:
    """All that follows from the request and the scene. This needs no torch."""

    def up_to_the_engine() -> RunSpec:
        checks.check_settings(config := new.layered())
        return choices.choose_engine(new.staged(config))

    config = up_to_the_engine()
    if fallback := choices.replace_learner(config):
        new.layers.append(fallback)  # Its preset and recipes lie below every other layer.
        config = up_to_the_engine().changed(note=fallback.origin)
    new.refuse_unused(config)
    checks.check_learner(config)
    return config
