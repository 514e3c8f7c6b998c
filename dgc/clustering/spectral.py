"""Normalized spectral clustering, and the eigengap estimate of the cluster count."""

from typing import NamedTuple

import numpy as np

from dgc.clustering.kmeans import compute_centroids, fit_kmeans, run_lloyd
from dgc.clustering.objectives import Association
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.reduced_graph import ReducedGraph, compact_labels, encode_one_hot, sum_by_group
from dgc.graph.similarity import normalize_rows

_MAX_ESTIMATED_CLUSTER_COUNT = 48
#: Degrees are raised to this fraction of the median, so that a pair of outliers is not a cluster.
_DEGREE_FLOOR = 0.02
#: Additional eigenvectors, which speed up the convergence of the last requested ones.
_OVERSAMPLING = 6
#: Limits of the Chebyshev filter: its matrix products, and the log of its amplification.
_MAX_FILTER_STEPS, _MAX_LOG_AMPLIFICATION = 32, 14
#: The maximum number of eigengaps that `estimate_cluster_count` evaluates.
_CANDIDATE_GAP_COUNT = 3
#: The odds ratios above which an eigengap is a candidate, and above which it is significant.
_MIN_GAP_RATIO, _SIGNIFICANT_GAP_RATIO = 1.25, 4
#: A cut is significant only if its escape rate is below this value.
_MAX_ESCAPE_RATE = 0.1
#: Added to the odds, so that rates this close to 0, or to 1, are indistinguishable.
_ODDS_NUMERATOR_OFFSET, _ODDS_DENOMINATOR_OFFSET = 3e-5, 0.02


class Spectrum(NamedTuple):
    """Leading eigenpairs of the degree-normalized matrix, with one row per block or per vertex."""

    values: np.ndarray
    vectors: np.ndarray


def run_spectral_clustering(problem: ClusteringProblem, cluster_count: int | None) -> Solution:
    spectrum = _compute_spectrum(problem, cluster_count)
    cluster_count = cluster_count or estimate_cluster_count(problem, spectrum)
    labels = _cluster_embedding(problem, spectrum, cluster_count)
    return problem.refine_labels(labels, Association(by_degree=True))


