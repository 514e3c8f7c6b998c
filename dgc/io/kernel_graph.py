"""Build the similarity graph of a set of points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.job import Job
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.graph import Channels, Graph
from dgc.graph.kernel_matrix import BATCH_ELEMENTS, KernelFunction, KernelMatrix, PointArray
from dgc.graph.read_report import ReadReport
from dgc.graph.similarity import CosineSimilarity, CustomSimilarity, GaussianSimilarity, Similarity
from dgc.io.point_loading import compute_moments, load_points, rebatch_rows
from dgc.io.readers.points import Column, ColumnSelection, PointSource, open_points
from dgc.storage.paths import Location

KERNELS = ("gaussian", "cosine", "linear")
#: The sample size for bandwidth selection. The bandwidths keep this sample's graph connected.
LANDMARK_COUNT = 2048


@bind_resources
def kernel_graph(
    points: Any,
    kernel: str | Callable[[np.ndarray, np.ndarray], np.ndarray] = "gaussian",
    *,
    bandwidth: float | None = None,
    standardize: bool = False,
    columns: Sequence[Column] | None = None,
    ignore: Sequence[Column] = (),
    id_column: Column | None = None,
    seed: int = 0,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
    **options: Any,
) -> Graph:
    """Return the similarity graph of `points`. Entries are computed on demand, never stored.

    Parameters
    ----------
    points : one per row, in a NumPy, SciPy, Dask or zarr array; a pandas, Arrow or Dask table; or
        a text, Parquet, .npy or zarr file. A NumPy array is not copied, so do not modify it.
        An AnnData or .h5ad file gives `obsm[variable]`, by default "X_pca" or else `X`.
    kernel : "gaussian", "cosine", "linear", or a symmetric function that maps arrays of shapes
        (a, d) and (b, d) to a matrix of shape (a, b)
    bandwidth : the Gaussian is exp(-distance^2 / bandwidth^2). By default, each point has a
        local bandwidth that adapts to the density of its neighborhood.
    standardize : scale each column to mean 0 and variance 1, for columns in different units
    columns, ignore : the columns to use, or to exclude, by name or by number from 1
    id_column : the column of ids. By default, it is the column named "id", or else a pandas index.
    seed : seeds the sample for bandwidth selection, if there are more than 2,048 points
    memory, scratch : the memory limit, and the directory for points that exceed it
    options : `header`, `skip_rows`, `delimiter`, `decimal`, `comments`, `encoding` and `variable`,
        as in `dgc.load`

    Examples
    --------
    >>> import dgc
    >>> graph = dgc.kernel_graph([[0, 0], [0, 1], [5, 5]], bandwidth=1)
    >>> graph.to_scipy().toarray().round(2).tolist()
    [[1.0, 0.37, 0.0], [0.37, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    _validate_options(kernel, bandwidth)
    source, array = load_points(points, ColumnSelection(columns, ignore, id_column), options)
    n, column_count = array.values.shape
    mean, deviation = compute_moments(array)
    # Centering prevents loss of precision in the distances.
    center = mean if standardize or kernel == "gaussian" else np.zeros(column_count)
    scale = deviation if standardize else np.ones(column_count)
    names = source.column_names if source.has_header else None
    function, m = KernelFunction(Similarity(), center, scale, names), min(n, LANDMARK_COUNT)
    MemoryBudget().reserve_memory("Choosing the bandwidth", 8 * m * (m + 6 * column_count))
    sample_rows = np.sort(np.random.default_rng(seed).choice(n, m, replace=False))
    with SINGLE_BLAS_THREAD:
        sample = function.standardize_points(array.take_rows(sample_rows))
        function = replace(function, similarity=_make_similarity(kernel, bandwidth, sample))
    job = Job(local=isinstance(array.values, np.ndarray))
    job.reserve_memory(f"Preparing {n:,} points", 4 * n, 48 * BATCH_ELEMENTS, len(array.spans))
    landmark_indices = job.run_tasks(_find_nearest_landmarks, array.spans, array, function)
    report = _make_report(source, function.similarity, standardize)
    return Graph(
        Channels(KernelMatrix(array, function, landmark_indices)),
        n_edges=report.edges,
        n_loops=n,
        weighted=True,
        report=report,
        read_ids=None if source.ids is None else partial(np.asarray, source.ids),
    )


def get_default_sample_size(graph: Graph, k: int | None) -> int | None:
    """Return the sample size for compressing a large kernel graph, or None for any other graph."""
    sample_size = max(LANDMARK_COUNT, 8 * k) if isinstance(k, Integral) else LANDMARK_COUNT
    is_large = (
        isinstance(graph.channels.out_matrix, KernelMatrix) and graph.n_vertices > 2 * sample_size
    )
    return int(sample_size) if is_large and not graph.masked else None


def iter_new_points(function: KernelFunction, points: Any) -> Iterator[np.ndarray]:
    """Yield `points` in batches of rows, with the columns that `function` expects."""
    selects_by_name = function.names and (hasattr(points, "columns") or isinstance(points, dict))
    source = open_points(points, ColumnSelection(function.names if selects_by_name else None))
    if (actual_count := len(source.column_names)) != (expected_count := len(function.center)):
        raise InputError(
            f"The new points have {actual_count:,} columns, expected {expected_count:,}."
        )
    yield from rebatch_rows(source.iter_batches(), 1024)


def _validate_options(kernel: Any, bandwidth: Any) -> None:
    if not callable(kernel) and kernel not in KERNELS:
        raise InputError(f"kernel must be {', '.join(KERNELS)} or a function, got {kernel!r}.")
    if bandwidth is not None and kernel != "gaussian":
        raise InputError(f"bandwidth applies only to the Gaussian kernel, got kernel={kernel!r}.")
    is_valid = isinstance(bandwidth, Real) and 1e-150 < float(bandwidth) < 1e150
    if bandwidth is not None and not is_valid:
        raise InputError(f"bandwidth must be a positive number, got {bandwidth!r}.")


def _make_similarity(kernel: Any, bandwidth: float | None, sample: np.ndarray) -> Similarity:
    if bandwidth is not None:
        return GaussianSimilarity.from_bandwidth(bandwidth)
    if kernel == "gaussian":
        return GaussianSimilarity.from_sample(sample)
    if not callable(kernel):
        return CosineSimilarity() if kernel == "cosine" else Similarity()
    similarity, subsample = CustomSimilarity(kernel), sample[:: len(sample) // 64 + 1]
    points = KernelFunction(similarity, np.zeros(1), np.ones(1)).prepare_points(subsample)
    entries = similarity.bind_columns(points)(points)
    if not np.allclose(entries, entries.T, atol=1e-6 * np.abs(entries).max()):
        raise InputError("kernel must be symmetric, but kernel(x, y) differs from kernel(y, x).")
    return similarity


@reduce_with(CONCATENATE)
def _find_nearest_landmarks(span: Any, points: PointArray, function: KernelFunction) -> np.ndarray:
    return function.prepare_points(points.read_rows(*span)).landmark_indices


def _make_report(source: PointSource, similarity: Similarity, standardize: bool) -> ReadReport:
    note = f"{similarity.name} kernel{' on standardised columns' * standardize}"
    if isinstance(similarity, GaussianSimilarity):
        is_adaptive = similarity.landmarks is not None
        note += f", {'median ' * is_adaptive}bandwidth {similarity.bandwidth:.4g}"
    n, names = source.point_count, source.column_names
    direction, edge_count = "undirected, as similarity is symmetric", n * (n + 1) // 2
    notes = note, *source.notes
    return ReadReport("points", names, direction, edge_count, edge_count, loops=n, notes=notes)
