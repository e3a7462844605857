"""Everything that a frame is drawn from."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto

from footfall_console.stats import RunTitle, Stats
from footfall_console.system import Health
from footfall_console.text import printable

_MAX_POINTS = 128
_MAX_MESSAGES = 100  # of each kind, so that a flood of output cannot push a warning out
_MAX_MESSAGE_LENGTH = 1000


class Series:
    """One value over a whole run in bounded memory: when full, neighbours merge."""

    def __init__(self) -> None:
        self.points: list[float] = []
        self._samples_per_point = 1
        self._samples_in_last = 1

    def add(self, value: float | None) -> None:
        if value is None or not abs(value := float(value)) < 1e300:  # sums must stay finite
            return
        if self._samples_in_last < self._samples_per_point:
            self._samples_in_last += 1
            self.points[-1] += (value - self.points[-1]) / self._samples_in_last
            return
        if len(self.points) == _MAX_POINTS:
            pairs = zip(self.points[::2], self.points[1::2], strict=True)
            self.points = [(first + second) / 2 for first, second in pairs]
            self._samples_per_point *= 2
        self.points.append(value)
        self._samples_in_last = 1


class Kind(Enum):
    WARNING = auto()
    NOTE = auto()
    OUTPUT = auto()


@dataclass(frozen=True)
class Message:
    kind: Kind
    text: str


@dataclass
class Board:
    title: RunTitle
    stats: Stats | None = None
    health: Health = field(default_factory=Health)
    phase: str = ""
    returns: Series = field(default_factory=Series)
    throughput: Series = field(default_factory=Series)
    training: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    environment: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    scores: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    messages: dict[Message, int] = field(default_factory=dict)  # with counts, the latest last

    def record(self, stats: Stats) -> None:
        self.stats = stats
        self.returns.add(stats.episode_return)
        self.throughput.add(stats.env_steps_per_s)
        for name, value in stats.training.items():
            self.training[name].add(value)
        for name, value in stats.environment.items():
            self.environment[name].add(value)
        for name, value in stats.scores.items():
            self.scores[name].add(value)

    def post(self, kind: Kind, text: str) -> None:
        one_line = " ".join(text[:_MAX_MESSAGE_LENGTH].splitlines())
        message = Message(kind, printable(one_line))
        self.messages[message] = self.messages.pop(message, 0) + 1
        alike = [other for other in self.messages if other.kind is kind]
        if len(alike) > _MAX_MESSAGES:
            del self.messages[alike[0]]
