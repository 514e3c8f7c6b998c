"""Build graphs from SciPy and NumPy matrices, without modifying the caller's arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy  # Imports scipy.sparse lazily, so that reading an edge list does not.

from dgc.errors import InputError
from dgc.graph.csr_rows import KERNEL_ARRAY_FLAGS, NO_DATA, CsrRows
from dgc.graph.graph import SLAB_ENTRIES, Channels, Graph
from dgc.graph.kernels.row_statistics import scan_rows
from dgc.graph.matrix import DenseMatrix, SparseMatrix
from dgc.graph.memory_reserver import MemoryReserver, skip_memory_check
from dgc.graph.read_report import ReadReport
from dgc.graph.validation import (
    check_shape,
    check_sparse_matrix,
    is_nearly_equal,
    is_weighted,
)

SYMMETRIC = "undirected, as the matrix is symmetric"
NEARLY_SYMMETRIC = f"{SYMMETRIC} up to rounding"
ASYMMETRIC = "directed, as the matrix is not symmetric"

#: Takes a byte count, and raises if allocating it would exceed the memory budget.
type _ByteReserver = Callable[[float], object]


def build_graph_from_matrix(
    matrix: Any,
    *,
    bipartite: bool = False,
    missing: bool = False,
    reserve_memory: MemoryReserver = skip_memory_check,
) -> Graph:
    """Return the graph of an adjacency matrix. It is directed unless the matrix is symmetric.

    A rectangular or `bipartite` matrix gives a two-mode graph: its rows, then its columns. Masked
    entries are unobserved, and so are NaNs if `missing`. Each copy calls `reserve_memory`.
    """
    values = matrix if scipy.sparse.issparse(matrix) else np.asarray(matrix)
    check_shape(values)
    reserve = partial(reserve_memory, f"A matrix of shape {values.shape}")
    is_two_mode = bipartite or values.shape[0] != values.shape[1]
    if scipy.sparse.issparse(matrix):
        if missing:
            raise InputError(f"--missing requires a dense matrix, got format {matrix.format!r}.")
        # Even without entries, the shape can require any amount of memory.
        conversion_bytes = 0 if matrix.format in ("csr", "csc") else 24 * matrix.nnz
        reserve(12 * sum(matrix.shape) + conversion_bytes)
        check_sparse_matrix(matrix)
        return (_build_two_mode if is_two_mode else _build_from_sparse)(matrix, reserve)
    if missing or np.ma.is_masked(matrix):
        reserve(48 * values.size)
        unobserved = np.ma.getmaskarray(matrix) | (np.isnan(values) if missing else False)
        return _build_masked_graph(
            np.where(unobserved, 0, values), unobserved, is_two_mode, reserve
        )
    return (_build_two_mode if is_two_mode else _build_from_dense)(values, reserve)


def convert_to_directed(graph: Graph) -> Graph:
    """Return an undirected graph as a directed one, with two arcs per edge."""
    matrix, _, mask, _ = graph.channels
    entry_count, report = graph.n_entries, graph.report
    report = replace(
        report,
        direction="directed, as asked",
        records=entry_count + report.zeros,
        edges=entry_count,
        merged=0,
    )
    channels = Channels(matrix, matrix, mask, mask)
    return replace(graph, channels=channels, n_edges=entry_count, report=report)


def _convert_to_csr(matrix: Any, reserve: _ByteReserver) -> scipy.sparse.csr_array:
    """Return `matrix` as CSR. Duplicates are summed in float64, to avoid integer overflow."""
    if isinstance(matrix, np.ndarray):
        is_nonzero = matrix != 0
        reserve(32 * int(np.count_nonzero(is_nonzero)))
        rows, columns = np.divmod(np.flatnonzero(is_nonzero), matrix.shape[1])
        indptr = np.searchsorted(rows, np.arange(len(matrix) + 1))
        data = matrix[rows, columns].astype(np.float64, copy=False)
        return scipy.sparse.csr_array((data, columns, indptr), shape=matrix.shape)
    if matrix.format != "csr" and matrix.dtype != bool:
        matrix = matrix.tocoo()
        data = matrix.data.astype(np.float64, copy=False)
        matrix = scipy.sparse.coo_array((data, matrix.coords), shape=matrix.shape)
    return matrix.tocsr()


def _copy_rows(matrix: Any, weighted: bool) -> CsrRows:
    """Return a copy of a CSR matrix. SciPy's in-place methods would corrupt a view."""
    entry_count = int(matrix.indptr[-1])
    return CsrRows(
        np.array(matrix.indptr, np.int64),
        np.array(matrix.indices[:entry_count], np.int32),
        np.array(matrix.data[:entry_count], np.float64) if weighted else NO_DATA,
    )


