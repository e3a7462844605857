"""The messages between the learner's process and the collector's."""

from typing import Any, NamedTuple

from footfall_rl.training.async_mode.shared_memory import Shapes

# From the learner.


class Attach(NamedTuple):
    """Map the shared memory that was inherited as `handle`."""

    handle: int
    shapes: Shapes


class Learned(NamedTuple):
    """Steps before `steps` are learned from, and their slots free. New weights are in `buffer`."""

    steps: int
    buffer: int | None


class SendState:
    """Reply with `State`, for a checkpoint."""


class Finish:
    """Close the env and exit."""


# From the collector, besides its `Handshake`.


class PhaseChanged(NamedTuple):
    text: str | None


class Warned(NamedTuple):
    text: str


class BufferFreed(NamedTuple):
    """The weights in `buffer` have been read, so it may be written again."""

    buffer: int


class Stepped(NamedTuple):
    """The next slot of the ring holds a vector step."""

    log: dict[str, float]
    timings_ms: dict[str, float]
    policy_lag: int


class State(NamedTuple):
    state: dict[str, Any]


class Failed(NamedTuple):
    cause: str
    is_bad_input: bool = False
