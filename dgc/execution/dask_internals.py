"""Uses of private or undocumented APIs of Dask. Importing this module does not import Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def get_cpu_count() -> int:
    """Return the number of cores that CPU affinity and cgroup quotas allow this process."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


def get_worker_limits(worker: Any) -> tuple[int | None, int]:
    """Return the memory limit in bytes, if any, and the thread count of a `distributed.Worker`."""
    return worker.memory_manager.memory_limit, worker.state.nthreads


def get_blocked_worker_address() -> str | None:
    """Return the address of the worker whose task slot this thread holds, or None."""
    from distributed import get_worker
    from distributed.threadpoolexecutor import thread_state

    try:
        address = get_worker().address
    except ValueError:
        return None
    return address if getattr(thread_state, "proceed", True) else None  # `secede` clears it.


def is_client_running(client: Any) -> bool:
    return client.status == "running"


@contextmanager
def reduce_batching_interval(client: Any) -> Iterator[None]:
    """Lower the client's message batching interval from 10 ms to 0.5 ms, to reduce pass latency."""
    stream = client.scheduler_comm
    original_interval, stream.interval = stream.interval, 0.0005
    try:
        yield
    finally:
        stream.interval = max(original_interval, stream.interval)


def submit_graph(
    client: Any, tasks: dict[Any, Any], keys: list[Any], affinities: dict[Any, Any] | None = None
) -> list[Any]:
    """Submit `tasks` and return the futures of `keys`. `affinities` lists preferred workers."""
    import dask
    from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

    annotations = {"workers": affinities.get, "allow_other_workers": True} if affinities else None
    # The layer is named explicitly, because Dask would name a dict by hashing all the state in it.
    name, layer = keys[0][0], MaterializedLayer(tasks, annotations=annotations)
    # State is embedded in the graph deliberately, so the warning to scatter it is disabled.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        return list(client.get(HighLevelGraph({name: layer}, {name: set()}), keys, sync=False))
