"""A matrix that grows by columns, so that a table is converted without a second copy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgc.execution.memory_budget import MemoryBudget


class ColumnBuffer:
    """Numeric columns in float32, or in float64 once a value needs it."""

    def __init__(self, row_count: int, expected_width: int, table_name: str) -> None:
        #: One row per column of the matrix.
        self.columns: np.ndarray = np.empty((0, row_count), np.float32)
        self._expected_width, self._description = expected_width, f"Reading {table_name}"
        self._reserved_width = 0

    def append_columns(self, width: int, batches: Iterable[np.ndarray]) -> None:
        """Append `width` columns, given as consecutive batches of rows."""
        (first_column, row_count), start = self.columns.shape, 0
        if first_column + width > self._reserved_width:
            self._reserved_width = max(self._expected_width, first_column + width)
            self._reserve_columns(self._reserved_width - first_column, self.columns.itemsize)
        self.columns.resize((first_column + width, row_count), refcheck=False)
        for batch in batches:
            if self.columns.dtype == np.float32 and not _fits_float32(batch):
                self._reserve_columns(self._reserved_width, 8)
                self.columns = self.columns.astype(np.float64)
            self.columns[first_column:, start : start + len(batch)] = batch.T
            start += len(batch)

    def to_sparse(self, insertions: dict[int, Any]) -> sp.csr_array:
        """Return the matrix with `insertions`: sparse matrices keyed by first output column."""
        # The conversion holds coordinates, and three copies of the values and their indices.
        self._reserve_columns(len(self.columns), 24 + 2 * self.columns.itemsize)
        submatrices, start, inserted_count = [], 0, 0
        for index, matrix in insertions.items():
            submatrices += [sp.csc_array(self.columns[start : index - inserted_count].T), matrix]
            start, inserted_count = index - inserted_count, inserted_count + matrix.shape[1]
        return sp.hstack([*submatrices, sp.csc_array(self.columns[start:].T)]).tocsr()

    def _reserve_columns(self, width: int, cell_bytes: int) -> None:
        MemoryBudget().reserve_memory(self._description, width * self.columns.shape[1] * cell_bytes)


def _fits_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values.astype(np.float32), values, equal_nan=True)
