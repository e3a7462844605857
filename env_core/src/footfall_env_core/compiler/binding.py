"""A term joined with its run-time data, ready to be compiled or called."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.compiler import sources
from footfall_env_core.compiler.habits import habit_behind
from footfall_env_core.compiler.results import store
from footfall_env_core.errors import InputError
from footfall_env_core.motion.reference import Reference
from footfall_env_core.scene import Scene
from footfall_env_core.state import PHYSICS, Fields, Values, ground_of, locked
from footfall_env_core.term import Metric, Observation, Reward, Term, Termination

_MEASURING = (Reward, Termination, Metric, Observation)


class BoundTerm:
    """A term, its parameters' values, and the columns of the output table that it fills."""

    def __init__(
        self,
        name: str,
        term: Term,
        scene: Scene,
        columns: slice = slice(0, 0),
        motion: Reference | None = None,
    ) -> None:
        self.name, self.term, self.columns = name, term, columns
        self.function: Callable[..., Any] = term.function
        self.location, self.arguments = term.location, term.arguments
        self.returns_value = columns.stop > columns.start and "out" not in self.arguments
        self.stores_values = isinstance(term, Observation)
        self.fills_out = sources.uses_argument(term.function, "out")
        # The env's fields that the term may not write.
        self.read_only = PHYSICS if isinstance(term, _MEASURING) else frozenset()
        given: dict[str, Any] = {"dt": scene.physics.control_dt} if "dt" in self.arguments else {}
        if "motion" in self.arguments and motion is None:
            raise InputError(f"{self.location} takes `motion`, and the task has none.")
        tables: dict[str, Any] = {"motion": motion, "ground": ground_of(scene)}
        self.tables = {name: tables[name] for name in tables if name in self.arguments}
        for name, table in self.tables.items():
            given |= {f"{name}_{key}": value for key, value in table._asdict().items()}
        self.values = {
            key: self._as_data(key, value(scene) if callable(value) else value)
            for key, value in (given | term.parameters).items()
        }
        for key in term.parameters:  # A hook may change these, and the task's own must stay.
            self.values[key] = self.values[key].copy()
        self.record = self._pack()

    def set_value(self, key: str, value: Any) -> None:
        """Change a parameter where compiled code reads it. Its type and shape stay."""
        if self.values[key].ndim:
            self.values[key][...] = value
        else:
            self.record[key] = self.values[key] = type(self.values[key])(value)

    def call(self, env: Mapping[str, Any], robot: Fields, row: Values) -> None:
        """Run the plain Python function on one env, with the same data read-only as if compiled."""
        out = row[self.columns]
        available = {
            "env": Fields(env, self.read_only),
            "robot": robot,
            "out": out,
            **{name: table._make(map(locked, table)) for name, table in self.tables.items()},
            **{name: locked(value) for name, value in self.values.items()},
        }
        try:
            result = self.function(*(available[name] for name in self.arguments))
        except Exception as error:
            if habit := habit_behind(self.function, str(error)):
                error.add_note(habit)
            raise
        if self.stores_values:
            store(out, result, self.fills_out)
        elif self.returns_value:
            out[0] = result

    def _as_data(self, key: str, value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"the parameter {key!r} of {self.location} must be a number or numbers, "
                f"got {value!r}."
            )
        kind = {"b": np.bool_, "f": np.float32}.get(array.dtype.kind, np.int64)
        return np.ascontiguousarray(array, kind) if array.ndim else kind(array)

    def _pack(self) -> NDArray[np.void]:
        """Numbers by value, and arrays as an address and a shape, so sizes are run-time data."""
        fields = {
            key: np.array([value.ctypes.data, *value.shape], np.int64) if value.ndim else value
            for key, value in self.values.items()
        }
        layout = [(key, value.dtype, value.shape) for key, value in fields.items()]
        record = np.zeros(1, np.dtype(layout or [("unused", np.dtype(np.int64), ())], align=True))
        for key, value in fields.items():
            record[key] = value
        return record
