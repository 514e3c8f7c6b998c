"""Dominant sets (Pavan and Pelillo): the strict local maxima of x'Ax on the simplex."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dgc.clustering.passes import ExtensionRule
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.reduced_graph import ReducedGraph
from dgc.clustering.spectral import regroup_blocks

#: The number of pruning rounds, and of replicator steps in each round.
_ROUND_COUNT, _STEPS_PER_ROUND = 20, 10
#: Each round drops components below this fraction of max(x). `_refine_maximum` can restore them.
_PRUNING_THRESHOLD = 1e-5
#: The active-set method treats smaller components, relative gains and curvatures as 0.
_TOLERANCE = 1e-10


class DominantSets(NamedTuple):
    #: Per block: the index of its set, and its component of that set's characteristic vector.
    labels: np.ndarray
    weights: np.ndarray
    #: Per set: x'Ax.
    cohesion: np.ndarray


def cluster_dominant_sets(problem: ClusteringProblem, cluster_count: int | None) -> Solution:
    """Find dominant sets of blocks, then assign each vertex. Block -1 means unassigned."""
    reduced, blocks, rng, graph = problem
    block_sets, block_weights, cohesion = extract_dominant_sets(reduced)
    sets, clusters = np.where(blocks < 0, -1, block_sets[blocks]), np.arange(len(cohesion))
    if cluster_count is not None:
        block_clusters = regroup_blocks(reduced, block_sets, cluster_count, rng)
        if cluster_count > len(clusters):
            return problem.refine_labels(block_clusters[blocks])
        clusters[block_sets] = block_clusters
    if graph is None:
        return Solution(clusters[sets])
    graph.reserve_memory(5 * len(clusters))
    members, vectors = np.flatnonzero(sets >= 0), np.zeros((len(sets), len(clusters)))
    vectors[members, sets[members]] = (block_weights / reduced.sizes)[blocks[members]]
    predict = partial(_predict_labels, cohesion, clusters)
    labels = predict(graph.multiply_matrix(vectors), sets)
    for empty_cluster in np.setdiff1d(clusters, labels) if cluster_count else ():
        labels[(clusters[sets] == empty_cluster) & (sets >= 0)] = empty_cluster
    return Solution(labels, ExtensionRule(vectors, predict))


def _predict_labels(
    cohesion: np.ndarray, clusters: np.ndarray, payoffs: np.ndarray, sets: np.ndarray | None = None
) -> np.ndarray:
    """Assign each vertex to the first set whose cohesion its payoff exceeds.

    The last sets have so little cohesion that any vertex qualifies, so the search stops at the
    vertex's current set in `sets`, or else at the set with its highest payoff.
    """
    rows, best_sets = np.arange(len(payoffs)), payoffs.argmax(axis=1)
    sets = best_sets if sets is None else np.where(sets < 0, best_sets, sets)
    # A block may contain an outlier, whose payoff against the block's set is low.
    is_outlier = payoffs[rows, sets] < cohesion[sets] / 2
    is_eligible = payoffs > cohesion + 1e-9 * abs(cohesion)
    is_eligible[rows, np.where(is_outlier, np.maximum(sets, best_sets), sets)] = True
    return clusters[is_eligible.argmax(axis=1)].astype(np.int32)


def extract_dominant_sets(reduced: ReducedGraph) -> DominantSets:
    """Repeatedly find a dominant set among the remaining blocks, and remove it.

    A block is a single strategy, because its vertices have equal payoffs in the expanded matrix.
    """
    means, remaining_blocks = reduced.means, np.arange(reduced.k)
    labels, weights = np.zeros(reduced.k, np.intp), np.zeros(reduced.k)
    cohesion: list[float] = []
    while len(remaining_blocks):
        payoff = means[np.ix_(remaining_blocks, remaining_blocks)]
        x = reduced.sizes[remaining_blocks] / reduced.sizes[remaining_blocks].sum()
        # If no edges remain there is no dominant set, and the remaining blocks form one cluster.
        x = find_dominant_set(payoff, x) if payoff.max() > 0 else x
        labels[remaining_blocks], weights[remaining_blocks] = len(cohesion), x
        cohesion.append(x @ payoff @ x)
        remaining_blocks = remaining_blocks[x == 0]
    return DominantSets(labels, weights, np.array(cohesion))


def find_dominant_set(payoff: np.ndarray, x0: np.ndarray) -> np.ndarray:
    """Return the local maximum that replicator dynamics reach from `x0`, with exact zeros.

    >>> paw_graph = np.array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])
    >>> find_dominant_set(paw_graph, np.ones(4)).round(3).tolist()
    [0.333, 0.333, 0.333, 0.0]
    """
    # The maxima are invariant under adding a constant to every payoff.
    payoff = (payoff - min(payoff.min(), 0)) / (np.abs(payoff).max() or 1)
    support, x, submatrix = np.arange(len(x0)), x0 / x0.sum(), payoff
    for _ in range(_ROUND_COUNT):
        for _ in range(_STEPS_PER_ROUND):
            x = x * (submatrix @ x + 1e-300)
            x /= x.sum()
        if not (mask := x > _PRUNING_THRESHOLD * x.max()).all():
            support, x, submatrix = support[mask], x[mask], submatrix[np.ix_(mask, mask)]
    return _refine_maximum(payoff, np.bincount(support, x / x.sum(), len(x0)))


def _refine_maximum(payoff: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return a local maximum by an active-set method, as `x` may be near a saddle point."""
    for _ in range(20 * len(x)):
        support = np.flatnonzero(x)
        if len(support) > 1:
            direction, step = _find_ascent_direction(payoff[np.ix_(support, support)], x[support])
            max_steps = np.full(len(support), np.inf)
            np.divide(x[support], -direction, out=max_steps, where=direction < 0)
            x[support] += min(step, max_steps.min()) * direction
            x[support[(max_steps <= step) & (max_steps == max_steps.min())]] = 0
            x[x < _TOLERANCE] = 0
            if not x[support].all():
                continue
        x /= x.sum()
        gains = payoff @ x - (value := x @ payoff @ x)
        entering_index = int(np.where(x > 0, -np.inf, gains).argmax())
        if x[entering_index] > 0 or gains[entering_index] <= _TOLERANCE * value:
            break
        curvature = 2 * gains[entering_index] + value - payoff[entering_index, entering_index]
        step = min(1, gains[entering_index] / curvature) if curvature > 0 else 1
        x *= 1 - step
        x[entering_index] = step
    return x / x.sum()


def _find_ascent_direction(payoff: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a direction in the simplex face, and a step: 1 if x'Ax is concave there, else inf."""
    gradient = payoff @ x
    gradient = gradient[1:] - gradient[0]
    curvature = payoff[1:, :1] + payoff[:1, 1:] - payoff[1:, 1:] - payoff[0, 0]
    try:
        np.linalg.cholesky(curvature - _TOLERANCE * payoff.max() * np.eye(len(curvature)))
        direction, step = np.linalg.solve(curvature, gradient), 1.0
    except np.linalg.LinAlgError:
        direction, step = np.linalg.eigh(curvature)[1][:, 0], np.inf
        direction = direction if direction @ gradient >= 0 else -direction
    return np.r_[-direction.sum(), direction], step
