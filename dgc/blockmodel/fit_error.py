"""The error of a graph's block means, and the fraction of the graph that they explain."""

from math import sqrt

import numpy as np

from dgc.graph_operations.moments import Moments, compute_block_norm


def compute_fit_error(
    model: str, nonzeros: Moments, sums: np.ndarray, pairs: np.ndarray, pair_count: float
) -> tuple[float, float]:
    """Return `Fit.error` and `Fit.explained`, given the moments of the nonzero entries.

    The other arguments after `model` are those of `compute_block_norm`.
    """
    moments = nonzeros.pad_with_zeros(pair_count)
    if moments.centered_norm == 0:
        return 0.0, 1.0
    # Deviations from the mean entry avoid the cancellation that a large offset would cause.
    between_norm = compute_block_norm(sums, pairs, pair_count, moments.mean)
    ratio = min(between_norm / moments.centered_norm, 1.0)
    error = moments.centered_norm * sqrt(1 - ratio * ratio)
    is_centered = model == "least-squares" and 2 * nonzeros.size > pair_count
    return error, 1 - (error / (moments.centered_norm if is_centered else moments.norm)) ** 2
