"""Random adjacency matrices and masks for the link prediction tests."""

import numpy as np


def sample_matrix(graph_type, n=60, seed=0):
    """Return an adjacency matrix with three blocks, and the expected value of each entry."""
    rng = np.random.default_rng(seed)
    column_count = 2 * n // 3 if graph_type == "two-mode" else n
    row_labels, column_labels = np.arange(n)[:, None] % 3, np.arange(column_count) % 3
    is_dense = (row_labels + (graph_type == "directed")) % 3 == column_labels
    shape = is_dense.shape
    probability = np.ones(shape) if graph_type == "complete" else np.where(is_dense, 0.6, 0.08)
    means = {"weighted": 1 + 4 * is_dense, "complete": 1 + 4 * is_dense, "signed": 4 * is_dense - 2}
    mean_weight = means.get(graph_type, 1)
    noise = rng.uniform(0.5, 1.5, shape) if np.ndim(mean_weight) else 1
    matrix = (rng.random(shape) < probability) * mean_weight * noise * 1.0
    if graph_type not in ("directed", "two-mode"):
        matrix = np.triu(matrix) + np.triu(matrix, 1).T
    if graph_type not in ("loops", "two-mode"):
        np.fill_diagonal(matrix, 0)
    return matrix, probability * mean_weight


def sample_pairs(matrix, fraction=0.15, seed=1):
    """Return distinct random (row, column) pairs, above the diagonal if `matrix` is square."""
    is_selected = np.random.default_rng(seed).random(matrix.shape) < fraction
    return np.argwhere(np.triu(is_selected, 1) if len(set(matrix.shape)) == 1 else is_selected)
