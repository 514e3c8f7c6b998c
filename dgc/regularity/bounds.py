"""Upper bounds on the density deviation of large subsets of a class pair."""

import numpy as np

from dgc.regularity.pair_statistics import RTOL


def compute_witness_shape(pairs: np.ndarray, epsilon: float) -> list[np.ndarray]:
    """Return the minimum row and column counts that exceed `epsilon` times the class sizes."""
    shape = pairs["row_count"], pairs["column_count"]
    return [np.minimum(np.floor(epsilon * n * (1 + RTOL)) + 1, n).astype(np.int64) for n in shape]


def _compute_certified_shape(pairs: np.ndarray, epsilon: float) -> list[np.ndarray]:
    """Return the minimum row and column counts of at least `epsilon` times the class sizes."""
    shape = pairs["row_count"], pairs["column_count"]
    return [np.maximum(np.ceil(epsilon * n * (1 - RTOL)), 1) for n in shape]


def compute_spectral_factor(pairs: np.ndarray, epsilon: float) -> np.ndarray:
    """Return the maximum deviation of subsets per unit of the top singular value."""
    x, y = _compute_certified_shape(pairs, epsilon)
    # Subsets of one class may overlap, and so span fewer cells: x (x - 1), or one from 1 x 2.
    sqrt_area = np.where(pairs["r"] == pairs["s"], np.maximum(x - 1, 0.5**0.5), np.sqrt(x * y))
    return (1 + RTOL) / sqrt_area


def compute_moment_bound(pairs: np.ndarray, epsilon: float) -> np.ndarray:
    """Return the bound from each pair's extrema, density and variance, which needs no pass."""
    x, y = _compute_certified_shape(pairs, epsilon)
    max_excess, max_deficit = pairs["max"] - pairs["density"], pairs["density"] - pairs["min"]
    # Deviations sum to 0, so the complement, at most `ratio` times as large, must cancel them.
    ratio = pairs["cell_count"] / np.maximum(x * (y - (pairs["r"] == pairs["s"])), 1) - 1
    range_bound = np.maximum(
        np.minimum(max_excess, max_deficit * ratio), np.minimum(max_deficit, max_excess * ratio)
    )
    return np.minimum(range_bound, np.sqrt(pairs["variance"] * ratio)) * (1 + RTOL)
