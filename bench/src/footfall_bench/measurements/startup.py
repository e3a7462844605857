"""Times fresh processes from launch to their first env step."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from footfall_bench.core import profiling
from footfall_bench.core.builders import Measured, build
from footfall_bench.core.bundles import Bundle, StartupBundle
from footfall_bench.core.resources import ResourceMonitor
from footfall_bench.measurements.interleaving import announce
from footfall_bench.measurements.launching import FOOTFALL, PYTHON, launch

_PROBE = ("-m", "footfall_bench.measurements.startup_probe")
# Where terms, Warp and Genesis keep compiled code. A cold start points them at empty folders.
_CACHES = ("FOOTFALL_CACHE_DIR", "WARP_CACHE_PATH", "GS_CACHE_FILE_PATH", "XDG_CACHE_HOME")


class Startup:
    """Times launches. `profile` has the patterns of the functions to list, or None for none."""

    def __init__(
        self,
        measured: Measured,
        env_arguments: Mapping[str, Any],
        profile: Sequence[str] | None,
        top: int,
    ) -> None:
        self.measured, self._env_arguments = measured, json.dumps(env_arguments)
        self._is_cold = measured.case["caches"] == "cold"
        self._profile, self._top = profile, top
        self._monitor = ResourceMonitor()

    def start(self) -> None:
        if not self._is_cold:
            announce(self.measured, "filling the caches")
            self._probe()

    def repeat(self, index: int) -> None:
        announce(self.measured, f"launch {index + 1}")
        metrics = self._probe(self._monitor)
        self.measured.samples.append(metrics | {"help_s": launch([*FOOTFALL, "--help"])})

    def finish(self) -> Bundle:
        self.measured.resources = self._monitor.summary()
        rows = []
        if self._profile is not None:  # A launch of its own, since profiling slows Python.
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "profile")
                self._probe(None, str(path))
                rows = profiling.select(profiling.read_profile(path), self._profile, self._top)
        return build(StartupBundle, self.measured, profile=tuple(rows))

    def close(self) -> None:
        pass

    def _probe(self, monitor: ResourceMonitor | None = None, *profile: str) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "result.json")
            caches = {name: str(Path(folder, name)) for name in _CACHES if self._is_cold}
            launched = previous = time.time()
            launch([*PYTHON, *_PROBE, self._env_arguments, str(path), *profile], monitor, caches)
            result = json.loads(path.read_text())
        self.measured.settings |= result["settings"]
        metrics = {}
        for stage, end in result["ends"].items():
            metrics[stage], previous = end - previous, end
        return metrics | {"total_s": previous - launched}
