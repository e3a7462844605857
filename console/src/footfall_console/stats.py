"""The snapshot of a training run that a display shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RunTitle:
    task: str
    algorithm: str
    backend: str


@dataclass(frozen=True)
class Stage:
    """A timed stage. Time that its children leave uncovered is shown as unaccounted."""

    name: str
    mean_ms: float
    children: tuple["Stage", ...] = ()


@dataclass(frozen=True)
class Stats:
    """The state of a run, with means taken over the window since the previous snapshot."""

    env_steps: int
    total_steps: int | None = None
    elapsed_s: float = 0.0
    eta_s: float | None = None
    progress: float | None = None  # 0 to 1, by whichever of the step and time budgets is nearer

    env_steps_per_s: float | None = None
    updates_per_s: float | None = None
    updates: int = 0

    episodes: int = 0
    episode_return: float | None = None
    episode_length: float | None = None

    training: Mapping[str, float] = field(default_factory=dict)
    rewards: Mapping[str, float] = field(default_factory=dict)
    environment: Mapping[str, float] = field(default_factory=dict)

    # One tree per process. A root bears the process's name and its wall time per vector step.
    timings: tuple[Stage, ...] = ()
    diagnostics: Mapping[str, str] = field(default_factory=dict)
    bottleneck: str | None = None
    checkpoint: str | None = None
    # Each reward's share of the gradient, from 0 to 1, for a learner that takes gradients.
    gradient_shares: Mapping[str, float] = field(default_factory=dict)
    scores: Mapping[str, float] = field(default_factory=dict)  # the policy's latest
