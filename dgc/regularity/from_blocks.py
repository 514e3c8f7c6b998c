"""The default method: split the fitted blocks into equal classes, and halve them until regular."""

import numpy as np

from dgc.blockmodel.block_merges import merge_blocks
from dgc.blockmodel.problem import open_problem
from dgc.compression.full_fit import fit_blocks
from dgc.execution.progress import report_progress
from dgc.regularity.class_merging import choose_density_model, merge_similar_groups
from dgc.regularity.linear_operators import Adjacency, BlockMeans, Difference
from dgc.regularity.partitioner_types import PartitionJob, PartitionResult

_POWER_ITERATIONS = 3
#: The fraction of blocks that each merge round retains while no class size is feasible.
_RETAINED_FRACTION = 0.85


def find_block_partition(job: PartitionJob) -> PartitionResult:
    constraints, blocks = job.constraints, _find_feasible_blocks(job)
    size = constraints.choose_size(blocks)
    # A random order is the most likely to give regular classes if the blocks are homogeneous.
    labels, is_sorted = constraints.split_groups([blocks], job.sample_sort_keys(), size), False
    while True:
        report = job.check_labels(labels)
        job.record_step(labels, report.irregularity)
        if report.regular:
            return PartitionResult(report, True, blocks)
        if not is_sorted and np.bincount(blocks).max() > size:
            levels = [blocks]
        elif size := constraints.halve_size(size):
            levels = [labels, blocks]
        else:
            return PartitionResult(report, False, blocks)
        keys = _compute_residual_direction(job, levels[0])
        labels, is_sorted = constraints.split_groups(levels, keys, size), True


def _find_feasible_blocks(job: PartitionJob) -> np.ndarray:
    """Return the labels of a fitted block model, merged until a class size is feasible."""
    graph, model = job.runner.graph, choose_density_model(job.runner.graph)
    blocks = fit_blocks(graph, None, model, job.seed).labels if job.blocks is None else job.blocks
    blocks = merge_similar_groups(job, blocks)
    if job.constraints.find_largest_size(blocks):
        return blocks
    with open_problem(graph, model, True) as problem:
        partition = problem.evaluate_labels(blocks)
        while not job.constraints.find_largest_size(partition.labels):
            k = max(int(_RETAINED_FRACTION * partition.k), problem.coarsest_partition.k)
            previous_partition, partition = partition, merge_blocks(problem, partition, k, k)
            if partition.k == previous_partition.k:
                break
    return partition.labels


def _compute_residual_direction(job: PartitionJob, labels: np.ndarray) -> np.ndarray:
    """Return sort keys by power iteration on the adjacency matrix minus its class means."""
    report_progress("sorting the classes by their residuals")
    means = BlockMeans.from_labels(job.runner, labels)
    residual, keys = Difference(Adjacency(job.runner), means), job.sample_sort_keys() - 0.5
    for _ in range(_POWER_ITERATIONS):
        keys = residual.multiply_dense_matrix(residual.multiply_dense_matrix(keys, True))
        # Normalize per class, so that strong structure in one class does not dominate the others.
        keys /= np.maximum(np.sqrt(np.bincount(means.labels, keys * keys)), 1e-300)[means.labels]
    # Vertices with the largest keys become exceptional, so give each class a positive skew.
    return np.where(np.bincount(means.labels, keys**3)[means.labels] < 0, -keys, keys)
