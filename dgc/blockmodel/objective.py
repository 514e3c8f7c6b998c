"""The description length of a partition, in nats, under each of the three block models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import lgamma, log, log1p, sqrt
from statistics import NormalDist

import numpy as np

from dgc.blockmodel.entry_distribution import (
    find_outlier_bounds,
    has_scattered_outliers,
    is_heavy_tailed,
)
from dgc.blockmodel.kernels.costs import compute_partition_cost
from dgc.blockmodel.kernels.log_combinatorics import get_log_table
from dgc.blockmodel.kernels.state import DEGREE_CORRECTED, LEAST_SQUARES, BlockStatistics, ModelSpec
from dgc.blockmodel.kernels.weight_bins import BIN_COUNT
from dgc.blockmodel.passes.encoding import Encoding
from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.graph_operations.graph_statistics import GraphStatistics
from dgc.graph_operations.moments import Moments

#: The model names, indexed by model code.
MODELS = "least-squares", "bernoulli", "degree-corrected"
#: Only this many of the most frequent degrees get a class; other degrees count as unique.
MAX_DEGREE_CLASSES = 1024
#: The variance floor, as a fraction of the one-block variance.
_RELATIVE_VARIANCE_FLOOR = 1e-6
#: Differences below this fraction of the mean entry may be rounding error in the input.
_ROUNDING_TOLERANCE = 1e-14


def choose_model(graph: Graph, model: str | None, statistics: GraphStatistics) -> str:
    if model is None:
        if not (graph.weighted and is_mostly_nonzero(graph, statistics)):
            return "degree-corrected"
        # With outliers or heavy tails, least squares would fit only the largest entries. A kernel
        # matrix, which has a diagonal, may be heavy-tailed: its large entries define its blocks.
        has_tail = not graph.n_loops and is_heavy_tailed(statistics.weight_sample)
        pair_count = count_observed_pairs(graph, statistics)
        needs_ranks = has_tail or has_scattered_outliers(graph, statistics, pair_count)
        return "degree-corrected" if needs_ranks else "least-squares"
    if model not in MODELS:
        raise InputError(f"model must be one of {', '.join(MODELS)}, got {model!r}.")
    return model


def is_mostly_nonzero(graph: Graph, statistics: GraphStatistics) -> bool:
    return 2 * graph.n_entries > count_observed_pairs(graph, statistics)


def count_observed_pairs(graph: Graph, statistics: GraphStatistics) -> float:
    """Return the number of observed ordered vertex pairs."""
    n, n_left = graph.n_vertices, graph.n_left
    pair_count = n * (n - (graph.n_loops == 0)) if n_left is None else 2 * n_left * (n - n_left)
    if statistics.mask_counts is None:
        return float(pair_count)
    mask_count = float(statistics.mask_counts[0].sum(dtype=np.int64))
    return mask_count + graph.n_loops if graph.mask_lists_observed else pair_count - mask_count


@dataclass(frozen=True)
class Objective:
    """A model's objective function for one graph."""

    encoding: Encoding
    #: `spec.precision` is 0 here; `make_spec` returns a copy with the fitted value.
    spec: ModelSpec
    n: int
    is_two_mode: bool
    #: Each undirected pair or edge counts once.
    pair_count: float
    edge_count: float
    #: The part of the description length that is independent of the partition.
    constant_length: float
    #: Summed over the Gaussian data: the entries under least squares, otherwise the weight scores.
    sum_of_squares: float
    #: Added to the mean squared residual.
    variance_floor: float
    #: The mean squared residual of the one-block partition, under least squares.
    total_variance: float

    @property
    def is_squared_error(self) -> bool:
        """Whether the objective is the squared error alone: least squares with a fixed k."""
        return not self.spec.has_label_cost

    def make_spec(self, statistics: BlockStatistics) -> ModelSpec:
        """Return the spec whose costs linearize the description length at `statistics`."""
        return self.spec._replace(precision=1 / self._fit_gaussian(statistics)[0])

    def compute_cost(self, statistics: BlockStatistics, is_second_side: np.ndarray) -> float:
        """Return the value that the search minimizes, which is independent of the weights' unit."""
        if self.is_squared_error:
            residual = self._compute_residual(statistics)
            return residual * (3 - self.spec.direction_count)
        return self.compute_length(statistics, is_second_side)

    def decode_costs(self, costs: Sequence[float]) -> np.ndarray:
        """Return `costs` in nats, or as squared errors in the unit of the graph's weights."""
        scale = self.encoding.scale if self.is_squared_error else 1.0
        return np.array([float(cost) * scale * scale for cost in costs])

    def compute_length(self, statistics: BlockStatistics, is_second_side: np.ndarray) -> float:
        """Return the description length in nats."""
        variance, gaussian_cost = self._fit_gaussian(statistics)
        partition_cost = compute_partition_cost(self.spec._replace(has_label_cost=True), statistics)
        k, side_fraction = len(is_second_side), float(is_second_side.mean())
        model_cost = self.compute_model_cost(k, side_fraction, variance)
        return self.constant_length + partition_cost + gaussian_cost + model_cost

    def compute_model_cost(self, k: int, side_fraction: float, variance: float) -> float:
        """Return the cost of the sizes and matrix of k blocks, `side_fraction` on one side."""
        cell_count = k * k if self.spec.direction_count == 2 else k * (k + 1) / 2
        if self.is_two_mode:
            cell_count = max(k * k * side_fraction * (1 - side_fraction), 1)
        if self.spec.model == LEAST_SQUARES:
            precision_ratio = self.pair_count / cell_count * max(self.total_variance / variance, 1)
            matrix_cost = cell_count / 2 * log1p(precision_ratio)
        else:
            matrix_cost = _log_binomial(cell_count + self.edge_count - 1, self.edge_count)
        return matrix_cost + _log_binomial(self.n - 1, k - 1)

    def compute_exposure(self, statistics: BlockStatistics) -> np.ndarray:
        """Return the observed exposure of each block pair, shape (k, k)."""
        spec = self.spec
        if spec.mask_lists_observed:
            return statistics.sums[spec.mask_index]
        exposure = np.outer(statistics.block_weights[0], statistics.block_weights[-1])
        if spec.model != DEGREE_CORRECTED and not spec.has_loops:
            exposure[np.diag_indices_from(exposure)] -= statistics.sizes
        return exposure - statistics.sums[spec.mask_index] if spec.mask_index else exposure

    def _compute_residual(self, statistics: BlockStatistics) -> float:
        """Return the residual sum of squares of the Gaussian data."""
        sums, multiplicity = statistics.sums[self.spec.weight_index], 3 - self.spec.direction_count
        if self.spec.weight_index:
            counts = statistics.sums[0] + 1
            counts[np.diag_indices_from(counts)] += multiplicity - 1
        else:
            counts = np.maximum(self.compute_exposure(statistics), 1)
        return max(self.sum_of_squares - float((sums * sums / counts).sum()) / multiplicity, 0)

    def _fit_gaussian(self, statistics: BlockStatistics) -> tuple[float, float]:
        """Return the noise variance of the Gaussian data, and their cost in nats."""
        pair_count, edge_count, floor = self.pair_count, self.edge_count, self.variance_floor
        if self.spec.weight_index:
            variance = self._compute_residual(statistics) / edge_count + floor
            return variance, edge_count / 2 * log(variance)
        if self.spec.model != LEAST_SQUARES or self.sum_of_squares == 0:
            return 1.0, 0.0
        residual = self._compute_residual(statistics)
        variance = residual / pair_count + floor
        # In a sparse matrix, the variance near the edges far exceeds its mean over all pairs.
        inflation = (1 - residual / self.sum_of_squares) * pair_count / max(edge_count, 1)
        return variance * max(inflation, 1), pair_count / 2 * log(variance / floor)


