"""Runs a user's Python file, together with the modules that it imports from beside it.

Those modules live in a package of the file's own, so two folders may each have a `helper.py`, and
a run's copy never gets the original's.
"""

import builtins
import functools
import hashlib
import importlib.machinery
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

_PREFIX = "footfall_user_"
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_OWN_PACKAGES = (
    *("footfall_bench", "footfall_console", "footfall_env_backends", "footfall_env_core"),
    "footfall_rl",
)


def run_file(path: Path) -> ModuleType:
    """Execute the file afresh, and its helpers too."""
    path = path.resolve()
    package = _PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
        del sys.modules[name]
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(path.parent)]
    name = f"{package}.{path.stem.replace('.', '_')}"
    loader = _Loader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def is_loaded_from_file(module_name: str) -> bool:
    return module_name.startswith(_PREFIX)


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, to an installed package or to Footfall."""
    own = {Path(sys.modules[name].__path__[0]) for name in _OWN_PACKAGES if name in sys.modules}
    return any(path.is_relative_to(folder) for folder in _library_folders() | own)


def is_beside(folder: Path, name: str) -> bool:
    """Whether `import name`, in a file of this folder, means a module of the folder."""
    if name in sys.stdlib_module_names or name in _OWN_PACKAGES:
        return False
    is_module = (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()
    if not is_module and not (folder / name).is_dir():
        return False
    try:
        other = importlib.util.find_spec(name)
    except ValueError:  # It is imported already, and came from no file.
        return is_module
    if other is None:
        return True
    places = [other.origin] if other.origin else other.submodule_search_locations or []
    # What is beside the file shadows nothing installed, and a plain folder shadows no module.
    if any(is_installed(Path(place)) for place in places):
        return False
    return is_module or other.origin is None


@functools.cache
def _library_folders() -> set[Path]:
    named = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders = list(map(Path, (*named, *site.getsitepackages(), site.getusersitepackages())))
    # One environment may lie over another, as under `uv run --with` or a cluster's modules.
    folders += [path for path in map(Path, sys.path) if path.name in _PACKAGE_FOLDERS]
    return {*folders, *(folder.resolve() for folder in folders)}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> Any:
        if not is_loaded_from_file(name) or path is None:
            return None
        for folder in path:
            # A new finder each time, since a cached listing can miss a new file.
            finder = importlib.machinery.FileFinder(folder, (_Loader, [".py"]))
            if spec := finder.find_spec(name):
                return spec
        return None


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        package = self.name.partition(".")[0]
        folder = Path(sys.modules[package].__path__[0])

        def import_beside(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or not is_beside(folder, top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_beside}
        # Compiled from source: cached bytecode can miss an edit made within the same second.
        source = Path(self.path).read_bytes()
        exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))
