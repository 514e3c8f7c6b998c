"""Clustering objectives, and local search on blocks or vertices that maximizes them.

`compute_gain(links, loop, weight, inner_sum, volume)` is the gain from adding a vertex to a
cluster. `links` is the sum of the entries between them, `loop` and `weight` are the vertex's, and
`inner_sum` and `volume` are the cluster's sums of internal entries and of vertex weights.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dgc.clustering.passes import ClusterStatistics, ExtensionRule, find_best_moves, sum_inner_links
from dgc.clustering.reduced_graph import encode_one_hot, sum_by_group
from dgc.clustering.vertex_graph import VertexGraph

#: The maximum number of sweeps in `move_blocks` and `move_vertices`.
_MAX_SWEEP_COUNT = 24
#: The lower bound on a volume in a denominator, which prevents division by zero.
_MIN_VOLUME = 1e-300


@dataclass(frozen=True)
class Association:
    """The sum over clusters of inner sum / volume.

    With degree weights it is equivalent to the normalized cut, with unit weights to kernel k-means.
    """

    by_degree: bool

    def compute_value(self, inner_sums: np.ndarray, volumes: np.ndarray) -> float:
        return float((inner_sums / np.maximum(volumes, _MIN_VOLUME)).sum())

    def compute_gain(self, *terms: np.ndarray) -> np.ndarray:
        links, loop, weight, inner_sum, volume = terms
        # After its only vertex is removed, a cluster's volume is rounding error.
        mean = inner_sum / np.where(volume > 1e-9 * weight + _MIN_VOLUME, volume, np.inf)
        return (2 * links + loop - weight * mean) / np.maximum(volume + weight, _MIN_VOLUME)


@dataclass(frozen=True)
class Modularity:
    """The sum over clusters of inner sum - `penalty` * volume ** 2."""

    penalty: float
    by_degree = True

    def compute_value(self, inner_sums: np.ndarray, volumes: np.ndarray) -> float:
        return float(inner_sums.sum() - self.penalty * volumes @ volumes)

    def compute_gain(self, *terms: np.ndarray) -> np.ndarray:
        links, _, weight, _, volume = terms
        return links - self.penalty * weight * volume


type Objective = Association | Modularity


def move_blocks(
    sums: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    objective: Objective,
    order: np.ndarray,
) -> np.ndarray:
    """Move each block in `order` to its best cluster, and repeat until the labels converge."""
    labels, loops, cluster_sizes = labels.copy(), sums.diagonal(), np.bincount(labels)
    inner_sums, volumes = sum_by_group(sums, labels).diagonal().copy(), np.bincount(labels, weights)
    for _ in range(_MAX_SWEEP_COUNT):
        previous_labels = labels.copy()
        for block in order.tolist():
            source, loop, weight = labels[block], loops[block], weights[block]
            if cluster_sizes[source] == 1:
                continue
            links = np.bincount(labels, sums[block], len(volumes))
            links[source] -= loop
            inner_sums[source] -= 2 * links[source] + loop
            volumes[source] -= weight
            gains = objective.compute_gain(links, loop, weight, inner_sums, volumes)
            target = gains.argmax()
            if gains[target] - gains[source] <= 1e-9 * abs(gains[source]):
                target = source
            inner_sums[target] += 2 * links[target] + loop
            volumes[target] += weight
            cluster_sizes[source] -= 1
            cluster_sizes[target] += 1
            labels[block] = target
        if (labels == previous_labels).all():
            break
    return labels


def move_vertices(
    graph: VertexGraph,
    labels: np.ndarray,
    objective: Objective,
    rng: np.random.Generator,
    fixed_vertices: np.ndarray | None = None,
) -> ClusterStatistics:
    """Move vertices to their best clusters in synchronous sweeps while `objective` increases."""
    cluster_count, n, runner = int(labels.max()) + 1, len(labels), graph.runner
    weights = graph.degrees if objective.by_degree else np.ones(n)

    def compute_statistics(labels: np.ndarray) -> ClusterStatistics:
        links = runner.run_pass(sum_inner_links, labels) - objective.by_degree * graph.loops
        sums, volumes = (np.bincount(labels, values, cluster_count) for values in (links, weights))
        includes_loops = not objective.by_degree
        return ClusterStatistics(labels, weights, graph.loops, sums, volumes, includes_loops)

    statistics, directed = compute_statistics(labels.astype(np.int32)), runner.graph.directed
    for _ in range(_MAX_SWEEP_COUNT):
        targets = runner.run_pass(find_best_moves, directed, statistics, objective.compute_gain)
        if fixed_vertices is not None:
            targets[fixed_vertices] = statistics.labels[fixed_vertices]
        moved_vertices = np.flatnonzero(targets != statistics.labels)
        objective_value = objective.compute_value(statistics.inner_sums, statistics.volumes)
        has_converged = len(moved_vertices) < n // 2000
        while len(moved_vertices):
            labels = statistics.labels.copy()
            labels[moved_vertices] = targets[moved_vertices]
            if np.bincount(labels, minlength=cluster_count).all():
                candidate = compute_statistics(labels)
                if (
                    objective.compute_value(candidate.inner_sums, candidate.volumes)
                    > objective_value
                ):
                    statistics = candidate
                    break
            # Simultaneous moves of adjacent vertices can cancel out, so retry with a random half.
            moved_vertices = rng.permutation(moved_vertices)[: len(moved_vertices) // 2]
        if has_converged or not len(moved_vertices):
            break
    return statistics


def make_extension_rule(
    labels: np.ndarray, inner_sums: np.ndarray, volumes: np.ndarray, objective: Objective
) -> ExtensionRule:
    """Return the rule that assigns a new vertex to the cluster with the largest gain."""
    predict = partial(_predict_labels, objective, inner_sums, volumes)
    return ExtensionRule(encode_one_hot(labels, len(volumes)), predict)


def _predict_labels(
    objective: Objective, inner_sums: np.ndarray, volumes: np.ndarray, links: np.ndarray
) -> np.ndarray:
    if not objective.by_degree:
        # In kernel k-means the vertex's self-loop adds a nearly constant term to every gain.
        return (2 * links / volumes - inner_sums / volumes**2).argmax(axis=1).astype(np.int32)
    degrees = links.sum(axis=1, keepdims=True)
    gains = objective.compute_gain(links, np.zeros(1), degrees, inner_sums, volumes)
    return np.where(volumes > 0, gains, -np.inf).argmax(axis=1).astype(np.int32)
