"""Statistics of a class pair under the null model, which permutes its entries at random."""

import numpy as np

#: The threshold on -log(p) in nats: a test rejects a random pair with probability <= about e^-9.
SIGNIFICANCE = 9.0
#: Margins on the top singular value, in units of the Tracy-Widom scale and of the entry scale.
_TRACY_WIDOM_MARGIN, _ENTRY_MARGIN = 2.5, 0.5


def predict_singular_value(
    pairs: np.ndarray, max_row_squares: np.ndarray, max_column_squares: np.ndarray
) -> np.ndarray:
    """Return the expected top singular value, given the largest squared row and column norms.

    It is the Marchenko-Pastur edge, unless a row or column of large norm creates an outlier, as
    happens in every sparse pair.
    """

    def predict_outlier(
        max_squares: np.ndarray, mean: np.ndarray, other_axis_mean: np.ndarray
    ) -> np.ndarray:
        excess = np.maximum(max_squares - mean, np.sqrt(mean * other_axis_mean))
        return (mean + excess) * (1 + other_axis_mean / excess)

    row_mean, column_mean = (pairs[n] * pairs["variance"] for n in ("column_count", "row_count"))
    row_outlier = predict_outlier(max_row_squares, row_mean, column_mean)
    column_outlier = predict_outlier(max_column_squares, column_mean, row_mean)
    return np.sqrt(np.maximum(row_outlier, column_outlier))


def compute_singular_margin(pairs: np.ndarray, is_symmetric: np.ndarray) -> np.ndarray:
    """Return a high-probability bound on the top singular value minus its expectation."""
    scale = np.cbrt(pairs["row_count"] ** -0.5 + pairs["column_count"] ** -0.5) / 2
    scale *= np.sqrt(pairs["variance"]) * np.where(is_symmetric, 2 ** (2 / 3), 1)
    return _TRACY_WIDOM_MARGIN * scale + _ENTRY_MARGIN * np.sqrt(pairs["squared_scale"])


def score_degrees(pairs: np.ndarray, sum_of_squares: np.ndarray, transpose: bool) -> np.ndarray:
    """Return -log(p) in nats for the `sum_of_squares` of each pair's centered degrees.

    This inverts Laurent and Massart's chi-square tail bound, widened for discrete entries.
    """
    length = pairs["row_count" if transpose else "column_count"] - (pairs["r"] == pairs["s"])
    total = pairs["cell_count"] * pairs["variance"]
    expected = total * (pairs["cell_count"] - length) / np.maximum(pairs["cell_count"] - 1, 1)
    excess = np.maximum(sum_of_squares - expected, 0)
    variance = 2 * total * (length - 1) * pairs["variance"]
    scale = 2 * (length * pairs["variance"] + pairs["squared_scale"])
    return ((np.sqrt(2 * variance + 4 * scale * excess) - np.sqrt(2 * variance)) / (2 * scale)) ** 2


def score_subsets(
    pairs: np.ndarray, x: np.ndarray, y: np.ndarray, density: np.ndarray, cell_count: np.ndarray
) -> np.ndarray:
    """Return -log(p) in nats for the event that some `x` rows and `y` columns have `density`.

    This is Hoeffding's bound for `cell_count` independent cells, with a union bound over subsets.
    """
    value_range = pairs["max"] - pairs["min"]
    p, q = (density - pairs["min"]) / value_range, (pairs["density"] - pairs["min"]) / value_range
    m, n = pairs["row_count"], pairs["column_count"]
    log_subset_count = m * _compute_cross_entropy(x / m, x / m)
    log_subset_count += n * _compute_cross_entropy(y / n, y / n)
    divergence = _compute_cross_entropy(p, q) - _compute_cross_entropy(p, p)
    return cell_count * divergence - log_subset_count


def _compute_cross_entropy(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return the cross-entropy of Bernoulli(q) relative to Bernoulli(p), in nats."""
    q = np.clip(q, 1e-300, 1 - 1e-16)
    return -p * np.log(q) - (1 - p) * np.log1p(-q)
