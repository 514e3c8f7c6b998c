"""`CsrRows`, the representation of matrix rows that all kernels take."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_INDICES = np.empty(0, np.int32)
NO_DATA = np.empty(0, np.float64)
#: For `np.require`: C-contiguous, aligned, writeable, no subclass. numba recompiles for others.
KERNEL_ARRAY_FLAGS: Any = "CAWE"


class CsrRows(NamedTuple):
    """Consecutive rows of a matrix. The dtypes are fixed, so that each kernel compiles once.

    Attributes
    ----------
    indptr : int64, shape (row_count + 1,), starting at 0
    indices : int32 columns, ascending in each row. Empty for dense rows, which hold every column.
    data : float64 values. Empty if every entry is 1. Sparse rows store no zeros.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def from_dense(cls, values: np.ndarray) -> CsrRows:
        indptr = np.arange(len(values) + 1, dtype=np.int64) * values.shape[1]
        return cls(indptr, NO_INDICES, np.require(values, np.float64, KERNEL_ARRAY_FLAGS).ravel())

    @classmethod
    def from_scipy(cls, matrix: csr_array, weighted: bool = True) -> CsrRows:
        return cls(
            np.ascontiguousarray(matrix.indptr, np.int64),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data, np.float64) if weighted else NO_DATA,
        )

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @property
    def dense(self) -> bool:
        return bool(len(self.indices) < self.indptr[-1])

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.indices.nbytes + self.data.nbytes

    def slice_rows(self, start: int, stop: int) -> CsrRows:
        """Return rows `start` to `stop`, with views of `indices` and `data`."""
        entries = slice(self.indptr[start], self.indptr[stop])
        indptr = self.indptr[start : stop + 1] - entries.start
        return CsrRows(indptr, self.indices[entries], self.data[entries])

    def to_scipy(self, column_count: int) -> csr_array:
        from scipy.sparse import csr_array

        if self.dense:
            return csr_array(self.to_dense(column_count))
        data = self.data if len(self.data) else np.ones(len(self.indices))
        # With an int64 indptr, SciPy would copy the indices to int64.
        indptr = self.indptr.astype(np.int32) if self.indptr[-1] < 2**31 else self.indptr
        return csr_array((data, self.indices, indptr), shape=(self.row_count, column_count))

    def to_dense(self, column_count: int) -> np.ndarray:
        if self.dense:
            return self.data.reshape(self.row_count, column_count)
        return self.to_scipy(column_count).toarray()

    def to_matrix(self, column_count: int) -> Any:
        """Return dense rows as a NumPy array and sparse rows as a SciPy CSR array."""
        return self.to_dense(column_count) if self.dense else self.to_scipy(column_count)

    def drop_zeros(self) -> CsrRows:
        """Return the rows in sparse form."""
        return CsrRows.from_scipy(self.to_scipy(int(self.indptr[1]))) if self.dense else self


NO_ROWS = CsrRows(np.zeros(1, np.int64), NO_INDICES, NO_DATA)
