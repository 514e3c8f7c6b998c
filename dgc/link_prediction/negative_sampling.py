"""Importance sampling of the non-edges for training and evaluation.

Uniform draws from a sparse graph rarely include the high-probability pairs on which calibration
depends. So pairs are also proposed by the block model and by short walks. Each pair's sample
weight is the inverse of its inclusion probability under all proposals.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from dgc.execution.pass_runner import PassRunner
from dgc.link_prediction.ensemble import Ensemble
from dgc.link_prediction.kernels.path_counts import MAX_SECOND_STEPS
from dgc.link_prediction.passes import pair_statistics
from dgc.link_prediction.vertex_statistics import VertexStatistics


def sample_non_edges(
    runner: PassRunner,
    statistics: VertexStatistics,
    ensemble: Ensemble,
    draw_count: int,
    rng: Generator,
    excluded: np.ndarray | None = None,
) -> Iterator[tuple[pair_statistics.PairStatistics, np.ndarray]]:
    """Yield batches of observed non-edges with sample weights. `draw_count` is per proposal."""
    graph, degrees = statistics.graph, statistics.degrees
    labels, affinity = ensemble.get_first_partition()
    rates = affinity * np.outer(*(np.bincount(labels, degrees[i], len(affinity)) for i in (0, -1)))
    edges = statistics.sample_edges(runner, draw_count, rng)
    draws = [_sample_uniform_pairs(runner, statistics, draw_count, rng)]
    if graph.n_left is None:
        draws.append(statistics.extend_edges(runner, edges, 2, rng))
    if statistics.entry_count:
        draws += [_sample_length3_paths(runner, statistics, i, draw_count, rng) for i in (0, -1)]
        cell_counts = rng.multinomial(draw_count, rates.ravel() / rates.sum())
        blocks = np.divmod(np.repeat(np.arange(rates.size), cell_counts), len(rates))
        endpoints = [_sample_by_degree(labels, degrees[i], blocks[i], rng) for i in (0, -1)]
        draws.append(np.column_stack(endpoints))
    if graph.directed:
        draws.append(edges[:, ::-1])
    pairs = statistics.deduplicate_pairs(np.vstack(draws))
    if excluded is not None:
        pairs = pairs[~np.isin(statistics.encode_pairs(pairs), statistics.encode_pairs(excluded))]

    population_size = statistics.possible_entry_count
    if graph.mask_lists_observed:
        population_size = statistics.observed_entry_count
    for batch in pair_statistics.compute_pair_statistics(runner, pairs, degrees, ensemble.labels):
        is_non_edge = np.isnan(batch.edge_scores[:, 0])
        batch = batch.select_pairs(is_non_edge & statistics.is_observed(batch.in_mask[:, 0]))
        u, v = batch.pairs.T
        walk_rates = batch.common_neighbors[:, 0, 1] + batch.path_sums[:, 1]
        if graph.directed:
            walk_rates = walk_rates + ~np.isnan(batch.edge_scores[:, 1])
        draw_probability = (
            1 / max(population_size, 1)
            + walk_rates.astype(float) / max(statistics.entry_count, 1)
            + affinity[labels[u], labels[v]] * degrees[0, u] * degrees[-1, v] / (rates.sum() or 1)
        )
        yield batch, -1 / np.expm1(-draw_count * statistics.entries_per_pair * draw_probability)


def _sample_uniform_pairs(
    runner: PassRunner, statistics: VertexStatistics, draw_count: int, rng: Generator
) -> np.ndarray:
    n, n_left = statistics.graph.n_vertices, statistics.graph.n_left
    if not statistics.observed_entry_count:
        return np.empty((0, 2), np.int32)
    if statistics.graph.mask_lists_observed:
        entry_indices = rng.integers(statistics.observed_entry_count, size=draw_count)
        return statistics.read_pairs_at(runner, entry_indices, from_mask=True)
    if n_left is not None:
        return rng.integers([0, n_left], [n_left, n], (draw_count, 2))
    sources = rng.integers(n, size=draw_count)
    return np.column_stack([sources, (sources + rng.integers(1, n, draw_count)) % n])


def _sample_length3_paths(
    runner: PassRunner,
    statistics: VertexStatistics,
    direction: int,
    draw_count: int,
    rng: Generator,
) -> np.ndarray:
    """Return the pairs joined by random walks from the source (`direction` 0) or target (-1).

    Walks follow only the paths that `path_sums` counts, so it gives their exact probability.
    """
    stops = np.cumsum(statistics.degrees[direction], dtype=np.int64)
    entry_indices = np.sort(rng.integers(statistics.entry_count, size=draw_count))
    walks = np.searchsorted(stops, entry_indices, "right")[:, None].repeat(2, axis=1)
    entry_limits = pair_statistics.get_max_first_steps(statistics.graph), MAX_SECOND_STEPS, None
    for step_direction, max_entries in zip(
        (direction, ~direction, direction), entry_limits, strict=True
    ):
        walks = statistics.advance_walks(runner, walks, step_direction, rng, max_entries)
    pairs = statistics.canonicalize_pairs(walks[:, ::-1] if direction else walks)
    is_reversed = pair_statistics.is_walk_reversed(pairs, statistics.degrees)
    return pairs[np.where(is_reversed, pairs[:, 1], pairs[:, 0]) == walks[:, 0]]


def _sample_by_degree(
    labels: np.ndarray, degrees: np.ndarray, blocks: np.ndarray, rng: Generator
) -> np.ndarray:
    """Sample one vertex from each of `blocks`, with probability proportional to its degree."""
    order = np.argsort(labels, kind="stable")
    degree_sums = np.bincount(labels, degrees).astype(np.int64)
    offsets = (np.cumsum(degree_sums) - degree_sums)[blocks] + rng.integers(degree_sums[blocks])
    return order[np.searchsorted(np.cumsum(degrees[order], dtype=np.int64), offsets, "right")]
