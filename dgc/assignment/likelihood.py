"""Build the likelihood tables of a new vertex for each block of a summary."""

from typing import Any

import numpy as np

from dgc.assignment.likelihood_tables import Likelihood
from dgc.assignment.pair_tables import PairFunction, PairStatistics, tabulate_pairs, transpose_table
from dgc.summary import derived_statistics
from dgc.summary.block_pairs import reserve_block_memory
from dgc.summary.derived_statistics import get_edge_counts
from dgc.summary.summary import Summary

#: At this gamma shape, the degree distribution is approximately Poisson.
_MAX_GAMMA_SHAPE = 1e4
#: Peak bytes per stored entry while the tables are built.
_TABLE_ENTRY_BYTES = 80


def build_likelihood(summary: Summary, is_representative: bool, lists_observed: bool) -> Likelihood:
    """Return the tables that score a vertex by its edges to the vertices of `summary`.

    Parameters
    ----------
    is_representative : whether the vertex's degree is distributed like those in the summary, as in
        a uniform sample. A vertex that was recently added to a network tends to have fewer edges.
    lists_observed : whether the vertex's mask lists its observed pairs
    """
    entry_count = 2 * get_edge_counts(summary).nnz + summary.k + 4 * summary.n_vertices
    entry_count += 0 if summary.mask_counts is None else 2 * summary.mask_counts.nnz
    description = f"The likelihood of {summary.k:,} blocks"
    reserve_block_memory(description, _TABLE_ENTRY_BYTES * min(entry_count, summary.k**2))
    is_least_squares, gamma_shape = summary.model == "least-squares", None
    if summary.model == "degree-corrected":
        gamma_shape = _estimate_gamma_shape(summary) if is_representative else 1e-3
    compute_terms = _make_gaussian_terms(summary) if is_least_squares else _make_edge_terms(summary)
    tables = tabulate_pairs(summary, compute_terms)
    log_priors = np.log(sizes := summary.sizes.astype(float))[None]
    if summary.n_left is not None:
        is_second_side = derived_statistics.get_second_side_mask(summary)
        log_priors = np.where([~is_second_side, is_second_side], log_priors, -np.inf)
    directional_tables: list[Any] = [
        pair_table
        if pair_table is None
        else [transpose_table(pair_table), pair_table][: 1 + summary.directed]
        for pair_table in tables
    ]
    exposures = np.array([sizes @ table for table in directional_tables[2]])
    return Likelihood._make(
        [*directional_tables, exposures, log_priors, gamma_shape, lists_observed]
    )


def _make_gaussian_terms(summary: Summary) -> PairFunction:
    """Return the function from block pairs to `per_sum`, `per_edge` and `per_pair`."""
    mean, std = summary.global_mean, derived_statistics.compute_residual_std(summary)

    def compute_terms(pairs: PairStatistics) -> tuple[np.ndarray | None, ...]:
        # Scores are relative to the one-block model, so a large offset does not cancel in them.
        effects = (pairs.means - mean) / std * pairs.is_possible
        return effects / std, None, effects * (effects / 2 + mean / std)

    return compute_terms


def _make_edge_terms(summary: Summary) -> PairFunction:
    """Return the same function as `_make_gaussian_terms`, for the two count models."""
    density = np.clip(get_edge_counts(summary).sum() / max(summary.pair_count, 1), 1e-12, 0.5)
    moments = derived_statistics.compute_weight_moments(summary) if summary.weighted else None

    def compute_terms(pairs: PairStatistics) -> tuple[np.ndarray | None, ...]:
        # A pseudocount of 0.5 edges at the mean density keeps every probability positive.
        probabilities = (pairs.edge_counts + 0.5) / (pairs.pair_counts + 0.5 / density)
        per_sum, per_edge, per_pair = None, np.log(probabilities), probabilities
        if summary.model == "bernoulli":
            per_pair = -np.log1p(-probabilities)
            per_edge += per_pair
        if moments is not None:
            means = moments.estimate_means(pairs.sums, pairs.edge_counts)
            per_sum = means / moments.std / moments.std
            per_edge -= (means / moments.std) ** 2 / 2
        return per_sum, per_edge, per_pair * pairs.is_possible

    return compute_terms


def _estimate_gamma_shape(summary: Summary) -> float:
    """Return the moment estimate of the gamma shape for the overdispersion of degrees in blocks."""
    if summary.weighted:
        return 1.0
    degrees, labels = summary.out_degrees, summary.labels
    means = (np.bincount(labels, degrees) / summary.sizes)[labels]
    excess_variance = ((degrees - means) ** 2 - means).sum()
    shape = (means**2).sum() / excess_variance if excess_variance > 0 else np.inf
    return float(min(shape, _MAX_GAMMA_SHAPE))
