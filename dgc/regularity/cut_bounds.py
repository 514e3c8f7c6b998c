"""Bound the cut norm of a linear operator."""

from typing import NamedTuple

import numpy as np

from dgc.graph_operations.weight_units import choose_unit
from dgc.regularity.kernels.segmented_vectors import Segments
from dgc.regularity.linear_operators import Operator
from dgc.regularity.pair_statistics import RTOL
from dgc.regularity.spectrum import FAILURE_PROBABILITY, bound_singular_values

#: Lanczos iteration stops when the relative gap between its bounds is at most this value.
_SPECTRAL_RTOL = 0.1
#: The local search stops after this many iterations, or at a smaller relative gain.
_MAX_ITERATIONS, _MIN_GAIN = 12, 0.005
#: Matrices with at most this many columns are solved by exhaustive search.
_MAX_EXACT_SIZE = 14


class Cut(NamedTuple):
    """Boolean masks of rows and columns, and the sum of the submatrix that they select."""

    rows: np.ndarray
    columns: np.ndarray
    total: float


def bound_cuts(matrix: Operator, weights: np.ndarray, seed: int) -> tuple[Cut, float]:
    """Return the largest cut found, and an upper bound on the absolute sum of any cut.

    The bound is valid for any positive vertex `weights`, and tightest if they match the row norms.
    """
    n, multiply = len(weights), matrix.multiply_dense_matrix
    if n <= _MAX_EXACT_SIZE:
        cut = _find_exact_cut(matrix, n)
        return cut, abs(cut.total)
    scale, probe = weights**-0.5, np.random.default_rng(seed).standard_normal(n)
    unit = choose_unit(np.abs(multiply(probe)).max())
    spectrum = bound_singular_values(
        lambda vector, _: scale * multiply(multiply(scale * vector) / unit / weights, True) / unit,
        Segments(np.array([0, n]), np.ones(n, np.int32), np.empty(0, np.int32)),
        seed,
        np.zeros(1, np.int64),
        FAILURE_PROBABILITY,
        lambda _step_count, _previous, lower, upper_bound: (
            upper_bound <= lower * (1 + _SPECTRAL_RTOL)
        ),
    )
    row_sums, column_sums = multiply(np.ones(n)), multiply(np.ones(n), True)
    # With indicators written as (1 + x) / 2 for sign vectors x, a cut expands into four terms.
    sign_bound, vector = float(spectrum.upper[0] * unit * weights.sum()), spectrum.vector
    term_sum = abs(row_sums.sum()) + np.abs(row_sums).sum() + np.abs(column_sums).sum() + sign_bound
    upper_bound = min(sign_bound, float(term_sum) / 4) * (1 + RTOL)
    candidates = (
        _refine_cut(matrix, np.c_[vector > 0, vector < 0, sign * column_sums > 0], sign)
        for sign in (1.0, -1.0)
    )
    best_cut = max(candidates, key=lambda cut: abs(cut.total))
    return best_cut, max(upper_bound, abs(best_cut.total))


def _refine_cut(matrix: Operator, columns: np.ndarray, sign: float) -> Cut:
    """Maximize `sign * total` by alternating over rows and columns, from each mask in `columns`."""
    total = 0.0
    for _ in range(_MAX_ITERATIONS):
        rows = sign * matrix.multiply_dense_matrix(columns.astype(float)) > 0
        sums = sign * matrix.multiply_dense_matrix(rows.astype(float), True)
        columns, totals = sums > 0, np.maximum(sums, 0).sum(axis=0)
        previous_total, total, best_index = total, float(totals.max()), totals.argmax()
        if total <= previous_total * (1 + _MIN_GAIN):
            break
    return Cut(rows[:, best_index], columns[:, best_index], sign * total)


def _find_exact_cut(matrix: Operator, n: int) -> Cut:
    subsets = (np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(bool)
    sums = subsets @ matrix.multiply_dense_matrix(np.eye(n)).T
    totals = np.stack([np.maximum(sums, 0).sum(axis=1), np.minimum(sums, 0).sum(axis=1)])
    is_negative, best_index = np.unravel_index(np.abs(totals).argmax(), totals.shape)
    rows = sums[best_index] < 0 if is_negative else sums[best_index] > 0
    return Cut(rows, subsets[best_index], float(totals[is_negative, best_index]))
