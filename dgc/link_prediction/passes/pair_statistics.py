"""Two passes that compute the neighborhood statistics of a batch of pairs.

The first fetches the rows of the endpoints. The second sends those rows to every slab, which adds
the paths through its own vertices. Slabs come from `WeightTransform.prepare_slab`.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Graph, Slab
from dgc.link_prediction.kernels import path_counts
from dgc.link_prediction.passes import row_entries

#: Limits per batch on the entries of the fetched rows, the block neighbor counts, and the pairs.
MAX_BATCH_ENTRIES, MAX_BATCH_COUNTS, _MAX_BATCH_PAIRS = 1 << 23, 1 << 21, 1 << 17
#: With more edges, the rows exceed the CPU cache and each row access is a cache miss.
LARGE_GRAPH_EDGE_COUNT = 2_000_000
#: The directions of the rows of u and v that are intersected: 0 is outgoing, 1 or -1 incoming.
_DIRECTION_PAIRS = ((0, -1), (0, 0), (1, 1), (1, 0))


class PairStatistics(NamedTuple):
    """One row for each pair (u, v). Only `edge_scores` depends on the pair's own edge."""

    pairs: np.ndarray
    #: (m, direction_count): the weight scores of u -> v and v -> u; NaN for a non-edge
    edge_scores: np.ndarray
    #: bool (m, direction_count): whether the mask lists (u, v) and (v, u)
    in_mask: np.ndarray
    #: (m, 1 or 4, 3): the output of `count_common_neighbors` for each of `_DIRECTION_PAIRS`
    common_neighbors: np.ndarray
    #: (m, 3): the output of `count_length3_paths` for the paths u -> a <- b -> v
    path_sums: np.ndarray
    #: (m, 2, partition_count): the neighbors of u in v's block and vice versa, and their scores
    block_neighbor_counts: np.ndarray
    block_score_sums: np.ndarray

    def select_pairs(self, rows: np.ndarray | slice) -> PairStatistics:
        return PairStatistics(*(field[rows] for field in self))


class _FetchedBatch(NamedTuple):
    pairs: np.ndarray
    #: For each direction, the rows of the distinct endpoints.
    rows: list[CsrRows]
    #: (m, 2): each endpoint's index in `rows`
    row_indices: np.ndarray
    #: For walks from u and from v: the indices of their pairs, and their `PathQuery.endpoints`.
    walks: list[tuple[np.ndarray, np.ndarray]]
    max_first_steps: int


def compute_pair_statistics(
    runner: PassRunner,
    pairs: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    resident_bytes: int = 0,
) -> Iterator[PairStatistics]:
    """Yield the statistics of the (m, 2) vertex indices `pairs` in order, in one or more batches.

    `degrees` is (direction_count, n) and `labels` is (n, partition_count). `resident_bytes` is the
    memory that the caller retains meanwhile.
    """
    graph, partition_count = runner.graph, labels.shape[1]
    pairs = np.ascontiguousarray(pairs, np.int32)
    for start, stop in pairwise(_plan_batches(pairs, degrees, partition_count)):
        batch, is_endpoint = pairs[start:stop], np.zeros(graph.n_vertices, bool)
        is_endpoint[batch] = True
        entry_count = int(degrees[:, is_endpoint].sum())
        reserve_batch_memory(runner, len(batch), entry_count, partition_count, resident_bytes)
        yield _compute_batch(runner, batch, is_endpoint, degrees, labels)


def reserve_batch_memory(
    runner: PassRunner, pair_count: int, entry_count: int, partition_count: int, resident_bytes: int
) -> None:
    """Reserve memory for one batch of up to `pair_count` pairs and `entry_count` row entries."""
    pair_count = min(pair_count, _get_max_pair_count(partition_count))
    row_bytes = entry_count * (12 if runner.graph.weighted else 4)
    result_bytes = pair_count * (256 + 32 * partition_count)
    task_bytes = runner.graph.n_vertices + result_bytes + 6 * row_bytes // len(runner.spans)
    resident_bytes += 2 * row_bytes + 2 * result_bytes
    runner.reserve_memory(f"Scoring {pair_count:,} pairs", resident_bytes, task_bytes)


def get_max_first_steps(graph: Graph) -> int:
    """Return the limit on first steps per pair: lower in a large graph, unless it is two-mode."""
    return 6 if graph.n_edges > LARGE_GRAPH_EDGE_COUNT and graph.n_left is None else 32


