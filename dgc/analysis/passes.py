"""The pass that compares each vertex's observed and expected edge weights to the blocks."""

from itertools import pairwise
from typing import Any

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Graph, Slab
from dgc.summary.block_factors import BlockFactors
from dgc.summary.block_pairs import get_entries

#: The approximate number of stored cells per batch of the sparse vertices x blocks matrix.
_BATCH_CELLS = 1 << 17
#: A difference below this fraction of its operands is rounding error.
_RTOL = 1e-13


def compute_overlaps(graph: Graph, factors: BlockFactors) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's overlap, from 0 to 1, and its edge count.

    With d the sums of its entries per block and e their expected values, the overlap is
    1 - sum |d - e| / sum (|d| + |e|), over both directions and only the observed pairs.
    """
    from scipy.sparse import csr_array

    n, k = graph.n_vertices, factors.rates.shape[0]
    indices, indptr = factors.labels.astype(np.int32), np.arange(n + 1, dtype=np.int32)
    one_hot = csr_array((np.ones(n), indices, indptr), (n, k))
    matrices = [factors, factors.T] if graph.directed else [factors]
    directions = [(matrix, np.bincount(matrix.labels, matrix.in_scale, k)) for matrix in matrices]
    with PassRunner(graph, single_pass=True) as runner:
        rate_bytes = 16 * factors.rates.nnz
        task_bytes = 8 * n + rate_bytes + 96 * _BATCH_CELLS
        runner.reserve_memory(f"Describing {k:,} blocks", 32 * n + rate_bytes, task_bytes)
        state = one_hot, directions, graph.mask_lists_observed
        return runner.run_pass(_compute_slab_overlaps, *state)


@reduce_with(CONCATENATE, CONCATENATE)
def _compute_slab_overlaps(
    slab: Slab,
    one_hot: Any,
    directions: list[tuple[BlockFactors, np.ndarray]],
    mask_lists_observed: bool,
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse import csr_array

    k, sums = one_hot.shape[1], np.zeros((3, slab.stop - slab.start))
    channels = (slab.out_rows, slab.mask_rows), (slab.in_rows, slab.mask_in_rows)
    for (factors, block_weights), (rows, mask) in zip(directions, channels, strict=False):
        weights = csr_array((factors.in_scale, one_hot.indices, one_hot.indptr), one_hot.shape)
        exposure = np.zeros(k) if mask_lists_observed else block_weights
        norms = abs(factors.rates) @ np.abs(exposure)
        for start, stop in pairwise(_compute_batch_boundaries(rows, mask, k)):
            span, batch = slice(slab.start + start, slab.start + stop), rows.slice_rows(start, stop)
            # Real parts are edge weights and imaginary parts are corrections to `exposure`, so that
            # one sparse matrix stores the cells that have either.
            cells = _multiply_rows(batch, one_hot).astype(complex)
            if mask.row_count:
                sign = 1j if mask_lists_observed else -1j
                cells += _multiply_rows(mask.slice_rows(start, stop), weights) * sign
            if not (factors.has_loops or mask_lists_observed):
                cells -= weights[span] * 1j
            sums[:2, start:stop] += _compute_distances(cells, factors, span, exposure, norms)
            if batch.dense:
                sums[2, start:stop] += np.count_nonzero(batch.to_dense(slab.n), axis=1)
            else:
                sums[2, start:stop] += np.diff(batch.indptr)
    distances, totals, edge_counts = sums
    dissimilarity = np.divide(distances, totals, out=np.zeros_like(totals), where=totals > 0)
    return 1 - dissimilarity.clip(0, 1), edge_counts


def _compute_batch_boundaries(rows: CsrRows, mask: CsrRows, k: int) -> list[int]:
    entry_counts = np.diff(rows.indptr) + (np.diff(mask.indptr) if mask.row_count else 0)
    batches = np.cumsum(np.minimum(entry_counts + 1, k)) // _BATCH_CELLS
    return [*np.flatnonzero(np.diff(batches, prepend=-1)).tolist(), rows.row_count]


def _compute_distances(
    cells: Any, factors: BlockFactors, span: slice, exposure: np.ndarray, norms: np.ndarray
) -> np.ndarray:
    """Return sum |d - e| and sum (|d| + |e|) for each row, visiting only the stored `cells`."""
    labels, scale = factors.labels[span], factors.out_scale[span]
    rows = np.arange(len(scale)).repeat(np.diff(cells.indptr))
    rates = get_entries(factors.rates, labels[rows], cells.indices) * scale[rows]
    d, e = cells.data.real, (exposure[cells.indices] + cells.data.imag) * rates

    def compute_norms(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, np.abs(values), len(scale))

    total_norms = norms[labels] * np.abs(scale)
    unstored_norms = total_norms - compute_norms(exposure[cells.indices] * rates)
    unstored_norms[unstored_norms < _RTOL * total_norms] = 0
    return unstored_norms + np.stack([compute_norms(d - e), compute_norms(d) + compute_norms(e)])


def _multiply_rows(rows: CsrRows, matrix: Any) -> Any:
    from scipy.sparse import csr_array

    n = matrix.shape[0]
    return csr_array((rows.to_dense(n) if rows.dense else rows.to_scipy(n)) @ matrix)
