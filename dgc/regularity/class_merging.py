"""Merge classes with similar density profiles into communities."""

import numpy as np

from dgc.blockmodel.block_merges import merge_until_stable
from dgc.blockmodel.kernels.state import ModelSlab, ModelSpec
from dgc.blockmodel.passes.scores import iter_slab_scores
from dgc.blockmodel.problem import Partition, Problem, open_problem
from dgc.execution.progress import report_progress
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.graph import Graph
from dgc.regularity.pair_statistics import compute_pair_statistics, count_cells
from dgc.regularity.partitioner_types import PartitionJob

#: The vertices of a smaller block are treated as outliers, not as a community.
_MIN_COMMUNITY_SIZE = 10


def choose_density_model(graph: Graph) -> str:
    """Return the model that compares densities without degree correction, as regularity does."""
    is_dense = 2 * graph.n_entries > count_cells(graph)
    return "least-squares" if graph.weighted and is_dense else "bernoulli"


def find_communities(
    job: PartitionJob, labels: np.ndarray, blocks: np.ndarray | None
) -> np.ndarray:
    """Return each vertex's community, numbered by decreasing size. No class is split.

    Two classes merge if that reduces the description length. A block too small to yield a class
    counts as a class here. Other exceptional vertices are assigned to their most likely class.
    """
    report_progress("merging classes into communities")
    graph, groups, sides = job.runner.graph, labels.astype(np.int64), job.constraints.sides
    parents = sides if blocks is None else blocks
    lacks_class = np.bincount(parents, labels >= 0)[parents] == 0
    lacks_class &= np.bincount(parents)[parents] >= _MIN_COMMUNITY_SIZE
    lacks_class |= np.bincount(sides, labels >= 0)[sides] == 0
    groups[lacks_class] = labels.max() + 1 + np.unique(parents[lacks_class], return_inverse=True)[1]
    with open_problem(graph, choose_density_model(graph), True) as problem:
        if (groups < 0).any():
            groups = _assign_exceptional_vertices(problem, groups, sides)
        min_block_count = problem.coarsest_partition.k
        partition = merge_until_stable(problem, problem.evaluate_labels(groups), min_block_count)
    return relabel_by_size(merge_similar_groups(job, partition.labels))


def merge_similar_groups(job: PartitionJob, groups: np.ndarray) -> np.ndarray:
    """Merge groups whose density profiles agree within the tolerance, if the noise is low.

    In a kernel graph any two groups differ significantly, so only the tolerance can merge them.
    With noisy weights, two communities may differ by less than the tolerance, so none are merged.
    """
    k = int(groups.max()) + 1
    if not job.runner.graph.weighted or k == 1:
        return groups
    _, criterion, pairs = compute_pair_statistics(job.runner, groups, job.epsilon)
    if np.average(pairs["variance"], weights=pairs["cell_count"]) > (criterion.tolerance / 2) ** 2:
        return groups
    from scipy.cluster.hierarchy import fcluster, linkage

    densities, sides = np.zeros((k, k)), np.zeros(k)
    densities[pairs["s"], pairs["r"]] = densities[pairs["r"], pairs["s"]] = pairs["density"]
    sides[groups] = job.constraints.sides
    profiles = np.column_stack([densities, densities.T, 2 * criterion.tolerance * sides])
    tree = linkage(profiles, "complete", "chebyshev")
    return (fcluster(tree, criterion.tolerance, "distance") - 1)[groups]


def relabel_by_size(groups: np.ndarray) -> np.ndarray:
    """Return `groups` renumbered by decreasing size."""
    order = np.argsort(-np.bincount(groups), kind="stable")
    return np.argsort(order).astype(np.int32)[groups]


def _assign_exceptional_vertices(
    problem: Problem, groups: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """Return `groups` with each -1 replaced by the highest-scoring group on the same side."""
    k = int(groups.max()) + 1
    partition = problem.evaluate_labels(np.where(groups < 0, k + sides.astype(np.int64), groups))
    spec = problem.objective.make_spec(partition.statistics)
    best_groups = problem.runner.run_pass(_find_best_groups, spec, partition, k, sides)
    return np.where(groups < 0, best_groups, groups)


@reduce_with(CONCATENATE)
def _find_best_groups(
    slab: ModelSlab, spec: ModelSpec, partition: Partition, k: int, sides: np.ndarray
) -> np.ndarray:
    slab_sides, best_groups = sides[slab.start : slab.stop, None], []
    for rows, scores in iter_slab_scores(slab, spec, partition.labels, partition.statistics):
        is_same_side = slab_sides[rows] == partition.is_second_side[:k]
        best_groups.append(np.where(is_same_side, scores[:, :k], -np.inf).argmax(axis=1))
    return np.concatenate(best_groups)
