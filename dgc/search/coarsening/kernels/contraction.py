"""Sum the rows and columns of a sparse matrix by label."""

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.decorators import jit_kernel


@jit_kernel
def sum_rows(
    rows: CsrRows,
    row_labels: np.ndarray,
    order: np.ndarray,
    column_labels: np.ndarray,
    sums: np.ndarray,
    output_labels: np.ndarray,
    output: CsrRows,
) -> tuple[int, int]:
    """Write one row per distinct row label, with unsorted columns and without zeros.

    `order` sorts `row_labels`. Empty `column_labels` keep the columns. `sums` has a zero per column
    of `output`. Return the numbers of rows and of diagonal entries.
    """
    has_weights, has_labels = len(rows.data) > 0, len(column_labels) > 0
    row_count, loop_count, cursor = 0, 0, np.uint64(0)
    for index in range(len(order)):
        row = order[index]
        for p in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            column = np.uint32(rows.indices[p])
            column = np.uint32(column_labels[column]) if has_labels else column
            output.indices[cursor] = column
            cursor += np.uint64(sums[column] == 0)
            sums[column] += rows.data[p] if has_weights else 1.0
        label = row_labels[row]
        if index + 1 < len(order) and row_labels[order[index + 1]] == label:
            continue
        loop_count += sums[label] != 0
        stop, cursor = cursor, np.uint64(output.indptr[row_count])
        for p in range(cursor, stop):
            column = np.uint32(output.indices[p])
            output.indices[cursor], output.data[cursor] = column, sums[column]
            cursor += np.uint64(sums[column] != 0)
            sums[column] = 0.0
        output_labels[row_count] = label
        row_count += 1
        output.indptr[row_count] = cursor
    return row_count, loop_count
