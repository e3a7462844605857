"""Cuts numba's report of a term that does not compile down to its cause and line."""

import dis
import re
import traceback
from collections.abc import Sequence
from pathlib import Path

from footfall_env_core.backend import MOTOR_FEATURES
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.habits import habit_behind
from footfall_env_core.compiler.results import NO_VALUES
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.state import SENSOR_FIELDS

_WRITE = re.compile(r"Cannot modify readonly|is read-only|setitem\(readonly")
_READ_ONLY = (
    "It writes to what is read-only. No term may change `robot`, `motion`, `ground` or a "
    "parameter, and only an event may change the physics state. Work on a copy: `a -= b` changes "
    "`a` in place."
)


def explain(term: BoundTerm, error: Exception, fields: Sequence[str]) -> InputError:
    if isinstance(error, KeyError):  # numba's whole report of a field that a record lacks
        name, code = str(error.args[0]), term.function.__code__
        cause = f"{unknown_name('state', name, fields)} Declare new state with @state."
        if name in SENSOR_FIELDS:
            cause = f"To read {name}, put @contact_sensor above the term."
        if name in MOTOR_FEATURES:
            cause = f"To use {name}, put @motor_state(...) above the term."
        uses = [step.positions for step in dis.get_instructions(code) if step.argval == name]
        places = [(code.co_filename, use.lineno) for use in uses if use]
    else:
        report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        report = re.sub(r"Record\(.*?;\d+;(True|False)\)", "the state", report)
        lines = [line.strip() for line in report.splitlines() if not line.startswith("Failed in")]
        cause = " ".join([line for line in lines if line][:2]).partition(" File ")[0]
        # numba gives paths from the working directory.
        found = re.findall(r'File "(.+)", line (\d+)', report)
        places = [(str(Path(file).resolve()), line) for file, line in found]
        if _WRITE.search(report) or _is_in_place_write(error):
            cause = _READ_ONLY
        elif "scipy" in report:
            cause = "`np.linalg`, `np.dot` and `@` need scipy. Use vectors.norm, or np.sum(a * b)."
        elif places and places[0][0].endswith("entry.py"):
            cause = f"{NO_VALUES}." if term.stores_values else "It must return a number."
    cause = habit_behind(term.function, str(error)) or cause
    at = next((f" at {file}:{line}" for file, line in places if not file.endswith("entry.py")), "")
    return InputError(
        f"the term {term.name!r}, {term.location}, does not compile{at}.\n"
        f"  {cause}\n  Set FOOTFALL_DEBUG_TERMS=1 to run terms as plain Python."
    )


def _is_in_place_write(error: Exception) -> bool:
    """Whether numba's typing crashed on `a -= b` with a read-only `a`, which it calls `lhs`."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(not getattr(frame.f_locals.get("lhs"), "mutable", True) for frame, _ in frames)
