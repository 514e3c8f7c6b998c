"""Modularity on the vertices: its resolution, a fixed n_clusters, directions, units and memory."""

import random
import re

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score as ari

import dgc
from dgc.clustering.components import find_components
from dgc.execution.memory_budget import MemoryBudget


def make_clique_ring(clique_count, clique_size):
    return nx.to_scipy_sparse_array(nx.ring_of_cliques(clique_count, clique_size), dtype=float)


def make_gaussian_graph(sizes, separation):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    centers = separation * rng.normal(size=(len(sizes), 30))
    return dgc.build_knn_graph(centers[labels] + rng.normal(size=(len(labels), 30))), labels


def make_weighted_matrix(directed=False):
    matrix = dgc.generate(200, 4, mixing=0.15, directed=directed).graph.to_scipy()
    rows, columns = matrix.nonzero()
    matrix.data = 1.0 + (rows + columns) % 3
    return matrix


@pytest.fixture(scope="module")
def digits():
    points, labels = load_digits(return_X_y=True)
    return dgc.build_knn_graph(points), labels


@pytest.mark.parametrize(
    ("clique_count", "size", "resolution"),
    [(52, 5, None), (52, 5, 20), (200, 10, 50), (200, 10, None), (3000, 5, None)],
)
def test_each_clique_of_a_ring_is_a_community(clique_count, size, resolution):
    clustering = dgc.cluster(make_clique_ring(clique_count, size), resolution=resolution)
    np.testing.assert_array_equal(clustering.labels, np.arange(clique_count).repeat(size))


@pytest.mark.parametrize(("name", "resolution"), [("attachment", 1), ("digits", 50)])
def test_modularity_is_at_least_that_of_igraph(digits, name, resolution):
    matrix = digits[0].to_scipy()
    if name == "attachment":
        matrix = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(2000, 2, seed=0))
    random.seed(0)
    igraph_graph = igraph.Graph(np.column_stack(sp.triu(matrix).nonzero()).tolist())
    expected = igraph_graph.community_leiden("modularity", resolution=resolution).membership
    clustering = dgc.cluster(matrix, resolution=resolution)
    actual = igraph_graph.modularity(clustering.labels.tolist(), resolution=resolution)
    assert (clustering.modularity, clustering.resolution) == (pytest.approx(actual), resolution)
    assert actual > igraph_graph.modularity(expected, resolution=resolution) - 0.001
    subgraphs = igraph.VertexClustering(igraph_graph, clustering.labels.tolist()).subgraphs()
    assert all(subgraph.is_connected() for subgraph in subgraphs)


def test_default_resolution_does_not_oversegment_the_digits(digits):
    assert ari(digits[1], dgc.cluster(digits[0]).labels) > 0.85


@pytest.mark.parametrize("n_clusters", [None, 5])
@pytest.mark.parametrize("sizes", [(40, 100, 300, 800, 1500), (40, 60, 80, 200, 1500)])
def test_largest_of_unequal_clusters_is_not_split(sizes, n_clusters):
    graph, labels = make_gaussian_graph(sizes, separation=2)
    assert ari(labels, dgc.cluster(graph, n_clusters).labels) == 1


def test_cluster_count_above_the_default_separates_small_communities_first():
    planted = dgc.generate(
        1600,
        3,
        shares=[40, 1, 1],
        matrix=[[0.012, 0.0002, 0.0002], [0.0002, 0.5, 0.03], [0.0002, 0.03, 0.5]],
    )
    assert ari(planted.labels, dgc.cluster(planted.graph, 3).labels) > 0.98


@pytest.mark.parametrize("n_clusters", [1, 2, 7, 12, 30, 57, 60, 64])
def test_result_has_the_requested_cluster_count(n_clusters):
    matrix = sp.block_diag([make_clique_ring(12, 5), 1 - np.eye(2), np.zeros((2, 2))])
    clustering = dgc.cluster(matrix, n_clusters)
    assert clustering.n_clusters == n_clusters
    if n_clusters <= 12:
        assert np.ptp(clustering.labels[:60].reshape(12, 5), axis=1).max() == 0


