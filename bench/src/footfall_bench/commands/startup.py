"""`footfall bench startup`."""

from collections.abc import Sequence

from footfall_bench.commands.common import BenchParser, count, sweep
from footfall_bench.measurements.interleaving import interleave
from footfall_bench.measurements.startup import Startup
from footfall_console.cli import Command

_SUMMARY = "the time from launch to the first env step, with cold and warm caches"


def _run(argv: Sequence[str]) -> int:
    parser = BenchParser("startup", _SUMMARY, repeats=3, dotted=("env.", "engine."))
    add = parser.add_argument
    add("task", nargs="*", default=["go2-walk"], help="default: go2-walk")
    parser.add_backends("mujoco")
    add("--num-envs", type=count, nargs="+", default=[1024], help="default: 1024")
    both = ["cold", "warm"]
    add("--caches", nargs="+", choices=both, default=both, help="cold leaves your own untouched")
    add(
        "--profile",
        nargs="*",
        metavar="PATTERN",
        help="list the costliest functions, or those that match, as in '*building.py:*'",
    )
    add("--top", type=count, default=20, help="how many are the costliest (default: %(default)s)")
    parser.add_threads()
    session = parser.begin(argv)
    arguments = session.arguments
    benchmarks = []
    choices = {"task": arguments.task, "backend": session.backends(["mujoco"])}
    for case in sweep(choices | {"num_envs": arguments.num_envs, "caches": arguments.caches}):
        env_arguments = session.env_arguments(case, arguments.threads)
        measured = session.measured(case, threads=arguments.threads)
        benchmarks.append(Startup(measured, env_arguments, arguments.profile, arguments.top))
    return session.finish(interleave(benchmarks, arguments.repeats))


command = Command(_SUMMARY, _run)
