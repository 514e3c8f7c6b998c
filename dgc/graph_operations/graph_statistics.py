"""Passes that compute the degrees, strengths and weight moments of a graph."""

from typing import NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, CONCATENATE, SUM, Reduction, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Slab
from dgc.graph_operations.moments import Moments

_WEIGHT_SAMPLE_SIZE = 1 << 16
#: The reduction for a task result of type `Moments`.
MERGE_MOMENTS: Reduction = SUM._replace(combine=Moments.merge_moments)


class GraphStatistics(NamedTuple):
    #: int32, shape (direction_count, n): the edges and mask entries per vertex, without self-loops.
    degrees: np.ndarray
    mask_counts: np.ndarray | None
    #: The moments of the nonzero entries off the diagonal, and of those on it.
    edge_moments: Moments
    loop_moments: Moments
    #: A strided sample of the nonzero weights. Empty for an unweighted sparse graph.
    weight_sample: np.ndarray

    @property
    def entry_moments(self) -> Moments:
        return self.edge_moments.merge_moments(self.loop_moments)


def compute_graph_statistics(runner: PassRunner) -> GraphStatistics:
    graph, direction_count = runner.graph, 1 + runner.graph.directed
    description, resident_bytes = "The degree array", 16 * direction_count * graph.n_vertices
    matrices = [matrix for matrix in graph.channels[:direction_count] if matrix]
    if not (graph.weighted or graph.n_loops or graph.masked or matrices[0].dense):
        # The degrees equal the row lengths, so no pass over the entries is needed.
        MemoryBudget().reserve_memory(description, resident_bytes)
        degrees = np.array([np.diff(matrix.read_offsets()) for matrix in matrices], np.int32)
        moments = Moments.from_constant(1.0, graph.n_entries)
        return GraphStatistics(degrees, None, moments, Moments(), np.empty(0))
    runner.reserve_memory(description, resident_bytes)
    # The stride is odd, to avoid aliasing with the row length of a regular graph.
    stride = graph.n_entries // _WEIGHT_SAMPLE_SIZE | 1
    slab_degrees, slab_mask_counts, *totals = runner.run_pass(
        _compute_slab_statistics, direction_count, graph.n_loops > 0, graph.masked, stride
    )
    mask_counts = np.hstack(slab_mask_counts) if graph.masked else None
    statistics = GraphStatistics(np.hstack(slab_degrees), mask_counts, *totals)
    if not np.isfinite(2 * graph.n_entries * statistics.entry_moments.max_magnitude):
        raise InputError("Sums of the edge weights may overflow float64. Rescale the weights.")
    return statistics


def compute_strengths(runner: PassRunner) -> tuple[np.ndarray, np.ndarray]:
    """Return the row sums and the column sums, which are one array for an undirected graph."""
    strengths = list(np.hstack(runner.run_pass(_compute_slab_strengths, 1 + runner.graph.directed)))
    return strengths[0], strengths[-1]


def remove_loops(rows: CsrRows, start: int) -> CsrRows:
    """Return sparse rows without their diagonal entries. `start` is the first row's vertex."""
    sources = np.arange(start, start + rows.row_count, dtype=np.int32).repeat(np.diff(rows.indptr))
    loop_offsets = np.flatnonzero(rows.indices == sources)
    return CsrRows(
        rows.indptr - np.searchsorted(loop_offsets, rows.indptr),
        np.delete(rows.indices, loop_offsets),
        np.delete(rows.data, loop_offsets) if len(rows.data) else rows.data,
    )


def _count_off_diagonal(rows: CsrRows, slab: Slab, has_loops: bool) -> np.ndarray:
    if rows.dense:
        values = rows.to_dense(slab.n)
        return np.count_nonzero(values, axis=1) - (values.diagonal(slab.start) != 0)
    return np.diff((remove_loops(rows, slab.start) if has_loops else rows).indptr)


@reduce_with(COLLECT, COLLECT, MERGE_MOMENTS, MERGE_MOMENTS, CONCATENATE)
def _compute_slab_statistics(
    slab: Slab, direction_count: int, has_loops: bool, has_mask: bool, stride: int
) -> GraphStatistics:
    edges = (slab.out_rows, slab.in_rows)[:direction_count]
    masks = (slab.mask_rows, slab.mask_in_rows)[: direction_count * has_mask]
    degrees = np.array([_count_off_diagonal(rows, slab, has_loops) for rows in edges], np.int32)
    mask_counts = np.array([_count_off_diagonal(rows, slab, True) for rows in masks], np.int32)
    rows, data = slab.out_rows, slab.out_rows.data
    sample, loop_weights = (data[data != 0] if rows.dense else data)[::stride].copy(), np.empty(0)
    if has_loops:
        loop_weights = rows.to_matrix(slab.n).diagonal(slab.start)
        if rows.dense:
            data = np.delete(data, slab.start + np.arange(len(loop_weights)) * (slab.n + 1))
        else:
            data = remove_loops(rows, slab.start).data
    with np.errstate(over="ignore", invalid="ignore"):  # The driver reports an overflow.
        edge_moments, loop_moments = map(Moments.from_nonzeros, (data, loop_weights))
    if len(rows.data) == 0:
        edge_moments = Moments.from_constant(1.0, int(degrees[0].sum(dtype=np.int64)))
    return GraphStatistics(degrees, mask_counts, edge_moments, loop_moments, sample)


def _sum_rows(rows: CsrRows) -> np.ndarray:
    sums = np.diff(rows.indptr).astype(float)
    if len(rows.data):
        is_nonempty = sums > 0
        sums[is_nonempty] = np.add.reduceat(rows.data, rows.indptr[:-1][is_nonempty])
    return sums


@reduce_with(COLLECT)
def _compute_slab_strengths(slab: Slab, direction_count: int) -> np.ndarray:
    return np.array([_sum_rows(rows) for rows in (slab.out_rows, slab.in_rows)[:direction_count]])
