"""Contract the clusters of a graph to the nodes of a weighted graph.

Each slab sums its own rows by label. The partial rows of several slabs are then merged in buckets
of consecutive labels, always in slab order, so that no sum depends on the memory budget.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgc.execution.context import get_scratch_directory
from dgc.execution.dask_client import check_visible_to_workers
from dgc.execution.job import Job
from dgc.execution.memory_budget import MIB, MemoryBudget
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.csr_rows import KERNEL_ARRAY_FLAGS, NO_INDICES, CsrRows
from dgc.graph.graph import Channels, Graph, Slab
from dgc.graph.matrix import Matrix, SparseMatrix
from dgc.graph_operations.kernels.counting_sort import sort_by_label
from dgc.io.builder.plan import MIN_MEMORY_BYTES
from dgc.io.builder.spills import SpillStore
from dgc.search.coarsening.kernels.contraction import sum_rows
from dgc.search.coarsening.slabs import count_max_slab_entries, join_two_slabs, make_edge_runner
from dgc.search.coarsening.spilled_matrix import RowSegment, SpilledMatrix, make_segment
from dgc.storage.paths import write_bytes
from dgc.storage.temporary_directory import LazyTemporaryDirectory

#: The target number of partial entries that one task merges.
BUCKET_ENTRIES = 1 << 20
#: An int32 column and a float64 weight.
ENTRY_BYTES = 12


class _Contraction(NamedTuple):
    cluster_count: int
    channel_count: int
    sort_columns: bool
    #: Holds the entries, or None if they stay in memory.
    spills: SpillStore | None = None


class _LabeledRows(NamedTuple):
    #: int32, ascending: the label of each row.
    labels: np.ndarray
    segment: RowSegment
    loop_count: int


def contract_graph(
    graph: Graph,
    labels: np.ndarray,
    *,
    count_edges: bool = False,
    ignore_directions: bool = False,
    sort_columns: bool = True,
) -> Graph:
    """Return the graph of X.T @ A @ X, where X is the indicator matrix of `labels`.

    Strengths are preserved, so an undirected edge within a cluster adds twice its weight to the
    diagonal. The mask is dropped. A result that exceeds the budget is kept in temporary files.

    Parameters
    ----------
    count_edges : whether every edge of `graph` has weight 1
    ignore_directions : whether A + A.T replaces the matrix A of a directed graph
    sort_columns : if False, only `cluster_nodes` and `contract_graph` may read the result
    """
    labels = np.require(labels, np.int32, KERNEL_ARRAY_FLAGS)
    channel_count = 1 + (graph.directed and not ignore_directions)
    plan = _Contraction(int(labels.max()) + 1, channel_count, sort_columns)
    description = f"Contracting {graph.n_vertices:,} vertices"
    with make_edge_runner(graph, count_edges, ignore_directions, single_pass=True) as runner:
        resident_bytes, task_bytes = _estimate_bytes(graph)
        slab_count = len(runner.spans)
        entry_count = min(graph.n_entries, slab_count * plan.cluster_count**2)
        entry_bytes = ENTRY_BYTES * entry_count * (1 + graph.directed)
        if slab_count == 1:
            resident_bytes = 0
        elif _fits_in_memory(entry_bytes, resident_bytes + task_bytes):
            resident_bytes += entry_bytes
        else:
            plan = plan._replace(spills=_open_spills())
        runner.reserve_memory(description, resident_bytes, task_bytes)
        partials = runner.run_pass(_contract_slab, plan, broadcast=[labels])
    merged = [_merge_channel(list(rows), plan) for rows in zip(*partials, strict=True)]
    matrix, loop_count = merged[0]
    entry_count = int(matrix.read_offsets()[-1])
    edge_count = entry_count if channel_count == 2 else (entry_count + loop_count) // 2
    return Graph(Channels(*(matrix for matrix, _ in merged)), edge_count, loop_count, weighted=True)


def _estimate_bytes(graph: Graph) -> tuple[int, int]:
    """Return the minimum resident bytes and task bytes of `contract_graph`, excluding the slab."""
    n, row_count = graph.n_vertices, int(np.diff(join_two_slabs(graph).borders).max())
    return 24 * n, 16 * n + 16 * row_count + ENTRY_BYTES * count_max_slab_entries(graph)


def _fits_in_memory(entry_bytes: int, other_bytes: int) -> bool:
    """Return whether entries take under a quarter of the memory available after `other_bytes`."""
    if entry_bytes < MIN_MEMORY_BYTES:
        return True
    return 4 * entry_bytes < MemoryBudget().get_available_bytes() - other_bytes - 64 * MIB


def _open_spills() -> SpillStore:
    """Return a store on disk, whose directory is removed when the store is no longer referenced."""
    directory = LazyTemporaryDirectory(get_scratch_directory())
    write_bytes(probe_url := f"{directory.get_url()}/probe")
    if client := Job().client:
        hint = "Put --scratch on a disk that all workers share, or at a URL."
        check_visible_to_workers(client, [probe_url], hint)
    return SpillStore(directory.get_url)


def _sum_by_label(
    rows: CsrRows, row_labels: np.ndarray, column_labels: np.ndarray, cluster_count: int
) -> tuple[np.ndarray, CsrRows, int]:
    """Return the distinct row labels, their summed rows, and the number of diagonal entries."""
    row_count, entry_count = rows.row_count, len(rows.indices)
    order, labels = np.empty(row_count, np.int32), np.empty(row_count, np.int32)
    sort_by_label(row_labels, np.zeros(cluster_count + 1, np.int32), order)
    indptr = np.zeros(min(row_count, cluster_count) + 1, np.int64)
    output = CsrRows(indptr, np.empty(entry_count, np.int32), np.empty(entry_count))
    sums = np.zeros(cluster_count)
    row_count, loop_count = sum_rows(rows, row_labels, order, column_labels, sums, labels, output)
    labels.resize(row_count, refcheck=False)
    for array, length in zip(output, [row_count + 1, *[indptr[row_count]] * 2], strict=True):
        array.resize(length, refcheck=False)
    return labels, output, loop_count


def _sort_columns(rows: CsrRows, plan: _Contraction) -> CsrRows:
    if not plan.sort_columns:
        return rows
    matrix = rows.to_scipy(plan.cluster_count)
    matrix.sort_indices()
    return CsrRows.from_scipy(matrix)


@reduce_with(COLLECT)
def _contract_slab(slab: Slab, plan: _Contraction, labels: np.ndarray) -> list[_LabeledRows]:
    partials, row_labels = [], labels[slab.start : slab.stop]
    for channel, rows in enumerate((slab.out_rows, slab.in_rows)[: plan.channel_count]):
        distinct_labels, rows, loop_count = _sum_by_label(
            rows, row_labels, labels, plan.cluster_count
        )
        segment = make_segment(rows, plan.spills, f"partial-{channel}/{slab.start}")
        partials.append(_LabeledRows(distinct_labels, segment, loop_count))
    return partials


def _merge_channel(partials: list[_LabeledRows], plan: _Contraction) -> tuple[Matrix, int]:
    """Return the sum of the slabs' partial rows, and its number of diagonal entries."""
    cluster_count, spills = plan.cluster_count, plan.spills
    if len(partials) == 1:
        labels, segment, loop_count = partials[0]
        rows = _sort_columns(segment.read_rows(None), plan)
        indptr = _expand_offsets(labels, np.diff(rows.indptr), cluster_count)
        return SparseMatrix(rows._replace(indptr=indptr)), loop_count
    lengths = np.zeros(cluster_count, np.int64)
    for labels, segment, _ in partials:
        lengths[labels] += np.diff(segment.offsets) + 2
    end_offsets = np.cumsum(lengths, out=lengths)
    bucket_boundaries = np.searchsorted(
        end_offsets, np.arange(BUCKET_ENTRIES, end_offsets[-1], BUCKET_ENTRIES)
    )
    bucket_boundaries = np.unique(np.r_[0, bucket_boundaries, cluster_count])
    buckets = [
        [_slice_labels(rows, *span) for rows in partials] for span in pairwise(bucket_boundaries)
    ]
    entry_bytes = ENTRY_BYTES * int(end_offsets[-1])
    task_bytes = (
        3 * ENTRY_BYTES * int(np.diff(np.r_[0, end_offsets[bucket_boundaries[1:] - 1]]).max())
    )
    is_resident = spills is None or _fits_in_memory(entry_bytes, 64 * cluster_count)
    job, prefix = Job(local=spills is None), partials[0].segment.name.partition("/")[0]
    resident_bytes = 32 * cluster_count + 2 * entry_bytes * is_resident
    description = f"Contracting to {cluster_count:,} vertices"
    job.reserve_memory(description, resident_bytes, task_bytes + 12 * cluster_count, len(buckets))
    names = [
        None if is_resident else f"merged-{prefix}/{start}" for start in bucket_boundaries[:-1]
    ]
    merged = job.run_tasks(_merge_bucket, list(zip(buckets, names, strict=True)), plan)
    if spills:
        spills.delete(prefix)
    bucket_labels, segments, loop_counts = zip(*merged, strict=True)
    lengths = np.concatenate([np.diff(segment.offsets) for segment in segments])
    indptr = _expand_offsets(np.concatenate(bucket_labels), lengths, cluster_count)
    if spills and not is_resident:
        return SpilledMatrix(spills, segments, indptr), sum(loop_counts)
    entries = _concatenate_entries([segment.read_rows(None) for segment in segments])
    return SparseMatrix(CsrRows(indptr, *entries)), sum(loop_counts)


