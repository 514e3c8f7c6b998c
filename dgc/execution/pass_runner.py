"""Passes: apply a task to each slab of a graph, and reduce the results."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self
from uuid import uuid4

import numpy as np

from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.dask_client import (
    BroadcastArray,
    gather_results,
    run_on_workers,
    send_to_cluster,
)
from dgc.execution.dask_internals import is_client_running, reduce_batching_interval
from dgc.execution.job import Job, MemoryPlan
from dgc.execution.memory_budget import NEGLIGIBLE_BYTES, MemoryBudget
from dgc.execution.memory_forecast import record_input_size
from dgc.execution.process_memory import MIB, release_freed_memory, set_heap_reuse
from dgc.execution.reductions import Reduction, get_reduction
from dgc.execution.slab_cache import SLAB_CACHE
from dgc.execution.tree_reduction import ClusterOptions, TaskFunction, finalize_on_worker
from dgc.graph.graph import Channels, Graph, Slab

#: The start and the exclusive stop of a range of vertices.
type Span = tuple[int, int]
#: An array, or the future of a `BroadcastArray` that stays on a cluster.
type ArrayOrFuture = Any
type PassFinalizer = Callable[..., tuple[ArrayOrFuture, Any]]

#: The memory for one compressed and one decoded chunk while a slab is read.
READ_BUFFER_BYTES = 12 * MIB
#: Left free by the slab cache, for arrays that the driver derives from the results of a pass.
SLACK_BYTES_PER_VERTEX = 32


class PassRunner:
    """Runs the passes of one job over one graph. Exiting its context evicts its cached slabs.

    Parameters
    ----------
    prepare : converts each slab to the tasks' input; its result may be cached
    channels : the channels to read, if the tasks ignore some of the graph's
    single_pass : whether each slab is read only once. Slabs are then not cached, and those of a
        resident graph are not sent to a cluster.
    """

    def __init__(
        self,
        graph: Graph,
        prepare: Callable[[Slab], Slab] | None = None,
        *,
        channels: Channels | None = None,
        single_pass: bool = False,
    ) -> None:
        self.graph, self._prepare, self._single_pass = graph, prepare, single_pass
        self._channels = channels or graph.channels
        record_input_size(graph.n_vertices, graph.n_edges)
        if "borders" not in vars(graph):
            n = graph.n_vertices
            MemoryBudget().reserve_memory(f"A graph of {n:,} vertices", 24 * n)
        self.spans = list(pairwise(graph.borders.tolist()))
        self._job = Job(local=len(self.spans) == 1 or (single_pass and graph.channels.resident))
        self._client, self._job_id = self._job.client, uuid4().hex
        self._has_reservation = False
        self._exit_stack = ExitStack()
        self._single_slab: Slab | None = None
        self._slab_futures: list[Any] = []
        #: For each of the last two calls, (array, future) by the `id` of the array.
        self._recent_broadcasts: tuple[dict[int, tuple[Any, ...]], ...] = ({}, {})
        weakref.finalize(self, evict_slabs, self._job_id)

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(SINGLE_BLAS_THREAD)
        if self._client:
            self._exit_stack.enter_context(reduce_batching_interval(self._client))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()
        self._single_slab, self._slab_futures, self._recent_broadcasts = None, [], ({}, {})
        evict_slabs(self._job_id)
        if self._client and is_client_running(self._client):
            with suppress(OSError):  # A lost connection may be the reason for this exit.
                run_on_workers(self._client, _clean_up_worker, self._job_id)

    @property
    def thread_count(self) -> int | None:
        """The maximum number of concurrent tasks per process, or None if there is no limit."""
        return self._job.memory_plan and self._job.memory_plan.thread_count

    def reserve_memory(
        self, description: str, resident_bytes: int = 0, task_bytes: int = 0
    ) -> None:
        """Reserve memory for the next passes, excluding slabs. This replaces the last reservation.

        Call it before allocating. `resident_bytes` covers the results of a pass, and everything
        allocated since the runner was created that stays alive.
        """
        task_bytes += self._max_slab_bytes
        slack_bytes = SLACK_BYTES_PER_VERTEX * self.graph.n_vertices
        self._job.reserve_memory(
            description, resident_bytes, task_bytes, len(self.spans), slack_bytes
        )
        self._has_reservation = True

    def run_pass(
        self,
        task: TaskFunction,
        *state: Any,
        slab_indices: Sequence[int] | None = None,
        broadcast: Sequence[ArrayOrFuture] = (),
    ) -> Any:
        """Return the reduction of `task(slab, *state, *broadcast)` over the selected slabs.

        `task` is a module-level function with `reduce_with` that does not modify its arguments.
        The `broadcast` arrays must never change, because a cluster caches them between passes.
        """
        return self._run_on_slabs(task, state, slab_indices, broadcast, gather=True)

    def start_pass(
        self, task: TaskFunction, *state: Any, broadcast: Sequence[ArrayOrFuture] = ()
    ) -> PassFinalizer:
        """Start a pass, and return a finalizer that calls `function(result, *state, *broadcast)`.

        `function` returns an array for later passes and a small value. On a cluster it runs on a
        worker, so that neither the result of the pass nor the array is sent to the driver.
        """
        result = self._run_on_slabs(task, state, None, broadcast, gather=False)

        def finalize_pass(function: Any, *state: Any, broadcast: Sequence[Any] = ()) -> Any:
            if not self._client:
                return function(result, *state, *broadcast)
            reduction, futures = get_reduction(task), self._broadcast_arrays(broadcast)
            return finalize_on_worker(self._client, function, reduction, result, state, futures)

        return finalize_pass

    def fetch_array(self, array: ArrayOrFuture) -> np.ndarray:
        """Return a finalizer's array. This releases its future, so no later pass can use it."""
        if isinstance(array, np.ndarray):
            return array
        return gather_results(self._client, [array])[0].get_array()

    def run_on_spans(self, task: TaskFunction, *state: Any) -> Any:
        """Return the reduction of `task(span, *state)` over the slabs' spans, reading no edges."""
        return self.run_on_slab_items(task, self.spans, *state)

    def run_on_slab_items(self, task: TaskFunction, items: Sequence[Any], *state: Any) -> Any:
        """Like `run_on_items` with one item per slab, which runs on the worker of that slab."""
        fractions = [index / len(items) for index in range(len(items))]
        return self._job.run_tasks(task, items, *state, placement_fractions=fractions)

    def run_on_items(self, task: TaskFunction, items: Sequence[Any], *state: Any) -> Any:
        """Return the reduction of `task(item, *state)`, within the last memory reservation."""
        return self._job.run_tasks(task, items, *state)

    def _run_on_slabs(
        self,
        task: TaskFunction,
        state: tuple[Any, ...],
        slab_indices: Sequence[int] | None,
        broadcast: Sequence[ArrayOrFuture],
        gather: bool,
    ) -> Any:
        if not self._has_reservation:
            self.reserve_memory("Reading the graph")
        reduction, client = get_reduction(task), self._client
        if not client:
            state += tuple(broadcast)
        if len(self.spans) == 1:
            if self._single_slab is None:
                slab = self._channels.read_slab(*self.spans[0])
                self._single_slab = self._prepare(slab) if self._prepare else slab
            with SINGLE_BLAS_THREAD:
                return reduction.finalize(reduction.wrap(task(self._single_slab, *state)))
        indices = range(len(self.spans)) if slab_indices is None else slab_indices
        channels: Channels | None = self._channels
        options: dict[str, Any] = {"placement_fractions": [i / len(self.spans) for i in indices]}
        if client:
            broadcast_futures, slab_futures = self._broadcast_arrays(broadcast), None
            if self._channels.resident:
                slabs = (self._channels.read_slab(*span) for span in self.spans)
                self._slab_futures = self._slab_futures or send_to_cluster(client, slabs)
                channels, slab_futures = None, [self._slab_futures[i] for i in indices]
            options["cluster_options"] = ClusterOptions(slab_futures, broadcast_futures, gather)
        job_id, plan = None if self._single_pass else self._job_id, self._job.memory_plan
        slab_task = _SlabTask(task, reduction, job_id, channels, self._prepare, plan, bool(client))
        return self._job.run_tasks(slab_task, [self.spans[i] for i in indices], *state, **options)

    def _broadcast_arrays(self, arrays: Sequence[ArrayOrFuture]) -> list[Any]:
        """Return a future for each array, reusing the futures of the last two calls."""
        cached_broadcasts, current_broadcasts = (
            self._recent_broadcasts[0] | self._recent_broadcasts[1],
            {},
        )
        for array in arrays:
            if isinstance(array, np.ndarray):
                if (
                    id(array) not in cached_broadcasts
                ):  # Keeping the array prevents reuse of its `id`.
                    (future,) = send_to_cluster(self._client, [BroadcastArray(array)])
                    cached_broadcasts[id(array)] = array, future
                current_broadcasts[id(array)] = cached_broadcasts[id(array)]
        self._recent_broadcasts = self._recent_broadcasts[1], current_broadcasts
        return [
            current_broadcasts[id(array)][1] if id(array) in current_broadcasts else array
            for array in arrays
        ]

    @cached_property
    def _max_slab_bytes(self) -> int:
        """The peak memory for reading and preparing the largest slab."""
        boundaries, sizes = self.graph.borders, np.zeros(len(self.spans), np.int64)
        buffer_bytes = READ_BUFFER_BYTES * (len(self.spans) > 1)
        for channel_index, matrix in enumerate(self._channels):
            if matrix is not None:
                has_values = self.graph.weighted and channel_index < 2
                entry_bytes = 8 if matrix.dense else 4 + 8 * has_values
                entry_counts = np.diff(matrix.read_offsets()[boundaries])
                sizes += 8 * np.diff(boundaries) + entry_counts * entry_bytes
                buffer_bytes += matrix.read_buffer_bytes
        return (2 if self._prepare else 1) * int(sizes.max()) + buffer_bytes


