"""Uniform vertex sampling, and extraction of the induced subgraph."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dgc.execution.job import Job, make_graph_job
from dgc.execution.reductions import COLLECT, CONCATENATE, SUM, reduce_with
from dgc.graph import graph as graph_module
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.graph import ROW_COST_ENTRIES, Channels, Graph
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.graph.matrix import DenseMatrix, Matrix, SparseMatrix
from dgc.graph.read_report import ReadReport
from dgc.storage.chunked_array import CHUNK_ENTRIES

#: The vertices per random stream. It affects the sample, so it must not depend on the budget.
SAMPLING_SPAN = 1 << 20
#: Makes the keys independent of `default_rng(seed)`, which may have generated the user's graph.
_STREAM_ID = 0x5A3D
#: The task memory per entry that is read, including the temporary arrays of the selection.
ENTRY_BYTES = 32


class RowBatches(NamedTuple):
    #: One slice of the selected rows per task.
    slices: list[slice]
    #: An upper bound on the entries that one task reads.
    max_entry_count: int


def sample_vertices(start: int, stop: int, count: int, seed: int, job: Job) -> np.ndarray:
    """Return `count` distinct vertex indices in [start, stop), in random order.

    They are the vertices with the smallest random keys, so a larger sample extends a smaller one.
    """
    spans = [
        (span_start, min(span_start + SAMPLING_SPAN, stop))
        for span_start in range(start, stop, SAMPLING_SPAN)
    ]
    # Tasks return only keys below `threshold`, 10 standard deviations above the expected cutoff.
    threshold = (count + 10 * count**0.5 + 50) / (stop - start)
    task_bytes = 10 * min(SAMPLING_SPAN, stop - start)
    job.reserve_memory("Sampling vertices", 48 * count, task_bytes, len(spans))
    vertices, keys = job.run_tasks(_sample_keys, spans, threshold, seed)
    return vertices[np.argsort(keys, kind="stable")[:count]]


@reduce_with(CONCATENATE, CONCATENATE)
def _sample_keys(span: tuple[int, int], threshold: float, seed: int) -> tuple[np.ndarray, ...]:
    keys = np.random.default_rng([seed, span[0], _STREAM_ID]).random(span[1] - span[0])
    indices = np.flatnonzero(keys < threshold)
    return span[0] + indices, keys[indices]


def has_column_access(graph: Graph) -> bool:
    """Return whether the cost of reading some columns of a row is proportional to their number."""
    return isinstance(graph.channels.out_matrix, DenseMatrix | KernelMatrix)


def plan_row_batches(graph: Graph, rows: np.ndarray, column_count: int) -> RowBatches:
    """Split ascending `rows` into batches of equal cost for reading `column_count` columns."""
    if len(rows) == 0:
        return RowBatches([], 0)
    ranks, matrices = np.arange(1, len(rows) + 1), list(filter(None, graph.channels))
    costs, is_after_gap = ranks * ROW_COST_ENTRIES, np.zeros(len(rows), bool)
    for matrix in matrices:
        if matrix.dense:
            costs += ranks * (column_count if has_column_access(graph) else matrix.n)
            continue
        offsets = matrix.read_offsets()
        if matrix.resident:
            costs += np.cumsum(offsets[rows + 1] - offsets[rows])
        else:  # A batch of stored rows reads whole chunks, including all rows in between.
            costs += offsets[rows + 1]
            is_after_gap[1:] |= offsets[rows[1:]] - offsets[rows[:-1] + 1] > CHUNK_ENTRIES
    batch_cost = graph_module.SLAB_ENTRIES
    starts = np.flatnonzero(is_after_gap | (np.diff(costs // batch_cost, prepend=-1) > 0)).tolist()
    slices = list(map(slice, starts, [*starts[1:], len(rows)], strict=True))
    return RowBatches(slices, min(int(costs[-1]), batch_cost + graph.n_vertices * len(matrices)))


def extract_subgraph(graph: Graph, vertices: np.ndarray) -> Graph:
    """Return the in-memory subgraph induced by ascending `vertices`, reading only their rows."""
    vertex_count, job = len(vertices), make_graph_job(graph)
    slices, max_entry_count = plan_row_batches(graph, vertices, vertex_count)
    sparse_bytes = (
        (4 + 8 * graph.weighted) * graph.n_entries * (vertex_count / graph.n_vertices) ** 2
    )
    channel_bytes = 8 * vertex_count**2 if graph.channels.out_matrix.dense else sparse_bytes
    resident_bytes = 2 * (1 + graph.directed) * channel_bytes  # Batches and their concatenation.
    description = f"A sample of {vertex_count:,} vertices"
    job.reserve_memory(description, resident_bytes, ENTRY_BYTES * max_entry_count, len(slices))
    batches, *counts = job.run_tasks(_extract_batch, slices, graph.channels, vertices)
    matrices = [
        None if matrix is None else _stack_rows([batch[i] for batch in batches], matrix.dense)
        for i, matrix in enumerate(graph.channels)
    ]
    return replace(
        make_subgraph(graph, matrices, counts[0], counts[1], "sample", "as sampled"),
        n_left=None if graph.n_left is None else int(np.searchsorted(vertices, graph.n_left)),
        read_ids=partial(take_ids, graph, vertices),
    )


def make_subgraph(
    graph: Graph, matrices: Any, entry_count: int, loop_count: int, format: str, reason: str
) -> Graph:
    """Return `graph` with new channels and counts. `format` and `reason` are for its report."""
    edge_count = entry_count if graph.directed else (entry_count + loop_count) // 2
    direction = f"{'directed' if graph.directed else 'undirected'}, {reason}"
    report = ReadReport(format, (), direction, edge_count, edge_count, loops=loop_count)
    channels = Channels(*matrices)
    return replace(graph, channels=channels, n_edges=edge_count, n_loops=loop_count, report=report)


def take_ids(graph: Graph, vertices: np.ndarray) -> np.ndarray:
    return vertices if graph.read_ids is None else graph.ids[vertices]


@reduce_with(COLLECT, SUM, SUM)
def _extract_batch(batch: slice, channels: Channels, vertices: np.ndarray) -> tuple[list, int, int]:
    rows: Any = [matrix and matrix.take_rows(vertices[batch], vertices) for matrix in channels]
    entry_count = np.count_nonzero(rows[0].data) if rows[0].dense else rows[0].indptr[-1]
    diagonal = rows[0].to_matrix(len(vertices)).diagonal(batch.start)
    return rows, int(entry_count), int(np.count_nonzero(diagonal))


def _stack_rows(batches: Sequence[CsrRows], dense: bool) -> Matrix:
    data = np.concatenate([batch.data for batch in batches])
    indptr = np.r_[0, np.cumsum(np.concatenate([np.diff(batch.indptr) for batch in batches]))]
    if dense:
        return DenseMatrix(data.reshape(len(indptr) - 1, -1))
    indices = np.concatenate([batch.indices for batch in batches])
    return SparseMatrix(CsrRows(indptr, indices, data if len(data) else NO_DATA))
