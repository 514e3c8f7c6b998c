"""A vectorized float64 sum whose order, and therefore rounding, is the same on every CPU."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from dgc.jit.numba_internals import emit_bounds_check, emit_element_address, emit_loop
from dgc.jit.simd import intrinsic

LANE_COUNT = 4
_F64X4, _I32 = ir.VectorType(ir.DoubleType(), LANE_COUNT), ir.IntType(32)


@intrinsic
def sum_square_quotients(_: Any, values: Any, divisors: Any, group_count: Any) -> Any:
    """Return the sum of `values**2 / maximum(divisors, 1)` over `group_count` groups of 4."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def load_group(array_type: Any, array: Any, start: Any) -> Any:
            fields = context.make_array(array_type)(context, builder, array)
            emit_bounds_check(context, builder, start, LANE_COUNT, fields.nitems)
            vector = _F64X4(None)
            for lane in range(LANE_COUNT):
                index = builder.add(start, start.type(lane))
                address = emit_element_address(context, builder, array_type, fields, [index])
                if array_type.layout == "C":
                    return builder.load(builder.bitcast(address, _F64X4.as_pointer()), align=8)
                vector = builder.insert_element(vector, builder.load(address), _I32(lane))
            return vector

        with builder.goto_entry_block():
            totals, ones = builder.alloca(_F64X4), _F64X4([1.0] * LANE_COUNT)
        builder.store(_F64X4(None), totals)
        with emit_loop(builder, args[2]) as loop:
            start = builder.mul(loop.index, loop.index.type(LANE_COUNT))
            x, y = load_group(values, args[0], start), load_group(divisors, args[1], start)
            y = builder.select(builder.fcmp_ordered(">", y, ones), y, ones)
            terms = builder.fdiv(builder.fmul(x, x), y)
            builder.store(builder.fadd(builder.load(totals), terms), totals)
        lanes = (builder.extract_element(builder.load(totals), _I32(i)) for i in range(LANE_COUNT))
        return reduce(builder.fadd, lanes)

    return types.float64(values, divisors, types.intp), emit_code
