"""Build the k-nearest-neighbor graph of a set of points, with Faiss."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dgc.errors import DgcError, InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MIB, MemoryBudget
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.in_memory import build_graph_from_matrix
from dgc.graph.kernel_matrix import PointArray
from dgc.graph.read_report import ReadReport
from dgc.io.point_loading import compute_moments, load_points
from dgc.io.readers.points import Column, ColumnSelection
from dgc.storage.paths import Location

METRICS = ("euclidean", "cosine")
#: The maximum point count for exact search. Larger inputs use an approximate HNSW index.
MAX_EXACT_POINTS = 1 << 15
#: The number of links per point in the HNSW index.
_INDEX_DEGREE = 24
#: The points per search call, between which progress is reported.
_BATCH_SIZE = 1 << 13


@bind_resources
def build_knn_graph(
    points: Any,
    neighbor_count: int = 15,
    *,
    metric: str = "euclidean",
    standardize: bool = False,
    columns: Sequence[Column] | None = None,
    ignore: Sequence[Column] = (),
    id_column: Column | None = None,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
    **options: Any,
) -> Graph:
    """Return the undirected, unweighted graph that joins each point to its nearest neighbors.

    The search is exact up to 32,768 points, and approximate above. It needs the `neighbors` extra.

    Parameters
    ----------
    points, standardize, columns, ignore, id_column, memory, scratch, options : as in
        `dgc.kernel_graph`
    neighbor_count : the neighbors per point, excluding itself
    metric : "euclidean" or "cosine"

    Examples
    --------
    >>> import dgc
    >>> dgc.cluster(dgc.build_knn_graph([[0], [1], [2], [20], [21], [22]], 2)).labels.tolist()
    [0, 0, 0, 1, 1, 1]
    """
    from scipy.sparse import csr_array

    if (
        isinstance(neighbor_count, bool)
        or not isinstance(neighbor_count, Integral)
        or neighbor_count < 1
    ):
        raise InputError(f"neighbor_count must be a positive integer, got {neighbor_count!r}.")
    if metric not in METRICS:
        raise InputError(f"metric must be {' or '.join(METRICS)}, got {metric!r}.")
    faiss, budget = _import_faiss(), MemoryBudget()
    source, array = load_points(points, ColumnSelection(columns, ignore, id_column), options)
    n, column_count = array.values.shape
    if (neighbors_per_point := int(neighbor_count)) >= n:
        raise InputError(
            f"{neighbors_per_point:,} neighbors per point require more than {n:,} points."
        )
    point_bytes = max(
        12 * column_count + 12 * _INDEX_DEGREE + 4 * neighbors_per_point, 48 * neighbors_per_point
    )
    budget.reserve_memory(f"Finding the neighbors of {n:,} points", n * point_bytes + 64 * MIB)
    neighbors = _find_neighbors(
        faiss, _normalize_points(array, metric, standardize), neighbors_per_point
    )
    is_found = neighbors >= 0
    indptr = np.r_[0, is_found.sum(axis=1).cumsum()]
    matrix = csr_array((np.ones(indptr[-1], bool), neighbors[is_found], indptr), shape=(n, n))
    matrix.sort_indices()
    graph = build_graph_from_matrix(matrix + matrix.T)
    note = f"{neighbors_per_point:,} nearest neighbours by {metric} distance"
    note += " on standardised columns" * standardize
    direction = "undirected, as either point may be the other's neighbour"
    edge_count, notes = graph.n_edges, (note, *source.notes)
    report = ReadReport(
        "points", source.column_names, direction, edge_count, edge_count, notes=notes
    )
    read_ids = None if source.ids is None else partial(np.asarray, source.ids)
    return replace(graph, report=report, read_ids=read_ids)


def _import_faiss() -> Any:
    try:
        import faiss
    except ModuleNotFoundError as error:
        message = "Nearest neighbors need Faiss: pip install 'dask-graph-compression[neighbors]'"
        raise DgcError(message) from error
    return faiss


def _normalize_points(array: PointArray, metric: str, standardize: bool) -> np.ndarray:
    """Return float32 points, rescaled, whose Euclidean distances rank as `metric` does."""
    mean, deviation = compute_moments(array)
    center = mean if standardize or metric == "euclidean" else 0
    max_deviation = max(np.abs(array.read_rows(*span) - center).max() for span in array.spans) or 1
    values = np.empty(array.values.shape, np.float32)
    for start, stop in array.spans:
        batch = (array.read_rows(start, stop) - center) / (
            deviation if standardize else max_deviation
        )
        if metric == "cosine":
            batch /= np.linalg.norm(batch, axis=1, keepdims=True).clip(1e-300)
        values[start:stop] = batch
    if metric == "cosine" and (is_zero := ~values.any(axis=1)).any():
        # At the origin, a zero row would be nearer to every point than an orthogonal point is.
        return np.column_stack([values, is_zero])
    return values


def _find_neighbors(faiss: Any, values: np.ndarray, neighbor_count: int) -> np.ndarray:
    """Return the int32 indices of each point's `neighbor_count` neighbors, padded with -1."""
    n, column_count = values.shape
    index = faiss.IndexFlatL2(column_count)
    if n > MAX_EXACT_POINTS:
        index = faiss.IndexHNSWFlat(column_count, _INDEX_DEGREE)
        index.hnsw.efSearch = max(64, 2 * neighbor_count)
    report_progress(f"indexing {n:,} points")
    with threadpool_limits(1, "openmp"):  # Concurrent insertions would make the index vary.
        index.add(values)  # Adding batches leaves separated clusters unreachable from each other.
    neighbors = np.empty((n, neighbor_count), np.int32)
    for start in range(0, n, _BATCH_SIZE):
        report_progress(f"finding the neighbours of point {start:,} of {n:,}")
        indices = index.search(values[start : start + _BATCH_SIZE], neighbor_count + 1)[1]
        # Among duplicates, a point need not be its own nearest neighbor.
        is_dropped = indices == np.arange(start, start + len(indices))[:, None]
        is_dropped[:, -1] |= ~is_dropped.any(axis=1)
        neighbors[start : start + _BATCH_SIZE] = indices[~is_dropped].reshape(-1, neighbor_count)
    return neighbors
