"""`footfall bench learner`."""

from collections.abc import Sequence

from footfall_bench.commands.common import BenchParser, count, require_rl, sweep
from footfall_bench.core.bundles import LearnerBundle
from footfall_bench.measurements.hosting import Hosted
from footfall_bench.measurements.interleaving import interleave
from footfall_console.cli import Command

_SUMMARY = "the stages of one gradient update, for each algorithm"
_TRIALS = {
    "footfall": "footfall_bench.measurements.learner:LearnerTrial",
    "rsl_rl": "footfall_bench.measurements.rsl_rl_learner:RslRlTrial",
}
# So that both libraries do the same work.
_AS_RSL_RL = {
    "learner.symmetry": "false",
    "learner.joints": ".*",
    "learner.optimiser": "adam",
    "learner.precision": "fp32",
}


def _run(argv: Sequence[str]) -> int:
    parser = BenchParser("learner", _SUMMARY, repeats=10, dotted=("learner.", "env."))
    add = parser.add_argument
    add("task", nargs="*", default=["go2-walk"], help="default: go2-walk")
    add(
        "--algo",
        nargs="+",
        help="default: every registered algorithm that learns from transitions alone",
    )
    add(
        "--preset",
        nargs="+",
        choices=("cpu", "workstation", "gpu"),
        help="default: from the device",
    )
    add("--num-envs", type=count, nargs="+", help="default: the preset's")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    add(
        "--library",
        nargs="+",
        choices=_TRIALS,
        help="with rsl_rl, both run its networks: plain PPO with Adam (default: footfall)",
    )
    parser.add_threads()
    session = parser.begin(argv)
    arguments = session.arguments
    require_rl()

    from footfall_rl.algorithms import algorithm_names, load_preset
    from footfall_rl.algorithms.definition import GradientSettings
    from footfall_rl.resolve import Request, read_settings

    names = arguments.algo or algorithm_names()
    learners = {name: load_preset(name, "cpu").learner for name in names}
    by_gradients = [name for name, each in learners.items() if isinstance(each, GradientSettings)]
    if arguments.algo and by_gradients:
        parser.error(f"{by_gradients[0]} cannot update apart from its env. Use `bench training`")
    alone = [name for name in names if not (learners[name].needs_teacher or name in by_gradients)]
    choices = {"task": arguments.task, "algo": arguments.algo or alone}
    if "rsl_rl" in (arguments.library or ()):
        if set(arguments.algo or ()) - {"ppo"} or _AS_RSL_RL.keys() & session.dotted:
            fixed = ", ".join(f"{name} {value}" for name, value in _AS_RSL_RL.items())
            parser.error(f"rsl_rl is compared on PPO alone, with {fixed}")
        choices["algo"] = ["ppo"]
        session.dotted |= _AS_RSL_RL
    choices |= {name: getattr(arguments, name) for name in ("preset", "num_envs", "library")}
    benchmarks = []
    for case in sweep(choices):
        values = case | session.dotted | {"device": arguments.device}
        trial = _TRIALS[values.pop("library", "footfall")]
        read_settings(Request(flags=values))  # A mistake is refused before any timing.
        measured = session.measured(case, threads=arguments.threads)
        given = {"values": values, "threads": arguments.threads}
        benchmarks.append(Hosted(measured, LearnerBundle, trial, given))
    return session.finish(interleave(benchmarks, arguments.repeats))


command = Command(_SUMMARY, _run)
