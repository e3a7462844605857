"""Cuts numba's report of a term that does not compile down to its cause and line."""

import dis
import re
from collections.abc import Sequence

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.errors import InputError, unknown_name


def explain(term: BoundTerm, error: Exception, fields: Sequence[str]) -> InputError:
    if isinstance(error, KeyError):  # numba's whole report of a field that a record lacks
        name, code = str(error.args[0]), term.function.__code__
        cause = f"{unknown_name('state', name, fields)} Declare new state with @state."
        uses = [step.positions for step in dis.get_instructions(code) if step.argval == name]
        places = [(code.co_filename, use.lineno) for use in uses if use]
    else:
        report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        report = re.sub(r"Record\(.*?;\d+;(True|False)\)", "the state", report)
        lines = [line.strip() for line in report.splitlines() if not line.startswith("Failed in")]
        cause = " ".join([line for line in lines if line][:2]).partition(" File ")[0]
        places = re.findall(r'File "(.+)", line (\d+)', report)
        if places and places[0][0].endswith("entry.py") and "setitem" in cause:
            cause = "It must return a number."
    at = next((f" at {file}:{line}" for file, line in places if not file.endswith("entry.py")), "")
    return InputError(
        f"the term {term.name!r}, {term.location}, does not compile{at}.\n"
        f"  {cause}\n  Set FOOTFALL_DEBUG_TERMS=1 to run terms as plain Python."
    )
