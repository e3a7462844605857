"""Runs a function on symbolic numbers, and follows both sides of each branch on them.

The interpreter reads numba's form of the bytecode. So it sees what the compiled term runs, in any
Python, and needs no source file. Paths wait where they will meet again, and merge there.
"""

import inspect
import itertools
from collections import Counter
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba.core import compiler, ir

from footfall_env_core.compiler.sources import as_helper
from footfall_env_core.gradients.kernel.box_tops import pack_boxes
from footfall_env_core.gradients.tracing import arrays, library
from footfall_env_core.gradients.tracing.graph import Node, UntraceableError, apply, convert
from footfall_env_core.gradients.tracing.memory import Record
from footfall_env_core.state import Ground
from footfall_env_core.terms.terrain import box_top

# The conditions that lead somewhere, each with the side that was taken.
Path = tuple[tuple[Node, bool], ...]

_MOST_OPEN_ROUNDS = 64  # of a `while` loop that some envs may have left


class _State(NamedTuple):
    path: Path
    variables: dict[str, Any]


class _Code:
    """A function's blocks, by their offsets in the bytecode."""

    def __init__(self, function: FunctionType) -> None:
        parsed = compiler.run_frontend(function)
        self.blocks, self.live = parsed.blocks, parsed.variable_lifetime.livemap
        self.signature = inspect.signature(function)
        self.loop_ends = {
            target: label
            for label, block in sorted(self.blocks.items())
            for target in block.terminator.get_targets()
            if target <= label
        }

    def is_while_loop(self, label: int) -> bool:
        return not any(self.blocks[label].find_exprs("iternext"))


