"""Runs a script: lists of routines, each list over a range of steps.

A thread takes a group of envs through the whole script, and then takes the next group that no other
has. So threads never wait for each other, and one that loses its core holds up only its own group.
"""

from typing import Any

from footfall_env_core.lanes import Index, Mask, Variable, each, loop, repeat, when
from footfall_env_core.lanes.calls import Call, PerEnv, Shared
from footfall_env_core.lanes.records import Address, Constants, Integer, Record, Span
from footfall_env_core.lanes.tables import fetch_and_increment
from footfall_env_core.lanes.tracing import call_address, width


class Line(Constants):
    """A routine, for the envs whose flag is not zero or, without flags, for all."""

    code, arguments, has_flags = Address(), Address(), Integer()
    flags = PerEnv(by_step=True)


class Part(Constants):
    lines = Span()
    first_step, steps, direction = Integer(), Integer(), Integer()


class Failure(Record):
    """A term that has raised an exception, and the env. The term is -1 until one has."""

    term, env = Integer(), Integer()


class Script(Call):
    lines, parts, failures = Shared(Line), Shared(Part), Shared(Failure)
    next_group, groups = Integer(), Integer()
    first_step = Integer()  # added to those of the parts


def run_script(pointer: Any, thread: Any) -> None:
    script = Script(pointer, Index(0), Index(thread), Index(0), Index(0))
    with repeat() as only_while:
        script.group = fetch_and_increment(script, "next_group")
        only_while(script.group < script.groups)
        with each(script.parts) as part, loop(0, part.steps) as count:
            script.step = script.first_step + part.first_step + part.direction * count
            with each(script.lines, part.lines) as line, when(script.failures[0].term < 0):
                _run_line(script, line)


def _run_line(script: Script, line: Any) -> None:
    line.group, line.step, line.envs = script.group, script.step, script.envs
    chosen = Variable(Mask.below(script.envs - script.group * width()))
    with when(line.has_flags > 0):
        chosen.value &= line.flags.read(0).differs(0.0)
    with when(chosen.value.any()):
        place = (script.group, script.thread, script.step, chosen.value.to_bits())
        call_address(line.code.value, line.arguments.to_pointer(), *(each.value for each in place))
