"""Estimate the summary of a whole graph from the rows of its sampled vertices."""

from dataclasses import replace

import numpy as np

from dgc.assignment.passes.hard_assignment import ReferenceVertices, assign_and_accumulate
from dgc.graph.graph import Graph
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.graph_operations.moments import compute_norm
from dgc.summary.block_pairs import encode_pair_counts, make_csr
from dgc.summary.derived_statistics import compute_residual_std, get_second_side_mask
from dgc.summary.from_levels import coarsen_summary
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.summary import Fit, Summary


def estimate_summary(graph: Graph, sample: Summary, reference: ReferenceVertices) -> Summary:
    """Assign all vertices to the blocks of `sample`, and estimate the resulting summary."""
    assignment, row_totals = assign_and_accumulate(graph, reference)
    k, labels = sample.k, assignment.labels
    sizes = np.bincount(labels, minlength=k)
    # Each has shape (direction_count, sample size, k).
    sums, edge_counts, mask_counts = row_totals.totals.swapaxes(0, 1)
    possible_counts = np.broadcast_to(_count_possible_neighbors(graph, sample, sizes), sums.shape)
    observed_counts = mask_counts if graph.mask_lists_observed else possible_counts - mask_counts
    observed_pair_counts = _pool_directions(observed_counts, sample.labels)
    means = _divide_or_zero(_pool_directions(sums, sample.labels), observed_pair_counts)
    densities = _divide_or_zero(_pool_directions(edge_counts, sample.labels), observed_pair_counts)
    pair_counts = possible_pair_counts = count_possible_pairs(
        labels, k, graph.n_left, graph.n_loops > 0
    )
    if graph.masked:
        pair_counts = pair_counts * _divide_or_zero(
            observed_pair_counts, _pool_directions(possible_counts, sample.labels)
        )
    block_sums, (shift, unit) = means * pair_counts, reference[3:]
    row_means = (means[sample.labels] - shift) / unit
    row_sums = (sums[0] - shift * observed_counts[0]) / unit
    explained_squares = (row_means * (2 * row_sums - row_means * observed_counts[0])).sum(axis=1)
    zero_counts = (observed_counts[0] - edge_counts[0]).sum(axis=1)
    row_residuals = row_totals.squared_norms + zero_counts * (shift / unit) ** 2 - explained_squares
    error = unit * max(float((sizes / sample.sizes)[sample.labels] @ row_residuals), 0.0) ** 0.5
    is_centered = sample.model == "least-squares" and 2 * graph.n_entries > pair_counts.sum()
    baseline = is_centered * block_sums.sum() / max(pair_counts.sum(), 1)
    total_norm = np.hypot(error, compute_norm(means - baseline, pair_counts))
    explained_fraction = float(1 - (error / total_norm) ** 2) if total_norm else 1.0
    degrees = [
        _estimate_degrees(assignment.strengths[d], labels, block_sums.sum(axis=1 - d), sample)
        for d in range(1 + graph.directed)
    ]
    return replace(
        sample,
        labels=labels,
        sums_sparse=make_csr(block_sums),
        counts_sparse=make_csr(densities * pair_counts) if graph.weighted else None,
        **encode_pair_counts(pair_counts, possible_pair_counts),
        out_degrees=degrees[0],
        in_degrees=degrees[-1],
        fit=Fit(error, explained_fraction, *_scale_lengths(sample, sizes, pair_counts.sum())),
        n_edges=graph.n_edges,
        n_loops=graph.n_loops,
        n_left=graph.n_left,
        read_ids=make_id_reader(graph),
        sample_size=sample.n_vertices,
        standard_errors=_compute_standard_errors(sample, sizes, sums, observed_counts, means),
    )


def _count_possible_neighbors(graph: Graph, sample: Summary, sizes: np.ndarray) -> np.ndarray:
    """Return, per sampled vertex and block, the number of vertices that it can be adjacent to."""
    if graph.n_left is None:
        return sizes - np.eye(sample.k)[sample.labels] * (graph.n_loops == 0)
    is_second_side = get_second_side_mask(sample)
    return sizes * (is_second_side[sample.labels, None] != is_second_side).astype(float)


def _sum_by_block(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    order = np.argsort(labels, kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(labels[order], prepend=-1)))


def _pool_directions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each pair (r, s), the sum over the sampled rows of r and columns of s."""
    return _sum_by_block(values[0], labels) + _sum_by_block(values[-1], labels).T


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


def _compute_standard_errors(
    sample: Summary,
    sizes: np.ndarray,
    sums: np.ndarray,
    observed_counts: np.ndarray,
    means: np.ndarray,
) -> np.ndarray:
    """Return the (k, k) standard errors of a ratio estimator, stratified by block.

    The sampling units are vertices, not pairs, because the entries of one vertex are correlated.
    """
    labels, sample_sizes = sample.labels, sample.sizes
    residuals = sums[[0, -1]] - observed_counts[[0, -1]] * np.array([means, means.T])[:, labels]
    # In its block's diagonal entry, a vertex contributes as both a row and a column.
    diagonal = np.arange(len(labels)), labels
    residuals[0][diagonal] += residuals[1][diagonal]
    residuals[1][diagonal] = 0
    for values in residuals:
        values -= (_sum_by_block(values, labels) / sample_sizes[:, None])[labels]
    std = compute_residual_std(sample)
    squares = (residuals / std) ** 2 * (sample_sizes / np.maximum(sample_sizes - 1, 1))[
        labels, None
    ]
    # A singleton has no sample variance, so its mean gets the variance of a single entry.
    is_singleton = sample_sizes[labels] == 1
    squares[:, is_singleton] = observed_counts[[0, -1]][:, is_singleton] ** 2
    squares *= (1 - sample_sizes / sizes)[labels, None]
    deviations = std * np.sqrt(_pool_directions(squares, labels))
    return _divide_or_zero(deviations, _pool_directions(observed_counts, labels))


def _estimate_degrees(
    strengths: np.ndarray, labels: np.ndarray, block_totals: np.ndarray, sample: Summary
) -> np.ndarray:
    """Return degrees that sum to `block_totals`, from edge weight sums into the sample."""
    if (strengths >= 0).all():
        return strengths * _divide_or_zero(block_totals, np.bincount(labels, strengths))[labels]
    # Signed strengths can sum to zero, so the correction is additive.
    degrees = strengths * (len(labels) / sample.n_vertices)
    return degrees + ((block_totals - np.bincount(labels, degrees)) / np.bincount(labels))[labels]


def _scale_lengths(sample: Summary, sizes: np.ndarray, pair_count: float) -> tuple[float, float]:
    """Extrapolate both description lengths: the labels by vertex count, the rest by pair count."""
    sample_nats, full_nats = (float(s @ np.log(s.sum() / s)) for s in (sample.sizes, sizes))
    scale, fit = float(pair_count / max(sample.pairs.sum(), 1)), sample.fit
    return (fit.description_length - sample_nats) * scale + full_nats, fit.one_block_length * scale


def sort_blocks_by_size(summary: Summary) -> Summary:
    """Return `summary` with its blocks numbered by decreasing size."""
    order = np.argsort(-summary.sizes, kind="stable")
    if summary.standard_errors is not None:
        summary = replace(summary, standard_errors=summary.standard_errors[np.ix_(order, order)])
    return coarsen_summary(summary, np.argsort(order)[summary.labels])
