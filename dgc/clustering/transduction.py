"""Graph transduction (Erdem and Pelillo): label propagation as a coordination game."""

import numpy as np

from dgc.clustering.components import find_components
from dgc.clustering.objectives import Modularity
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.reduced_graph import ReducedGraph, compact_labels, encode_one_hot

#: The maximum number of replicator dynamics updates.
_MAX_ITERATIONS = 500
#: Added to the diagonal of the normalized Laplacian, which is singular.
_REGULARIZATION = 1e-6


def propagate_labels(problem: ClusteringProblem, known_labels: np.ndarray) -> Solution:
    """Label the vertices whose `known_labels` entry is -1. Unreachable vertices keep -1."""
    reduced, blocks, _, graph = problem
    labeled_vertices = np.flatnonzero(known_labels >= 0)
    # Labeled vertices move to new blocks, because one block may contain several labels.
    if graph is None:
        reduced, blocks = _split_by_label(reduced, blocks, known_labels)
    else:
        blocks = compact_labels(np.where(known_labels >= 0, reduced.k + known_labels, blocks))
        reduced = graph.build_reduced_graph(blocks)
    fixed_labels = np.full(reduced.k, -1)
    fixed_labels[blocks[labeled_vertices]] = known_labels[labeled_vertices]
    labels = _find_equilibrium(reduced, fixed_labels)[blocks]
    if graph is None:
        return Solution(labels)
    # With a penalty of 0, modularity moves are the game's best responses.
    solution = problem.refine_labels(labels.clip(0), Modularity(0), fixed_vertices=labeled_vertices)
    roots = find_components(graph.runner.graph).labels
    return solution._replace(
        labels=np.where(np.isin(roots, roots[labeled_vertices]), solution.labels, -1)
    )


def _find_equilibrium(reduced: ReducedGraph, fixed_labels: np.ndarray) -> np.ndarray:
    """Return each block's label after replicator dynamics converge, or -1 if it is unreachable."""
    class_count, sums = int(fixed_labels.max()) + 1, reduced.sums.clip(0)
    # The diagonal payoffs would amplify any small initial bias.
    np.fill_diagonal(sums, 0)
    sqrt_degrees = np.sqrt(np.maximum(sums.sum(axis=1), 1e-200))
    payoff = sums / sqrt_degrees / sqrt_degrees[:, None]
    is_reached, indicator = fixed_labels >= 0, encode_one_hot(fixed_labels, class_count)
    # From uniform strategies a label would propagate across weak cuts, so initialize by Poisson
    # learning (Calder et al., 2020).
    sources = indicator / indicator.sum(axis=0).clip(1)
    sources -= sources.mean(axis=1, keepdims=True)
    laplacian = (1 + _REGULARIZATION) * np.eye(len(sums)) - payoff
    potentials = np.linalg.solve(laplacian, sources / sqrt_degrees[:, None])
    x = (encode_one_hot(potentials.argmax(axis=1), class_count) + 1 / class_count) / 2
    x = np.where(is_reached[:, None], indicator, x)
    while (frontier := ~is_reached & (sums @ is_reached > 0)).any():
        is_reached |= frontier
    for _ in range(_MAX_ITERATIONS):
        previous_x, x = x, x * (payoff @ x + 1e-300)
        x /= x.sum(axis=1, keepdims=True)
        if np.abs(x - previous_x).max() < 1e-6:
            break
    return np.where(is_reached, x.argmax(axis=1), -1)


def _split_by_label(
    reduced: ReducedGraph, blocks: np.ndarray, labels: np.ndarray
) -> tuple[ReducedGraph, np.ndarray]:
    """Split each block by `labels`, and return the new reduced graph and block labels."""
    keys, new_blocks = np.unique(labels.astype(np.int64) * reduced.k + blocks, return_inverse=True)
    parents, sizes = keys % reduced.k, np.bincount(new_blocks).astype(float)
    pair_counts = np.outer(reduced.sizes, reduced.sizes) - np.diag(reduced.sizes)
    means = (reduced.sums / np.maximum(pair_counts, 1))[np.ix_(parents, parents)]
    return ReducedGraph.from_means(sizes, means), new_blocks
