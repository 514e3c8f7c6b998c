"""Accumulate the per-block statistics of a slab's vertices."""

import numpy as np

from dgc.blockmodel.kernels.state import BlockStatistics, ModelSlab
from dgc.jit.decorators import jit_kernel


@jit_kernel
def add_vertices(
    slab: ModelSlab, rows: np.ndarray, labels: np.ndarray, out: BlockStatistics
) -> None:
    """Add the vertices at the slab's row indices `rows` to all fields of `out` except `sums`."""
    for direction in range(len(slab.vertex_weights)):
        indptr = slab.edges[direction].indptr
        for i in rows:
            r = labels[slab.start + i]
            out.sizes[r] += direction == 0
            out.block_weights[direction, r] += slab.vertex_weights[direction, i]
            out.degree_sums[direction, r] += indptr[i + 1] - indptr[i]
            if slab.degree_classes[direction, i] >= 0:
                out.degree_counts[slab.degree_classes[direction, i], r] += 1
