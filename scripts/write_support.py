"""Writes docs/support.md: `uv run scripts/write_support.py > docs/support.md`."""

from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import entry_points

from footfall_env_backends import features
from footfall_env_backends.catalogue import MOTORS
from footfall_env_core import registry
from footfall_env_core.backend import Capabilities
from footfall_env_core.env.motors import motor_features
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.task import Task

_OWN = "[an environment of its own](physx.md#installing)"
_TRAITS: dict[str, Callable[[Capabilities], str]] = {
    "engine": lambda c: c.engine,
    "extra": lambda c: f"`{c.extra}`" if c.extra else _OWN if c.environment else "none",
    "devices": lambda c: "CPU, CUDA" if c.cuda else "CPU",
    "graph capture": lambda c: "yes" if c.graphs else "no",
    "resumes bit for bit, on the CPU": lambda c: "yes" if c.exact_restore else "no",
    "contact overflow": lambda c: c.contact_overflow,
    "[ground forces](tasks.md#contacts)": lambda c: "yes" if c.contact_sensor else "no",
}

_PAGE = """\
# Support matrix

<!-- Generated: uv run scripts/write_support.py > docs/support.md -->

These tables come from what each adapter declares. The [conformance suite](adapters.md#conformance)
checks the adapters. See also [what has run on a GPU](gpu.md#what-has-run-on-a-gpu).

## Tasks

A task is supported when a backend refuses none of the features of its scene and its motors.

{tasks}

## Execution

Every backend has subset resets, pushes, contact forces, and per-env friction, masses, centres of
mass and gains.

{traits}

## Scene features

*Native* features go to the engine as they are, and *emulated* ones are rebuilt by the adapter.
A scene with a *refused* feature stops with an error that names it.
[Lockstep](lockstep.md#limits) and [PhysX](physx.md#limits) refuse a few rarer things as well.

{features}

## Motor features

[Motors](motors.md) describes these. A backend refuses one only if a task uses it.

{motors}
"""


def render() -> str:
    names = sorted(_built_in(registry.BACKENDS), key=lambda name: name != "mujoco")
    backends = [registry.backend_capabilities(name) for name in names]
    return _PAGE.format(
        tasks=_table(names, (_task_row(task, backends) for task in _built_in(registry.TASKS))),
        traits=_table(names, ([name, *map(trait, backends)] for name, trait in _TRAITS.items())),
        features=_table(names, (_feature_row(name, backends) for name in features.FEATURES)),
        motors=_table(names, (_feature_row(name, backends) for name in MOTORS)),
    )


def _built_in(group: str) -> list[str]:
    return sorted(e.name for e in entry_points(group=group) if e.module.startswith("footfall_env_"))


def _feature_row(name: str, backends: Sequence[Capabilities]) -> list[str]:
    return [name, *(backend.features.get(name, "refused") for backend in backends)]


def _task_row(name: str, backends: Sequence[Capabilities]) -> list[str]:
    task = registry.load_task(name)
    scene = build_scene(load_robot(task.robot), task.physics, task.terrain)
    refusals = (
        ", ".join(dict.fromkeys(features.refused_features(scene, c) + _lacking(task, c)))
        for c in backends
    )
    return [f"`{name}`", *(f"no: {refused}" if refused else "yes" for refused in refusals)]


def _lacking(task: Task, backend: Capabilities) -> list[str]:
    return [name for name in motor_features(task) if name not in backend.features]


def _table(backends: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header = ["", *(f"`{name}`" for name in backends)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    print(render(), end="")
