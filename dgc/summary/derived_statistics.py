"""Block statistics that are derived from a summary."""

from math import hypot, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dgc.graph_operations.moments import compute_block_norm
from dgc.summary.block_pairs import get_entries, get_row_indices
from dgc.summary.summary import Summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The minimum standard deviation, relative to the entries. It keeps an exact fit's scores finite.
_STD_FLOOR = 3e-5


class WeightMoments(NamedTuple):
    global_mean: float
    #: The standard deviation of a weight about the mean of its block pair.
    std: float

    def estimate_means(self, sums: np.ndarray, edge_counts: np.ndarray) -> np.ndarray:
        """Return mean weights, shrunk by one pseudo-edge, which stabilizes sparse block pairs."""
        return (sums + self.global_mean) / (edge_counts + 1)


def get_second_side_mask(summary: Summary) -> np.ndarray:
    """Return a Boolean mask of the blocks on the second side of a two-mode graph."""
    return summary.block_sides > 0


def get_edge_counts(summary: Summary) -> csr_array:
    """Return the k x k counts of nonzero entries."""
    return summary.sums_sparse if summary.counts_sparse is None else summary.counts_sparse


def get_stored_pair_counts(summary: Summary) -> np.ndarray:
    """Return the number of observed pairs for each stored entry of `sums_sparse`."""
    return summary.count_pairs(get_row_indices(summary.sums_sparse), summary.sums_sparse.indices)


def compute_between_norm(summary: Summary, center: float) -> float:
    """Return the Frobenius norm of the block means minus `center`, over the observed pairs."""
    pair_counts = get_stored_pair_counts(summary)
    return compute_block_norm(summary.sums_sparse.data, pair_counts, summary.pair_count, center)


def compute_residual_std(summary: Summary) -> float:
    """Return the standard deviation of an entry about its block mean. Its square may underflow."""
    norm = max(summary.fit.error, _STD_FLOOR * compute_between_norm(summary, summary.global_mean))
    return norm / sqrt(max(summary.pair_count, 1)) or abs(summary.global_mean) or 1.0


def compute_weight_moments(summary: Summary) -> WeightMoments:
    matrix = get_edge_counts(summary)
    sums = get_entries(summary.sums_sparse, get_row_indices(matrix), matrix.indices)
    counts, edge_count = matrix.data, max(matrix.sum(), 1)
    moments = WeightMoments(sums.sum() / edge_count, 0.0)
    means = moments.estimate_means(sums, counts)
    norm = hypot(summary.fit.error, compute_between_norm(summary, 0.0)) or 1.0
    explained_fraction = (means / norm * (2 * sums - counts * means) / norm).sum()
    return moments._replace(
        std=norm * sqrt(max(1 - explained_fraction, _STD_FLOOR**2) / edge_count)
    )
