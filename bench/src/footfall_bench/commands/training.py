"""`footfall bench training`."""

from collections.abc import Sequence
from pathlib import Path

from footfall_bench.commands.common import BenchParser, Session, count, require_rl, sweep
from footfall_bench.core.builders import build_training
from footfall_bench.core.bundles import Bundle
from footfall_bench.core.descriptors import find_runs
from footfall_bench.measurements.interleaving import interleave
from footfall_bench.measurements.training import Training, read_run
from footfall_console.cli import Command
from footfall_env_core import registry
from footfall_env_core.errors import InputError

_SUMMARY = "train on several seeds, or read the runs of Footfall and four other libraries"
_SWEPT = ("robot", "algo", "backend", "num_envs", "mode", "display")
_SETTINGS = {"robot": "env.robot", "display": "runner.display"}
_PASSED_ON = ("steps", "minutes", "schedule_steps", "threads", "device", "preset", "config", "init")
_CLIPS = {"motion": "--motion", "held_out": "--held-out"}


def _run(argv: Sequence[str]) -> int:
    parser = BenchParser("training", _SUMMARY, 3, ("env.", "engine.", "learner.", "runner."))
    add = parser.add_argument
    add(
        "subject",
        nargs="*",
        default=["go2-walk"],
        metavar="TASK|RUN",
        help="tasks to train, a seed for each repeat, or folders of runs (default: go2-walk)",
    )
    add("--robot", nargs="+", metavar="FILE.toml")
    add("--algo", nargs="+")
    parser.add_backends("that of `footfall train`")
    add("--num-envs", type=count, nargs="+", help="for a run of skrl, the count that it had")
    add("--mode", nargs="+", choices=("sync", "async"))
    add("--display", nargs="+", choices=("panel", "log", "off"), help="a panel gets a terminal")
    for flag in _CLIPS.values():
        add(flag, nargs="+", metavar="PATH", help="as for `footfall train`")
    for name in _PASSED_ON:
        add(f"--{name.replace('_', '-')}", help="as for `footfall train`")
    add("--seed", type=int, help="that of the first repeat (default: 0)")
    add("--threshold", type=float, metavar="RETURN", help="report the time to reach this return")
    add("--run-dir", type=Path, help="where the new runs are kept (default: in runs/)")
    session = parser.begin(argv)
    are_tasks = set(map(_is_task, session.arguments.subject))
    if len(are_tasks) > 1:
        raise InputError("give tasks to train or run folders to read, but not both.")
    return session.finish(_train(session) if True in are_tasks else _read(session))


def _is_task(subject: str) -> bool:
    if subject in registry.names(registry.TASKS):
        return True
    is_path = Path(subject).exists() or Path(subject).name != subject
    return registry.task_file(subject) is not None or not is_path


def _train(session: Session) -> list[Bundle]:
    require_rl()
    from footfall_rl.resolve import Request, read_settings

    arguments = session.arguments
    given = vars(arguments)
    shared = {name: given[name] for name in _PASSED_ON if given[name]} | session.dotted
    clips = [word for name, flag in _CLIPS.items() if given[name] for word in (flag, *given[name])]
    root = arguments.run_dir or Path("runs", f"bench-{session.context.run_id}")
    choices = {"task": arguments.subject} | {name: given[name] for name in _SWEPT}
    benchmarks = []
    for index, case in enumerate(sweep(choices | {"backend": session.backends(())})):
        values = {_SETTINGS.get(k, k): v for k, v in case.items()}
        read_settings(Request(flags=values))  # A mistyped name is refused before anything trains.
        task = values.pop("task")
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in (values | shared).items()]
        folder = root / "-".join([str(index), *(Path(str(v)).name for v in values.values())])
        measured = session.measured(case)
        command, seed = [task, *clips, *flags], arguments.seed or 0
        benchmarks.append(Training(measured, command, folder, arguments.threshold, seed))
    return interleave(benchmarks, arguments.repeats)


def _read(session: Session) -> list[Bundle]:
    arguments = session.arguments
    for_training = {*_SWEPT, *_PASSED_ON, *_CLIPS, "run_dir", "seed"} - {"num_envs"}
    given = (name for name in for_training if getattr(arguments, name) is not None)
    if unused := sorted({*session.dotted, *given}):
        raise InputError(f"--{unused[0].replace('_', '-')} has no effect on a run that is read.")
    num_envs = arguments.num_envs[0] if arguments.num_envs else None
    runs = {
        run: events for path in arguments.subject for run, events in find_runs(Path(path)).items()
    }
    names = [run.resolve().name for run in runs]
    bundles: list[Bundle] = []
    for name, (run, events) in zip(names, runs.items(), strict=True):
        measured = session.measured({"run": name if names.count(name) == 1 else str(run)})
        try:
            read = read_run(measured, events, arguments.threshold, num_envs)
            bundles.append(build_training(measured, [read]))
        except InputError as error:
            bundles.append(measured.failure(error))
    return bundles


command = Command(_SUMMARY, _run)
