"""Find a sample that is large enough to recover a graph's blocks."""

from dataclasses import dataclass, replace

import numpy as np

from dgc.assignment.likelihood import build_likelihood
from dgc.assignment.likelihood_tables import Assignment, Likelihood
from dgc.assignment.passes.hard_assignment import ReferenceVertices, assign_vertices
from dgc.compression.full_fit import fit_blocks
from dgc.compression.subsampling import vertex_sample
from dgc.compression.subsampling.vertex_sample import SampleSize, sample_vertex_indices
from dgc.errors import InputError
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.matrix import DenseMatrix
from dgc.graph_operations.subgraph import extract_subgraph
from dgc.graph_operations.weight_units import choose_unit
from dgc.summary.derived_statistics import compute_between_norm, compute_residual_std
from dgc.summary.summary import Summary

#: A graph is sparse if both its density and its mean degree are below these values.
_MAX_SPARSE_DENSITY, _MAX_SPARSE_DEGREE = 0.05, 2048
#: The vertex count at which a dense sample stops growing. It takes 8 bytes of memory per entry.
MAX_DENSE_SIZE = 4096
#: Lower bounds on a sample's vertex count, vertices per block and expected mean degree.
_MIN_SAMPLE_SIZE, _MIN_BLOCK_SIZE, _MIN_MEAN_DEGREE = 64, 4, 4
#: A user-sized sample below this size is verified against a sample of twice its size.
_MIN_UNVERIFIED_SIZE = 1024
_HOLDOUT_SIZE = 256
#: Tolerated misassignment rates: for "auto", for a user-sized sample, and where errors matter
#: little because a search follows or the blocks discretize a continuum.
STRICT_ERROR_RATE, DEFAULT_ERROR_RATE, LOOSE_ERROR_RATE = 0.002, 0.02, 0.25
#: Entries whose mean exceeds this many standard deviations are centered before they are squared.
_MAX_RELATIVE_OFFSET = 1e3


@dataclass(frozen=True)
class SampleFit:
    """The summary of a sample, and its quality on held-out vertices."""

    summary: Summary
    reference_vertices: ReferenceVertices
    #: The expected fraction of held-out vertices that are misassigned.
    error_rate: float
    #: For least squares, the ratio of the variance explained on held-out and on sampled vertices.
    generalization: float

    @property
    def size(self) -> int:
        return self.summary.n_vertices

    @property
    def has_structure(self) -> bool:
        """Whether the blocks reduce the description length, unlike blocks fitted to noise."""
        return self.summary.fit.description_length < self.summary.fit.one_block_length

    @property
    def is_smooth(self) -> bool:
        """Whether the blocks discretize a continuum with little noise, as in a kernel."""
        if self.summary.model != "least-squares" or not self.summary.weighted:
            return False
        return self.summary.fit.error < compute_between_norm(self.summary, self.summary.global_mean)

    def is_accurate(self, max_error_rate: float, min_generalization: float = 0.5) -> bool:
        generalizes = self.generalization >= min_generalization
        return self.has_structure and self.error_rate <= max_error_rate and generalizes


def is_sparse(graph: Graph) -> bool:
    """Return whether a vertex has too few edges into a small sample to be assigned by them."""
    n, n_left = graph.n_vertices, graph.n_left
    pair_count = n * n if n_left is None else 2 * n_left * (n - n_left)
    max_entry_count = min(_MAX_SPARSE_DENSITY * pair_count, _MAX_SPARSE_DEGREE * n)
    return not graph.channels.out_matrix.dense and graph.n_entries < max_entry_count


def find_sufficient_sample(
    graph: Graph, sample: SampleSize, k: int | None, model: str | None, seed: int, effort: str
) -> SampleFit | None:
    """Return the first accurate fit as the sample doubles, or None to fit the whole graph."""
    n, requested_size = graph.n_vertices, vertex_sample.resolve_sample_size(graph, sample)
    is_auto, min_size = isinstance(sample, str), max(_MIN_SAMPLE_SIZE, _MIN_BLOCK_SIZE * (k or 1))
    size = vertex_sample.compute_size_for_degree(graph, _MIN_MEAN_DEGREE)
    size, is_sparse_graph = max(size, requested_size, min_size), is_sparse(graph)
    # Above these fractions of n, a sample saves little time and a rejected one is expensive.
    max_size = (
        n // 4 * (not is_sparse_graph) if is_auto else min(n - 1, max(requested_size, n // 2))
    )
    is_capped = graph.channels.out_matrix.dense and n > max(4 * MAX_DENSE_SIZE, requested_size)
    if is_capped:
        max_size = min(n - 1, max(MAX_DENSE_SIZE, min_size, requested_size * (not is_auto)))
        size = min(size, max_size)

    def is_acceptable(fit: SampleFit) -> bool:
        return fit.is_accurate(
            LOOSE_ERROR_RATE if is_sparse_graph or fit.is_smooth else DEFAULT_ERROR_RATE
        )

    previous_fit = None
    while size <= max_size:
        report_progress(f"fitting a sample of {size:,} vertices")
        indices = sample_vertex_indices(graph, size, seed)
        summary = fit_blocks(extract_sample(graph, indices), k, model, seed, effort)
        fit = _evaluate_on_holdout(graph, indices, summary, seed)
        # Blocks that a sample cannot resolve, or undersamples, appear in the next larger sample.
        is_stable = previous_fit is not None and summary.k <= previous_fit.summary.k
        if k == 1 + (graph.n_left is not None) or (is_auto and _has_converged(fit, is_stable)):
            return fit
        if not is_auto and is_stable and previous_fit is not None and is_acceptable(previous_fit):
            return previous_fit
        is_unverified = k is None and size < _MIN_UNVERIFIED_SIZE and 2 * size <= max_size
        if not is_auto and (fit.is_smooth or not is_unverified) and is_acceptable(fit):
            return fit
        if is_capped and size == max_size:
            return _validate_largest_sample(fit, n)
        previous_fit, size = fit, min(2 * size, max_size) if is_capped else 2 * size
    return None


