"""Compute the input features of the GLMs from pair statistics.

Features are logarithms or standardized scores, so their scales are comparable. None depends on the
pair's own edge, so an observed pair has the features that it would have if it were held out.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dgc.link_prediction.ensemble import PARTITION_TYPE_COUNT, Ensemble
from dgc.link_prediction.passes.pair_statistics import PairStatistics
from dgc.link_prediction.vertex_statistics import VertexStatistics


def compute_pair_features(
    statistics: VertexStatistics,
    ensemble: Ensemble,
    batch: PairStatistics,
    fold: int | None = None,
    use_paths: bool = True,
) -> np.ndarray:
    """Return float32 (feature_count, m) features, from the partitions of `fold` or of all folds.

    The path features come last, followed by the pair's log coverage if the graph has a mask.
    """
    endpoints = batch.pairs.T
    degrees = np.array([statistics.degrees[i, endpoints[i]] for i in (0, -1)], np.float32)
    degrees -= ~np.isnan(batch.edge_scores[:, 0])
    imputed_degrees, log_coverage = degrees, []
    if statistics.graph.masked:
        unobserved_counts = np.array(
            [statistics.count_unobserved_pairs(i, endpoints[i]) for i in (0, -1)]
        )
        unobserved_counts -= ~statistics.is_observed(batch.in_mask[:, 0])
        possible_counts = np.array([statistics.count_possible_neighbors(u) for u in endpoints]) - 1
        imputed_degrees = statistics.impute_degrees(degrees, possible_counts, unobserved_counts)
        log_coverage = [
            np.log((possible_counts - unobserved_counts + 1) / (possible_counts + 1)).sum(axis=0)
        ]
    features = [*_symmetrize_endpoints(statistics, np.log1p(imputed_degrees))]
    if statistics.strengths is not None:
        strengths = np.array([statistics.strengths[i, endpoints[i]] for i in (0, -1)])
        mean_scores = (strengths - np.nan_to_num(batch.edge_scores[:, 0])) / (degrees + 1)
        features += [*_symmetrize_endpoints(statistics, mean_scores)]
    features += _compute_block_features(ensemble, batch, degrees, fold)
    if statistics.graph.directed:
        features += _compute_reciprocity_features(statistics, batch)
    if use_paths:
        features += [*_compute_path_features(statistics, batch, degrees), *log_coverage]
    return np.array(features, np.float32)


def _symmetrize_endpoints(statistics: VertexStatistics, values: np.ndarray) -> np.ndarray:
    """Sort each column of (2, m) `values`, unless direction or side distinguishes the endpoints."""
    if statistics.graph.directed or statistics.graph.n_left is not None:
        return values
    return np.array([np.minimum(*values), np.maximum(*values)])


def _compute_block_features(
    ensemble: Ensemble, batch: PairStatistics, degrees: np.ndarray, fold: int | None
) -> Iterator[np.ndarray]:
    partitions_per_fold = len(ensemble.block_counts) // ensemble.fold_count
    partitions = (
        slice(None)
        if fold is None
        else slice(fold * partitions_per_fold, (fold + 1) * partitions_per_fold)
    )
    cells = ensemble.compute_cell_indices(batch.pairs, partitions)
    density_table, affinity_table, *fraction_tables = ensemble.tables[:4]
    sample_count, fold_count = (
        partitions_per_fold // PARTITION_TYPE_COUNT,
        cells.shape[1] // partitions_per_fold,
    )
    sample_weights = np.full(sample_count, 1 / sample_count, np.float32)
    fold_weights = np.tile(np.eye(PARTITION_TYPE_COUNT, dtype=np.float32) / fold_count, fold_count)

    def average_by_type(values: np.ndarray, link: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Average samples before `link` and folds after it, so the fold count adds no bias."""
        means = link(values.reshape(-1, sample_count) @ sample_weights)
        return fold_weights @ means.reshape(-1, fold_count * PARTITION_TYPE_COUNT).T

    affinity, neighbor_counts = (
        affinity_table.take(cells),
        batch.block_neighbor_counts[:, :, partitions],
    )
    # Correct the block pair's affinity by each endpoint's observed / expected neighbor count.
    vertex_affinity = affinity.copy()
    for i, fractions in enumerate(fraction_tables):
        vertex_affinity *= (neighbor_counts[:, i] + 1) / (
            degrees[i, :, None] * fractions.take(cells) + 1
        )
    yield from average_by_type(density_table.take(cells), lambda p: np.log(p / (1.001 - p)))
    yield from average_by_type(affinity, np.log)
    yield from average_by_type(vertex_affinity, np.log)
    if len(ensemble.tables) > 4:  # The graph is weighted.
        means = ensemble.tables[4].take(cells)
        vertex_means = (batch.block_score_sums[:, :, partitions] + means[:, None]) / (
            neighbor_counts + 1
        )
        yield from average_by_type(means, np.positive)
        yield from average_by_type(vertex_means.mean(axis=1), np.positive)


def _compute_path_features(
    statistics: VertexStatistics, batch: PairStatistics, degrees: np.ndarray
) -> Iterator[np.ndarray]:
    weighted = statistics.strengths is not None
    mean_degree = max(statistics.entry_count / statistics.graph.n_vertices, 1)
    geometric_mean_degree = np.sqrt((degrees + 1).prod(axis=0))
    if statistics.graph.n_left is None:
        for neighbor_count, resource_allocation, products in batch.common_neighbors.transpose(
            1, 2, 0
        ):
            yield np.log1p(neighbor_count)
            yield np.log1p(4 * mean_degree * resource_allocation)
            if weighted:
                yield products / (neighbor_count + 1)
        neighbor_count = batch.common_neighbors[:, 0, 0]
        yield np.log1p(16 * neighbor_count / geometric_mean_degree)
        yield 4 * neighbor_count / (degrees.min(axis=0) + 1)
    normalized_count, resource_allocation, products = batch.path_sums.T
    yield np.log1p(mean_degree * normalized_count)
    yield np.log1p(16 * normalized_count / geometric_mean_degree)
    yield np.log1p(16 * mean_degree * resource_allocation)
    if weighted:
        yield products / (normalized_count + 1 / mean_degree)


def _compute_reciprocity_features(
    statistics: VertexStatistics, batch: PairStatistics
) -> Iterator[np.ndarray]:
    (u, v), has_reverse_edge = batch.pairs.T, ~np.isnan(batch.edge_scores[:, 1])
    yield 4 * has_reverse_edge
    yield np.log1p(statistics.degrees[1, u] - has_reverse_edge)
    yield np.log1p(statistics.degrees[0, v] - has_reverse_edge)
    if statistics.graph.masked:
        yield 2 * ~statistics.is_observed(batch.in_mask[:, 1])
    if statistics.strengths is not None:
        yield np.nan_to_num(batch.edge_scores[:, 1])
