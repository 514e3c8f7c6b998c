"""Graphs of weighted nodes, and their contraction.

A node is a vertex or a group of vertices. The block matrix of a partition is the contracted graph.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_kernel

#: Columns of `NodeGraph.totals`. WEIGHT and DEGREE are each followed by their in-direction.
SIZE, WEIGHT, DEGREE, INNER_COUNT, INNER_SCORE, INNER_MASKED, TOTAL_COUNT = 0, 1, 3, 5, 6, 7, 8
#: Columns of `NodeGraph.entries`.
KEY, COUNT = range(2)
#: Columns of `NodeGraph.values`.
SCORE, MASKED = range(2)


class NodeGraph(NamedTuple):
    """CSR rows with both directions of each edge, and without the diagonal."""

    indptr: np.ndarray
    #: int32 (m, 2). The key is `neighbor << directed | direction`, with direction 1 for in-edges.
    #: A negative key identifies a degree, and its count is the number of members with that degree.
    entries: np.ndarray
    #: float64 (m, 2): the summed weight scores and masked exposure. Empty if there are neither.
    values: np.ndarray
    #: float64 (n, TOTAL_COUNT). The INNER columns count each pair within the node once.
    totals: np.ndarray
    #: 1 if the graph is directed, else 0.
    directed: int


@jit_kernel
def contract_rows(
    graph: NodeGraph,
    order: np.ndarray,
    row_labels: np.ndarray,
    labels: np.ndarray,
    positions: np.ndarray,
    output: NodeGraph,
) -> None:
    """Sum the rows and columns of `graph` by label into `output`, whose totals start at 0.

    `order` sorts the rows by `row_labels`. `positions` is a buffer filled with -1: one element per
    key of `output`, then one per degree key.
    """
    shift, has_values, write_offset, row_start = graph.directed, len(graph.values) > 0, 0, 0
    key_count = len(output.totals) << shift
    for index in range(len(order)):
        node = order[index]
        label = row_labels[node]
        if index == 0 or label != row_labels[order[index - 1]]:
            row_start = write_offset
        for column in range(TOTAL_COUNT):
            output.totals[label, column] += graph.totals[node, column]
        for p in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
            key, count = np.int64(graph.entries[p, KEY]), graph.entries[p, COUNT]
            slot = key_count - 1 - key
            if key >= 0:
                target = labels[np.uint64(key >> shift)]
                if target == label:
                    # Each inner pair is stored in the rows of both endpoints.
                    output.totals[label, INNER_COUNT] += count / 2
                    if has_values:
                        output.totals[label, INNER_SCORE] += graph.values[p, SCORE] / 2
                        output.totals[label, INNER_MASKED] += graph.values[p, MASKED] / 2
                    continue
                key = slot = target << shift | key & shift
            q = positions[np.uint64(slot)]
            if q < row_start:
                q = positions[np.uint64(slot)] = write_offset
                write_offset += 1
                output.entries[q, KEY], output.entries[q, COUNT] = key, 0
                if has_values:
                    output.values[q, SCORE] = output.values[q, MASKED] = 0.0
            output.entries[np.uint64(q), COUNT] += count
            if has_values:
                output.values[q, SCORE] += graph.values[p, SCORE]
                output.values[q, MASKED] += graph.values[p, MASKED]
        output.indptr[label + 1] = write_offset


@jit_kernel
def append_rows(
    rows: CsrRows, direction: int, column: int, ends: np.ndarray, output: NodeGraph
) -> None:
    """Append each row of `rows` to its row of `output`, from the index in `ends`, which advances.

    The data go to `column` of the values. Only the entries of the SCORE column count as edges.
    """
    for row in range(len(ends)):
        for p in range(rows.indptr[row], rows.indptr[row + 1]):
            output.entries[ends[row], KEY] = rows.indices[p] << output.directed | direction
            output.entries[ends[row], COUNT] = column == SCORE
            if len(rows.data) or column == MASKED:
                output.values[ends[row], column] = rows.data[p] if len(rows.data) else 1.0
            ends[row] += 1
