"""Motzkin-Straus clustering (thesis appendix): the stability number bounds the cluster count."""

import numpy as np

from dgc.clustering.dominant_sets import find_dominant_set
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.reduced_graph import ReducedGraph
from dgc.clustering.transduction import propagate_labels

#: The diagonal of (A.1). Blocks with a similarity below about 1 - ALPHA are independent.
ALPHA = 0.9
#: Two dominant sets are duplicates if their neighborhoods have at least this cosine similarity.
_MERGE_SIMILARITY = 0.65
#: A core must exceed this fraction of the cohesion of the first dominant set.
_MIN_RELATIVE_COHESION = 0.5


def cluster_motzkin_straus(problem: ClusteringProblem) -> Solution:
    cores = find_cores(problem.reduced)
    core_labels = np.where(cores.any(axis=0), cores.argmax(axis=0), -1)
    solution = propagate_labels(problem, core_labels[problem.blocks])
    return solution._replace(labels=np.where(solution.labels < 0, len(cores), solution.labels))


def find_independent_set(reduced: ReducedGraph) -> np.ndarray:
    """Return mutually dissimilar blocks, by the Motzkin-Straus program on the complement graph.

    No cluster contains two of them, so their count is a lower bound on the cluster count.
    """
    means = reduced.means.clip(0)
    complement = 1 - means / (means.max() or 1)
    np.fill_diagonal(complement, ALPHA)
    return np.flatnonzero(find_dominant_set(complement, reduced.sizes))


def find_cores(reduced: ReducedGraph) -> np.ndarray:
    """Return one row per cluster: the characteristic vector of a dominant set within it."""
    means, sizes, cores = reduced.means.clip(0), reduced.sizes, np.empty((0, reduced.k))
    x = find_dominant_set(means, sizes)
    min_cohesion = _MIN_RELATIVE_COHESION * (x @ means @ x)

    def compute_neighborhood(x: np.ndarray) -> np.ndarray:
        weights = sizes * (x @ means)
        return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)

    def append_core(cores: np.ndarray, x0: np.ndarray) -> np.ndarray:
        x = find_dominant_set(means, x0 + compute_neighborhood(x0))
        # A dense subset at the boundary of a known cluster has that cluster's neighborhood.
        neighborhoods = compute_neighborhood(np.vstack([cores, x]))
        gram = neighborhoods @ means @ neighborhoods.T
        norms = np.sqrt(gram[-1, -1] * gram.diagonal()[:-1])
        is_duplicate = (gram[-1, :-1] >= _MERGE_SIMILARITY * norms) | (cores @ x > 0)
        if x @ means @ x <= min_cohesion or is_duplicate.any():
            return cores
        return np.vstack([cores, x])

    # Step 1: the neighborhood of each independent block contains a dominant set.
    for block in find_independent_set(reduced):
        cores = append_core(cores, 1.0 * (np.arange(reduced.k) == block))
    if not len(cores):
        return np.full((1, reduced.k), 1 / reduced.k)
    # Step 2: blocks that the out-of-sample rule assigns to no set may contain further clusters.
    cohesion = np.einsum("ij,ij->i", cores @ means, cores)
    remaining_blocks = np.flatnonzero((cores @ means < cohesion[:, None] * (1 - 1e-9)).all(axis=0))
    while len(remaining_blocks):
        x = np.zeros(reduced.k)
        x[remaining_blocks] = find_dominant_set(
            means[np.ix_(remaining_blocks, remaining_blocks)], sizes[remaining_blocks]
        )
        if x @ means @ x <= min_cohesion:
            break
        cores, remaining_blocks = append_core(cores, x), remaining_blocks[x[remaining_blocks] == 0]
    return cores
