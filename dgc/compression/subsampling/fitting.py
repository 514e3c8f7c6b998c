"""Fit a vertex sample, then assign the other vertices by their edges into it."""

from dataclasses import replace

import numpy as np

from dgc.assignment.passes.hard_assignment import assign_vertices
from dgc.blockmodel.problem import open_problem
from dgc.blockmodel.vertex_moves import run_sweeps
from dgc.compression.full_fit import fit_blocks, validate_block_count
from dgc.compression.subsampling import sample_size
from dgc.compression.subsampling.summary_estimation import estimate_summary, sort_blocks_by_size
from dgc.compression.subsampling.vertex_sample import SampleSize
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.summary.from_partition import build_summary
from dgc.summary.seed_validation import validate_seed
from dgc.summary.summary import Summary

#: The maximum number of greedy sweeps over a sparse graph after an accurate sample fit.
_MAX_SWEEP_COUNT = 3


def fit_sample(
    graph: Graph,
    sample: SampleSize,
    k: int | None = None,
    model: str | None = None,
    seed: int = 0,
    effort: str = "normal",
) -> Summary:
    """Compress a graph from a uniform sample, which is doubled until it recovers the blocks.

    Only the sampled rows of a dense graph are read, so its summary contains estimates. A sparse
    graph is refined by full passes. If sampling would save no time, the whole graph is fitted and
    `sample_size` is None.
    """
    validate_block_count(graph, k)
    seed = validate_seed(seed)
    fit = sample_size.find_sufficient_sample(graph, sample, k, model, seed, effort)
    if fit is None:
        return fit_blocks(graph, k, model, seed, effort)
    reference = fit.reference_vertices
    report_progress(f"assigning {graph.n_vertices:,} vertices from a sample of {fit.size:,}")
    if not sample_size.is_sparse(graph):
        return sort_blocks_by_size(estimate_summary(graph, fit.summary, reference))
    labels = assign_vertices(graph, np.arange(graph.n_vertices), reference).labels
    labels[reference.indices] = reference.labels
    if fit.error_rate <= sample_size.DEFAULT_ERROR_RATE:
        summary = _refine_labels(graph, labels, k, fit.summary.model, seed)
    else:
        summary = fit_blocks(graph, k, fit.summary.model, seed, effort, labels)
    return replace(summary, sample_size=fit.size, standard_errors=np.zeros((summary.k, summary.k)))


def extend_partition(
    graph: Graph, indices: np.ndarray, labels: np.ndarray, seed: int = 0
) -> Summary:
    """Estimate the whole graph's summary from any partition of the uniform sample `indices`.

    `labels` must use every value from 0 to k - 1. The blocks are not renumbered.
    """
    with open_problem(sample_size.extract_sample(graph, indices), None, False) as problem:
        summary = build_summary(problem, problem.evaluate_labels(labels), seed=seed, renumber=False)
    return estimate_summary(graph, summary, sample_size.make_reference(graph, indices, summary))


def _refine_labels(
    graph: Graph, labels: np.ndarray, k: int | None, model: str, seed: int
) -> Summary:
    """Run greedy sweeps on the whole graph, and return a summary with exact statistics."""
    with open_problem(graph, model, k is None) as problem:
        initial_partition, rng = problem.evaluate_labels(labels), np.random.default_rng(seed)
        refined_partition = run_sweeps(
            problem, initial_partition, [0.0] * _MAX_SWEEP_COUNT, rng
        ).partition
        return build_summary(
            problem,
            refined_partition if k in (None, refined_partition.k) else initial_partition,
            seed=seed,
        )
