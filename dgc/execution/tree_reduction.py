"""Apply a task to items as a Dask graph, and reduce the results in a tree of fixed shape."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple
from uuid import uuid4

from dgc import __version__
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.dask_client import (
    BroadcastArray,
    check_version,
    gather_results,
    get_current_client,
    is_blocking_worker,
    list_worker_slots,
)
from dgc.execution.dask_internals import get_cpu_count, submit_graph
from dgc.execution.reductions import SUM, Reduction, get_reduction

#: A function that declares its reduction with `reduce_with`.
type TaskFunction = Callable[..., Any]

#: The children per tree node. The tree's shape fixes the order of sums, and so their rounding.
FAN_IN = 4
#: The target number of Dask tasks per thread, for load balancing.
TASKS_PER_THREAD = 8


class ClusterOptions(NamedTuple):
    #: One future per item. A task receives the future's value instead of the item.
    item_futures: Sequence[Any] | None = None
    #: Futures of `BroadcastArray`, whose arrays are appended to the state.
    broadcast_futures: Sequence[Any] = ()
    #: If False, the result is the list of futures of the root's children.
    gather: bool = True


class _ThreadState(threading.local):
    is_in_task = False
    #: Set when the driver no longer waits for this thread's task.
    cancelled = threading.Event()


_thread_state = _ThreadState()
_concurrency_condition = threading.Condition()
_running_task_count = 0


def run_tasks(task: TaskFunction, items: Sequence[Any], *state: Any) -> Any:
    """Return the reduction of `task(item, *state)`, run on the current client or on threads."""
    return run_tree(task, items, state, get_usable_client())


def get_usable_client() -> Any:
    """Return the current client, or None inside a task, where using it could deadlock a worker."""
    return None if _is_in_task() else get_current_client()


def _is_in_task() -> bool:
    """Return whether this thread runs a task of dgc, or a user's task on the current cluster."""
    if _thread_state.is_in_task:
        return True
    return (client := get_current_client()) is not None and is_blocking_worker(client)


def raise_if_cancelled() -> None:
    """Raise `CancelledError` in a task after Ctrl-C or an error in another task."""
    if _thread_state.cancelled.is_set():
        raise CancelledError


def get_thread_count() -> int:
    """Return Dask's `num_workers` setting or the usable core count, or 1 inside a task."""
    import dask

    if _is_in_task():
        return 1
    return int(dask.config.get("num_workers", None) or get_cpu_count())


