"""Clusters of adjacent vertices, from which the multilevel searches start."""

from collections.abc import Iterator
from math import ceil, log

import numpy as np

from dgc.blockmodel.problem import Problem
from dgc.blockmodel.sparse.contraction import compact_parents
from dgc.execution.progress import report_progress
from dgc.search.coarsening.contraction import contract_graph
from dgc.search.coarsening.local_moves import cluster_nodes

#: Blocks of a nested fit have a few hundred edges, and the initial clusters must be smaller. Their
#: volume is bounded in mean degrees, and in square roots of the graph's volume.
_FINE_MEAN_DEGREES, _FINE_ROOT_VOLUMES = 400, 10
#: The ratio of the cluster volumes of consecutive levels.
_LEVEL_RATIO = 4


def get_degrees(problem: Problem) -> np.ndarray:
    """Return the edge count of each vertex in both directions. Their sum is the graph's volume."""
    return problem.graph_statistics.degrees.sum(axis=0, dtype=float)


def compute_fine_volume(degrees: np.ndarray) -> float:
    """Return a volume that is well below those of the finest blocks of a nested fit."""
    volume = min(_FINE_MEAN_DEGREES * degrees.mean(), _FINE_ROOT_VOLUMES * degrees.sum() ** 0.5)
    return max(float(volume), 1.0)


def iter_cluster_levels(
    problem: Problem, volume: float, ratio: float, seed: int
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield nested vertex labels, and the matrix entries of the graph of their clusters.

    The first clusters have degree sums up to about `volume`, which grows by `ratio` per level. A
    cluster of a two-mode graph gets one label on each side. The last level covers the whole volume.
    """
    graph, degrees, sides = problem.graph, get_degrees(problem), problem.coarsest_partition.labels
    labels = np.arange(graph.n_vertices)
    while True:
        report_progress(f"coarsening {graph.n_vertices:,} nodes")
        count_edges = graph is problem.graph
        clusters = cluster_nodes(graph, degrees, 1 / volume, seed, None, 4, count_edges=count_edges)
        graph = contract_graph(
            graph, clusters, count_edges=count_edges, ignore_directions=True, sort_columns=False
        )
        labels, degrees, volume = clusters[labels], np.bincount(clusters, degrees), volume * ratio
        yield compact_parents([2 * labels + sides])[0], graph.n_entries
        if volume > degrees.sum():
            return


def build_coarse_levels(problem: Problem, seed: int) -> list[np.ndarray]:
    """Return the initial levels of a nested fit as vertex labels, finest first."""
    volume = compute_fine_volume(get_degrees(problem))
    levels = [labels for labels, _ in iter_cluster_levels(problem, volume, _LEVEL_RATIO, seed)]
    # Clusters with few edges between them stay separate. Merging copies of them gives upper levels.
    level_count = ceil(log(levels[0].max() + 1, _LEVEL_RATIO))
    return levels + levels[-1:] * (level_count - len(levels))


def cluster_within_blocks(
    problem: Problem, labels: np.ndarray, volume: float, seed: int
) -> np.ndarray:
    """Return groups of adjacent vertices within blocks, which single moves cannot transfer."""
    return cluster_nodes(
        problem.graph, get_degrees(problem), 1 / volume, seed, labels, 2, count_edges=True
    )
