import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def read(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())


MEMBERS = read(".")["tool"]["uv"]["workspace"]["members"]
PROJECTS = {folder: read(folder)["project"] for folder in (".", *MEMBERS)}
SIBLINGS = {project["name"]: project for project in PROJECTS.values()}


def requirements(project):
    extras = project.get("optional-dependencies", {}).values()
    return [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]


@pytest.fixture(params=PROJECTS)
def project(request):
    return PROJECTS[request.param]


def test_sibling_bounds_admit_the_workspace(project):
    """uv ignores these bounds within a workspace, and pip does not."""
    for needed in requirements(project):
        if needed.name.startswith("footfall"):
            sibling = SIBLINGS[needed.name]
            assert sibling["version"] in needed.specifier, needed
            assert {bound.operator for bound in needed.specifier} == {">=", "<"}, needed
            assert needed.extras <= set(sibling.get("optional-dependencies", ())), needed


def test_every_dependency_has_a_lower_bound(project):
    for needed in requirements(project):
        assert any(bound.operator == ">=" for bound in needed.specifier), needed


def test_every_dependency_is_in_the_notices(project):
    notices = (ROOT / "THIRD_PARTY.md").read_text()
    for needed in requirements(project):
        assert needed.name in SIBLINGS or f"`{needed.name}`" in notices, needed


def test_libraries_whose_private_names_we_use_have_an_upper_bound(project):
    for needed in requirements(project):
        if needed.name in ("torch", "numba", "llvmlite"):
            assert any(bound.operator == "<" for bound in needed.specifier), needed
