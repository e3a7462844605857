"""Compiles kernels for this CPU, once for all robots and tasks, and caches the machine code."""

import gc
import hashlib
import importlib
import importlib.util
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from footfall_env_core.backend import Kernel
from footfall_env_core.errors import RunError
from footfall_env_core.lanes.target import Target
from footfall_env_core.lanes.tracing import trace
from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.system.compiling import start_compiler
from footfall_env_core.system.processes import ChildEndedError
from footfall_env_core.system.progress import phase

_DIGEST_SIZE = hashlib.sha256().digest_size

# Each is set once another process has compiled its kernel, or has failed to.
_in_background: dict[Kernel, threading.Event] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_background.clear)


class Library:
    """A loaded kernel, which gives the address of each function by its name."""

    def __init__(self, code: bytes, target: Target) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def __getitem__(self, name: str) -> int:
        if not (address := self._engine.get_function_address(name)):
            raise KeyError(name)
        return int(address)


@cache
def load(kernel: Kernel, target: Target) -> Library:
    return Library(machine_code(kernel, target), target)


def machine_code(kernel: Kernel, target: Target) -> bytes:
    """Use the cached code if it is intact and matches this CPU and these sources. Else compile."""
    if code := _cached(kernel, target):
        return code
    with phase(f"Compiling {kernel.title} (once; it is then cached)"):
        if done := _in_background.get(kernel):
            done.wait()
        if code := _cached(kernel, target):
            return code
        code = _compile(kernel, target)
    key, path = _place(kernel, target)
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(hashlib.sha256(key + code).digest() + code)
    except OSError as error:
        raise RunError(f"cannot write to the cache {path.parent}: {error}") from None
    return code


def compile_in_background(kernels: Iterable[Kernel], *others: Callable[[], object]) -> None:
    """Have another process compile these kernels, in order, while this one does other work.

    If any kernel is missing, it then calls `others`, which fill caches of their own.
    """
    target = Target.host()
    missing = [k for k in kernels if k not in _in_background and not _cached(k, target)]
    if not missing or (child := start_compiler(f"{__name__}:_serve")) is None:
        return
    _in_background.update({kernel: threading.Event() for kernel in missing})
    child.send((missing, target, others))

    def follow() -> None:
        for kernel in missing:
            with suppress(ChildEndedError):  # `machine_code` tries again, and reports what fails.
                child.receive()
            _in_background.pop(kernel).set()
        with suppress(ChildEndedError):
            child.receive()
        child.kill()

    threading.Thread(target=follow, daemon=True).start()


def _serve(connection: Any) -> None:
    gc.disable()  # Tracing makes many objects, and this process is brief.
    kernels, target, others = connection.recv()
    for kernel in kernels:
        machine_code(kernel, target)
        connection.send(kernel)
    for other in others:
        other()


def _cached(kernel: Kernel, target: Target) -> bytes | None:
    key, path = _place(kernel, target)
    stored = path.read_bytes() if path.exists() else b""
    seal, code = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
    return code if seal == hashlib.sha256(key + code).digest() else None


def _place(kernel: Kernel, target: Target) -> tuple[bytes, Path]:
    """The key of a kernel's machine code, and its file."""
    sources = _hash_sources(__package__) + _hash_sources(kernel.package)
    key = hashlib.sha256(repr((kernel, target, llvmlite.__version__)).encode() + sources).digest()
    return key, cache_folder() / "kernels" / f"{key.hex()[:24]}.bin"


@cache
def _hash_sources(package: str) -> bytes:
    spec: Any = importlib.util.find_spec(package)
    files = sorted(Path(spec.origin).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _compile(kernel: Kernel, target: Target) -> bytes:
    functions = importlib.import_module(f"{kernel.package}.{kernel.module}").FUNCTIONS
    machine, module = target.machine(), llvm.parse_assembly(trace(functions, target.lanes))
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
