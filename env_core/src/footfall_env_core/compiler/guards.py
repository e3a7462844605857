"""Makes numba refuse a term that writes what it may only read, and check `.flat` indices."""

from collections.abc import Callable, Collection
from typing import Any

import numba
import numpy as np
from numba.core import compiler_machinery, errors, ir
from numba.extending import lower_setattr_generic, models, overload, register_model
from numba.np.arrayobj import record_setattr

types = numba.types
_NestedArray: Any = types.NestedArray
_Record: Any = types.Record


class ReadOnlyField(_NestedArray):  # type: ignore[misc]
    mutable = False

    def __init__(self, dtype: Any, shape: tuple[int, ...]) -> None:
        super().__init__(dtype, shape)
        self.name = f"readonly nestedarray({dtype}, {shape})"


class GuardedRecord(_Record):  # type: ignore[misc]
    def __init__(self, dtype: np.dtype[Any], read_only: Collection[str]) -> None:
        plain, fields = numba.from_dtype(dtype), []
        for name, field in plain.fields.items():
            kind = field.type
            if name in read_only and isinstance(kind, types.NestedArray):
                kind = ReadOnlyField(kind.dtype, kind.shape)
            fields.append((name, {"type": kind, "offset": field.offset}))
        super().__init__(fields, plain.size, plain.aligned)
        self.read_only = frozenset(read_only)

    @property
    def key(self) -> Any:
        return super().key, self.read_only


def _assign(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> Any:
    if name in signature.args[0].read_only:
        raise errors.TypingError(f"Cannot modify readonly field {name!r}")
    return record_setattr(context, builder, signature, arguments, name)


register_model(ReadOnlyField)(models.NestedArrayModel)
register_model(GuardedRecord)(models.RecordModel)
lower_setattr_generic(GuardedRecord)(_assign)


def _flat(value: Any) -> Any:
    return value.flat


def _checked_flat(value: Any) -> Callable[[Any], Any]:
    """numba checks neither the bounds nor the mutability of `.flat`. It does those of a view."""
    if isinstance(value, types.Array) and (value.layout == "C" or not value.mutable):
        return lambda value: value.ravel()
    return lambda value: value.flat


overload(_flat, strict=False)(_checked_flat)


class CheckFlat(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "footfall_check_flat"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                read, place = statement.value, statement.loc
                if isinstance(read, ir.Expr) and read.op == "getattr" and read.attr == "flat":
                    function = block.scope.redefine("$flat", place)
                    load = ir.Assign(ir.Global("flat", _flat, place), function, place)
                    block.body.insert(block.body.index(statement), load)
                    statement.value = ir.Expr.call(function, [read.value], (), place)
        return True


compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)(CheckFlat)
