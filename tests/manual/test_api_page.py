"""docs/api.md lists names that exist, and all that the manual and these tests use."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROWS = re.findall(r"^- `(footfall_[\w.]+)`: (.*)", (ROOT / "docs/api.md").read_text(), re.M)
LISTED = {(module, name) for module, names in ROWS for name in re.findall(r"`(\w+)`", names)}
for section in (ROOT / "docs/reference/terms.md").read_text().split("\n## ")[1:]:
    module = f"footfall_env_core.terms.{section.split()[0]}"
    described, _, only_named = section.partition("\nSpecialised: ")
    names = re.findall(r"^- `(\w+)", described, re.M) + re.findall(r"`(\w+)`", only_named)
    LISTED |= {(module, name) for name in names}
MODULES = {module for module, _ in LISTED}


def programs():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")]:
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            yield page.relative_to(ROOT), code
    for file in [*ROOT.glob("examples/*.py"), *Path(__file__).parent.glob("*.py")]:
        yield file.relative_to(ROOT), file.read_text()


def used_names(code):
    """From `from footfall_rl import train`, and from `footfall_rl.train`."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("footfall"):
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in MODULES:
            yield ast.unparse(node.value), node.attr


@pytest.mark.parametrize("needs_rsl_rl", [False, pytest.param(True, marks=pytest.mark.extras)])
def test_every_listed_name_imports(needs_rsl_rl):
    names = sorted(pair for pair in LISTED if ("rsl_rl" in pair[0]) == needs_rsl_rl)
    assert names
    missing = [
        (module, name)
        for module, name in names
        if not hasattr(importlib.import_module(module), name) and f"{module}.{name}" not in MODULES
    ]
    assert missing == []


def test_every_name_in_use_is_listed():
    used = {(str(path), *pair) for path, code in programs() for pair in used_names(code)}
    assert ("examples/gradients.py", "footfall_env_core", "DifferentiableEnv") in used
    assert ("docs/tasks.md", "footfall_env_core.term", "Reward") in used
    unlisted = [
        (path, module, name)
        for path, module, name in sorted(used)
        if (module, name) not in LISTED and f"{module}.{name}" not in MODULES
    ]
    assert unlisted == []
