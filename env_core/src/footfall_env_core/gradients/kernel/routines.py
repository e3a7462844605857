"""The routines with which a window runs terms, moves their results and keeps their tape."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from footfall_env_core.gradients.kernel.interpreter import interpret
from footfall_env_core.gradients.kernel.scripts import Failure, run_script
from footfall_env_core.lanes import Index, Mask, each, loop, vector, when, where
from footfall_env_core.lanes.calls import Call, PerEnv, PerGroup, Shared, routine
from footfall_env_core.lanes.records import Address, Cell, Constants, Integer, Weight, offset
from footfall_env_core.lanes.tracing import INT32, builder, call_address, copy_bytes, width


class Flag(IntEnum):
    """What became of an env at a step."""

    TERMINATED, ENDED, TELEPORTED, DIVERGED, BAD_OBSERVATION, BAD_FINAL_OBSERVATION = range(6)


class TermCall(Call):
    code, parameters, robot = Address(), Address(), Address()
    records, out = PerEnv(), PerEnv()
    number, failures = Integer(), Shared(Failure)  # A failure names the term by its number.


class Offset(Constants):
    size = Integer()


class Save(Call):
    source, offsets, tape = PerEnv(), Shared(Offset), PerGroup(Cell, by_step=True)


class Copy(Call):
    """The arguments of `copy`: two arrays with a row of bytes for each step and env."""

    source, target = PerEnv(by_step=True), PerEnv(by_step=True)


class Judgement(Call):
    terminated, diverged, teleport = PerEnv(), PerEnv(), PerEnv()
    steps, step_limits, flags = PerEnv(), PerEnv(), PerEnv(by_step=True)


class Seed(Call):
    adjoints = PerGroup(Cell)
    weights, reward_adjoints = Shared(Weight, by_step=True), PerEnv(by_step=True)


@routine(TermCall)
def call_term(call: TermCall) -> None:
    records, out = call.records, call.out
    with _each_chosen(call) as lane:
        robot, parameters = call.robot.to_pointer(), call.parameters.to_pointer()
        env, row = records.start_of(lane), out.start_of(lane)
        arguments = (env, robot, parameters, row, out.length.value)
        status = call_address(call.code.value, *arguments, result=INT32)
        with when(Mask(builder().icmp_signed("!=", status, INT32(0)))):
            call.failures[0].env = call.group * width() + lane
            call.failures[0].term = call.number


@routine(Save)
def save(call: Save) -> None:
    source, offsets, tape = call.source, call.offsets, call.tape
    with _each_chosen(call) as lane, loop(0, offsets.length) as slot:
        word = builder().load(offset(source.start_of(lane), offsets[slot].size), typ=INT32)
        builder().store(word, offset(tape[slot].pointer, lane * 4))


@routine(Copy)
def copy(call: Copy) -> None:
    source, target = call.source, call.target
    with _each_chosen(call) as lane:
        copy_bytes(target.start_of(lane), source.start_of(lane), target.length.value)


@routine(Judgement)
def judge(call: Judgement) -> None:
    terminated = call.terminated.read(0).differs(0.0)
    # A limit has 64 bits. No count of steps reaches one that needs over 31 of them.
    limit, overflow = map(call.step_limits.read_integer, (0, 1))
    timed_out = (call.steps.read_integer(0) >= limit) & (limit >= 0) & overflow.equals(0.0)
    ended = terminated | timed_out
    found = {
        Flag.TERMINATED: terminated,
        Flag.ENDED: ended,
        Flag.TELEPORTED: call.teleport.read_flag() & ~terminated,
        Flag.DIVERGED: call.diverged.read(0).differs(0.0),
    }
    call.flags.write(0, vector(*(where(found.get(f, Mask.full(False)), 1.0, 0.0) for f in Flag)))


@routine(Seed)
def seed_rewards(call: Seed) -> None:
    adjoint = call.reward_adjoints.read(0)
    with loop(0, call.weights.length) as reward:
        call.adjoints[reward].value = adjoint * call.weights[reward].value


@routine(Seed)
def clear(call: Seed) -> None:
    with each(call.adjoints) as cell:
        cell.value = where(call.chosen, 0.0, cell.value)


@contextmanager
def _each_chosen(call: Call) -> Iterator[Index]:
    with loop(0, width()) as lane, when(call.chosen.at(lane)):
        yield lane


_BODIES = (run_script, call_term, save, copy, judge, seed_rewards, clear, interpret)
FUNCTIONS = {body.__name__: body for body in _BODIES}
