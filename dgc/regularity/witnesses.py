"""Search for subsets whose density deviates from their pair's, and store them as bitmaps."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from dgc.regularity.bounds import compute_witness_shape
from dgc.regularity.kernels.segmented_vectors import (
    Segments,
    select_top_vertices,
    set_selected_bits,
)
from dgc.regularity.pair_statistics import CenteredPairs
from dgc.regularity.passes.class_pairs import compute_offsets

#: The search from one initialization stops after this many iterations, or a smaller relative gain.
_MAX_ITERATIONS, _MIN_GAIN = 4, 0.03


class Subsets(NamedTuple):
    """The selected vertex count per coordinate, and statistics of each selected submatrix."""

    rows: np.ndarray
    columns: np.ndarray
    #: The density of the submatrix minus that of its pair.
    deviation: np.ndarray
    cell_count: np.ndarray


def search_subsets(
    centered: CenteredPairs,
    epsilon: float,
    initial_scores: Iterable[tuple[np.ndarray, float]],
    mask: np.ndarray,
    is_witness: Callable[[Subsets], np.ndarray],
) -> Subsets:
    """Maximize |deviation| for the pairs in `mask`, by alternating over rows and columns.

    `initial_scores` yields column scores and a sign: 1 for a dense submatrix, -1 for a sparse one.
    A pair's search ends once `is_witness` holds. Only the smallest valid sizes are searched, since
    larger subsets contain subsets of those sizes that deviate at least as much.
    """
    rows, columns = centered.matrices.rows, centered.matrices.columns
    x, y = compute_witness_shape(centered.pairs, epsilon)
    best_subsets = Subsets(*map(np.zeros, (len(rows.counts), len(columns.counts), len(x), len(x))))
    for scores, sign in initial_scores:
        active = mask & ~is_witness(best_subsets)
        if not active.any():
            break
        column_set, previous_deviation = (
            _select_vertices(columns, scores, 1.0, y, active),
            np.zeros(len(x)),
        )
        for _ in range(_MAX_ITERATIONS):
            scores = _score_vertices(centered, column_set, active, False)[1]
            row_set = _select_vertices(rows, scores, sign, x, active)
            sums, scores = _score_vertices(centered, row_set, active, True)
            column_set = _select_vertices(columns, scores, sign, y, active)
            cell_count = x * y - _count_overlap(centered, row_set, column_set)
            totals = np.add.reduceat(sums * column_set, columns.starts[:-1])
            density = totals / np.maximum(cell_count, 1)
            deviation = np.where(active & (cell_count > 0), density - centered.density, 0)
            is_improved = np.abs(deviation) > np.abs(best_subsets.deviation)
            np.copyto(best_subsets.rows, row_set, where=rows.repeat_values(is_improved))
            np.copyto(best_subsets.columns, column_set, where=columns.repeat_values(is_improved))
            np.copyto(best_subsets.deviation, deviation, where=is_improved)
            np.copyto(best_subsets.cell_count, cell_count, where=is_improved)
            active = active & (sign * deviation > previous_deviation * (1 + _MIN_GAIN))
            previous_deviation = sign * deviation
            if not active.any():
                break
    return best_subsets


def _select_vertices(
    segments: Segments, scores: np.ndarray, sign: float, sizes: np.ndarray, active: np.ndarray
) -> np.ndarray:
    selected, scratch = np.zeros(len(scores)), np.empty(np.diff(segments.starts).max())
    select_top_vertices(segments, scores, sign, sizes, active, selected, scratch)
    return selected


def _score_vertices(
    centered: CenteredPairs, selected: np.ndarray, active: np.ndarray, transpose: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row sums over `selected`, and a copy with the density imputed on the diagonal."""
    sums = centered.matrices.multiply_vector(selected, active, transpose)
    if not centered.is_diagonal.any():
        return sums, sums
    (source, target), scores = centered.get_segments(transpose), sums.copy()
    is_selected = np.minimum(selected[source.repeat_values(centered.is_diagonal)], 1)
    mask = target.repeat_values(centered.is_diagonal)
    scores[mask] += is_selected * target.repeat_values(centered.density)[mask]
    return sums, scores


def _count_overlap(
    centered: CenteredPairs, row_set: np.ndarray, column_set: np.ndarray
) -> np.ndarray:
    """Return the number of vertices in both subsets, for each pair."""
    mask, rows, columns = centered.is_diagonal, centered.matrices.rows, centered.matrices.columns
    overlap_counts = np.zeros(len(mask))
    if mask.any():
        row_set = row_set[rows.repeat_values(mask)]
        shared_counts = np.minimum(row_set, column_set[columns.repeat_values(mask)])
        overlap_counts[mask] = np.add.reduceat(
            shared_counts, compute_offsets(np.diff(rows.starts)[mask])[:-1]
        )
    return overlap_counts


class Bitmaps(NamedTuple):
    """A subset of a class for each pair, with one bit per class member."""

    offsets: np.ndarray
    bits: np.ndarray

    @classmethod
    def from_counts(cls, segments: Segments, selected: np.ndarray, sizes: np.ndarray) -> Self:
        """Pack the `selected` vertices of classes with `sizes`. A pair of size 0 is skipped."""
        sizes = sizes.astype(np.int64)
        offsets = compute_offsets((sizes + 7) // 8)
        bits = np.zeros(offsets[-1], np.uint8)
        set_selected_bits(segments, selected, offsets, bits, np.zeros(sizes.max(), np.uint8))
        return cls(offsets, bits)

    def get_ranks(self, pair: int) -> np.ndarray:
        bits = self.bits[self.offsets[pair] : self.offsets[pair + 1]]
        return np.flatnonzero(np.unpackbits(bits, bitorder="little"))