def _build_from_sparse(matrix: Any, reserve: _ByteReserver, dtype: np.dtype | None = None) -> Graph:
    """Return the graph of a square matrix. `dtype` sets the tolerance of the symmetry test."""
    dtype = dtype or matrix.dtype
    # CSC is the CSR of the transpose, which often equals the matrix.
    is_csc = matrix.format == "csc"
    matrix = matrix.T if is_csc else _convert_to_csr(matrix, reserve)
    weighted = is_weighted(matrix.data[: matrix.indptr[-1]], partial(_locate_entry, matrix, is_csc))
    reserve((4 + 8 * weighted) * len(matrix.indices))
    rows = _copy_rows(matrix, weighted)
    entry_count, loop_count, unsorted_count, asymmetry_hash = scan_rows(rows, 0)
    if unsorted_count or entry_count < len(rows.indices):
        reserve(16 * len(rows.indices))
        canonical_matrix = matrix.astype(bool if matrix.dtype == bool else np.float64, copy=True)
        canonical_matrix.has_sorted_indices = canonical_matrix.has_canonical_format = False
        canonical_matrix.sum_duplicates()
        canonical_matrix.eliminate_zeros()
        return _build_from_sparse(
            canonical_matrix.T if is_csc else canonical_matrix, reserve, dtype
        )
    channel_rows, direction = [rows], SYMMETRIC
    if asymmetry_hash:
        reserve(20 * entry_count)
        transpose = _copy_rows(matrix.T.tocsr(), weighted)
        has_same_pattern = all(map(np.array_equal, rows[:2], transpose[:2], strict=True))
        if has_same_pattern and is_nearly_equal(rows.data, transpose.data, dtype):
            channel_rows = [rows._replace(data=rows.data / 2 + transpose.data / 2)]
            direction = NEARLY_SYMMETRIC
        else:
            channel_rows, direction = [transpose, rows] if is_csc else [rows, transpose], ASYMMETRIC
    is_isolated = np.all([_find_isolated_rows(rows) for rows in channel_rows], axis=0)
    channels = Channels(*map(SparseMatrix, channel_rows))
    return _make_graph(channels, entry_count, loop_count, weighted, is_isolated, direction)


def _locate_entry(matrix: Any, is_transposed: bool, offset: int) -> tuple[int, int]:
    row = int(np.searchsorted(matrix.indptr, offset, "right")) - 1
    column = int(matrix.indices[offset])
    return (column, row) if is_transposed else (row, column)


def _find_isolated_rows(rows: CsrRows) -> np.ndarray:
    """Return a Boolean mask of the rows that are empty or have only a self-loop."""
    row_lengths = np.diff(rows.indptr)
    is_isolated, singletons = row_lengths == 0, np.flatnonzero(row_lengths == 1)
    is_isolated[singletons] = rows.indices[rows.indptr[singletons]] == singletons
    return is_isolated


