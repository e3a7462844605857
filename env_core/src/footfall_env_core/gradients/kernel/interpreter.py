"""Runs a term's pullback: a list of operations, each on a whole group of envs."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir

from footfall_env_core.gradients.kernel.box_tops import box_top
from footfall_env_core.lanes import Index, Lanes, constant, each, exp, floor, sqrt, where
from footfall_env_core.lanes.calls import Call, PerGroup, PerThread, Shared, routine
from footfall_env_core.lanes.flow import switch
from footfall_env_core.lanes.records import Cell, Constants, Integer, offset
from footfall_env_core.lanes.tracing import FLOAT, INT32, INT64, broadcast, builder, register, width


class Operation(Constants):
    """One instruction. `result` is a register, and its code says what the other four are."""

    code, result = Integer(), Integer()
    first, second, third, fourth = Integer(), Integer(), Integer(), Integer()


class Program(Call):
    operations, registers = Shared(Operation), PerThread(Cell)
    tape, adjoints = PerGroup(Cell, by_step=True), PerGroup(Cell)


Action = Callable[[Program, Operation], Lanes]


@routine(Program)
def interpret(program: Program) -> None:
    registers = program.registers
    with each(program.operations) as operation:
        for action in switch(operation.code, OPERATIONS.values()):
            registers[operation.result].value = action(program, operation)


def _on_registers(function: Callable[..., Lanes], count: int) -> Action:
    def action(program: Program, operation: Operation) -> Lanes:
        places = (operation.first, operation.second, operation.third)[:count]
        return function(*(program.registers[place].value for place in places))

    return action


def _bits(number: Lanes) -> Any:
    return builder().bitcast(number.value, register(INT32))


def _from_bits(bits: Any) -> Lanes:
    return Lanes(builder().bitcast(bits, register()))


def _on_words(instruction: str) -> Action:
    return _on_registers(
        lambda a, b: _from_bits(getattr(builder(), instruction)(_bits(a), _bits(b))), 2
    )


def _in_each_lane(function: Callable[[list[Any]], Any], *registers: Any) -> Lanes:
    result = register()(None)
    for lane in map(INT32, range(width())):
        number = function([builder().extract_element(each, lane) for each in registers])
        result = builder().insert_element(result, number, lane)
    return Lanes(result)


def _from_c_library(name: str, count: int) -> Action:
    def call(*numbers: Lanes) -> Lanes:
        function = ir.Function(builder().module, ir.FunctionType(FLOAT, [FLOAT] * count), name)
        return _in_each_lane(partial(builder().call, function), *(n.value for n in numbers))

    return _on_registers(call, count)


def _from_double(low: Lanes, high: Lanes) -> Lanes:
    write = builder()
    below, above = (write.zext(_bits(word), register(INT64)) for word in (low, high))
    whole = write.or_(below, write.shl(above, register(INT64)([32] * width())))
    return Lanes(write.fptrunc(write.bitcast(whole, register(ir.DoubleType())), register()))


def _whole(number: Lanes | float) -> Any:
    return builder().fptosi(constant(number).value, register(INT32))


def _pointer(low: Index, high: Index) -> Any:
    return (high * 2**32 + Index(builder().and_(low.value, INT64(2**32 - 1)))).to_pointer()


def _gather(start: Any, byte_offsets: Any) -> Lanes:
    def load(operands: list[Any]) -> Any:
        return builder().load(offset(start, Index(builder().zext(operands[0], INT64))), typ=FLOAT)

    return _in_each_lane(load, byte_offsets)


def _look_up(program: Program, operation: Operation) -> Lanes:
    table = _pointer(operation.second, operation.third)
    return _gather(table, _bits(program.registers[operation.first].value))


def _box_top(program: Program, operation: Operation) -> Lanes:
    table, registers = _pointer(operation.third, operation.fourth), program.registers

    def read(start: Lanes | float, stride: Lanes | float, place: Index | int) -> Lanes:
        return _gather(offset(table, place * 4), builder().mul(_whole(start), _whole(stride * 4)))

    return box_top(read, registers[operation.first].value, registers[operation.second].value)


def _take(program: Program, operation: Operation) -> Lanes:
    cell = program.adjoints[operation.first]
    taken, cell.value = cell.value, 0.0
    return taken


def _give(program: Program, operation: Operation) -> Lanes:
    program.adjoints[operation.second].value += program.registers[operation.first].value
    return constant(0.0)


_UNARY: dict[str, Callable[[Lanes], Lanes]] = {
    "negative": operator.neg,
    "absolute": abs,
    "sqrt": sqrt,
    "floor": lambda a: where(abs(a) < 2.0**22, floor(a), a),
    "exp": exp,
    "to_word": lambda a: _from_bits(_whole(a)),
    "from_word": lambda a: Lanes(builder().uitofp(_bits(a), register())),
    "from_signed": lambda a: Lanes(builder().sitofp(_bits(a), register())),
}
_BINARY: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "times": lambda adjoint, slope: where(adjoint.equals(0.0), 0.0, adjoint * slope),
    "less": lambda a, b: where(a < b, 1.0, 0.0),
    "less_equal": lambda a, b: where(a <= b, 1.0, 0.0),
    "equal": lambda a, b: where(a.equals(b), 1.0, 0.0),
    "from_double": _from_double,
}
_WORD_INSTRUCTIONS = {
    "add": "add",
    "multiply": "mul",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "left_shift": "shl",
    "right_shift": "lshr",
}
# An operation's code is its place here.
OPERATIONS: dict[str, Action] = {
    "constant": lambda _, own: _from_bits(broadcast(builder().trunc(own.first.value, INT32))),
    "saved": lambda program, operation: program.tape[operation.first].value,
    "take": _take,
    "give": _give,
    "look_up": _look_up,
    "box_top": _box_top,
    "select": _on_registers(lambda truth, a, b: where(truth.equals(0.0), b, a), 3),
    **{name: _on_registers(function, 1) for name, function in _UNARY.items()},
    **{name: _on_registers(function, 2) for name, function in _BINARY.items()},
    **{f"word_{name}": _on_words(code) for name, code in _WORD_INSTRUCTIONS.items()},
    **{name: _from_c_library(f"{name}f", 1) for name in ("log", "sin", "cos", "tan", "tanh")},
    "arcsin": _from_c_library("asinf", 1),
    "arccos": _from_c_library("acosf", 1),
    "arctan2": _from_c_library("atan2f", 2),
    "power": _from_c_library("powf", 2),
}
