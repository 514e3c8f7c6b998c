"""The statistics of a nested partition, and those of the node that is being moved.

Blocks of all levels share one numbering, finest level first. The last level is the root.
"""

from typing import NamedTuple

import numpy as np

from dgc.blockmodel.sparse.kernels.hash_rows import BIT_MASK, START, HashRows, add_entry, resize_row
from dgc.blockmodel.sparse.kernels.node_graph import (
    COUNT,
    DEGREE,
    INNER_COUNT,
    KEY,
    MASKED,
    SCORE,
    SIZE,
    NodeGraph,
)
from dgc.jit.decorators import jit_helper, jit_inline, jit_kernel

#: The model of every level above the first: a uniformly random multigraph in each block pair.
MULTIGRAPH = -1


class LevelSpec(NamedTuple):
    """The model of the first level of a state."""

    model: int
    directed: int
    has_scores: bool
    has_mask: bool
    mask_lists_observed: bool
    #: The inverse variance of the weight scores.
    precision: float
    log_table: np.ndarray


class NestedState(NamedTuple):
    spec: LevelSpec
    #: The off-diagonal block matrices.
    rows: HashRows
    #: float64 (blocks, TOTAL_COUNT). Above the first level, size and weights count the children.
    totals: np.ndarray
    #: int32 (blocks,)
    parents: np.ndarray
    #: float64 (levels + 1,): the items of the first level, then the non-empty blocks of each level.
    counts: np.ndarray
    #: float64 (blocks,): the cost of each block and of its diagonal pair.
    block_costs: np.ndarray
    #: float64 (blocks, 2, 3): see `costs.compute_exposure_change`.
    slopes: np.ndarray


class Move(NamedTuple):
    """The edges of one node, summed by adjacent block on each level that has been needed so far."""

    #: As in `NodeGraph`. Level l has the entries `offsets[l]` to `offsets[l + 1]`.
    entries: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    #: int32 (keys,): the index in `entries` of each key. Absent keys have 0, an entry of zeros.
    positions: np.ndarray
    #: float64 (TOTAL_COUNT,): the node's totals.
    totals: np.ndarray
    #: int64 (levels,): the node's ancestors.
    sources: np.ndarray
    #: float64 (levels + 1,): the size that each ancestor loses without the node.
    removed_sizes: np.ndarray
    #: int64 (1,): the number of levels in `entries`.
    level_count: np.ndarray


@jit_kernel
def insert_level(rows: HashRows, graph: NodeGraph, first_block: int, is_first_level: bool) -> None:
    """Copy the rows of a contracted graph into `rows`, from row `first_block`."""
    has_values = is_first_level and len(graph.values) > 0
    for block in range(len(graph.totals)):
        start, stop = graph.indptr[block], graph.indptr[block + 1]
        resize_row(rows, first_block + block, stop - start)
        for p in range(start, stop):
            key, count = np.int64(graph.entries[p, KEY]), np.int64(graph.entries[p, COUNT])
            if is_first_level or (key >= 0 and count > 0):
                score = graph.values[p, SCORE] if has_values else 0.0
                masked = graph.values[p, MASKED] if has_values else 0.0
                key += first_block << graph.directed
                add_entry(rows, first_block + block, key, count, score, masked)


@jit_inline
def _locate_key(move: Move, key: int, end: int) -> tuple[np.uint64, int]:
    """Return the index of `key` in `move.entries`, appended at `end` if new, and the next end."""
    position = move.positions[np.uint64(key)]
    is_new = position == 0
    index = np.uint64(end if is_new else position)
    move.positions[np.uint64(key)], move.entries[index, KEY] = index, key
    return index, end + is_new


@jit_inline
def _start_level(state: NestedState, move: Move, level: int) -> int:
    """List the node's ancestor first, since its pair with any target changes. Return the end."""
    end, shift = move.offsets[level], state.spec.directed
    for direction in range(1 + shift):
        end = _locate_key(move, move.sources[level] << shift | direction, end)[1]
    return end


