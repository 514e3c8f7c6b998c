"""Neighbor and path counts of vertex pairs, excluding each pair's own edge.

Rows are sparse and have no loops. A long row is sampled at evenly spaced entries and the result is
scaled up, so the cost per vertex is bounded.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import prefetch_element

#: The maximum number of entries that each kernel reads per row.
MAX_COMMON_NEIGHBOR_ENTRIES, MAX_BLOCK_NEIGHBOR_ENTRIES, MAX_SECOND_STEPS = 1024, 256, 128
#: The quantization step of the weight scores in the int8 `marks`.
_SCORE_QUANTUM = 1 / 32
#: The prefetch distance in rows, and the number of int32 indices in a cache line.
_LOOKAHEAD, _CACHE_LINE_LENGTH = 6, 16


class PathQuery(NamedTuple):
    source_rows: CsrRows
    target_rows: CsrRows
    #: (m, 4), sorted by v: u's index in `source_rows`, v's index in `target_rows`, u and v
    endpoints: np.ndarray
    max_first_steps: int


@jit_inline
def _bisect_left(indices: np.ndarray, start: int, stop: int, value: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        is_below = indices[np.uint64(middle)] < value
        start, stop = middle + 1 if is_below else start, stop if is_below else middle
    return start


@jit_inline
def _get_row_sample(rows: CsrRows, row: int, max_entries: int) -> tuple[int, int, float]:
    """Return the offset of `row`, the number of entries to read, and the stride between them."""
    offset = rows.indptr[np.uint64(row)]
    length = rows.indptr[np.uint64(row + 1)] - offset
    return offset, min(length, max_entries), max(length / max_entries, 1.0)


@jit_inline
def _prefetch_row(rows: CsrRows, row: int, line_count: int) -> None:
    for line in range(line_count):
        prefetch_element(rows.indices, rows.indptr[row] + line * _CACHE_LINE_LENGTH)


@jit_kernel
def look_up_entries(
    rows: CsrRows, row_indices: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Write each entry's value to `out`: 1 if `rows` has no data, NaN if the entry is absent."""
    for i in range(len(row_indices)):
        stop = rows.indptr[row_indices[i] + 1]
        p = _bisect_left(rows.indices, rows.indptr[row_indices[i]], stop, columns[i])
        if p == stop or rows.indices[p] != columns[i]:
            out[i] = np.nan
        else:
            out[i] = rows.data[p] if len(rows.data) else 1.0


@jit_kernel
def count_common_neighbors(
    first: CsrRows, second: CsrRows, row_pairs: np.ndarray, degrees: np.ndarray, out: np.ndarray
) -> None:
    """Sum 1, 1 / degree and the score product over each row pair's common columns into `out`."""
    weighted = len(first.data) > 0 and len(second.data) > 0
    for i in range(len(row_pairs)):
        _prefetch_row(second, row_pairs[min(i + _LOOKAHEAD, len(row_pairs) - 1), 1], 4)
        short_rows, long_rows, a, b = first, second, row_pairs[i, 0], row_pairs[i, 1]
        if (
            short_rows.indptr[a + 1] - short_rows.indptr[a]
            > long_rows.indptr[b + 1] - long_rows.indptr[b]
        ):
            short_rows, long_rows, a, b = long_rows, short_rows, b, a
        offset, sample_size, stride = _get_row_sample(short_rows, a, MAX_COMMON_NEIGHBOR_ENTRIES)
        q, stop = long_rows.indptr[b], long_rows.indptr[b + 1]
        use_bisection, step = stop - q > 8 * sample_size, 0
        while step < sample_size and q < stop:
            p = np.uint64(offset + int(step * stride))
            short_column = short_rows.indices[p]
            if use_bisection:
                q = _bisect_left(long_rows.indices, q, stop - 1, short_column)
            long_column = long_rows.indices[np.uint64(q)]
            if short_column == long_column:
                out[i, 0] += stride
                out[i, 1] += stride / degrees[short_column]
                if weighted:
                    out[i, 2] += stride * short_rows.data[p] * long_rows.data[q]
            step += short_column <= long_column
            q += long_column <= short_column


