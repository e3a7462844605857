"""Terms: plain functions of one env's state, bound to their parameters.

A term's arguments are filled by name. `env` is the env's state, `robot` the robot's constants,
`motion` the reference clips, `ground` the terrain, `dt` the control step, and `out` an
observation's columns. Any other is a parameter: a number, a tuple of numbers, an array, or a
function that makes one from the scene.
"""

import inspect
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.mirror import MirrorRule
from footfall_env_core.robots import match_names
from footfall_env_core.settings import FIXED, NonNegative, Setting, is_plain
from footfall_env_core.state import Field, Size

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

Function = TypeVar("Function", bound=Callable[..., Any])
SUPPLIED_ARGUMENTS = ("env", "robot", "motion", "ground", "dt", "out")


def state(
    name: str, *shape: Size, reset: float | None = 0.0, dtype: Any = np.float32
) -> Callable[[Function], Function]:
    """Declare `env.<name>`, which every episode starts at `reset`. None carries it over."""

    def declare(function: Function) -> Function:
        vars(function).setdefault("state", {})[name] = Field(shape, dtype, reset)
        return function

    return declare


def observation(width: Size, mirror: MirrorRule | None = None) -> Callable[[Function], Function]:
    """Declare how many columns of `out` a function fills, and how they look in a mirror."""

    def declare(function: Function) -> Function:
        vars(function).update(width=width, mirror=mirror)
        return function

    return declare


def bodies(pattern: str) -> Callable[["Scene"], Any]:
    """A parameter: the indices of the bodies whose names match."""
    return lambda scene: np.array(match_names(pattern, scene.body_names, "body"))


def root_body(scene: "Scene") -> Any:
    """A parameter: like `bodies`, for the root alone."""
    return np.array([0])


def joints(pattern: str) -> Callable[["Scene"], Any]:
    """A parameter: the indices of the joints whose names match."""
    return lambda scene: np.array(match_names(pattern, scene.joint_names, "joint"))


def per_joint(values: dict[str, float], default: float = 1.0) -> Callable[["Scene"], Any]:
    """A parameter: one number for each joint, by patterns over their names."""
    return lambda scene: scene.per_joint(values, default)


@dataclass(init=False)
class Term:
    function: Callable[..., Any] = field(metadata=FIXED)
    parameters: dict[str, Any] = field(metadata=FIXED)
    enabled: bool = True

    def __init__(
        self, function: Callable[..., Any], /, *, enabled: bool = True, **parameters: Any
    ) -> None:
        self.function = getattr(function, "py_func", function)
        if not inspect.isfunction(self.function):
            raise InputError(f"a term must be a plain function, got {function!r}.")
        self.enabled = enabled
        accepted = {
            name: argument.default
            for name, argument in inspect.signature(self.function).parameters.items()
            if name not in SUPPLIED_ARGUMENTS
        }
        for name in parameters.keys() - accepted.keys():
            raise unknown_name(f"parameter of {self.location}:", name, accepted)
        self.parameters = accepted | parameters
        for name, value in self.parameters.items():
            if value is inspect.Parameter.empty:
                raise InputError(f"{self.location} needs a value for {name!r}.")
            if name in self.__dataclass_fields__:
                raise InputError(f"rename the parameter {name!r} of {self.location}: it is taken.")

    @property
    def location(self) -> str:
        code = self.function.__code__
        return f"{code.co_name} ({code.co_filename}:{code.co_firstlineno})"

    @property
    def state(self) -> dict[str, Field]:
        return getattr(self.function, "state", {})

    def extra_settings(self) -> Iterator[Setting]:
        for name, value in self.parameters.items():
            if is_plain(value):
                yield Setting(self.parameters, name, self._kind_of(name, value))

    def _kind_of(self, name: str, value: Any) -> Any:
        declared = self.function.__annotations__.get(name)
        if isinstance(declared, str):
            declared = typing.get_type_hints(self.function, include_extras=True)[name]
        if declared is not None:
            return declared
        if isinstance(value, tuple | list):
            return tuple[float, ...]
        return bool if isinstance(value, bool) else int | float


@dataclass(init=False)
class Reward(Term):
    """Returns a number. Each step earns it times `weight` times the control step."""

    weight: float = 1.0

    def __init__(self, function: Callable[..., float], /, weight: float, **parameters: Any) -> None:
        super().__init__(function, **parameters)
        self.weight = weight


class Termination(Term):
    """Returns whether the episode has failed."""


class Metric(Term):
    """Returns a number that is logged, and has no effect on training."""


@dataclass(init=False)
class Observation(Term):
    """Fills `out`. The critic sees it exactly; the actor with uniform noise, unless privileged."""

    noise: NonNegative = 0.0
    privileged: bool = False

    def __init__(
        self,
        function: Callable[..., None],
        /,
        noise: float = 0.0,
        privileged: bool = False,
        width: Size | None = None,
        mirror: MirrorRule | None = None,
        **parameters: Any,
    ) -> None:
        super().__init__(function, **parameters)
        width = width or getattr(self.function, "width", None)
        if width is None:
            raise InputError(f"declare the width of {self.location} with @observation(width).")
        self.noise, self.privileged, self.width = noise, privileged, width
        self.mirror: MirrorRule | None = mirror or getattr(self.function, "mirror", None)


Moment = Literal["startup", "reset", "step", "action"]


@dataclass(init=False)
class Event(Term):
    """Changes the env's state: once, as each episode begins, or before every observation.

    A "step" event runs after that step was scored. It also runs before an episode's first
    observation, where `env.step` is 0. An "action" event runs just before the physics, and may
    change `env.target`.
    """

    on: Moment = "step"

    def __init__(self, function: Callable[..., None], /, on: Moment, **parameters: Any) -> None:
        super().__init__(function, **parameters)
        self.on = on
