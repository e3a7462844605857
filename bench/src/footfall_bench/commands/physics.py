"""`footfall bench physics`: each engine's stepping rate, beside `mujoco.rollout`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from footfall_bench.commands.common import BenchParser, Session, count, sweep
from footfall_bench.core.bundles import Bundle, PhysicsBundle
from footfall_bench.core.metrics import ratio
from footfall_bench.measurements.hosting import Hosted
from footfall_bench.measurements.interleaving import interleave
from footfall_console.cli import Command
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot

_SUMMARY = "each engine's physics against mujoco.rollout"
_ROLLOUT = "mujoco.rollout"


def _begin(argv: Sequence[str]) -> Session:
    parser = BenchParser("physics", _SUMMARY, repeats=3)
    models = parser.add_mutually_exclusive_group().add_argument
    models("--robot", nargs="+", default=["g1", "go2", "go1"], help="default: all three")
    models(
        "--xml",
        help="any MJCF file, run from its initial state with zero controls. Lockstep and PhysX "
        "take only one like a run's scene.xml",
    )
    parser.add_backends("all")
    add = parser.add_argument
    add("--num-envs", type=count, nargs="+", default=[8192], help="default: 8192")
    add("--steps", type=count, default=20, help="physics steps of 5 ms (default: %(default)s)")
    add("--substeps", type=count, nargs="+", help="steps in a call to the engine (default: 4)")
    add("--iterations", type=count, nargs="+", default=[10], help="solver's cap (default: 10)")
    add(
        "--api",
        nargs="+",
        choices=("bare", "adapter"),
        default=["bare"],
        help="the engine's own step, or the adapter's step and read (default: bare)",
    )
    add("--graph", nargs="+", choices=("auto", "on", "off"), default=["auto"], help="for Warp")
    add("--airborne", action="store_true", help="start robots in the air, to leave contacts out")
    add("--device", default="auto", help="for the engines that have a choice (default: auto)")
    parser.add_threads()
    return parser.begin(argv)


def _run(argv: Sequence[str]) -> int:
    session = _begin(argv)
    arguments = session.arguments
    if any(arguments.steps % substeps for substeps in arguments.substeps or ()):
        raise InputError(f"--substeps must divide --steps ({arguments.steps}).")
    if arguments.xml and (arguments.airborne or "adapter" in arguments.api):
        raise InputError("--airborne and --api adapter need a --robot, not --xml.")
    for backend in session.backends(()):  # The baseline runs first, and may take minutes.
        registry.require_backend(backend)
    for robot in arguments.robot:
        load_robot(robot)
    models = [arguments.xml] if arguments.xml else arguments.robot
    workloads = {"robot": models, "num_envs": arguments.num_envs}
    bundles = []
    for workload in sweep(workloads | {"iterations": arguments.iterations}):
        benchmarks = [_benchmark(session, workload | engine) for engine in _engines(session)]
        bundles += _with_ratios(interleave(benchmarks, arguments.repeats))
    return session.finish(bundles, always_list=True)


def _engines(session: Session) -> Iterator[dict[str, Any]]:
    arguments = session.arguments
    yield {"backend": _ROLLOUT, "substeps": arguments.steps}
    substeps = arguments.substeps or [math.gcd(arguments.steps, 4)]
    for backend in dict.fromkeys(session.backends(["all"])):
        graph = arguments.graph if registry.backend_capabilities(backend).graphs else None
        yield from sweep(
            {"backend": [backend], "api": arguments.api, "substeps": substeps, "graph": graph}
        )


def _benchmark(session: Session, case: dict[str, Any]) -> Hosted:
    arguments, backend = session.arguments, case["backend"]
    has_choice = backend != _ROLLOUT and registry.backend_capabilities(backend).cuda
    engine = EngineOptions(arguments.device if has_choice else "auto", case.get("graph", "auto"))
    physics = Physics(control_dt=Physics().dt * case["substeps"], iterations=case["iterations"])
    start = "initial" if arguments.xml else "airborne" if arguments.airborne else "standing"
    shared = {"start": start, "steps": arguments.steps, "threads": arguments.threads}
    named = case | {"robot": Path(case["robot"]).stem}
    return Hosted(
        session.measured(named, **shared, dt=physics.dt, requested_device=arguments.device),
        PhysicsBundle,
        "footfall_bench.measurements.physics:PhysicsTrial",
        shared
        | {"model": case["robot"], "physics": physics, "engine": engine}
        | {"backend": backend, "api": case.get("api"), "num_envs": case["num_envs"]},
    )


def _with_ratios(bundles: list[Bundle]) -> list[Bundle]:
    """Add each engine's ratios to the baselines."""
    measured = [bundle for bundle in bundles if isinstance(bundle, PhysicsBundle)]
    for bundle, other in itertools.product(measured, repeat=2):
        if other.case["backend"] == _ROLLOUT:
            bundle.rollout_ratio = ratio(bundle.steps_per_s, other.steps_per_s)
        elif other.case == bundle.case | {"graph": "off"}:
            bundle.eager_ratio = ratio(bundle.steps_per_s, other.steps_per_s)
    return bundles


command = Command(_SUMMARY, _run)
