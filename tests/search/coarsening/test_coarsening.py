"""Local moves and contraction, on single-slab and multi-slab graphs."""

import numpy as np
import pytest
import scipy.sparse as sp

import dgc
from dgc.graph import graph as graph_module
from dgc.search.coarsening import contraction
from dgc.search.coarsening.contraction import contract_graph
from dgc.search.coarsening.local_moves import cluster_nodes


@pytest.fixture(params=[1 << 22, 500], ids=["one slab", "many slabs"])
def slab_entries(request, monkeypatch):
    monkeypatch.setattr(graph_module, "SLAB_ENTRIES", request.param)
    monkeypatch.setattr(contraction, "BUCKET_ENTRIES", 300)


def make_matrix(directed=False, density=0.04, n=150):
    matrix = sp.random_array((n, n), density=density, rng=0, format="csr")
    return matrix if directed else matrix + matrix.T


def force_spills(monkeypatch):
    monkeypatch.setattr(contraction, "_fits_in_memory", lambda *_: False)


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize(("directed", "density"), [(False, 0.04), (True, 0.04), (True, 0.9)])
def test_contraction_equals_the_matrix_product(
    slab_entries, monkeypatch, directed, density, spills
):
    if spills:
        force_spills(monkeypatch)
    matrix = make_matrix(directed, density).toarray()
    labels = 2 * np.random.default_rng(0).integers(30, size=len(matrix))
    indicator, graph = np.eye(labels.max() + 1)[labels], dgc.load(matrix)
    expected, actual = indicator.T @ matrix @ indicator, contract_graph(graph, labels)
    np.testing.assert_allclose(actual.to_scipy().toarray(), expected)
    assert actual.to_scipy().has_sorted_indices and actual.directed == directed
    assert actual.n_entries == np.count_nonzero(expected)
    assert actual.n_loops == np.count_nonzero(expected.diagonal())
    if directed:
        transpose = actual.channels.in_matrix.read_rows(0, len(expected))
        np.testing.assert_allclose(transpose.to_dense(len(expected)), expected.T)
    edge_counts = indicator.T @ (matrix != 0) @ indicator
    actual = contract_graph(graph, labels, count_edges=True, ignore_directions=True)
    np.testing.assert_array_equal(
        actual.to_scipy().toarray(), edge_counts + directed * edge_counts.T
    )


@pytest.mark.parametrize("merge_only", [False, True])
def test_the_endpoints_of_an_edge_do_not_swap_clusters(slab_entries, merge_only):
    matrix = sp.eye_array(400, k=200) + sp.eye_array(400, k=-200)
    labels = cluster_nodes(dgc.load(matrix), np.ones(400), 0.01, 0, merge_only=merge_only)
    np.testing.assert_array_equal(labels, np.arange(400) % 200)


def test_concurrent_moves_respect_the_cluster_size_limit(slab_entries):
    star = sp.coo_array((np.ones(299), (np.zeros(299, int), np.arange(1, 300))), (300, 300))
    labels = cluster_nodes(dgc.load(star + star.T), np.ones(300), 1 / 10.5, 0)
    assert np.bincount(labels).max() == 11


def test_merged_clusters_are_connected_and_respect_constraints(slab_entries):
    matrix, constraints = make_matrix(), np.arange(150) % 2
    labels = cluster_nodes(dgc.load(matrix), np.ones(150), 0.02, 0, constraints, merge_only=True)
    assert len(set(zip(labels, constraints, strict=True))) == labels.max() + 1 < 75
    internal_edges = matrix.multiply(labels[:, None] == labels) != 0
    assert sp.csgraph.connected_components(internal_edges)[0] == labels.max() + 1


def test_results_depend_on_neither_scheduler_nor_budget(monkeypatch, on_cluster, tmp_path):
    monkeypatch.setattr(graph_module, "SLAB_ENTRIES", 1000)

    def coarsen_twice(graph):
        labels = cluster_nodes(graph, np.ones(150), 0.2, 3, sweep_count=2)
        coarse_graph = contract_graph(graph, labels)
        coarse_labels = cluster_nodes(coarse_graph, np.bincount(labels), 0.02, 3, sweep_count=2)
        return coarse_labels[labels].tolist(), coarse_graph.to_scipy().data.tolist()

    expected = coarsen_twice(dgc.load(make_matrix(directed=True)))
    force_spills(monkeypatch)
    stored_graph = dgc.ingest(make_matrix(directed=True), tmp_path / "graph.zarr")
    with on_cluster():
        assert coarsen_twice(stored_graph) == expected