def cluster_blocks(reduced: ReducedGraph, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the label of each block among k spectral clusters."""
    vectors = compute_block_spectrum(reduced._replace(sums=reduced.sums.clip(0)), k).vectors
    return fit_kmeans(normalize_rows(vectors), reduced.sizes, k, rng)


def regroup_blocks(
    reduced: ReducedGraph, groups: np.ndarray, cluster_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return block labels for `cluster_count` clusters, by merging or bisecting `groups`."""
    groups = compact_labels(groups)
    if groups.max() >= cluster_count:
        return cluster_blocks(reduced.merge_blocks(groups), cluster_count, rng)[groups]
    for new_label in range(groups.max() + 1, cluster_count):
        largest_group = (np.bincount(groups, reduced.sizes) * (np.bincount(groups) > 1)).argmax()
        blocks = np.flatnonzero(groups == largest_group)
        groups[blocks[cluster_blocks(reduced.select_blocks(blocks), 2, rng) == 1]] = new_label
    return groups


def compute_block_spectrum(reduced: ReducedGraph, rank: int) -> Spectrum:
    """Return the `rank` leading eigenpairs of the expanded matrix that are constant on blocks."""
    scale = _compute_sqrt_degrees(reduced.degrees, reduced.sizes) * reduced.sizes**0.5
    values, vectors = np.linalg.eigh(reduced.sums / np.outer(scale, scale))
    return Spectrum(values[::-1][:rank], vectors[:, ::-1][:, :rank] / reduced.sizes[:, None] ** 0.5)


def _compute_spectrum(problem: ClusteringProblem, cluster_count: int | None = None) -> Spectrum:
    """Return the reduced graph's spectrum, refined on the vertices if they are in memory."""
    reduced, blocks, _, graph = problem
    rank = cluster_count or _MAX_ESTIMATED_CLUSTER_COUNT + 1
    if graph is None or graph.signed or not problem.in_memory or reduced.k == len(blocks):
        return compute_block_spectrum(reduced._replace(sums=reduced.sums.clip(0)), rank)
    sqrt_degrees = _compute_sqrt_degrees(graph.degrees, np.ones(len(blocks)))[:, None]
    values, block_vectors = compute_block_spectrum(reduced, rank + _OVERSAMPLING)
    block_vectors = block_vectors / _compute_sqrt_degrees(reduced.degrees, reduced.sizes)[:, None]

    def multiply_normalized_matrix(vectors: np.ndarray) -> np.ndarray:
        return graph.multiply_matrix(vectors / sqrt_degrees) / sqrt_degrees

    # A Chebyshev filter damps the eigenvalues in [-1, values[-1]], whose half-width is `radius`.
    radius = (1 + np.clip(values[-1], 0, 0.98)) / 2
    previous_vectors = block_vectors[blocks] * sqrt_degrees
    vectors = (
        multiply_normalized_matrix(previous_vectors) + (1 - radius) * previous_vectors
    ) / radius
    step_count = int(min(_MAX_FILTER_STEPS, _MAX_LOG_AMPLIFICATION / np.arccosh(2 / radius - 1)))
    for _ in range(step_count):
        shifted_vectors = multiply_normalized_matrix(vectors) + (1 - radius) * vectors
        previous_vectors, vectors = vectors, 2 * shifted_vectors / radius - previous_vectors
    vectors = np.linalg.qr(vectors)[0]
    values, rotation = np.linalg.eigh(vectors.T @ multiply_normalized_matrix(vectors))
    return Spectrum(values[::-1][:rank], vectors @ rotation[:, ::-1][:, :rank])


def estimate_cluster_count(problem: ClusteringProblem, spectrum: Spectrum | None = None) -> int:
    """Return the cluster count at the largest eigengap, or 1 if no candidate cut is a bottleneck.

    A cut is a bottleneck if a random walk leaves its clusters more slowly than it mixes in them.
    """
    spectrum = spectrum or _compute_spectrum(problem)
    odds = _compute_odds(1 - spectrum.values[: len(problem.blocks) // 2 + 1])
    cluster_counts = np.flatnonzero(odds[2:] > _MIN_GAP_RATIO * odds[1:-1]) + 2
    # Gaps that are due to noise shrink as the cluster count grows.
    gaps = np.log(odds[cluster_counts] / odds[cluster_counts - 1]) * cluster_counts**0.5
    cluster_counts = cluster_counts[np.argsort(-gaps)[:_CANDIDATE_GAP_COUNT]]
    partitions = (_cluster_embedding(problem, spectrum, k) for k in cluster_counts.tolist())
    escape_rates = np.array([_compute_escape_rate(problem, labels) for labels in partitions])
    separation = odds[cluster_counts] / _compute_odds(escape_rates)
    ratios = np.minimum(separation, odds[cluster_counts] / odds[cluster_counts - 1])
    is_significant = (ratios > _SIGNIFICANT_GAP_RATIO) & (escape_rates < _MAX_ESCAPE_RATE)
    if is_significant.any():
        # Well-separated clusters may be nested in coarser groups, so prefer the finest level.
        return int(cluster_counts[is_significant].max())
    return int(cluster_counts[separation > 1][0]) if (separation > 1).any() else 1


def _compute_escape_rate(problem: ClusteringProblem, labels: np.ndarray) -> np.ndarray:
    """Return the probability that a random walk step leaves its cluster, relative to the null."""
    if problem.graph is not None and problem.in_memory and not problem.graph.signed:
        indicator = encode_one_hot(labels)
        sums = indicator.T @ problem.graph.multiply_matrix(indicator)
    else:
        groups = np.zeros(problem.reduced.k, np.intp)
        groups[problem.blocks] = labels
        sums = sum_by_group(problem.reduced.sums.clip(0), groups)
    internal_fractions = sums.diagonal() / np.maximum(sums.sum(axis=1), 1e-300)
    return (1 - internal_fractions).sum() / (len(sums) - 1)


def _cluster_embedding(problem: ClusteringProblem, spectrum: Spectrum, k: int) -> np.ndarray:
    """Return vertex labels from k-means on the row-normalized k leading eigenvectors."""
    points, sizes = normalize_rows(spectrum.vectors[:, :k]), problem.reduced.sizes
    if len(points) == len(sizes):
        return fit_kmeans(points, sizes, k, problem.rng)[problem.blocks]
    weights = np.ones(len(points))
    block_means = compute_centroids(points, weights, problem.blocks)
    labels = fit_kmeans(block_means, sizes, k, problem.rng)
    return run_lloyd(points, weights, compute_centroids(block_means, sizes, labels))[0]


def _compute_sqrt_degrees(degree_sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the square root of each block's mean degree, after applying `_DEGREE_FLOOR`."""
    degrees = degree_sums / sizes
    median = np.quantile(degrees, 0.5, weights=sizes, method="inverted_cdf") or degrees.max() or 1
    return np.maximum(degrees, _DEGREE_FLOOR * median) ** 0.5


def _compute_odds(rates: np.ndarray) -> np.ndarray:
    numerators = np.maximum(rates, 0) + _ODDS_NUMERATOR_OFFSET
    return numerators / (np.maximum(1 - rates, 0) + _ODDS_DENOMINATOR_OFFSET)
