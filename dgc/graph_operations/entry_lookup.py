"""Read selected entries of a graph, skipping the slabs that contain no selected row."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dgc.execution.job import make_graph_job
from dgc.execution.memory_budget import NEGLIGIBLE_BYTES
from dgc.execution.reductions import COLLECT, CONCATENATE, SUM, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import Matrix, SparseMatrix
from dgc.graph_operations.subgraph import ENTRY_BYTES, make_subgraph, plan_row_batches, take_ids


def read_entries(graph: Graph, matrix: Matrix, pairs: np.ndarray) -> np.ndarray:
    """Return the entries of a channel `matrix` at an (m, 2) array of vertex indices."""
    entries, order = np.zeros(m := len(pairs)), np.argsort(pairs[:, 0], kind="stable")
    if m:
        sorted_pairs, rows = pairs[order], np.unique(pairs[:, 0])
        slices, max_entry_count = plan_row_batches(graph, rows, min(m, graph.n_vertices))
        boundaries = np.searchsorted(sorted_pairs[:, 0], [rows[s.start] for s in slices[1:]])
        job = make_graph_job(graph)
        job.reserve_memory(f"{m:,} pairs", 64 * m, ENTRY_BYTES * max_entry_count, len(slices))
        entries[order] = job.run_tasks(_read_pair_batch, np.split(sorted_pairs, boundaries), matrix)
    return entries


def extract_edges_among(graph: Graph, vertices: np.ndarray, parts: np.ndarray | None) -> Graph:
    """Return the sparse subgraph on ascending `vertices`, without edges inside any of `parts`."""
    from scipy.sparse import vstack

    job, vertex_count = make_graph_job(graph), len(vertices)
    description = f"A subgraph of {vertex_count:,} vertices"
    slices, max_entry_count = plan_row_batches(graph, vertices, vertex_count)
    state, task_bytes = (graph.channels, vertices, parts), 2 * ENTRY_BYTES * max_entry_count
    # The batches and their concatenation coexist, at 12 bytes per entry each.
    resident_bytes = (
        24 * vertex_count * vertex_count * sum(matrix is not None for matrix in graph.channels)
    )
    if resident_bytes > NEGLIGIBLE_BYTES:
        job.reserve_memory(description, 0, task_bytes, len(slices))
        resident_bytes = 24 * job.run_tasks(_count_batch_entries, slices, *state)
    job.reserve_memory(description, resident_bytes, task_bytes, len(slices))
    channel_batches = zip(*job.run_tasks(_extract_batch, slices, *state), strict=True)
    arrays: Any = [None if rows[0] is None else vstack(rows, "csr") for rows in channel_batches]
    matrices = [
        None if array is None else SparseMatrix(CsrRows.from_scipy(array, graph.weighted and i < 2))
        for i, array in enumerate(arrays)
    ]
    counts = int(arrays[0].nnz), int(np.count_nonzero(arrays[0].diagonal()))
    n_left = int(np.searchsorted(vertices, graph.n_left or 0))
    return replace(
        make_subgraph(graph, matrices, *counts, "subgraph", "as the whole"),
        n_left=n_left if 0 < n_left < vertex_count else None,
        read_ids=partial(np.asarray, take_ids(graph, vertices)),
    )


@reduce_with(CONCATENATE)
def _read_pair_batch(pairs: np.ndarray, matrix: Matrix) -> np.ndarray:
    (rows, i), (columns, j) = (np.unique(endpoints, return_inverse=True) for endpoints in pairs.T)
    return matrix.take_rows(rows, columns).to_matrix(len(columns))[i, j]


@reduce_with(COLLECT)
def _extract_batch(
    batch: slice, channels: Channels, vertices: np.ndarray, parts: np.ndarray | None
) -> list[Any]:
    def extract_channel(matrix: Matrix) -> Any:
        rows = matrix.take_rows(vertices[batch], vertices).to_scipy(len(vertices))
        if parts is not None:
            rows = rows.copy()
            rows.data[parts[batch].repeat(np.diff(rows.indptr)) == parts[rows.indices]] = 0
            rows.eliminate_zeros()
        return rows

    return [None if matrix is None else extract_channel(matrix) for matrix in channels]


@reduce_with(SUM)
def _count_batch_entries(batch: slice, *state: Any) -> int:
    return sum(int(rows.nnz) for rows in _extract_batch(batch, *state) if rows is not None)
