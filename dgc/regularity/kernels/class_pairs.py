"""Kernels that compute moments of, extract and multiply the submatrices of class pairs.

A vertex's rank is its index within its class. All kernels ignore self-loops.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.graph.kernels.prefetching import PREFETCH_DISTANCE, get_prefetch_distance
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import prefetch_element

#: Indices along the last axis of a moments array. Those before `MINIMUM` are sums.
COUNT, SUM_1, SUM_2, SUM_3, SUM_4, SUM_ABS, MINIMUM, MAXIMUM = range(8)


class ClassIndex(NamedTuple):
    """An indexed partition. The exceptional vertices form the last class."""

    labels: np.ndarray
    ranks: np.ndarray  # int32 (n,)
    members: np.ndarray  # int32 (n,): the vertices, sorted by class and rank
    starts: np.ndarray  # int64 (k + 2,): the offset of each class in `members`


class PairIndex(NamedTuple):
    """Class pairs in CSR layout by row class, with the offsets of their vector segments."""

    indptr: np.ndarray
    column_classes: np.ndarray
    input_offsets: np.ndarray
    output_offsets: np.ndarray


class ProductBuffers(NamedTuple):
    """The output of `multiply_rows`, and two scratch arrays with one element per class."""

    indices: np.ndarray
    values: np.ndarray
    class_offsets: np.ndarray
    class_sums: np.ndarray


@jit_kernel
def add_moments(rows: CsrRows, start: int, labels: np.ndarray, moments: np.ndarray) -> None:
    """Add each entry to `moments[r, s]`. If the last axis has length 1, add only the weight."""
    is_dense, is_weighted = len(rows.indices) < rows.indptr[-1], len(rows.data) > 0
    for i in range(len(rows.indptr) - 1):
        r, row_start = np.uint64(labels[start + i]), rows.indptr[i]
        for p in range(row_start, rows.indptr[i + 1]):
            u = p - row_start if is_dense else rows.indices[np.uint64(p)]
            if u == start + i:
                continue
            s, w = np.uint64(labels[np.uint64(u)]), rows.data[np.uint64(p)] if is_weighted else 1.0
            if moments.shape[2] == 1:
                moments[r, s, 0] += w
                continue
            # Powers of a tiny kernel value would be subnormal, which is very slow.
            square = w * w if abs(w) > 1e-75 else 0.0
            moments[r, s, COUNT] += 1
            moments[r, s, SUM_1] += w
            moments[r, s, SUM_2] += square
            moments[r, s, SUM_3] += square * w
            moments[r, s, SUM_4] += square * square
            moments[r, s, SUM_ABS] += abs(w)
            moments[r, s, MINIMUM] = min(moments[r, s, MINIMUM], w)
            moments[r, s, MAXIMUM] = max(moments[r, s, MAXIMUM], w)


@jit_kernel
def gather_entries(
    rows: CsrRows,
    start: int,
    classes: ClassIndex,
    pair_indices: np.ndarray,
    cursors: np.ndarray,
    endpoints: np.ndarray,
    data: np.ndarray,
) -> None:
    """Write the two ranks and the weight of each sparse entry at `cursors[pair_indices[r, s]]`.

    Pairs with index -1 are skipped. If `endpoints` is empty, `cursors` only counts the entries.
    """
    for i in range(len(rows.indptr) - 1):
        v, distance = start + i, get_prefetch_distance(rows, i)
        r = np.uint64(classes.labels[v])
        for p in range(rows.indptr[i], rows.indptr[i + 1]):
            u = np.uint64(rows.indices[np.uint64(p)])
            prefetch_element(classes.labels, rows.indices[np.uint64(p) + distance])
            pair = pair_indices[r, np.uint64(classes.labels[u])]
            if pair < 0 or u == np.uint64(v):
                continue
            index = cursors[pair]
            cursors[pair] = index + 1
            if len(endpoints):
                endpoints[index, 0], endpoints[index, 1] = classes.ranks[v], classes.ranks[u]
                if len(data):
                    data[index] = rows.data[p]


@jit_kernel
def compact_endpoints(
    endpoints: np.ndarray,
    offsets: np.ndarray,
    is_diagonal: np.ndarray,
    coordinates: np.ndarray,
    ranks: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Replace the ranks in `endpoints` by consecutive coordinates, and fill `ranks` and `starts`.

    Each pair gets an extra coordinate, of rank -1, for the vertices with no entry. A diagonal pair
    (r == s) has the same coordinates on both axes. `coordinates` is scratch, and must be all -1.
    """
    for axis in range(2):
        coordinate_count = 0
        for pair in range(len(is_diagonal)):
            starts[axis, pair] = segment_start = coordinate_count
            if is_diagonal[pair] and axis == 1:
                shift = segment_start - starts[0, pair]
                for i in range(starts[0, pair], starts[0, pair + 1]):
                    ranks[1, coordinate_count] = ranks[0, i]
                    coordinate_count += 1
                for entry in range(offsets[pair], offsets[pair + 1]):
                    endpoints[entry, 1] += shift
                continue
            for column in range(axis, 2 if is_diagonal[pair] else axis + 1):
                for entry in range(offsets[pair], offsets[pair + 1]):
                    rank = endpoints[entry, column]
                    if coordinates[rank] < 0:
                        coordinates[rank], ranks[axis, coordinate_count] = coordinate_count, rank
                        coordinate_count += 1
                    endpoints[entry, column] = coordinates[rank]
            for i in range(segment_start, coordinate_count):
                coordinates[ranks[axis, i]] = -1
            ranks[axis, coordinate_count] = -1
            coordinate_count += 1
        starts[axis, len(is_diagonal)] = coordinate_count


