"""The class means of features, and their principal axes."""

from typing import NamedTuple

import numpy as np

from dgc.execution.progress import report_progress
from dgc.feature_kernel.passes import column_moments
from dgc.io.feature_matrix import Features

#: A column is scaled by its within-class variance, with this fraction of its total variance as a
#: lower bound, so that a column that determines the class cannot dominate all others.
_MIN_NOISE_FRACTION = 0.1
#: An axis is kept if its scatter exceeds the maximum over random groupings by this factor.
_NULL_SCATTER_FACTOR = 1.05


class ClassMoments(NamedTuple):
    columns: column_moments.ColumnStatistics
    #: The divisor that standardizes each column.
    scale: np.ndarray
    #: The between-class fraction of each column's variance.
    explained_fractions: np.ndarray
    #: (folds, k, columns): sums of standardized features; and (folds, k): their row counts
    sums: np.ndarray
    sizes: np.ndarray
    #: The largest between-class scatter of random classes along any axis.
    null_scatter: float


def compute_class_moments(
    features: Features,
    rows: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    standardize: bool,
    rng: np.random.Generator,
) -> ClassMoments:
    """Sum `rows` of `features` by label and fold, in two passes. Label -1 excludes a vertex."""
    report_progress("Summing the features of each class")
    rows, folds, labels = rows[labels >= 0], folds[labels >= 0], labels[labels >= 0]
    n, k = len(rows), int(labels.max()) + 1
    cell_count, null_group_count = k * (int(folds.max()) + 1), min(n, 3 * k + 128)
    groups = np.full((len(features), 2), -1, np.int32)
    groups[rows, 0] = folds.astype(np.int32) * k + labels
    groups[rows, 1] = cell_count + rng.permutation(n) % null_group_count
    columns = column_moments.compute_column_statistics(features, groups[:, 0] >= 0)
    means, sizes = columns.means, np.bincount(groups[rows].ravel())
    sums, squares = column_moments.compute_group_sums(features, groups, len(sizes), means)
    fold_sums = sums[:cell_count].reshape(-1, k, len(squares))
    fold_sizes = sizes[:cell_count].reshape(-1, k)
    between_squares = 1 / np.maximum(fold_sizes.sum(axis=0), 1) @ fold_sums.sum(axis=0) ** 2
    # A constant column deviates from its mean by rounding error, which must not count as signal.
    is_varying = squares > n * (1e-11 * means) ** 2
    noise_variance = np.maximum(
        (squares - between_squares) / max(n - k, 1), _MIN_NOISE_FRACTION * squares / n
    )
    # Scaling by variance alone would give sparse and dense binary columns equal weight.
    p = columns.nonzero_counts / n
    is_binary = is_varying & np.isclose(means, p) & np.isclose(squares / n, p - p**2)
    noise_variance[is_binary] += noise_variance[is_binary].sum() / max(is_binary.sum(), 1)
    scale = np.sqrt(np.where(is_varying & standardize, noise_variance, 1))
    sums *= is_varying / scale
    explained_fractions = np.divide(
        between_squares, squares, np.zeros_like(squares), where=is_varying
    ).clip(0, 1)
    scatter = _estimate_null_scatter(sums[cell_count:] / np.sqrt(sizes[cell_count:, None]), k, rng)
    return ClassMoments(columns, scale, explained_fractions, fold_sums, fold_sizes, scatter)


def _estimate_null_scatter(group_sums: np.ndarray, k: int, rng: np.random.Generator) -> float:
    """Return the largest scatter eigenvalue of k - 1 random groups, a null model of k classes."""
    sample_count, group_count = min(100, 3 + 4000 // k), max(k - 1, 1)
    samples = (
        group_sums[rng.permutation(len(group_sums))[:group_count]] for _ in range(sample_count)
    )
    grams = (x @ x.T if len(x) < x.shape[1] else x.T @ x for x in samples)
    return _NULL_SCATTER_FACTOR * max(np.linalg.eigvalsh(gram)[-1] for gram in grams)


def compute_principal_axes(
    moments: ClassMoments, variance: float, folds: np.ndarray | slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `components`, `variance_shares` and `class_means` of `LatentFeatures` for `folds`."""
    sums, sizes = moments.sums[folds].sum(axis=0), moments.sizes[folds].sum(axis=0)
    means = sums / np.maximum(sizes, 1)[:, None]
    deviations = (means - sums.sum(axis=0) / max(sizes.sum(), 1)) * np.sqrt(sizes)[:, None]
    _, singular_values, components = np.linalg.svd(deviations, full_matrices=False)
    scatter = singular_values**2
    fractions = scatter / (scatter.sum() or 1)
    significant_count = int((scatter > max(moments.null_scatter, 1e-12 * scatter[0])).sum())
    p = min(int((np.cumsum(fractions) <= variance).sum()) + 1, significant_count)
    largest_loadings = components[np.arange(p), np.abs(components[:p]).argmax(axis=1)]
    components = components[:p] * np.sign(largest_loadings)[:, None]
    return components, fractions[:p], means @ components.T
