"""Assign rows to ids in sorted order, and split the rows into buckets of similar edge counts."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.execution.job import Job
from dgc.execution.reductions import CHAIN, SUM, reduce_with
from dgc.graph.edge_source import EdgeSource
from dgc.graph.validation import MAX_VERTICES
from dgc.io.builder.edge_runs import Run
from dgc.io.builder.id_columns import read_ids, take_ids, to_numpy
from dgc.io.builder.id_encoding import SORTED_IDS, encode_ids
from dgc.io.builder.spills import SpillStore

#: If the range of integer ids is at most this value, they always index a lookup table directly.
DIRECT_INDEX_RANGE = 1 << 18
#: The expected number of sampled records per bucket, for choosing the bucket boundaries.
SAMPLES_PER_BUCKET = 256
#: The minimum record count for inferring two sides. Fewer records may be disjoint by chance.
MIN_BIPARTITE_RECORDS = 100


class RowMapper(NamedTuple):
    """Maps the endpoints of a run, which are spilled under `directory`, to rows."""

    directory: str
    min_id: int
    #: The row of each `id - min_id`, for sources and for targets. None means the identity.
    tables: tuple[np.ndarray, ...] | None = None

    def read_endpoints(self, run: Run, spills: SpillStore) -> tuple[np.ndarray, np.ndarray]:
        """Return the sources and targets of `run`, minus `min_id`."""
        endpoints = spills.read(f"{self.directory}/{run.name}/endpoints")
        endpoints = endpoints - np.int64(self.min_id) if self.min_id else endpoints
        return endpoints[: run.source_count], endpoints[run.source_count :]

    def read_rows(self, run: Run, spills: SpillStore) -> tuple[np.ndarray, np.ndarray]:
        source, target = self.read_endpoints(run, spills)
        if self.tables is None:
            return np.require(source, np.int32, "W"), np.require(target, np.int32, "W")
        return self.tables[0].take(source), self.tables[1].take(target)


class Numbering(NamedTuple):
    n: int
    n_left: int | None
    mapper: RowMapper
    #: The first row of each bucket, followed by n.
    boundaries: np.ndarray
    has_string_ids: bool


def number_vertices(
    source: EdgeSource, runs: list[Run], job: Job, spills: SpillStore, run_length: int
) -> Numbering:
    """Number the vertices, and choose buckets of about as many keys as one run produces."""
    has_string_ids = any(run.string_count for run in runs)
    mapper = RowMapper("runs", min((run.min_id for run in runs), default=0))
    id_range = max((run.max_id for run in runs), default=-1) - mapper.min_id + 1
    max_range = min(4 * sum(run.endpoint_count for run in runs), job.budget.limit // 32)
    if has_string_ids or id_range > max(DIRECT_INDEX_RANGE, max_range):
        mapper, id_range = RowMapper("encoded", 0), encode_ids(runs, job, spills, run_length)
    record_count = sum(run.record_count for run in runs)
    bucket_count = -(-record_count // run_length)
    infers_sides = source.bipartite_if_disjoint and record_count >= MIN_BIPARTITE_RECORDS
    shape = 2 if source.bipartite or source.overlap_error or infers_sides else 1, id_range
    spills.run_step_once(
        "scan", _write_id_statistics, runs, job, spills, mapper, shape, bucket_count
    )
    is_present: Any = spills.read("ids/seen").reshape(shape)
    if source.overlap_error is not None and (is_present[0] & is_present[1]).any():
        raise InputError(source.overlap_error)
    bipartite = source.bipartite or (infers_sides and _has_two_sides(*is_present))
    is_present = is_present if bipartite else is_present.any(axis=0, keepdims=True)
    if (n := int(np.count_nonzero(is_present))) > MAX_VERTICES:
        raise InputError(f"The graph has {n:,} vertices, but the limit is {MAX_VERTICES:,}.")
    sample = spills.read("ids/sample").reshape(-1, 2).T
    if bipartite or n < id_range:
        # With one side, both tables are the same object, which is pickled once.
        tables = list(np.cumsum(is_present, dtype=np.int32).reshape(is_present.shape) - 1)
        mapper = mapper._replace(tables=(tables[0], tables[-1]))
        sample = np.r_[tables[0][sample[0]], tables[-1][sample[1]]]
    rows = np.sort(sample, axis=None)
    quantiles = rows[np.arange(1, bucket_count) * len(rows) // max(bucket_count, 1)]
    boundaries = np.r_[0, np.unique(quantiles[quantiles > 0]), n].astype(np.int64)
    spills.write("ids/used", is_present.reshape(-1))
    n_left = int(np.count_nonzero(is_present[0])) if bipartite else None
    return Numbering(n, n_left, mapper, boundaries, has_string_ids)


def make_id_reader(numbering: Numbering, spills: SpillStore) -> Callable[[], np.ndarray] | None:
    """Return a function that returns the ids without `spills`, or None if they are 0 to n - 1."""
    if (mapper := numbering.mapper) == RowMapper("runs", 0):
        return None
    sides = np.split(spills.read("ids/used"), 1 + (numbering.n_left is not None))
    indices = np.concatenate([np.flatnonzero(side) for side in sides])
    if mapper.directory == "runs":
        return partial(np.add, indices, mapper.min_id)
    ids = read_ids(spills, SORTED_IDS, numbering.has_string_ids)
    return partial(to_numpy, ids if mapper.tables is None else take_ids(ids, indices))


def _has_two_sides(is_source: np.ndarray, is_target: np.ndarray) -> bool:
    """Return whether no id is in both masks, and MIN_BIPARTITE_RECORDS pairs can exist."""
    pair_count = int(np.count_nonzero(is_source)) * int(np.count_nonzero(is_target))
    return pair_count >= MIN_BIPARTITE_RECORDS and not (is_source & is_target).any()


def _write_id_statistics(
    runs: list[Run],
    job: Job,
    spills: SpillStore,
    mapper: RowMapper,
    shape: tuple[int, int],
    bucket_count: int,
) -> list[int]:
    record_count = sum(run.record_count for run in runs)
    sampling_rate = (bucket_count > 1) * SAMPLES_PER_BUCKET * bucket_count / max(record_count, 1)
    task_count = min(len(runs), job.slot_count) if bucket_count > 1 else 1
    mask_bytes = shape[0] * shape[1]
    task_bytes = mask_bytes + 24 * max((run.endpoint_count for run in runs), default=0)
    job.reserve_memory(f"Numbering {shape[1]:,} ids", 12 * mask_bytes, task_bytes, task_count)
    groups = [runs[i::task_count] for i in range(task_count)]
    is_present, samples = job.run_tasks(_scan_runs, groups, spills, mapper, shape, sampling_rate)
    spills.write("ids/seen", is_present.reshape(-1))
    spills.write("ids/sample", np.concatenate([np.empty((0, 2), np.int64), *samples]).reshape(-1))
    return []


@reduce_with(SUM, CHAIN)
def _scan_runs(
    runs: list[Run], spills: SpillStore, mapper: RowMapper, shape: tuple[int, int], rate: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a (side, id) mask of the ids that occur, and records sampled at the given `rate`."""
    is_present, samples, all_present = np.zeros(shape, bool), [], False
    for run in runs:
        source, target = mapper.read_endpoints(run, spills)
        if not all_present:
            is_present[0][source] = is_present[-1][target] = True
            all_present = shape[1] <= 8 * run.source_count and bool(is_present.all())
        if rate and run.record_count:
            rng = np.random.default_rng([run.task_index, run.run_index])
            indices = rng.integers(run.record_count, size=rng.poisson(rate * run.record_count) + 1)
            samples.append(np.stack([source[indices], target[indices]], axis=1))
    return is_present, samples
