"""Helpers for sparse k x k matrices of block pairs."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.errors import BudgetError, InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.labels import MAX_BLOCKS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COARSER_LEVEL_ADVICE = "For fewer blocks, use a coarser level of a nested summary."


def make_csr(source: Any, k: int | None = None) -> csr_array:
    """Return `csr_array(source)` in canonical form: sorted, without duplicates or stored zeros."""
    from scipy.sparse import csr_array

    matrix = csr_array(source, shape=None if k is None else (k, k), dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def encode_pair_counts(pairs: np.ndarray, possible_pairs: np.ndarray) -> dict[str, Any]:
    """Return the mask fields of a `Summary` with the dense observed pair counts `pairs`."""
    is_masked = not np.array_equal(pairs, possible_pairs)
    return {"mask_counts": make_csr(pairs) if is_masked else None, "mask_lists_observed": is_masked}


def get_row_indices(matrix: csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def replace_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix that shares the sparsity pattern of `matrix` and stores `values`."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def get_entries(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the entries at the index arrays `rows` and `columns`, which are broadcast."""
    shape = np.broadcast_shapes(np.shape(rows), np.shape(columns))
    if prod(shape) == 0:
        return np.zeros(shape)
    if prod(shape) == np.size(rows) * np.size(columns):
        # The indices form a Cartesian product, so indexing their dense submatrix is faster.
        row_set, rows = np.unique(rows, return_inverse=True)
        column_set, columns = np.unique(columns, return_inverse=True)
        return matrix[row_set][:, column_set].toarray()[rows, columns]
    rows, columns = (np.broadcast_to(indices, shape).ravel() for indices in (rows, columns))
    return matrix[rows, columns].reshape(shape)


def merge_blocks(matrix: csr_array, parents: np.ndarray, parent_count: int) -> csr_array:
    """Return the sums of `matrix` over the pairs of `parents`, which has one index per block."""
    indices = parents[get_row_indices(matrix)], parents[matrix.indices]
    return make_csr((matrix.data, indices), parent_count)


@contextmanager
def advise_coarser_level() -> Iterator[None]:
    """Add advice to the `BudgetError` of a reservation that grows with the number of blocks."""
    try:
        yield
    except BudgetError as error:
        raise BudgetError(f"{error.message} {COARSER_LEVEL_ADVICE}") from None


def check_dense_block_count(description: str, k: int) -> None:
    """Raise `InputError` if k is too large for a computation on k x k arrays and int16 labels."""
    if k >= MAX_BLOCKS:
        raise InputError(
            f"{description} needs k x k matrices, and takes at most {MAX_BLOCKS - 1:,} blocks, "
            f"got {k:,}. {COARSER_LEVEL_ADVICE}"
        )


def reserve_block_memory(description: str, byte_count: float) -> None:
    with advise_coarser_level():
        MemoryBudget().reserve_memory(description, byte_count)
