"""Compute the `MoveStatistics` of a vertex or of a whole block."""

import numpy as np

from dgc.blockmodel.kernels.state import (
    ADJACENT_COUNT_INDEX,
    CLASS_COUNT_INDEX,
    LEAST_SQUARES,
    SIZE_INDEX,
    BlockStatistics,
    ModelSlab,
    ModelSpec,
    MoveStatistics,
)
from dgc.graph.csr_rows import CsrRows
from dgc.graph.kernels.prefetching import get_prefetch_distance
from dgc.jit.decorators import jit_inline
from dgc.jit.simd import load_overlaid, prefetch_element

#: Flag in `neighbor_counts` for a block that an earlier channel added to `adjacent_blocks`.
_VISITED_FLAG = 1 << 40


@jit_inline
def _accumulate_row(
    rows: CsrRows,
    i: int,
    start: int,
    labels: np.ndarray,
    slab_labels: np.ndarray,
    move: MoveStatistics,
    sums: np.ndarray,
) -> None:
    """Count row i's entries per block, and add any data to `sums`, shape (k,)."""
    row_start, prefetch_distance = rows.indptr[i], get_prefetch_distance(rows, i)
    is_dense, has_data = len(rows.indices) < rows.indptr[-1], len(rows.data) > 0
    adjacent_count = np.uint64(move.counts[ADJACENT_COUNT_INDEX])
    for p in range(row_start, rows.indptr[i + 1]):
        u = p - row_start
        if not is_dense:
            u = rows.indices[np.uint64(p)]
            prefetch_element(labels, rows.indices[np.uint64(p) + prefetch_distance])
        s = np.uint64(load_overlaid(labels, slab_labels, start, u))
        neighbor_count = move.neighbor_counts[s]
        move.neighbor_counts[s] = neighbor_count + 1
        # Branchless append: a branch on `neighbor_count` would often be mispredicted.
        move.adjacent_blocks[adjacent_count] = s
        adjacent_count += np.uint64(neighbor_count == 0)
        if has_data:
            sums[s] += rows.data[np.uint64(p)]
    move.counts[ADJACENT_COUNT_INDEX] = adjacent_count


@jit_inline
def _get_entry(rows: CsrRows, i: int, column: int) -> float:
    if len(rows.indices) < rows.indptr[-1]:
        return rows.data[rows.indptr[i] + column]
    for p in range(rows.indptr[i], rows.indptr[i + 1]):
        if rows.indices[p] == column:
            return rows.data[p] if len(rows.data) else 1.0
    return 0.0


@jit_inline
def gather_vertex(
    spec: ModelSpec,
    slab: ModelSlab,
    i: int,
    labels: np.ndarray,
    slab_labels: np.ndarray,
    move: MoveStatistics,
) -> None:
    """Fill a cleared `move` from the slab's row i. `slab_labels` override `labels` in the slab."""
    direction_count = spec.direction_count
    channel_count = direction_count * (2 if spec.mask_index else 1)
    for channel in range(channel_count):
        direction, is_mask = channel & (direction_count - 1), channel >= direction_count
        matrices = slab.masks if is_mask else slab.edges
        rows = matrices[1] if direction else matrices[0]
        plane = spec.mask_index if is_mask else 0
        counts_edges = not is_mask and spec.model != LEAST_SQUARES
        sums = move.sums[direction, spec.weight_index if counts_edges else plane]
        _accumulate_row(rows, i, slab.start, labels, slab_labels, move, sums)
        for j in range(move.counts[ADJACENT_COUNT_INDEX]):
            s = np.uint64(move.adjacent_blocks[np.uint64(j)])
            if counts_edges or len(rows.data) == 0:
                neighbor_count = move.neighbor_counts[s] & (_VISITED_FLAG - 1)
                move.sums[np.uint64(direction), np.uint64(plane), s] = neighbor_count
            move.neighbor_counts[s] = _VISITED_FLAG * (channel + 1 < channel_count)
        if spec.has_loops:
            move.inner_sums[plane] = _get_entry(rows, i, slab.start + i)
            source = load_overlaid(labels, slab_labels, slab.start, slab.start + i)
            move.sums[direction, plane, source] -= move.inner_sums[plane]
    move.counts[SIZE_INDEX] = 1
    for direction in range(direction_count):
        indptr = slab.edges[1].indptr if direction else slab.edges[0].indptr
        move.vertex_weights[direction] = slab.vertex_weights[direction, i]
        move.degree_sums[direction] = indptr[i + 1] - indptr[i]
        move.degree_classes[move.counts[CLASS_COUNT_INDEX]] = slab.degree_classes[direction, i]
        move.class_sizes[move.counts[CLASS_COUNT_INDEX]] = 1
        move.counts[CLASS_COUNT_INDEX] += slab.degree_classes[direction, i] >= 0


@jit_inline
def gather_block(statistics: BlockStatistics, r: int, move: MoveStatistics) -> None:
    """Fill a cleared `move` from all vertices of block r."""
    direction_count, plane_count, k = move.sums.shape
    sums, degree_counts = statistics.sums, statistics.degree_counts
    adjacent_count = class_count = 0
    for s in range(k):
        is_adjacent = False
        for plane in range(plane_count):
            for direction in range(direction_count):
                value = sums[plane, s, r] if direction else sums[plane, r, s]
                move.sums[direction, plane, s] = value * (s != r)
                is_adjacent |= value != 0
        move.adjacent_blocks[adjacent_count] = s
        adjacent_count += is_adjacent
    for j in range(len(degree_counts)):
        move.degree_classes[class_count], move.class_sizes[class_count] = j, degree_counts[j, r]
        class_count += degree_counts[j, r] > 0
    for plane in range(plane_count):
        move.inner_sums[plane] = sums[plane, r, r]
    for direction in range(direction_count):
        move.vertex_weights[direction] = statistics.block_weights[direction, r]
        move.degree_sums[direction] = statistics.degree_sums[direction, r]
    move.counts[SIZE_INDEX], move.counts[ADJACENT_COUNT_INDEX] = statistics.sizes[r], adjacent_count
    move.counts[CLASS_COUNT_INDEX] = class_count


@jit_inline
def clear_move(move: MoveStatistics) -> None:
    for direction in range(move.sums.shape[0]):
        for plane in range(move.sums.shape[1]):
            for j in range(move.counts[ADJACENT_COUNT_INDEX]):
                s = np.uint64(move.adjacent_blocks[np.uint64(j)])
                move.sums[np.uint64(direction), np.uint64(plane), s] = 0.0
    move.counts[ADJACENT_COUNT_INDEX] = move.counts[CLASS_COUNT_INDEX] = 0