@pytest.mark.parametrize("use_directions", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_modularity_counts_weights_and_optionally_directions(use_directions, dense):
    matrix = make_weighted_matrix(directed=True).toarray() + 0.01 * dense * (1 - np.eye(200))
    clustering = dgc.cluster(matrix, resolution=1.5, use_directions=use_directions)
    matrix = matrix if use_directions else matrix + matrix.T
    null_model = np.outer(matrix.sum(axis=1), matrix.sum(axis=0)) / matrix.sum()
    is_inner = clustering.labels[:, None] == clustering.labels
    expected = (matrix - 1.5 * null_model)[is_inner].sum() / matrix.sum()
    assert (clustering.n_clusters, clustering.modularity) == (4, pytest.approx(expected))


def test_directed_modularity_keeps_a_source_with_its_targets():
    edges = [(0, 1), (0, 2), (0, 3), (1, 2), (4, 5), (5, 6), (6, 4), (3, 4)]
    graph = nx.DiGraph(edges)
    clustering = dgc.cluster(graph, resolution=1, use_directions=True)
    groups = [
        set(clustering.ids[clustering.labels == label].tolist()) for label in clustering.classes
    ]
    assert groups == [{0, 1, 2, 3}, {4, 5, 6}]
    assert clustering.modularity == pytest.approx(nx.community.modularity(graph, groups))


@pytest.mark.parametrize(
    ("method", "n_clusters"),
    [("modularity", None), ("modularity", 9), ("spectral", 4), ("soft", 4)],
)
@pytest.mark.filterwarnings("error")
def test_labels_do_not_depend_on_the_unit_of_the_weights(method, n_clusters):
    matrix = make_weighted_matrix()
    expected = dgc.cluster(matrix, n_clusters, method)
    for unit in 1e-200, 1e-7, 0.3, 1e306:
        actual = dgc.cluster(matrix * unit, n_clusters, method)
        np.testing.assert_array_equal(actual.labels, expected.labels)
        assert actual.resolution == expected.resolution


def test_summary_with_many_blocks_is_clustered_without_dense_matrices():
    graph, cliques = dgc.load(make_clique_ring(500, 8)), np.arange(4000) // 8
    summary = dgc.summarize(graph, np.arange(4000) // 2)
    for clustering in dgc.cluster(summary), dgc.cluster(graph, summary=summary):
        assert (clustering.n_blocks, ari(cliques, clustering.labels)) == (2000, 1)
        assert clustering.modularity == pytest.approx(28 / 29 - clustering.resolution / 500)
    assert "reduced" not in vars(summary)


def test_many_slabs_in_temporary_files_give_the_same_labels(monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 2000)
    planted = dgc.generate(300, 6, mixing=0.2)
    expected = dgc.cluster(planted.graph, resolution=1)
    assert len(planted.graph.borders) > 4 and ari(planted.labels, expected.labels) == 1
    monkeypatch.setattr("dgc.search.coarsening.contraction._fits_in_memory", lambda *_: False)
    actual = dgc.cluster(planted.graph, resolution=1)
    assert (actual.labels.tolist(), actual.modularity) == (
        expected.labels.tolist(),
        expected.modularity,
    )


def test_components_span_slabs(monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 300)
    matrix = sp.random_array((400, 400), density=0.002, rng=0, format="csr")
    expected = sp.csgraph.connected_components(matrix, directed=False)[1]
    np.testing.assert_array_equal(find_components(dgc.load(matrix)).labels, expected)


def test_insufficient_budget_raises_before_any_pass(monkeypatch):
    leaves = np.arange(1, 400_000)
    star = sp.coo_array((np.ones(len(leaves)), (0 * leaves, leaves)), (400_000, 400_000))
    graph = dgc.load(star + star.T)
    memory_limit = MemoryBudget("1TiB").get_committed_bytes()
    with monkeypatch.context() as patch, pytest.raises(dgc.BudgetError) as error:
        patch.delattr("dgc.execution.pass_runner.PassRunner.run_pass")
        dgc.cluster(graph, memory=memory_limit)
    assert dgc.cluster(graph, memory=re.search(r"needs (\S+)", str(error.value))[1]).n_clusters == 1
