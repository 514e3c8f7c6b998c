"""A flat partition of a network with many small dense groups, from its coarsening.

Sweeps over vertices are passes. Only the graphs of clusters are held in memory.
"""

import numpy as np

from dgc.blockmodel.block_merges import merge_blocks
from dgc.blockmodel.problem import Partition, Problem
from dgc.blockmodel.sparse.contraction import make_parents
from dgc.blockmodel.sparse.length import NestedObjective
from dgc.blockmodel.sparse.nested_blocks import NestedBlocks
from dgc.blockmodel.vertex_moves import run_sweeps
from dgc.execution.progress import report_progress
from dgc.search.multilevel.coarse_levels import (
    cluster_within_blocks,
    get_degrees,
    iter_cluster_levels,
)
from dgc.search.multilevel.level_updates import LevelUpdater

#: Volumes in square roots of the graph's volume, which is the scale of the blocks of a flat fit.
_GROUP_VOLUME, _CLUSTER_VOLUME = 3, 12
#: The maximum entry count of a cluster graph that is loaded into memory.
_MAX_ENTRIES = 1 << 22
#: Rounds stop after one that reduces the cost by less than this fraction.
_TOLERANCE = 0.006


def fit_clusters(problem: Problem, max_k: int, rng: np.random.Generator) -> Partition:
    """Return a partition of at most `max_k` blocks under a count model."""
    degrees, updater = get_degrees(problem), LevelUpdater(rng, "merging clusters")
    objective, volume = NestedObjective(problem), _GROUP_VOLUME * max(degrees.sum(), 1) ** 0.5
    levels = iter_cluster_levels(
        problem, volume, _CLUSTER_VOLUME / _GROUP_VOLUME, updater.draw_seed()
    )
    clusters, entry_count = next(levels)
    clusters, entry_count = next(levels, (clusters, entry_count))
    while entry_count > _MAX_ENTRIES and (level := next(levels, None)):
        clusters, entry_count = level
    graph = objective.read_graph(clusters, entry_count)
    blocks = objective.make_blocks(
        graph, make_parents([clusters, clusters, objective.root_labels])[1:]
    )[0]
    partition = problem.evaluate_labels(_merge_clusters(blocks, max_k, updater)[clusters])
    del graph, blocks, levels
    # A sweep takes time per vertex rather than per edge, and high degrees need slower cooling.
    schedule = [*np.linspace(1, 0, round(degrees.mean() ** 0.5), endpoint=False), 0.0]
    best_partition, round_index = partition, 0
    while True:
        report_progress(f"round {round_index + 1}: {partition.k:,} blocks")
        partition = run_sweeps(problem, partition, schedule, rng).partition
        partition = merge_blocks(problem, partition, problem.coarsest_partition.k, partition.k)
        gain, round_index = best_partition.cost - partition.cost, round_index + 1
        best_partition = partition if gain > 0 else best_partition
        if gain <= _TOLERANCE * abs(best_partition.cost):
            return best_partition
        if round_index % 2:
            partition = _split_by_degree(problem, partition, degrees, max_k)
        elif problem.graph.n_entries <= _MAX_ENTRIES:
            partition = _move_groups(problem, partition, volume, updater)


def _move_groups(
    problem: Problem, partition: Partition, volume: float, updater: LevelUpdater
) -> Partition:
    objective, labels = NestedObjective(problem), partition.labels
    groups = cluster_within_blocks(problem, labels, volume, updater.draw_seed())
    graph = objective.read_graph(groups, block_count=partition.k)
    blocks = objective.make_blocks(
        graph, make_parents([groups, labels, objective.root_labels])[1:]
    )[0]
    updater.anneal_nodes(blocks, blocks.select_items(0), 1, 1)
    return problem.evaluate_labels(blocks.labels[groups])


def _merge_clusters(blocks: NestedBlocks, max_k: int, updater: LevelUpdater) -> np.ndarray:
    """Merge and move whole clusters, and return their labels, of at most `max_k` blocks."""
    while True:
        k = blocks.block_counts[0]
        updater.merge_blocks(blocks, 0)
        if blocks.block_counts[0] > 0.9 * k:
            break
    updater.anneal_nodes(blocks, blocks.select_items(0), 1, 1)
    updater.merge_to_count(blocks, max_k)
    return blocks.get_parents()[0]


def _split_by_degree(
    problem: Problem, partition: Partition, degrees: np.ndarray, max_k: int
) -> Partition:
    """Separate the hubs of each block from its other vertices, and merge the parts again."""
    if 2 * partition.k > max_k:
        return partition
    labels = partition.labels
    is_hub = degrees > (np.bincount(labels, degrees) / partition.statistics.sizes)[labels]
    parts = problem.evaluate_labels(2 * labels + is_hub)
    return merge_blocks(problem, parts, problem.coarsest_partition.k, parts.k)
