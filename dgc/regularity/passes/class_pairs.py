"""Passes that evaluate a function on batches of class pairs.

A small sparse pair is gathered and evaluated by one worker. Any other pair is streamed: each
product is one pass, shared by all streamed pairs. The choice depends only on the graph, so the
memory budget, which sets the batch sizes, never changes a result.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from dgc.errors import BudgetError
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.csr_rows import NO_DATA
from dgc.graph.graph import Slab
from dgc.graph.labels import LABEL_DTYPE
from dgc.regularity.kernels import class_pairs as kernels
from dgc.regularity.kernels.class_pairs import ClassIndex, PairIndex, ProductBuffers
from dgc.regularity.kernels.segmented_vectors import Segments

#: The maximum entry count of a gathered pair. A larger pair is streamed.
MAX_GATHERED_ENTRIES = 1 << 22
#: The entries per task of gathered pairs, and the overhead of one pair in entries.
TASK_ENTRIES, _PAIR_OVERHEAD = 1 << 18, 16
#: The working memory per row or column of a pair.
_COORDINATE_BYTES = 72
#: The resident memory per vertex, and per ordered pair of classes.
_VERTEX_BYTES, _PAIR_BYTES = 20, 256
#: The fraction of available memory per batch. A streamed batch needs more passes, so is larger.
_GATHERED_FRACTION, _STREAMED_FRACTION = 0.4, 0.7
_MIN_BATCH_BYTES, _MAX_BATCH_BYTES = 1 << 24, 1 << 30


class PairMatrices(Protocol):
    """The submatrices of a batch of class pairs, as one block-diagonal operator."""

    rows: Segments
    columns: Segments

    def multiply_vector(
        self, vector: np.ndarray, active: np.ndarray, transpose: bool = False, squared: bool = False
    ) -> np.ndarray:
        """Multiply each active submatrix, or its elementwise square, by its `vector` segment."""


type PairFunction[T] = Callable[[PairMatrices, np.ndarray], T]


def index_classes(labels: np.ndarray, k: int) -> ClassIndex:
    """Return the index of `labels`, which range from -1 to k - 1. Label -1 becomes class k."""
    labels = np.where(labels < 0, k, labels).astype(LABEL_DTYPE)
    members = np.argsort(labels, kind="stable").astype(np.int32)
    sizes, ranks = np.bincount(labels, minlength=k + 1), np.empty(len(labels), np.int32)
    ranks[members] = compute_ranks(sizes)
    return ClassIndex(labels, ranks, members, compute_offsets(sizes))


def map_pairs[T](
    runner: PassRunner, classes: ClassIndex, pairs: np.ndarray, function: PairFunction[T]
) -> Iterator[tuple[np.ndarray, T]]:
    """Yield batches of `pairs`, each with the result of `function(matrices, batch)`.

    `pairs` is a structured array with the fields `r`, `s` and `entry_count`.
    """
    graph, sizes, entry_counts = runner.graph, np.diff(classes.starts), pairs["entry_count"]
    vertex_counts = sizes[pairs["r"]] + sizes[pairs["s"]]
    is_streamed = (entry_counts > MAX_GATHERED_ENTRIES) | graph.channels.out_matrix.dense
    entry_bytes, done_count = 8 + 8 * graph.weighted, 0
    # The class index, the k x k results, and one witness bit per vertex of each pair.
    resident_bytes = _VERTEX_BYTES * graph.n_vertices + _PAIR_BYTES * len(sizes) ** 2
    resident_bytes += int(vertex_counts.sum()) // 8
    gathered_bytes = (entry_counts + _PAIR_OVERHEAD) * entry_bytes
    pair_bytes = np.where(is_streamed, vertex_counts * _COORDINATE_BYTES, gathered_bytes)
    # A gathered pair has at most one row and one column per entry.
    work_bytes = np.minimum(vertex_counts, 2 * entry_counts) * _COORDINATE_BYTES
    work_bytes = (work_bytes + 4 * entry_bytes * entry_counts)[~is_streamed]
    shards = _iter_slices(entry_counts[~is_streamed] + _PAIR_OVERHEAD, TASK_ENTRIES)
    shard_bytes = max((int(work_bytes[shard].sum()) for shard in shards), default=0)
    for is_streaming, fraction in ((False, _GATHERED_FRACTION), (True, _STREAMED_FRACTION)):
        pending_indices = np.flatnonzero(is_streamed == is_streaming)
        task_bytes = 0 if is_streaming else shard_bytes
        while len(pending_indices):
            report_progress(f"checking pairs: {done_count:,} of {len(pairs):,} done")
            batch_size = _reserve_batch(
                runner, pair_bytes[pending_indices], fraction, resident_bytes, task_bytes
            )
            batch, pending_indices, done_count = (
                pairs[pending_indices[:batch_size]],
                pending_indices[batch_size:],
                done_count + batch_size,
            )
            if is_streaming:
                yield batch, function(StreamedPairs(runner, classes, batch), batch)
            else:
                yield from _map_gathered_pairs(runner, classes, batch, function)


def _reserve_batch(
    runner: PassRunner, costs: np.ndarray, fraction: float, resident_bytes: int, task_bytes: int
) -> int:
    """Reserve memory for the next batch and return its pair count. `costs` are bytes per pair."""
    byte_limit = max(fraction * MemoryBudget().get_available_bytes(), _MIN_BATCH_BYTES)
    batch_size = next(_iter_slices(costs, min(byte_limit, _MAX_BATCH_BYTES))).stop
    while True:
        try:
            total_bytes = resident_bytes + int(costs[:batch_size].sum())
            runner.reserve_memory("Checking pairs", total_bytes, task_bytes)
            return batch_size
        except BudgetError:
            # Workers may have less memory than the driver.
            if batch_size == 1:
                raise
            batch_size = 2 * batch_size // 3


def _iter_slices(costs: np.ndarray, limit: float) -> Iterator[slice]:
    """Yield consecutive slices that have a total cost of at most `limit`, or a single item."""
    totals, start = compute_offsets(costs), 0
    while start < len(costs):
        stop = max(int(np.searchsorted(totals, totals[start] + limit, "right")) - 1, start + 1)
        yield slice(start, stop)
        start = stop


def compute_offsets(sizes: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(sizes, dtype=np.int64, include_initial=True)


def compute_ranks(sizes: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(size)` for each of `sizes`."""
    return np.arange(sizes.sum()) - compute_offsets(sizes)[:-1].repeat(sizes)


