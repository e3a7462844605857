import subprocess
import sys
import sysconfig
import venv

import numpy as np
import pytest

from footfall_env_core.system.user_modules import run_file

MAIN = """
import helper, numpy
import kit.parts
from kit import parts

def later():
    from late import VALUE
    return VALUE
"""


def write(folder, value):
    (folder / "kit").mkdir(parents=True, exist_ok=True)
    files = {
        "main.py": MAIN,
        "helper.py": f"VALUE = {value}",
        "late.py": "from helper import VALUE",
        "kit/__init__.py": "from .parts import VALUE",
        "kit/parts.py": "from helper import VALUE",
        "numpy.py": "raise SystemExit",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder / "main.py"


def values(module):
    return {module.helper.VALUE, module.kit.VALUE, module.parts.VALUE, module.later()}


def test_each_folder_gets_its_own_helpers_and_shadows_nothing(tmp_path):
    path = list(sys.path)
    first, second = (run_file(write(tmp_path / str(value), value)) for value in (1, 2))
    assert (values(first), values(second)) == ({1}, {2})
    assert first.numpy is np
    assert sys.path == path
    assert not list(tmp_path.rglob("__pycache__"))
    (tmp_path / "alone.py").write_text("import helper")
    with pytest.raises(ModuleNotFoundError):
        run_file(tmp_path / "alone.py")


def test_an_edited_helper_is_read_again(tmp_path):
    assert [values(run_file(write(tmp_path, value))) for value in (1, 2)] == [{1}, {2}]


def test_the_packages_of_an_underlying_environment_are_installed_ones(tmp_path):
    """`uv run --with` lays one environment over another in this way."""
    venv.create(upper := tmp_path / "upper", symlinks=True)
    paths = sysconfig.get_paths("venv", vars={"base": upper})
    overlay = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (upper / paths["purelib"] / "overlay.pth").write_text(overlay)
    program = (
        "from pathlib import Path; from footfall_env_core.system.user_modules import run_file;"
        f"print(run_file(Path({str(write(tmp_path / 'task', 1))!r})).numpy.__file__)"
    )
    printed = subprocess.check_output([upper / paths["scripts"] / "python", "-c", program])
    assert printed.decode().strip() == np.__file__
