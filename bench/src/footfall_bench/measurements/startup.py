"""Times fresh processes from launch to their first env step.

A cold start has empty compile caches of its own. The operating system's file cache stays warm.
"""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from footfall_bench.core import profiling
from footfall_bench.core.builders import build
from footfall_bench.core.bundles import Bundle, StartupBundle
from footfall_bench.core.resources import ResourceMonitor
from footfall_bench.measurements.interleaving import Benchmark
from footfall_bench.measurements.launching import FOOTFALL, PYTHON, launch

_PROBE = ("-m", "footfall_bench.measurements.startup_probe")
# Where terms, Warp and Genesis keep compiled code. A cold start points them at empty folders.
_CACHES = ("FOOTFALL_CACHE_DIR", "WARP_CACHE_PATH", "GS_CACHE_FILE_PATH", "XDG_CACHE_HOME")


@dataclass(eq=False)
class Startup(Benchmark):
    env_arguments: Mapping[str, Any]
    patterns: Sequence[str] | None  # of the functions to list, or None for no profile
    top: int

    def start(self) -> None:
        if self.measured.case["caches"] == "warm":
            self.announce("filling the caches")
            self._probe()

    def repeat(self, index: int) -> None:
        self.announce(f"launch {index + 1}")
        metrics = self._probe(self.monitor)
        self.measured.samples.append(metrics | {"help_s": launch([*FOOTFALL, "--help"])})

    def finish(self) -> Bundle:
        self.measured.resources = self.monitor.summary()
        rows = []
        if self.patterns is not None:  # A launch of its own, since profiling slows Python.
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "profile")
                self._probe(None, str(path))
                rows = profiling.select(profiling.read_profile(path), self.patterns, self.top)
        return build(StartupBundle, self.measured, profile=tuple(rows))

    def _probe(self, monitor: ResourceMonitor | None = None, *profile: str) -> dict[str, float]:
        arguments = json.dumps(self.env_arguments, default=asdict)
        emptied = _CACHES if self.measured.case["caches"] == "cold" else ()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "result.json")
            caches = {name: str(Path(folder, name)) for name in emptied}
            launched = previous = time.time()
            launch([*PYTHON, *_PROBE, arguments, str(path), *profile], monitor, caches)
            result = json.loads(path.read_text())
        self.measured.settings |= result["settings"]
        metrics = {}
        for stage, end in result["ends"].items():
            metrics[stage], previous = end - previous, end
        return metrics | {"total_s": previous - launched}
