"""`footfall doctor`."""

import json
import platform
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from footfall_console.cli import Command, Parser, UsageError
from footfall_console.formatting import duration, table
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import RunError, UnsupportedError
from footfall_env_core.system.threads import available_cpus, threading_layer
from footfall_rl.commands.output import left_out
from footfall_rl.reporting.display import logged_to_stderr

_SUMMARY = "check engines, devices and threads, prove a GPU host, or precompile kernels"
_TBB_INSTALL = "uv sync --inexact --extra tbb"
# The flags of each mode, with their defaults.
_WARM: dict[str, Any] = {"task": "go2-walk", "backend": None, "num_envs": 1024, "device": "auto"}
_GPU: dict[str, Any] = {
    "backend": None,
    "num_envs": 4096,
    "device": "auto",
    "minutes": 5.0,
    "output": Path("footfall-doctor.json"),
}


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall doctor", _SUMMARY)
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--warm", action="store_true", help="compile what training and evaluation will use")
    add("--gpu", action="store_true", help="run the learners and engines on a GPU, and report")
    add("--task", help="with --warm (default: go2-walk)")
    add("--backend", help="with --warm or --gpu (default: every installed engine)")
    add("--num-envs", type=int, help="with --warm (default: 1024) or --gpu (default: 4096)")
    add("--device", help="with --warm or --gpu: auto (default), cpu, cuda or cuda:N")
    add("--minutes", type=float, help="with --gpu: the time limit (default: 5)")
    add("--output", type=Path, help="with --gpu: the report (default: footfall-doctor.json)")
    arguments = parser.parse_args(argv)
    chosen = _chosen(arguments)
    if arguments.gpu:
        from footfall_rl.commands.doctor_gpu import prove_host

        return prove_host(**chosen, as_json=arguments.json)

    warmed = _warm(**chosen) if arguments.warm else []
    report = {
        "python": platform.python_version(),
        "threads": _threads(),
        "engines": [_engine(name) for name in registry.names(registry.BACKENDS)],
        "warmed": warmed,
    }
    print(json.dumps(report) if arguments.json else _text(report))
    return int(any("error" in entry for entry in (*report["engines"], *warmed)))


def _chosen(arguments: Namespace) -> dict[str, Any]:
    if arguments.warm and arguments.gpu:
        raise UsageError("give --warm or --gpu, and not both.")
    defaults = _GPU if arguments.gpu else _WARM if arguments.warm else {}
    given = {name: value for name in _WARM | _GPU if (value := vars(arguments)[name]) is not None}
    if name := min(given.keys() - defaults.keys(), default=None):
        modes = [flag for flag, own in (("--warm", _WARM), ("--gpu", _GPU)) if name in own]
        raise UsageError(f"--{name.replace('_', '-')} applies only with {' or '.join(modes)}.")
    return defaults | given


def _threads() -> dict[str, Any]:

    layer = threading_layer()
    install = None if registry.package_versions(("tbb",)) or layer == "tbb" else _TBB_INSTALL
    return {"cpus": available_cpus(), "layer": layer, "install": install}


def _engine(name: str) -> dict[str, Any]:
    installed = name in registry.installed_backends()
    entry = {
        "backend": name,
        "installed": installed,
        "versions": registry.engine_versions(name) if installed else {},
        "devices": {},
        "install": None if installed else registry.install_command(name),
    }
    if installed:
        try:
            devices = registry.backend_capabilities(name).devices()
            entry["devices"] = dict(devices)
            if problem := getattr(devices, "problem", ""):
                entry["gpu_problem"] = problem
        except Exception as error:  # a broken installation is what this command is for
            entry["error"] = f"{type(error).__name__}: {error}"
    return entry


def _warm(task: str, backend: str | None, num_envs: int, device: str) -> list[dict[str, Any]]:
    warmed = []
    with logged_to_stderr(task, "warm-up", backend or "every installed engine"):
        for name in [backend] if backend else registry.installed_backends():
            entry: dict[str, Any] = {"task": task, "backend": name, "num_envs": num_envs}
            started = time.perf_counter()
            try:
                entry["scenes"] = _step_scenes(task, name, num_envs, device)
            except (RunError, UnsupportedError) as error:
                if backend:
                    raise
                if left_out(name, error):
                    continue
                entry["error"] = str(error)
            warmed.append(entry | {"seconds": time.perf_counter() - started})
    return warmed


def _step_scenes(task_name: str, backend: str, num_envs: int, device: str) -> list[str]:
    """Build and step the very envs that training and evaluation build."""
    import numpy as np

    from footfall_env_core import EngineOptions, make

    task = registry.load_task(task_name)
    scenes = {"training": (task, backend, num_envs)}
    if task.evaluation is not None:
        judge = registry.scoring_backend(backend)
        scenes["evaluation"] = (task.for_evaluation(), judge, task.evaluation.num_envs)
    for variant, engine, count in scenes.values():
        with make(variant, engine, count, engine=EngineOptions(device)) as env:
            env.reset()
            env.step(np.zeros((count, env.num_actions), np.float32))
    return list(scenes)


def _text(report: dict[str, Any]) -> str:
    threads = report["threads"]
    lines = [
        f"Python {report['python']}, usable CPUs: {threads['cpus']}, "
        f"threading layer: {threads['layer']}"
    ]
    if threads["install"]:
        lines.append(f"TBB suits hosts with many cores. To install it: {threads['install']}")
    rows = [_engine_row(engine) for engine in report["engines"]]
    lines += ["", table(("backend", "versions", "devices"), rows)]
    for engine in report["engines"]:
        if problem := engine.get("error") or engine.get("gpu_problem"):
            lines += map(printable, f"{engine['backend']}: {problem}".splitlines())
    for entry in report["warmed"]:
        outcome = entry.get("error") or f"{' and '.join(entry['scenes'])} kernels are ready"
        seconds = duration(entry["seconds"])
        lines.append(f"{entry['task']} on {entry['backend']}: {outcome} ({seconds})")
    return "\n".join(lines)


def _engine_row(engine: dict[str, Any]) -> tuple[str, str, str]:
    if not engine["installed"]:
        return (engine["backend"], "not installed", f"to install: {engine['install']}")
    versions = ", ".join(f"{name} {version}" for name, version in engine["versions"].items())
    devices = (f"{name} ({note})" if note else name for name, note in engine["devices"].items())
    usable = "does not start: see below" if "error" in engine else ", ".join(devices)
    return (engine["backend"], versions, usable)


command = Command(_SUMMARY, _run)