class StreamedPairs:
    """Pair submatrices that are read from the graph for each product."""

    def __init__(self, runner: PassRunner, classes: ClassIndex, pairs: np.ndarray) -> None:
        self._runner, self._classes, self._pairs = runner, classes, pairs
        sizes = np.diff(classes.starts)
        self.rows, self.columns = (_make_full_segments(sizes[pairs[field]]) for field in "rs")

    def multiply_vector(
        self, vector: np.ndarray, active: np.ndarray, transpose: bool = False, squared: bool = False
    ) -> np.ndarray:
        r, s = (self._pairs[field] for field in ("sr" if transpose else "rs"))
        target, source = (self.columns, self.rows) if transpose else (self.rows, self.columns)
        product, order = np.zeros(len(target.counts)), np.flatnonzero(active)
        if not len(order):
            return product
        order = order[np.argsort(r[order], kind="stable")]
        indptr = compute_offsets(np.bincount(r[order], minlength=len(self._classes.starts) - 1))
        pairs = PairIndex(indptr, s[order], source.starts[order], target.starts[order])
        state = self._classes, pairs, vector, transpose and self._runner.graph.directed, squared
        for indices, values in self._runner.run_pass(_multiply_slab, *state):
            product[indices] = values
        return product


def _make_full_segments(sizes: np.ndarray) -> Segments:
    starts, ranks = compute_offsets(sizes + 1), compute_ranks(sizes + 1).astype(np.int32)
    ranks[starts[1:] - 1] = -1
    return Segments(starts, (ranks >= 0).astype(np.int32), ranks)


@reduce_with(COLLECT)
def _multiply_slab(
    slab: Slab,
    classes: ClassIndex,
    pairs: PairIndex,
    vector: np.ndarray,
    transpose: bool,
    squared: bool,
) -> tuple[np.ndarray, np.ndarray]:
    rows, k = slab.in_rows if transpose else slab.out_rows, len(pairs.indptr) - 1
    length = np.diff(pairs.indptr)[classes.labels[slab.start : slab.stop]].sum()
    indices, values = np.empty(length, np.int64), np.empty(length)
    buffers = ProductBuffers(indices, values, np.zeros(k, np.int64), np.zeros(k))
    kernels.multiply_rows(rows, slab.start, classes, pairs, vector, squared, buffers)
    return indices, values


