"""A block matrix with row and column scaling, in factored form."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from dgc.summary.block_pairs import get_entries

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The approximate number of terms per row batch in a product of sparse block matrices.
_BATCH_TERMS = 1 << 20
#: Above this fraction of nonzero rates, dense products are faster and need little more memory.
_MIN_DENSE_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class BlockFactors:
    """The matrix with entries `out_scale[u] * rates[labels[u], labels[v]] * in_scale[v]`."""

    labels: np.ndarray
    out_scale: np.ndarray
    rates: csr_array
    in_scale: np.ndarray
    #: Whether the matrix has self-loops. If false, the diagonal is 0.
    has_loops: bool

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The diagonal that the matrix has if `has_loops` is true."""
        return self.out_scale * self.in_scale * self.rates.diagonal()[self.labels]

    @property
    def T(self) -> BlockFactors:
        return replace(
            self, out_scale=self.in_scale, rates=self.rates.T.tocsr(), in_scale=self.out_scale
        )

    def get_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the entries at the index arrays `rows` and `columns`, which are broadcast."""
        entries = get_entries(self.rates, self.labels[rows], self.labels[columns])
        entries *= self.out_scale[rows]
        entries *= self.in_scale[columns]
        if not self.has_loops:
            entries[rows == columns] = 0
        return entries

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        x, k, n = np.asarray(x), self.rates.shape[0], len(self.labels)
        column_shape = (n,) + (1,) * (x.ndim - 1)
        if x.ndim == 1 and x.dtype.kind != "c":
            sums = np.bincount(self.labels, self.in_scale * x, k)
        else:
            from scipy.sparse import csc_array

            sums = csc_array((self.in_scale, self.labels, np.arange(n + 1)), (k, n)) @ x
        product = (self.rates @ sums).take(self.labels, 0)
        product *= self.out_scale.reshape(column_shape)
        if not self.has_loops:
            product -= self.diagonal.reshape(column_shape) * x
        return product

    def count_3_cycles(self) -> np.ndarray:
        """Return the diagonal of the cube of the matrix without self-loops."""
        rates, diagonal, weights = self.rates, self.diagonal, self.out_scale * self.in_scale
        k, transposed_rates = rates.shape[0], self.T.rates
        block_weights = np.bincount(self.labels, weights, k)
        reciprocal_rates = rates * transposed_rates
        # Closed walks of length 3, minus those with a self-loop at the first or another vertex.
        walks_3, walks_2, loop_walks = (
            weights * block_walks[self.labels]
            for block_walks in (
                _compute_product_diagonal((rates * block_weights).tocsr(), transposed_rates),
                reciprocal_rates @ block_weights,
                reciprocal_rates @ np.bincount(self.labels, weights * diagonal, k),
            )
        )
        cycle_counts = walks_3 - 2 * diagonal * walks_2 - loop_walks + 2 * diagonal**3
        return cycle_counts.clip(0) if rates.min() >= 0 else cycle_counts


def _compute_product_diagonal(step_matrix: csr_array, last_matrix: csr_array) -> np.ndarray:
    """Return the diagonal of `step_matrix @ step_matrix @ last_matrix.T`, batched if sparse."""
    k = step_matrix.shape[0]
    if step_matrix.nnz > _MIN_DENSE_FRACTION * k * k:
        dense_matrix = step_matrix.toarray()
        return (last_matrix * (dense_matrix @ dense_matrix)).sum(axis=1)
    term_offsets = np.r_[0, np.cumsum(np.diff(step_matrix.indptr)[step_matrix.indices])][
        step_matrix.indptr[:-1]
    ]
    starts = np.flatnonzero(np.diff(term_offsets // _BATCH_TERMS, prepend=-1))
    batches = (slice(start, stop) for start, stop in pairwise([*starts, k]))
    return np.concatenate(
        [(step_matrix[rows] @ step_matrix * last_matrix[rows]).sum(axis=1) for rows in batches]
    )
