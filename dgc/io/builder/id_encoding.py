"""Replace string ids, or integer ids of a wide range, by their ranks.

Ids are hash-partitioned into groups that are deduplicated independently. Only the unique ids are
in memory at the same time, for sorting.
"""

import numpy as np

from dgc.execution.job import Job
from dgc.execution.memory_budget import MIB
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.io.builder import id_columns
from dgc.io.builder.edge_runs import Run
from dgc.io.builder.id_columns import concatenate_ids, factorize_ids, read_ids, take_ids, write_ids
from dgc.io.builder.spills import SpillStore

SORTED_IDS = "ids/sorted"
#: Hash table bytes per id. The value for integers is Arrow's worst case, just after a resize.
INTEGER_TABLE_BYTES, STRING_TABLE_BYTES = 128, 32


def encode_ids(runs: list[Run], job: Job, spills: SpillStore, run_length: int) -> int:
    """Spill the sorted ids and each run's `encoded/` endpoints, and return the unique id count."""
    as_strings = any(run.string_count for run in runs)
    id_size, entry_size = (28, STRING_TABLE_BYTES) if as_strings else (8, INTEGER_TABLE_BYTES)
    total_bytes = task_bytes = 0
    for run in runs:
        id_count = run.string_count or run.endpoint_count
        id_bytes = 3 * (run.string_bytes or id_count * id_size)
        total_bytes += id_bytes + id_count * entry_size
        table_bytes = id_count * (40 if run.string_count else INTEGER_TABLE_BYTES)
        task_bytes = max(task_bytes, id_bytes + table_bytes + 8 * run.endpoint_count + MIB)
    group_count = min(1 << 12, -(-total_bytes // (INTEGER_TABLE_BYTES * run_length)))
    job.reserve_memory("Numbering the ids", 0, task_bytes, len(runs))
    offsets = np.array(job.run_tasks(_partition_run, runs, spills, as_strings, group_count))
    job.reserve_memory("Numbering the ids", 0, 1.2 * total_bytes / group_count, group_count)
    groups = [(g, offsets[:, g : g + 2].tolist()) for g in range(group_count)]
    run_names = [run.name for run in runs]
    sizes = np.array(job.run_tasks(_deduplicate_group, groups, run_names, spills, as_strings))
    unique_count, unique_bytes = sizes.sum(axis=0).tolist()
    job.budget.reserve_memory(f"Sorting {unique_count:,} ids", 2 * unique_bytes + 20 * unique_count)
    spills.run_step_once("sort", _rank_ids, spills, as_strings, sizes[:, 0])
    # The ids of run r are elements stops[r, g] - lengths[r, g] to stops[r, g] of group g.
    stops = np.cumsum(lengths := np.diff(offsets), axis=0)
    job.reserve_memory("Numbering the ids", 0, task_bytes, len(runs))
    job.run_tasks(_encode_run, list(zip(runs, stops - lengths, stops, strict=True)), spills)
    spills.delete("local", "groups")
    return unique_count


@reduce_with(COLLECT)
def _partition_run(run: Run, spills: SpillStore, as_strings: bool, group_count: int) -> np.ndarray:
    """Spill the run's unique ids ordered by group, and return the offset of each group."""

    def write_partitions() -> np.ndarray:
        endpoints = spills.read(f"runs/{run.name}/endpoints")
        if run.string_count:
            ids = read_ids(spills, f"runs/{run.name}/strings", as_strings)
        else:
            ids, endpoints = factorize_ids(id_columns.to_arrow(endpoints, as_strings=False))
            ids = id_columns.to_arrow(ids, as_strings)
        sizes = np.array([len(ids)])
        if group_count > 1:
            # The high bits select the group, because a group's hash table uses the low bits.
            high_bits = id_columns.hash_ids(ids) >> 16
            groups = (high_bits * np.uint32(group_count) >> 16).astype(np.uint16)
            order = np.argsort(groups, kind="stable")
            ids, endpoints = take_ids(ids, order), _invert_permutation(order)[endpoints]
            sizes = np.bincount(groups, minlength=group_count)
        write_ids(spills, f"split/{run.name}", ids)
        spills.write(f"local/{run.name}", endpoints)
        return np.cumulative_sum(sizes, include_initial=True)

    return spills.run_step_once(f"partition-{run.name}", write_partitions)


@reduce_with(COLLECT)
def _deduplicate_group(
    item: tuple[int, list[list[int]]], run_names: list[str], spills: SpillStore, as_strings: bool
) -> np.ndarray:
    """Spill a group's unique ids and their codes, and return their count and size in bytes."""
    group, spans = item

    def write_unique_ids() -> tuple[int, int]:
        slices = zip(run_names, spans, strict=True)
        ids = concatenate_ids([read_ids(spills, f"split/{r}", as_strings, *s) for r, s in slices])
        ids, codes = factorize_ids(ids)
        write_ids(spills, f"groups/{group}.ids", ids)
        spills.write(f"groups/{group}.codes", codes)
        return len(ids), ids.nbytes

    return spills.run_step_once(f"deduplicate-{group}", write_unique_ids)


def _rank_ids(spills: SpillStore, as_strings: bool, counts: np.ndarray) -> list[int]:
    spills.delete("split")
    groups = range(len(counts))
    ids = concatenate_ids([read_ids(spills, f"groups/{g}.ids", as_strings) for g in groups])
    order = id_columns.argsort_ids(ids)
    write_ids(spills, SORTED_IDS, take_ids(ids, order))
    for g, ranks in enumerate(np.split(_invert_permutation(order), np.cumsum(counts)[:-1])):
        spills.write(f"groups/{g}.ranks", ranks[spills.read(f"groups/{g}.codes")])
    return []


@reduce_with(COLLECT)
def _encode_run(item: tuple[Run, np.ndarray, np.ndarray], spills: SpillStore) -> None:
    run, starts, stops = item

    def write_ranks() -> list[int]:
        spans = enumerate(zip(starts.tolist(), stops.tolist(), strict=True))
        ranks = spills.read_slices([(f"groups/{g}.ranks", *span) for g, span in spans], np.int32)
        spills.write(f"encoded/{run.name}/endpoints", ranks[spills.read(f"local/{run.name}")])
        return []

    spills.run_step_once(f"encode-{run.name}", write_ranks)


def _invert_permutation(order: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order), dtype=np.int32)
    return inverse
