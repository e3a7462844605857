"""The CPU that kernels are compiled for."""

import os
from typing import Any, NamedTuple

from llvmlite import binding as llvm

from footfall_env_core.errors import InputError

WIDTHS = (4, 8, 16)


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


def natural_width(features: str) -> int:
    """The float32 numbers in a register: 16 with AVX-512, 8 with AVX, and 4 with SSE or NEON."""
    enabled = features.split(",")
    return 16 if "+avx512f" in enabled else 8 if "+avx" in enabled else 4
