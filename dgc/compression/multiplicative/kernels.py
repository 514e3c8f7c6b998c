"""Multiply sparse rows by a tall matrix that is read one row shard at a time."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_kernel


@jit_kernel
def add_tile_product(
    rows: CsrRows, cursors: np.ndarray, start: int, shard: np.ndarray, out: np.ndarray
) -> None:
    """Add `rows[:, start : start + len(shard)] @ shard` to `out`, and advance `cursors`."""
    weighted, stop = len(rows.data) > 0, start + len(shard)
    for i in range(len(out)):
        cursor, row_end, out_row = cursors[i], rows.indptr[i + 1], out[i]
        while cursor < row_end and rows.indices[np.uint64(cursor)] < stop:
            shard_row = shard[np.uint64(rows.indices[np.uint64(cursor)] - start)]
            value = rows.data[np.uint64(cursor)] if weighted else 1.0
            for r in range(len(out_row)):
                out_row[r] += value * shard_row[r]
            cursor += 1
        cursors[i] = cursor
