"""The LLVM function that is being written."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from llvmlite import ir

FLOAT, INT32, INT64, POINTER = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.PointerType()
VOID = ir.VoidType()

_current: ContextVar[tuple[Any, int]] = ContextVar("traced_function")


def builder() -> Any:
    return _current.get()[0]


def width() -> int:
    return _current.get()[1]


def register(element: Any = FLOAT) -> Any:
    return ir.VectorType(element, width())


def broadcast(scalar: Any) -> Any:
    first = builder().insert_element(register(scalar.type)(None), scalar, INT32(0))
    return builder().shuffle_vector(first, first, register(INT32)(None))


def intrinsic(name: str, *arguments: Any) -> Any:
    """Call one of LLVM's elementwise functions, such as `sqrt`."""
    module, symbol = builder().module, f"llvm.{name}.v{width()}f32"
    if symbol not in module.globals:
        ir.Function(module, ir.FunctionType(register(), [register()] * len(arguments)), symbol)
    return builder().call(module.globals[symbol], arguments)


def trace(functions: Mapping[str, Callable[..., None]], lanes: int) -> str:
    """The IR of C functions, each from running a body on a pointer and then 64-bit integers."""
    module = ir.Module()
    for symbol, body in functions.items():
        integers = len(inspect.signature(body).parameters) - 1
        _define(module, symbol, [POINTER, *[INT64] * integers], body, lanes)
    return str(module)


def call_address(address: Any, *arguments: Any, result: Any = VOID) -> Any:
    """Call the C function that is at an address."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder().call(builder().inttoptr(address, kind.as_pointer()), arguments)


def copy_bytes(target: Any, source: Any, size: Any) -> None:
    copy = builder().module.declare_intrinsic("llvm.memcpy", [POINTER, POINTER, INT64])
    builder().call(copy, [target, source, size, ir.IntType(1)(0)])


def call(symbol: str, body: Callable[..., None], *arguments: Any) -> None:
    """Call a function, which is written by running `body` the first time."""
    module = builder().module
    if symbol not in module.globals:
        _define(module, symbol, [argument.type for argument in arguments], body, width())
        module.globals[symbol].attributes.add("noinline")
    builder().call(module.globals[symbol], arguments)


def _define(
    module: Any, symbol: str, parameters: list[Any], body: Callable[..., None], lanes: int
) -> None:
    function = ir.Function(module, ir.FunctionType(VOID, parameters), symbol)
    function.attributes.add("nounwind")
    token = _current.set((ir.IRBuilder(function.append_basic_block()), lanes))
    try:
        body(*function.args)
        builder().ret_void()
    finally:
        _current.reset(token)
