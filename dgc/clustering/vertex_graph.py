"""The vertex-level input graph of a clustering method, symmetrized and without self-loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dgc.clustering.passes import BYTES_PER_ENTRY, compute_degrees
from dgc.clustering.reduced_graph import ReducedGraph
from dgc.execution.pass_runner import PassRunner
from dgc.graph.graph import Graph
from dgc.graph_operations.block_sums import compute_block_sums
from dgc.graph_operations.matrix_product import multiply_adjacency


class VertexGraph(NamedTuple):
    runner: PassRunner
    #: Weighted degrees, excluding self-loops.
    degrees: np.ndarray
    loops: np.ndarray
    signed: bool

    def multiply_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """Return the symmetrized, loopless adjacency matrix times an (n, m) `matrix`."""
        product = multiply_adjacency(self.runner, matrix)
        if self.runner.graph.directed:
            product = (product + multiply_adjacency(self.runner, matrix, transpose=True)) / 2
        return product - self.loops[:, None] * matrix

    def build_reduced_graph(self, blocks: np.ndarray) -> ReducedGraph:
        sizes, loops = np.bincount(blocks).astype(float), np.bincount(blocks, self.loops)
        sums = compute_block_sums(self.runner, blocks, len(sizes))[0]
        sums = (sums + sums.T) / 2 - np.diag(loops)
        return ReducedGraph(sizes, sums if self.signed else abs(sums), loops)

    def reserve_memory(self, column_count: int = 0) -> None:
        """Reserve memory for local moves and for an (n, column_count) float64 array."""
        graph = self.runner.graph
        slab_entries = graph.n_entries * (1 + graph.directed) // len(self.runner.spans)
        self.runner.reserve_memory(
            f"Clustering {graph.n_vertices:,} vertices",
            resident_bytes=(72 + 8 * column_count) * graph.n_vertices,
            task_bytes=(12 if graph.channels.out_matrix.dense else BYTES_PER_ENTRY) * slab_entries,
        )


@contextmanager
def open_vertex_graph(graph: Graph) -> Iterator[VertexGraph]:
    with PassRunner(graph) as runner:
        degrees, loops, signed = read_degrees(runner)
        yield VertexGraph(runner, degrees.mean(axis=1), loops, signed)


def read_degrees(runner: PassRunner) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the loopless degrees by direction, the loops, and whether an entry is negative."""
    graph = runner.graph
    degrees, loops, negative_count = runner.run_pass(
        compute_degrees, graph.directed, graph.n_loops > 0
    )
    return degrees, loops, bool(negative_count)
