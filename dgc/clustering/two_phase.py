"""Two-phase clustering (thesis chapter 3): a regular partition, then dominant sets of classes."""

import numpy as np

from dgc.clustering.problem import ClusteringProblem
from dgc.clustering.reduced_graph import ReducedGraph
from dgc.clustering.vertex_graph import VertexGraph
from dgc.regularity.partitioning import regular_partition

EPSILON = 0.1


def build_regular_problem(graph: VertexGraph, k: int | None, seed: int) -> ClusteringProblem:
    """Reduce `graph` by a regular partition, for k clusters. Exceptional vertices get block -1."""
    partition = regular_partition(graph.runner.graph, EPSILON, seed=seed)
    rng, n = np.random.default_rng(seed), len(graph.degrees)
    if k is not None and k > partition.k:
        # There are too few classes, so split them by weighted degree (thesis 3.8.3).
        ranks = np.argsort(np.lexsort((graph.degrees, partition.labels)))
        return ClusteringProblem.from_graph(graph, ranks * min(n, 2 * k) // n, rng)
    # Irregular pairs are kept: they are rare overall, but they are the pairs within clusters.
    means = (partition.densities + partition.densities.T) / 2
    reduced = ReducedGraph.from_means(np.full(partition.k, float(partition.class_size)), means)
    return ClusteringProblem(reduced, partition.labels, rng, graph)
