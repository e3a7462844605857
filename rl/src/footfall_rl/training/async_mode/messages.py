"""The messages between the learner's process and the collector's."""

from dataclasses import dataclass
from typing import Any

from footfall_rl.training.async_mode.shared_memory import Shapes

# From the learner.


@dataclass(frozen=True)
class Attach:
    """Map the shared memory that was inherited as `handle`."""

    handle: int
    shapes: Shapes


@dataclass(frozen=True)
class Learned:
    """Steps before `steps` are learned from, and their slots free. New weights are in `buffer`."""

    steps: int
    buffer: int | None


class SendState:
    """Reply with `State`, for a checkpoint."""


class Finish:
    """Close the env and exit."""


# From the collector, besides its `Handshake`.


@dataclass(frozen=True)
class PhaseChanged:
    text: str | None


@dataclass(frozen=True)
class Warned:
    text: str


@dataclass(frozen=True)
class BufferFreed:
    """The weights in `buffer` have been read, so it may be written again."""

    buffer: int


@dataclass(frozen=True)
class Stepped:
    """The next slot of the ring holds a vector step."""

    log: dict[str, float]
    timings_ms: dict[str, float]
    policy_lag: int


@dataclass(frozen=True)
class State:
    state: dict[str, Any]


@dataclass(frozen=True)
class Failed:
    cause: str
    is_bad_input: bool = False
