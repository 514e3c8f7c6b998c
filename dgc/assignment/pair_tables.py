"""Tables with a value for every pair of blocks, in memory that does not grow as k x k."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dgc.summary.block_pairs import get_entries, get_row_indices, make_csr, replace_values
from dgc.summary.derived_statistics import get_edge_counts
from dgc.summary.summary import Summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Up to this k, a table is a dense array, whose products are faster.
MAX_DENSE_BLOCKS = 512


class PairStatistics(NamedTuple):
    """The statistics of some block pairs, as arrays of one shape."""

    sums: np.ndarray
    edge_counts: np.ndarray
    pair_counts: np.ndarray
    means: np.ndarray
    #: False for two blocks on one side of a two-mode graph.
    is_possible: np.ndarray


#: An elementwise function with one result per table, or None for an absent table.
type PairFunction = Callable[[PairStatistics], tuple[np.ndarray | None, ...]]


@dataclass(frozen=True)
class FactoredTable:
    """The k x k matrix `background[classes][:, classes] + corrections`."""

    #: Makes NumPy defer `array @ table` to `__rmatmul__`.
    __array_ufunc__ = None

    #: A class is the blocks of one size and side, so `background` has O(n) entries.
    classes: np.ndarray
    background: np.ndarray
    corrections: csr_array

    @property
    def nbytes(self) -> int:
        return self.classes.nbytes + self.background.nbytes + 16 * int(self.corrections.nnz)

    def __rmatmul__(self, x: Any) -> np.ndarray:
        from scipy.sparse import csr_array, issparse

        k = len(self.classes)
        class_sums = x @ csr_array((np.ones(k), self.classes, np.arange(k + 1)))
        corrections = x @ self.corrections
        product = (class_sums @ self.background)[..., self.classes]
        product += corrections.toarray() if issparse(corrections) else corrections
        return product


def tabulate_pairs(summary: Summary, function: PairFunction) -> list[Any]:
    """Return each k x k result of `function`, as an array or a `FactoredTable`."""
    blocks = np.arange(summary.k)
    if summary.k <= MAX_DENSE_BLOCKS:
        return list(function(_get_statistics(summary, blocks[:, None], blocks)))
    # Two distinct blocks without edges or masked pairs are determined by their sizes and sides.
    keys, classes = np.unique(2 * summary.sizes + summary.block_sides, return_inverse=True)
    sizes, sides = np.divmod(keys, 2)
    is_possible = (sides[:, None] != sides) | (summary.n_left is None)
    pair_counts = np.outer(sizes, sizes) * is_possible * float(not summary.mask_lists_observed)
    means = is_possible * (summary.global_mean * summary.mask_lists_observed)
    zeros = np.zeros(means.shape)
    backgrounds = function(PairStatistics(zeros, zeros, pair_counts, means, is_possible))
    pattern = abs(get_edge_counts(summary)) + make_csr((np.ones(summary.k), (blocks, blocks)))
    if summary.mask_counts is not None:
        pattern += summary.mask_counts
    rows, columns = get_row_indices(pattern), pattern.indices
    results = function(_get_statistics(summary, rows, columns))

    def make_table(background: Any, values: Any) -> FactoredTable:
        corrections = values - background[classes[rows], classes[columns]]
        return FactoredTable(classes, background, replace_values(pattern, corrections))

    return [
        background_table if background_table is None else make_table(background_table, pair_values)
        for background_table, pair_values in zip(backgrounds, results, strict=True)
    ]


def transpose_table(table: Any) -> Any:
    """Return the transpose in row-major order, which products with sparse rows need."""
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table.T)
    return FactoredTable(table.classes, table.background.T.copy(), table.corrections.T.tocsr())


def _get_statistics(summary: Summary, rows: np.ndarray, columns: np.ndarray) -> PairStatistics:
    sides = summary.block_sides
    return PairStatistics(
        get_entries(summary.sums_sparse, rows, columns),
        get_entries(get_edge_counts(summary), rows, columns),
        summary.count_pairs(rows, columns),
        summary.get_means(rows, columns),
        (sides[rows] != sides[columns]) | (summary.n_left is None),
    )