class _SlabEntries(NamedTuple):
    """One slab's entries in a batch of pairs, grouped by pair."""

    offsets: np.ndarray
    endpoints: np.ndarray
    data: np.ndarray

    def slice_pairs(self, pairs: slice) -> _SlabEntries:
        offsets = self.offsets[pairs.start : pairs.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        return _SlabEntries(offsets - offsets[0], self.endpoints[entries], self.data[entries])


def _map_gathered_pairs[T](
    runner: PassRunner, classes: ClassIndex, pairs: np.ndarray, function: PairFunction[T]
) -> list[tuple[np.ndarray, T]]:
    sizes = np.diff(classes.starts)
    pair_indices = np.full((len(sizes), len(sizes)), -1, np.int32)
    pair_indices[pairs["r"], pairs["s"]] = np.arange(len(pairs))
    slabs = runner.run_pass(_gather_slab, classes, pair_indices, len(pairs), runner.graph.weighted)
    slices = _iter_slices(pairs["entry_count"] + _PAIR_OVERHEAD, TASK_ENTRIES)
    shards = [(pairs[shard], [slab.slice_pairs(shard) for slab in slabs]) for shard in slices]
    return runner.run_on_items(_evaluate_shard, shards, sizes, function)


@reduce_with(COLLECT)
def _gather_slab(
    slab: Slab, classes: ClassIndex, pair_indices: np.ndarray, pair_count: int, weighted: bool
) -> _SlabEntries:
    counts = np.zeros(pair_count, np.int64)
    inputs = slab.out_rows, slab.start, classes, pair_indices
    kernels.gather_entries(*inputs, counts, np.empty((0, 2), np.int32), NO_DATA)
    offsets = compute_offsets(counts)
    endpoints, data = np.empty((offsets[-1], 2), np.int32), np.empty(offsets[-1] * weighted)
    if offsets[-1]:
        kernels.gather_entries(*inputs, offsets[:-1].copy(), endpoints, data)
    return _SlabEntries(offsets, endpoints, data)


@reduce_with(COLLECT)
def _evaluate_shard(
    shard: tuple[np.ndarray, list[_SlabEntries]], sizes: np.ndarray, function: PairFunction[Any]
) -> tuple[np.ndarray, Any]:
    pairs, slabs = shard
    return pairs, function(GatheredPairs(slabs, pairs, sizes), pairs)


class GatheredPairs:
    """Pair submatrices whose entries are in memory, in COO format."""

    def __init__(self, slabs: list[_SlabEntries], pairs: np.ndarray, sizes: np.ndarray) -> None:
        offsets = np.sum([slab.offsets for slab in slabs], axis=0)
        weighted, cursors = any(len(slab.data) for slab in slabs), offsets[:-1].copy()
        endpoints, data = np.empty((offsets[-1], 2), np.int32), np.empty(offsets[-1] * weighted)
        for slab in slabs:
            counts = np.diff(slab.offsets)
            indices = np.arange(len(slab.endpoints)) + (cursors - slab.offsets[:-1]).repeat(counts)
            # NumPy copies both ranks as one int64 much faster than as a row of two int32.
            endpoints.view(np.int64)[indices, 0] = slab.endpoints.view(np.int64)[:, 0]
            data[indices[: len(slab.data)]] = slab.data
            cursors += counts
        shapes, is_diagonal = sizes[np.stack([pairs["r"], pairs["s"]])], pairs["r"] == pairs["s"]
        capacity = (np.minimum(shapes.max(axis=0), 2 * np.diff(offsets)) + 1).sum()
        ranks, starts = np.empty((2, capacity), np.int32), np.zeros((2, len(pairs) + 1), np.int64)
        scratch = np.full(shapes.max(), -1, np.int32)
        kernels.compact_endpoints(endpoints, offsets, is_diagonal, scratch, ranks, starts)
        self.rows, self.columns = map(_make_compact_segments, starts, ranks, shapes, strict=True)
        self._offsets, self._data = offsets, data
        self._endpoints = np.ascontiguousarray(endpoints.T)

    def multiply_vector(
        self, vector: np.ndarray, active: np.ndarray, transpose: bool = False, squared: bool = False
    ) -> np.ndarray:
        out = np.zeros(len((self.columns if transpose else self.rows).counts))
        targets, sources = self._endpoints[::-1] if transpose else self._endpoints
        data = self._data**2 if squared else self._data
        kernels.multiply_entries(targets, sources, data, self._offsets, active, vector, out)
        return out


def _make_compact_segments(starts: np.ndarray, ranks: np.ndarray, sizes: np.ndarray) -> Segments:
    counts = np.ones(starts[-1], np.int32)
    counts[starts[1:] - 1] = sizes - (np.diff(starts) - 1)
    return Segments(starts, counts, ranks[: starts[-1]])
