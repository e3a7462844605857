"""Terms: plain functions of one env's state, bound to their parameters.

A term's arguments are filled by name. `env` is the env's state, `robot` the robot's constants,
`motion` the reference clips, `ground` the terrain, `dt` the control step, and `out` an
observation's columns. Any other is a parameter: a number, a tuple of numbers, an array, or a
function that makes one from the scene.
"""

import ast
import dataclasses
import inspect
import re
import textwrap
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np

from footfall_env_core.backend import MOTOR_FEATURES, MotorParameters
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.limits import Limit
from footfall_env_core.mirror import MirrorRule
from footfall_env_core.robots import match_names
from footfall_env_core.roles import ROLES
from footfall_env_core.settings import FIXED, Count, Natural, NonNegative, Setting, Strict, is_plain
from footfall_env_core.state import Field, Size, Values

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

Function = TypeVar("Function", bound=Callable[..., Any])
AnyTerm = TypeVar("AnyTerm", bound="Term")
Reduction = Literal["last", "sum", "mean", "max", "min"]
_KEPT_FRAMES = Limit(250, "in control steps; every env keeps each frame")
_Lag = Annotated[Natural, _KEPT_FRAMES]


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


def role(name: str) -> Callable[[Function], Function]:
    """Declare what a term is to exports, scores and checks. A copy of the term then counts too."""
    if name not in ROLES:
        raise unknown_name("role", str(name), ROLES)

    def declare(function: Function) -> Function:
        for parameter in ROLES[name].parameters:
            if parameter not in inspect.signature(function).parameters:
                raise InputError(
                    f"for the role {name!r}, {function.__name__} needs a parameter {parameter!r}."
                )
        vars(function)["role"] = name
        return function

    return declare


def contact_sensor(function: Function) -> Function:
    """Declare `env.ground_force_w` and `env.foot_ground_force_w`, for the engine to fill."""
    function = state("ground_force_w", "bodies", 3)(function)
    return state("foot_ground_force_w", "feet", 3)(function)


def motor_state(*written: str) -> Callable[[Function], Function]:
    """Declare `env.latency_s` and the fields of `MotorParameters`, and name the ones written.

    An engine that lacks a written one refuses the task, unless the term is disabled.
    """
    for name in written:
        if name not in MOTOR_FEATURES:
            raise unknown_name("field in @motor_state(...):", str(name), MOTOR_FEATURES)

    def declare(function: Function) -> Function:
        for name in MotorParameters._fields:
            state(name, "joints", reset=None)(function)
        vars(function)["motor_fields"] = written
        return state("latency_s", reset=None)(function)

    return declare


def hook_state(**initial: Any) -> Callable[[Function], Function]:
    """Declare a hook's `batch.state.<name>`, which checkpoints keep.

    Each starts as a number, an array, or what a function of the batch returns.
    """

    def declare(function: Function) -> Function:
        vars(function).setdefault("hook_state", {}).update(initial)
        return function

    return declare


def enabled(terms: Mapping[str, AnyTerm]) -> dict[str, AnyTerm]:
    return {name: term for name, term in terms.items() if term.enabled}


def with_role(terms: Mapping[str, AnyTerm], name: str) -> dict[str, AnyTerm]:
    """The enabled terms that have this role."""
    return {key: term for key, term in enabled(terms).items() if term.role == name}


def bodies(pattern: str) -> Callable[["Scene"], Any]:
    """A parameter: the indices of the bodies whose names match."""
    return lambda scene: np.array(match_names(pattern, scene.body_names, "body"))


def root_body(scene: "Scene") -> Any:
    """A parameter: like `bodies`, for the one that has the base's mass."""
    return np.array([scene.trunk])


def joints(pattern: str) -> Callable[["Scene"], Any]:
    """A parameter: the indices of the joints whose names match."""
    return lambda scene: np.array(match_names(pattern, scene.joint_names, "joint"))


def per_joint(values: dict[str, float], default: float = 1.0) -> Callable[["Scene"], Any]:
    """A parameter: one number for each joint, by patterns over their names."""
    return lambda scene: scene.per_joint(values, default)


