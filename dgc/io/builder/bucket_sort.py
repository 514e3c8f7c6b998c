"""Partition the edges into buckets of rows, then sort each bucket and merge its duplicates."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.execution.job import Job
from dgc.execution.memory_budget import MIB
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.matrix import Matrix
from dgc.io.builder.edge_runs import Run
from dgc.io.builder.id_numbering import Numbering, RowMapper
from dgc.io.builder.kernels import edge_sort
from dgc.io.builder.kernels.edge_sort import BACKWARD, LOOP, SYMMETRIZED, BucketLayout, merge_keys
from dgc.io.builder.spills import SpillSlice, SpillStore

#: The bucket lookup table has at most 2**LOOKUP_BITS entries.
LOOKUP_BITS = 13


class MergeCounts(NamedTuple):
    """Counts from the merge. A pair of distinct vertices counts twice, once in each row."""

    pair_count: int
    loop_count: int
    #: Off-diagonal pairs with both directions, and those among them whose two weights differ.
    reciprocated_count: int
    unequal_weight_count: int
    #: Vertices with a neighbor in A or A.T, and in A + A.T, where weights may cancel.
    connected_vertex_count: int
    symmetrized_connected_vertex_count: int
    forward_entry_count: int
    symmetrized_entry_count: int
    #: Entries of A, and of A + A.T, whose merged weight is neither 0 nor 1.
    forward_weighted_count: int
    symmetrized_weighted_count: int

    @property
    def unreciprocated_count(self) -> int:
        return self.pair_count - self.loop_count - self.reciprocated_count


def merge_edges(
    runs: list[Run], numbering: Numbering, weighted: bool, job: Job, spills: SpillStore
) -> MergeCounts:
    """Spill the sorted and merged pairs of each bucket, for `MergedMatrix` to read.

    If `weighted`, duplicates are summed. Weights are sorted with the keys only if some are not 1.
    """
    has_weights = any(run.weighted for run in runs)
    n, _, mapper, boundaries, _ = numbering
    runs = [run for run in runs if run.record_count]
    max_record_count = max((run.record_count for run in runs), default=0)
    row_shift, shift = n.bit_length() + 1, max(0, n.bit_length() - LOOKUP_BITS)
    offsets = np.zeros((0, len(boundaries)), np.int64)
    if runs:
        report_progress("partitioning the edges")
        table_bytes = sum(table.nbytes for table in mapper.tables or ())
        resident_bytes = 2 * table_bytes + 8 * len(runs) * len(boundaries)
        task_bytes = (64 + 24 * has_weights) * max_record_count
        job.reserve_memory("Partitioning the edges", resident_bytes, task_bytes, len(runs))
        lookup = np.searchsorted(boundaries, np.arange(0, n, 1 << shift), "right") - 1
        layout = BucketLayout(boundaries, lookup, shift, row_shift)
        offsets = np.array(job.run_tasks(_scatter_run, runs, spills, mapper, layout, has_weights))
    spills.delete("runs", "encoded")
    report_progress("sorting the edges")
    key_counts, batch_size = np.diff(offsets).sum(axis=0), 2 * max_record_count
    bucket_bytes = key_counts * (72 if weighted else 14)
    if not weighted:
        # After deduplication, a bucket holds at most one hub row plus an average bucket's keys.
        deduplicated_bytes = 26 * np.minimum(key_counts, 2 * n + 4 * batch_size)
        bucket_bytes = np.where(key_counts > 3 * batch_size, deduplicated_bytes, bucket_bytes)
    bucket_bytes += 24 * np.diff(boundaries) + MIB
    description = f"Sorting the {key_counts.max():,} records of the largest bucket"
    job.reserve_memory(description, 3 * offsets.nbytes, bucket_bytes.max(), len(key_counts))
    spans = enumerate(pairwise(boundaries.tolist()))
    buckets = [(b, span, offsets[:, b : b + 2].copy()) for b, span in spans]
    names = [run.name for run in runs]
    arguments = names, spills, row_shift, weighted, has_weights, batch_size
    counts = job.run_tasks(_merge_bucket, buckets, *arguments)
    spills.delete("keys")
    return MergeCounts(*counts.tolist())


class MergedMatrix(Matrix):
    """One view of the merged buckets: FORWARD, BACKWARD or SYMMETRIZED."""

    def __init__(self, spills: SpillStore, numbering: Numbering, view: int, weighted: bool) -> None:
        self._spills, self._view, self._weighted = spills, view, weighted
        self.n, self._boundaries = numbering.n, numbering.boundaries

    def read_offsets(self) -> np.ndarray:
        offsets = np.zeros(self.n + 1, np.int64)
        for bucket, (start, stop) in enumerate(pairwise(self._boundaries)):
            offsets[start + 1 : stop + 1] = self._read_counts(bucket)[:, self._view.bit_length()]
        return np.cumsum(offsets, out=offsets)

    def read_rows(self, start: int, stop: int) -> CsrRows:
        indptr, spans = np.zeros(stop - start + 1, np.int64), []
        first_bucket = np.searchsorted(self._boundaries, start, "right") - 1
        for bucket in range(first_bucket, np.searchsorted(self._boundaries, stop)):
            first_row, counts = self._boundaries[bucket], self._read_counts(bucket)
            local_start, local_stop = max(start - first_row, 0), min(stop - first_row, len(counts))
            lengths = counts[local_start:local_stop, self._view.bit_length()]
            indptr[1 + first_row + local_start - start :][: len(lengths)] = lengths
            offset = int(counts[:local_start, 0].sum())
            spans.append((bucket, offset, offset + int(counts[local_start:local_stop, 0].sum())))
        np.cumsum(indptr, out=indptr)

        def read_field(field: str, dtype: type) -> np.ndarray:
            slices = [(f"merged/{bucket}.{field}", i, j) for bucket, i, j in spans]
            return self._spills.read_slices(slices, dtype)

        indices, data = read_field("columns", np.int32), NO_DATA
        if self._weighted:
            data = read_field("backward" if self._view == BACKWARD else "forward", np.float64)
        if self._weighted and self._view == SYMMETRIZED:
            off_diagonal = read_field("views", np.uint8) & LOOP == 0
            np.add(data, read_field("backward", np.float64), out=data, where=off_diagonal)
        if len(indices) > indptr[-1]:
            in_view = read_field("views", np.uint8) & self._view != 0
            indices, data = indices[in_view], data[in_view] if self._weighted else data
        return CsrRows(indptr, indices, data)

    def _read_counts(self, bucket: int) -> np.ndarray:
        return self._spills.read(f"merged/{bucket}.counts").reshape(-1, 4)


@reduce_with(COLLECT)
def _scatter_run(
    run: Run, spills: SpillStore, mapper: RowMapper, layout: BucketLayout, weighted: bool
) -> np.ndarray:
    """Spill the keys of `run` grouped by bucket, and return the offset of each bucket."""

    def write_keys() -> np.ndarray:
        source, target = mapper.read_rows(run, spills)
        weight = np.ones(run.record_count) if weighted else NO_DATA
        weight = spills.read(f"runs/{run.name}/weight") if run.has_weight_array else weight
        keys = np.empty(2 * run.record_count, np.int64)
        weights, offsets = np.empty(len(keys) * weighted), np.zeros_like(layout.boundaries)
        edge_sort.scatter_keys(source, target, weight, layout, (keys, weights, offsets))
        spills.write(f"keys/{run.name}", keys[: offsets[-1]])
        if weighted:
            spills.write(f"keys/{run.name}.weights", weights[: offsets[-1]])
        return offsets

    offsets = spills.run_step_once(f"scatter-{run.name}", write_keys)
    spills.delete(*{f"runs/{run.name}", f"{mapper.directory}/{run.name}"})
    return offsets


@reduce_with(SUM)
def _merge_bucket(
    item: tuple[int, tuple[int, int], np.ndarray],
    run_names: list[str],
    spills: SpillStore,
    row_shift: int,
    weighted: bool,
    has_weights: bool,
    batch_size: int,
) -> np.ndarray:
    """Spill the merged pairs of one bucket, and return its `MergeCounts` as an array."""
    bucket, (start, stop), spans = item
    slices = [(f"keys/{r}", i, j) for r, (i, j) in zip(run_names, spans.tolist(), strict=True)]

    def write_pairs() -> tuple[int, ...]:
        if has_weights:
            key_bits = (stop - start).bit_length() + row_shift
            keys, weights = _sort_weighted_keys(slices, spills, key_bits)
        elif weighted:
            keys = spills.read_slices(slices, np.int64)
            keys.sort()
            weights = np.ones(len(keys))
        else:
            keys, weights = _sort_keys(slices, spills, batch_size), NO_DATA
        counts = np.zeros((stop - start, 4), np.int32)
        columns, views = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint8)
        pairs = edge_sort.MergedPairs(columns, views, *(np.empty(len(weights)) for _ in range(2)))
        pair_count, *totals = merge_keys(keys, weights, start, row_shift, counts, pairs)
        weighted_counts = 0, 0
        if weighted:
            forward, backward = pairs.forward[:pair_count], pairs.backward[:pair_count]
            _check_finite(forward, backward)
            # The sums reuse the buffer of `weights`, which has been merged.
            sums = np.multiply(backward, views[:pair_count] & LOOP == 0, out=weights[:pair_count])
            sums += forward
            weighted_counts = _count_weighted_entries(forward), _count_weighted_entries(sums)
        for field, values in list(pairs._asdict().items())[: 4 if weighted else 2]:
            # A view would keep the whole buffer alive, but `spills` would count only its length.
            values = (
                values[:pair_count]
                if pair_count > 0.95 * len(values)
                else values[:pair_count].copy()
            )
            spills.write(f"merged/{bucket}.{field}", values)
        spills.write(f"merged/{bucket}.counts", counts.reshape(-1))
        return (
            pair_count,
            *totals,
            int(counts[:, 1].sum()),
            int(counts[:, 3].sum()),
            *weighted_counts,
        )

    return spills.run_step_once(f"merge-{bucket}", write_pairs)


def _sort_keys(slices: list[SpillSlice], spills: SpillStore, batch_size: int) -> np.ndarray:
    """Return the sorted keys. An oversized bucket is deduplicated batch by batch."""
    stops = np.cumsum([stop - start for _, start, stop in slices], dtype=np.int64)
    if not slices or stops[-1] <= 3 * batch_size:
        keys = spills.read_slices(slices, np.int64)
        keys.sort()
        return keys
    keys = np.empty(0, np.int64)
    for i, j in pairwise([0, *np.flatnonzero(np.diff(stops // batch_size)) + 1, len(slices)]):
        keys = np.concatenate([keys, spills.read_slices(slices[i:j], np.int64)])
        keys.sort()
        keys = keys[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]]
    return keys


def _sort_weighted_keys(
    slices: list[SpillSlice], spills: SpillStore, key_bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sort by key and then by weight, so that rounded sums do not depend on the input order."""
    keys = spills.read_slices(slices, np.int64)
    weights = spills.read_slices([(f"{name}.weights", i, j) for name, i, j in slices], np.float64)
    index_bits = len(keys).bit_length()
    if key_bits + index_bits < 64:  # Sorting values is several times as fast as argsort.
        edge_sort.tag_keys(keys, index_bits)
        keys.sort()
        unsorted_weights, weights = weights, np.empty(len(keys))
        edge_sort.untag_keys(keys, index_bits, unsorted_weights, weights)
        del unsorted_weights
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    # Addition is commutative, so only keys with three or more terms need ordered weights.
    starts = np.flatnonzero(keys[2:] == keys[:-2])
    is_duplicate = np.zeros(len(keys), bool)
    is_duplicate[starts] = is_duplicate[starts + 1] = is_duplicate[starts + 2] = True
    terms = weights[is_duplicate]
    weights[is_duplicate] = terms[np.lexsort((terms, keys[is_duplicate]))]
    return keys, weights


def _count_weighted_entries(weights: np.ndarray) -> int:
    return int(np.count_nonzero((weights != 0) & (weights != 1)))


def _check_finite(forward: np.ndarray, backward: np.ndarray) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        # A finite sum of squares rules out overflow without allocating an array of sums.
        sum_of_squares = forward @ forward + backward @ backward
        if not (np.isfinite(sum_of_squares) or np.isfinite(forward + backward).all()):
            raise InputError("The weights of one edge sum to more than 1e308. Rescale them.")
