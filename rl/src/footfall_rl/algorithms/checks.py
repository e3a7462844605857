"""Names what a user wrote in a learner, if it would have no effect."""

import difflib
import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_rl.algorithms.base import TORCH_STATE, BaseLearner
from footfall_rl.nn.optimiser import Adam

_LIBRARIES = ("footfall_rl.", "torch.")


def check_learner(learner: BaseLearner) -> None:
    if unsaved := next(_unsaved_parts(learner), None):
        raise InputError(
            f"checkpoints would leave out {unsaved}. Make it an attribute of the learner "
            "itself, or keep modules in an nn.ModuleDict or an nn.ModuleList."
        )
    _warn_of_mistyped_overrides(type(learner))
    read = learner.layout.groups
    if unread := [group for group in learner.problem.spec.observations if group not in read]:
        warnings.warn(
            f"this algorithm reads the observation groups {', '.join(read)}, and not "
            f"{', '.join(unread)}.",
            stacklevel=2,
        )


def check_losses(
    learner: BaseLearner, losses: Mapping[str, Tensor], role: str, inputs: Sequence[Tensor]
) -> None:
    """Each loss must depend on `inputs`, through which it trains the network named `role`."""
    optimised = set(map(id, _optimised(learner)))
    idle = {
        name: weight
        for name, weight in learner.named_parameters()
        if weight.requires_grad and id(weight) not in optimised
    }
    for name, loss in losses.items():
        gradients = torch.autograd.grad(
            loss, (*idle.values(), *inputs), retain_graph=True, allow_unused=True
        )
        if all(gradient is None for gradient in gradients[len(idle) :]):
            raise InputError(
                f"the loss {name} does not depend on the {role}, which is all that "
                f"{role}_losses trains."
            )
        if used := [key for key, each in zip(idle, gradients, strict=False) if each is not None]:
            warnings.warn(
                f"the loss {name} uses {used[0]}, which no optimiser trains. Make it a part of "
                "the actor, or freeze it with requires_grad_(False).",
                stacklevel=2,
            )


def _optimised(learner: BaseLearner) -> Iterator[Tensor]:
    for part in (*learner.modules(), *vars(learner).values()):
        if isinstance(part, Adam):
            yield from part.trained
        elif isinstance(part, torch.optim.Optimizer):
            yield from (weight for group in part.param_groups for weight in group["params"])


def _unsaved_parts(learner: BaseLearner) -> Iterator[str]:
    """Name the modules and optimisers that only a plain container holds."""
    saved = set(map(id, (*learner.modules(), *vars(learner).values())))
    for name, value in vars(learner).items():
        if isinstance(value, dict | list | tuple):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(part, nn.Module | TORCH_STATE) and id(part) not in saved:
                    yield f"{name}[{key!r}]"


def _warn_of_mistyped_overrides(kind: type) -> None:
    theirs = [each for each in kind.__mro__ if not each.__module__.startswith(_LIBRARIES)]
    members = (member for each in theirs for member in vars(each).items())
    methods = {name: value for name, value in members if inspect.isfunction(value)}
    called = {name for method in methods.values() for name in method.__code__.co_names}
    inherited = {name for each in kind.__mro__ if each not in theirs for name in vars(each)}
    for name in sorted(methods.keys() - called - inherited):
        if meant := difflib.get_close_matches(name, inherited - methods.keys(), 1, 0.85):
            warnings.warn(
                f"nothing calls {kind.__name__}.{name}. Did you mean {meant[0]}?", stacklevel=2
            )