class Interpreter:
    def __init__(self) -> None:
        self._code_of = cache(_Code)
        self._path: Path = ()
        self._box_table: arrays.Table | None = None  # An interpreter serves one env, on one ground.

    def call(self, function: FunctionType, *arguments: Any, **keywords: Any) -> Any:
        code, entry = self._code_of(function), self._path
        bound = code.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        try:
            returned = self._run_blocks(code, list(bound.arguments.values()))
        finally:
            self._path = entry
        result = returned.pop()[1] if returned else None
        for path, value in reversed(returned):
            result = arrays.choose(_condition(path[len(entry) :]), value, result)
        return result

    def _run_blocks(self, code: _Code, arguments: list[Any]) -> list[tuple[Path, Any]]:
        """Run a function's body, and give each path that ends in a `return`, with its value."""
        # The earliest in the code runs first. A loop's next round comes after all of this one.
        entry, first = self._path, min(code.blocks)
        waiting: dict[tuple[float, int], _State] = {(first, first): _State(entry, {})}
        returned: list[tuple[Path, Any]] = []
        rounds: Counter[int] = Counter()
        while waiting:
            turn, label = min(waiting)
            path, variables = waiting.pop((turn, label))
            self._path = path if waiting or returned else entry
            *statements, last = code.blocks[label].body
            try:
                statement = last
                if turn == label:
                    rounds[label] = 0
                elif (waiting or returned) and code.is_while_loop(label):
                    rounds[label] += 1
                    if rounds[label] > _MOST_OPEN_ROUNDS:
                        raise UntraceableError("has a loop whose length depends on the state")
                for statement in statements:
                    self._run(statement, variables, arguments)
            except Exception as error:  # Whatever a library makes of symbolic numbers.
                raise _located(error, statement.loc) from None
            if isinstance(last, ir.Return):
                returned.append((self._path, variables[last.value.name]))
            for target, path in self._successors(last, variables):
                live = {name: variables[name] for name in code.live[target] if name in variables}
                key = (code.loop_ends[target] + 0.5 if target <= label else target, target)
                state = _State(path, live)
                waiting[key] = _merged(waiting[key], state) if key in waiting else state
        return returned

    def _successors(self, last: Any, variables: dict[str, Any]) -> list[tuple[int, Path]]:
        if not isinstance(last, ir.Branch):  # After a `raise` there are none.
            return [(target, self._path) for target in last.get_targets()]
        condition = convert(variables[last.cond.name], bool)
        if not isinstance(condition, Node):
            return [(last.truebr if condition else last.falsebr, self._path)]
        sides = ((last.truebr, True), (last.falsebr, False))
        return [(target, (*self._path, (condition, side))) for target, side in sides]

    def _run(self, statement: Any, variables: dict[str, Any], arguments: list[Any]) -> None:
        def get(variable: Any) -> Any:
            if isinstance(value := variables[variable.name], UntraceableError):
                raise value
            return value

        match statement:
            case ir.Assign(value=ir.Expr() as expression):
                variables[statement.target.name] = self._evaluate(expression, get)
            case ir.Assign(value=ir.Var() as source):
                variables[statement.target.name] = get(source)
            case ir.Assign(value=ir.Arg() as argument):
                variables[statement.target.name] = arguments[argument.index]
            case ir.Assign(value=ir.Const() | ir.Global() | ir.FreeVar() as constant):
                variables[statement.target.name] = constant.value
            case ir.SetItem():
                self._write(get(statement.target), get(statement.index), get(statement.value))
            case ir.SetAttr():
                self._write(get(statement.target), statement.attr, get(statement.value))
            case _:
                raise UntraceableError("has a kind of statement that cannot be followed")

    def _write(self, target: Any, index: Any, value: Any) -> None:
        if isinstance(target, Record):
            target, index = target.field(index).reshape(-1), slice(None)
            value = value.ravel() if isinstance(value, np.ndarray) else value
        arrays.write(target, index, value, _condition(self._path))

    def _evaluate(self, expression: Any, get: Any) -> Any:
        match expression.op:
            case "binop":
                return library.operate(expression.fn, get(expression.lhs), get(expression.rhs))
            case "inplace_binop":
                left = get(expression.lhs)
                result = library.operate(expression.immutable_fn, left, get(expression.rhs))
                if not isinstance(left, np.ndarray):
                    return result
                self._write(left, slice(None), result)
                return left
            case "unary":
                return library.operate(expression.fn, get(expression.value))
            case "getattr":
                return library.attribute(get(expression.value), expression.attr)
            case "getitem":
                return arrays.read(get(expression.value), get(expression.index))
            case "static_getitem":
                return arrays.read(get(expression.value), expression.index)
            case "call":
                arguments = [*map(get, expression.args)]
                arguments += get(expression.vararg) if expression.vararg else ()
                keywords = {name: get(value) for name, value in expression.kws}
                return self._call_any(get(expression.func), arguments, keywords)
            case "build_tuple":
                return tuple(map(get, expression.items))
            case "build_list":
                return list(map(get, expression.items))
            case "exhaust_iter":
                return tuple(get(expression.value))
            case "getiter":
                return iter(get(expression.value))
            case "iternext":
                following = list(itertools.islice(get(expression.value), 1))
                return (following[0], True) if following else (None, False)
            case "pair_first" | "pair_second":
                return get(expression.value)[expression.op == "pair_second"]
            case "cast":
                return get(expression.value)
            case "null" | "undef":
                return None
            case "make_function":
                raise UntraceableError(
                    "has a comprehension or a function within it. Use a loop, or a helper"
                )
        raise UntraceableError(f"has a kind of expression that cannot be followed: {expression.op}")

    def _call_any(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if function is box_top:
            return self._box_top(*arguments, **keywords)
        if helper := as_helper(function):
            return self.call(helper, *arguments, **keywords)
        owner = getattr(function, "__self__", None)
        if isinstance(owner, np.ndarray) and function.__name__ == "fill":
            return self._write(owner, slice(None), *arguments)
        return library.call(function, arguments, keywords, is_sure=not self._path)

    def _box_top(self, ground: Ground, x: Any, y: Any) -> Any:
        if not (nodes := [each for each in (x, y) if isinstance(each, Node)]):
            return box_top(ground, x, y)
        self._box_table = self._box_table or arrays.Table(pack_boxes(ground))
        return nodes[0].graph.make("box_top", float, x, y, detail=(self._box_table, 0))


def _condition(path: Path) -> Any:
    holds = True
    for condition, side in path:
        holds = apply("logical_and", holds, condition if side else apply("logical_not", condition))
    return holds


def _merged(first: _State, second: _State) -> _State:
    """Merge two paths that meet, choosing each variable by the path that an env took."""
    shared = 0
    for (ours, our_side), (theirs, their_side) in zip(first.path, second.path, strict=False):
        if ours is not theirs or our_side != their_side:
            break
        shared += 1
    ours, path = _condition(first.path[shared:]), first.path[:shared]
    are_two_sides = len(first.path) == len(second.path) == shared + 1
    if not (are_two_sides and first.path[-1][0] is second.path[-1][0]):
        path += ((apply("logical_or", ours, _condition(second.path[shared:])), True),)
    variables = first.variables | second.variables
    for name in first.variables.keys() & second.variables.keys():
        try:
            variables[name] = arrays.choose(ours, first.variables[name], second.variables[name])
        except UntraceableError as error:  # It matters only if the variable is read again.
            variables[name] = error
    return _State(path, variables)


def _located(error: Exception, place: Any) -> UntraceableError:
    if not isinstance(error, UntraceableError):
        error = UntraceableError(f"cannot be followed ({type(error).__name__}: {error})")
    error.place = error.place or f"{place.filename}:{place.line}"
    return error
