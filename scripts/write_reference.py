"""Writes docs/reference from the code's docstrings: `uv run scripts/write_reference.py`."""

import ast
import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import filterfalse, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from footfall_env_core import batch, physics, roles, state, task, term, terms
from footfall_env_core.motion import reference
from footfall_env_core.motion.clip_options import ClipOptions

DOCS = Path(__file__).parents[1] / "docs"
TASK_PARTS = (
    *(task.Task, physics.Physics, physics.Terrain, physics.Box, physics.Tile, physics.Flight),
    *(task.Actions, physics.Gains),
    *(task.ObservationGroup, reference.Motion, task.Evaluation, task.Recipe),
    *(term.Term, term.Reward, term.Termination, term.Metric, term.Observation),
    *(term.Event, term.Hook),
)
ARGUMENTS = {
    "env": state.Env,
    "robot": state.RobotConstants,
    "ground": state.Ground,
    "motion": reference.Reference,
    "batch": batch.Batch,
}
SUPPLIED = (*ARGUMENTS, "dt", "out")
HELPER_MODULES = ("term", "draws", "vectors", "mirror")
KINDS = ("Numbers", "Conditions", "Observations", "Events", "Hooks", "Helpers")
# Modules and terms that are only named. They serve one built-in task, or other terms.
SPECIALISED = {
    *("balance", "deviations", "footing", "height_map", "lookahead", "recovery", "stairs"),
    *("contacts.body_outlines", "costs.lenient_knees", "costs.free_knees", "costs.sole_normal"),
    *("costs.sag", "costs.foot_lift", "tracking.at_clip_end"),
    *("gait.scuffing", "gait.bend_knees_in_time", "gait.shift_load_in_time", "gait.cycle_error"),
    *("gait.swing_in_time", "gait.clock_lift", "randomisation.foot_drag"),
    *("terrain.box_top", "terrain.foot_centre", "terrain.grid_of_points", "terrain.scan_around"),
    *("terrain.measure_progress", "terrain.draw_level", "terrain.start_on_tile"),
    *("terrain.measure_from_ground", "terrain.stay_within_edge"),
    *("tracking.track_feet", "tracking.vertical_speed_error", "tracking.near_straying"),
}
# Most terms get their docstring's first sentence. These need the rest, for a formula or a unit.
DETAILED = {"step_in_time", "joint_limits", "draw_command", "push", "track_body_positions"}
OTHER_FRAMEWORKS = re.compile("Isaac Lab|legged_gym|mjlab|mjbatch|Playground|BeyondMimic")


def task_page() -> Iterator[str]:
    yield "# The fields of a task"
    yield (
        "[Writing a task](../tasks.md) explains how these fit together. Fields are shown with "
        "their defaults. Most are also flags: `task.physics.control_dt` is "
        "`--env.physics.control-dt`."
    )
    for part in TASK_PARTS:
        yield f"## {part.__name__}"
        yield describe(part)
        if part is task.Recipe:
            yield f"`{signature(part, hidden=['unknown'])}`"
        elif entries := list(settings_of(part)):
            yield bullets(entries)
        if part is reference.Motion:
            options = names(field.name for field in dataclasses.fields(ClipOptions))
            yield f"`footfall train --help` explains the options for reading files: {options}."


def terms_page() -> Iterator[str]:
    yield "# Built-in terms"
    yield (
        "Each section is a module of `footfall_env_core.terms`. A term is shown with its "
        "parameters, as in `Reward(costs.joint_limits, weight=-1.0, free_share=0.8)`. Numbers go "
        "in a `Reward` or a `Metric`, and conditions also in a `Termination`."
    )
    yield (
        "Python's `help(costs.tilt)` gives a term's details, and its names in other frameworks. "
        "Use it too for the specialised terms, which are only named here."
    )
    for found in pkgutil.iter_modules(terms.__path__):
        module = import_module(f"{terms.__name__}.{found.name}")
        yield f"## {found.name}"
        yield from term_lists(found.name, module)


def term_lists(name: str, module: ModuleType) -> Iterator[str]:
    functions = list(functions_of(module))
    named = [each for each in functions if {name, f"{name}.{each.__name__}"} & SPECIALISED]
    yield sentences_of(module)[0] if named == functions else describe(module)
    for kind in KINDS:
        if group := [each for each in functions if each not in named and kind_of(each) == kind]:
            yield f"{kind}:"
            yield bullets(map(term_entry, group))
    if named:
        yield f"Specialised: {names(each.__name__ for each in named)}."


