"""Driver-side operations on a Dask cluster: checking workers, sending data, gathering results."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from dgc import __version__
from dgc.errors import DgcError, InputError
from dgc.execution import process_memory
from dgc.execution.dask_internals import get_blocked_worker_address, get_worker_limits, submit_graph
from dgc.execution.memory_budget import DEFAULT_MEMORY_FRACTION
from dgc.execution.progress import report_progress
from dgc.storage.paths import path_exists

#: A Dask worker spills at 70% of its memory limit, and pauses at 80%.
WORKER_MEMORY_FRACTION = 0.7
#: Seconds between checks that the cluster has a worker, and seconds to wait for one to join.
WORKER_POLL_INTERVAL, WORKER_TIMEOUT = 5, 600


class WorkerResources(NamedTuple):
    """The worst case over a cluster's workers. Sizes are in bytes."""

    baseline_rss: int
    memory_limit: int
    thread_count: int
    worker_count: int


class BroadcastArray:
    """A read-only array that is sent to the workers."""

    _copy_lock = Lock()

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def get_array(self) -> np.ndarray:
        """Return the array. The first call copies it out of its misaligned message buffer."""
        with self._copy_lock:
            if not self._array.flags.owndata:
                self._array = self._array.copy()
        return self._array

    def __sizeof__(self) -> int:
        return self._array.nbytes


def get_current_client() -> Any:
    """Return the current `distributed.Client` or None, without importing distributed."""
    try:
        return sys.modules["distributed"].Client.current() if "distributed" in sys.modules else None
    except ValueError:
        return None


def is_blocking_worker(client: Any) -> bool:
    """Return whether this thread holds a task slot of one of `client`'s workers."""
    address = get_blocked_worker_address()
    return address is not None and address in client.nthreads()


def get_worker_resources(client: Any) -> WorkerResources:
    """Return the workers' resources, after checking the dgc version on every node."""

    # A nested function is pickled by value, so it also runs where dgc is not installed.
    def get_installed_version() -> str | None:
        try:
            return __import__("dgc").__version__
        except ImportError:
            return None

    check_version(__version__, client.run_on_scheduler(get_installed_version), "The scheduler")
    while True:
        with _request_worker(client):
            _wait_for_worker(client)
            for address, version in run_on_workers(client, get_installed_version).items():
                check_version(__version__, version, f"The worker at {address}")
            results = run_on_workers(client, _measure_worker)
        if results:
            rss_values, limits, thread_counts = zip(*results.values(), strict=True)
            return WorkerResources(max(rss_values), min(limits), max(thread_counts), len(results))


def check_version(driver_version: str, node_version: str | None, node_name: str) -> None:
    if node_version != driver_version:
        installed_version = "no dgc" if node_version is None else f"dgc {node_version}"
        raise DgcError(
            f"{node_name} has {installed_version}, but the driver has dgc {driver_version}. "
            "Install the same version on every node."
        )


def check_visible_to_workers(client: Any, urls: Sequence[str], hint: str) -> None:
    """Raise `InputError`, ending in `hint`, if one of `urls` does not exist for some worker."""
    for address, missing_url in run_on_workers(client, _find_missing_url, urls).items():
        if missing_url:
            raise InputError(f"The worker at {address} cannot see {missing_url}. {hint}")


def run_on_workers(client: Any, function: Any, *arguments: Any) -> dict[str, Any]:
    """Return `function(*arguments)` by worker address, omitting workers that disconnect."""
    from distributed.comm import CommClosedError

    results = {}
    for address, result in client.run(function, *arguments, on_error="return").items():
        if not isinstance(result, Exception):
            results[address] = result
        elif not (isinstance(result, CommClosedError | ConnectionError) or type(result) is OSError):
            raise result
    return results


def send_to_cluster(client: Any, values: Iterable[Any]) -> list[Any]:
    """Return futures of `values`. Unlike scattered data, they survive the loss of a worker."""
    from dask.task_spec import DataNode

    name = f"sent-{uuid4().hex}"
    nodes = (DataNode((name, index), value) for index, value in enumerate(values))
    return [submit_graph(client, {node.key: node}, [node.key])[0] for node in nodes]


def list_worker_slots(client: Any) -> list[str]:
    """Return one worker address per worker thread, sorted so that the order is stable."""
    return [
        address
        for address, thread_count in sorted(client.nthreads().items())
        for _ in range(thread_count)
    ]


def gather_results(client: Any, futures: list[Any]) -> list[Any]:
    """Return the results of `futures`, and release them."""
    from distributed import KilledWorker

    try:
        while pending_futures := [future for future in futures if not future.done()]:
            if any(future.done() and future.status != "finished" for future in futures):
                break
            try:
                pending_futures[0].exception(timeout=WORKER_POLL_INTERVAL)
            except TimeoutError:
                _wait_for_worker(client)  # Without workers, Dask would block indefinitely.
        return list(client.gather(futures))
    except KilledWorker as error:
        raise DgcError(
            "Several workers died while running the same task, probably out of memory. "
            "Set --memory to less than the workers' memory limit."
        ) from error
    finally:
        for future in futures:
            future.release()


@contextmanager
def _request_worker(client: Any) -> Iterator[None]:
    """Hold a trivial task, for which an adaptive cluster starts a worker and keeps it."""
    future = client.submit(int, key=f"request-worker-{uuid4().hex}")
    try:
        yield
    finally:
        future.release()


def _wait_for_worker(client: Any) -> None:
    if not client.nthreads():
        report_progress("waiting for a worker")
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT)
        except TimeoutError:
            raise DgcError(f"No worker joined the cluster within {WORKER_TIMEOUT} s.") from None


def _measure_worker(dask_worker: Any) -> tuple[int, int, int]:
    limit, thread_count = get_worker_limits(dask_worker)
    default_limit = DEFAULT_MEMORY_FRACTION * process_memory.get_total_memory()
    process_memory.release_freed_memory()
    rss = process_memory.get_baseline_rss() + process_memory.estimate_import_bytes()
    return rss, int(WORKER_MEMORY_FRACTION * limit if limit else default_limit), thread_count


def _find_missing_url(urls: Sequence[str]) -> str | None:
    return next((url for url in urls if not path_exists(url)), None)
