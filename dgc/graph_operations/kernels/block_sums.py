"""Sums of entries over pairs of blocks."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.graph.kernels.prefetching import get_prefetch_distance
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import prefetch_element


@jit_inline
def _add_row(
    rows: CsrRows, i: int, labels: np.ndarray, use_data: bool, sign: float, sums: np.ndarray
) -> None:
    dense, weighted = len(rows.indices) < rows.indptr[-1], use_data and len(rows.data) > 0
    row_start, prefetch_distance = rows.indptr[i], get_prefetch_distance(rows, i)
    for p in range(row_start, rows.indptr[i + 1]):
        if dense:
            u = np.uint64(p - row_start)
        else:
            u = np.uint64(rows.indices[np.uint64(p)])
            prefetch_element(labels, rows.indices[np.uint64(p) + prefetch_distance])
        sums[np.uint64(labels[u])] += sign * rows.data[np.uint64(p)] if weighted else sign


@jit_kernel
def add_block_sums(
    rows: CsrRows, start: int, labels: np.ndarray, use_data: bool, sums: np.ndarray
) -> None:
    """Add each entry's value, or 1 unless `use_data`, to `sums` at the labels of its endpoints."""
    for i in range(len(rows.indptr) - 1):
        _add_row(rows, i, labels, use_data, 1.0, sums[labels[start + i]])


@jit_kernel
def shift_block_sums(
    rows: CsrRows,
    moved_rows: np.ndarray,
    source_blocks: np.ndarray,
    target_blocks: np.ndarray,
    labels: np.ndarray,
    use_data: bool,
    sums: np.ndarray,
) -> None:
    """Update `sums` for rows that changed block. The block of each column is given by `labels`."""
    for j, i in enumerate(moved_rows):
        _add_row(rows, i, labels, use_data, -1.0, sums[source_blocks[j]])
        _add_row(rows, i, labels, use_data, 1.0, sums[target_blocks[j]])
