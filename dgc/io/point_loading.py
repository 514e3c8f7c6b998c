"""Load points into memory, or into a temporary store if they exceed the budget."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import get_scratch_directory
from dgc.execution.memory_budget import NEGLIGIBLE_BYTES, MemoryBudget
from dgc.execution.progress import report_progress
from dgc.graph import kernel_matrix
from dgc.graph.kernel_matrix import PointArray
from dgc.io.readers.anndata_points import is_anndata, open_anndata_points
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.points import ColumnSelection, PointSource, open_points
from dgc.storage.chunked_array import StoredArray, open_arrays
from dgc.storage.manifest import read_manifest, write_manifest
from dgc.storage.temporary_directory import LazyTemporaryDirectory, check_disk_space

_TEXT_OPTIONS = ("header", "skip_rows", "delimiter", "decimal", "comments", "encoding", "variable")


def load_points(
    points: Any, selection: ColumnSelection, options: dict[str, Any]
) -> tuple[PointSource, PointArray]:
    """Return the description and the validated values of `points`, as `kernel_graph` takes them."""
    if unknown_options := sorted(set(options) - set(_TEXT_OPTIONS)):
        raise InputError(f"The option {unknown_options[0]!r} does not apply to points.")
    report_progress("Reading the points")
    budget = MemoryBudget()
    if is_anndata(points):
        read_options = ReadOptions(reserve_memory=budget.reserve_memory, **options)
        source = open_anndata_points(points, selection, read_options)
    else:
        source = open_points(points, selection, reserve_memory=budget.reserve_memory, **options)
    return source, _read_array(source, budget)


def _read_array(source: PointSource, budget: MemoryBudget) -> PointArray:
    """Validate all points, and return them in memory or, if too large, in a temporary store."""
    shape = source.point_count, len(source.column_names)
    if source.in_memory_values is not None:
        for _ in source.iter_batches():  # Iteration validates each batch.
            pass
        return PointArray(source.in_memory_values)
    byte_count = 8 * shape[0] * shape[1]
    if byte_count > NEGLIGIBLE_BYTES // 8 and byte_count > budget.get_available_bytes() // 3:
        return _spill_points(source, shape)
    values, start = np.empty(shape), 0
    for batch in source.iter_batches():
        values[start : start + len(batch)] = batch
        start += len(batch)
    return PointArray(values)


def _spill_points(source: PointSource, shape: tuple[int, int]) -> PointArray:
    directory = LazyTemporaryDirectory(get_scratch_directory())
    url, row_count = directory.get_url(), kernel_matrix.get_batch_row_count(shape[1])
    hint = "Set --scratch to a directory on a larger disk."
    check_disk_space(url, 8 * shape[0] * shape[1], "Storing the points", hint)
    array = StoredArray.create_empty(url, "points", shape, float, row_count)
    for index, batch in enumerate(rebatch_rows(source.iter_batches(), row_count)):
        array.write(index * row_count, batch)
    write_manifest(url, "points", {"points": array.manifest_entry}, {}, {})
    return PointArray(open_arrays(url, read_manifest(url, "points"), directory)["points"])


def rebatch_rows(batches: Iterator[np.ndarray], row_count: int) -> Iterator[np.ndarray]:
    """Yield the same rows in batches of `row_count` rows. The last batch may be shorter."""
    pending_rows = np.empty((0, 0))
    for batch in batches:
        pending_rows = np.vstack([pending_rows, batch]) if len(pending_rows) else batch
        while len(pending_rows) >= row_count:
            yield pending_rows[:row_count]
            pending_rows = pending_rows[row_count:]
    if len(pending_rows):
        yield pending_rows


def compute_moments(points: PointArray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, which is 1 for a constant column."""
    origin, n = points.read_rows(0, 1)[0], points.values.shape[0]
    sums, square_sums = np.zeros((2, len(origin)))
    with np.errstate(over="ignore"):
        for span in points.spans:
            batch = points.read_rows(*span) - origin
            sums += np.einsum("ij->j", batch)
            square_sums += np.einsum("ij,ij->j", batch, batch)
    if not (square_sums < 1e300).all():
        raise InputError("points are too large: a sum of squares exceeds 1e300. Rescale them.")
    variance = np.maximum(square_sums / n - (sums / n) ** 2, 0)
    return origin + sums / n, np.where(variance > 0, variance**0.5, 1)
