"""Intrinsics for vectors of 16 float32 values, prefetching and branch-free loads.

LLVM lowers the vectors to the processor's SIMD instructions. Its auto-vectorizer would keep the
accumulators of a gather loop in memory, not in registers. Offsets are flat element indices into a
contiguous array of any shape, and are checked only with `NUMBA_BOUNDSCHECK`.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from dgc.jit.numba_internals import emit_bounds_check, emit_call, unpack_array

SIMD_WIDTH = 16

# Typed as Any, because callers omit an intrinsic's first parameter (the typing context).
intrinsic: Any = extending.intrinsic

_F32, _I32, _I8 = ir.FloatType(), ir.IntType(32), ir.IntType(8)
_F32X16, _I32X16, _I8X16 = (ir.VectorType(element, SIMD_WIDTH) for element in (_F32, _I32, _I8))


class _Float32x16(types.Type):
    pass


_VECTOR = _Float32x16("Float32x16")


@extending.register_model(_Float32x16)
class _Float32x16Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _F32X16)


def _emit_address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, length: int = SIMD_WIDTH
) -> Any:
    """Return the address of `length` elements at `offset`. A `length` of 0 is never checked."""
    data, size = unpack_array(context, builder, array_type, array)
    if length:
        emit_bounds_check(context, builder, offset, length, size)
    return builder.gep(data, [offset])


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_broadcast(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(_F32X16(None), value, _I32(0))
    return builder.shuffle_vector(vector, vector, _I32X16(None))


@intrinsic
def broadcast_scalar(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    signature = _VECTOR(types.float32)
    return signature, lambda context, builder, sig, args: _emit_broadcast(builder, *args)


@intrinsic
def load_vector(_: Any, array: Any, offset: Any) -> Any:
    """Return the 16 elements at `offset` of a float32 or int8 array."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = _emit_address(context, builder, array, *args)
        stored_type = _I8X16 if array.dtype == types.int8 else _F32X16
        vector = builder.load(builder.bitcast(address, stored_type.as_pointer()), align=1)
        return builder.sitofp(vector, _F32X16) if stored_type is _I8X16 else vector

    return _VECTOR(array, types.intp), emit_code


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` to a float32 array, or round it into an int8 array without saturation."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> None:
        address, values = _emit_address(context, builder, array, *args[:2]), args[2]
        if array.dtype == types.int8:
            rounded = emit_call(builder, "llvm.rint.v16f32", _F32X16, values)
            values = builder.trunc(builder.fptosi(rounded, _I32X16), _I8X16)
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)

    return types.void(array, types.intp, _VECTOR), emit_code


def _make_elementwise(emit_operation: Callable[..., Any]) -> Any:
    @intrinsic
    def apply_elementwise(_: Any, a: Any, b: Any) -> Any:
        signature = _VECTOR(_VECTOR, _VECTOR)
        return signature, lambda context, builder, sig, args: emit_operation(builder, *args)

    return apply_elementwise


def _make_horizontal_reduction(emit_operation: Callable[..., Any]) -> Any:
    """Return a butterfly reduction. Its fixed order gives the same rounding on every processor."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector = args[0]
        for stride in (8, 4, 2, 1):
            lanes = _I32X16([lane ^ stride for lane in range(SIMD_WIDTH)])
            vector = emit_operation(builder, vector, builder.shuffle_vector(vector, vector, lanes))
        return builder.extract_element(vector, _I32(0))

    @intrinsic
    def reduce_lanes(_: Any, vector: Any) -> Any:
        return types.float32(_VECTOR), emit_code

    return reduce_lanes


compute_maximum = _make_elementwise(_emit_maximum)
reduce_max = _make_horizontal_reduction(_emit_maximum)
reduce_sum = _make_horizontal_reduction(ir.IRBuilder.fadd)


def _overload_operator(python_operator: Any, emit_operation: Callable[..., Any]) -> None:
    apply_elementwise = _make_elementwise(emit_operation)

    @extending.overload(python_operator, jit_options={"forceinline": True})
    def select_implementation(a, b):  # type: ignore[no-untyped-def]  # Must match the lambda.
        return (lambda a, b: apply_elementwise(a, b)) if a == b == _VECTOR else None


_overload_operator(operator.add, ir.IRBuilder.fadd)
_overload_operator(operator.sub, ir.IRBuilder.fsub)
_overload_operator(operator.mul, ir.IRBuilder.fmul)


@intrinsic
def select_greater(_: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return `np.where(a > b, if_true, if_false)` for vectors."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return _VECTOR(*[_VECTOR] * 4), emit_code


@intrinsic
def extract_lane(_: Any, vector: Any, lane: Any) -> Any:
    signature = types.float32(_VECTOR, types.intp)
    return signature, lambda context, builder, sig, args: builder.extract_element(*args)


@intrinsic
def find_lane(_: Any, vector: Any, value: Any) -> Any:
    """Return the index of the first lane that equals `value`, or 16 if there is none."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        is_equal = builder.fcmp_ordered("==", args[0], _emit_broadcast(builder, args[1]))
        lane = builder.cttz(builder.bitcast(is_equal, ir.IntType(SIMD_WIDTH)), ir.IntType(1)(0))
        return builder.zext(lane, ir.IntType(64))

    return types.int64(_VECTOR, types.float32), emit_code


def pack_matrices(matrices: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """Return 16 x 16 matrices quantized to int16 with pairs of rows interleaved, and the scale."""
    scale = np.float32(np.abs(matrices).max() / (2**15 - 1) + 1e-30)
    row_pairs = np.rint(matrices / scale).reshape(-1, 2, SIMD_WIDTH)
    packed = allocate_aligned_zeros(len(row_pairs), SIMD_WIDTH).view(np.int16)
    packed[:, ::2], packed[:, 1::2] = row_pairs[:, 0], row_pairs[:, 1]
    return packed, scale


@intrinsic
def multiply_packed_row(
    _: Any, rows: Any, row_offset: Any, matrices: Any, matrix_offset: Any
) -> Any:
    """Return the product of an int8 row and a matrix from `pack_matrices`, in units of its scale.

    A pairwise int16 multiply-add is one instruction, and three times as fast as float32.
    """
    i16x32, i32x32 = (ir.VectorType(ir.IntType(bits), 2 * SIMD_WIDTH) for bits in (16, 32))
    even_and_odd_lanes = [_I32X16(list(range(start, 2 * SIMD_WIDTH, 2))) for start in (0, 1)]

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        row_address = _emit_address(context, builder, rows, *args[:2])
        row = builder.load(builder.bitcast(row_address, _I8X16.as_pointer()), align=1)
        row = builder.sext(row, ir.VectorType(i16x32.element, SIMD_WIDTH))
        row = builder.bitcast(row, ir.VectorType(_I32, SIMD_WIDTH // 2))
        matrix_address = _emit_address(context, builder, matrices, args[2], args[3], SIMD_WIDTH**2)
        matrix_address = builder.bitcast(matrix_address, i16x32.as_pointer())
        sums = _I32X16(None)
        for j in range(SIMD_WIDTH // 2):
            pair = builder.shuffle_vector(row, row, _I32X16([j] * SIMD_WIDTH))
            pair = builder.sext(builder.bitcast(pair, i16x32), i32x32)
            matrix_rows = builder.load(builder.gep(matrix_address, [_I32(j)]), align=1)
            terms = builder.mul(pair, builder.sext(matrix_rows, i32x32))
            halves = (builder.shuffle_vector(terms, terms, lanes) for lanes in even_and_odd_lanes)
            sums = builder.add(sums, builder.add(*halves))
        return builder.sitofp(sums, _F32X16)

    return _VECTOR(rows, types.intp, matrices, types.intp), emit_code


def allocate_aligned_zeros(*shape: int) -> np.ndarray:
    """Return float32 zeros aligned to a cache line. A load across two lines takes twice as long."""
    # A new page from `np.zeros` would fault twice: on a kernel's read and then on its write.
    buffer = np.full(prod(shape) + SIMD_WIDTH, 0, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: prod(shape)].reshape(shape)


@intrinsic
def prefetch_element(_: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line of an array element for reading."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> None:
        address = _emit_address(context, builder, array, args[0], args[1], 0)
        address = builder.bitcast(address, _I8.as_pointer())
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), emit_code


@intrinsic
def load_overlaid(_: Any, base: Any, overlay: Any, start: Any, index: Any) -> Any:
    """Return `base[index]` as if `overlay` were written into it at `start`, without a branch."""

    def emit_code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        overlay_index = builder.sub(args[3], args[2])
        overlay_data, overlay_size = unpack_array(context, builder, overlay, args[1])
        overlay_address = builder.gep(overlay_data, [overlay_index])
        base_address = _emit_address(context, builder, base, args[0], args[3], 1)
        is_in_overlay = builder.icmp_unsigned("<", overlay_index, overlay_size)
        return builder.load(builder.select(is_in_overlay, overlay_address, base_address))

    return base.dtype(base, overlay, types.intp, types.intp), emit_code