@dataclass(init=False)
class Term(Strict):
    """What every kind of term has."""

    _SUPPLIED: ClassVar[tuple[str, ...]] = ("env", "robot", "motion", "ground", "dt", "out")

    function: Callable[..., Any] = field(metadata=FIXED)
    """A plain function, whose arguments are filled by name."""
    parameters: dict[str, Any] = field(metadata=FIXED)
    """The values of its other arguments, which are given as keywords."""
    enabled: bool = True
    """A term that is switched off does not run."""

    def __init__(
        self, function: Callable[..., Any], /, *, enabled: bool = True, **parameters: Any
    ) -> None:
        self.function = getattr(function, "py_func", function)
        if not inspect.isfunction(self.function):
            raise InputError(f"a term must be a plain function, got {function!r}.")
        self.enabled = enabled
        self.parameters = self.default_parameters() | parameters
        self._check_definition()

    def _check_definition(self) -> None:
        for name in self._field_names():
            if name in self.default_parameters():
                raise InputError(f"rename the parameter {name!r} of {self.location}: it is taken.")
        self.check_parameters()
        self._check_writes()

    def _check_writes(self) -> None:
        """Refuse an assignment that compiles, and that would have no effect."""

    def check_parameters(self) -> None:
        """Refuse a parameter that the function lacks, or one of its own that has no value."""
        accepted = self.default_parameters()
        if unknown := [name for name in self.parameters if name not in accepted]:
            raise unknown_name(f"parameter of {self.location}:", unknown[0], accepted)
        for name in accepted:
            if self.parameters.get(name, inspect.Parameter.empty) is inspect.Parameter.empty:
                raise InputError(f"{self.location} needs a value for {name!r}.")

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    @property
    def location(self) -> str:
        code = inspect.unwrap(self.function).__code__
        return f"{code.co_name} ({code.co_filename}:{code.co_firstlineno})"

    @property
    def state(self) -> dict[str, Field]:
        return getattr(self.function, "state", {})

    @property
    def role(self) -> str | None:
        """The role that the function declares with `@role`."""
        return getattr(self.function, "role", None)

    @property
    def motor_fields(self) -> tuple[str, ...] | None:
        """The motor fields that the function writes, or None without `@motor_state`."""
        return getattr(self.function, "motor_fields", None)

    def extra_settings(self) -> Iterator[Setting]:
        for name, value in self.parameters.items():
            if is_plain(value):
                kind = self._kind_of(name, value)
                if isinstance(value, str) and kind == Values:
                    raise InputError(
                        f"the parameter {name!r} of {self.location} takes numbers. To pick by "
                        f"name, pass bodies({value!r}) or joints({value!r})."
                    )
                yield Setting(self.parameters, name, kind)

    def default_parameters(self) -> dict[str, Any]:
        arguments = inspect.signature(self.function).parameters
        return {name: arguments[name].default for name in arguments if name not in self._SUPPLIED}

    def _field_names(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self)]

    def _unknown_attribute(self, name: str) -> InputError:
        if name in self.parameters:
            return InputError(
                f"{name!r} is a parameter of {self.location}. Set parameters[{name!r}]."
            )
        kind = f"attribute or parameter of {self.location}:"
        return unknown_name(kind, name, [*self._field_names(), *self.parameters])

    def _kind_of(self, name: str, value: Any) -> Any:
        declared = self.function.__annotations__.get(name)
        if isinstance(declared, str):
            declared = typing.get_type_hints(self.function, include_extras=True)[name]
        if declared is not None:
            return declared
        if isinstance(value, tuple | list):
            return tuple[float, ...]
        return bool if isinstance(value, bool | np.bool_) else int | float


@dataclass(init=False)
class Reward(Term):
    """Returns a number. Each step earns it times `weight` times the control step."""

    weight: float = 1.0
    """Positive for a reward, and negative for a cost."""

    def __init__(self, function: Callable[..., float], /, weight: float, **parameters: Any) -> None:
        super().__init__(function, **parameters)
        self.weight = weight


class Termination(Term):
    """Returns whether the episode has failed."""