@jit_kernel
def count_block_neighbors(
    rows: CsrRows,
    row_indices: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Count and sum each row's other entries in its target's block, for each column of `labels`."""
    partition_count = labels.shape[1]
    for i in range(len(row_indices)):
        _prefetch_row(rows, row_indices[min(i + _LOOKAHEAD, len(row_indices) - 1)], 4)
        offset, sample_size, stride = _get_row_sample(
            rows, row_indices[i], MAX_BLOCK_NEIGHBOR_ENTRIES
        )
        target = np.uint64(targets[i])
        for step in range(sample_size):
            p = np.uint64(offset + int(step * stride))
            prefetch_element(labels, rows.indices[p] * partition_count)
        for step in range(sample_size):
            p = np.uint64(offset + int(step * stride))
            neighbor = np.uint64(rows.indices[p])
            weight = np.float32(stride if neighbor != target else 0)
            for j in range(partition_count):
                counts[i, j] += weight * (labels[neighbor, j] == labels[target, j])
            if len(rows.data):
                weight *= np.float32(rows.data[p])
                for j in range(partition_count):
                    sums[i, j] += weight * (labels[neighbor, j] == labels[target, j])


@jit_inline
def _mark_columns(rows: CsrRows, row: int, marks: np.ndarray, is_marked: bool) -> None:
    """Set the columns of `row` in `marks` to odd, hence nonzero, quantized scores, or to 0."""
    has_scores = is_marked and len(rows.data) > 0
    for p in range(rows.indptr[row], rows.indptr[row + 1]):
        mark = int(is_marked)
        if has_scores:
            mark = int(min(max(rows.data[np.uint64(p)] / _SCORE_QUANTUM, -126), 126)) | 1
        marks[np.uint64(rows.indices[np.uint64(p)])] = mark


@jit_inline
def _list_first_steps(
    query: PathQuery, start: int, stop: int, i: int, steps: np.ndarray
) -> tuple[int, int]:
    """Fill `steps` with (pair, entry) for the first steps into the vertices `start` to `stop`.

    Begin at pair `i`. Return the next pair's index and the number of steps written.
    """
    rows, _, endpoints, max_first_steps = query
    step_count, last_index = 0, len(endpoints) - 1
    while i <= last_index and step_count + max_first_steps < len(steps):
        prefetch_element(rows.indptr, endpoints[min(i + 2 * _LOOKAHEAD, last_index), 0])
        _prefetch_row(rows, endpoints[min(i + _LOOKAHEAD, last_index), 0], 2)
        offset, sample_size, stride = _get_row_sample(rows, endpoints[i, 0], max_first_steps)
        for step in range(sample_size):
            p = offset + int(step * stride)
            a = rows.indices[np.uint64(p)]
            steps[np.uint64(step_count), 0], steps[np.uint64(step_count), 1] = i, p
            step_count += (start <= a) & (a < stop) & (a != endpoints[i, 3])
        i += 1
    return i, step_count


@jit_kernel
def count_length3_paths(
    query: PathQuery,
    slab_rows: CsrRows,
    start: int,
    degrees: np.ndarray,
    marks: np.ndarray,
    steps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum over the paths u, a, b, v whose a is in `slab_rows`, which begin at vertex `start`.

    With d = degree(a) * degree(b), (m, 3) `out` accumulates 1 / sqrt(d), 1 / d, and the score
    product / sqrt(d). `degrees` is indexed by b. `marks` (n zeros) and `steps` are scratch buffers.
    """
    source_rows, target_rows, endpoints, max_first_steps = query
    weighted, stop = len(slab_rows.data) > 0, start + len(slab_rows.indptr) - 1
    marked_row, next_pair = -1, 0
    while next_pair < len(endpoints):
        next_pair, step_count = _list_first_steps(query, start, stop, next_pair, steps)
        for j in range(step_count):
            # The rows of a are scattered, so cache misses would dominate without prefetching.
            a = source_rows.indices[steps[min(j + 2 * _LOOKAHEAD, step_count - 1), 1]]
            prefetch_element(slab_rows.indptr, a - start)
            a = source_rows.indices[steps[min(j + _LOOKAHEAD, step_count - 1), 1]]
            _prefetch_row(slab_rows, a - start, 4)
            i, p = steps[j, 0], steps[j, 1]
            if marked_row != endpoints[i, 1]:
                if marked_row >= 0:
                    _mark_columns(target_rows, marked_row, marks, False)
                marked_row = endpoints[i, 1]
                _mark_columns(target_rows, marked_row, marks, True)
            first_stride = _get_row_sample(source_rows, endpoints[i, 0], max_first_steps)[2]
            u, a = np.uint64(endpoints[i, 2]), source_rows.indices[p]
            offset, sample_size, stride = _get_row_sample(slab_rows, a - start, MAX_SECOND_STEPS)
            root_sum, inverse_sum, product_sum = 0.0, 0.0, 0.0
            for step in range(sample_size):
                q = np.uint64(offset + (step if stride == 1 else int(step * stride)))
                b = np.uint64(slab_rows.indices[q])
                if marks[b] and b != u:
                    inverse_degree = np.float32(1) / np.float32(degrees[b])
                    root = np.sqrt(inverse_degree)
                    root_sum += root
                    inverse_sum += inverse_degree  # type: ignore[assignment]
                    if weighted:
                        product_sum += root * marks[b] * slab_rows.data[q]
            if inverse_sum:
                scale = first_stride * np.sqrt(stride / sample_size)
                out[i, 0] += scale * root_sum
                out[i, 1] += first_stride * inverse_sum / sample_size
                if weighted:
                    out[i, 2] += scale * product_sum * source_rows.data[p] * _SCORE_QUANTUM
