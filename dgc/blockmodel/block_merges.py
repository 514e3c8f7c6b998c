"""Agglomerative merging of blocks with similar connection profiles."""

from typing import NamedTuple

import numpy as np

from dgc.blockmodel.kernels.merges import (
    MergeLimits,
    aggregate_sums,
    find_nearest_blocks,
    run_greedy_merges,
)
from dgc.blockmodel.kernels.state import LEAST_SQUARES, BlockStatistics, ModelSpec, allocate_move
from dgc.blockmodel.problem import Partition, Problem
from dgc.graph.labels import LABEL_DTYPE

#: Merge candidates per block. `FAST_CANDIDATE_COUNT` suffices to find duplicate blocks.
CANDIDATE_COUNT, FAST_CANDIDATE_COUNT = 6, 3
#: A block that keeps this fraction of its vertices counts as unchanged.
_UNCHANGED_FRACTION = 0.9
#: Profiles are scaled to this norm and rounded to integers. Their inner products then stay below
#: 2**24, so they are exact in float32, in whichever order the CPU's BLAS routine adds them.
_PROFILE_NORM = 3800


class MergeOptions(NamedTuple):
    min_k: int
    max_k: int
    #: bool (k,): the blocks that search for a merge target, or None for all blocks
    query_mask: np.ndarray | None = None
    candidate_count: int = CANDIDATE_COUNT
    #: The cumulative cost in nats allowed for consecutive uphill merges.
    max_uphill_cost: float = 100.0


def merge_blocks(
    problem: Problem,
    partition: Partition,
    min_k: int,
    max_k: int,
    query_mask: np.ndarray | None = None,
    candidate_count: int = CANDIDATE_COUNT,
) -> Partition:
    """Merge down to `max_k`, then toward `min_k` while the cost decreases."""
    query_mask = query_mask if max_k >= partition.k else None
    options = MergeOptions(min_k, max_k, query_mask, candidate_count)
    while partition.k > min_k and (query_mask is None or query_mask.any()):
        spec = problem.objective.make_spec(statistics := partition.statistics)
        if (targets := choose_merges(problem, partition, spec, statistics, options)) is None:
            break
        partition = apply_merges(problem, partition, targets)
        # One round can exhaust its candidates, for example among many identical blocks.
        if partition.k <= max_k:
            break
    return partition


def merge_until_stable(problem: Problem, partition: Partition, min_k: int) -> Partition:
    """Merge toward `min_k` blocks, repeating for the blocks that a round has changed."""
    # Label the initial blocks instead of the vertices, so that vertices are relabeled only once.
    labels, query_mask = partition.labels, None
    partition = partition._replace(labels=np.arange(partition.k, dtype=LABEL_DTYPE))
    while True:
        k = partition.k
        merged_partition = merge_blocks(
            problem, partition, min_k, k, query_mask, FAST_CANDIDATE_COUNT
        )
        if merged_partition.k == k:
            return partition._replace(labels=partition.labels[labels])
        max_sizes = np.zeros(merged_partition.k)
        np.maximum.at(
            max_sizes, merged_partition.labels, partition.statistics.sizes[partition.labels]
        )
        partition, query_mask = (
            merged_partition,
            max_sizes < _UNCHANGED_FRACTION * merged_partition.statistics.sizes,
        )


def choose_merges(
    problem: Problem,
    partition: Partition,
    spec: ModelSpec,
    statistics: BlockStatistics,
    options: MergeOptions,
) -> np.ndarray | None:
    """Return each block's new index, or None if no merge is selected.

    Deltas come from `spec` and `statistics`, which may be reweighted versions of the partition's.
    """
    min_k, max_k, query_mask, candidate_count, max_uphill_cost = options
    k, side_fraction = partition.k, float(partition.is_second_side.mean())
    k_values, variance = range(k, min_k - 1, -1), 1 / spec.precision
    costs = [problem.objective.compute_model_cost(i, side_fraction, variance) for i in k_values]
    limits = MergeLimits(-np.diff(costs) * spec.has_label_cost, k - max_k, max_uphill_cost)
    merges, candidates = np.zeros((k, 2), np.int64), np.full((k, min(candidate_count, k - 1)), -1)
    queries = np.arange(k) if query_mask is None else np.flatnonzero(query_mask)
    find_nearest_blocks(_compute_distances(problem, partition, spec, queries), queries, candidates)
    statistics, move = BlockStatistics(*map(np.ndarray.copy, statistics)), allocate_move(statistics)
    merge_count = run_greedy_merges(
        spec, statistics, move, candidates, limits, merges, np.zeros((4, k))
    )
    roots = np.arange(k)
    for source, target in merges[:merge_count][::-1].tolist():
        roots[source] = roots[target]
    return np.unique(roots, return_inverse=True)[1] if merge_count else None


