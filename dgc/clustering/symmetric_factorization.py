"""Soft clustering (thesis 4.6): fit the off-diagonal entries by alpha Y Y', that is, R = alpha I.

Row i of Y holds the cluster probabilities of vertex i. Unlike the relaxation of the multiplicative
solver, whose minima are hard assignments, this objective has fractional minima.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dgc.clustering.passes import ExtensionRule
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.reduced_graph import encode_one_hot
from dgc.clustering.spectral import cluster_blocks

#: Limits on the gradient steps for blocks, for vertices and for new vertices.
_MAX_BLOCK_STEPS, _MAX_VERTEX_STEPS, _MAX_PREDICTION_STEPS = 1000, 40, 30
#: A fit has converged if a step changes every membership by less than this value.
_TOLERANCE = 1e-6


def cluster_soft(problem: ClusteringProblem, cluster_count: int) -> Solution:
    reduced, blocks, rng, graph = problem
    y = encode_one_hot(cluster_blocks(reduced, cluster_count, rng))
    multiply = partial(np.matmul, reduced.sums / reduced.sizes[:, None])
    y = _fit_memberships(multiply, reduced.sizes, y, _MAX_BLOCK_STEPS)[0]
    if graph is None:
        return Solution(y.argmax(axis=1)[blocks], None, y[blocks])
    graph.reserve_memory(10 * cluster_count)
    sizes = np.ones(len(blocks))
    y, alpha = _fit_memberships(graph.multiply_matrix, sizes, y[blocks], _MAX_VERTEX_STEPS)
    rule = ExtensionRule(y / alpha, partial(_predict_memberships, y.T @ y))
    return Solution(y.argmax(axis=1), rule, y)


def _fit_memberships(
    multiply: Callable[[np.ndarray], np.ndarray], sizes: np.ndarray, y: np.ndarray, max_steps: int
) -> tuple[np.ndarray, float]:
    """Return Y and alpha after projected gradient steps. Row i represents `sizes[i]` vertices."""

    def evaluate_fit(y: np.ndarray) -> tuple[float, float, np.ndarray, float]:
        """Return the explained sum of squares, alpha, the gradient and a curvature bound."""
        links, gram, diagonal = multiply(y), y.T * sizes @ y, np.einsum("ij,ij->i", y, y)
        inner_product = sizes @ np.einsum("ij,ij->i", y, links)
        squared_norm = (gram**2).sum() - sizes @ diagonal**2
        alpha = inner_product / squared_norm if inner_product > 0 and squared_norm > 1e-9 else 0.0
        gradient = links / (alpha or 1) - y @ gram + diagonal[:, None] * y
        return alpha * inner_product, alpha or 1, gradient, gram.sum(axis=1).max()

    step_size, (score, alpha, gradient, curvature) = 1.0, evaluate_fit(y)
    for _ in range(max_steps):
        candidate = _project_to_simplex(y + step_size / curvature * gradient)
        max_change, evaluation = np.abs(candidate - y).max(), evaluate_fit(candidate)
        if evaluation[0] >= score:
            y, (score, alpha, gradient, curvature) = candidate, evaluation
        else:
            step_size /= 2
        if max_change < _TOLERANCE:
            break
    return y, alpha


def _project_to_simplex(rows: np.ndarray) -> np.ndarray:
    excess = np.cumsum(-np.sort(-rows, axis=1), axis=1) - 1
    thresholds = (excess / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(rows - thresholds, 0)


def _predict_memberships(gram: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Return the least-squares memberships of new vertices, given Y'Y and entries @ Y / alpha."""
    y = _project_to_simplex(links / np.maximum(gram.diagonal(), 1))
    for _ in range(_MAX_PREDICTION_STEPS):
        previous_y, y = y, _project_to_simplex(y + (links - y @ gram) / gram.sum(axis=1).max())
        if np.abs(y - previous_y).max() < 1e-3:
            break
    return y