@dataclass(init=False)
class Metric(Term):
    """Returns a number that is logged, and has no effect on training."""

    per_episode: Reduction | None = None
    """Makes it one number for each episode: its steps' "last", "sum", "mean", "max" or "min"."""

    def __init__(
        self,
        function: Callable[..., Any],
        /,
        *,
        per_episode: Reduction | None = None,
        **parameters: Any,
    ) -> None:
        if per_episode not in (None, *typing.get_args(Reduction)):
            raise unknown_name("per_episode:", str(per_episode), typing.get_args(Reduction))
        super().__init__(function, **parameters)
        self.per_episode = per_episode


@dataclass(init=False)
class Observation(Term):
    """Fills `out`, or returns its values. The critic sees them without noise."""

    noise: NonNegative = 0.0
    """The half-width of the uniform noise that the actor gets."""
    privileged: bool = False
    """Whether it is hidden from the actor, and shown only to the critic."""
    history: Annotated[Count, _KEPT_FRAMES] = 1
    """How many frames are shown, oldest first."""
    delay: _Lag | tuple[_Lag, _Lag] = 0
    """How many control steps late they are, or a range from which each episode draws that."""
    width: Any = field(default=0, metadata=FIXED)
    """A frame's columns: a number, "joints", "motors", "bodies" or "feet". By default,
    `@observation`'s."""
    mirror: Any = field(default=None, metadata=FIXED)
    """A rule from `mirror`. By default, `@observation`'s."""

    def __init__(
        self,
        function: Callable[..., Any],
        /,
        noise: float = 0.0,
        privileged: bool = False,
        width: Size | None = None,
        mirror: MirrorRule | None = None,
        *,
        history: int = 1,
        delay: int | tuple[int, int] = 0,
        **parameters: Any,
    ) -> None:
        super().__init__(function, **parameters)
        self.history, self.delay = history, delay
        width = width or getattr(self.function, "width", None)
        if width is None:
            raise InputError(f"declare the width of {self.location} with @observation(width).")
        self.noise, self.privileged, self.width = noise, privileged, width
        self.mirror = mirror or getattr(self.function, "mirror", None)

    @property
    def delay_range(self) -> tuple[int, int]:
        shortest, longest = np.broadcast_to(self.delay, 2).tolist()
        if shortest > longest:
            raise InputError(f"the delay of {self.location} must give its lower end first.")
        return shortest, longest


Moment = Literal["startup", "reset", "step", "action"]


@dataclass(init=False)
class Event(Term):
    """Changes the env's state: once, as each episode begins, or before every observation.

    A "step" event runs after that step was scored. It also runs before an episode's first
    observation, where `env.step` is 0. An "action" event runs just before the physics, and may
    change `env.target`.
    """

    on: Moment = "step"
    """When it runs."""

    def __init__(self, function: Callable[..., None], /, on: Moment, **parameters: Any) -> None:
        self.on = on
        super().__init__(function, **parameters)

    def _check_writes(self) -> None:
        if self.on != "reset" and (lost := _fields_assigned(self.function) & {"qpos", "qvel"}):
            raise InputError(
                f"{self.location} sets env.{min(lost)}, which the physics takes only from an event "
                'with on="reset". To move a robot within its episode, set env.push_w.'
            )

    @property
    def role(self) -> str | None:
        """Declaring the command's three numbers, with `limits` on them, declares that role too."""
        draws = self.state.get("command", Field()).shape == (3,) and "limits" in self.parameters
        return super().role or ("draws_command" if draws else None)


def _fields_assigned(function: Callable[..., Any]) -> set[str]:
    """The fields of `env` that the function's own source assigns to, whole or in part."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):  # It was typed at a prompt, or is a lambda.
        return set()
    stores = (n for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {m[1] for node in stores if (m := re.match(r"env\.(\w+)", ast.unparse(node)))}


class Hook(Term):
    """Plain Python that runs once a step on all envs together, after they are scored.

    Its arguments are `batch`, `robot`, `dt` and its parameters. What it returns is logged.
    """

    _SUPPLIED = ("batch", "robot", "dt")

    @property
    def saved_state(self) -> dict[str, Any]:
        return getattr(self.function, "hook_state", {})
