"""The fitted model of a `LinkPredictor`. It works on vertex indices, not ids."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.labels import LABEL_DTYPE
from dgc.link_prediction.coverage import Coverage
from dgc.link_prediction.ensemble import Ensemble, count_fold_partitions, fit_ensemble
from dgc.link_prediction.negative_sampling import sample_non_edges
from dgc.link_prediction.pair_features import compute_pair_features
from dgc.link_prediction.passes.pair_statistics import (
    MAX_BATCH_ENTRIES,
    PairStatistics,
    compute_pair_statistics,
    reserve_batch_memory,
)
from dgc.link_prediction.stacking_glm import StackingGLM, fit_probability_glm, fit_weight_glm
from dgc.link_prediction.vertex_statistics import VertexStatistics
from dgc.summary.seed_validation import validate_seed

#: The largest fraction of the edges in one fold.
_MAX_FOLD_FRACTION = 0.1
#: The fold count is `_TARGET_FITTED_EDGES` / edge count, at most `_MAX_FOLD_COUNT`, because
#: averaging over folds has the largest gain and the lowest cost in small graphs.
_TARGET_FITTED_EDGES, _MAX_FOLD_COUNT = 100_000, 8
#: The GLMs are trained on about this many edges, if the folds contain that many.
_TARGET_TRAINING_EDGES = 20_000
#: Non-edge draws per proposal and training edge. Fewer would miss pairs of large sample weight.
_DRAWS_PER_EDGE = 3
#: The number of pairs per feature computation, such that the features fit in the CPU cache.
_TILE_SIZE = 1 << 12


class PairScores(NamedTuple):
    pairs: np.ndarray
    probability: np.ndarray
    #: A non-edge counts as 0. In an unweighted graph this equals `probability`.
    expected_weight: np.ndarray
    #: Whether the pair is a non-edge and, if the graph has a mask, unobserved.
    is_new: np.ndarray


class Holdout(NamedTuple):
    """A `fraction` of all pairs that is excluded from training. Only its edges are listed."""

    edges: np.ndarray
    fraction: float


class LinkModel(NamedTuple):
    vertex_statistics: VertexStatistics
    ensemble: Ensemble
    seed: int
    #: None if the graph has no mask.
    coverage: Coverage | None
    probability_glm: StackingGLM
    weight_glm: StackingGLM | None
    #: The probability GLM without path features. None unless the coverage is uneven.
    fallback_glm: StackingGLM | None

    def score_pairs(
        self, runner: PassRunner, pairs: np.ndarray, resident_bytes: int = 0
    ) -> Iterator[PairScores]:
        """Yield the scores of (m, 2) linkable `pairs` in order, in batches."""
        statistics, labels = self.vertex_statistics, self.ensemble.labels
        pairs = statistics.canonicalize_pairs(pairs)
        batches = compute_pair_statistics(runner, pairs, statistics.degrees, labels, resident_bytes)
        return map(self.score_batch, batches)

    def score_batch(self, batch: PairStatistics) -> PairScores:
        statistics, m = self.vertex_statistics, len(batch.pairs)
        probability, weight = predictions = np.full((2, m), statistics.mean_weight)
        for start in range(0, m, _TILE_SIZE):
            tile = slice(start, start + _TILE_SIZE)
            features = compute_pair_features(statistics, self.ensemble, batch.select_pairs(tile))
            probability[tile] = self.probability_glm.predict(features)
            if self.coverage and (glm := self.fallback_glm):
                fallback_weight = 1 - self.coverage.compute_path_weight(features[-1])
                fallback_probability = glm.predict(features[: len(glm.feature_ranges)])
                probability[tile] += fallback_weight * (fallback_probability - probability[tile])
            if self.weight_glm:
                weight[tile] = self.weight_glm.predict(features)
        is_new = np.isnan(batch.edge_scores[:, 0])
        if coverage := self.coverage:
            is_new &= ~statistics.is_observed(batch.in_mask[:, 0])
            probability, weight = coverage.shrink_predictions(statistics, batch.pairs, predictions)
        return PairScores(batch.pairs, probability, probability * weight, is_new)


def reserve_scoring_memory(graph: Graph, query_bytes: int = 0) -> None:
    """Raise before the fit if the largest batch of pairs and `query_bytes` exceed the budget."""
    n, partition_count = (
        graph.n_vertices,
        _count_folds(graph.n_edges) * count_fold_partitions(graph),
    )
    entry_count = min(2 * graph.n_edges, MAX_BATCH_ENTRIES)
    resident_bytes = query_bytes + n * partition_count * np.dtype(LABEL_DTYPE).itemsize
    with PassRunner(graph) as runner:
        reserve_batch_memory(runner, n * n // 2, entry_count, partition_count, resident_bytes)


def _count_folds(edge_count: int) -> int:
    return min(-(-_TARGET_FITTED_EDGES // max(edge_count, 1)), _MAX_FOLD_COUNT)


def fit_link_model(graph: Graph, seed: int, holdout: Holdout | None = None) -> LinkModel:
    """Hold out folds of edges, fit partitions to the rest, and train the GLMs on the folds."""
    rng = np.random.default_rng(validate_seed(seed))
    reserve_scoring_memory(graph)
    statistics = VertexStatistics.from_graph(graph)
    edge_count = max(statistics.entry_count // statistics.entries_per_pair, 1)
    fold_count = _count_folds(edge_count)
    fraction = min(fold_count * _MAX_FOLD_FRACTION, _TARGET_TRAINING_EDGES / edge_count)
    fraction = fraction if edge_count > 8 else 1.0  # Ensure at least one training edge.
    with statistics.open_runner() as runner:
        edges = statistics.sample_edge_fraction(runner, fraction, rng)
    ensemble = fit_ensemble(statistics, [edges[i::fold_count] for i in range(fold_count)], rng)

    def compute_fold_features(batch: PairStatistics, offset: int = 0) -> np.ndarray:
        """Return the features of pair i from fold (`offset` + i) % `fold_count`."""
        slices = [slice((i - offset) % fold_count, None, fold_count) for i in range(fold_count)]
        for fold, indices in enumerate(slices):
            columns = compute_pair_features(statistics, ensemble, batch.select_pairs(indices), fold)
            if fold == 0:
                features = np.empty((len(columns), len(batch.pairs)), np.float32)
            features[:, indices] = columns
        return features

    report_progress("fitting the GLMs")
    edge_scores: list[np.ndarray] = []
    feature_batches, weight_batches = [], [np.ones(len(edges))]
    with statistics.open_runner() as runner:
        for batch in compute_pair_statistics(runner, edges, statistics.degrees, ensemble.labels):
            feature_batches.append(compute_fold_features(batch, sum(map(len, edge_scores))))
            edge_scores.append(batch.edge_scores[:, 0])
        excluded_edges, excluded_fraction = holdout or (None, 0.0)
        draw_count = max(_DRAWS_PER_EDGE * len(edges), 4000)
        non_edges = sample_non_edges(runner, statistics, ensemble, draw_count, rng, excluded_edges)
        for batch, sample_weight in non_edges:
            feature_batches.append(compute_fold_features(batch))
            weight_batches.append(sample_weight * fraction * (1 - excluded_fraction))
        features, sample_weight = np.hstack(feature_batches), np.concatenate(weight_batches)
        runner.reserve_memory("Fitting the GLMs", resident_bytes=12 * features.nbytes)
        is_edge = np.arange(len(sample_weight)) < len(edges)
        probability_glm = fit_probability_glm(features, is_edge, sample_weight)
        weight_glm = coverage = fallback_glm = None
        if statistics.weight_transform.weighted and len(edges):
            weights = statistics.weight_transform.compute_weights(np.concatenate(edge_scores))
            weight_glm = fit_weight_glm(features[:, is_edge], weights)
        if graph.masked:
            coverage = Coverage.from_examples(statistics, features[-1], sample_weight)
        if coverage and coverage.is_uneven:
            empty_batch = batch.select_pairs(slice(0))
            feature_count = len(
                compute_pair_features(statistics, ensemble, empty_batch, use_paths=False)
            )
            fallback_glm = fit_probability_glm(features[:feature_count], is_edge, sample_weight)
    glms = probability_glm, weight_glm, fallback_glm
    return LinkModel(statistics, ensemble, int(seed), coverage, *glms)