def extract_sample(graph: Graph, indices: np.ndarray) -> Graph:
    """Return the induced subgraph. A dense diagonal is zeroed, as sampling overweights it."""
    subgraph = extract_subgraph(graph, indices)
    if not isinstance(subgraph.channels.out_matrix, DenseMatrix) or subgraph.masked:
        return subgraph
    for matrix in subgraph.channels:
        if isinstance(matrix, DenseMatrix):
            np.fill_diagonal(matrix.values, 0)
    return replace(subgraph, n_edges=subgraph.n_edges - subgraph.n_loops, n_loops=0)


def make_reference(graph: Graph, indices: np.ndarray, summary: Summary) -> ReferenceVertices:
    likelihood = build_likelihood(summary, True, graph.mask_lists_observed)
    mean, std = summary.global_mean, compute_residual_std(summary)
    shift = mean if summary.weighted and abs(mean) > _MAX_RELATIVE_OFFSET * std else 0.0
    return ReferenceVertices(indices, summary.labels, likelihood, shift, choose_unit(std))


def _evaluate_on_holdout(
    graph: Graph, indices: np.ndarray, summary: Summary, seed: int
) -> SampleFit:
    n, reference = graph.n_vertices, make_reference(graph, indices, summary)
    superset = sample_vertex_indices(graph, min(len(indices) + _HOLDOUT_SIZE, n), seed)
    holdout = assign_vertices(graph, np.setdiff1d(superset, indices, True), reference)
    error_rate = float(1 - holdout.confidence.mean(dtype=float))
    generalization = _compute_generalization(summary, reference.likelihood, holdout)
    return SampleFit(summary, reference, error_rate, generalization)


def _compute_generalization(summary: Summary, likelihood: Likelihood, holdout: Assignment) -> float:
    """Return the holdout-to-sample ratio of explained variance; low if blocks fit outliers."""
    mean, between_norm = summary.global_mean, compute_between_norm(summary, summary.global_mean)
    # Outliers would make the variance of the block means exceed the squared mean.
    if summary.model != "least-squares" or between_norm <= abs(mean) * summary.pairs.sum() ** 0.5:
        return 1.0
    size, direction_count = summary.n_vertices, 1 + summary.directed
    scores = holdout.log_likelihoods - likelihood.log_priors.max(axis=0)[holdout.labels]
    between_squares = (between_norm / compute_residual_std(summary)) ** 2
    return float(2 * scores.mean() * size / (direction_count * between_squares))


def _has_converged(fit: SampleFit, is_stable: bool) -> bool:
    if fit.is_smooth and fit.size >= _MIN_UNVERIFIED_SIZE and fit.is_accurate(DEFAULT_ERROR_RATE):
        return True
    covers_blocks = fit.summary.sizes.min() >= _MIN_BLOCK_SIZE
    return is_stable and covers_blocks and fit.is_accurate(STRICT_ERROR_RATE)


def _validate_largest_sample(fit: SampleFit, n: int) -> SampleFit:
    """Return `fit` if it meets relaxed tolerances, and raise an `InputError` otherwise."""
    if fit.is_accurate(1 if fit.is_smooth else LOOSE_ERROR_RATE, min_generalization=0.25):
        return fit
    if not fit.has_structure:
        cause = "shows no blocks"
    elif fit.error_rate > LOOSE_ERROR_RATE:
        cause = f"would misassign about {fit.error_rate:.0%} of them to {fit.summary.k:,} blocks"
    else:
        cause = "shows blocks that do not generalize to held-out vertices"
    raise InputError(
        f"A sample of {fit.size:,} of the {n:,} vertices {cause}. Increase sample, decrease k, "
        "or omit sample to fit the whole graph."
    )
