"""What learner and collector say to each other."""

from dataclasses import dataclass
from typing import Any

from footfall_rl.training.async_mode.shared_memory import Shapes

# From the learner.


@dataclass(frozen=True)
class Attach:
    name: str
    shapes: Shapes


@dataclass(frozen=True)
class Learned:
    """Steps before `steps` are learned from, and their slots free. New weights are in `buffer`."""

    steps: int
    buffer: int | None


class SendState:
    pass


class Finish:
    pass


# From the collector, besides its `Handshake`.


@dataclass(frozen=True)
class PhaseChanged:
    text: str | None


@dataclass(frozen=True)
class Warned:
    text: str


class Attached:
    pass


@dataclass(frozen=True)
class BufferFreed:
    buffer: int


@dataclass(frozen=True)
class Stepped:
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
