"""Traces one term of an env."""

from types import FunctionType
from typing import Any, cast

import numpy as np

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.gradients.tracing import arrays
from footfall_env_core.gradients.tracing.graph import UntraceableError
from footfall_env_core.gradients.tracing.interpreter import Interpreter
from footfall_env_core.gradients.tracing.memory import TABLE, Memory, Place, Record
from footfall_env_core.state import Fields, Values, locked
from footfall_env_core.term import Observation, Reward


class Tracer:
    """Traces the terms of an env whose record has this `layout`, and robot these constants."""

    def __init__(self, layout: np.dtype[Any], robot: Values) -> None:
        self._layout, self._interpreter = layout, Interpreter()
        constants = {name: robot[name][0, ...] for name in robot.dtype.names or ()}
        self._robot = Fields(constants, constants)

    def trace(self, term: BoundTerm, *, parameters_vary: bool) -> Memory:
        """Trace a term, or raise `UntraceableError`. Float parameters that vary become inputs."""
        memory, width = Memory(), term.columns.stop - term.columns.start
        out = memory.view(Place(TABLE, 4 * term.columns.start), np.dtype((np.float32, (width,))))
        given = {
            name: locked(value) if value.ndim else value for name, value in term.values.items()
        }
        for name in term.term.parameters if parameters_vary else ():
            if (value := term.values[name]).dtype.kind == "f":
                given[name] = memory.view(Place(name, 0), np.dtype((value.dtype, value.shape)))[()]
        for name, table in term.tables.items():
            given[name] = table._make(given[f"{name}_{field}"] for field in table._fields)
        given |= {"env": Record(memory, self._layout), "robot": self._robot, "out": out}
        try:
            with np.errstate(all="ignore"):
                function = cast(FunctionType, term.function)
                result = self._interpreter.call(function, *(given[name] for name in term.arguments))
                if result is not None and isinstance(term.term, Reward | Observation):
                    arrays.write(out, slice(None), np.ravel(np.array(result, object)), True)
        except UntraceableError:
            raise
        except Exception as error:  # numba refuses bytecode with errors of many kinds.
            raise UntraceableError(f"cannot be followed ({type(error).__name__})") from None
        return memory
