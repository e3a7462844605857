"""The contract between a window and an engine that has a backward pass."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from footfall_env_core.backend import Floats
from footfall_env_core.lanes.calls import Routine


class Ports(NamedTuple):
    """The env's memory, which an engine's routines read, write and keep alive."""

    # By name, each with a row for each env: `targets`, `push_w`, and the fields of `PhysicsState`,
    # `BodyMotion` and `Parameters`. With motor state, also `earlier_targets`, `delays` and those of
    # `MotorParameters`. With a contact sensor, also those of `ContactForces`.
    arrays: Mapping[str, Floats]
    # The adjoints of those that a gradient passes through, each (groups, columns, lanes). `state`
    # is that of the engine's own `qpos` and `qvel`, end to end, which no term can change.
    adjoints: Mapping[str, Floats]


class EngineRoutines(NamedTuple):
    step: Routine  # Apply the pushes, take a control step, publish it, and keep it on a tape.
    # Replace the adjoints of what that step published with those of `state` and the push, and
    # add to those of its targets.
    pull_back: Routine
    # These three act as a `Backend`'s methods do, on the chosen lanes.
    reset: Routine
    take_parameters: Routine
    take_motors: Routine
    check: Callable[[], None]  # Raise the errors that steps have met.


@runtime_checkable
class Differentiable(Protocol):
    """A backend with a backward pass. Its groups of envs are as wide as `Target.host()` says."""

    def differentiate(self, ports: Ports, steps: int, threads: int) -> EngineRoutines:
        """Routines for windows of up to `steps` steps, on up to `threads` threads at once."""
