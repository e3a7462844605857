"""What an algorithm declares. Nothing here needs torch, so settings are checked at once."""

import copy
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from footfall_env_core.backend import Kernel
from footfall_env_core.errors import InputError
from footfall_env_core.limits import Limit
from footfall_env_core.settings import Count, Positive

if TYPE_CHECKING:
    from footfall_rl.storage.transitions import RowLayout

WIDTH = Limit(2**16, "two layers this wide have 17 GB of weights between them")
DEPTH = Limit(1024, "each layer is a step of its own in every update")
REPEATS = Limit(10_000, "a run cannot save or stop until a step's updates are done")
Hidden = Annotated[tuple[Annotated[Count, WIDTH], ...], DEPTH]
Updates = Annotated[Positive, REPEATS]

_TAPE_BYTES = 2000  # for a step of one env of the smallest robots


class MemoryNeed(NamedTuple):
    """The least memory that a part of a learner takes, and the setting that sizes it."""

    what: str
    nbytes: int
    setting: str


@dataclass(kw_only=True)
class LearnerSettings:
    """The base of every algorithm's settings. Each field becomes a `--learner.` flag."""

    # Whether `--mode auto` collects in a process of its own, where there are cores for it.
    prefers_async: ClassVar[bool] = False
    # Vector steps that a GPU's update may overlap. They are taken with the weights before it.
    overlap_steps: ClassVar[int] = 0
    # Observation groups that its transitions carry besides "actor" and "critic".
    extra_groups: ClassVar[tuple[str, ...]] = ()
    # Whether it learns from the run that `--teacher` names.
    needs_teacher: ClassVar[bool] = False
    # The setting that `samples_per_update` grows with.
    update_setting: ClassVar[str | None] = None

    @property
    def default_policy_lag(self) -> int:
        """How many vector steps the collector may run ahead of the learner, in async mode."""
        return 4

    def check(self, num_envs: int) -> None:
        """Raise `InputError` if the settings do not fit together."""

    def samples_per_update(self, num_envs: int) -> float | None:
        """How many samples one update takes, if that is known."""
        return None

    def storage(self, row: "RowLayout", num_envs: int) -> MemoryNeed | None:
        """What the learner's experience takes, if that is known."""
        return None

    def layer_widths(self) -> dict[str, tuple[int, ...]]:
        """The widths of each network's layers, by the setting that sizes it."""
        return {}


@dataclass(kw_only=True)
class OnPolicySettings(LearnerSettings):
    """The base of an `OnPolicyLearner`'s settings."""

    update_setting: ClassVar[str | None] = "rollout_steps"

    rollout_steps: Count = 24

    @property
    def default_policy_lag(self) -> int:
        return self.rollout_steps

    def storage(self, row: "RowLayout", num_envs: int) -> MemoryNeed:
        nbytes = 4 * self.rollout_steps * num_envs * row.width
        return MemoryNeed("the rollout", nbytes, "rollout_steps")


@dataclass(kw_only=True)
class GradientSettings(LearnerSettings):
    """The base of the settings of a learner that takes the env's own gradients."""

    kernels: ClassVar[tuple[Kernel, ...]] = ()  # of its own, which a launch may compile ahead
    update_setting: ClassVar[str | None] = "window_steps"

    window_steps: Count = 32  # how far back a gradient reaches

    def storage(self, row: "RowLayout", num_envs: int) -> MemoryNeed:
        nbytes = self.window_steps * num_envs * (4 * row.width + _TAPE_BYTES)
        return MemoryNeed("the window", nbytes, "window_steps")


class Preset(NamedTuple):
    num_envs: int
    steps: int
    learner: LearnerSettings


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """What `--algo` names."""

    # A subclass of `BaseLearner` or, so that torch loads only for training, "package.module:Class".
    learner: type | str
    cpu: Preset
    gpu: Preset | None = None  # by default, the same as `cpu`
    summary: str = ""  # for `footfall list`
    recipe: str | None = None  # take the settings that tasks have tuned for this other algorithm

    def variant(
        self,
        *,
        learner: type | str,
        settings: type[LearnerSettings] | None = None,
        summary: str = "",
    ) -> "Algorithm":
        """Copy the algorithm with another learner and, if needed, a subclass of its settings."""
        cpu, gpu = (_with_settings(preset, settings) for preset in (self.cpu, self.gpu or self.cpu))
        return Algorithm(learner=learner, cpu=cpu, gpu=gpu, summary=summary, recipe=self.recipe)


def check_settings_class(kind: Any, base: type[LearnerSettings]) -> None:
    """Refuse a class whose fields would not all become flags."""
    if not (isinstance(kind, type) and issubclass(kind, base)):
        name = getattr(kind, "__name__", kind)
        raise InputError(f"the settings {name} must be a subclass of {base.__name__}.")
    for each in (each for each in kind.__mro__ if issubclass(each, LearnerSettings)):
        annotated = inspect.get_annotations(each)
        if annotated and "__dataclass_fields__" not in vars(each):
            raise InputError(f"put @dataclass above {each.__name__}, so that its fields are flags.")
        for name, value in vars(each).items():
            is_constant = isinstance(value, int | float | str | tuple) and not name.startswith("_")
            if is_constant and name not in annotated and name not in vars(LearnerSettings):
                raise InputError(
                    f"{each.__name__}.{name} needs a type to be a setting, as in "
                    f"`{name}: {type(value).__name__} = {value!r}`."
                )


def _with_settings(preset: Preset, kind: type[LearnerSettings] | None) -> Preset:
    if kind is None:
        return preset
    base = type(preset.learner)
    check_settings_class(kind, base)
    values = copy.deepcopy(vars(preset.learner))
    for each in (each for each in kind.__mro__ if each not in base.__mro__):
        if repeated := [name for name in inspect.get_annotations(each) if name in values]:
            raise InputError(
                f"{each.__name__}.{repeated[0]} would have no effect, since the presets set it. "
                "Pass it as a flag, or give an Algorithm presets of your own."
            )
    return preset._replace(learner=kind(**values))
