"""Evaluate link prediction on a holdout set of observed pairs."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.progress import report_progress
from dgc.graph_operations.moments import compute_norm
from dgc.io.masking import mask_index_pairs, masked
from dgc.link_prediction.ensemble import remove_edges
from dgc.link_prediction.model import Holdout, fit_link_model
from dgc.link_prediction.negative_sampling import sample_non_edges
from dgc.link_prediction.passes.row_entries import read_pair_entries
from dgc.link_prediction.vertex_statistics import VertexStatistics
from dgc.summary.seed_validation import validate_seed

#: In a graph with at most this many pairs, every held-out pair is scored.
MAX_ENUMERATED_PAIRS = 1_000_000
#: For larger graphs: the approximate limit on held-out edges, and the draws per non-edge proposal.
_SAMPLE_SIZE = 50_000
CALIBRATION_BIN_EDGES = (0.0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


class CalibrationBin(NamedTuple):
    """Predicted and observed edge counts of the pairs with a probability from `low` to `high`."""

    low: float
    high: float
    predicted: float
    observed: int


@dataclass(frozen=True)
class LinkEvaluation:
    """Link prediction metrics on the hidden pairs.

    Attributes
    ----------
    auc : the probability that a hidden edge ranks above a hidden non-edge; NaN without non-edges
    average_precision : the mean, over the hidden edges, of the precision at that edge's rank
    n_pairs, n_edges : the number of hidden pairs, and of edges among them
    hidden : the fraction of the observed pairs that was hidden
    sampled : whether the non-edges are a weighted sample of the hidden ones
    calibration : predicted and observed edge counts in each probability bin
    weight_error, weight_spread : in a weighted graph, the root mean square error of the expected
        weight, and that of the best constant

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.evaluate_links(np.kron(np.eye(2), np.ones((20, 20))) - np.eye(40)).auc
    1.0
    """

    auc: float
    average_precision: float
    n_pairs: int
    n_edges: int
    hidden: float
    sampled: bool
    calibration: tuple[CalibrationBin, ...]
    weight_error: float | None = None
    weight_spread: float | None = None

    def __repr__(self) -> str:
        return (
            f"<LinkEvaluation: AUC {self.auc:.3f}, average precision {self.average_precision:.3f}, "
            f"on {self.n_edges:,} edges among {self.n_pairs:,} hidden pairs>"
        )


class HoldoutPredictions(NamedTuple):
    #: 0 for a non-edge.
    true_weights: np.ndarray
    probability: np.ndarray
    expected_weight: np.ndarray
    sample_weight: np.ndarray


@bind_resources
def evaluate_links(
    graph: Any,
    hidden: float = 0.2,
    unobserved: Any = None,
    seed: int = 0,
    *,
    observed: Any = None,
    memory: MemoryLimit = None,
) -> LinkEvaluation:
    """Hide a random fraction of the observed pairs, fit to the rest, and evaluate the predictions.

    The metrics are over all hidden pairs, not over equal numbers of edges and non-edges. A large
    graph has at most about 50,000 edges hidden, and its non-edges are sampled. The other arguments
    are those of `dgc.predict_links`.

    Examples
    --------
    >>> import dgc
    >>> dgc.evaluate_links(dgc.generate(400, 4, degree=40).graph).auc > 0.75
    True
    """
    if not isinstance(hidden, Real) or not 0 < hidden < 1:
        raise InputError(f"hidden must be a fraction between 0 and 1, got {hidden!r}.")
    rng = np.random.default_rng([validate_seed(seed), 1])
    statistics = VertexStatistics.from_graph(masked(graph, unobserved, observed))
    sampled = statistics.possible_entry_count > MAX_ENUMERATED_PAIRS * statistics.entries_per_pair
    if sampled:
        max_entry_count = _SAMPLE_SIZE * statistics.entries_per_pair
        hidden = min(hidden, max_entry_count / max(statistics.entry_count, 1))
    predictions = (_predict_sample if sampled else _predict_all_pairs)(
        statistics, hidden, seed, rng
    )
    return evaluate_predictions(predictions, hidden, sampled, statistics.graph.weighted)


def _predict_all_pairs(
    statistics: VertexStatistics, fraction: float, seed: int, rng: Generator
) -> HoldoutPredictions:
    pairs = statistics.enumerate_pairs()
    pairs = pairs[rng.random(len(pairs)) < fraction]
    true_weights, is_observed = _read_true_weights(statistics, pairs)
    pairs, true_weights = pairs[is_observed], true_weights[is_observed]
    model = fit_link_model(mask_index_pairs(statistics.graph, pairs), seed)
    report_progress("scoring the hidden pairs")
    with model.vertex_statistics.open_runner() as runner:
        scores = [(s.probability, s.expected_weight) for s in model.score_pairs(runner, pairs)]
    return HoldoutPredictions(true_weights, *np.vstack([np.hstack(scores), np.ones(len(pairs))]))


def _predict_sample(
    statistics: VertexStatistics, fraction: float, seed: int, rng: Generator
) -> HoldoutPredictions:
    """Hold out edges and sample all non-edges, of which the hidden ones are a uniform subset."""
    with statistics.open_runner() as runner:
        edges = statistics.sample_edge_fraction(runner, fraction, rng)
    true_weights, _ = _read_true_weights(statistics, edges)
    model = fit_link_model(remove_edges(statistics, edges), seed, Holdout(edges, fraction))
    report_progress("scoring the hidden pairs")
    with model.vertex_statistics.open_runner() as runner:
        batches = [(s, np.ones(len(s.pairs))) for s in model.score_pairs(runner, edges)]
        arguments = model.vertex_statistics, model.ensemble, _SAMPLE_SIZE, rng, edges
        for batch, sample_weight in sample_non_edges(runner, *arguments):
            batches.append((model.score_batch(batch), fraction * sample_weight))
    table = np.hstack([(s.probability, s.expected_weight, weight) for s, weight in batches])
    return HoldoutPredictions(np.pad(true_weights, (0, table.shape[1] - len(edges))), *table)


def _read_true_weights(statistics: VertexStatistics, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each pair's weight, which is 0 for a non-edge, and whether it is observed."""
    with statistics.open_runner() as runner:
        edge_scores, in_mask = read_pair_entries(runner, pairs)
    if np.isnan(edge_scores[:, 0]).all():
        raise InputError(
            f"No edge is among the {len(pairs):,} hidden pairs, so the metrics are undefined. "
            "Increase the hidden fraction, or use a larger graph."
        )
    weights = statistics.weight_transform.compute_weights(edge_scores[:, 0])
    return np.nan_to_num(weights), statistics.is_observed(in_mask[:, 0])