def helpers_page() -> Iterator[str]:
    yield "# Inside a term"
    yield (
        "A [term](../tasks.md#terms) asks by name for the arguments below, for the control step "
        "`dt`, and for an observation's `out`. Shapes are in brackets. Python's `help` says more "
        "about each function."
    )
    for argument, kind in ARGUMENTS.items():
        yield f"## {argument}"
        yield describe(kind)
        yield bullets(members_of(kind))
    for name in HELPER_MODULES:
        module = import_module(f"footfall_env_core.{name}")
        yield f"## {module.__name__}"
        yield sentences_of(module)[0]
        yield bullets(public_helpers(module))
    yield "## Roles"
    roles_with_parameters = (
        f"{name}({', '.join(role.parameters)})" if role.parameters else name
        for name, role in roles.ROLES.items()
    )
    yield (
        "[roles.py](../../env_core/src/footfall_env_core/roles.py) says what each `@role` means. "
        f"Its term must have the parameters in brackets: {names(roles_with_parameters)}."
    )


def describe(thing: Any) -> str:
    if not (text := inspect.getdoc(thing)):
        raise SystemExit(f"{thing} is public, so it needs a docstring.")
    return text


def sentences_of(thing: Any) -> list[str]:
    return re.split(r"(?<=\.) ", " ".join(describe(thing).split()))


def summary_of(function: Callable[..., Any]) -> str:
    first, *rest = sentences_of(function)
    if function.__name__ not in DETAILED:
        return first
    return " ".join([first, *filterfalse(OTHER_FRAMEWORKS.search, rest)])


def attribute_docs(source: Any) -> dict[str, str]:
    """The strings under the assignments of a class or a module, which Python does not keep."""
    tree: Any = ast.parse(inspect.getsource(source))
    body = tree.body[0].body if inspect.isclass(source) else tree.body
    return {
        ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]): text
        for node, following in pairwise(body)
        if isinstance(node, ast.AnnAssign | ast.Assign) and isinstance(following, ast.Expr)
        for text in [ast.literal_eval(following.value)]
    }


def settings_of(part: type) -> Iterator[tuple[str, str]]:
    """The fields that the class itself adds, such as a `Reward`'s to those of `Term`."""
    fields = {field.name: field for field in dataclasses.fields(part)}
    docs = attribute_docs(part)
    for name in filter(fields.__contains__, inspect.get_annotations(part)):
        yield name + default_of(part, fields[name]), f"{docs[name]} {choices_of(fields[name].type)}"


def default_of(part: type, field: dataclasses.Field[Any]) -> str:
    """What a caller gets by leaving the field out. A term's constructor may differ from it."""
    argument = inspect.signature(part).parameters.get(field.name)
    if argument and argument.default is argument.empty and argument.kind != argument.VAR_KEYWORD:
        return ""
    if field.default_factory is not dataclasses.MISSING:
        return "={}" if field.default_factory is dict else f"={field.default_factory.__name__}()"
    return "" if field.default is dataclasses.MISSING else f"={field.default!r}"


def choices_of(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"Choices: {names(map(repr, get_args(kind)))}."
    return "".join(map(choices_of, get_args(kind)))


def members_of(kind: type) -> Iterator[tuple[str, str]]:
    docs = attribute_docs(kind)
    yield from ((name, docs[name]) for name in inspect.get_annotations(kind))
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield name, describe(member)
        elif inspect.isfunction(member) and not name.startswith("_"):
            yield signature(member, hidden=["self"]), describe(member)


def functions_of(module: ModuleType) -> Iterator[Callable[..., Any]]:
    for name, value in vars(module).items():
        if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_":
            yield value


def kind_of(function: Callable[..., Any]) -> str:
    described = inspect.signature(function)
    if "batch" in described.parameters:
        return "Hooks"
    if "env" not in described.parameters:
        return "Helpers"
    if "out" in described.parameters:
        return "Observations"
    kinds = {None: "Events", bool: "Conditions", float: "Numbers"}
    return kinds.get(described.return_annotation, "Helpers")


def term_entry(function: Callable[..., Any]) -> tuple[str, str]:
    hidden = () if kind_of(function) == "Helpers" else SUPPLIED
    return signature(function, hidden), summary_of(function)


def public_helpers(module: ModuleType) -> Iterator[tuple[str, str]]:
    """The functions and constants that docs/api.md lists for the module."""
    (row,) = re.findall(rf"^- `{module.__name__}`: (.*)", (DOCS / "api.md").read_text(), re.M)
    for name in re.findall(r"`(\w+)`", row):
        value = getattr(module, name)
        if name.isupper():
            yield name, attribute_docs(module)[name]
        elif inspect.isfunction(value):
            yield signature(value), sentences_of(value)[0]


def signature(function: Callable[..., Any], hidden: Iterable[str] = ()) -> str:
    shown = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in hidden
    ]
    text = re.sub(r"<class 'numpy\.(\w+)'>", r"np.\1", ", ".join(map(str, shown)))
    return f"{function.__name__}({text})" if shown else function.__name__


def bullets(entries: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in entries)


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def pages() -> dict[Path, str]:
    notice = "<!-- Generated: uv run scripts/write_reference.py -->"
    written = {"task": task_page(), "terms": terms_page(), "helpers": helpers_page()}
    return {
        DOCS / "reference" / f"{name}.md": "\n\n".join([notice, *parts]) + "\n"
        for name, parts in written.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
