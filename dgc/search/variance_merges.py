"""Undo the splits that are artifacts of heteroscedastic noise.

The search assumes one variance for all weights, so it overfits where the variance is higher.
Merges are therefore reevaluated with an inverse-variance weight for each block pair.
"""

import numpy as np

from dgc.blockmodel.block_merges import (
    MergeOptions,
    aggregate_statistics,
    apply_merges,
    choose_merges,
)
from dgc.blockmodel.kernels.state import LEAST_SQUARES, ModelSpec
from dgc.blockmodel.passes.block_statistics import sum_block_squares
from dgc.blockmodel.problem import Partition, Problem

_MAX_ROUNDS = 5
#: Pseudocounts, in entries, of the priors on a pair's variance and on a block's variance factor.
_PAIR_PSEUDOCOUNT, _BLOCK_PSEUDOCOUNT = 2, 8
#: Precision weights lie between this value and its inverse; beyond that, rounding error dominates.
_MAX_PRECISION = 1e3
#: A pair's mean is significant if it divides the variance by `_MIN_VARIANCE_RATIO`, and saves
#: `_MIN_SAVING` nats after a Bonferroni correction.
_MIN_VARIANCE_RATIO, _MIN_SAVING = 4, 5


def merge_heteroscedastic_blocks(problem: Problem, fine: Partition) -> Partition:
    """Merge the blocks whose differences are within their local noise variance.

    Small blocks underestimate the variance, so it is measured around the means of the coarsest
    partition first, and then around those of each round's result.
    """
    objective, spec, coarse = problem.objective, problem.objective.spec, problem.coarsest_partition
    if fine.k == coarse.k or not (spec.weight_index or spec.model == LEAST_SQUARES):
        return fine
    problem.reserve_memory(fine.k * 3 // 2)  # For the precision weights and their temporaries.
    statistics = fine.statistics
    counts = statistics.sums[0] if spec.weight_index else objective.compute_exposure(statistics)
    sums = statistics.sums[spec.weight_index]
    squares = problem.runner.run_pass(sum_block_squares, fine.labels, fine.k)
    multiplicity = 1 + (spec.direction_count == 1) * np.eye(fine.k)
    degrees_of_freedom = np.maximum(counts / multiplicity - 1, 0)
    fine_variances = np.maximum(squares - sums * sums / np.maximum(counts, 1), 0) / multiplicity
    fine_variances /= np.maximum(degrees_of_freedom, 1)
    variance_floor, targets = objective.variance_floor, fine.is_second_side.astype(np.int64)
    if not spec.weight_index and fine_variances.max() <= variance_floor:
        return fine
    for _ in range(_MAX_ROUNDS):
        spec, previous_k = objective.make_spec(coarse.statistics), coarse.k
        variances, errors = _estimate_variances(counts, sums, squares, targets, 1 / spec.precision)
        ratios = (errors + variance_floor) / (fine_variances + variance_floor)
        # High-variance weights have extreme ranks, so a few of their scores may agree by chance.
        max_ratio = 2 if spec.weight_index else np.inf
        savings = degrees_of_freedom / 2 * np.log(np.clip(ratios, 1, max_ratio))
        is_significant = (ratios > _MIN_VARIANCE_RATIO) & (
            savings > _MIN_SAVING + np.log(sums.size)
        )
        variances = (
            np.where(is_significant, np.minimum(fine_variances, variances), variances)
            + variance_floor
        )
        weights = 1 / np.clip(variances * spec.precision, 1 / _MAX_PRECISION, _MAX_PRECISION)
        coarse, targets = _merge_weighted_blocks(problem, fine, spec, counts, weights)
        if coarse.k == previous_k:
            break
    return coarse


def _estimate_variances(
    counts: np.ndarray, sums: np.ndarray, squares: np.ndarray, targets: np.ndarray, prior: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's smoothed variance and mean squared error around its merged pair's mean.

    The smoothed variance is that of the merged pair, times a row factor and a column factor.
    """
    cells = targets[:, None] * len(targets) + targets

    def sum_merged_pairs(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.ravel(), values.ravel())[cells]

    merged_counts = sum_merged_pairs(counts)
    means = sum_merged_pairs(sums) / np.maximum(merged_counts, 1)
    residuals = np.maximum(squares - means * (2 * sums - means * counts), 0)
    variances = sum_merged_pairs(residuals) + _PAIR_PSEUDOCOUNT * prior
    variances /= merged_counts + _PAIR_PSEUDOCOUNT
    errors = residuals / np.maximum(counts, 1)
    residuals /= variances
    # A noiseless merged pair carries no information about a block's variance factor.
    expected = counts * sum_merged_pairs(residuals) / np.maximum(merged_counts, 1)
    column_factors, row_factors = (
        (residuals.sum(axis) + _BLOCK_PSEUDOCOUNT) / (expected.sum(axis) + _BLOCK_PSEUDOCOUNT)
        for axis in (0, 1)
    )
    return variances * np.outer(row_factors, column_factors), errors


def _merge_weighted_blocks(
    problem: Problem, partition: Partition, spec: ModelSpec, counts: np.ndarray, weights: np.ndarray
) -> tuple[Partition, np.ndarray]:
    """Return the best merged partition under the pairs' precision `weights`, and the block map."""
    sums = partition.statistics.sums
    if spec.weight_index:
        spec, sums = spec._replace(precision_index=len(sums)), np.vstack([sums, [weights * counts]])
        sums[spec.weight_index] *= weights
    else:
        # Under least squares, an entry's weight is equivalent to its observed fraction.
        spec = spec._replace(mask_index=1, mask_lists_observed=True)
        sums = np.stack([weights * sums[0], weights * counts])
    statistics = partition.statistics._replace(sums=sums)
    targets, min_k = np.arange(partition.k), problem.coarsest_partition.k
    while partition.k > min_k:
        # The first merges of overfitted blocks increase the cost by up to one nat per vertex.
        options = MergeOptions(min_k, partition.k, max_uphill_cost=float(problem.graph.n_vertices))
        if (step := choose_merges(problem, partition, spec, statistics, options)) is None:
            break
        partition, targets = apply_merges(problem, partition, step), step[targets]
        statistics = aggregate_statistics(statistics, step)
    return partition, targets