def _build_from_dense(values: np.ndarray, reserve: _ByteReserver) -> Graph:
    n = len(values)
    if 2 * np.count_nonzero(values) <= values.size:
        return _build_from_sparse(_convert_to_csr(values, reserve), reserve, values.dtype)
    batch_size = max(1, SLAB_ENTRIES // 8 // n)
    slices = [slice(start, start + batch_size) for start in range(0, n, batch_size)]
    entry_count = loop_count = asymmetry_hash = 0
    weighted, has_neighbor = False, np.zeros(n, bool)
    for rows in slices:
        batch = np.require(values[rows], np.float64, KERNEL_ARRAY_FLAGS)
        locate_entry = partial(_locate_dense_entry, rows.start * n, n)
        weighted |= is_weighted(batch.reshape(-1), locate_entry, zero_is_absent=True)
        batch_entry_count, batch_loop_count, _, batch_hash = scan_rows(
            CsrRows.from_dense(batch), rows.start
        )
        entry_count, loop_count = entry_count + batch_entry_count, loop_count + batch_loop_count
        asymmetry_hash = (asymmetry_hash + batch_hash) % 2**64
        is_edge = batch != 0
        np.fill_diagonal(is_edge[:, rows], False)
        has_neighbor[rows] |= is_edge.any(axis=1)
        has_neighbor |= is_edge.any(axis=0)
    if not asymmetry_hash:
        arrays, direction = [values], SYMMETRIC
    elif all(is_nearly_equal(values[rows], values[:, rows].T, values.dtype) for rows in slices):
        reserve(2 * values.nbytes)
        arrays, direction = [values / 2 + values.T / 2], NEARLY_SYMMETRIC
        entry_count = int(np.count_nonzero(arrays[0]))
    else:
        arrays, direction = [values, values.T], ASYMMETRIC
    channels = Channels(*map(DenseMatrix, arrays))
    return _make_graph(channels, entry_count, loop_count, weighted, ~has_neighbor, direction)


def _locate_dense_entry(batch_offset: int, column_count: int, offset: int) -> tuple[int, int]:
    return divmod(batch_offset + offset, column_count)


def _make_graph(
    channels: Channels,
    entry_count: int,
    loop_count: int,
    weighted: bool,
    is_isolated: np.ndarray,
    direction: str,
) -> Graph:
    edge_count = (entry_count + loop_count) // 2 if channels.in_matrix is None else entry_count
    report = ReadReport(
        direction=direction,
        records=entry_count,
        edges=edge_count,
        merged=entry_count - edge_count,
        loops=loop_count,
        isolated=int(is_isolated.sum()),
    )
    return Graph(channels, edge_count, loop_count, weighted, report=report)


def _expand_biadjacency(matrix: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """Return the adjacency matrix [[0, B], [B.T, 0]] of a biadjacency matrix B."""
    transpose, entry_count, n = matrix.T.tocsr(), int(matrix.indptr[-1]), sum(matrix.shape)
    indptr = np.r_[matrix.indptr, transpose.indptr[1:].astype(np.int64) + entry_count]
    indices = np.r_[matrix.indices[:entry_count] + matrix.shape[0], transpose.indices]
    indptr = indptr.astype(indices.dtype) if 2 * entry_count < 2**31 else indptr
    data = np.r_[matrix.data[:entry_count], transpose.data]
    return scipy.sparse.csr_array((data, indices, indptr), shape=(n, n))


def _build_two_mode(matrix: Any, reserve: _ByteReserver) -> Graph:
    matrix = _convert_to_csr(matrix, reserve)
    reserve(56 * matrix.nnz)
    row_count, column_count = matrix.shape
    # Validate before expanding, so that an error gives the row and column of the user's matrix.
    is_weighted(matrix.data[: matrix.indptr[-1]], partial(_locate_entry, matrix, False))
    graph = _build_from_sparse(_expand_biadjacency(matrix), reserve)
    direction = f"undirected, between {row_count:,} rows and {column_count:,} columns"
    report = replace(graph.report, direction=direction, records=graph.n_edges, merged=0)
    read_ids = partial(_make_two_mode_ids, row_count, column_count)
    return replace(graph, n_left=row_count, report=report, read_ids=read_ids)


def _make_two_mode_ids(row_count: int, column_count: int) -> np.ndarray:
    return np.r_[np.arange(row_count), np.arange(column_count)]


def _build_masked_graph(
    values: np.ndarray, unobserved: np.ndarray, is_two_mode: bool, reserve: _ByteReserver
) -> Graph:
    """Return the graph of `values` with the mask `unobserved`, where `values` must be zero."""
    notes = (f"{int(unobserved.sum()):,} entries are unobserved",)
    if is_two_mode:
        graph = _build_two_mode(values, reserve)
        mask = _expand_biadjacency(scipy.sparse.csr_array(unobserved))
    else:
        # If the observed entries are symmetric, one direction of a pair determines the other.
        completed_values = np.where(unobserved, values.T, values)
        if is_nearly_equal(completed_values, completed_values.T, values.dtype):
            values, unobserved = completed_values, unobserved & unobserved.T
        graph = _build_from_dense(values, reserve)
        if not graph.n_loops:
            np.fill_diagonal(unobserved, False)
        mask = scipy.sparse.csr_array(unobserved)
    if not mask.nnz:
        return graph
    direction = graph.report.direction
    if not graph.directed and (mask != mask.T).nnz:
        graph, direction = convert_to_directed(graph), ASYMMETRIC
    masks = [mask, mask.T.tocsr()] if graph.directed else [mask]
    channels = Channels(*graph.channels[:2], *(SparseMatrix(_copy_rows(m, False)) for m in masks))
    report = replace(graph.report, direction=direction, notes=notes)
    return replace(graph, channels=channels, report=report)
