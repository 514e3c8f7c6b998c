"""Intrinsics for kernels that process a byte array eight bytes at a time."""

from typing import Any

from numba import extending, types

from dgc.jit.numba_internals import emit_bounds_check, unpack_array

# Typed as Any, because callers omit an intrinsic's first parameter, the typing context.
_intrinsic: Any = extending.intrinsic


@_intrinsic
def load_uint64(_: Any, data: Any, offset: Any) -> Any:
    """Return `data[offset:offset + 8]` as a native-endian uint64, at any alignment."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, size = unpack_array(context, builder, data, arguments[0])
        emit_bounds_check(context, builder, arguments[1], 8, size)
        pointer_type = context.get_value_type(types.uint64).as_pointer()
        address = builder.bitcast(builder.gep(base, [arguments[1]]), pointer_type)
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), generate_code
