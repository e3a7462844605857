"""Writes docs/reference from the code's docstrings: `uv run scripts/write_reference.py`."""

import ast
import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from footfall_env_core import batch, physics, roles, state, task, term, terms
from footfall_env_core.motion import reference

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


def task_page() -> Iterator[str]:
    yield "# The fields of a task"
    yield (
        "[Writing a task](../tasks.md) explains how these fit together. Most are also flags: "
        "`task.physics.control_dt` is `--env.physics.control-dt`. "
        "`footfall train TASK --print-config` shows a task's values."
    )
    for part in TASK_PARTS:
        yield f"## {part.__name__}"
        yield describe(part)
        if part is task.Recipe:
            yield f"`{signature(part, hidden=['unknown'])}`"
        elif rows := list(settings_of(part)):
            yield table(("field", "default", "meaning"), rows)


def terms_page() -> Iterator[str]:
    yield "# Built-in terms"
    yield (
        "Each section is a module of `footfall_env_core.terms`. A term is shown with its "
        "parameters and their defaults, without [the arguments](helpers.md) that Footfall fills "
        "in. Use one as in `Reward(costs.joint_limits, weight=-1.0, free_share=0.8)`."
    )
    yield table(
        ("kind", "use it"),
        [
            ("number", "in a `Reward` or a `Metric`"),
            ("condition", "in a `Termination`, or in a `Reward` or a `Metric` as 0 or 1"),
            ("observation, event, hook", "in an `Observation`, an `Event` or a `Hook`"),
            ("helper", "as a term's parameter, or call it yourself"),
        ],
    )
    for found in pkgutil.iter_modules(terms.__path__):
        module = import_module(f"{terms.__name__}.{found.name}")
        yield f"## {found.name}"
        yield describe(module)
        yield table(("term", "kind", "what it gives"), map(term_row, functions_of(module)))


def helpers_page() -> Iterator[str]:
    yield "# Inside a term"
    yield (
        "This page lists what your own [terms](../tasks.md#terms) can read, and the helpers that "
        "they can use. A term asks for `env`, `robot`, `ground` or `motion` by naming an argument "
        "so, and a hook asks for `batch`. Shapes are in brackets."
    )
    for argument, kind in ARGUMENTS.items():
        yield f"## {argument}"
        yield describe(kind)
        yield table((f"`{argument}.`", "meaning"), members_of(kind))
    for name in HELPER_MODULES:
        module = import_module(f"footfall_env_core.{name}")
        yield f"## {module.__name__}"
        yield describe(module)
        yield table(("name", "meaning"), public_helpers(module))
    yield "## Roles"
    yield describe(roles)
    yield table(("`@role`", "is for", "needs the parameters"), role_rows())


def role_rows() -> Iterator[tuple[str, str, str]]:
    for role in dict.fromkeys(roles.ROLES.values()):
        names = [name for name, each in roles.ROLES.items() if each == role]
        named, needed = (
            ", ".join(f"`{word}`" for word in words) for words in (names, role.parameters)
        )
        yield named, role.meaning, needed


def describe(thing: Any) -> str:
    if not (text := inspect.getdoc(thing)):
        raise SystemExit(f"{thing} is public, so it needs a docstring.")
    return text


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


def settings_of(part: type) -> Iterator[tuple[str, str, str]]:
    # Each kind of term shows only what it adds to `Term`.
    owners = [part] if issubclass(part, term.Term) else part.__mro__[:-1]
    fields = {field.name: field for field in dataclasses.fields(part)}
    for owner in owners:
        docs = attribute_docs(owner)
        for name in filter(fields.__contains__, inspect.get_annotations(owner)):
            meaning = f"{docs[name]} {choices_of(fields[name].type)}"
            yield f"`{name}`", default_of(part, fields[name]), meaning


def default_of(part: type, field: dataclasses.Field[Any]) -> str:
    """What a caller gets by leaving the field out. A term's constructor may differ from it."""
    argument = inspect.signature(part).parameters.get(field.name)
    if argument and argument.default is argument.empty and argument.kind != argument.VAR_KEYWORD:
        return "required"
    if field.default_factory is not dataclasses.MISSING:
        return "empty" if field.default_factory is dict else f"`{field.default_factory.__name__}()`"
    return "" if field.default is dataclasses.MISSING else f"`{field.default!r}`"


def choices_of(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "Choices: " + ", ".join(f'`"{choice}"`' for choice in get_args(kind)) + "."
    return "".join(map(choices_of, get_args(kind)))


def members_of(kind: type) -> Iterator[tuple[str, str]]:
    docs = attribute_docs(kind)
    yield from ((f"`{name}`", docs[name]) for name in inspect.get_annotations(kind))
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield f"`{name}`", describe(member)
        elif inspect.isfunction(member) and not name.startswith("_"):
            yield f"`{signature(member, hidden=['self'])}`", describe(member)


def functions_of(module: ModuleType) -> Iterator[Callable[..., Any]]:
    for name, value in vars(module).items():
        if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_":
            yield value


def term_row(function: Callable[..., Any]) -> tuple[str, str, str]:
    described = inspect.signature(function)
    if "batch" in described.parameters:
        kind = "hook"
    elif "env" not in described.parameters:
        return f"`{signature(function)}`", "helper", describe(function)
    elif "out" in described.parameters:
        kind = "observation"
    else:
        kinds = {None: "event", bool: "condition", float: "number"}
        kind = kinds.get(described.return_annotation, "helper")
    return f"`{signature(function, hidden=SUPPLIED)}`", kind, describe(function)


def public_helpers(module: ModuleType) -> Iterator[tuple[str, str]]:
    """The functions and constants that docs/api.md lists for the module."""
    (row,) = re.findall(rf"^\| `{module.__name__}` \|(.*?)\|", (DOCS / "api.md").read_text(), re.M)
    for name in re.findall(r"`(\w+)`", row):
        value = getattr(module, name)
        if name.isupper():
            yield f"`{name}`", attribute_docs(module)[name]
        elif inspect.isfunction(value):
            yield f"`{signature(value)}`", describe(value)


def signature(function: Callable[..., Any], hidden: Iterable[str] = ()) -> str:
    shown = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in hidden
    ]
    text = re.sub(r"<class 'numpy\.(\w+)'>", r"np.\1", ", ".join(map(str, shown)))
    return f"{function.__name__}({text})" if shown else function.__name__


def table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [heading, ("---",) * len(heading), *rows]
    cells = ((" ".join(cell.split()).replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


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
