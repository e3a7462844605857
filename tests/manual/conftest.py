"""Programs that follow the manual, which every later release must still run.

They use only what docs/api.md lists. Add to them, but do not adapt them to a change: one that
fails shows a broken promise, unless CHANGELOG.md gives its upgrade step.
"""

import re
from contextlib import ExitStack
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from footfall_env_core import make

HERE = Path(__file__).parent


@pytest.fixture(scope="module", autouse=True)
def a_new_user(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FOOTFALL_DEBUG_TERMS", raising=False)
        patch.setenv("FOOTFALL_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.chdir(tmp_path_factory.mktemp("work"))
        yield


@pytest.fixture
def make_env():
    with ExitStack() as stack:

        def build(task="go2-walk", backend="mujoco", num_envs=2, **options):
            return stack.enter_context(make(task, backend, num_envs=num_envs, threads=1, **options))

        yield build


@pytest.fixture(scope="session")
def by_term():
    """Splits an observation group into its terms' columns."""

    def split(env, obs, group="critic"):
        widths = env.spec.observations[group]
        parts = np.split(obs[group], np.cumsum(list(widths.values()))[:-1], axis=1)
        return dict(zip(widths, parts, strict=True))

    return split


@pytest.fixture(scope="session")
def assert_listed_members():
    """Checks an object against its entries in the list of members."""
    members = (HERE.parents[1] / "docs/api.md").read_text().partition("## Members")[2]
    rows = re.findall(r"^- (.*?): (.*)", members, re.M)

    def check(label, value):
        cells = [re.sub(r", which[^;]*", "", cell) for of, cell in rows if label in of.split(", ")]
        names = re.findall(r"(?<!in a )`([\w.]+)[^`]*`", " ".join(cells))
        assert names, label
        attrgetter(*names)(value)

    return check


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs outside_package.py, with these entry points."""

    def add(entries):
        metadata = tmp_path / "outside-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: outside\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(entries)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.syspath_prepend(HERE)

    return add


@pytest.fixture(scope="session")
def footfall():
    """The `footfall` command, as a function from its arguments to its exit status."""
    return entry_points(group="console_scripts")["footfall"].load()
