"""Incremental move and merge deltas against the recomputed objective."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.blockmodel.kernels.costs import compute_current_cost, compute_join_cost
from dgc.blockmodel.kernels.move_statistics import gather_block, gather_vertex
from dgc.blockmodel.kernels.state import allocate_move
from dgc.blockmodel.objective import MODELS
from dgc.blockmodel.problem import open_problem
from dgc.graph.labels import LABEL_DTYPE
from dgc.jit.decorators import jit_kernel
from tests.blockmodel.strategies import encode_graph, labeled_graphs, recompute_cost


@jit_kernel
def fill_join_costs(spec, slab, labels, statistics, move, is_merge, out):
    current_costs, join_costs, source = out[0], out[1], np.int64(labels[0])
    for r in range(len(join_costs)):
        current_costs[r] = compute_current_cost(spec, statistics, move, r)
    if is_merge:
        gather_block(statistics, source, move)
    else:
        gather_vertex(spec, slab, np.int64(0), labels, labels[:0], move)
    for r in range(len(join_costs)):
        join_costs[r] = compute_join_cost(spec, statistics, current_costs, move, source, r)


def compute_deltas(problem, spec, labels, is_merge):
    """Return the incremental and recomputed deltas of moving vertex 0, or merging its block."""
    statistics, source = problem.evaluate_labels(labels).statistics, labels[0]
    k, move = len(statistics.sizes), allocate_move(statistics)
    costs = np.zeros((2, k))
    fill_join_costs(spec, encode_graph(problem), labels, statistics, move, is_merge, costs)
    is_moved = labels == source if is_merge else np.arange(len(labels)) == 0
    expected = np.array(
        [recompute_cost(problem, spec, np.where(is_moved, r, labels)) for r in range(k)]
    )
    return costs[1] - costs[1, source], expected - expected[source]


@pytest.mark.parametrize("model", MODELS)
@given(labeled_graphs(), st.booleans(), st.booleans())
def test_move_and_merge_deltas_match_recomputed_objective(model, case, is_merge, choose_k):
    graph, _, _, labels = case
    with open_problem(graph, model, choose_k) as problem:
        spec = problem.objective.spec._replace(precision=0.7)
        actual, expected = compute_deltas(problem, spec, labels, is_merge)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("model, unobserved_count", [("bernoulli", 0), ("degree-corrected", 3000)])
def test_series_approximation_is_accurate_for_large_sparse_blocks(model, unobserved_count):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((300, 300)) < 0.02, 1)
    unobserved = rng.integers(300, size=(unobserved_count, 2)) if unobserved_count else None
    labels = (np.arange(300) % 10).astype(LABEL_DTYPE)
    with open_problem(dgc.masked(upper | upper.T, unobserved), model) as problem:
        actual, expected = compute_deltas(problem, problem.objective.spec, labels, False)
    np.testing.assert_allclose(actual, expected, atol=1e-3)
