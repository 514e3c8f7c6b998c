"""A graph with the null model of modularity, and its partitions."""

from typing import NamedTuple, Self

import numpy as np

from dgc.clustering.components import find_components
from dgc.clustering.weight_scaling import choose_exponent
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import SparseMatrix
from dgc.search.coarsening.contraction import contract_graph
from dgc.summary.summary import Summary


def coarsen_values(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return one of `values` per label. They must be equal within each label."""
    coarse_values = np.empty(labels.max() + 1, values.dtype)
    coarse_values[labels] = values
    return coarse_values


def round_resolution(resolution: float) -> float:
    """Round to three significant digits, so that the value is independent of the weight scale."""
    return float(f"{resolution:.3g}")


class Partition(NamedTuple):
    #: int32, consecutive from 0.
    labels: np.ndarray
    #: The fraction of the edge weight within communities, and its null model expectation.
    inner_fraction: float
    expected_fraction: float

    @property
    def community_count(self) -> int:
        return int(self.labels.max()) + 1

    def compute_modularity(self, resolution: float) -> float:
        return self.inner_fraction - resolution * self.expected_fraction


class Network(NamedTuple):
    """A graph whose nodes are vertices or groups of vertices. Its diagonal is ignored."""

    graph: Graph
    #: Each node's fraction of the degrees: one column, or two for directed modularity.
    volumes: np.ndarray
    #: The sum of the degrees, which counts both endpoints of each edge.
    total_weight: float
    #: The part of `total_weight` within nodes.
    node_inner_weight: float = 0.0
    #: int32: only nodes with equal values share a community.
    constraints: np.ndarray | None = None

    @classmethod
    def from_degrees(cls, graph: Graph, degrees: np.ndarray, use_directions: bool) -> Self:
        """`degrees` has shape (n, 1), or (n, 2) for the two directions of a directed graph."""
        degrees = degrees if use_directions else degrees.sum(axis=1, keepdims=True)
        total_weight = float(degrees.sum()) or 1.0
        network = cls(graph, degrees / (total_weight / degrees.shape[1]), total_weight)
        if graph.directed or graph.channels.out_matrix.dense:  # Convert it once, not in each pass.
            return network.contract_nodes(np.arange(graph.n_vertices, dtype=np.int32))
        return network

    @classmethod
    def from_summary(cls, summary: Summary, use_directions: bool) -> Self:
        """Return the network whose nodes are the blocks."""
        sums = summary.sums_sparse.astype(float)
        sums.data = np.ldexp(sums.data, choose_exponent(sums.data))
        degrees, matrix = np.c_[sums.sum(axis=1), sums.sum(axis=0)], (sums + sums.T).tocsr()
        loop_count = int(np.count_nonzero(diagonal := matrix.diagonal()))
        channels = Channels(SparseMatrix(CsrRows.from_scipy(matrix)))
        graph = Graph(channels, (matrix.nnz + loop_count) // 2, loop_count, weighted=True)
        network = cls.from_degrees(graph, degrees, use_directions)
        return network._replace(node_inner_weight=float(diagonal.sum()))

    def compute_penalty(self, resolution: float) -> float:
        """Return the `penalty` of `cluster_nodes` that maximizes modularity."""
        return resolution * self.total_weight / self.volumes.shape[1]

    def sum_volumes(self, labels: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(labels, column) for column in self.volumes.T])

    def contract_nodes(self, labels: np.ndarray) -> Self:
        """Return the network of the clusters. Its modularity lacks the edges within them."""
        graph = contract_graph(self.graph, labels, ignore_directions=True, sort_columns=False)
        constraints = None if self.constraints is None else coarsen_values(self.constraints, labels)
        return self._replace(graph=graph, volumes=self.sum_volumes(labels), constraints=constraints)

    def score_labels(self, labels: np.ndarray, split: bool = True) -> Partition:
        """Return the partition of `labels`. `split` separates the components of each community."""
        components, inner_weight = find_components(self.graph, labels)
        volumes = self.sum_volumes(labels := components if split else labels)
        inner_fraction = (inner_weight + self.node_inner_weight) / self.total_weight
        return Partition(labels, inner_fraction, float((volumes[:, 0] * volumes[:, -1]).sum()))
