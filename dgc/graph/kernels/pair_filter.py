"""Filter the entries of sparse rows by a mask."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_kernel


@jit_kernel
def filter_rows(rows: CsrRows, mask_rows: CsrRows, keep_masked: bool, out: CsrRows) -> None:
    """Copy the masked or the unmasked entries of `rows` to `out`, which has the same capacity."""
    weighted, entry_count = len(out.data) > 0, 0
    for i in range(len(rows.indptr) - 1):
        q, mask_stop = mask_rows.indptr[i], mask_rows.indptr[i + 1]
        for p in range(rows.indptr[i], rows.indptr[i + 1]):
            u = rows.indices[np.uint64(p)]
            while q < mask_stop and mask_rows.indices[np.uint64(q)] < u:
                q += 1
            out.indices[np.uint64(entry_count)] = u
            if weighted:
                out.data[np.uint64(entry_count)] = rows.data[np.uint64(p)]
            entry_count += (q < mask_stop and mask_rows.indices[np.uint64(q)] == u) == keep_masked
        out.indptr[i + 1] = entry_count
