"""Write a graph to a store, with tasks that write disjoint chunks."""

from typing import Any

import numpy as np

from dgc.execution.dask_client import check_visible_to_workers
from dgc.execution.job import Job, make_graph_job
from dgc.execution.memory_budget import MIB
from dgc.execution.process_memory import release_freed_memory
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.graph import Graph
from dgc.graph.matrix import Matrix
from dgc.storage import graph_store
from dgc.storage.atomic_write import write_store_atomically
from dgc.storage.graph_store import StoredDenseMatrix, StoredSparseMatrix, open_graph
from dgc.storage.paths import Location
from dgc.storage.temporary_directory import LazyTemporaryDirectory, check_disk_space

#: The target number of entries that one task writes.
TASK_ENTRIES = 1 << 21
#: The memory for padding and encoding one chunk.
WRITE_BUFFER_BYTES = 12 * MIB


def write_graph(graph: Graph, store: Location, *, force: bool = False) -> Graph:
    """Copy `graph` to a new store, and return the stored graph."""
    with write_store_atomically(store, force=force) as staging_url:
        fill_store(graph, staging_url, make_graph_job(graph))
    return open_graph(store)


def copy_to_temporary_store(graph: Graph, directory: LazyTemporaryDirectory, job: Job) -> Graph:
    """Return a copy of `graph` in a store that is deleted when it is no longer referenced."""
    fill_store(graph, directory.get_url(), job)
    return open_graph(directory.get_url(), directory)


def fill_store(graph: Graph, url: str, job: Job) -> None:
    """Write a complete store at `url`, which must be empty or absent."""
    report_progress("writing the store")
    min_bytes = graph.n_entries * (1 + graph.directed) // 4
    check_disk_space(url, min_bytes, "Even at maximum compression, the store", "Free disk space.")
    writer = graph_store.GraphStoreWriter(url, graph)
    for index, matrix in enumerate(graph.channels):
        if matrix is None:
            continue
        prefix, weighted = graph_store.CHANNEL_PREFIXES[index], graph.weighted and index < 2
        job.budget.reserve_memory(f"Storing {graph.n_vertices:,} vertices", 8 * graph.n_vertices)
        if matrix.dense:
            _write_dense(matrix, writer.add_dense_channel(prefix), job)
        else:
            offsets = matrix.read_offsets()
            target = writer.add_sparse_channel(prefix, offsets, weighted)
            _write_sparse_matrix(matrix, target, offsets, weighted, job)
            del offsets  # Free the memory before the next channel allocates its offsets.
    if job.budget.user_limit:
        release_freed_memory()  # `write_metadata` loads all ids into memory.
    writer.write_metadata()


def _write_sparse_matrix(
    matrix: Matrix, target: StoredSparseMatrix, offsets: np.ndarray, weighted: bool, job: Job
) -> None:
    if not offsets[-1]:
        return
    chunk_length = target.indices.chunk_length
    step = max(1, TASK_ENTRIES // (1 + weighted) // chunk_length) * chunk_length
    entry_starts = np.arange(0, offsets[-1], step)
    entry_stops = np.minimum(entry_starts + step, offsets[-1])
    starts = np.searchsorted(offsets, entry_starts, "right") - 1
    stops = np.searchsorted(offsets, entry_stops)
    # A `MergedMatrix` reads the pairs of both directions before it filters them.
    task_bytes = (offsets[stops] - offsets[starts]) * (56 if weighted else 16) + 32 * (
        stops - starts
    )
    items = np.c_[starts, stops, entry_starts - offsets[starts], entry_starts, entry_stops].tolist()
    _prepare_write(job, target.indices, offsets.nbytes, task_bytes.max(), len(items))
    job.run_tasks(_write_entries, items, matrix, target)


def _write_dense(matrix: Matrix, target: StoredDenseMatrix, job: Job) -> None:
    n, chunk_length = matrix.n, target.values.chunk_length
    step = max(1, TASK_ENTRIES // (chunk_length * max(n, 1))) * chunk_length
    spans = [(start, min(start + step, n)) for start in range(0, max(n, 1), step)]
    _prepare_write(job, target.values, 0, 24 * min(step, n) * n, len(spans))
    job.run_tasks(_write_rows, spans, matrix, target)


def _prepare_write(
    job: Job, array: Any, resident_bytes: int, task_bytes: int, task_count: int
) -> None:
    """Reserve memory for `task_count` tasks, and check that the workers can access `array`."""
    job.reserve_memory(
        "Writing the store", resident_bytes, task_bytes + WRITE_BUFFER_BYTES, task_count
    )
    if job.client and task_count > 1:
        hint = "Put the store on a disk that all workers share, or at a URL."
        check_visible_to_workers(job.client, [f"{array.store}/{array.name}/zarr.json"], hint)


@reduce_with(COLLECT)
def _write_entries(item: list[int], matrix: Matrix, target: StoredSparseMatrix) -> None:
    start, stop, offset, entry_start, entry_stop = item
    rows, span = matrix.read_rows(start, stop), slice(offset, offset + entry_stop - entry_start)
    target.write(entry_start, rows.indices[span], rows.data[span])


@reduce_with(COLLECT)
def _write_rows(span: tuple[int, int], matrix: Matrix, target: StoredDenseMatrix) -> None:
    target.values.write(span[0], matrix.read_rows(*span).data.reshape(span[1] - span[0], matrix.n))
