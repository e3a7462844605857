"""A term joined with its run-time data, ready to be compiled or called."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.motion.reference import Reference
from footfall_env_core.scene.heightfields import ground_of
from footfall_env_core.term import Term

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


class BoundTerm:
    """A term, its parameters' values, and the columns of the output table that it fills."""

    def __init__(
        self,
        name: str,
        term: Term,
        scene: "Scene",
        columns: slice = slice(0, 0),
        motion: Reference | None = None,
    ) -> None:
        self.name = name
        self.function: Callable[..., Any] = term.function
        self.location = term.location
        self.columns = columns
        self.arguments = tuple(inspect.signature(term.function).parameters)
        self.returns_value = columns.stop > columns.start and "out" not in self.arguments
        given: dict[str, Any] = {"dt": scene.physics.control_dt} if "dt" in self.arguments else {}
        if "motion" in self.arguments and motion is None:
            raise InputError(f"{self.location} takes `motion`, and the task has none.")
        tables: dict[str, Any] = {"motion": motion, "ground": ground_of(scene.terrain)}
        self.tables = {name: tables[name] for name in tables if name in self.arguments}
        for name, table in self.tables.items():
            given |= {f"{name}_{key}": value for key, value in table._asdict().items()}
        self.values = {
            key: self._as_data(key, value(scene) if callable(value) else value)
            for key, value in (given | term.parameters).items()
        }
        self.record = self._pack()

    def call(self, env: np.record, robot: np.record, outputs: NDArray[np.float32]) -> None:
        """Run the plain Python function on one env."""
        out = outputs[self.columns]
        available = {"env": env, "robot": robot, "out": out} | self.tables | self.values
        result = self.function(*(available[name] for name in self.arguments))
        if self.returns_value:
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
