"""Open a user's zarr or Dask array as a graph, with one pass that validates and counts entries."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dgc.execution.context import get_scratch_directory
from dgc.execution.job import Job
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.graph import in_memory
from dgc.graph.csr_rows import CsrRows
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.graph import Channels, Graph
from dgc.graph.in_memory import ASYMMETRIC, NEARLY_SYMMETRIC, SYMMETRIC
from dgc.graph.kernels.row_statistics import scan_rows
from dgc.graph.read_report import ReadReport
from dgc.graph.validation import check_shape, is_weighted
from dgc.io.builder.builder import build_graph
from dgc.io.builder.store_writer import copy_to_temporary_store
from dgc.storage import external_array
from dgc.storage.external_array import ExternalArray, ExternalDenseMatrix, ExternalSparseMatrix
from dgc.storage.temporary_directory import LazyTemporaryDirectory

type ExternalMatrix = ExternalDenseMatrix | ExternalSparseMatrix
type Span = tuple[int, int]

#: An array with at most this many entries is read into memory.
MAX_IN_MEMORY_ENTRIES = 1 << 21
#: The target number of entries that one task reads.
TASK_ENTRIES = 1 << 20
#: An array is copied to the scratch directory if a pass decodes a chunk more often than this.
MAX_CHUNK_REREADS = 4


def open_array(array: Any, *, directed: bool | None = None, bipartite: bool = False) -> Graph:
    """Return the graph of a zarr or Dask array, a sparse group in anndata's layout, or a path.

    Square dense arrays and canonical symmetric sparse arrays are read in place. Other arrays need
    a sorted transpose, so they go through `build_graph`.
    """
    if isinstance(array, str | os.PathLike):
        array = external_array.open_zarr(array)
    is_dense = hasattr(array, "shape")
    source: Any = ExternalArray(array) if is_dense else ExternalSparseMatrix(array)
    check_shape(source)
    matrix: Any = ExternalDenseMatrix(source, _get_batch_bytes()) if is_dense else source
    job = Job(local=matrix.resident)
    two_mode = bipartite or source.shape[0] != source.shape[1]
    job.budget.reserve_memory(f"A matrix of {matrix.row_count:,} rows", 32 * matrix.row_count)
    offsets = matrix.read_offsets()
    boundaries = np.searchsorted(offsets, np.arange(TASK_ENTRIES, offsets[-1], TASK_ENTRIES))
    spans = list(pairwise(np.unique(np.r_[0, boundaries, matrix.row_count]).tolist()))
    graph = None
    if offsets[-1] <= MAX_IN_MEMORY_ENTRIES:
        job.budget.reserve_memory("Reading the matrix", 48 * offsets[-1] + 32 * matrix.n)
        graph = in_memory.build_graph_from_matrix(_read_matrix(source), bipartite=bipartite)
    elif not two_mode:
        report_progress("checking the matrix")
        task_bytes = 40 * max(offsets[j] - offsets[i] for i, j in spans) + matrix.read_buffer_bytes
        job.reserve_memory("Checking the matrix", 128 * matrix.n * is_dense, task_bytes, len(spans))
        if is_dense:
            graph = _open_dense_matrix(source, matrix, spans, job)
        else:
            graph = _open_sparse_matrix(matrix, spans, job)
    if graph is None or (graph.directed and directed is False):
        return build_graph(_make_edge_source(matrix, spans, two_mode, directed))
    if max(getattr(m, "decodes_per_chunk", 1) for m in graph.channels) > MAX_CHUNK_REREADS:
        graph = copy_to_temporary_store(graph, LazyTemporaryDirectory(get_scratch_directory()), job)
    return in_memory.convert_to_directed(graph) if directed and not graph.directed else graph


def _get_batch_bytes() -> int:
    return min(MemoryBudget().limit // 32, 1 << 28)


def _read_matrix(source: ExternalArray | ExternalSparseMatrix) -> Any:
    if isinstance(source, ExternalArray):
        return source.read(slice(None), slice(None))
    matrix = source.to_scipy(0, source.row_count)
    return matrix.T if source.is_csc else matrix


def _open_dense_matrix(
    array: Any, matrix: ExternalDenseMatrix, spans: list[Span], job: Job
) -> Graph:
    probe = np.random.default_rng(0).choice([-1.0, 1.0], matrix.n)
    checksum, loop_count, weighted_span_count, row_statistics, column_statistics = job.run_tasks(
        _scan_dense_rows, spans, matrix, probe
    )
    row_lengths, row_products, norms, diagonal = np.concatenate(row_statistics, axis=1)
    column_lengths, column_products = column_statistics
    direction = ASYMMETRIC if checksum % 2**64 else SYMMETRIC
    if direction == ASYMMETRIC and array.dtype.kind == "f":
        # For a random vector x, A @ x is close to A.T @ x only if A is close to A.T.
        tolerance = 16 * max(float(np.finfo(array.dtype).eps), 2.0**-44) * norms
        is_close = abs(row_products - column_products) <= tolerance
        if (row_lengths == column_lengths).all() and is_close.all():
            direction = NEARLY_SYMMETRIC
    entry_count = int(row_lengths.sum())
    is_sparse, batch_bytes = 2 * entry_count <= matrix.n**2, _get_batch_bytes()

    def make_matrix(transposed: bool, lengths: np.ndarray) -> ExternalDenseMatrix:
        sparse_lengths = lengths.astype(int) if is_sparse else None
        return ExternalDenseMatrix(
            array, batch_bytes, transposed, sparse_lengths, weighted_span_count > 0
        )

    in_matrix = make_matrix(True, column_lengths) if direction == ASYMMETRIC else None
    channels = Channels(make_matrix(False, row_lengths), in_matrix)
    isolated_count = int(np.count_nonzero(row_lengths + column_lengths == 2 * diagonal))
    return _make_graph(
        channels, entry_count, loop_count, weighted_span_count > 0, isolated_count, direction
    )


@reduce_with(SUM, SUM, SUM, COLLECT, SUM)
def _scan_dense_rows(span: Span, matrix: ExternalDenseMatrix, probe: np.ndarray) -> tuple[Any, ...]:
    """Return the asymmetry checksum, loop count, weighted flag, and row and column statistics."""
    start, stop = span
    batch, n = matrix.read_dense_rows(start, stop), matrix.n
    weighted = is_weighted(batch.ravel(), lambda i: divmod(start * n + i, n), zero_is_absent=True)
    _, loop_count, _, checksum = scan_rows(CsrRows.from_dense(batch), start)
    is_nonzero, norms = batch != 0, np.sqrt(np.einsum("ij,ij->i", batch, batch))
    row_statistics = np.stack(
        [is_nonzero.sum(axis=1), batch @ probe, norms, is_nonzero.diagonal(start)]
    )
    column_statistics = np.stack([is_nonzero.sum(axis=0), probe[start:stop] @ batch])
    return int(checksum), loop_count, int(weighted), row_statistics, column_statistics


def _open_sparse_matrix(matrix: ExternalSparseMatrix, spans: list[Span], job: Job) -> Graph | None:
    """Return the graph if `matrix` is symmetric and in canonical format, else None."""
    counts = job.run_tasks(_scan_sparse_rows, spans, matrix)
    checksum, entry_count, loop_count, weighted_span_count, noncanonical_count, isolated_count = (
        counts
    )
    if noncanonical_count or checksum % 2**64:
        return None
    matrix.weighted = weighted_span_count > 0
    return _make_graph(
        Channels(matrix),
        entry_count,
        loop_count,
        weighted_span_count > 0,
        isolated_count,
        SYMMETRIC,
    )


@reduce_with(*[SUM] * 6)
def _scan_sparse_rows(span: Span, matrix: ExternalSparseMatrix) -> tuple[int, ...]:
    start, rows = span[0], matrix.read_rows(*span)
    weighted = is_weighted(rows.data, partial(_locate_entry, matrix, start, rows))
    entry_count, loop_count, unsorted_count, checksum = scan_rows(rows, start)
    lengths = np.diff(rows.indptr)
    singletons = np.flatnonzero(lengths == 1)
    is_loop = rows.indices[rows.indptr[singletons]] == start + singletons
    isolated_count = int((lengths == 0).sum() + is_loop.sum())
    noncanonical_count = unsorted_count + len(rows.indices) - entry_count
    return int(checksum), entry_count, loop_count, int(weighted), noncanonical_count, isolated_count


def _orient_pair[T](matrix: ExternalMatrix, row: T, column: T) -> tuple[T, T]:
    """Return (row, column), swapped if `matrix` is stored transposed."""
    return (column, row) if getattr(matrix, "is_csc", False) else (row, column)


def _locate_entry(matrix: ExternalMatrix, start: int, rows: Any, index: int) -> tuple[int, int]:
    row = start + int(np.searchsorted(rows.indptr, index, "right")) - 1
    return _orient_pair(matrix, row, int(rows.indices[index]))


def _make_graph(
    channels: Channels,
    entry_count: int,
    loop_count: int,
    weighted: bool,
    isolated_count: int,
    direction: str,
) -> Graph:
    edge_count = entry_count if channels.in_matrix else (entry_count + loop_count) // 2
    report = ReadReport(
        direction=direction, records=entry_count, edges=edge_count, merged=entry_count - edge_count
    )
    report = replace(report, loops=loop_count, isolated=isolated_count, notes=("read in place",))
    return Graph(channels, edge_count, loop_count, weighted, report=report)


def _make_edge_source(
    matrix: ExternalMatrix, spans: list[Span], two_mode: bool, directed: bool | None
) -> EdgeSource:
    shape = _orient_pair(matrix, matrix.row_count, matrix.n)
    return EdgeSource(
        [partial(_iter_edges, matrix, span) for span in spans],
        "matrix",
        directed=directed,
        direction_reason="as asked",
        bipartite=two_mode,
        vertices=tuple(np.arange(size) for size in shape[: 1 + two_mode]),
        expected_records=int(matrix.read_offsets()[-1]),
        directed_if_unreciprocated=True,
    )


def _iter_edges(matrix: ExternalMatrix, span: Span) -> Iterator[EdgeBatch]:
    rows = matrix.read_rows(*span).to_scipy(matrix.n)
    rows.sum_duplicates()
    is_weighted(rows.data, partial(_locate_entry, matrix, span[0], rows))  # Validates the values.
    sources = np.repeat(np.arange(*span), np.diff(rows.indptr))
    yield EdgeBatch(*_orient_pair(matrix, sources, rows.indices.astype(np.int64)), rows.data)