def is_walk_reversed(pairs: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return True where v has the lower degree. Walks start there, to reduce sampling error."""
    return degrees[0, pairs[:, 0]] > degrees[-1, pairs[:, 1]]


def _get_max_pair_count(partition_count: int) -> int:
    return max(1, min(_MAX_BATCH_PAIRS, MAX_BATCH_COUNTS // partition_count))


def _plan_batches(pairs: np.ndarray, degrees: np.ndarray, partition_count: int) -> list[int]:
    """Return the boundaries of batches of `pairs` that are within the limits."""
    max_pair_count, boundaries = _get_max_pair_count(partition_count), [0]
    while (start := boundaries[-1]) < len(pairs):
        endpoints = pairs[start : start + max_pair_count].ravel()
        # A row is fetched once per batch, so only a vertex's first occurrence counts.
        indices = np.arange(len(endpoints), dtype=np.int32)
        first_indices = np.full(degrees.shape[1], len(endpoints), np.int32)
        np.minimum.at(first_indices, endpoints, indices)
        lengths = degrees[:, endpoints].sum(axis=0) * (first_indices[endpoints] == indices)
        pair_count = np.searchsorted(np.cumsum(lengths)[1::2], MAX_BATCH_ENTRIES, "right")
        boundaries.append(start + max(1, int(pair_count)))
    return boundaries if len(pairs) else [0, 0]


def _compute_batch(
    runner: PassRunner,
    pairs: np.ndarray,
    is_endpoint: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
) -> PairStatistics:
    vertices = np.flatnonzero(is_endpoint)
    state, slab_indices = (
        (vertices, pairs, len(degrees)),
        row_entries.find_slab_indices(runner, vertices),
    )
    slab_rows, entries = runner.run_pass(_fetch_rows, *state, slab_indices=slab_indices)
    rows = [_stack_rows(batches) for batches in zip(*slab_rows, strict=True)]
    del slab_rows
    edge_scores, in_mask = row_entries.merge_slab_results(entries)
    row_indices = np.cumsum(is_endpoint, dtype=np.int32)[pairs] - 1
    is_reversed, walks = is_walk_reversed(pairs, degrees), []
    for direction, step in enumerate((1, -1)):
        indices = np.flatnonzero(is_reversed == direction)
        indices = indices[np.argsort(row_indices[indices, 1 - direction], kind="stable")]
        endpoints = np.hstack([row_indices[indices, ::step], pairs[indices, ::step]])
        walks.append((indices, np.ascontiguousarray(endpoints)))
    batch = _FetchedBatch(pairs, rows, row_indices, walks, get_max_first_steps(runner.graph))
    path_sums, results = runner.run_pass(_count_paths_and_neighbors, batch, degrees, labels)
    common_neighbors, neighbor_counts, score_sums = row_entries.merge_slab_results(results)
    return PairStatistics(
        pairs, edge_scores, in_mask, common_neighbors, path_sums, neighbor_counts, score_sums
    )


def _stack_rows(batches: tuple[CsrRows, ...]) -> CsrRows:
    indptrs, indices, data = zip(*batches, strict=True)
    lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
    return CsrRows(np.r_[0, np.cumsum(lengths)], np.concatenate(indices), np.concatenate(data))


def _select_rows(rows: CsrRows, row_indices: np.ndarray) -> CsrRows:
    if len(row_indices) == rows.row_count:
        return rows
    row_mask, lengths = np.zeros(rows.row_count, bool), np.diff(rows.indptr)
    row_mask[row_indices] = True
    entry_mask = row_mask.repeat(lengths)
    data = rows.data[entry_mask] if len(rows.data) else rows.data
    return CsrRows(np.r_[0, np.cumsum(lengths[row_indices])], rows.indices[entry_mask], data)


@reduce_with(COLLECT, COLLECT)
def _fetch_rows(slab: Slab, vertices: np.ndarray, pairs: np.ndarray, direction_count: int) -> tuple:
    indices = vertices[row_entries.find_indices_in_slab(slab, vertices)] - slab.start
    rows = [_select_rows(csr, indices) for csr in (slab.out_rows, slab.in_rows)[:direction_count]]
    return rows, row_entries.read_slab_entries(slab, pairs, direction_count)


@reduce_with(SUM, COLLECT)
def _count_paths_and_neighbors(
    slab: Slab, batch: _FetchedBatch, degrees: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, tuple]:
    """Return the sums of the paths through `slab`, and the neighbor counts of its pairs."""
    rows, direction_count = batch.rows, len(batch.rows)
    slab_rows = (slab.out_rows, slab.in_rows)[:direction_count]
    path_sums = np.zeros((len(batch.pairs), 3), np.float32)
    for i, (indices, endpoints) in zip((0, -1), batch.walks, strict=True):
        query = path_counts.PathQuery(rows[i], rows[~i], endpoints, batch.max_first_steps)
        buffers = np.zeros(slab.n, np.int8), np.empty((1024, 2), np.int64)
        out = np.zeros((len(indices), 3), np.float32)
        path_counts.count_length3_paths(query, slab_rows[~i], slab.start, degrees[i], *buffers, out)
        path_sums[indices] = out

    indices = row_entries.find_indices_in_slab(slab, batch.pairs[:, 0])
    row_indices, pairs = batch.row_indices[indices], batch.pairs[indices]
    common_neighbors = np.zeros((direction_count**2, len(indices), 3), np.float32)
    for out, (i, j) in zip(common_neighbors, _DIRECTION_PAIRS, strict=False):
        neighbor_degrees = degrees[(j + 1) % direction_count]
        path_counts.count_common_neighbors(rows[i], rows[j], row_indices, neighbor_degrees, out)
    neighbor_counts, score_sums = np.zeros((2, 2, len(indices), labels.shape[1]), np.float32)
    for i in (0, -1):
        sources, targets = row_indices[:, i].copy(), pairs[:, ~i].copy()
        path_counts.count_block_neighbors(
            rows[i], sources, targets, labels, neighbor_counts[i], score_sums[i]
        )
    return path_sums, (
        indices,
        *(a.swapaxes(0, 1) for a in (common_neighbors, neighbor_counts, score_sums)),
    )
