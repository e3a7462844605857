"""The flags that benchmarks share, and how they hand over their results."""

import argparse
import itertools
import json
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import Bundle, Case, FailureBundle, Scalar
from footfall_bench.core.capture import capture_context
from footfall_bench.core.outputs import Outputs, flatten
from footfall_bench.core.summary import summarise
from footfall_console.cli import Parser, split_dotted_flags
from footfall_console.text import printable
from footfall_env_core import limits, registry, settings
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.threads import available_cpus

_SWEEPS = "Flags that take several values measure every combination, in turns."
# The limit that each flag is held to. `bench training` passes its --steps on as text, unchecked.
_LIMITED = {
    "num_envs": limits.NUM_ENVS,
    "--iterations": limits.ITERATIONS,
    "--substeps": limits.SUBSTEPS,
    "--steps": limits.BENCH_SAMPLES,
    "--repeats": limits.BENCH_SAMPLES,
}


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def thread_count(text: str) -> int:
    if count(text) > available_cpus():
        raise argparse.ArgumentTypeError(f"only {available_cpus()} CPUs are usable, got {text}")
    return int(text)


class BenchParser(Parser):
    """`dotted` lists the prefixes of the settings that the command takes as dotted flags."""

    def __init__(self, name: str, summary: str, repeats: int, dotted: Sequence[str] = ()) -> None:
        prefixes = " and ".join(f"--{prefix}*" for prefix in dotted)
        note = f"\n{prefixes} flags are those of `footfall train`." if dotted else ""
        super().__init__(f"footfall bench {name}", summary, _SWEEPS + note)
        self._dotted = tuple(dotted)
        add = self.add_argument_group("results").add_argument
        add("--repeats", type=count, default=repeats, help="default: %(default)s")
        add(
            "--format",
            help="any of schema, json, omniperf and summary, with commas "
            "(default: summary, and schema if there is an --output)",
        )
        add("--output", type=Path, metavar="FILE.json", help="several formats get a suffix each")
        add("--json", action="store_true", help="print the metrics as JSON, and no summary")

    def add_backends(self, default: str) -> None:
        self.add_argument("--backend", nargs="+", help=f"engines, or `all` (default: {default})")

    def add_threads(self) -> None:
        self.add_argument(
            "--threads", type=thread_count, default=available_cpus(), help="default: every CPU"
        )

    def begin(self, argv: Sequence[str]) -> "Session":
        plain, dotted = split_dotted_flags(argv)
        for name in dotted:
            if not name.startswith(self._dotted):
                self.error(f"unrecognized arguments: --{name}")
        arguments = self.parse_args(plain)
        for name, limit in _LIMITED.items():
            given = getattr(arguments, name.lstrip("-"), None)
            limit.check(name, *(given if isinstance(given, list) else [given]))
        return Session(f"{self.prog} {shlex.join(argv)}".strip(), arguments, dotted)


class Session:
    """One command's arguments, context and outputs."""

    def __init__(self, command: str, arguments: argparse.Namespace, dotted: dict[str, str]) -> None:
        self.arguments, self.dotted = arguments, dotted
        self._dispensable: set[str] = set()  # engines that may refuse a scene without failing
        self.context = capture_context(printable(command))
        path = arguments.output or Path(f"bench-{self.context.run_id}.json")
        usual = "schema,summary" if arguments.output else "summary"
        self._outputs = Outputs.plan(arguments.format or usual, path)
        if arguments.output and not self._outputs.files:
            raise InputError("the summary goes to the terminal. For --output, add another format.")

    def measured(self, case: Case, **facts: Scalar) -> Measured:
        # A file's name may hold bytes that JSON cannot.
        case = {k: printable(v) if isinstance(v, str) else v for k, v in case.items()}
        return Measured(case, self.context, settings={**self.dotted, **facts})

    def backends(self, default: Iterable[str]) -> list[str]:
        """A mistyped name is refused here. An engine that is not installed fails on its own."""
        names = self.arguments.backend or list(default)
        if "all" in names:
            installed = registry.installed_backends()
            skip_if_unsupported = {
                n for n in installed if registry.backend_capabilities(n).skip_if_unsupported
            }
            self._dispensable = skip_if_unsupported - set(names)
            names = [*installed, *(name for name in names if name != "all")]
        for name in names:
            registry.find(registry.BACKENDS, "backend", name)
        return names

    def env_arguments(self, case: Case, threads: int) -> dict[str, Any]:
        """The arguments of `make` for a case, with the dotted flags checked and applied."""
        from footfall_env_core.task.checks import check_sizes
        from footfall_env_core.task.overrides import add_gains

        def under(prefix: str) -> dict[str, str]:
            return {name: value for name, value in self.dotted.items() if name.startswith(prefix)}

        task = registry.load_task(str(case["task"]), self.dotted.get("env.robot"))
        add_gains(task, self.dotted, "env.")
        settings.override(task, under("env."), "env.")
        settings.override(engine := EngineOptions(), under("engine."), "engine.")
        check_sizes(task, "env.")
        limits.check_fields(engine, "engine.")
        overrides = {name.removeprefix("env."): value for name, value in under("env.").items()}
        chosen = {name: case[name] for name in ("task", "backend", "num_envs")}
        return chosen | {"threads": threads, "overrides": overrides, "engine": engine}

    def finish(self, bundles: Sequence[Bundle], *, always_list: bool = False) -> int:
        """Print and write the results, and give the exit status."""
        bundles = [bundle for bundle in bundles if not self._left_out(bundle)]
        failures = [bundle for bundle in bundles if isinstance(bundle, FailureBundle)]
        if len(failures) == len(bundles) and len({failure.error for failure in failures}) == 1:
            raise (InputError if failures[0].bad_input else RunError)(failures[0].error)
        try:
            self._outputs.write(bundles)
        finally:  # The results are printed even if writing them fails.
            if self.arguments.json:
                rows = [flatten(bundle) for bundle in bundles]
                print(json.dumps(rows if always_list or len(rows) > 1 else rows[0]))
            elif self._outputs.summary or failures or sys.exception():
                print(summarise(bundles))
        for path in self._outputs.files.values():
            print(f"Wrote {printable(str(path))}", file=sys.stderr)
        return int(bool(failures))

    def _left_out(self, bundle: Bundle) -> bool:
        backend = bundle.case.get("backend")
        if isinstance(bundle, FailureBundle) and bundle.bad_input and backend in self._dispensable:
            print(printable(f"Leaving out {backend}: {bundle.error}"), file=sys.stderr)
            return True
        return False


def sweep(choices: Mapping[str, Iterable[Any] | None]) -> list[dict[str, Any]]:
    """Every combination, once. A name with no choices is left out."""
    given = {name: dict.fromkeys(values) for name, values in choices.items() if values}
    return [dict(zip(given, each, strict=True)) for each in itertools.product(*given.values())]


def require_rl() -> None:
    if not find_spec("footfall_rl"):
        raise InputError("this benchmark needs the learners. Install `footfall-bench[rl]`.")
