"""Tasks that score pairs from vertex features and find each vertex's top k targets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.process_memory import release_freed_memory
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.feature_kernel.pair_features import PairFeatureExtractor, VertexFeatures
from dgc.feature_kernel.passes.column_moments import BATCH_BYTES, gather_rows, run_feature_tasks
from dgc.io.feature_matrix import Features, stack_batches
from dgc.link_prediction.stacking_glm import StackingGLM

#: Limits on the pairs that a task scores at once, and on the entries of their features.
_MAX_TASK_PAIRS, _MAX_TASK_ENTRIES = 1 << 16, 1 << 21


class Endpoints(NamedTuple):
    #: Row indices into the concatenation of the feature sources.
    rows: np.ndarray
    degrees: np.ndarray

    def select_rows(self, indices: np.ndarray | slice) -> Endpoints:
        return Endpoints(self.rows[indices], self.degrees[indices])


class PairScorer(NamedTuple):
    """The part of a `FittedKernel` that tasks need. Its size is independent of the graph's."""

    extractor: PairFeatureExtractor
    probability_glm: StackingGLM
    weight_glm: StackingGLM | None
    density: float
    weighted: bool
    method: str

    def compute_scores(
        self, a: VertexFeatures, b: VertexFeatures, all_pairs: bool = False
    ) -> np.ndarray:
        features = self.extractor.compute_pair_features(a, b, all_pairs)
        if self.method == "blend":
            weights = self.weight_glm.predict(features) if self.weight_glm else 1
            return self.probability_glm.predict(features) * weights
        # The paper's kernel rows sum to 1. Multiplied by the mean degree, they are Poisson rates.
        logits = features[list(self.extractor.forms).index(self.method)].astype(float)
        rates = self.density * np.exp(logits.clip(-700, 60))
        return rates if self.weighted else -np.expm1(-rates)

    def get_task_size(self, sources: list[Features]) -> int:
        width = max(source.width for source in sources) + 2 * self.extractor.latent.n_components
        return max(1, min(_MAX_TASK_PAIRS, int(_MAX_TASK_ENTRIES / (2 * width + 1))))


@dataclass(frozen=True)
class TopK:
    """The `k` highest-scoring targets of each of m vertices. Addition merges two of these."""

    indices: np.ndarray
    scores: np.ndarray
    k: int

    def __add__(self, other: TopK) -> TopK:
        indices = np.hstack([self.indices, other.indices])
        return TopK(*_select_top(indices, np.hstack([self.scores, other.scores]), self.k), self.k)


def score_pairs(scorer: PairScorer, sources: list[Features], pairs: Endpoints) -> np.ndarray:
    """Return a score for each pair. Stored rows are gathered in batches that fit the budget."""
    task_size, pair_count, scores = scorer.get_task_size(sources), len(pairs.rows), []
    if stored_row_count := sum(len(source) for source in sources if not source.in_memory):
        release_freed_memory()
    row_bytes = 32 * max(source.width for source in sources) + 1
    max_rows = max(0, (MemoryBudget().get_available_bytes() - 2 * BATCH_BYTES) / row_bytes)
    batch_size = (
        pair_count
        if stored_row_count <= max_rows
        else task_size * max(1, int(max_rows / 2 / task_size))
    )
    for start in range(0, pair_count, batch_size):
        batch = pairs.select_rows(slice(start, start + batch_size))
        inputs, batch = _load_endpoints(sources, batch) if stored_row_count else (sources, batch)
        items = [
            batch.select_rows(slice(i, i + task_size)) for i in range(0, len(batch.rows), task_size)
        ]
        arguments = _score_batch, items, scorer, inputs
        scores.append(run_feature_tasks(inputs, "Scoring pairs", 0, *arguments))
    return np.concatenate(scores)


def rank_targets(
    scorer: PairScorer, sources: list[Features], queries: Endpoints, targets: Endpoints, k: int
) -> TopK:
    """Return the top `k` of `targets` for each of `queries`, reading the targets' features once."""
    vertices, inverse = _extract_vertices(scorer, *_load_endpoints(sources, queries))
    order, task_size = np.argsort(targets.rows), scorer.get_task_size(sources)
    items = [
        (i, targets.select_rows(i))
        for i in np.split(order, range(task_size, len(order), task_size))
    ]
    arguments = _rank_batch, items, scorer, sources, vertices.select_rows(inverse), queries.rows, k
    return run_feature_tasks(sources, "Ranking links", 32 * len(inverse) * k, *arguments)


def _split_rows(sources: list[Features], rows: np.ndarray) -> list[tuple[Features, np.ndarray]]:
    starts = np.cumsum([0, *map(len, sources)])
    groups = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [(sources[i], group - starts[i]) for i, group in enumerate(groups) if len(group)]


def _load_endpoints(sources: list[Features], endpoints: Endpoints) -> tuple[list, Endpoints]:
    """Return the rows of `endpoints` as one in-memory source, and `endpoints` reindexed to it."""
    rows, inverse = np.unique(endpoints.rows, return_inverse=True)
    matrix = stack_batches([gather_rows(*group) for group in _split_rows(sources, rows)])
    return [Features(matrix, sources[0].names)], Endpoints(inverse, endpoints.degrees)


def _extract_vertices(
    scorer: PairScorer, sources: list[Features], endpoints: Endpoints
) -> tuple[VertexFeatures, np.ndarray]:
    """Return the features of the distinct `endpoints`, and each endpoint's index among them."""
    rows, indices, inverse = np.unique(endpoints.rows, return_index=True, return_inverse=True)
    matrix = stack_batches([source.take(group) for source, group in _split_rows(sources, rows)])
    degrees = endpoints.degrees.reshape(-1, 2)[indices]
    return scorer.extractor.compute_vertex_features(matrix, degrees), inverse


@reduce_with(CONCATENATE)
def _score_batch(pairs: Endpoints, scorer: PairScorer, sources: list[Features]) -> np.ndarray:
    vertices, inverse = _extract_vertices(scorer, sources, pairs)
    return scorer.compute_scores(
        vertices.select_rows(inverse[:, 0]), vertices.select_rows(inverse[:, 1])
    )


@reduce_with(SUM)
def _rank_batch(
    item: tuple[np.ndarray, Endpoints],
    scorer: PairScorer,
    sources: list[Features],
    queries: VertexFeatures,
    query_rows: np.ndarray,
    k: int,
) -> TopK:
    indices, endpoints = item
    vertices, inverse = _extract_vertices(scorer, sources, endpoints)
    targets, batch_size = vertices.select_rows(inverse), max(1, _MAX_TASK_PAIRS // len(indices))
    results = []
    for rows in np.split(
        np.arange(len(query_rows)), range(batch_size, len(query_rows), batch_size)
    ):
        scores = scorer.compute_scores(queries.select_rows(rows), targets, True).reshape(
            len(rows), -1
        )
        scores[query_rows[rows, None] == endpoints.rows] = -np.inf
        results.append(_select_top(np.broadcast_to(indices, scores.shape), scores, k))
    top_indices, top_scores = map(np.vstack, zip(*results, strict=True))
    return TopK(top_indices, top_scores, k)


def _select_top(indices: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)
