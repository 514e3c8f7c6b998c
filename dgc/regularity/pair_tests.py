"""Classify a batch of class pairs as certified, random-like, undecided or irregular."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dgc.regularity import null_model
from dgc.regularity.bounds import compute_spectral_factor, compute_witness_shape
from dgc.regularity.kernels.segmented_vectors import Segments
from dgc.regularity.null_model import SIGNIFICANCE
from dgc.regularity.pair_statistics import RTOL, CenteredPairs, Criterion
from dgc.regularity.passes.class_pairs import PairMatrices
from dgc.regularity.spectrum import BASIS_SIZE, Spectrum, bound_singular_values
from dgc.regularity.witnesses import Bitmaps, Subsets, search_subsets

VERDICTS = ("certified", "random-like", "undecided", "irregular")
CERTIFIED, RANDOM_LIKE, UNDECIDED, IRREGULAR = range(4)

#: A degree score above this many nats is not significant, but triggers a witness search.
_SEARCH_THRESHOLD = 1.5
#: A significant singular value has converged when its relative gain per step is below this value.
_CONVERGENCE_RTOL = 0.005


class PairMetrics(NamedTuple):
    """The `RegularityReport` attributes of the same names, with one value per pair."""

    codes: np.ndarray
    bounds: np.ndarray
    singular_values: np.ndarray
    chance_values: np.ndarray
    surprises: np.ndarray
    deviations: np.ndarray


def classify_pairs(
    matrices: PairMatrices,
    pairs: np.ndarray,
    criterion: Criterion,
    seed: int,
    failure_probability: float,
) -> tuple[PairMetrics, Bitmaps, Bitmaps]:
    """Return the metrics, and the witness rows and witness columns of the irregular pairs."""
    centered, tolerance = CenteredPairs(matrices, pairs), criterion.tolerance
    is_symmetric = centered.is_diagonal & (not criterion.directed)
    score, expected, degrees = _analyze_degrees(centered, criterion.weighted)
    null_bound = expected + null_model.compute_singular_margin(pairs, is_symmetric)
    factor, is_significant = compute_spectral_factor(pairs, criterion.epsilon), score > SIGNIFICANCE
    threshold = np.where(is_significant, 0, null_bound)
    spectrum = _compute_spectrum(centered, tolerance / factor, threshold, seed, failure_probability)
    # Vertices without entries share one coordinate, so Lanczos misses the singular value |density|.
    bound = np.maximum(spectrum.upper, np.abs(centered.density) * centered.is_diagonal) * factor
    is_certified, is_significant = bound < tolerance, is_significant | (spectrum.lower > null_bound)
    x, y = compute_witness_shape(pairs, criterion.epsilon)

    def score_subsets(subsets: Subsets) -> np.ndarray:
        independent_count = subsets.cell_count / (1 + is_symmetric)
        density = centered.density + subsets.deviation
        return null_model.score_subsets(pairs, x, y, density, independent_count)

    def is_witness(subsets: Subsets) -> np.ndarray:
        is_large = np.abs(subsets.deviation) > tolerance * (1 + RTOL)
        return is_large & (is_significant | (score_subsets(subsets) > SIGNIFICANCE))

    is_candidate = is_significant | (spectrum.lower > expected) | (score > _SEARCH_THRESHOLD)
    is_searched = is_candidate & ~is_certified
    initial_scores = _iter_initial_scores(matrices.columns, spectrum.vector, degrees)
    subsets = search_subsets(centered, criterion.epsilon, initial_scores, is_searched, is_witness)
    is_irregular, score = is_witness(subsets), np.maximum(score, score_subsets(subsets))
    conditions = [is_irregular, is_certified, is_significant | (score > SIGNIFICANCE)]
    codes = np.select(conditions, [IRREGULAR, CERTIFIED, UNDECIDED], RANDOM_LIKE)
    deviation = np.where(is_searched, subsets.deviation, np.nan)
    return (
        PairMetrics(codes, bound, spectrum.lower, null_bound, score, deviation),
        Bitmaps.from_counts(matrices.rows, subsets.rows, pairs["row_count"] * is_irregular),
        Bitmaps.from_counts(
            matrices.columns, subsets.columns, pairs["column_count"] * is_irregular
        ),
    )


def _analyze_degrees(centered: CenteredPairs, weighted: bool) -> tuple[np.ndarray, ...]:
    """Return the degree scores, the expected top singular values and the centered column sums."""
    scores, max_squares = [], []
    for transpose, segments in ((False, centered.matrices.rows), (True, centered.matrices.columns)):
        sums, squares = centered.compute_degrees(transpose, weighted)
        sum_of_squares, starts = segments.sum_values(sums**2), segments.starts[:-1]
        scores.append(null_model.score_degrees(centered.pairs, sum_of_squares, transpose))
        max_squares.append(np.maximum.reduceat(squares * (segments.counts > 0), starts))
    expected = null_model.predict_singular_value(centered.pairs, *max_squares)
    return np.maximum(*scores), expected, sums


def _compute_spectrum(
    centered: CenteredPairs,
    target: np.ndarray,
    threshold: np.ndarray,
    seed: int,
    failure_probability: float,
) -> Spectrum:
    """Return singular value bounds, refined until below `target`, or above it and converged."""

    def is_done(
        step_count: int, previous_lower: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> np.ndarray:
        has_converged = (lower > threshold) & (lower < previous_lower * (1 + _CONVERGENCE_RTOL))
        return (upper < target) | ((lower >= target) & ((step_count >= BASIS_SIZE) | has_converged))

    keys, columns = centered.pairs["r"] << 32 | centered.pairs["s"], centered.matrices.columns
    multiply = centered.multiply_gram
    return bound_singular_values(multiply, columns, seed, keys, failure_probability, is_done)


def _iter_initial_scores(
    columns: Segments, vector: np.ndarray, degrees: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    # A witness is more likely in the longer tail of the singular vector, so that is tried first.
    skew = columns.sum_values(vector * vector * vector)
    vector = vector * columns.repeat_values(np.where(skew < 0, -1, 1))
    yield vector, 1.0
    yield degrees, 1.0
    yield vector, -1.0
    yield -degrees, -1.0
    yield -vector, 1.0
    yield -vector, -1.0
