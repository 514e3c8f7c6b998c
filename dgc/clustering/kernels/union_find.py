"""Union-find, in which the root of a set is its lowest index."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_inline, jit_kernel


@jit_inline
def _find_root(parents: np.ndarray, vertex: int) -> np.uint32:
    root = np.uint32(vertex)
    while np.uint32(parents[root]) != root:
        parents[root] = parents[np.uint32(parents[root])]
        root = np.uint32(parents[root])
    return root


@jit_kernel
def join_inner_edges(rows: CsrRows, start: int, labels: np.ndarray, parents: np.ndarray) -> float:
    """Join adjacent vertices with equal `labels`. Return the sum of those entries, except loops.

    `rows` belong to a symmetric matrix, so only the entries below the diagonal are read.
    """
    inner_sum, has_weights = 0.0, len(rows.data) > 0
    for row in range(len(rows.indptr) - 1):
        vertex = start + row
        root, label = _find_root(parents, vertex), labels[vertex]
        for p in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            neighbor = np.uint32(rows.indices[p])
            if neighbor < vertex and labels[neighbor] == label:
                inner_sum += rows.data[p] if has_weights else 1.0
                if parents[neighbor] != root:
                    neighbor_root = _find_root(parents, rows.indices[p])
                    parents[max(root, neighbor_root)] = min(root, neighbor_root)
                    root = min(root, neighbor_root)
    return 2 * inner_sum


@jit_kernel
def join_pairs(
    first_vertices: np.ndarray, second_vertices: np.ndarray, parents: np.ndarray
) -> None:
    """Join each pair of vertices, then set every parent to its root."""
    for index in range(len(first_vertices)):
        root, second_root = (
            _find_root(parents, first_vertices[index]),
            _find_root(parents, second_vertices[index]),
        )
        parents[max(root, second_root)] = min(root, second_root)
    for vertex in range(len(parents)):
        parents[vertex] = parents[np.uint32(parents[vertex])]
