"""The pass that computes the moments and extrema of the entries in each class pair."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.graph import Slab
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.regularity.kernels.class_pairs import COUNT, MAXIMUM, MINIMUM, ClassIndex, add_moments


def compute_pair_moments(runner: PassRunner, classes: ClassIndex) -> tuple[np.ndarray, np.ndarray]:
    """Return (k, k, 8) moments and (k, k) cell counts. Class k - 1 is the exceptional set.

    A cell is an ordered pair of distinct vertices. The extrema count absent entries as zeros.
    """
    k, weighted = len(classes.starts) - 1, runner.graph.weighted
    reserve_moment_memory(runner, k)
    cell_counts = count_possible_pairs(classes.labels, k, None, False)
    if weighted:
        moments = runner.run_pass(_compute_slab_moments, classes.labels, k)
    else:
        moments = runner.run_pass(_count_slab_entries, classes.labels, k).repeat(MAXIMUM + 1, 2)
        moments[..., MINIMUM:] = moments[..., MINIMUM:] > 0
    has_zeros = (moments[..., COUNT] < cell_counts) | (cell_counts == 0)
    moments[has_zeros, MINIMUM] = np.minimum(moments[has_zeros, MINIMUM], 0)
    moments[has_zeros, MAXIMUM] = np.maximum(moments[has_zeros, MAXIMUM], 0)
    return moments, cell_counts


def reserve_moment_memory(runner: PassRunner, k: int) -> None:
    """Reserve the memory of `compute_pair_moments` for k classes, including the exceptional one."""
    task_bytes = (8 + 184 * runner.graph.weighted) * k * k
    runner.reserve_memory(f"Checking all pairs of {k - 1:,} classes", 400 * k * k, task_bytes)


def _combine_moments(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    moments = first + second
    moments[..., MINIMUM] = np.minimum(first[..., MINIMUM], second[..., MINIMUM])
    moments[..., MAXIMUM] = np.maximum(first[..., MAXIMUM], second[..., MAXIMUM])
    return moments


@reduce_with(SUM._replace(combine=_combine_moments))
def _compute_slab_moments(slab: Slab, labels: np.ndarray, k: int) -> np.ndarray:
    moments = np.zeros((k, k, MAXIMUM + 1))
    moments[..., MINIMUM], moments[..., MAXIMUM] = np.inf, -np.inf
    add_moments(slab.out_rows, slab.start, labels, moments)
    return moments


@reduce_with(SUM)
def _count_slab_entries(slab: Slab, labels: np.ndarray, k: int) -> np.ndarray:
    counts = np.zeros((k, k, 1))
    add_moments(slab.out_rows, slab.start, labels, counts)
    return counts
