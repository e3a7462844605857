"""Runs stages of terms over chosen envs, each stage in one parallel region."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.diagnosis import explain
from footfall_env_core.compiler.driver import driver_is_built, load_driver
from footfall_env_core.compiler.entry import Entry
from footfall_env_core.compiler.side_by_side import compile_missing
from footfall_env_core.errors import RunError
from footfall_env_core.state import EnvRecords, robot_fields
from footfall_env_core.system import threads
from footfall_env_core.system.progress import phase


class Program:
    def __init__(
        self,
        stages: Mapping[str, Sequence[BoundTerm]],
        envs: EnvRecords,
        robot: NDArray[np.void],
        outputs: NDArray[np.float32],
        thread_budget: int,
        *,
        compiled: bool = True,
    ) -> None:
        self._stages, self._envs, self._robot, self._outputs = stages, envs, robot, outputs
        self._robot_address = robot.ctypes.data
        self._failure = np.full(1, -1, np.int64)
        self._calls: dict[str, NDArray[np.int64]] | None = None
        self.addresses: dict[BoundTerm, int] = {}  # of each term's C function, if compiled
        self.layer, self.threads = "python", 1
        self.parallel_s = 0.0  # spent in regions that are wide enough to share among threads
        if compiled:
            self.layer = threads.threading_layer()
            self.threads = threads.usable_by_kernels(thread_budget)
            self._calls = self._compile()

    def run(self, stage: str, ids: NDArray[np.intp]) -> None:
        if self._calls is None:
            for env in ids:
                for term in self._stages[stage]:
                    self._call_uncompiled(term, env)
            return
        is_shared = threads.share_envs(len(ids), self.threads)
        calls = self._calls[stage]
        memory = (self._envs.bytes, self._robot_address, self._outputs, self._failure)
        with threads.pool_lock() if is_shared else threads.NO_LOCK:
            started = perf_counter()
            load_driver()(calls, ids, *memory, is_shared)
        if is_shared:
            self.parallel_s += perf_counter() - started
        if self._failure[0] >= 0:
            env, index = divmod(int(self._failure[0]), len(calls))
            self._failure[0] = -1
            self.raise_failure(self._stages[stage][index], env)

    def _compile(self) -> dict[str, NDArray[np.int64]]:
        layouts = (self._envs.array.dtype, self._robot.dtype)
        entries = {term: Entry(term, *layouts) for terms in self._stages.values() for term in terms}
        cached = all(entry.is_built for entry in entries.values()) and driver_is_built()

        def address(entry: Entry) -> int:
            try:
                return entry.address()
            except RunError:
                raise
            except Exception as error:
                term = next(term for term in entries if entries[term] is entry)
                fields = [name for layout in layouts for name in layout.names or ()]
                raise explain(term, error, fields) from None

        with phase("Loading terms" if cached else "Compiling terms (once; they are then cached)"):
            compile_missing(entries.values(), self.threads, address)
            self.addresses = {term: address(entry) for term, entry in entries.items()}
            load_driver()  # Last, since another process may have compiled it meanwhile.
        return {
            stage: np.array(list(map(self._row, terms)), np.int64).reshape(-1, 4)
            for stage, terms in self._stages.items()
        }

    def _row(self, term: BoundTerm) -> tuple[int, int, int, int]:
        """What the driver needs of a term: its code, its parameters, its first column and width."""
        start, stop = term.columns.start, term.columns.stop
        return self.addresses[term], term.record.ctypes.data, start, stop - start

    def _call_uncompiled(self, term: BoundTerm, env: int) -> None:
        state = {name: values[env, ...] for name, values in self._envs.views.items()}
        with np.errstate(all="ignore"):
            term.call(state, robot_fields(self._robot), self._outputs[env])

    def raise_failure(self, term: BoundTerm, env: int) -> NoReturn:
        """Raise the error of a compiled term that failed, by running it again as plain Python."""
        failed = f"the term {term.name!r}, {term.location}, failed in env {env}"
        try:
            self._call_uncompiled(term, env)
        except Exception as error:
            advice = "".join(f"\n  {note}" for note in getattr(error, "__notes__", ()))
            raise RunError(f"{failed}: {type(error).__name__}: {error}{advice}") from error
        raise RunError(f"{failed}. Set FOOTFALL_DEBUG_TERMS=1 to see why.")
