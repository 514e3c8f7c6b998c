"""Passes that sum a graph's entries over each pair of blocks."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.graph import Slab
from dgc.graph.labels import LABEL_DTYPE
from dgc.graph_operations.kernels.block_sums import add_block_sums


def compute_block_sums(
    runner: PassRunner, labels: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the entry sums and the observed pair counts, both (k, k), for labels in [0, k).

    Pairs are ordered, so an undirected pair within a block counts twice. The diagonal counts only
    in a graph with self-loops, and in a two-mode graph only pairs across the sides count.
    """
    graph = runner.graph
    runner.reserve_memory(f"{k:,} blocks", resident_bytes=24 * k * k, task_bytes=16 * k * k)
    sums, mask_counts = runner.run_pass(_sum_slab, labels.astype(LABEL_DTYPE, copy=False), k)
    if graph.mask_lists_observed:
        return sums, mask_counts
    return sums, count_possible_pairs(labels, k, graph.n_left, graph.n_loops > 0) - mask_counts


def count_block_entries(runner: PassRunner, labels: np.ndarray, k: int) -> np.ndarray:
    """Return the number of nonzero entries in each pair of blocks, with shape (k, k)."""
    return runner.run_pass(_count_slab_entries, labels.astype(LABEL_DTYPE, copy=False), k)


def count_possible_pairs(labels: np.ndarray, k: int, n_left: int | None, loops: bool) -> np.ndarray:
    """Return the number of ordered vertex pairs that can be edges, for each pair of blocks."""
    if n_left is None:
        sizes = np.bincount(labels, minlength=k).astype(float)
        return np.outer(sizes, sizes) - np.diag(sizes * (not loops))
    first_sizes, second_sizes = (
        np.bincount(side_labels, minlength=k) for side_labels in np.split(labels, [n_left])
    )
    return np.outer(first_sizes, second_sizes).astype(float) + np.outer(second_sizes, first_sizes)


@reduce_with(SUM)
def _count_slab_entries(slab: Slab, labels: np.ndarray, k: int) -> np.ndarray:
    counts, rows = np.zeros((k, k)), slab.out_rows
    if rows.dense:
        rows = rows._replace(data=(rows.data != 0).astype(float))
    add_block_sums(rows, slab.start, labels, rows.dense, counts)
    return counts


@reduce_with(SUM, SUM)
def _sum_slab(slab: Slab, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    sums, mask_counts = np.zeros((k, k)), np.zeros((k, k))
    add_block_sums(slab.out_rows, slab.start, labels, True, sums)
    add_block_sums(slab.mask_rows, slab.start, labels, False, mask_counts)
    return sums, mask_counts
