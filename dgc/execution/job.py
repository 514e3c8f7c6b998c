"""Jobs: the choice of scheduler, and the concurrency that the memory budget allows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from dgc.execution.dask_client import WORKER_MEMORY_FRACTION, WorkerResources, get_worker_resources
from dgc.execution.memory_budget import (
    DEFAULT_MEMORY_FRACTION,
    HEADROOM_BYTES,
    NEGLIGIBLE_BYTES,
    MemoryBudget,
)
from dgc.execution.process_memory import (
    estimate_compilation_bytes,
    get_available_memory,
    get_baseline_rss,
    release_freed_memory,
)
from dgc.execution.slab_cache import SLAB_CACHE
from dgc.execution.tree_reduction import get_thread_count, get_usable_client, run_tree
from dgc.graph.graph import Graph
from dgc.storage.byte_sizes import format_size

#: Above this fraction of the budget, the heap is trimmed before and after every pass.
TRIM_THRESHOLD_FRACTION = 0.6


class MemoryPlan(NamedTuple):
    """The division of the memory limit of a process that runs tasks. Sizes are in bytes."""

    limit: int
    #: The predicted resident size between tasks, excluding cached slabs.
    baseline_bytes: int
    thread_count: int
    task_bytes: int
    #: Additional memory that the slab cache must leave free.
    slack_bytes: int

    def shrink_cache(self) -> int:
        """Evict the slabs that exceed the cache's capacity, and return that capacity in bytes."""
        if SLAB_CACHE.nbytes > self._get_cache_capacity():
            release_freed_memory()
            SLAB_CACHE.shrink_to(self._get_cache_capacity())
            release_freed_memory()
        return self._get_cache_capacity()

    def _get_cache_capacity(self) -> int:
        predicted_bytes = self.baseline_bytes + self.thread_count * self.task_bytes
        used_bytes = max(predicted_bytes, get_baseline_rss())
        return max(0, self.limit - HEADROOM_BYTES - self.slack_bytes - used_bytes)


class _WorkerBudget(MemoryBudget):
    """A worker's budget. Its errors name the worker's memory limit, of which it is a fraction."""

    def _describe_limit(self) -> tuple[str, str]:
        limit = format_size(self.limit / WORKER_MEMORY_FRACTION)
        return f"the limit is {limit}", "Give the workers a higher memory limit"

    def _format_limit(self, byte_count: float) -> str:
        return super()._format_limit((byte_count + HEADROOM_BYTES) / WORKER_MEMORY_FRACTION)


class Job:
    """Runs tasks under one memory budget: on the current client, if any, unless `local` is set.

    `reserved_bytes` of the budget stay reserved for the caller.
    """

    def __init__(self, *, local: bool = False, reserved_bytes: int = 0) -> None:
        self.budget = MemoryBudget()
        self.client = None if local else get_usable_client()
        self.memory_plan: MemoryPlan | None = None
        if self.budget.user_limit and get_baseline_rss() > self.budget.user_limit // 8:
            release_freed_memory()  # Memory that earlier jobs freed must not count as committed.
        self._committed_bytes = self.budget.get_committed_bytes() + reserved_bytes

    @cached_property
    def workers(self) -> WorkerResources:
        return get_worker_resources(self.client)

    @property
    def slot_count(self) -> int:
        """The maximum number of concurrent tasks."""
        if self.client:
            return self.workers.worker_count * self.workers.thread_count
        return get_thread_count()

    def reserve_memory(
        self,
        description: str,
        resident_bytes: float,
        task_bytes: float,
        task_count: int,
        slack_bytes: int = 0,
    ) -> None:
        """Set `memory_plan` for `task_count` tasks, or raise `BudgetError` if no task fits.

        `resident_bytes` is the memory that the job keeps between tasks, even if not allocated yet.
        """
        is_remote, user_limit = self.client is not None and task_count > 1, self.budget.user_limit
        driver_bytes = resident_bytes + (0 if is_remote else task_bytes)
        if user_limit is None and task_count == 1 and driver_bytes < NEGLIGIBLE_BYTES:
            self.memory_plan = None
            return
        limit = self.budget.limit
        if self._committed_bytes + driver_bytes + HEADROOM_BYTES > limit:
            raise self.budget.make_error(description, self._committed_bytes, driver_bytes)
        baseline_bytes = self._committed_bytes + resident_bytes
        max_threads = min(task_count, get_thread_count()) if task_count > 1 else 1
        if is_remote:
            # A worker stores the state twice: in the message, and in its aligned copy.
            committed_bytes = self.workers.baseline_rss + estimate_compilation_bytes()
            baseline_bytes = committed_bytes + 2 * resident_bytes
            max_threads = self.workers.thread_count
            limit = min(user_limit or self.workers.memory_limit, self.workers.memory_limit)
            if baseline_bytes + task_bytes + HEADROOM_BYTES > limit:
                budget = self.budget if limit == user_limit else _WorkerBudget(limit)
                step_bytes = 2 * resident_bytes + task_bytes
                raise budget.make_error(description, committed_bytes, step_bytes, " on each worker")
        elif (
            user_limit or task_count > 1
        ) and get_baseline_rss() > baseline_bytes + HEADROOM_BYTES // 2:
            release_freed_memory()
            baseline_bytes = max(baseline_bytes, get_baseline_rss())
        thread_limit = int((limit - HEADROOM_BYTES - baseline_bytes) // max(task_bytes, 1))
        thread_count = max(1, min(max_threads, thread_limit))
        if user_limit is None and not is_remote:
            # The slab cache is optional, so it must not force other programs to swap.
            free_bytes = int(DEFAULT_MEMORY_FRACTION * get_available_memory())
            limit = min(limit, get_baseline_rss() + SLAB_CACHE.nbytes + free_bytes)
        total_slack_bytes = slack_bytes + limit // 32
        self.memory_plan = MemoryPlan(
            limit, int(baseline_bytes), thread_count, int(task_bytes), total_slack_bytes
        )
        if not is_remote:
            self.memory_plan.shrink_cache()

    def run_tasks(
        self, task: Callable[..., Any], items: Sequence[Any], *state: Any, **tree_options: Any
    ) -> Any:
        """Return the reduction of `task(item, *state)` over `items`, within `memory_plan`."""
        thread_count = self.memory_plan.thread_count if self.memory_plan else None
        self._trim_heap()
        result = run_tree(task, items, state, self.client, thread_count, **tree_options)
        self._trim_heap()
        return result

    def _trim_heap(self) -> None:
        # Each thread has its own malloc arena, so it cannot reuse memory that another has freed.
        threshold = TRIM_THRESHOLD_FRACTION * self.budget.limit
        if self.memory_plan and get_baseline_rss() + SLAB_CACHE.nbytes > threshold:
            release_freed_memory()


def make_graph_job(graph: Graph) -> Job:
    """Return a job that reads part of `graph`. It is local if `graph` is in memory."""
    return Job(local=graph.channels.resident)
