"""The first stage of a build: read every part once, and spill its edges in runs of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from dgc.execution.job import Job
from dgc.execution.memory_budget import MIB
from dgc.execution.reductions import CHAIN, reduce_with
from dgc.execution.tree_reduction import raise_if_cancelled
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.io.builder.id_columns import concatenate_ids, factorize_ids, to_arrow, write_ids
from dgc.io.builder.spills import SpillStore

type Parts = Sequence[Callable[[], Iterator[EdgeBatch]]]

#: The memory allowed for reading one part.
READER_BYTES = 64 * MIB
#: A run of string ids ends early once it exceeds this many bytes times the run length.
MAX_BYTES_PER_RECORD = 24
#: Batches are split at this length, which bounds the amount by which a run exceeds its limits.
MAX_BATCH_RECORDS = 1 << 17


class Run(NamedTuple):
    """The metadata of a spilled run. Its `endpoints` array holds its sources, then its targets."""

    #: The index of the reading task. It is negative for declared vertices, which are not edges.
    task_index: int
    run_index: int
    source_count: int
    target_count: int
    #: The range of the ids, if they are integers.
    min_id: int
    max_id: int
    #: The count and size of the unique ids, if they are strings. `endpoints` then indexes them.
    string_count: int
    string_bytes: int
    #: Whether any weight differs from 1, and whether any differs from both 0 and 1.
    has_weight_array: int
    weighted: int
    zero_count: int
    #: The sums of the `EdgeBatch` fields of the same names.
    skipped_count: int
    default_weight_count: int

    @property
    def name(self) -> str:
        return f"{self.task_index}-{self.run_index}"

    @property
    def record_count(self) -> int:
        return self.source_count if self.task_index >= 0 else 0

    @property
    def endpoint_count(self) -> int:
        return self.source_count + self.target_count


def read_runs(
    source: EdgeSource, job: Job, spills: SpillStore, run_length: int, repeatable: bool
) -> list[Run]:
    """Spill the edges and declared vertices of `source` in runs of at most `run_length` records."""
    parts = source.parts
    task_count = max(1, min(len(parts), -(-source.expected_records // run_length)))
    slices = [
        slice(i * len(parts) // task_count, (i + 1) * len(parts) // task_count)
        for i in range(task_count)
    ]
    task_bytes = min(READER_BYTES + 128 * run_length, 4 * MIB + 256 * source.expected_records)
    job.reserve_memory("Reading the edges", 0, task_bytes, task_count)
    # Repeatable parts may share a large model, so they are broadcast once instead of per task.
    items = list(enumerate(slices if repeatable else [parts[span] for span in slices]))
    runs = job.run_tasks(_read_parts, items, parts if repeatable else (), spills, run_length)
    for side, ids in enumerate(source.vertices):
        batch = EdgeBatch(ids[:0], ids) if side else EdgeBatch(ids, ids[:0])
        runs += _write_runs(-1 - side, [batch], spills, run_length)
    return runs


@reduce_with(CHAIN)
def _read_parts(
    item: tuple[int, Parts | slice], all_parts: Parts, spills: SpillStore, run_length: int
) -> list[Run]:
    task_index, selection = item
    parts = all_parts[selection] if isinstance(selection, slice) else selection
    return _write_runs(task_index, (b for part in parts for b in part()), spills, run_length)


def _write_runs(
    task_index: int, batches: Iterable[EdgeBatch], spills: SpillStore, run_length: int
) -> list[Run]:
    groups = enumerate(_group_batches(batches, run_length))
    table = spills.run_step_once(
        f"read-{task_index}", lambda: [_write_run(task_index, *group, spills) for group in groups]
    )
    return [Run(*row) for row in table.reshape(-1, len(Run._fields)).tolist()]


def _group_batches(batches: Iterable[EdgeBatch], run_length: int) -> Iterator[list[EdgeBatch]]:
    """Yield the batches of each run, in a list that is cleared when the next run is requested."""
    pending_batches: list[EdgeBatch] = []
    record_count = byte_count = 0
    step, max_bytes = min(run_length, MAX_BATCH_RECORDS), MAX_BYTES_PER_RECORD * run_length
    for batch in chain.from_iterable(_split_batch(batch, step) for batch in batches):
        raise_if_cancelled()
        length = max(len(batch.source), len(batch.target))
        if pending_batches and (record_count + length > run_length or byte_count > max_bytes):
            yield pending_batches
            pending_batches.clear()
            record_count = byte_count = 0
        pending_batches.append(batch)
        record_count += length
        byte_count += batch.source.nbytes + batch.target.nbytes
    if pending_batches:
        yield pending_batches


def _split_batch(batch: EdgeBatch, step: int) -> Iterator[EdgeBatch]:
    """Yield slices of `batch`. The first has its row counts, even if every row was skipped."""
    for start in range(0, max(len(batch.source), len(batch.target), batch.skipped_count > 0), step):
        span = slice(start, start + step)
        weight = None if batch.weight is None else batch.weight[span]
        row_counts = () if start else (batch.skipped_count, batch.default_weight_count)
        yield EdgeBatch(batch.source[span], batch.target[span], weight, *row_counts)


def _write_run(
    task_index: int, run_index: int, batches: list[EdgeBatch], spills: SpillStore
) -> Run:
    directory = f"runs/{task_index}-{run_index}"
    columns = [batch.source for batch in batches] + [batch.target for batch in batches]
    columns = [column for column in columns if len(column)] or [np.empty(0, np.int64)]
    if all(isinstance(column, np.ndarray) for column in columns):
        min_id = min((int(column.min()) for column in columns if len(column)), default=0)
        max_id = max((int(column.max()) for column in columns if len(column)), default=0)
        dtype = np.int32 if min_id >= -(2**31) and max_id < 2**31 else np.int64
        endpoints = np.concatenate(columns, dtype=dtype, casting="unsafe")
        id_fields = min_id, max_id, 0, 0
    else:
        strings, endpoints = factorize_ids(concatenate_ids([to_arrow(c, True) for c in columns]))
        write_ids(spills, f"{directory}/strings", strings)
        id_fields = 0, 0, len(strings), strings.nbytes
    spills.write(f"{directory}/endpoints", endpoints)
    source_count = sum(len(batch.source) for batch in batches)
    one_count, zero_count = source_count, 0
    if any(batch.weight is not None for batch in batches):
        weights = [np.ones(len(b.source)) if b.weight is None else b.weight for b in batches]
        weight = np.concatenate(weights, dtype=float)
        one_count, zero_count = (int(np.count_nonzero(weight == value)) for value in (1, 0))
        if one_count < source_count:
            spills.write(f"{directory}/weight", weight)
    weight_fields = one_count < source_count, one_count + zero_count < source_count, zero_count
    row_counts = sum(b.skipped_count for b in batches), sum(b.default_weight_count for b in batches)
    fields = *id_fields, *weight_fields, *row_counts
    return Run(task_index, run_index, source_count, len(endpoints) - source_count, *fields)
