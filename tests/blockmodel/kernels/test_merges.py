"""The merge kernels against exhaustive search."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dgc.blockmodel.kernels.merges import MergeLimits, find_nearest_blocks, run_greedy_merges
from dgc.blockmodel.kernels.state import allocate_move
from dgc.blockmodel.problem import open_problem
from tests.blockmodel.strategies import labeled_graphs, models, recompute_cost, seeds


@given(labeled_graphs(), models)
def test_first_merge_has_minimum_cost_and_updates_statistics(case, model):
    graph, _, _, labels = case
    with open_problem(graph, model) as problem:
        statistics = problem.evaluate_labels(labels).statistics
        k, spec = len(statistics.sizes), problem.objective.make_spec(statistics)
        candidates, merges = np.tile(np.arange(k), (k, 1)), np.zeros((k, 2), np.int64)
        limits = MergeLimits(np.zeros(1), forced_count=1, max_uphill_cost=0.0)
        move = allocate_move(statistics)
        assert run_greedy_merges(
            spec, statistics, move, candidates, limits, merges, np.zeros((4, k))
        )
        source, target = merges[0]
        merged_labels = np.where(labels == source, target, labels)
        min_cost = min(
            recompute_cost(problem, spec, np.where(labels == r, s, labels))
            for r in range(min(k, 5))
            for s in range(r)
        )
        assert recompute_cost(problem, spec, merged_labels) <= min_cost + 1e-6
        expected = problem.evaluate_labels(merged_labels).statistics
    is_kept = np.arange(k) != source
    np.testing.assert_allclose(statistics.sums[:, is_kept][:, :, is_kept], expected.sums, atol=1e-6)
    np.testing.assert_array_equal(statistics.degree_counts[:, is_kept], expected.degree_counts)


@given(seeds, st.integers(1, 6))
def test_nearest_blocks_are_sorted_and_exclude_the_query(seed, candidate_count):
    rng, query_blocks = np.random.default_rng(seed), np.array([0, 3, 4])
    distances = np.where(rng.random((3, 8)) < 0.4, np.inf, rng.normal(size=(3, 8)))
    candidates = np.full((8, candidate_count), -1)
    find_nearest_blocks(distances.astype(np.float32), query_blocks, candidates)
    distances[np.arange(3), query_blocks] = np.inf
    order = distances.argsort(axis=1)[:, :candidate_count]
    expected = np.where(np.take_along_axis(distances, order, 1) < np.inf, order, -1)
    np.testing.assert_array_equal(candidates[query_blocks], expected)
    assert (np.delete(candidates, query_blocks, 0) == -1).all()
