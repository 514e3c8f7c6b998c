"""The prefetch distance of loops that gather by column index."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_inline

#: The maximum number of entries between the current entry and the prefetched one.
PREFETCH_DISTANCE = 48


@jit_inline
def get_prefetch_distance(rows: CsrRows, i: int) -> np.uint64:
    """Return the prefetch distance for row i, clamped to the bounds of `rows.indices`."""
    return np.uint64(min(PREFETCH_DISTANCE, len(rows.indices) - rows.indptr[i + 1]))
