"""Compiles the kernel for this CPU, once for all robots, and caches the machine code."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from footfall_env_core.compiler.cache import cache_folder
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.progress import phase

WIDTHS = (4, 8, 16)

_SYMBOL = "lockstep_run_thread"
_DIGEST_SIZE = hashlib.sha256().digest_size


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str  # as in "+avx2,-avx512f"
    lanes: int

    @classmethod
    def host(cls) -> "Target":
        features = llvm.get_host_cpu_features().flatten()
        wanted = os.environ.get("FOOTFALL_LANES") or str(natural_width(features))
        if wanted not in map(str, WIDTHS):
            raise InputError(f"FOOTFALL_LANES must be 4, 8 or 16, got {wanted!r}.")
        return cls(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, int(wanted))

    def machine(self) -> Any:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, opt=2, jit=True)


class Kernel(NamedTuple):
    address: int
    engine: Any  # owns the machine code


def natural_width(features: str) -> int:
    """The float32 numbers in a register: 16 with AVX-512, 8 with AVX, and 4 with SSE or NEON."""
    enabled = features.split(",")
    return 16 if "+avx512f" in enabled else 8 if "+avx" in enabled else 4


@cache
def load_kernel(target: Target) -> Kernel:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code(target)))
    engine.finalize_object()
    return Kernel(engine.get_function_address(_SYMBOL), engine)


def machine_code(target: Target) -> bytes:
    """Use the cached code if it is intact and matches this CPU and these sources. Else compile."""
    key = _key(target)
    path = cache_folder() / "lockstep" / f"{key.hex()[:24]}.bin"
    stored = path.read_bytes() if path.exists() else b""
    seal, code = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
    if seal == hashlib.sha256(key + code).digest():
        return code
    with phase("Compiling Lockstep (once; it is then cached)"):
        code = _compile(target)
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(hashlib.sha256(key + code).digest() + code)
    except OSError as error:
        raise RunError(f"cannot write to the cache {path.parent}: {error}") from None
    return code


def _key(target: Target) -> bytes:
    digest = hashlib.sha256(repr((target, llvmlite.__version__)).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()


def _compile(target: Target) -> bytes:
    from footfall_env_backends.engines.lockstep.kernel.step import run_thread
    from footfall_env_backends.engines.lockstep.simd.tracing import trace

    machine, module = (
        target.machine(),
        llvm.parse_assembly(trace(run_thread, _SYMBOL, target.lanes)),
    )
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
