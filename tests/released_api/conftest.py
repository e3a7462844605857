"""Programs written against release 0.1.0, which every later release must still run.

Add to these tests, but do not adapt them to a change: one that fails shows a broken promise,
unless CHANGELOG.md gives its upgrade step.
"""

from contextlib import ExitStack
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest

from footfall_env_core import make


@pytest.fixture(scope="module", autouse=True)
def uncompiled_terms():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOOTFALL_DEBUG_TERMS", "1")
        yield


@pytest.fixture
def make_env():
    with ExitStack() as stack:

        def build(task="go2-walk", backend="mujoco", num_envs=2, **options):
            return stack.enter_context(make(task, backend, num_envs, threads=1, **options))

        yield build


@pytest.fixture(scope="module")
def scene(uncompiled_terms):
    with make("go2-walk", num_envs=1, threads=1) as env:
        return env.scene


@pytest.fixture(scope="module")
def standing_clip(uncompiled_terms, tmp_path_factory):
    """Settings for a short clip of G1, since the built-in ones need compiled terms."""
    with make("g1-walk", num_envs=1, threads=1) as env:
        row = env.scene.standing_qpos.copy()
    row[3:7] = (0, 0, 0, 1)
    path = tmp_path_factory.mktemp("clips") / "standing.csv"
    np.savetxt(path, np.tile(row, (8, 1)), delimiter=",")
    return {"motion.files": (str(path),), "motion.fps": 50.0, "motion.quaternions": "xyzw"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a user's package, with these entry points."""

    def add(entries):
        metadata = tmp_path / "outside-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: outside\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(entries)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.syspath_prepend(Path(__file__).parent)

    return add


@pytest.fixture(scope="module")
def footfall():
    """The `footfall` command, as a function from its arguments to its exit status."""
    return entry_points(group="console_scripts")["footfall"].load()
