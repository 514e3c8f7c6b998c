"""The pass that computes the statistics of a matrix after filtering by a mask."""

from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.graph.filtered_matrix import FilteredMatrix, filter_entries
from dgc.graph.graph import Channels, Graph, Slab
from dgc.graph.kernels.row_statistics import scan_rows
from dgc.graph.matrix import Matrix


class FilterResult(NamedTuple):
    matrix: FilteredMatrix
    entry_count: int
    loop_count: int
    symmetric: bool


def filter_matrix(source: Matrix, mask: Matrix, keep_masked: bool, weighted: bool) -> FilterResult:
    """Return the entries of `source` in `mask` if `keep_masked`, else the rest, with counts."""
    with PassRunner(Graph(Channels(source, mask=mask), 0, weighted=weighted)) as runner:
        runner.reserve_memory("Applying the mask", resident_bytes=8 * source.n)
        results = runner.run_pass(_scan_filtered_slab, keep_masked)
    row_lengths, entry_count, loop_count, asymmetry_hash, weighted_slab_count = results
    matrix = FilteredMatrix(source, mask, keep_masked, row_lengths, weighted_slab_count > 0)
    return FilterResult(matrix, entry_count, loop_count, asymmetry_hash % 2**64 == 0)


@reduce_with(CONCATENATE, SUM, SUM, SUM, SUM)
def _scan_filtered_slab(slab: Slab, keep_masked: bool) -> tuple[np.ndarray, int, int, int, int]:
    rows = filter_entries(slab.out_rows, slab.mask_rows, keep_masked)
    entry_count, loop_count, _, asymmetry_hash = scan_rows(rows, slab.start)
    lengths = np.count_nonzero(rows.to_dense(slab.n), 1) if rows.dense else np.diff(rows.indptr)
    is_weighted = int(((rows.data != 1) & (rows.data != 0)).any())
    return lengths.astype(np.int32), entry_count, loop_count, asymmetry_hash, is_weighted
