"""Shrink the predictions for pairs whose coverage is far below that of the training pairs.

Training pairs are observed, so they rarely include a sparsely observed vertex and never two preys
of a bait-prey assay. For such pairs the GLM would treat unobserved paths as absent, so predictions
fall back to a GLM without path features, and then to the degrees alone.
"""

from typing import NamedTuple

import numpy as np

from dgc.link_prediction.vertex_statistics import VertexStatistics

#: The coverage thresholds are this quantile among the observed pairs.
_THRESHOLD_QUANTILE = 0.01
#: The weight of path features falls from 1 to 0 over this range of deficits in log coverage.
_DEFICIT_RANGE = 0.2, 1.0


class Coverage(NamedTuple):
    """Vertex coverage is the observed fraction of its pairs. Pair coverage is the product."""

    vertex_threshold: float
    #: The threshold on the logarithm of pair coverage.
    pair_threshold: float
    #: Whether any pair is so far below `pair_threshold` that its path weight is less than 1.
    is_uneven: bool

    @classmethod
    def from_examples(
        cls, statistics: VertexStatistics, log_coverage: np.ndarray, sample_weight: np.ndarray
    ) -> Coverage:
        """Estimate the thresholds from the `log_coverage` of the training pairs."""
        if not len(log_coverage):
            return cls(1.0, 0.0, False)
        vertices = np.arange(statistics.graph.n_vertices)
        possible_counts = statistics.count_possible_neighbors(vertices)
        observed_counts = possible_counts - [
            statistics.count_unobserved_pairs(i, vertices) for i in (0, -1)
        ]
        vertex_threshold = _compute_threshold(observed_counts / possible_counts, observed_counts)
        pair_threshold = _compute_threshold(log_coverage, sample_weight)
        max_deficit = (
            pair_threshold - np.log(((observed_counts + 1) / possible_counts).min(axis=1)).sum()
        )
        return cls(vertex_threshold, pair_threshold, bool(max_deficit > _DEFICIT_RANGE[0]))

    def compute_path_weight(self, log_coverage: np.ndarray) -> np.ndarray:
        return np.interp(self.pair_threshold - log_coverage, _DEFICIT_RANGE, (1, 0))

    def shrink_predictions(
        self, statistics: VertexStatistics, pairs: np.ndarray, predictions: np.ndarray
    ) -> np.ndarray:
        """Shrink (2, m) probabilities and mean edge weights toward degree-only estimates."""
        glm_weight, prior = np.ones(len(pairs)), np.full(len(pairs), 1 / statistics.density)
        for direction, vertices in zip((0, -1), pairs.T, strict=True):
            possible_counts = statistics.count_possible_neighbors(vertices)
            unobserved_counts = statistics.count_unobserved_pairs(direction, vertices)
            glm_weight *= np.sqrt(
                (1 - unobserved_counts / possible_counts) / self.vertex_threshold
            ).clip(max=1)
            degrees = statistics.degrees[direction, vertices]
            prior *= (
                statistics.impute_degrees(degrees, possible_counts, unobserved_counts)
                / possible_counts
            )
        prior = prior.clip(max=max(statistics.density, 0.9))
        priors = np.broadcast_arrays(prior, statistics.mean_weight)
        return glm_weight * predictions + (1 - glm_weight) * priors


def _compute_threshold(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, _THRESHOLD_QUANTILE, weights=weights, method="inverted_cdf"))