def make_objective(
    graph: Graph, model: str, statistics: GraphStatistics, choose_k: bool
) -> Objective:
    """Return the objective of `model`. For weights or a shift, call `set_data_moments` next."""
    model_code, direction_count, n = MODELS.index(model), 1 + graph.directed, graph.n_vertices
    # The diagonal often differs from other entries, as in a covariance matrix, and smaller blocks
    # always fit it better. It is therefore excluded when k is selected.
    keeps_loops = model_code == LEAST_SQUARES and graph.n_loops > 0 and not choose_k
    layout = graph.masked, graph.mask_lists_observed, graph.n_left
    encoding = Encoding(model_code, direction_count, graph.n_loops > 0, *layout, keeps_loops)
    multiplicity, pair_count = 3 - direction_count, max(count_observed_pairs(graph, statistics), 1)
    edge_count = float(graph.n_edges - graph.n_loops)
    constant_length, total, variance_floor = lgamma(n + 1) + log(n), 0.0, 0.0
    if model_code == LEAST_SQUARES:
        is_centered = is_mostly_nonzero(graph, statistics)
        # The squared error, which is the objective if k is given, includes outliers in full.
        is_clipped = is_centered and choose_k
        outlier_bounds = find_outlier_bounds(graph, statistics, pair_count) if is_clipped else None
        if graph.n_loops and not keeps_loops:
            pair_count = max(pair_count - n, 1)
        moments = statistics.entry_moments if keeps_loops else statistics.edge_moments
        moments = moments.pad_with_zeros(pair_count)
        entry_count = pair_count if is_centered else graph.n_entries
        edge_count = entry_count / multiplicity
        if is_centered:
            encoding = _add_centering(encoding, moments, statistics.weight_sample, outlier_bounds)
        elif graph.weighted:
            encoding = encoding._replace(scale=moments.norm / sqrt(entry_count) or 1.0)
        total = moments.total
    elif edge_count and (bins := _bin_weights(statistics.weight_sample)):
        bounds, scores, variance_floor, entropy = bins
        encoding = encoding._replace(weight_bins=(bounds, scores))
        constant_length += edge_count * entropy
    if model_code == DEGREE_CORRECTED:
        encoding, saving = _add_degree_correction(encoding, statistics, graph)
        constant_length -= saving
    weight_index = int(encoding.weight_bins is not None)
    planes = direction_count, weight_index, (weight_index + 1) * graph.masked
    flags = graph.mask_lists_observed, keeps_loops, model_code != LEAST_SQUARES or choose_k
    spec = ModelSpec(model_code, *planes, *flags, precision=0.0, log_table=get_log_table())
    sizes = n, graph.n_left is not None, pair_count / multiplicity, edge_count
    objective = Objective(encoding, spec, *sizes, constant_length, 0.0, variance_floor, 0.0)
    # Entries of 0 and 1 equal their squares.
    return objective if graph.weighted else set_data_moments(objective, total, total)


