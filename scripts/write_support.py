"""Writes docs/support.md: `uv run scripts/write_support.py > docs/support.md`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points

from footfall_env_backends import features
from footfall_env_backends.catalogue import MOTORS, PHYSX
from footfall_env_backends.common.plain_scenes import unsupported_features
from footfall_env_backends.engines.physx.worlds import LACKING
from footfall_env_core import registry
from footfall_env_core.backend import Capabilities
from footfall_env_core.env.motors import motor_features
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import Scene, build_scene
from footfall_env_core.task import Task

_OWN = "[separate](engines.md#physx)"
_TRAITS: dict[str, Callable[[Capabilities], str]] = {
    "engine": lambda c: c.engine,
    "extra": lambda c: f"`{c.extra}`" if c.extra else _OWN if c.environment else "none",
    "devices": lambda c: "CPU, CUDA" if c.cuda else "CPU",
    "graph capture": lambda c: "yes" if c.graphs else "no",
    "exact resume, on a CPU": lambda c: "yes" if c.exact_restore else "no",
    "contact overflow": lambda c: c.contact_overflow,
    "[ground forces](tasks.md#contacts)": lambda c: "yes" if c.contact_sensor else "no",
    "[gradients](gradients.md)": lambda c: "yes" if c.differentiable else "no",
}

_PAGE = """\
# Support matrix

<!-- Generated: uv run scripts/write_support.py > docs/support.md -->

The [conformance suite](adapters.md#conformance) checks what each adapter declares here. See also
[what has run on a GPU](gpu.md#what-has-run-on-a-gpu).

## Tasks

Every engine accepts all {count} built-in tasks, with these exceptions:

{tasks}

On an engine without gradients, PPO replaces APG as a task's default.

## Execution

Every engine has subset resets, pushes, contact forces, and per-env friction, masses, centres of
mass and gains.

{traits}

## Scene features

A scene with a *refused* feature stops with an error that names it. An *emulated* one is rebuilt by
the adapter. [Lockstep](engines.md#lockstep) and [PhysX](engines.md#physx) also refuse rarer things.

{features}

## Motor features

[Motors](motors.md) describes these. An engine refuses one only if a task uses it.

{motors}
"""


def render() -> str:
    names = sorted(_built_in(registry.BACKENDS), key=lambda name: name != "mujoco")
    backends = {name: registry.backend_capabilities(name) for name in names}
    tasks = _built_in(registry.TASKS)
    traits = ([name, *map(trait, backends.values())] for name, trait in _TRAITS.items())
    return _PAGE.format(
        count=len(tasks),
        tasks="\n".join(_refused_tasks(tasks, backends)),
        traits=_table(names, traits),
        features="\n".join(_feature_lines(features.FEATURES, backends)),
        motors="\n".join(_feature_lines(MOTORS, backends)),
    )


def _built_in(group: str) -> list[str]:
    return sorted(e.name for e in entry_points(group=group) if e.module.startswith("footfall_env_"))


def _feature_lines(names: Collection[str], backends: Mapping[str, Capabilities]) -> Iterator[str]:
    native = [n for n in names if all(b.features.get(n) == "native" for b in backends.values())]
    yield f"Every engine has {_listed(native)} natively. They differ in the rest:\n"
    engines_by_gaps = defaultdict(list)
    for engine, backend in backends.items():
        refused = [name for name in names if name not in backend.features]
        emulated = [name for name in names if backend.features.get(name) == "emulated"]
        gaps = {"Refused": refused, "Emulated": emulated}
        text = " ".join(f"{kind}: {', '.join(each)}." for kind, each in gaps.items() if each)
        engines_by_gaps[text or "All are native."].append(f"`{engine}`")
    yield from (f"- {_listed(engines)}. {text}" for text, engines in engines_by_gaps.items())


def _refused_tasks(names: Iterable[str], backends: Mapping[str, Capabilities]) -> Iterator[str]:
    refused = defaultdict(list)
    for name in names:
        task = registry.load_task(name)
        scene = build_scene(load_robot(task.robot), task.physics, task.terrain)
        for engine, backend in backends.items():
            if lacking := _lacking(task, scene, backend):
                refused[engine, _listed(lacking)].append(f"`{name}`")
    for (engine, needs), tasks in refused.items():
        yield f"- `{engine}` refuses {_listed(tasks)}, which need {needs}."


def _lacking(task: Task, scene: Scene, backend: Capabilities) -> Collection[str]:
    lacking = features.refused_features(scene, backend) + backend.refuses(scene)
    if backend is PHYSX:
        lacking += unsupported_features(scene, PHYSX, LACKING)
    lacking += [name for name in motor_features(task) if name not in backend.features]
    needs_sensor = any(term.enabled and "ground_force_w" in term.state for term in task.terms())
    if needs_sensor and not backend.contact_sensor:
        lacking.append("ground forces")
    return dict.fromkeys(lacking)


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _table(backends: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header = ["", *(f"`{name}`" for name in backends)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    print(render(), end="")
