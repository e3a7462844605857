"""Finds the files that a user's Python file needs, by watching it run and by reading its text."""

import ast
import functools
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from footfall_env_core.system.user_modules import (
    is_beside,
    is_installed,
    is_loaded_from_file,
    run_file,
)

_MOST_BYTES = 100_000_000
# A folder that the code only names is copied whole if it is no larger than this.
_SMALL_FOLDER_FILES, _SMALL_FOLDER_BYTES = 200, 10_000_000
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys")

Files = dict[str, bytes | Path]  # by relative path: the content, or what to link to

_reads: ContextVar[set[Path] | None] = ContextVar("reads", default=None)


@dataclass
class UserFiles:
    """A Python file and what it needs, laid out as they are below `root`."""

    root: Path
    entry: str
    files: Files = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """The files that users' Python files open meanwhile, other than installed ones."""
    _install_hook()
    reads: set[Path] = set()
    token = _reads.set(reads)
    try:
        yield reads
    finally:
        _reads.reset(token)


def collect(entry: Path, reads: set[Path]) -> UserFiles:
    """`entry`, what it read as it ran, and what its text and its helpers' may need later."""
    entry = entry.resolve()
    paths, pending, outside = {entry, *reads}, [entry], set[str]()
    pending += [path for path in reads if path.suffix == ".py" and path != entry]
    while pending:
        module = pending.pop()
        for path in set(_mentioned(module, entry.parent, outside)) - paths:
            paths.add(path)
            pending += [path] if path.suffix == ".py" else []
    root = Path(os.path.commonpath([path.parent for path in paths]))
    found, room = UserFiles(root, entry.relative_to(root).as_posix()), _MOST_BYTES
    for path in sorted(paths, key=lambda path: (path.suffix != ".py", path.stat().st_size)):
        name, size = path.relative_to(root).as_posix(), path.stat().st_size
        if size <= room:
            room -= size
            with suppress(PermissionError):  # The task cannot read it either.
                found.files[name] = path.read_bytes()
        else:
            found.files[name] = path
            found.warnings.append(
                f"{path} is too large to copy ({size / 1e6:,.0f} MB), so the run links to it. "
                "Leave it in place, unchanged."
            )
    found.warnings += [
        f"{entry.name} imports {file}, which is not beside it, so the run keeps no copy of that."
        for file in sorted(outside)
    ]
    return found


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_audit)  # Python cannot remove one, so it idles when nothing records.


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (reads := _reads.get()) is None:
        return
    file, _, flags = arguments
    if isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    # Not `resolve`: the copy of a link must have the name by which it is opened.
    path = Path(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100
    is_system = any(map(path.is_relative_to, _SYSTEM_FOLDERS))
    if _is_users_call(sys._getframe(1)) and not (is_system or is_installed(path)):
        reads.update([path] if path.is_file() else [])


def _is_users_call(frame: FrameType | None) -> bool:
    """Whether a user's file made the call. What a library reads on import is its own business."""
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        if is_loaded_from_file(name) or name == run_file.__module__:
            return True
        if name.startswith(("importlib.", "_frozen_importlib")):
            return False
        frame = frame.f_back
    return False


def _mentioned(module: Path, folder: Path, outside: set[str]) -> Iterator[Path]:
    """The files that `module` imports or names. Uninstalled ones elsewhere go into `outside`."""
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # It cannot be imported either.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            level = node.level
        else:
            continue
        for parts in (name.split(".") for name in names):
            if level:
                yield from _module_files(module.joinpath(*[".."] * level).resolve(), parts)
            elif is_beside(folder, parts[0]):
                yield from _module_files(folder, parts)
            elif (file := getattr(sys.modules.get(parts[0]), "__file__", None)) is not None:
                outside.update([] if is_installed(Path(file)) else [file])
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    yield from _named_files(module.parent, {text for text in texts if _is_relative_name(text)})


def _module_files(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        yield from filter(os.path.isfile, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _is_relative_name(text: object) -> bool:
    if not isinstance(text, str) or not text.isprintable() or not 0 < len(text) < 200:
        return False
    path = Path(text)
    return bool(path.parts) and not path.is_absolute() and all(p[0] != "." for p in path.parts)


def _named_files(folder: Path, names: set[Any], depth: int = 3) -> Iterator[Path]:
    """The files that `names` lead to, which may be read later or by a library not in Python."""
    for path in (folder / name for name in names):
        if os.path.isfile(path):  # noqa: PTH113  (It is False for a name that is too long.)
            yield path
        elif depth and os.path.isdir(path) and not _is_generated(path):  # noqa: PTH112
            yield from _named_files(path, names, depth - 1)
            files = list(itertools.islice(_files_below(path), _SMALL_FOLDER_FILES + 1))
            size = sum(file.stat().st_size for file in files)
            if len(files) <= _SMALL_FOLDER_FILES and size <= _SMALL_FOLDER_BYTES:
                yield from files


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_generated(Path(parent, name))]
        yield from filter(os.path.isfile, (Path(parent, name) for name in files if name[0] != "."))


def _is_generated(folder: Path) -> bool:
    """Hidden folders, caches, virtual environments and runs."""
    is_marked = any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "checkpoints"))  # noqa: PTH110
    return is_marked or folder.name.startswith((".", "__pycache__"))
