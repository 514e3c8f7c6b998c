"""Kernels on vectors that have one segment of coordinates per class pair."""

from typing import NamedTuple

import numpy as np

from dgc.jit.decorators import jit_inline, jit_kernel


class Segments(NamedTuple):
    """The layout of a vector over the rows, or the columns, of a batch of class pairs.

    The last coordinate of each segment represents all vertices that have no entry in the pair, so
    the cost of a sparse pair is proportional to its edge count, not its vertex count.
    """

    starts: np.ndarray  # int64 (pair_count + 1,): the segment offsets
    counts: np.ndarray  # int32: the number of vertices that each coordinate represents
    ranks: np.ndarray  # int32: each coordinate's index in its class, or -1 for the last

    def sum_values(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `values` in each segment, weighted by `counts`."""
        return np.add.reduceat(values * self.counts, self.starts[:-1])

    def repeat_values(self, values: np.ndarray) -> np.ndarray:
        """Return a vector that has `values[i]` at all coordinates of segment i."""
        return values.repeat(np.diff(self.starts))


@jit_kernel
def subtract_density(
    source: Segments,
    target: Segments,
    density: np.ndarray,
    is_diagonal: np.ndarray,
    active: np.ndarray,
    vector: np.ndarray,
    product: np.ndarray,
) -> None:
    """Convert `product` from A @ vector to (A - density) @ vector for each active pair A."""
    for pair in range(len(active)):
        if not active[pair]:
            continue
        total, shift = 0.0, source.starts[pair] - target.starts[pair]
        for j in range(np.uint64(source.starts[pair]), np.uint64(source.starts[pair + 1])):
            total += source.counts[j] * vector[j]
        for i in range(target.starts[pair], target.starts[pair + 1]):
            row_total = total - vector[np.uint64(i + shift)] if is_diagonal[pair] else total
            product[np.uint64(i)] -= density[pair] * row_total


@jit_kernel
def select_top_vertices(
    segments: Segments,
    scores: np.ndarray,
    sign: float,
    sizes: np.ndarray,
    active: np.ndarray,
    selected: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Select the top `sizes[pair]` vertices by `sign * scores`, as counts in `selected`."""
    for pair in range(len(active)):
        if not active[pair]:
            continue
        first_index, last_index = segments.starts[pair], segments.starts[pair + 1] - 1
        higher_count = 0
        for i in range(first_index, last_index):
            scratch[i - first_index] = sign * scores[i]
            higher_count += sign * scores[i] > sign * scores[last_index]
        isolated_count = min(max(sizes[pair] - higher_count, 0), segments.counts[last_index])
        selected[last_index], remaining_count = isolated_count, sizes[pair] - isolated_count
        length = last_index - first_index
        threshold = (
            _select_kth(scratch, length, length - remaining_count) if remaining_count else np.inf
        )
        for i in range(first_index, last_index):
            selected[i] = is_selected = sign * scores[i] > threshold
            remaining_count -= is_selected
        for i in range(first_index, last_index):
            if remaining_count and sign * scores[i] == threshold:
                selected[i] = 1
                remaining_count -= 1


@jit_inline
def _select_kth(values: np.ndarray, length: int, k: int) -> float:
    """Return `sorted(values[:length])[k]` by quickselect, which reorders `values`."""
    left_index, right_index = 0, length - 1
    while left_index < right_index:
        pivot, i, j = values[k], left_index, right_index
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < k:
            left_index = i
        if k < i:
            right_index = j
    return values[k]


@jit_kernel
def set_selected_bits(
    segments: Segments, selected: np.ndarray, offsets: np.ndarray, out: np.ndarray, seen: np.ndarray
) -> None:
    """Set one bit per selected rank, for each pair whose byte range in `offsets` is not empty.

    Of the vertices with no entry, the lowest ranks are used. `seen` is scratch, and must be all 0.
    """
    for pair in range(len(offsets) - 1):
        if offsets[pair] == offsets[pair + 1]:
            continue
        first_index, last_index = segments.starts[pair], segments.starts[pair + 1] - 1
        for i in range(first_index, last_index):
            rank = segments.ranks[i]
            seen[rank] = 1
            out[offsets[pair] + (rank >> 3)] |= int(selected[i]) << (rank & 7)
        rank, remaining_count = 0, int(selected[last_index])
        while remaining_count:
            if not seen[rank]:
                out[offsets[pair] + (rank >> 3)] |= 1 << (rank & 7)
                remaining_count -= 1
            rank += 1
        for i in range(first_index, last_index):
            seen[segments.ranks[i]] = 0