@dataclass(frozen=True)
class _SlabTask:
    """Reads a slab through the cache of the executing process, and calls `task` on it."""

    task: TaskFunction
    reduction: Reduction
    #: The job's key in the slab cache, or None if slabs are not cached.
    job_id: str | None
    #: None if the items are slabs that were sent to the workers, not spans.
    channels: Channels | None
    prepare: Callable[[Slab], Slab] | None
    memory_plan: MemoryPlan | None
    is_on_worker: bool

    def __call__(self, item: Span | Slab, *state: Any) -> Any:
        if self.is_on_worker:
            set_heap_reuse(True)
        capacity = self.memory_plan.shrink_cache() if self.memory_plan else 0
        span = item[0], item[1]
        slab = self.job_id and SLAB_CACHE.get_slab(self.job_id, span)
        if not slab:
            slab = self.channels.read_slab(*span) if self.channels else Slab(*item)
            slab = self.prepare(slab) if self.prepare else slab
            if self.job_id:
                SLAB_CACHE.admit_slab(self.job_id, span, slab, _count_owned_bytes(slab), capacity)
        return self.task(slab, *state)


def evict_slabs(job_id: str) -> None:
    """Evict a job's slabs from the cache of this process."""
    if SLAB_CACHE.evict_job(job_id) > NEGLIGIBLE_BYTES:
        release_freed_memory()


def _clean_up_worker(job_id: str) -> None:
    SLAB_CACHE.evict_job(job_id)
    set_heap_reuse(False)
    release_freed_memory()


def _count_owned_bytes(slab: Any) -> int:
    """Return the size of a slab's arrays, excluding views into the graph's larger arrays."""
    arrays = {id(array): array for array in _list_arrays(slab)}.values()
    return sum(a.nbytes for a in arrays if getattr(a.base, "nbytes", 0) <= 2 * a.nbytes)


def _list_arrays(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        return [array for field in value for array in _list_arrays(field)]
    return [value] if isinstance(value, np.ndarray) else []