def mark_changed_blocks(old_partition: Partition, new_partition: Partition) -> np.ndarray:
    """Return a mask of the blocks of `new_partition` that match no block of `old_partition`."""
    cells = old_partition.labels.astype(np.int32) * new_partition.k + new_partition.labels
    overlaps = np.bincount(cells, minlength=old_partition.k * new_partition.k).reshape(
        old_partition.k, new_partition.k
    )
    max_sizes = np.maximum(
        old_partition.statistics.sizes[overlaps.argmax(axis=0)], new_partition.statistics.sizes
    )
    return overlaps.max(axis=0) < _UNCHANGED_FRACTION * max_sizes


def apply_merges(problem: Problem, partition: Partition, targets: np.ndarray) -> Partition:
    statistics = aggregate_statistics(partition.statistics, targets)
    is_second_side = np.bincount(targets, partition.is_second_side) > 0
    cost = problem.objective.compute_cost(statistics, is_second_side)
    labels = targets.astype(LABEL_DTYPE)[partition.labels]
    return Partition(labels, statistics, is_second_side, cost)


def aggregate_statistics(statistics: BlockStatistics, targets: np.ndarray) -> BlockStatistics:
    """Sum the statistics of the blocks that share a target, with no pass over the edges."""
    order = np.argsort(targets, kind="stable")
    starts = np.searchsorted(targets[order], np.arange(targets.max() + 1))
    sums = np.zeros((len(statistics.sums), len(starts), len(starts)))
    aggregate_sums(statistics.sums, targets.astype(np.int64), sums)
    fields = (np.add.reduceat(x.take(order, -1), starts, -1, x.dtype) for x in statistics[1:])
    return BlockStatistics(sums, *fields)


def _compute_distances(
    problem: Problem, partition: Partition, spec: ModelSpec, queries: np.ndarray
) -> np.ndarray:
    """Return a proxy for the merge costs, shape (queries, k), up to a constant per query block."""
    _, statistics, is_second_side, _ = partition
    rates = statistics.sums[0] / np.maximum(problem.objective.compute_exposure(statistics), 1)
    # The square root is the variance-stabilizing transform for counts.
    features = [rates if spec.model == LEAST_SQUARES else np.sqrt(rates)]
    if spec.weight_index:
        means = statistics.sums[spec.weight_index] / (statistics.sums[0] + 1)
        features.append(features[0] * means * np.sqrt(spec.precision) / 2)
    columns = [
        (feature.T if direction else feature) * np.sqrt(statistics.block_weights[-1 - direction])
        for feature in features
        for direction in range(spec.direction_count)
    ]
    profiles = np.hstack(columns) if len(columns) > 1 else columns[0]
    profiles -= profiles.mean(axis=0)
    quantization_steps = np.sqrt(np.einsum("ij,ij->i", profiles, profiles)) / _PROFILE_NORM + 1e-30
    profiles *= 1 / quantization_steps[:, None]
    profiles = np.rint(profiles, dtype=np.float32)
    quantization_steps = (quantization_steps / quantization_steps.max()).astype(np.float32)
    # BLAS multiplies a matrix by its own transpose in half the time.
    distances = (profiles if len(queries) == partition.k else profiles[queries]) @ profiles.T
    distances *= quantization_steps
    distances *= quantization_steps[queries, None]
    np.subtract(
        np.einsum("ij,ij->i", profiles, profiles) * quantization_steps**2 / 2,
        distances,
        out=distances,
    )
    if problem.objective.is_two_mode:
        distances[is_second_side[queries, None] != is_second_side] = np.inf
    return distances