@jit_kernel
def multiply_entries(
    targets: np.ndarray,
    sources: np.ndarray,
    data: np.ndarray,
    offsets: np.ndarray,
    active: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the product of each active pair's COO entries with `vector` to `out`."""
    for pair in range(len(active)):
        if active[pair]:
            for entry in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
                value = vector[np.uint32(sources[entry])]
                out[np.uint32(targets[entry])] += value * data[entry] if len(data) else value


@jit_kernel
def multiply_rows(
    rows: CsrRows,
    start: int,
    classes: ClassIndex,
    pairs: PairIndex,
    vector: np.ndarray,
    squared: bool,
    buffers: ProductBuffers,
) -> None:
    """Write to `buffers` the product of each row with the `vector` segment of each of its pairs."""
    is_dense, is_weighted = len(rows.indices) < rows.indptr[-1], len(rows.data) > 0
    labels, ranks, indices = classes.labels, classes.ranks, rows.indices
    output_indices, output_values, offsets, sums = buffers
    output_count, last_coordinate, last_entry = 0, len(vector) - 1, len(indices) - 1
    for i in range(len(rows.indptr) - 1):
        v, row_start = start + i, rows.indptr[i]
        pair_start, pair_stop = pairs.indptr[labels[v]], pairs.indptr[labels[v] + 1]
        for j in range(pair_start, pair_stop):
            s, offset = pairs.column_classes[j], pairs.input_offsets[j]
            offsets[s], sums[s] = offset, 0.0
            if is_dense:
                sums[s] = _dot_dense_row(
                    rows.data[row_start:], v, classes, s, vector, offset, squared
                )
        if pair_start < pair_stop and not is_dense:
            # Entries of other pairs are added to unused sums, which is faster than a branch.
            for p in range(np.uint64(row_start), np.uint64(rows.indptr[i + 1])):
                u = np.uint32(indices[p])
                far_vertex = indices[np.uint64(min(int(p) + PREFETCH_DISTANCE, last_entry))]
                prefetch_element(labels, far_vertex)
                prefetch_element(ranks, far_vertex)
                near_vertex = indices[np.uint64(min(int(p) + PREFETCH_DISTANCE // 2, last_entry))]
                near_class = np.uint32(labels[np.uint32(near_vertex)])
                prefetch_element(vector, offsets[near_class] + ranks[np.uint32(near_vertex)])
                if u != v:
                    t, w = np.uint32(labels[u]), rows.data[p] if is_weighted else 1.0
                    value = vector[np.uint64(min(offsets[t] + ranks[u], last_coordinate))]
                    sums[t] += (w * w if squared else w) * value
        for j in range(pair_start, pair_stop):
            output_indices[output_count] = pairs.output_offsets[j] + ranks[v]
            output_values[output_count] = sums[pairs.column_classes[j]]
            output_count += 1


@jit_inline
def _dot_dense_row(
    row: np.ndarray,
    v: int,
    classes: ClassIndex,
    s: int,
    vector: np.ndarray,
    offset: int,
    squared: bool,
) -> float:
    total, shift = 0.0, offset - classes.starts[s]
    for i in range(classes.starts[s], classes.starts[s + 1]):
        u = classes.members[np.uint64(i)]
        if u != v:
            w = row[np.uint64(u)]
            total += (w * w if squared else w) * vector[np.uint64(i + shift)]
    return total