def _slice_labels(rows: _LabeledRows, start: int, stop: int) -> _LabeledRows:
    start_row, stop_row = np.searchsorted(rows.labels, np.array([start, stop], np.int32))
    return _LabeledRows(
        rows.labels[start_row:stop_row], rows.segment.slice_rows(start_row, stop_row), 0
    )


def _expand_offsets(labels: np.ndarray, lengths: np.ndarray, row_count: int) -> np.ndarray:
    """Return the `indptr` of a matrix in which only the rows at `labels` have entries."""
    indptr = np.zeros(row_count + 1, np.int64)
    indptr[1:][labels] = lengths
    return np.cumsum(indptr, out=indptr)


def _concatenate_entries(parts: list[CsrRows]) -> tuple[np.ndarray, np.ndarray]:
    indices = np.concatenate([rows.indices for rows in parts])
    return indices, np.concatenate([rows.data for rows in parts])


@reduce_with(COLLECT)
def _merge_bucket(item: tuple[list[_LabeledRows], str | None], plan: _Contraction) -> _LabeledRows:
    """Merge partial rows. Their entries are spilled under the item's name, unless that is None."""
    partials, name = item
    lengths = np.concatenate([np.diff(rows.segment.offsets) for rows in partials])
    entries = _concatenate_entries([rows.segment.read_rows(plan.spills) for rows in partials])
    rows = CsrRows(np.r_[0, np.cumsum(lengths)], *entries)
    row_labels = np.concatenate([rows.labels for rows in partials])
    labels, rows, loop_count = _sum_by_label(rows, row_labels, NO_INDICES, plan.cluster_count)
    segment = make_segment(_sort_columns(rows, plan), plan.spills if name else None, name or "")
    return _LabeledRows(labels, segment, loop_count)
