"""Arrays over raw memory, in compiled code. `numba.carray` takes far longer to compile."""

from typing import Any

import numba
from numba.core import cgutils
from numba.np.arrayobj import populate_array

types = numba.types


def _array_over(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    strides = [
        context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    ]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data(array.data.type), shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


def _columns(_context: Any, pointer: Any, width: Any) -> Any:
    kind = types.Array(pointer.dtype, 1, "C")

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _array_over(context, builder, kind, lambda _: arguments[0], [arguments[1]])

    return kind(pointer, width), emit


def _parameter(_context: Any, record: Any, name: Any, number: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None
    field = record.fields[name.literal_value]
    kind = types.Array(number.instance_type, field.type.shape[0] - 1, "C", readonly=True)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.int64)
        address, *shape = (
            builder.load(
                cgutils.get_record_member(builder, arguments[0], field.offset + 8 * index, word)
            )
            for index in range(kind.ndim + 1)
        )
        return _array_over(context, builder, kind, lambda to: builder.inttoptr(address, to), shape)

    return kind(record, name, number), emit


# columns(pointer, width) is a writable row.
columns = numba.extending.intrinsic(_columns)
# parameter(record, name, np.float32) is the read-only array whose address and shape that field has.
parameter = numba.extending.intrinsic(prefer_literal=True)(_parameter)
