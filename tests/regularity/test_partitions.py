"""Tests of the three methods of `dgc.regular_partition`."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score as nmi

import dgc
from dgc.execution.pass_runner import PassRunner
from dgc.regularity import alon
from dgc.regularity.equitable_partition import PartitionConstraints
from dgc.regularity.pair_statistics import compute_pair_statistics
from dgc.regularity.passes.class_pairs import map_pairs

parametrize_methods = pytest.mark.parametrize("method", ["blocks", "alon", "frieze-kannan"])


def assert_equitable(partition):
    labels = partition.labels
    assert set(np.bincount(labels[labels >= 0])) == {partition.class_size}
    assert partition.class_size >= partition.min_size
    assert (labels == -1).sum() == partition.n_exceptional <= partition.epsilon * len(labels)
    assert set(partition.communities) == set(range(partition.n_communities))
    if partition.sample is None:
        for r in range(partition.k):
            assert len(set(partition.communities[labels == r])) == 1


@pytest.mark.parametrize("random_sizes", [False, True])
def test_paper_model_is_recovered(random_sizes, sample_sbm):
    for seed in range(10 if random_sizes else 20):
        rng = np.random.default_rng(seed)
        true_labels = rng.integers(4, size=784) if random_sizes else rng.permutation(784) % 4
        partition = dgc.regular_partition(
            sp.csr_array(sample_sbm(true_labels, seed)), 0.1, seed=seed
        )
        assert_equitable(partition)
        assert nmi(true_labels, partition.communities) >= 0.99
        assert partition.k <= 16
        assert set(partition.report.verdicts.ravel()) <= {"certified", "random-like"}


def test_block_below_min_size_forms_a_community(sample_sbm):
    true_labels = np.repeat([0, 1, 2], [200, 200, 25])
    probabilities = [[0.5, 0.1, 0.1], [0.1, 0.5, 0.1], [0.1, 0.1, 0.95]]
    partition = dgc.regular_partition(sample_sbm(true_labels, densities=probabilities))
    assert (partition.k, partition.n_exceptional) == (2, 25)
    assert (partition.communities == true_labels).all()


def test_separated_point_clusters_give_few_classes():
    true_labels = np.arange(450) % 3
    points = np.random.default_rng(0).normal(size=(450, 3)) + 30 * np.eye(3)[true_labels]
    partition = dgc.regular_partition(dgc.kernel_graph(points, bandwidth=25))
    assert partition.regular
    assert partition.k <= 6
    assert nmi(true_labels, partition.communities) == 1


@parametrize_methods
def test_stop_at_min_size_is_reported(method, verify_witnesses):
    half_graph = np.triu(np.ones((300, 300)), 1)
    partition = dgc.regular_partition(half_graph, 0.01, method=method, min_size=60)
    assert_equitable(partition)
    assert not partition.regular
    assert "not" in repr(partition) and "smallest class size, 60" in repr(partition)
    assert verify_witnesses(half_graph, partition.report) > 0


@parametrize_methods
@pytest.mark.parametrize(
    "matrix",
    [
        np.zeros((1, 1)),
        np.array([[0, 1], [1, 0]]),
        sp.csr_array((50, 50)),
        np.ones((41, 41)),
        np.pad(np.zeros((30, 30)), (1, 0), constant_values=1),
        np.random.default_rng(0).normal(size=(60, 60)),
        np.random.default_rng(0).random((70, 45)) < 0.3,
        np.random.default_rng(0).random((3, 200)),
    ],
    ids=["vertex", "edge", "empty", "complete", "star", "signed", "two-mode", "unbalanced"],
)
def test_degenerate_graphs_get_equitable_partitions(matrix, method):
    partition = dgc.regular_partition(matrix, method=method)
    assert_equitable(partition)
    if partition.n_left:
        for groups in partition.labels, partition.communities:
            left_groups, right_groups = np.split(groups, [partition.n_left])
            assert set(left_groups) & set(right_groups) <= {-1}


def test_alon_refines_until_pairs_are_regular(sample_sbm):
    true_labels = np.arange(512) % 2
    partition = dgc.regular_partition(
        sample_sbm(true_labels, densities=[[0.8, 0.3], [0.3, 0.1]]), 0.25, method="alon"
    )
    assert [step.k for step in partition.history] == [2 << i for i in range(len(partition.history))]
    assert partition.history[0].irregularity == 1
    assert partition.regular and partition.report.regular
    fractions = np.bincount(partition.labels, true_labels) / partition.class_size
    assert np.minimum(fractions, 1 - fractions).mean() < 0.05


@pytest.mark.parametrize("convert_matrix", [np.asarray, sp.csr_array])
def test_alon_conditions_classify_planted_pairs(convert_matrix, sample_sbm):
    # Class 0 has two halves. Classes 1 to 4 connect to it sparsely, with unequal degrees, with
    # correlated neighborhoods, and uniformly.
    probabilities = np.zeros((8, 8))
    probabilities[:2, 2:] = [[5e-4, 0.7, 0.3, 0.8, 0.2, 0.5], [5e-4, 0.7, 0.3, 0.2, 0.8, 0.5]]
    blocks = np.arange(8).repeat([150, 150, 150, 75, 75, 75, 75, 150])
    graph = dgc.load(convert_matrix(sample_sbm(blocks, densities=probabilities)))
    labels = np.array([0, 0, 1, 2, 2, 3, 3, 4])[blocks]
    with PassRunner(graph) as runner:
        classes, criterion, pairs = compute_pair_statistics(runner, labels, 0.1)
        evaluate = partial(alon.evaluate_conditions, criterion=criterion, seed=0)
        batches = map_pairs(runner, classes, pairs[1:5], evaluate)
        codes = np.concatenate([codes for _, codes in batches])
    expected = [alon.LOW_DENSITY, alon.DEVIANT_DEGREES, alon.COMMON_NEIGHBORS, alon.NO_CONDITION]
    assert codes.tolist() == expected


def test_frieze_kannan_reduces_cut_norm_below_epsilon(sample_sbm):
    true_labels = np.arange(784) % 4
    matrix = sample_sbm(true_labels)
    partition = dgc.regular_partition(matrix, 0.02, method="frieze-kannan")
    assert_equitable(partition)
    assert partition.history[0].irregularity > 0.05
    assert partition.regular and partition.cut_norm.upper <= 0.02
    assert nmi(true_labels, partition.communities) > 0.9


def test_distributed_partition_equals_threaded_partition(monkeypatch, on_cluster):
    graph = dgc.generate(200, matrix=[[0.8, 0.3], [0.3, 0.1]], seed=1).graph
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 9_000)
    options = {"epsilon": 0.1, "method": "alon", "min_size": 50}
    expected = dgc.regular_partition(graph, **options)
    with on_cluster():
        actual = dgc.regular_partition(graph, **options)
    assert (actual.labels == expected.labels).all()
    assert (actual.communities == expected.communities).all()


@pytest.mark.parametrize(("method", "epsilon"), [("blocks", 0.1), ("frieze-kannan", 0.02)])
def test_sampling_assigns_all_vertices_and_defers_check(method, epsilon, sample_sbm):
    true_labels = np.arange(1500) % 4
    matrix = sample_sbm(true_labels)
    partition = dgc.regular_partition(matrix, epsilon, sample=500, method=method)
    assert_equitable(partition)
    assert nmi(true_labels, partition.communities) > 0.9
    assert partition.sample_size == partition.sample.n_vertices == 500
    assert "sample of 500" in repr(partition)
    assert "_result" not in vars(partition)
    assert (partition.report.labels == partition.labels).all()
    if method == "blocks":
        assert partition.regular
        errors = np.abs(partition.densities - partition.report.densities)
        assert (errors <= 5 * partition.standard_errors + 1e-4).all()


def test_sample_of_sparse_graph_only_initializes_search():
    planted = dgc.generate(3000, 3, degree=60, seed=1)
    partition = dgc.regular_partition(planted.graph, sample=0.3)
    assert partition.regular and partition.sample is None
    assert partition.sample_size >= 900
    assert nmi(planted.labels, partition.communities) > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "blocks, alon, frieze-kannan"),
        ({"min_size": 0}, "positive integer"),
        ({"min_size": 50}, "Lower min_size"),
        ({"sample": "some"}, "sample"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.regular_partition(np.ones((20, 20)), **options)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.floats(0.01, 0.5))
def test_find_largest_size_matches_brute_force(sizes, epsilon):
    n, groups = sum(sizes), np.arange(len(sizes)).repeat(sizes)
    constraints = PartitionConstraints(n, None, epsilon, 1)
    size = constraints.find_largest_size(groups)
    assert size == max(i for i in range(1, 61) if np.mod(sizes, i).sum() / n <= epsilon)
    labels = constraints.split_groups([groups], np.zeros(n), size)
    assert all(len(set(groups[labels == r])) == 1 for r in range(labels.max() + 1))
