"""Large per-vertex arrays that tasks read and write by slab, without involving the driver."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dgc.execution.context import get_scratch_directory
from dgc.execution.dask_client import check_visible_to_workers
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.pass_runner import PassRunner
from dgc.execution.tree_reduction import get_usable_client
from dgc.storage.paths import is_remote, read_bytes, write_bytes
from dgc.storage.temporary_directory import LazyTemporaryDirectory, check_disk_space


class ShardStore(NamedTuple):
    """Arrays keyed by name and first vertex: in `arrays`, or in `directory` if that is None."""

    arrays: dict[tuple[str, int], np.ndarray] | None
    directory: str = ""

    def read_shard(self, name: str, start: int) -> np.ndarray:
        if self.arrays is not None:
            return self.arrays[name, start]
        url = f"{self.directory}/{name}-{start}.npy"
        return np.load(io.BytesIO(read_bytes(url)) if is_remote(url) else url)

    def write_shard(self, name: str, start: int, values: np.ndarray) -> None:
        if self.arrays is not None:
            self.arrays[name, start] = values
        else:
            np.save(buffer := io.BytesIO(), values)
            write_bytes(f"{self.directory}/{name}-{start}.npy", buffer.getbuffer())


@contextmanager
def open_shard_store(
    runner: PassRunner, description: str, shard_bytes: int, resident_bytes: int, task_bytes: int
) -> Iterator[ShardStore]:
    """Yield a store for `shard_bytes` of shards, and reserve the memory of the runner's passes.

    Shards stay in memory if the tasks run in this process and need under half the available
    memory. Otherwise they go to a scratch directory, which all workers must share.
    """
    client = None if len(runner.spans) == 1 else get_usable_client()
    total_bytes = shard_bytes + resident_bytes + task_bytes
    if client is None and 2 * total_bytes < MemoryBudget().get_available_bytes():
        runner.reserve_memory(description, resident_bytes + shard_bytes, task_bytes)
        yield ShardStore({})
        return
    runner.reserve_memory(description, resident_bytes, task_bytes)
    directory = LazyTemporaryDirectory(get_scratch_directory())
    try:
        hint = "Choose another directory with --scratch or TMPDIR."
        check_disk_space(url := directory.get_url(), shard_bytes, description, hint)
        if client is not None:
            write_bytes(probe_url := f"{url}/shared", b"")
            hint = "Set --scratch or TMPDIR to a directory that all workers share."
            check_visible_to_workers(client, [probe_url], hint)
        yield ShardStore(None, url)
    finally:
        directory.remove_directory()
