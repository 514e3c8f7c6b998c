"""Statistics from one sequential scan of rows that may be unsorted or have explicit zeros."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.counter_rng import hash_pair
from dgc.jit.decorators import jit_kernel


@jit_kernel
def scan_rows(rows: CsrRows, start: int) -> tuple[int, int, int, int]:
    """Return the counts of nonzeros, self-loops and unsorted or duplicate columns, and a hash.

    The hashes of all slabs sum to 0 modulo 2**64 if the matrix is symmetric, and otherwise only on
    a collision. This avoids a transpose, which is memory-bound.
    """
    dense, weighted = len(rows.indices) < rows.indptr[-1], len(rows.data) > 0
    weight_bits = rows.data.view(np.uint64)
    entry_count = loop_count = unsorted_count = 0
    asymmetry_hash = np.uint64(0)
    for i in range(len(rows.indptr) - 1):
        v, row_start, previous_column = start + i, rows.indptr[i], -1
        for p in range(row_start, rows.indptr[i + 1]):
            offset = np.uint64(p)
            if weighted and rows.data[offset] == 0:
                continue
            u = p - row_start if dense else rows.indices[offset]
            pair_key = min(u, v) << 32 | max(u, v)
            entry_hash = hash_pair(pair_key, weight_bits[offset] if weighted else np.uint64(0))
            asymmetry_hash += entry_hash * np.uint64(np.int64(u > v) - np.int64(u < v))
            entry_count += 1
            loop_count += u == v
            unsorted_count += u <= previous_column
            previous_column = u
    return entry_count, loop_count, unsorted_count, int(asymmetry_hash)
