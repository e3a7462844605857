"""Benchmark results as typed records: version 1 of the schema."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

Scalar = str | int | float | bool | None
Case = dict[str, str | int]
HIGHER, LOWER = 1, -1


class Record(Struct, kw_only=True, omit_defaults=True):
    """A value that is absent is left out of the file."""


class Spread(Record, kw_only=True):
    """One metric over the repeats: the median, the quartiles, and every sample in order."""

    median: float
    low: float
    high: float
    samples: Annotated[list[float], Meta(min_length=1)]


class Moments(Record, kw_only=True):
    """The mean, standard deviation and peak of a series."""

    mean: float
    std: float
    peak: float


class GpuDevice(Record, kw_only=True):
    index: int | None = None
    name: str | None = None
    memory_mb: float | None = None


class Hardware(Record, kw_only=True):
    system: str
    cpu: str
    usable_cpus: int
    memory_mb: float | None = None
    gpus: tuple[GpuDevice, ...] = ()


class Context(Record, kw_only=True):
    """When, where and with what a benchmark ran. Bundles of one sweep share it."""

    run_id: str
    started: str
    command: str
    git_commit: str | None = None
    versions: dict[str, str]
    hardware: Hardware


class Resources(Record, kw_only=True):
    """Summed over the process tree. 100% is one core. GPU memory is the whole device's."""

    cpu_percent: Moments | None = None
    rss_mb: Moments | None = None
    vms_mb: Moments | None = None
    uss_mb: Moments | None = None
    gpu_memory_mb: dict[int, Moments] = {}


class ProfileRow(Record, kw_only=True):
    function: str
    own_s: float
    cumulative_s: float
    calls: int


class Curve(Record, kw_only=True):
    """Parallel series: a value at each count of env steps and seconds of training."""

    env_steps: list[int]
    seconds: list[float]
    values: list[float]

    def __post_init__(self) -> None:
        if not len(self.env_steps) == len(self.seconds) == len(self.values):
            raise ValueError("a curve's series differ in length")


class TrainingRun(Record, kw_only=True):
    """One run, of any library. Iterations are the spans between its log entries."""

    iterations: int
    env_steps: int
    wall_time_s: float
    env_steps_per_s: float | None = None
    iteration_rates: Moments | None = None
    final_return: float | None = None
    converged_at_step: int | None = None
    time_to_threshold_s: float | None = None
    total_time_s: float | None = None
    scores: dict[str, float] = {}
    curves: dict[str, Curve] = {}


class Bundle(Record, kw_only=True, tag_field="kind"):
    case: Case  # the values that distinguish it within a sweep
    context: Context
    settings: dict[str, Scalar] = {}
    resources: Resources | None = None
    stages_ms: dict[str, float] = {}  # means by dotted path

    # The metrics that a comparison judges, and the direction in which each is better.
    JUDGED: ClassVar[dict[str, int]] = {}

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def label(self) -> str:
        return label_of(self.case)

    def metrics(self) -> dict[str, Spread]:
        fields = ((name, getattr(self, name)) for name in self.__struct_fields__)
        return {name: value for name, value in fields if isinstance(value, Spread)}


class RuntimeBundle(Bundle, kw_only=True, tag="runtime"):
    """An env's stepping rate under random actions."""

    iterations: int
    env_steps_per_s: Spread | None = None
    bare_steps_per_s: Spread | None = None
    bare_physics_ratio: Spread | None = None
    mujoco_ratio: Spread | None = None
    bare_mujoco_ratio: Spread | None = None
    outside_physics_ms: Spread | None = None
    serial_share: Spread | None = None
    resets_per_step: Spread | None = None
    perf_overhead: Spread | None = None

    JUDGED: ClassVar = {"env_steps_per_s": HIGHER, "bare_physics_ratio": HIGHER}


class StartupBundle(Bundle, kw_only=True, tag="startup"):
    """The time from launching a process to its first env step."""

    total_s: Spread
    python_s: Spread
    imports_s: Spread
    torch_s: Spread | None = None
    scene_s: Spread
    compile_s: Spread
    first_step_s: Spread
    help_s: Spread | None = None
    profile: tuple[ProfileRow, ...] = ()

    JUDGED: ClassVar = {"total_s": LOWER, "help_s": LOWER}


class TrainingBundle(Bundle, kw_only=True, tag="training"):
    """Training runs that differ only in their seed."""

    runs: list[TrainingRun]
    env_steps_per_s: Spread | None = None
    wall_time_s: Spread
    total_time_s: Spread | None = None
    final_return: Spread | None = None
    time_to_threshold_s: Spread | None = None
    scores: dict[str, Spread] = {}

    JUDGED: ClassVar = {
        "env_steps_per_s": HIGHER,
        "final_return": HIGHER,
        "time_to_threshold_s": LOWER,
    }

    def metrics(self) -> dict[str, Spread]:
        return self.scores | super().metrics()


class PlayBundle(Bundle, kw_only=True, tag="play"):
    """A trained policy's speed and return."""

    inferences_per_s: Spread
    env_steps_per_s: Spread
    mean_return: Spread
    episode_length: Spread
    success_rate: Spread

    JUDGED: ClassVar = dict.fromkeys(("inferences_per_s", "env_steps_per_s", "mean_return"), HIGHER)


class PhysicsBundle(Bundle, kw_only=True, tag="physics"):
    """An engine's rate in physics steps, with no task around it."""

    steps_per_s: Spread
    rollout_ratio: Spread | None = None
    eager_ratio: Spread | None = None
    busy_cores: Spread
    load_s: float
    allocate_s: float
    warm_up_s: float

    JUDGED: ClassVar = {"steps_per_s": HIGHER}


class LearnerBundle(Bundle, kw_only=True, tag="learner"):
    """The cost of one gradient update."""

    update_ms: Spread
    samples_per_s: Spread

    JUDGED: ClassVar = {"update_ms": LOWER}


class FailureBundle(Bundle, kw_only=True, tag="failure"):
    """A case of a sweep that could not be measured."""

    error: str
    bad_input: bool = False


AnyBundle = (
    RuntimeBundle
    | StartupBundle
    | TrainingBundle
    | PlayBundle
    | PhysicsBundle
    | LearnerBundle
    | FailureBundle
)


def label_of(case: Case) -> str:
    return " ".join(v if isinstance(v, str) else f"{name}={v}" for name, v in case.items())
