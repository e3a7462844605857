"""`footfall bench runtime` and `footfall bench threads`."""

import itertools
from collections.abc import Sequence

from footfall_bench.commands.common import BenchParser, Session, count, sweep, thread_count
from footfall_bench.core.bundles import Bundle, Case, RuntimeBundle
from footfall_bench.core.metrics import ratio
from footfall_bench.measurements.hosting import Hosted
from footfall_bench.measurements.interleaving import interleave
from footfall_console.cli import Command
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_env_core.system.threads import available_cpus

_RUNTIME = "env steps per second under random actions, against the engine's bare step"
_THREADS = "numba's threading layers against each other, over thread counts"
_TRIAL = "footfall_bench.measurements.runtime:RuntimeTrial"


def _parser(name: str, summary: str, repeats: int) -> BenchParser:
    parser = BenchParser(name, f"{summary}. A repeat is 10 steps.", repeats, ("env.", "engine."))
    parser.add_argument("task", nargs="*", default=["go2-walk"], help="default: go2-walk")
    parser.add_backends("mujoco")
    parser.add_argument("--num-envs", type=count, nargs="+", default=[1024], help="default: 1024")
    return parser


def _cases(session: Session, **more: Sequence[str | int]) -> list[Case]:
    arguments = session.arguments
    choices = {"task": arguments.task, "backend": session.backends(["mujoco"])}
    return sweep(choices | {"num_envs": arguments.num_envs} | more)


def _benchmark(session: Session, case: Case, threads: int, layer: str | None = None) -> Hosted:
    measured = session.measured(case, threads=threads)
    arguments = session.env_arguments(case, threads)
    environment = {"NUMBA_THREADING_LAYER": layer} if layer else {}
    return Hosted(measured, RuntimeBundle, _TRIAL, arguments, environment)


def _run_runtime(argv: Sequence[str]) -> int:
    parser = _parser("runtime", _RUNTIME, repeats=30)
    parser.add_threads()
    session = parser.begin(argv)
    benchmarks = [_benchmark(session, case, session.arguments.threads) for case in _cases(session)]
    return session.finish(_with_ratios(interleave(benchmarks, session.arguments.repeats)))


def _with_ratios(bundles: list[Bundle]) -> list[Bundle]:
    """Add each engine's ratio to MuJoCo in the same case."""
    measured = [bundle for bundle in bundles if isinstance(bundle, RuntimeBundle)]
    for bundle, other in itertools.permutations(measured, 2):
        if other.case == bundle.case | {"backend": "mujoco"}:
            bundle.mujoco_ratio = ratio(bundle.env_steps_per_s, other.env_steps_per_s)
            bundle.bare_mujoco_ratio = ratio(bundle.bare_steps_per_s, other.bare_steps_per_s)
    return bundles


def _run_threads(argv: Sequence[str]) -> int:
    cpus = available_cpus()
    counts = sorted({cpus, *(4**power for power in range(8) if 4**power < cpus)})
    parser = _parser("threads", _THREADS, repeats=15)
    parser.add_argument(
        "--threads", type=thread_count, nargs="+", default=counts, help="default: 1, 4, 16 ... all"
    )
    parser.add_argument(
        "--layer", nargs="+", choices=("omp", "tbb", "workqueue"), help="default: omp and tbb"
    )
    session = parser.begin(argv)
    arguments, layers = session.arguments, session.arguments.layer or ["omp", "tbb"]
    missing = []
    if "tbb" in layers and not registry.package_versions(("tbb",)):
        error = InputError("TBB is not installed. Install it with `uv sync --inexact --extra tbb`.")
        missing = [session.measured({"layer": "tbb"}).failure(error)]
        layers = [layer for layer in layers if layer != "tbb"]
    cases = _cases(session, layer=layers, threads=arguments.threads) if layers else []
    benchmarks = [_benchmark(session, c, int(c["threads"]), str(c["layer"])) for c in cases]
    return session.finish([*interleave(benchmarks, arguments.repeats), *missing], always_list=True)


runtime = Command(_RUNTIME, _run_runtime)
threads = Command(_THREADS, _run_threads)
