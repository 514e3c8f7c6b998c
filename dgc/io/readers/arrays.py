"""In-memory arrays, which may be adjacency matrices or edge lists."""

from dataclasses import replace
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.io.readers.matrices import GraphOrEdges, read_matrix
from dgc.io.readers.options import ReadOptions


def read_array(
    array: Any,
    options: ReadOptions,
    format_name: str = "matrix",
    ids: np.ndarray | None = None,
    undirected_reason: str = "",
) -> GraphOrEdges:
    """Read `array` as an edge list if it has strings or format is "edges", else as a matrix."""
    if isinstance(array, np.ndarray) and array.ndim == 2 and options.format != "adjacency":
        has_str_objects = array.dtype.kind == "O" and array.size and isinstance(array.flat[0], str)
        if options.format == "edges" or array.dtype.kind in "UTS" or has_str_objects:
            from dgc.io.readers.data_frames import read_frame

            columns = np.asarray(array if len(array) == 2 and array.shape[1] > 4 else array.T)
            options = replace(options, format="edges")
            return read_frame(dict(enumerate(columns)), options, format_name)
        if options.bipartite is None and _is_plausible_edge_list(array):
            raise InputError(
                f"An array of shape {array.shape} may be an edge list or a two-mode matrix. Pass "
                "--format edges or --format adjacency."
            )
    return read_matrix(array, options, format_name, ids, None, undirected_reason)


def _is_plausible_edge_list(array: np.ndarray) -> bool:
    row_count, column_count = array.shape
    has_edge_columns = row_count == 2 and column_count > 4
    has_edge_rows = (column_count == 2 and row_count > 2) or (column_count == 3 and row_count > 8)
    if array.dtype.kind not in "iuf" or not (has_edge_columns or has_edge_rows):
        return False
    ids = array if has_edge_columns else array[:, :2]
    return bool((ids == np.round(ids)).all() and ids.min() >= 0 and ids.max() > 1)