def run_tree(
    task: TaskFunction,
    items: Sequence[Any],
    state: tuple[Any, ...],
    client: Any,
    thread_count: int | None = None,
    *,
    placement_fractions: Sequence[float] | None = None,
    cluster_options: ClusterOptions | None = None,
) -> Any:
    """Return the reduction of `task(item, *state)`, with at most `thread_count` tasks per process.

    `placement_fractions` is for items of equal cost. Its values, in [0, 1), select each item's
    preferred worker, so that a task runs where its slab is cached.
    """
    item_futures, broadcast_futures, gather = cluster_options or ClusterOptions()
    is_single_call = len(items) == 1 and item_futures is None and not broadcast_futures and gather
    reduction = get_reduction(task)
    if is_single_call or (thread_count in (None, 1) and _is_in_task()):
        with SINGLE_BLAS_THREAD:
            return reduction.finalize(_reduce_subtree(task, reduction, items, state))
    from dask.task_spec import DataNode, List, Task, TaskRef

    name = f"{getattr(task, '__name__', type(task).__name__).strip('_')}-{uuid4().hex}"
    slots = list_worker_slots(client) if client else []
    task_count = len(items)
    if client or placement_fractions:
        # The scheduler spends about 1 ms per Dask task, so each leaf task reduces a whole subtree.
        slot_count = len(slots) or thread_count or get_thread_count()
        min_count = slot_count * (2 if placement_fractions else TASKS_PER_THREAD)
        task_count = max(min_count, min(len(items) // FAN_IN, TASKS_PER_THREAD * slot_count))
    # On local threads, the size of the pool already limits concurrency.
    arguments = __version__, thread_count if client else None, task, reduction, state
    header: Any = DataNode(f"state-{name}", arguments)
    tasks, affinities = {}, {}
    if min(task_count, len(items)) > FAN_IN:  # For fewer tasks, inline copies are faster.
        tasks[header.key], header = header, TaskRef(header.key)
    nodes = item_futures or [DataNode(None, item) for item in items]
    # On a cluster the driver reduces the root, which saves one transfer between workers.
    roots = _split_into_children(range(len(items))) if client else [range(len(items))]
    plan: dict[Any, list[Any]] = {}
    leaf_count = task_count / FAN_IN if client else task_count
    keys = [_plan_subtree(name, indices, leaf_count, plan) for indices in roots]
    for key, children in plan.items():
        if children:
            combine = DataNode(None, reduction.combine)
            tasks[key] = Task(key, reduce, combine, List(*map(TaskRef, children)))
            continue
        _, start, stop = key
        tasks[key] = Task(key, _run_leaf, header, List(*broadcast_futures), *nodes[start:stop])
        if slots and placement_fractions:
            affinities[key] = [slots[int(placement_fractions[(start + stop) // 2] * len(slots))]]
    if not client:
        result = _run_on_threads(tasks, keys[0], thread_count or get_thread_count())
        return reduction.finalize(result)
    futures = submit_graph(client, tasks, keys, affinities)
    if not gather:
        return futures
    return reduction.finalize(reduce(reduction.combine, gather_results(client, futures)))


def _plan_subtree(name: str, indices: range, leaf_count: float, plan: dict[Any, list[Any]]) -> Any:
    """Add the child keys of a subtree with about `leaf_count` leaves to `plan`. Return its key."""
    is_leaf = len(indices) == 1 or leaf_count <= 1
    key = name if is_leaf else f"reduce-{name}", indices.start, indices.stop
    children = [] if is_leaf else _split_into_children(indices)
    plan[key] = [_plan_subtree(name, child, leaf_count / FAN_IN, plan) for child in children]
    return key


def finalize_on_worker(
    client: Any, function: Any, reduction: Reduction, futures: list, state: tuple, broadcast: list
) -> tuple[Any, Any]:
    """Reduce `futures` and call `function(result, *state, *broadcast)`, both on a worker.

    `function` returns an array and a small value. Return the array's future and the value.
    """
    from dask.task_spec import DataNode, List, Task, TaskRef

    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    pair_key, *keys = [(name, index) for index in range(3)]
    header = DataNode(
        None, (__version__, None, _apply_finalizer, SUM, (function, reduction, *state))
    )
    tasks = {key: Task(key, getitem, TaskRef(pair_key), index) for index, key in enumerate(keys)}
    tasks[pair_key] = Task(pair_key, _run_leaf, header, List(*broadcast), List(*futures))
    array_future, value_future = submit_graph(client, tasks, keys)
    return array_future, gather_results(client, [value_future])[0]


def _apply_finalizer(
    partial_results: list[Any], function: Callable[..., Any], reduction: Reduction, *state: Any
) -> tuple[BroadcastArray, Any]:
    array, value = function(reduction.finalize(reduce(reduction.combine, partial_results)), *state)
    return BroadcastArray(array), value


def _split_into_children(values: Sequence[Any]) -> list[Any]:
    """Split `values` into the at most `FAN_IN` children of a tree node."""
    child_count = min(FAN_IN, len(values))
    return [
        values[len(values) * i // child_count : len(values) * (i + 1) // child_count]
        for i in range(child_count)
    ]


def _run_on_threads(tasks: dict[Any, Any], root_key: Any, thread_count: int) -> Any:
    from dask.threaded import get

    # Closing the pool waits for running tasks, so none still writes after an error or Ctrl-C.
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(thread_count, "dgc", setattr, (_thread_state, "cancelled", cancelled))
    with SINGLE_BLAS_THREAD, pool:
        try:
            return get(tasks, root_key, pool=pool)
        finally:
            cancelled.set()


def _run_leaf(header: tuple[Any, ...], broadcast: list[BroadcastArray], *items: Any) -> Any:
    driver_version, thread_count, task, reduction, state = header
    check_version(driver_version, __version__, "A worker")
    with _limit_concurrency(thread_count), SINGLE_BLAS_THREAD:
        _thread_state.is_in_task = True
        try:
            state = *state, *map(BroadcastArray.get_array, broadcast)
            return _reduce_subtree(task, reduction, items, state)
        finally:
            _thread_state.is_in_task = False


def _reduce_subtree(
    task: TaskFunction, reduction: Reduction, items: Sequence[Any], state: tuple[Any, ...]
) -> Any:
    """Return the partial result for `items`, combined in the same order as by separate tasks."""
    if len(items) == 1:
        raise_if_cancelled()
        return reduction.wrap(task(items[0], *state))
    results = [
        _reduce_subtree(task, reduction, child, state) for child in _split_into_children(items)
    ]
    return reduce(reduction.combine, results)


@contextmanager
def _limit_concurrency(limit: int | None) -> Iterator[None]:
    """Block until fewer than `limit` tasks are running in this process."""
    global _running_task_count
    with _concurrency_condition:
        _concurrency_condition.wait_for(lambda: limit is None or _running_task_count < limit)
        _running_task_count += 1
    try:
        yield
    finally:
        with _concurrency_condition:
            _running_task_count -= 1
            _concurrency_condition.notify_all()
