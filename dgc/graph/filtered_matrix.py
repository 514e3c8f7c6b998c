"""Masks, and matrices that are derived from others slab by slab, without a full copy."""

from dataclasses import dataclass

import numpy as np

from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.kernels.pair_filter import filter_rows
from dgc.graph.matrix import Matrix, SparseMatrix


class PairList(SparseMatrix):
    """The distinct ordered pairs in an (m, 2) array of vertex indices, as an unweighted matrix."""

    def __init__(self, pairs: np.ndarray, n: int, resident: bool) -> None:
        keys = np.sort(pairs[:, 0] << 32 | pairs[:, 1])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        indptr = np.r_[0, np.cumsum(np.bincount(keys >> 32, minlength=n))]
        super().__init__(CsrRows(indptr, (keys & 0xFFFFFFFF).astype(np.int32), NO_DATA))
        # For a stored graph the pairs are pickled with the tasks, so workers still read the store.
        self.resident = resident


@dataclass(eq=False)
class FilteredMatrix(Matrix):
    """The entries of `source` that are in `mask` if `keep_masked`, otherwise those that are not."""

    source: Matrix
    mask: Matrix
    keep_masked: bool
    #: The number of nonzero entries that remain in each row.
    row_lengths: np.ndarray
    weighted: bool

    def __post_init__(self) -> None:
        self.n, self.resident = self.source.n, self.source.resident or self.mask.resident
        # The density after filtering selects the layout, as for a graph with only those entries.
        self.dense = self.source.dense and 2 * int(self.row_lengths.sum(dtype=np.int64)) > self.n**2

    def read_rows(self, start: int, stop: int) -> CsrRows:
        rows = self.source.read_rows(start, stop)
        return self._apply_mask(rows, self.mask.read_rows(start, stop))

    def read_offsets(self) -> np.ndarray:
        if self.dense:
            return self.source.read_offsets()
        return np.r_[0, np.cumsum(self.row_lengths, dtype=np.int64)]

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        source_rows = self.source.take_rows(rows, columns)
        return self._apply_mask(source_rows, self.mask.take_rows(rows, columns))

    def _apply_mask(self, rows: CsrRows, mask_rows: CsrRows) -> CsrRows:
        rows = filter_entries(rows, mask_rows, self.keep_masked)
        rows = rows if self.dense else rows.drop_zeros()
        return rows if self.dense or self.weighted else rows._replace(data=NO_DATA)


class UnionMatrix(Matrix):
    """The union of two disjoint unweighted matrices."""

    def __init__(self, first: Matrix, second: Matrix) -> None:
        self._operands = first, second
        self.n, self.resident = first.n, first.resident or second.resident

    def read_rows(self, start: int, stop: int) -> CsrRows:
        first, second = (m.read_rows(start, stop).to_scipy(self.n) for m in self._operands)
        return CsrRows.from_scipy(first + second, weighted=False)

    def read_offsets(self) -> np.ndarray:
        return np.add(*(matrix.read_offsets() for matrix in self._operands))


def filter_entries(rows: CsrRows, mask_rows: CsrRows, keep_masked: bool) -> CsrRows:
    """Return the entries in `mask_rows` if `keep_masked`, else the rest. Dense rows stay dense."""
    if rows.dense:
        offsets = rows.indptr[:-1].repeat(np.diff(mask_rows.indptr)) + mask_rows.indices
        data = np.zeros(len(rows.data)) if keep_masked else rows.data.copy()
        data[offsets] = rows.data[offsets] if keep_masked else 0
        return rows._replace(data=data)
    out = CsrRows(np.zeros_like(rows.indptr), np.empty_like(rows.indices), np.empty_like(rows.data))
    filter_rows(rows, mask_rows, keep_masked, out)
    indices, data = out.indices[: out.indptr[-1]], out.data[: out.indptr[-1]]
    if 2 * len(indices) < len(rows.indices):
        # A view would keep the whole buffer alive, which the memory budget does not count.
        indices, data = indices.copy(), data.copy()
    return CsrRows(out.indptr, indices, data)
