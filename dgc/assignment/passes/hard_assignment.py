"""Passes that assign vertices to blocks by their edges to reference vertices with known blocks.

They read the entries between the two sets, and as few others as the graph's layout allows.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dgc.assignment.likelihood_tables import Assignment, BlockConnections, Likelihood
from dgc.execution.job import make_graph_job
from dgc.execution.reductions import CHAIN, COLLECT, CONCATENATE, SUM, reduce_with
from dgc.graph import graph as graph_module
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import Matrix
from dgc.graph_operations.subgraph import ENTRY_BYTES, has_column_access, plan_row_batches

#: The number of entries or scores that a task processes at once, so that they fit in the CPU cache.
TILE_ENTRIES = 1 << 19
#: Resident bytes per vertex: its index, its `Assignment` fields, and their partial results.
_VERTEX_BYTES = 88
#: Up to this k, a dense one-hot product is faster than the transpose that a sparse one needs.
_MAX_DENSE_BLOCK_COUNT = 48


class ReferenceVertices(NamedTuple):
    #: Vertex indices in increasing order.
    indices: np.ndarray
    labels: np.ndarray
    likelihood: Likelihood
    #: `ReferenceTotals.squared_norms` sums ((entry - shift) / unit) ** 2 over the nonzero entries.
    shift: float = 0.0
    unit: float = 1.0


class ReferenceTotals(NamedTuple):
    #: (direction_count, 3, reference_count, k): the `BlockConnections` to all vertices
    totals: np.ndarray
    #: The squared norm of each reference vertex's row.
    squared_norms: np.ndarray


class _TaskState(NamedTuple):
    channels: Channels
    n_left: int
    weighted: bool
    reference: ReferenceVertices
    k: int
    #: Whether the likelihood needs edge counts that differ from the sums of entries.
    needs_counts: bool

    @classmethod
    def from_graph(cls, graph: Graph, reference: ReferenceVertices) -> _TaskState:
        n_left = graph.n_vertices if graph.n_left is None else graph.n_left
        needs_counts = graph.weighted and reference.likelihood.per_edge is not None
        k = reference.likelihood.exposures.shape[1]
        return cls(graph.channels, n_left, graph.weighted, reference, k, needs_counts)

    def read_tiles(self, rows: np.ndarray, columns: Any, with_counts: bool) -> list:
        """Return `BlockConnections` of `rows` in each direction, with each column as a block."""
        tiles = []
        for matrix, mask in zip(self.channels[:2], self.channels[2:], strict=True):
            if matrix is not None:
                values = _read_submatrix(matrix, rows, columns)
                counts = (values != 0).astype(np.float64) if with_counts else None
                mask_counts = mask and _read_submatrix(mask, rows, columns)
                tiles.append(BlockConnections(values, counts, mask_counts))
        return tiles


def assign_vertices(graph: Graph, vertices: np.ndarray, reference: ReferenceVertices) -> Assignment:
    """Assign the sorted vertex indices `vertices` to blocks, reading their rows."""
    job, state = make_graph_job(graph), _TaskState.from_graph(graph, reference)
    batches, max_entries = plan_row_batches(graph, vertices, len(reference.indices))
    description = f"Assigning {len(vertices):,} vertices"
    task_bytes = ENTRY_BYTES * (max_entries + 2 * TILE_ENTRIES) + 24 * graph.n_vertices
    resident_bytes = _VERTEX_BYTES * len(vertices) + reference.likelihood.nbytes
    job.reserve_memory(description, resident_bytes, task_bytes, len(batches))
    return _concatenate_assignments(job.run_tasks(_assign_rows, batches, state, vertices))


def assign_and_accumulate(
    graph: Graph, reference: ReferenceVertices
) -> tuple[Assignment, ReferenceTotals]:
    """Assign every vertex, reading only the rows of `reference`, whose labels are kept."""
    job, state = make_graph_job(graph), _TaskState.from_graph(graph, reference)
    n, m, k, direction_count = graph.n_vertices, len(reference.indices), state.k, 1 + graph.directed
    description = f"Assigning {n:,} vertices to {k:,} blocks"
    totals_bytes = 24 * direction_count * m * k
    tile_bytes = 2 * direction_count * ENTRY_BYTES * TILE_ENTRIES
    if has_column_access(graph):
        step = max(1, 4 * graph_module.SLAB_ENTRIES // m)
        spans = [(start, min(start + step, n)) for start in range(0, n, step)]
        resident_bytes = _VERTEX_BYTES * n + min(len(spans), 12) * totals_bytes
        job.reserve_memory(description, resident_bytes, tile_bytes + 3 * totals_bytes, len(spans))
        assignments, *totals = job.run_tasks(_assign_columns, spans, state)
        return _concatenate_assignments(assignments), ReferenceTotals(*totals)
    # Rows can only be read whole, so all connections are summed before any vertex is assigned.
    batches, max_entries = plan_row_batches(graph, reference.indices, n)
    matrix_count = direction_count * (1 + graph.masked + state.needs_counts)
    order, matrix_bytes = np.arange(m), 12 * graph.n_entries * m // n
    if graph.channels.out_matrix.dense:
        # The rows of one block are read together, so that each task returns few sums.
        order, matrix_bytes = reference.labels.argsort(kind="stable"), 8 * n * (k + len(batches))
    result_bytes = _VERTEX_BYTES * n + 2 * (matrix_count * matrix_bytes + totals_bytes)
    task_bytes = ENTRY_BYTES * max_entries + 24 * n
    job.reserve_memory(description, result_bytes + tile_bytes, task_bytes, len(batches))
    subsets = [np.sort(order[batch]) for batch in batches]
    connections = _merge_connections(k, *job.run_tasks(_sum_rows_by_block, subsets, state))
    assignment = _concatenate_assignments(_assign_in_batches(connections, np.arange(n), state))
    assignment.labels[reference.indices] = reference.labels
    del connections
    totals, squared_norms = job.run_tasks(_accumulate_rows, batches, state, assignment.labels)
    return assignment, ReferenceTotals(np.concatenate(totals, axis=2), squared_norms)


@reduce_with(CHAIN)
def _assign_rows(batch: slice, state: _TaskState, vertices: np.ndarray) -> list[Assignment]:
    one_hot = _encode_one_hot(state.reference.labels, state.k)
    tiles = state.read_tiles(vertices[batch], state.reference.indices, state.needs_counts)
    connections = [tile.map_matrices(lambda matrix: matrix @ one_hot) for tile in tiles]
    return _assign_in_batches(connections, vertices[batch], state)


@reduce_with(CHAIN, SUM, SUM)
def _assign_columns(span: tuple[int, int], state: _TaskState) -> tuple:
    indices, labels, likelihood = state.reference[:3]
    # The step is odd, because transposing rows of a power-of-two length causes cache conflicts.
    one_hot, step = _encode_one_hot(labels, state.k).T.tocsr(), TILE_ENTRIES // len(indices) | 1
    assignments, totals, squared_norms = [], 0.0, 0.0
    for start in range(*span, step):
        columns = np.arange(start, min(start + step, span[1]))
        tiles = state.read_tiles(indices, columns, state.weighted)
        # Reversed, because an edge out of a reference vertex is an edge into the assigned vertex.
        connections = [tile.map_matrices(lambda x: (one_hot @ x).T) for tile in tiles[::-1]]
        assignment = likelihood.assign_blocks(connections, columns >= state.n_left)
        in_tile = slice(*np.searchsorted(indices, [start, columns[-1] + 1]))
        assignment.labels[indices[in_tile] - start] = labels[in_tile]
        assignments.append(assignment)
        tile_totals, tile_norms = _compute_totals(tiles, assignment.labels, state)
        totals, squared_norms = totals + tile_totals, squared_norms + tile_norms
    return assignments, totals, squared_norms


@reduce_with(COLLECT, COLLECT)
def _sum_rows_by_block(subset: np.ndarray, state: _TaskState) -> tuple[np.ndarray, list]:
    """Return the blocks of the reference vertices `subset`, and their row sums by direction."""
    blocks, labels = np.unique(state.reference.labels[subset], return_inverse=True)
    one_hot = _encode_one_hot(labels, len(blocks)).T.tocsr()
    tiles = state.read_tiles(state.reference.indices[subset], None, state.needs_counts)
    return blocks, [tile.map_matrices(one_hot.dot) for tile in tiles[::-1]]


def _merge_connections(k: int, blocks: list[np.ndarray], results: list) -> list[BlockConnections]:
    """Sum the results of `_sum_rows_by_block` into (n, k) connections for each direction."""
    from scipy.sparse import vstack

    def sum_matrices(matrices: tuple) -> Any:
        if matrices[0] is None:
            return None
        if not isinstance(matrices[0], np.ndarray):
            return (_encode_one_hot(np.concatenate(blocks), k).T @ vstack(matrices)).T.tocsr()
        sums = np.zeros((k, matrices[0].shape[1]))
        for task_blocks, matrix in zip(blocks, matrices, strict=True):
            sums[task_blocks] += matrix
        return sums.T

    fields_by_direction = (zip(*tiles, strict=True) for tiles in zip(*results, strict=True))
    return [BlockConnections(*map(sum_matrices, fields)) for fields in fields_by_direction]


@reduce_with(COLLECT, CONCATENATE)
def _accumulate_rows(batch: slice, state: _TaskState, labels: np.ndarray) -> ReferenceTotals:
    tiles = state.read_tiles(state.reference.indices[batch], None, state.weighted)
    return _compute_totals(tiles, labels, state)


def _compute_totals(
    tiles: list[BlockConnections], labels: np.ndarray, state: _TaskState
) -> ReferenceTotals:
    k, (shift, unit) = state.k, state.reference[3:]
    values, one_hot = tiles[0].sums, _encode_one_hot(labels, k)
    is_dense = isinstance(values, np.ndarray)
    if is_dense and k <= _MAX_DENSE_BLOCK_COUNT and len(labels) * k <= TILE_ENTRIES:
        one_hot = one_hot.toarray()
    totals = np.zeros((len(tiles), 3, values.shape[0], k))
    for direction, i in np.ndindex(totals.shape[:2]):
        if tiles[direction][i] is not None:
            sums = tiles[direction][i] @ one_hot
            totals[direction, i] = sums if isinstance(sums, np.ndarray) else sums.toarray()
    if shift or unit != 1:
        values = values.copy()
        data = values if is_dense else values.data
        data[:] = (data - shift * (data != 0)) / unit
    norms = np.einsum("ij,ij->i", values, values) if is_dense else values.power(2).sum(axis=1)
    return ReferenceTotals(totals, norms)


def _assign_in_batches(connections: list, vertices: np.ndarray, state: _TaskState) -> list:
    step, assignments = max(1, TILE_ENTRIES // state.k), []
    for start in range(0, len(vertices), step):
        rows = slice(start, start + step)
        batch = [totals.map_matrices(itemgetter(rows)) for totals in connections]
        sides = vertices[rows] >= state.n_left
        assignments.append(state.reference.likelihood.assign_blocks(batch, sides))
    return assignments


def _read_submatrix(matrix: Matrix, rows: np.ndarray, columns: np.ndarray | None) -> Any:
    entries, width = matrix.take_rows(rows, columns), matrix.n if columns is None else len(columns)
    return entries.to_dense(width) if entries.dense else entries.to_scipy(width)


def _encode_one_hot(labels: np.ndarray, k: int) -> Any:
    from scipy.sparse import csr_array

    m = len(labels)
    return csr_array((np.ones(m), labels, np.arange(m + 1, dtype=np.int32)), (m, k))


def _concatenate_assignments(batches: list[Assignment]) -> Assignment:
    return Assignment(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))
