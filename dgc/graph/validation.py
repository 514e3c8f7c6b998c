"""Validation of a user's matrix, which kernels read without bounds checks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dgc.errors import InputError

#: Column indices are int32.
MAX_VERTICES = 2**31 - 1
#: The values per batch of a scan. A batch stays in the CPU cache between checks.
_BATCH_SIZE = 1 << 16


def check_shape(matrix: Any) -> None:
    """Raise `InputError` unless `matrix` is a non-empty two-dimensional array of real numbers."""
    if len(shape := matrix.shape) != 2:
        raise InputError(f"The matrix must have two dimensions, got the shape {shape}.")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"The matrix must contain real numbers, got the dtype {matrix.dtype}.")
    if 0 in shape:
        raise InputError(f"The matrix is empty: its shape is {shape}.")
    if (shape[0] if shape[0] == shape[1] else sum(shape)) > MAX_VERTICES:
        raise InputError(f"A graph has at most {MAX_VERTICES:,} vertices, got the shape {shape}.")


def check_sparse_matrix(matrix: Any) -> None:
    """Raise `InputError` if a SciPy matrix has invalid index arrays, which would crash SciPy."""
    check_shape(matrix)
    if matrix.format == "coo":
        for indices, size in zip(matrix.coords, matrix.shape, strict=True):
            _check_indices(indices, size, len(matrix.data))
    elif matrix.format in ("csr", "csc", "bsr"):
        shape = np.array(matrix.shape) // getattr(matrix, "blocksize", 1)
        row_count, column_count = shape[::-1] if matrix.format == "csc" else shape
        check_indptr(indptr := matrix.indptr, row_count)
        _check_indices(matrix.indices[: indptr[-1]], column_count, indptr[-1])
        if len(matrix.data) < indptr[-1]:
            raise InputError(
                "The sparse matrix is corrupt: it has fewer values than indices "
                f"({len(matrix.data):,} < {indptr[-1]:,})."
            )


def check_indptr(indptr: np.ndarray, row_count: int) -> None:
    if len(indptr) != row_count + 1 or indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise InputError(
            f"The sparse matrix is corrupt: indptr must have {row_count + 1:,} non-decreasing "
            "offsets that start at 0."
        )


def _check_indices(indices: np.ndarray, axis_length: int, expected_count: int) -> None:
    if len(indices) != expected_count or indices.dtype.kind not in "iu":
        raise InputError(
            f"The sparse matrix is corrupt: expected {expected_count:,} integer indices, "
            f"got {len(indices):,} of dtype {indices.dtype}."
        )
    # A negative index is large when viewed as unsigned, so one pass checks both bounds.
    unsigned_indices = indices.view(indices.dtype.str.replace("i", "u"))
    if expected_count and unsigned_indices.max() >= axis_length:
        index = indices[unsigned_indices.argmax()]
        raise InputError(
            f"The sparse matrix has the index {index}, outside 0 to {axis_length - 1}."
        )


def is_weighted(
    values: np.ndarray, locate_entry: Callable[[int], tuple[int, int]], zero_is_absent: bool = False
) -> bool:
    """Return whether any value is not 1. Raise `InputError` for a NaN or infinite value."""
    weighted = False
    for start in range(0, len(values), _BATCH_SIZE):
        batch = values[start : start + _BATCH_SIZE]
        if not weighted:
            weighted = not ((batch == 1) | (batch == 0) if zero_is_absent else batch == 1).all()
        if weighted and not (is_finite := np.isfinite(batch)).all():
            index = int(is_finite.argmin())
            row, column = locate_entry(start + index)
            hint = " If NaN means unobserved, pass --missing." if np.isnan(batch[index]) else ""
            raise InputError(
                f"The matrix has {batch[index]} in row {row}, column {column} (counting from 0). "
                f"Weights must be finite.{hint}"
            )
    return weighted


def is_nearly_equal(first: np.ndarray, second: np.ndarray, dtype: np.dtype) -> bool:
    """Return whether two arrays are equal up to the rounding error of arithmetic in `dtype`."""
    if dtype.kind != "f" or not first.size:
        return np.array_equal(first, second)
    epsilon = max(float(np.finfo(dtype).eps), 2.0**-52)
    # Cancellation errors are small relative to the largest entry, not to the affected entry.
    absolute_tolerance = 4 * epsilon * float(np.abs(first).max()) if epsilon < 1e-6 else 0.0
    return bool(np.allclose(first, second, rtol=epsilon ** (2 / 3), atol=absolute_tolerance))
