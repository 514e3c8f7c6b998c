"""Weighted k-means, on coordinates and on a reduced kernel."""

import numpy as np

from dgc.clustering.objectives import Association, move_blocks
from dgc.clustering.problem import ClusteringProblem, Solution

#: The default maximum number of restarts, and the maximum number of Lloyd iterations in each.
_RESTART_COUNT, _MAX_ITERATIONS = 10, 50


def cluster_kernel_kmeans(problem: ClusteringProblem, cluster_count: int) -> Solution:
    """Cluster the blocks' centroids in the kernel's feature space, then refine the vertices."""
    reduced, sqrt_sizes = problem.reduced, problem.reduced.sizes**0.5
    values, vectors = np.linalg.eigh(reduced.kernel * np.outer(sqrt_sizes, sqrt_sizes))
    is_significant = values >= 1e-9 * max(values[-1], 0)
    points = vectors[:, is_significant] * values[is_significant].clip(0) ** 0.5
    points = points / sqrt_sizes[:, None]
    # Clusters overlap more here than in a spectral embedding, so there are more local minima.
    labels = fit_kmeans(points, reduced.sizes, cluster_count, problem.rng, 4 * _RESTART_COUNT)
    sums, objective = reduced.sums + np.diag(reduced.loops), Association(by_degree=False)
    labels = move_blocks(sums, reduced.sizes, labels, objective, np.arange(reduced.k))
    return problem.refine_labels(labels[problem.blocks], objective)


def fit_kmeans(
    points: np.ndarray,
    weights: np.ndarray,
    k: int,
    rng: np.random.Generator,
    max_restarts: int = _RESTART_COUNT,
) -> np.ndarray:
    """Return the labels with the lowest inertia over several restarts. No cluster is empty."""
    restarts = range(max(2, min(max_restarts, 320 // k)))
    runs = (run_lloyd(points, weights, _seed_centroids(points, weights, k, rng)) for _ in restarts)
    return min(runs, key=lambda run: run[1])[0]


def run_lloyd(
    points: np.ndarray, weights: np.ndarray, centroids: np.ndarray
) -> tuple[np.ndarray, float]:
    """Run Lloyd's algorithm from `centroids`, and return the labels and the weighted inertia."""
    labels = np.full(len(points), -1)
    for _ in range(_MAX_ITERATIONS):
        distances = _compute_squared_distances(points, centroids)
        previous_labels, labels = labels, distances.argmin(axis=1)
        costs = weights * distances[np.arange(len(points)), labels]
        for empty_cluster in np.flatnonzero(np.bincount(labels, minlength=len(centroids)) == 0):
            labels[np.where(np.bincount(labels)[labels] > 1, costs, -1).argmax()] = empty_cluster
        if (labels == previous_labels).all():
            break
        centroids = compute_centroids(points, weights, labels)
    return labels, float(costs.sum())


def compute_centroids(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    member_weights = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return member_weights @ points / member_weights.sum(axis=1, keepdims=True)


def _seed_centroids(
    points: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Return k initial centroids by greedy k-means++."""
    indices, min_distances = [], np.ones(len(points))
    for step in range(k):
        cdf = np.cumsum(weights * min_distances)
        candidates = np.searchsorted(cdf, rng.random(2 + int(np.log(k))) * cdf[-1])
        distances = _compute_squared_distances(points[candidates], points)
        distances = np.minimum(distances, min_distances) if step else distances[:1]
        best_index = (distances @ weights).argmin()
        indices.append(candidates[best_index])
        min_distances = distances[best_index]
    return points[indices]


def _compute_squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    squared_norms = np.einsum("ij,ij->i", x, x)[:, None] + np.einsum("ij,ij->i", y, y)
    return np.maximum(squared_norms - 2 * x @ y.T, 0)
