"""`footfall bench play`."""

from collections.abc import Sequence
from pathlib import Path

from footfall_bench.commands.common import BenchParser, count, require_rl, sweep
from footfall_bench.core.bundles import PlayBundle
from footfall_bench.measurements.hosting import Hosted
from footfall_bench.measurements.interleaving import interleave
from footfall_console.cli import Command

_SUMMARY = "a trained policy's inference throughput and return"
_TRIAL = "footfall_bench.measurements.play:PlayTrial"


def _run(argv: Sequence[str]) -> int:
    parser = BenchParser("play", f"{_SUMMARY}. A repeat is one episode in each env.", repeats=3)
    add = parser.add_argument
    add("run", type=Path, help="a run folder")
    parser.add_backends("the one that trained")
    add("--num-envs", type=count, nargs="+", default=[256], help="default: 256")
    add("--steps", type=count, help="end episodes after this many (default: the task's limit)")
    add("--device", default="auto", help="the policy's: auto (default), cpu, cuda or cuda:N")
    add("--trust", action="store_true", help="run the code in someone else's run")
    parser.add_threads()
    session = parser.begin(argv)
    arguments = session.arguments
    require_rl()

    from footfall_rl.resolve.checks import check_device_name
    from footfall_rl.runs.folder import RunFolder

    if arguments.trust:
        RunFolder(arguments.run).trust()
    config = RunFolder(arguments.run).load_config()
    check_device_name(arguments.device)
    shared = {name: getattr(arguments, name) for name in ("run", "steps", "threads", "device")}
    choices = {"backend": session.backends([config.backend]), "num_envs": arguments.num_envs}
    policy = {"task": Path(config.task).name, "algo": config.algo}
    benchmarks = []
    for case in sweep(choices):
        measured = session.measured(policy | case, threads=arguments.threads)
        benchmarks.append(Hosted(measured, PlayBundle, _TRIAL, shared | case))
    return session.finish(interleave(benchmarks, arguments.repeats))


command = Command(_SUMMARY, _run)