@jit_inline
def gather_node(
    state: NestedState, move: Move, graph: NodeGraph, row: int, source: int, labels: np.ndarray
) -> None:
    """Fill a cleared `move` with a row of `graph`, whose node is in block `source`."""
    shift, has_values = graph.directed, len(graph.values) > 0
    for column in range(len(move.totals)):
        move.totals[column] = graph.totals[row, column]
    removed_size = move.totals[SIZE]
    for level in range(len(move.sources)):
        move.sources[level], move.removed_sizes[level] = source, removed_size
        removed_size = 1.0 if state.totals[np.uint64(source), SIZE] == removed_size else 0.0
        source = int(state.parents[np.uint64(source)])
    move.removed_sizes[-1] = removed_size
    end = _start_level(state, move, 0)
    for p in range(np.uint64(graph.indptr[row]), np.uint64(graph.indptr[row + 1])):
        key = np.int64(graph.entries[p, KEY])
        if key >= 0:
            key = labels[np.uint64(key >> shift)] << shift | key & shift
            index, end = _locate_key(move, key, end)
        else:
            index, end = np.uint64(end), end + 1
            move.entries[index, KEY] = key
        move.entries[index, COUNT] += graph.entries[p, COUNT]
        if has_values:
            move.values[index, SCORE] += graph.values[p, SCORE]
            move.values[index, MASKED] += graph.values[p, MASKED]
    move.offsets[1], move.level_count[0] = end, 1


@jit_helper
def gather_next_level(state: NestedState, move: Move) -> None:
    """Sum the last level of `move.entries` by parent."""
    level, shift = move.level_count[0], state.spec.directed
    end = _start_level(state, move, level)
    for p in range(np.uint64(move.offsets[level - 1]), np.uint64(move.offsets[level])):
        key, count = np.int64(move.entries[p, KEY]), move.entries[p, COUNT]
        if key >= 0 and count > 0:
            key = state.parents[np.uint64(key >> shift)] << shift | key & shift
            index, end = _locate_key(move, key, end)
            move.entries[index, COUNT] += count
    move.offsets[level + 1], move.level_count[0] = end, level + 1


@jit_inline
def clear_move(move: Move) -> None:
    for p in range(np.uint64(1), np.uint64(move.offsets[move.level_count[0]])):
        move.positions[np.uint64(max(move.entries[p, KEY], 0))] = move.entries[p, COUNT] = 0
        if len(move.values):
            move.values[p, SCORE] = move.values[p, MASKED] = 0.0


@jit_helper
def add_node(
    state: NestedState, move: Move, level: int, block: int, sign: int, size: float
) -> None:
    """Add the node's edges on `level` to `block` (`sign` 1), or subtract them (`sign` -1)."""
    shift, totals = state.spec.directed, state.totals
    has_values = level == 0 and len(move.values) > 0
    for p in range(move.offsets[level], move.offsets[level + 1]):
        key, count = np.int64(move.entries[p, KEY]), sign * move.entries[p, COUNT]
        score = sign * move.values[p, SCORE] if has_values else 0.0
        masked = sign * move.values[p, MASKED] if has_values else 0.0
        if key >> shift == block:
            totals[block, INNER_COUNT] += count
            totals[block, INNER_COUNT + 1] += score
            totals[block, INNER_COUNT + 2] += masked
        elif count != 0 or masked != 0:
            add_entry(state.rows, block, key, count, score, masked)
            if key >= 0:
                transposed_key = block << shift | ~key & shift
                add_entry(state.rows, key >> shift, transposed_key, count, score, masked)
    for column in range(len(move.totals)):
        is_child_count = level > 0 and column < DEGREE
        totals[block, column] += sign * (size if is_child_count else move.totals[column])


@jit_kernel
def export_rows(rows: HashRows, start: int, stop: int, min_key: int, output: NodeGraph) -> None:
    """Copy the non-zero entries of rows `start` to `stop` whose keys are at least `min_key`."""
    write_offset, has_values = 0, len(output.values) > 0
    for row in range(start, stop):
        first_slot = rows.headers[row, START]
        for slot in range(first_slot, first_slot + rows.headers[row, BIT_MASK] + 1):
            key, count = rows.slots[slot, KEY], rows.slots[slot, COUNT]
            output.entries[write_offset, KEY], output.entries[write_offset, COUNT] = key, count
            is_stored = count != 0
            if has_values:
                output.values[write_offset, SCORE] = rows.values[slot, SCORE]
                output.values[write_offset, MASKED] = rows.values[slot, MASKED]
                is_stored |= rows.values[slot, MASKED] != 0
            write_offset += is_stored & (key >= min_key)
        output.indptr[row - start + 1] = write_offset