def evaluate_predictions(
    predictions: HoldoutPredictions, hidden: float, sampled: bool, weighted: bool
) -> LinkEvaluation:
    true_weights, probability, expected_weight, sample_weight = predictions
    is_edge = true_weights != 0
    # Tied pairs form one step of the ROC and precision-recall curves.
    ranks = np.unique(-probability, return_inverse=True)[1]
    edge_counts, non_edge_counts = (
        np.bincount(ranks, sample_weight * mask) for mask in (is_edge, ~is_edge)
    )
    lower_ranked_counts = non_edge_counts.sum() - np.cumsum(non_edge_counts) + non_edge_counts / 2
    auc = (
        edge_counts @ lower_ranked_counts / (edge_counts.sum() * non_edge_counts.sum())
        if non_edge_counts.any()
        else np.nan
    )
    average_precision = (
        edge_counts
        @ (np.cumsum(edge_counts) / np.cumsum(edge_counts + non_edge_counts))
        / edge_counts.sum()
    )
    bin_indices = np.digitize(probability, CALIBRATION_BIN_EDGES[1:-1])
    predicted_counts, observed_counts = (
        np.bincount(bin_indices, sample_weight * x) for x in (probability, is_edge)
    )
    calibration = tuple(
        CalibrationBin(
            lower_bound, upper_bound, float(predicted_counts[i]), round(observed_counts[i])
        )
        for i, (lower_bound, upper_bound) in enumerate(pairwise(CALIBRATION_BIN_EDGES))
        if i in bin_indices
    )
    estimates = expected_weight, np.average(true_weights, weights=sample_weight)
    fractions = sample_weight / sample_weight.sum()
    errors = [compute_norm(true_weights - x, fractions) for x in estimates] if weighted else []
    metrics = float(auc), float(average_precision), round(sample_weight.sum()), int(is_edge.sum())
    return LinkEvaluation(*metrics, hidden, sampled, calibration, *errors)
