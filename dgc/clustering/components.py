"""Connected components, within the clusters of a partition or of the whole graph."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from dgc.clustering.kernels.union_find import join_inner_edges, join_pairs
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.graph.csr_rows import NO_INDICES
from dgc.graph.graph import Graph, Slab
from dgc.search.coarsening.kernels.local_moves import renumber_labels
from dgc.search.coarsening.slabs import make_edge_runner

#: The slabs per pass. Later passes return only the joins that earlier ones did not find.
_BATCH_SIZE = 4


class Components(NamedTuple):
    #: int32, numbered in order of first occurrence.
    labels: np.ndarray
    #: The sum of the off-diagonal entries within components, of A + A.T if the graph is directed.
    inner_sum: float


def find_components(graph: Graph, labels: np.ndarray | None = None) -> Components:
    """Return the components of `graph` without the edges between different int32 `labels`."""
    n, inner_sum = graph.n_vertices, 0.0
    with make_edge_runner(graph, False, ignore_directions=True, single_pass=True) as runner:
        runner.reserve_memory(f"Finding components of {n:,} vertices", 12 * n, 22 * n)
        labels = np.zeros(n, np.int32) if labels is None else labels
        roots = np.arange(n, dtype=np.int32)
        for batch in batched(range(len(runner.spans)), _BATCH_SIZE, strict=False):
            *pairs, batch_sum = runner.run_pass(
                _find_joins, roots, slab_indices=batch, broadcast=[labels]
            )
            join_pairs(*pairs, roots)
            inner_sum += batch_sum
    renumber_labels(roots, np.full(n, -1, np.int32))
    return Components(roots, inner_sum)


@reduce_with(CONCATENATE, CONCATENATE, SUM)
def _find_joins(
    slab: Slab, roots: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the `roots` that the slab joins to others, their new roots, and its inner sum."""
    parents = roots.copy()
    inner_sum = join_inner_edges(slab.out_rows, slab.start, labels, parents)
    join_pairs(NO_INDICES, NO_INDICES, parents)
    is_root = roots == np.arange(slab.n, dtype=np.int32)
    joined_roots = np.flatnonzero(is_root & (parents != roots)).astype(np.int32)
    return joined_roots, parents[joined_roots], inner_sum
