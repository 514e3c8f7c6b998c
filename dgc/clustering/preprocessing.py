"""Prepare a graph for clustering: load a sample into memory, and fit a fine partition."""

import numpy as np

from dgc.compression.full_fit import fit_blocks
from dgc.execution.progress import report_progress
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import DenseMatrix, SparseMatrix
from dgc.graph_operations.subgraph import extract_subgraph

#: A graph with at most this many vertices is not compressed: each vertex is a block.
_MAX_UNCOMPRESSED_SIZE = 256
#: The block count for an in-memory sample, unless the cluster count requires more.
_SAMPLE_BLOCK_COUNT = 128
#: The maximum block count of a network's refit, unless the cluster count requires more.
_MAX_BLOCK_COUNT = 1024
#: A sparsified kernel is compressed through its k-nearest-neighbor graph with this k.
_NEIGHBOR_COUNT = 8
#: An entry below this fraction of both its row and column maxima is negligible in a cut.
_SPARSIFICATION_THRESHOLD = 1e-4


class InMemoryGraph(Graph):
    """A small graph stored as a single slab, so that its passes bypass the scheduler."""

    @property
    def borders(self) -> np.ndarray:
        return np.array([0, self.n_vertices])


def load_sample(graph: Graph, sample: np.ndarray, sparsify: bool) -> InMemoryGraph:
    """Return the symmetrized subgraph on `sample`. `sparsify` drops negligible entries."""
    m = len(sample)
    values = extract_subgraph(graph, sample).channels.out_matrix.read_rows(0, m).to_dense(m)
    values = (values + values.T) / 2 if graph.directed else values
    if sparsify and m > _MAX_UNCOMPRESSED_SIZE and (rows := _sparsify_matrix(values)):
        return InMemoryGraph(Channels(SparseMatrix(rows)), len(rows.data) // 2, weighted=True)
    n_loops = int(np.count_nonzero(values.diagonal()))
    n_edges = (int(np.count_nonzero(values)) + n_loops) // 2
    return InMemoryGraph(Channels(DenseMatrix(values)), n_edges, n_loops, weighted=graph.weighted)


def _sparsify_matrix(values: np.ndarray) -> CsrRows | None:
    """Return the significant off-diagonal entries, or None if `values` is signed or too dense."""
    from scipy.sparse import csr_array

    if values.min() < 0:
        return None
    loops, m = values.diagonal().copy(), len(values)
    np.fill_diagonal(values, 0)
    is_significant = values > _SPARSIFICATION_THRESHOLD * values.max(axis=1, keepdims=True)
    np.fill_diagonal(values, loops)
    if np.count_nonzero(is_significant) > m * max(m // 4, 64):
        return None
    flat_indices = np.flatnonzero(is_significant)
    indptr = np.searchsorted(flat_indices, np.arange(m + 1) * m)
    matrix = csr_array((values.ravel()[flat_indices], flat_indices % m, indptr), shape=(m, m))
    return CsrRows.from_scipy(matrix.maximum(matrix.T))


def fit_fine_blocks(graph: Graph, cluster_count: int | None, seed: int) -> np.ndarray:
    """Return the labels of a partition that is much finer than `cluster_count` clusters."""
    n, min_k = graph.n_vertices, 3 * (cluster_count or 0)
    if n <= max(_MAX_UNCOMPRESSED_SIZE, 2 * min_k):
        return np.arange(n, dtype=np.int32)
    report_progress("Compressing the graph")
    if isinstance(graph, InMemoryGraph):
        k = max(_SAMPLE_BLOCK_COUNT, min_k)
        if graph.channels.out_matrix.dense:
            return fit_blocks(graph, k // 2, "least-squares", seed, "low").labels
        # Least squares would put all vertices with small entries in one block, however distant.
        return fit_blocks(_build_knn_graph(graph), k, "degree-corrected", seed, "low").labels
    summary = fit_blocks(graph, None, "degree-corrected", seed, "normal")
    # The minimum description length partition merges small and weakly separated communities.
    if summary.k >= (k := max(min_k, min(n // 8, max(2 * summary.k, 64), _MAX_BLOCK_COUNT))):
        return summary.labels
    return fit_blocks(graph, k, "degree-corrected", seed, "low", summary.labels).labels


def _build_knn_graph(graph: Graph) -> InMemoryGraph:
    """Return the unweighted graph of each vertex's `_NEIGHBOR_COUNT` largest entries."""
    matrix = graph.to_scipy()
    rows = np.arange(graph.n_vertices).repeat(np.diff(matrix.indptr))
    order = np.argsort(rows - matrix.data / (2 * matrix.data.max(initial=1e-300)), kind="stable")
    matrix.data[order] = np.arange(len(rows)) - matrix.indptr[rows] < _NEIGHBOR_COUNT
    matrix = matrix + matrix.T
    matrix.eliminate_zeros()
    return InMemoryGraph(Channels(SparseMatrix(CsrRows.from_scipy(matrix, False))), matrix.nnz // 2)
