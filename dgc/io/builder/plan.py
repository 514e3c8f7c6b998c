"""The resource plan of a build, and its checks of disk space and worker access."""

from typing import NamedTuple

from dgc.execution.dask_client import check_visible_to_workers
from dgc.execution.job import Job
from dgc.execution.memory_budget import MIB, MemoryBudget
from dgc.graph.edge_source import EdgeSource
from dgc.graph.graph import Graph
from dgc.io.builder.edge_runs import Run
from dgc.storage.paths import write_bytes
from dgc.storage.temporary_directory import check_disk_space, compute_fingerprint

#: The minimum number of records per run, unless the memory limit requires fewer.
MIN_RUN_LENGTH = 1 << 20
#: Every bucket reads a slice of every run, so the run length grows with the input, within the
#: memory limit, to keep the run count near this value.
TARGET_RUN_COUNT = 256
#: The peak size of the spills per record, without and with weights.
SPILL_BYTES, WEIGHTED_SPILL_BYTES = 26, 74
#: A build of more records spills to disk even if it fits in memory, so that it can resume.
MIN_RESUMABLE_RECORDS = 1 << 26
#: The memory reserved for tasks before the rest is assigned to spills.
RESERVED_TASK_BYTES = 192 * MIB
#: Data below this size stays in memory under any memory limit.
MIN_MEMORY_BYTES = 4 * MIB
_DISK_SPACE_MESSAGES = "Sorting the edges", "Set --scratch to a directory on a larger disk."


class BuildPlan(NamedTuple):
    """The execution parameters of a build. They do not affect the resulting graph."""

    #: The maximum number of records in a run.
    run_length: int
    #: The bytes of spills to keep in memory. If 0, all go to disk and a cluster can run the tasks.
    memory_bytes: int
    repeatable: bool
    #: A hash of the input and this plan, or None if the build cannot resume.
    fingerprint: str | None


def plan_build(source: EdgeSource, job: Job, repeatable: bool, resumable: bool) -> BuildPlan:
    record_count, memory_limit = source.expected_records, job.budget.limit
    # Depends only on the input and the limit, so that a repeated command produces the same runs.
    run_length = min(
        max(MIN_RUN_LENGTH, record_count // TARGET_RUN_COUNT), max(1 << 16, memory_limit // 1024)
    )
    uses_cluster = job.client is not None and record_count > run_length
    prefers_disk = uses_cluster or (resumable and record_count > MIN_RESUMABLE_RECORDS)
    available_bytes = job.budget.get_available_bytes() - RESERVED_TASK_BYTES
    memory_bytes = max(available_bytes // 2, MIN_MEMORY_BYTES)
    if record_count * SPILL_BYTES <= memory_bytes and not (repeatable and prefers_disk):
        return BuildPlan(run_length, memory_bytes, repeatable, None)
    fingerprint = (
        compute_fingerprint(source, run_length, memory_limit) if repeatable and resumable else None
    )
    return BuildPlan(run_length, 0, repeatable, fingerprint)


def check_locations(source: EdgeSource, directory: str, job: Job) -> None:
    """Check that `directory` has space for spills, and that workers can read it and the input."""
    # `expected_records` is an overestimate. `check_spill_space` later uses the exact count.
    check_disk_space(directory, source.expected_records * SPILL_BYTES / 2, *_DISK_SPACE_MESSAGES)
    if job.client and job.workers:
        location = "a disk that all workers share, or at a URL."
        check_visible_to_workers(job.client, source.files, f"Put the input on {location}")
        write_bytes(probe_url := f"{directory}/probe")
        check_visible_to_workers(job.client, [probe_url], f"Put --scratch on {location}")


def check_spill_space(runs: list[Run], weighted: bool, directory: str) -> None:
    record_bytes = WEIGHTED_SPILL_BYTES if weighted else SPILL_BYTES
    edge_bytes = record_bytes * sum(run.record_count for run in runs)
    id_bytes = sum(2 * run.string_bytes + 8 * run.string_count for run in runs)
    check_disk_space(directory, edge_bytes + id_bytes, *_DISK_SPACE_MESSAGES)


def fits_in_memory(graph: Graph, budget: MemoryBudget) -> bool:
    """Return whether the graph's rows would take less than a quarter of the available memory."""
    byte_count = graph.n_entries * (4 + 8 * graph.weighted) + 8 * graph.n_vertices
    return (
        byte_count < MIN_MEMORY_BYTES
        or 4 * byte_count * (1 + graph.directed) < budget.get_available_bytes()
    )