def set_data_moments(objective: Objective, total: float, squares: float) -> Objective:
    """Return `objective` given the sum and the sum of squares of all encoded entries."""
    multiplicity, encoding = 3 - objective.spec.direction_count, objective.encoding
    objective = replace(objective, sum_of_squares=squares / multiplicity)
    if objective.spec.model != LEAST_SQUARES:
        return objective
    pair_count = objective.pair_count * multiplicity
    variance = max(squares / pair_count - (total / pair_count) ** 2, 0)
    rounding_error = _ROUNDING_TOLERANCE * max(abs(encoding.shift) / encoding.scale, 1)
    floor = max(_RELATIVE_VARIANCE_FLOOR * variance, rounding_error**2)
    return replace(objective, variance_floor=floor, total_variance=variance)


def _add_centering(
    encoding: Encoding, moments: Moments, sample: np.ndarray, bounds: tuple[float, float] | None
) -> Encoding:
    """Return `encoding` for entries of mean 0 and variance 1, after clipping them to `bounds`."""
    if bounds:
        # The sample omits zeros. Approximate moments suffice, since they only condition the data.
        moments = Moments.from_nonzeros(sample.clip(*bounds))
    shift = moments.mean
    scale = moments.centered_norm / sqrt(moments.size) or abs(shift) or 1.0
    lower_bound, upper_bound = ((bound - shift) / scale for bound in bounds or encoding.bounds)
    return encoding._replace(shift=shift, scale=scale, bounds=(lower_bound, upper_bound))


def _bin_weights(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float] | None:
    """Return the quantile bins' upper bounds, normal scores, within-bin variance and entropy.

    Ranks are invariant to the weights' scale, tails and signs. Tied weights share one score, which
    would make the others outliers unless the within-bin variance is added back.
    """
    if len(sample) == 0 or sample.min() == sample.max():
        return None
    sample = np.sort(sample)
    bounds = np.unique(sample[np.arange(1, BIN_COUNT + 1) * (len(sample) - 1) // BIN_COUNT])
    if len(bounds) == 1:
        bounds = np.r_[sample[sample < bounds[0]][-1], bounds]
    cdf = np.searchsorted(sample, bounds, "right") / len(sample)
    fractions, normal = np.diff(cdf, prepend=0), NormalDist()
    densities = [0, *(normal.pdf(normal.inv_cdf(p)) for p in cdf[:-1]), 0]
    # Multiples of 2**-10, so that sums of scores are exact in any order.
    scores = np.round(-np.diff(densities) / fractions * 1024) / 1024
    bounds = np.r_[bounds[:-1], np.full(BIN_COUNT + 1 - len(bounds), np.inf)]
    variance = max(1 - float((fractions * scores**2).sum()), 1e-3)
    return (
        bounds,
        np.resize(scores, BIN_COUNT),
        variance,
        -sum(p * log(p) for p in fractions.tolist()),
    )


def _add_degree_correction(
    encoding: Encoding, statistics: GraphStatistics, graph: Graph
) -> tuple[Encoding, float]:
    """Return `encoding` with degree classes and vertex weights, and the constant saving in nats."""
    class_degrees, saving = [], 0.0
    for histogram in map(np.bincount, statistics.degrees):
        degrees = np.flatnonzero(histogram)
        saving += sum(int(histogram[degree]) * lgamma(degree + 1) for degree in degrees)
        most_frequent = np.argsort(-histogram[degrees], kind="stable")[:MAX_DEGREE_CLASSES]
        class_degrees.append(np.sort(degrees[most_frequent]))
    encoding = encoding._replace(class_degrees=tuple(class_degrees))
    if (mask_counts := statistics.mask_counts) is None:
        return encoding, saving
    n, n_left = graph.n_vertices, graph.n_left
    pair_counts = (
        max(n - 1, 1) if n_left is None else np.where(np.arange(n) < n_left, n - n_left, n_left)
    )
    observed_counts = mask_counts if graph.mask_lists_observed else pair_counts - mask_counts
    factors = pair_counts / np.maximum(observed_counts, 1)
    encoding = encoding._replace(vertex_weights=(statistics.degrees * factors).astype(np.float32))
    return encoding, saving + float((statistics.degrees * np.log(factors)).sum())


@lru_cache(1 << 13)
def _log_binomial(n: float, k: float) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
