"""Square matrices whose rows are read on demand."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from dgc.graph.csr_rows import CsrRows


class Matrix(ABC):
    """One channel of a graph: in memory, in a store or computed by a kernel function."""

    n: int
    #: Whether rows include every column.
    dense: bool = False
    #: Whether the rows are in this process's memory. Otherwise the pickled matrix is small, and
    #: the process that unpickles it reads the rows itself.
    resident: bool = False
    #: Identifies the contents of a matrix in a dgc store. Empty for any other matrix.
    identity: str = ""
    #: The memory that reading needs in addition to the returned rows.
    read_buffer_bytes: int = 0

    @abstractmethod
    def read_rows(self, start: int, stop: int) -> CsrRows:
        """Return rows `start` to `stop`."""

    def read_offsets(self) -> np.ndarray:
        """Return the int64 `indptr` of the whole matrix. Sparse matrices must override this."""
        assert self.dense
        return np.arange(self.n + 1, dtype=np.int64) * self.n

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        """Return the submatrix at ascending `rows` and `columns`, with columns renumbered from 0.

        Unless overridden, this reads all rows from the first to the last, so call it per slab.
        """
        start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        return select_submatrix(self.read_rows(start, stop), self.n, rows - start, columns)


def select_submatrix(
    source: CsrRows, column_count: int, rows: np.ndarray, columns: np.ndarray | None
) -> CsrRows:
    """Return the submatrix of `source` at `rows` and `columns`, with columns renumbered from 0."""
    if source.dense:
        return DenseMatrix(source.to_dense(column_count)).take_rows(rows, columns)
    row_lengths = source.indptr[rows + 1] - source.indptr[rows]
    indptr = np.r_[0, np.cumsum(row_lengths)]
    entries = np.repeat(source.indptr[rows] - indptr[:-1], row_lengths) + np.arange(indptr[-1])
    indices = source.indices[entries]
    if columns is not None:
        new_indices = np.full(column_count, -1, np.int32)
        new_indices[columns] = np.arange(len(columns))
        indices = new_indices[indices]
        selected_offsets = np.flatnonzero(indices >= 0)
        indptr, indices, entries = (
            np.searchsorted(selected_offsets, indptr),
            indices[selected_offsets],
            entries[selected_offsets],
        )
    return CsrRows(indptr, indices, source.data[entries] if len(source.data) else source.data)


class SparseMatrix(Matrix):
    """A CSR matrix in memory."""

    resident = True

    def __init__(self, csr_rows: CsrRows) -> None:
        self.csr_rows, self.n = csr_rows, csr_rows.row_count

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return self.csr_rows.slice_rows(start, stop)

    def read_offsets(self) -> np.ndarray:
        return self.csr_rows.indptr


class DenseMatrix(Matrix):
    """A two-dimensional array in memory, of any numeric dtype."""

    dense = resident = True

    def __init__(self, values: Any) -> None:
        self.values, self.n = values, values.shape[0]

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return CsrRows.from_dense(self.values[start:stop])

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        return CsrRows.from_dense(self.values[rows if columns is None else np.ix_(rows, columns)])
