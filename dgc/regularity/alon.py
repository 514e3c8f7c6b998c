"""The algorithm of Alon, Duke, Lefmann, Rödl and Yuster, with the thesis's weighted refinement.

Its thresholds of order epsilon⁴ are far below the sampling noise at any practical class size, so
each is raised to a tail bound under the null model.
"""

from functools import partial

import numpy as np

from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.graph import Slab
from dgc.regularity.kernels.segmented_vectors import Segments
from dgc.regularity.null_model import SIGNIFICANCE
from dgc.regularity.pair_statistics import CenteredPairs, Criterion, compute_pair_statistics
from dgc.regularity.partitioner_types import PartitionJob, PartitionResult
from dgc.regularity.passes.class_pairs import PairMatrices, map_pairs

#: The number of vertices per pair whose neighborhoods are compared with all others.
PIVOT_COUNT = 8
#: Codes for the first of Alon's three conditions that a pair meets.
LOW_DENSITY, DEVIANT_DEGREES, COMMON_NEIGHBORS, NO_CONDITION = range(4)


def find_alon_partition(job: PartitionJob) -> PartitionResult:
    constraints = job.constraints
    size = constraints.halve_size(constraints.n) or constraints.find_smallest_size()
    labels = constraints.split_groups([constraints.sides], job.sample_sort_keys(), size)
    while True:
        irregularity = _estimate_irregularity(job, labels)
        # A class of a two-mode graph has no internal edges, so the total degree is used.
        groups = labels if constraints.n_left is None else np.zeros_like(labels)
        degrees = job.runner.run_pass(_compute_internal_degrees, groups)
        size = constraints.halve_size(size)
        # The conditions miss weak structure, so a partition that passes them gets the full check.
        if irregularity <= job.epsilon or not size:
            report = job.check_labels(labels)
            irregularity = report.irregularity
            if report.regular or not size:
                job.record_step(labels, irregularity)
                return PartitionResult(report, report.regular)
        job.record_step(labels, irregularity)
        labels = constraints.split_groups([labels], -degrees, size)


def _estimate_irregularity(job: PartitionJob, labels: np.ndarray) -> float:
    """Return the fraction of pairs that the conditions classify as irregular."""
    classes, criterion, pairs = compute_pair_statistics(job.runner, labels, job.epsilon)
    if job.constraints.n_left is not None:
        class_sides = job.constraints.sides[classes.members[classes.starts[:-2]]]
        pairs = pairs[class_sides[pairs["r"]] != class_sides[pairs["s"]]]
    evaluate = partial(evaluate_conditions, criterion=criterion, seed=job.seed)
    batches = map_pairs(job.runner, classes, pairs, evaluate)
    irregular_count = sum(
        np.isin(codes, (DEVIANT_DEGREES, COMMON_NEIGHBORS)).sum() for _, codes in batches
    )
    return irregular_count / max(len(pairs), 1)


def evaluate_conditions(
    matrices: PairMatrices, pairs: np.ndarray, criterion: Criterion, seed: int
) -> np.ndarray:
    """Return the code of the first condition of the thesis's Lemma 2 that each pair meets."""
    centered, columns, epsilon = CenteredPairs(matrices, pairs), matrices.columns, criterion.epsilon
    row_count, column_count, unit = pairs["row_count"], pairs["column_count"], criterion.unit
    max_deviation = np.maximum(pairs["max"] - pairs["density"], pairs["density"] - pairs["min"])
    is_sparse = (pairs["min"] >= 0) & (pairs["density"] < epsilon**3 * unit)

    degrees, _ = centered.compute_degrees(True, criterion.weighted)
    noise_bound = _compute_bernstein_bound(
        row_count * pairs["variance"], max_deviation, column_count
    )
    threshold = columns.repeat_values(np.maximum(epsilon**4 * row_count * unit, noise_bound))
    is_deviant = columns.sum_values(np.abs(degrees) > threshold) > epsilon**4 * column_count / 8

    has_overlap = np.zeros(len(pairs), bool)
    for index in range(PIVOT_COUNT):
        active = ~(is_sparse | is_deviant | has_overlap)
        if not active.any():
            break
        pivot = _select_pivots(columns, index + PIVOT_COUNT * (seed % 2**20))
        neighbors = centered.multiply_vector(pivot, active)
        deviation = centered.multiply_vector(neighbors, active, True)
        variance = matrices.rows.sum_values(neighbors**2) * pairs["variance"]
        noise_bound = _compute_bernstein_bound(
            variance, max_deviation**2, column_count * PIVOT_COUNT
        )
        threshold = columns.repeat_values(
            np.maximum(2 * epsilon**4 * row_count * unit**2, noise_bound)
        )
        counts = columns.sum_values((deviation > threshold) & (pivot == 0))
        has_overlap |= active & (counts >= epsilon**4 * column_count / 4)
    codes = [LOW_DENSITY, DEVIANT_DEGREES, COMMON_NEIGHBORS]
    return np.select([is_sparse, is_deviant, has_overlap], codes, NO_CONDITION)


def _compute_bernstein_bound(variance: np.ndarray, limit: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return a high-probability bound on the largest of `n` sums of terms bounded by `limit`."""
    neg_log_p = SIGNIFICANCE / 2 + np.log(n)
    return limit * neg_log_p / 3 + np.sqrt((limit * neg_log_p / 3) ** 2 + 2 * variance * neg_log_p)


def _select_pivots(columns: Segments, index: int) -> np.ndarray:
    """Return the indicator of one column per pair: element `index` of a golden-ratio sequence."""
    counts, pivot = np.diff(columns.starts) - 1, np.zeros(len(columns.counts))
    pivot[columns.starts[:-1] + (index * 0.6180339887 % 1 * counts).astype(np.int64)] = counts > 0
    return pivot


@reduce_with(CONCATENATE)
def _compute_internal_degrees(slab: Slab, labels: np.ndarray) -> np.ndarray:
    """Return each vertex's weighted degree within its class: (3.23) of the thesis, unscaled."""
    rows, row_labels = slab.out_rows, labels[slab.start : slab.stop]
    if rows.dense:
        return rows.to_dense(slab.n).sum(axis=1, where=row_labels[:, None] == labels)
    row_indices = np.arange(rows.row_count, dtype=np.int32).repeat(np.diff(rows.indptr))
    is_internal = row_labels[row_indices] == labels[rows.indices]
    weights = rows.data[is_internal] if len(rows.data) else None
    return np.bincount(row_indices[is_internal], weights, rows.row_count).astype(float)
