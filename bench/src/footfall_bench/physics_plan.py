"""Expands the flags of `footfall bench physics` into measurements, and compares them."""

import itertools
import math
import platform
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from footfall_bench.physics_timing import Workload, time_engine, time_rollout
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import Scene, build_scene, scene_of_mjcf
from footfall_env_core.threads import thread_budget

Row = dict[str, Any]
_AIRBORNE_HEIGHT_M = 100.0


@dataclass
class Plan:
    robot: list[str]
    xml: str | None
    backend: list[str] | None
    num_envs: int
    steps: int
    substeps: list[int] | None
    iterations: list[int]
    api: list[str]
    graph: list[Literal["auto", "on", "off"]]
    airborne: bool
    device: str
    threads: int | None
    repeats: int

    def __post_init__(self) -> None:
        for name in self.backend or ():
            registry.require_backend(name)
        for name in self.robot:
            load_robot(name)
        if any(self.steps % count for count in self.substeps or ()):
            raise InputError(f"--substeps must divide --steps ({self.steps}).")
        if self.xml and (self.airborne or "adapter" in self.api):
            raise InputError("--airborne and --api adapter need a --robot, not --xml.")


def measure_all(plan: Plan, report: Callable[[str], None]) -> list[Row]:
    rows: list[Row] = []
    models = [plan.xml] if plan.xml else plan.robot
    for model, iterations in itertools.product(models, plan.iterations):
        baseline = _workload(plan, model, iterations, plan.steps)
        shared = {"robot": Path(model).stem, **_settings(plan, baseline)}
        report(f"{shared['robot']} on mujoco.rollout")
        group = [{"backend": "mujoco.rollout", "substeps": plan.steps, **time_rollout(baseline)}]
        for row, options in _cases(plan):
            report(f"{shared['robot']} on {row['backend']} ({row['api']})")
            workload = _workload(plan, model, iterations, row["substeps"])
            group.append(row | _attempt(row["backend"], row["api"], workload, options))
        _compare(group)
        rows += [shared | row for row in group]
    return rows


def _cases(plan: Plan) -> Iterator[tuple[Row, EngineOptions]]:
    backends = plan.backend or registry.installed_backends()
    counts = plan.substeps or [math.gcd(plan.steps, Physics().substeps)]
    for backend, api, substeps in itertools.product(backends, plan.api, counts):
        capabilities = registry.backend_capabilities(backend)
        device = plan.device if capabilities.cuda else "auto"
        row = {"backend": backend, "api": api, "substeps": substeps}
        row["versions"] = registry.package_versions(capabilities.packages)
        if capabilities.graphs:
            for graph in plan.graph:
                yield row | {"graph": graph, "device": device}, EngineOptions(device, graph)
        else:
            yield row | {"device": device}, EngineOptions(device)


def _workload(plan: Plan, model: str, iterations: int, substeps: int) -> Workload:
    physics = Physics(control_dt=Physics().dt * substeps, iterations=iterations)
    scene: Scene
    if plan.xml:
        scene, start = scene_of_mjcf(model, physics), None
    else:
        scene = build_scene(load_robot(model), physics)
        start = scene.standing_qpos
        start[2] += _AIRBORNE_HEIGHT_M * plan.airborne
    threads = thread_budget(plan.threads)
    return Workload(scene, start, plan.num_envs, plan.steps, threads, plan.repeats)


def _attempt(backend: str, api: str, workload: Workload, options: EngineOptions) -> Row:
    """An engine that cannot run a model gets a row that says so, and the others still run."""
    try:
        return time_engine(backend, api, workload, options)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust engine's panic is no `Exception`
        return {"error": str(error) or type(error).__name__, "steps_per_s": None}


def _compare(group: list[Row]) -> None:
    def case(row: Row) -> tuple[object, ...]:
        return (row["backend"], row.get("api"), row["substeps"])

    eager = {case(row): row["steps_per_s"] for row in group if row.get("graph") == "off"}
    for row in group:
        rate = row["steps_per_s"]
        row["rollout_ratio"] = rate and rate / group[0]["steps_per_s"]
        if rate and eager.get(case(row)):
            row["eager_ratio"] = rate / eager[case(row)]


def _settings(plan: Plan, workload: Workload) -> Row:
    physics = workload.scene.physics
    return {
        "format_version": 1,
        "num_envs": plan.num_envs,
        "steps": plan.steps,
        "dt": physics.dt,
        "iterations": physics.iterations,
        "start": "initial" if plan.xml else "airborne" if plan.airborne else "standing",
        "repeats": plan.repeats,
        "threads": workload.threads,
        "cpu": _cpu_name(),
    }


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
