"""Passes that sum each vertex's edge weights by cluster, ignoring edge directions.

`links` denotes such sums: the total weight between a vertex and a cluster.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dgc.execution.job import make_graph_job
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph, Slab
from dgc.graph_operations.matrix_product import multiply_csr_rows
from dgc.graph_operations.subgraph import plan_row_batches

#: The number of entries that a task of `apply_rule` reads at a time.
_TILE_ENTRIES = 1 << 18
#: The working memory of `find_best_moves` per entry of a sparse slab.
BYTES_PER_ENTRY = 56


class ClusterStatistics(NamedTuple):
    """The per-vertex and per-cluster totals that local moves need."""

    #: Per vertex: its cluster, its weight (its degree or 1), and its self-loop.
    labels: np.ndarray
    weights: np.ndarray
    loops: np.ndarray
    #: Per cluster: the sum of its internal entries, and the sum of its vertices' `weights`.
    inner_sums: np.ndarray
    volumes: np.ndarray
    #: Whether `inner_sums` includes self-loops.
    includes_loops: bool


class ExtensionRule(NamedTuple):
    """An out-of-sample extension: `predict(entries @ weights)`, given entries into the sample."""

    weights: np.ndarray
    predict: Callable[[np.ndarray], np.ndarray]


def apply_rule(
    graph: Graph, rows: np.ndarray, sample: np.ndarray, rule: ExtensionRule
) -> np.ndarray:
    """Apply `rule` to the ascending `rows` of a dense graph, reading only the `sample` columns."""
    slices, max_entry_count = plan_row_batches(graph, rows, len(sample))
    batches, job = [rows[row_slice] for row_slice in slices], make_graph_job(graph)
    result_bytes = len(rows) * rule.predict(np.zeros((1, rule.weights.shape[1]))).nbytes
    task_bytes = 48 * max(map(len, batches)) * rule.weights.shape[1] + 8 * max_entry_count
    description = f"Assigning {len(rows):,} vertices"
    job.reserve_memory(description, 2 * result_bytes, task_bytes, len(batches))
    return job.run_tasks(_predict_batch, batches, graph.channels, sample, rule)


@reduce_with(CONCATENATE)
def _predict_batch(
    rows: np.ndarray, channels: Channels, sample: np.ndarray, rule: ExtensionRule
) -> np.ndarray:
    def read_symmetrized_tile(tile: np.ndarray) -> np.ndarray:
        entries = channels.out_matrix.take_rows(tile, sample).to_dense(len(sample))
        if channels.in_matrix is None:
            return entries
        return (entries + channels.in_matrix.take_rows(tile, sample).to_dense(len(sample))) / 2

    tile_row_count = max(1, _TILE_ENTRIES // len(sample))
    tiles = np.split(rows, range(tile_row_count, len(rows), tile_row_count))
    return rule.predict(np.concatenate([read_symmetrized_tile(t) @ rule.weights for t in tiles]))


@reduce_with(CONCATENATE, CONCATENATE, SUM)
def compute_degrees(
    slab: Slab, directed: bool, has_loops: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the weighted degrees without self-loops, the loops, and 1 if an entry is negative.

    The degrees have one column per direction.
    """
    loops = np.zeros(slab.stop - slab.start)
    if has_loops or slab.out_rows.dense:
        loops += _convert_rows(slab.out_rows, slab.n).diagonal(slab.start)
    sums = [
        multiply_csr_rows(rows, np.ones(slab.n)) if len(rows.data) else np.diff(rows.indptr)
        for rows in _get_directions(slab, directed)
    ]
    return np.column_stack(sums) - loops[:, None], loops, int((slab.out_rows.data < 0).any())


@reduce_with(CONCATENATE)
def find_best_moves(
    slab: Slab, directed: bool, statistics: ClusterStatistics, compute_gain: Callable[..., Any]
) -> np.ndarray:
    """Return, per vertex, the current or adjacent cluster that maximizes `compute_gain`."""
    labels, weights, loops, inner_sums, volumes, includes_loops = statistics
    links = _sum_by_cluster(slab, directed, labels, len(inner_sums))
    labels, weights, loops = (values[slab.start : slab.stop] for values in (labels, weights, loops))
    vertex, cluster = np.arange(len(labels)).repeat(np.diff(links.indptr)), links.indices
    is_internal = cluster == labels[vertex]
    inner_links = np.zeros(len(labels))
    inner_links[vertex[is_internal]] = links.data[is_internal]
    inner_links -= loops
    loops = loops * includes_loops
    source_totals = inner_sums[labels] - 2 * inner_links - loops, volumes[labels] - weights
    current_gains = compute_gain(inner_links, loops, weights, *source_totals)
    vertex, cluster, data = vertex[~is_internal], cluster[~is_internal], links.data[~is_internal]
    gains = compute_gain(
        data, loops[vertex], weights[vertex], inner_sums[cluster], volumes[cluster]
    )
    best_gains = current_gains + 1e-9 * np.abs(current_gains)
    is_better = gains > best_gains[vertex]
    vertex, cluster, gains = vertex[is_better], cluster[is_better], gains[is_better]
    np.maximum.at(best_gains, vertex, gains)
    is_best, targets = gains == best_gains[vertex], labels.copy()
    targets[vertex[is_best]] = cluster[is_best]
    return targets


@reduce_with(CONCATENATE)
def sum_inner_links(slab: Slab, labels: np.ndarray) -> np.ndarray:
    """Return the sum of each vertex's entries within its cluster, including its self-loop."""
    rows, row_labels = slab.out_rows, labels[slab.start : slab.stop]
    if rows.dense:
        return np.einsum("ij,ij->i", rows.to_dense(slab.n), row_labels[:, None] == labels)
    is_internal = labels[rows.indices] == row_labels.repeat(np.diff(rows.indptr))
    values = is_internal * rows.data if len(rows.data) else is_internal
    sums, is_nonempty = np.zeros(len(row_labels)), np.diff(rows.indptr) > 0
    sums[is_nonempty] = np.add.reduceat(values, rows.indptr[:-1][is_nonempty], dtype=float)
    return sums


def _sum_by_cluster(slab: Slab, directed: bool, labels: np.ndarray, cluster_count: int) -> Any:
    """Return a (row_count, cluster_count) CSR array of entry sums, averaged over directions."""
    from scipy.sparse import csr_array

    indptr = np.arange(slab.n + 1, dtype=np.int32)
    indicator: Any = csr_array((np.ones(slab.n), labels, indptr), shape=(slab.n, cluster_count))
    if slab.out_rows.dense and cluster_count <= 64:
        indicator = indicator.toarray()
    matrices = (_convert_rows(rows, slab.n) for rows in _get_directions(slab, directed))
    sums = [csr_array(matrix @ indicator) for matrix in matrices]
    return (sums[0] + sums[1]) / 2 if directed else sums[0]


def _convert_rows(rows: CsrRows, column_count: int) -> Any:
    return rows.to_dense(column_count) if rows.dense else rows.to_scipy(column_count)


def _get_directions(slab: Slab, directed: bool) -> tuple[CsrRows, ...]:
    return (slab.out_rows, slab.in_rows)[: 1 + directed]
