"""The sparse statistics agree with the dense objective, and their deltas with recomputed costs."""

from math import comb, log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.blockmodel.problem import open_problem
from dgc.blockmodel.sparse.contraction import compact_parents, contract_nodes, make_parents
from dgc.blockmodel.sparse.kernels.sweeps import SweepOptions
from dgc.blockmodel.sparse.length import NestedObjective, compute_nested_lengths
from dgc.blockmodel.sparse.nested_blocks import NestedBlocks
from tests.blockmodel.strategies import labeled_graphs, seeds

count_models = st.sampled_from(["degree-corrected", "bernoulli"])


@given(labeled_graphs(), count_models)
def test_one_level_has_the_flat_length(case, model):
    graph, _, _, labels = case
    with open_problem(graph, model) as problem:
        expected = problem.evaluate_labels(labels).cost, problem.coarsest_partition.cost
    lengths, root_length = compute_nested_lengths(graph, model, [labels])
    assert (lengths[0], root_length) == pytest.approx(expected, rel=1e-6, abs=1e-4)


@pytest.mark.parametrize("model", ["degree-corrected", "bernoulli"])
def test_one_level_of_a_two_mode_graph_has_the_flat_length(make_graph, model):
    graph, labels = make_graph("two-mode")
    summary = dgc.summarize(graph, labels, model)
    lengths, root_length = compute_nested_lengths(graph, model, [summary.labels])
    assert lengths[0] == pytest.approx(summary.fit.description_length)
    assert root_length == pytest.approx(summary.fit.one_block_length)


def test_upper_level_replaces_the_flat_prior_of_the_block_matrix():
    """Four triangles in two parents: each parent has 3 block pairs and 6 edges."""
    graph = dgc.load(np.kron(np.eye(4), 1 - np.eye(3)))
    labels = np.arange(12) // 3
    (nested_length, _), _ = compute_nested_lengths(graph, "degree-corrected", [labels, labels // 2])
    (flat_length,), _ = compute_nested_lengths(graph, "degree-corrected", [labels])
    matrix_length = 2 * log(comb(3 + 6 - 1, 6)) + log(comb(3 + 12 - 1, 12))
    partition_length = log(comb(3, 1) * comb(4, 2) * 4) + log(2)
    assert nested_length - flat_length == pytest.approx(
        matrix_length + partition_length - log(comb(10 + 12 - 1, 12))
    )


@pytest.mark.parametrize("kind", ["items", "groups", "blocks"])
@given(labeled_graphs(), count_models, seeds)
def test_delta_of_each_move_matches_the_recomputed_cost(kind, case, model, seed):
    graph, _, _, labels = case
    rng = np.random.default_rng(seed)
    with open_problem(graph, model) as problem:
        objective = NestedObjective(problem)
        node_graph = objective.read_graph(np.arange(len(labels), dtype=np.int32))
    spec = objective.spec._replace(precision=0.7)
    parents = make_parents([labels, labels // 2, labels // 6, 0 * labels])
    for _ in range(6):
        blocks = NestedBlocks(spec, node_graph, parents)
        level = 0 if kind == "groups" else int(rng.integers(3))
        if kind == "groups":
            split_labels = 2 * parents[0] + rng.integers(2, size=len(labels))
            groups = compact_parents([split_labels])[0]
            group_labels = make_parents([groups, parents[0]])[1]
            nodes = blocks.select_groups(contract_nodes(node_graph, groups), group_labels)
        else:
            nodes = blocks.select_items(level) if kind == "items" else blocks.select_blocks(level)
        # One node moves at a time, since cached slopes are exact only until the next move.
        nodes.sweep.best_targets[:] = nodes.sweep.labels[nodes.first_node + rng.choice(nodes.rows)]
        options = SweepOptions(temperature=50.0, sample_count=2, seed=int(rng.integers(2**31)))
        blocks.run_sweep(nodes._replace(rows=rng.choice(nodes.rows, 1)), options, "")
        if kind == "groups":
            blocks.labels[:] = group_labels[groups]
        elif kind == "blocks":
            blocks.apply_merges(nodes)
        parents = blocks.get_parents()
        recomputed_blocks = NestedBlocks(spec, node_graph, parents)
        assert sum(blocks.compute_level_costs(0.7)) == pytest.approx(
            recomputed_blocks.cost, abs=1e-6
        )
        assert blocks.block_counts == recomputed_blocks.block_counts
        # Masked degree correction has fractional weights, whose exposure change is interpolated.
        tolerance = 0.05 if graph.masked and model == "degree-corrected" else 1e-3
        assert blocks.cost == pytest.approx(recomputed_blocks.cost, abs=tolerance)
