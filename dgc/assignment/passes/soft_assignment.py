"""The pass that computes each vertex's posterior probability of every block."""

import numpy as np

from dgc.assignment.kernels.exact_scores import compute_exact_scores
from dgc.blockmodel.kernels.log_combinatorics import get_log_table
from dgc.blockmodel.kernels.state import ModelSlab, ModelSpec, allocate_move
from dgc.blockmodel.passes.scores import iter_slab_scores
from dgc.blockmodel.problem import Partition, Problem
from dgc.execution.reductions import CHAIN, CONCATENATE, reduce_with
from dgc.execution.tree_reduction import get_usable_client
from dgc.graph.csr_rows import NO_DATA
from dgc.storage.chunked_array import StoredArray

#: With a store as the target, each slab of a pass returns at most two chunks of rows.
SLABS_PER_PASS = 32
#: The number of blocks, besides the current one, for which a vertex's score is exact.
_EXACT_CANDIDATE_COUNT = 7


def compute_memberships(
    problem: Problem, partition: Partition, target: StoredArray | np.ndarray
) -> np.ndarray:
    """Fill the (n, k) `target`, and return the probability of each vertex's current block."""
    spec = problem.objective.make_spec(partition.statistics)._replace(log_table=NO_DATA)
    slab_count = len(problem.runner.spans)
    # Tasks in this process write to an array directly, which avoids a second copy of it.
    is_shared = isinstance(target, StoredArray) or slab_count == 1 or not get_usable_client()
    state, confidence, pending_rows = (spec, partition, target if is_shared else None), [], []
    for first_slab in range(0, slab_count, SLABS_PER_PASS):
        slabs = range(first_slab, min(first_slab + SLABS_PER_PASS, slab_count))
        values, unwritten_batches = problem.runner.run_pass(
            _fill_slab_rows, *state, slab_indices=slabs
        )
        confidence.append(values)
        for start, rows in unwritten_batches:
            stop = start + len(rows)
            if isinstance(target, np.ndarray):
                target[start:stop] = rows
                continue
            # Only the driver writes a chunk that spans several slabs.
            pending_rows.append(rows)
            if stop % target.chunk_length == 0 or stop == target.shape[0]:
                rows, pending_rows = np.vstack(pending_rows), []
                target.write(stop - len(rows), rows)
    return np.concatenate(confidence)


@reduce_with(CONCATENATE, CHAIN)
def _fill_slab_rows(
    slab: ModelSlab, spec: ModelSpec, partition: Partition, target: StoredArray | np.ndarray | None
) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """Write the slab's whole chunks. Return its confidence, and (start, rows) of other rows."""
    labels, is_second_side = partition.labels[slab.start : slab.stop], partition.is_second_side
    confidence, unwritten_batches = np.empty(len(labels), np.float32), []
    pending_rows = np.empty((0, partition.k), np.float32)
    for batch, scores in iter_slab_scores(slab, spec, partition.labels, partition.statistics):
        if is_second_side.any():
            scores[is_second_side[labels[batch], None] != is_second_side] = -np.inf
        _refine_scores(slab, spec, partition, batch, scores)
        scores -= scores.max(axis=1, keepdims=True)
        rows, stop = np.exp(scores), slab.start + batch.stop
        rows /= rows.sum(axis=1, keepdims=True)
        confidence[batch] = rows[np.arange(len(rows)), labels[batch]]
        if isinstance(target, np.ndarray):
            target[stop - len(rows) : stop] = rows
        elif target is None:
            unwritten_batches.append((stop - len(rows), rows))
        elif len(pending_rows := np.vstack([pending_rows, rows])) > stop % target.chunk_length:
            # Only an incomplete last chunk stays in memory, so a slab's rows need not fit.
            start, aligned_stop = (
                stop - len(pending_rows),
                len(pending_rows) - stop % target.chunk_length,
            )
            if aligned_start := -start % target.chunk_length:
                unwritten_batches.append((start, pending_rows[:aligned_start].copy()))
            target.write(start + aligned_start, pending_rows[aligned_start:aligned_stop])
            pending_rows = pending_rows[aligned_stop:].copy()
    return confidence, unwritten_batches + [(slab.stop - len(pending_rows), pending_rows)] * (
        len(pending_rows) > 0
    )


def _refine_scores(
    slab: ModelSlab, spec: ModelSpec, partition: Partition, batch: slice, scores: np.ndarray
) -> None:
    """Replace the top `scores` in place with exact ones; shift the others with their minimum."""
    labels, statistics, rows = partition.labels, partition.statistics, np.arange(len(scores))
    current_blocks = labels[slab.start :][batch].astype(np.int64)
    scores[rows, current_blocks] = -np.inf
    candidate_count = min(_EXACT_CANDIDATE_COUNT, scores.shape[1])
    top_blocks = np.argpartition(-scores, candidate_count - 1, axis=1)[:, :candidate_count]
    approximate_scores = scores[rows[:, None], top_blocks]
    candidates = np.column_stack(
        [current_blocks, np.where(approximate_scores > -np.inf, top_blocks, -1)]
    )
    spec, move = spec._replace(log_table=get_log_table()), allocate_move(statistics)
    exact_scores = compute_exact_scores(
        spec, slab, batch.start, labels, statistics, move, candidates
    )
    exact_scores -= exact_scores.max(axis=1, keepdims=True)
    min_scores = approximate_scores.min(axis=1, keepdims=True)
    scores -= np.where(min_scores > -np.inf, min_scores, 0)
    scores += exact_scores[:, 1:].min(axis=1, keepdims=True)
    scores[rows[:, None], top_blocks] = exact_scores[:, 1:]
    scores[rows, current_blocks] = exact_scores[:, 0]
