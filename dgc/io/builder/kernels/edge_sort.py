"""Kernels of the bucket sort that converts unordered edges to sorted rows.

An edge from u to v becomes two keys: (row u, column v, forward) and (row v, column u, backward).
One sort of the keys yields the matrix, its transpose and the reciprocated edges.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.kernels.prefetching import PREFETCH_DISTANCE
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import prefetch_element

#: Bit flags of the views in which a merged pair is non-zero: A, A.T and A + A.T.
FORWARD, BACKWARD, SYMMETRIZED = 1, 2, 4
#: The additional flag of a pair on the diagonal.
LOOP = 8


class BucketLayout(NamedTuple):
    #: Bucket b contains rows `boundaries[b]` to `boundaries[b + 1] - 1`.
    boundaries: np.ndarray
    #: `lookup[row >> lookup_shift]` is a lower bound on the bucket of `row`.
    lookup: np.ndarray
    lookup_shift: int
    #: A key is `row_within_bucket << row_shift | column << 1 | direction`.
    row_shift: int


class MergedPairs(NamedTuple):
    """Each pair's column (int32), view flags (uint8) and, if weighted, weight per direction."""

    columns: np.ndarray
    views: np.ndarray
    forward: np.ndarray
    backward: np.ndarray


@jit_inline
def _find_bucket(row: int, layout: BucketLayout) -> np.uint64:
    bucket = np.uint64(layout.lookup[np.uint64(row >> layout.lookup_shift)])
    while row >= layout.boundaries[bucket + np.uint64(1)]:
        bucket += np.uint64(1)
    return bucket


@jit_kernel
def scatter_keys(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray, layout: BucketLayout, output: tuple
) -> None:
    """Fill `output`: the keys and weights grouped by bucket, and each bucket's offset (zeroed).

    A self-loop yields one key, and an edge of weight 0 yields none.
    """
    (keys, key_weights, offsets), one = output, np.uint64(1)
    for i in range(len(source)):
        if len(weight) and weight[i] == 0:
            continue
        offsets[_find_bucket(source[i], layout) + one] += 1
        offsets[_find_bucket(target[i], layout) + one] += source[i] != target[i]
    # offsets[b + 1] is the write cursor of bucket b, so it ends at the start of bucket b + 1.
    key_count = 0
    for b in range(1, len(offsets)):
        key_count, offsets[b] = key_count + offsets[b], key_count
    for i in range(len(source)):
        if len(weight) and weight[i] == 0:
            continue
        row, column = np.int64(source[i]), np.int64(target[i])
        for direction in range(1 + (row != column)):
            bucket = _find_bucket(row, layout)
            index, local_row = np.uint64(offsets[bucket + one]), row - layout.boundaries[bucket]
            offsets[bucket + one] += 1
            keys[index] = local_row << layout.row_shift | column << 1 | direction
            if len(key_weights):
                key_weights[index] = weight[i]
            row, column = column, row


@jit_kernel
def tag_keys(keys: np.ndarray, bit_count: int) -> None:
    """Append each key's index as its `bit_count` low bits, so that sorting permutes both."""
    for i in range(len(keys)):
        keys[i] = keys[i] << bit_count | i


@jit_kernel
def untag_keys(keys: np.ndarray, bit_count: int, weights: np.ndarray, output: np.ndarray) -> None:
    """Remove the index from each key, and fill `output` with the `weights` at those indices."""
    mask, last_index = (1 << bit_count) - 1, len(keys) - 1
    for i in range(len(keys)):
        prefetch_element(weights, keys[np.uint64(min(i + PREFETCH_DISTANCE, last_index))] & mask)
        output[i] = weights[np.uint64(keys[i] & mask)]
        keys[i] >>= bit_count


@jit_kernel
def merge_keys(
    keys: np.ndarray,
    weights: np.ndarray,
    first_row: int,
    row_shift: int,
    counts: np.ndarray,
    merged: MergedPairs,
) -> tuple[int, ...]:
    """Fill `merged` from a bucket's sorted keys, and return the first six `MergeCounts`.

    `counts[row]` receives the row's pair count and its entry count in each of the three views.
    """
    (columns, views, forward, backward), weighted = merged, len(weights) > 0
    i = pair_count = loop_count = reciprocated_count = unequal_weight_count = connected_count = (
        symmetrized_connected_count
    ) = 0
    while i < len(keys):
        row, first_pair_index, has_loop = keys[i] >> row_shift, pair_count, 0
        while i < len(keys) and keys[np.uint64(i)] >> row_shift == row:
            pair = keys[np.uint64(i)] >> 1
            column = pair & ((1 << (row_shift - 1)) - 1)
            out_weight, in_weight, view = 0.0, 0.0, SYMMETRIZED
            while i < len(keys) and keys[np.uint64(i)] >> 1 == pair:
                direction = keys[np.uint64(i)] & 1
                view |= 1 + direction
                if weighted:
                    out_weight += weights[np.uint64(i)] * (1 - direction)
                    in_weight += weights[np.uint64(i)] * direction
                i += 1
            if weighted:
                view = (out_weight != 0) * FORWARD | (in_weight != 0) * BACKWARD
                view |= (out_weight != -in_weight) * SYMMETRIZED
                if view == 0:
                    continue
            if column == first_row + row:
                view, in_weight, has_loop = FORWARD | BACKWARD | SYMMETRIZED | LOOP, out_weight, 1
            index = np.uint64(pair_count)
            columns[index], views[index] = column, view
            if weighted:
                forward[index], backward[index] = out_weight, in_weight
                unequal_weight_count += (
                    (out_weight != 0) & (in_weight != 0) & (out_weight != in_weight)
                )
            pair_count += 1
        # Counted in a separate loop, so that the compiler vectorizes it.
        out_degree = in_degree = degree = 0
        for j in range(first_pair_index, pair_count):
            flags = views[np.uint64(j)]
            out_degree, in_degree = out_degree + (flags & 1), in_degree + (flags >> 1 & 1)
            degree += flags >> 2 & 1
        counts[row, 0], counts[row, 1] = pair_count - first_pair_index, out_degree
        counts[row, 2], counts[row, 3] = in_degree, degree
        loop_count += has_loop
        reciprocated_count += out_degree + in_degree - (pair_count - first_pair_index) - has_loop
        connected_count += pair_count - first_pair_index > has_loop
        symmetrized_connected_count += degree > has_loop
    return (
        pair_count,
        loop_count,
        reciprocated_count,
        unequal_weight_count,
        connected_count,
        symmetrized_connected_count,
    )
