import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score as nmi

import dgc


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("n_clusters", [None, 6])
def test_planted_communities_are_recovered(n_clusters, directed):
    planted = dgc.generate(900, 6, mixing=0.3, degree_corrected=True, directed=directed)
    clustering = dgc.cluster(planted.graph, n_clusters)
    assert (clustering.method, clustering.n_clusters) == ("modularity", 6)
    # Even the generating model misassigns some low-degree vertices.
    baseline_nmi = nmi(planted.labels, dgc.compress(planted.graph, 6).labels)
    assert nmi(planted.labels, clustering.labels) > baseline_nmi - 0.02 > 0.9


@pytest.mark.parametrize(
    "method", ["spectral", "kernel-kmeans", "dominant-sets", "soft", "two-phase"]
)
def test_other_methods_recover_network_communities(method):
    planted = dgc.generate(600, 3, degree=30, mixing=0.15)
    assert nmi(planted.labels, dgc.cluster(planted.graph, 3, method).labels) > 0.95


def test_modularity_merges_disassortative_block_pairs():
    planted = dgc.generate(800, 4, mixing=0.05, assortative=False)
    summary = dgc.compress(planted.graph)
    assert (summary.k, dgc.cluster(summary).n_clusters) == (4, 2)


def test_resolution_one_attains_maximum_modularity_on_karate_club():
    graph = nx.Graph(nx.karate_club_graph().edges)
    clustering = dgc.cluster(list(graph.edges), resolution=1)
    groups = [
        set(clustering.ids[clustering.labels == label].tolist()) for label in clustering.classes
    ]
    assert nx.community.modularity(graph, groups) == pytest.approx(0.4198, abs=1e-4)


def test_small_components_are_separate_clusters_only_if_count_is_estimated():
    planted = dgc.generate(400, 2, mixing=0.1)
    matrix = sp.block_diag([planted.graph.to_scipy(), *[1 - np.eye(3)] * 10, np.zeros((2, 2))])
    assert dgc.cluster(matrix).sizes.tolist()[2:] == [3] * 10 + [1] * 2
    assert nmi(planted.labels, dgc.cluster(matrix, 2).labels[:400]) == 1


def test_labels_are_independent_of_storage_and_scheduler(monkeypatch, tmp_path, on_cluster):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 6000)
    planted = dgc.generate(500, 4, mixing=0.3)
    stored_graph, summary = (
        dgc.ingest(planted.graph, tmp_path / "g.zarr"),
        dgc.compress(planted.graph, 3),
    )
    assert len(stored_graph.borders) > 2
    expected = dgc.cluster(planted.graph, summary=summary)
    with on_cluster():
        np.testing.assert_array_equal(
            dgc.cluster(stored_graph, summary=summary).labels, expected.labels
        )


def test_known_labels_propagate_and_remain_fixed():
    planted = dgc.generate(600, 3, mixing=0.15)
    known_labels = {vertex: int(10 * planted.labels[vertex]) for vertex in range(0, 600, 25)}
    known_labels[1] = 10 * ((int(planted.labels[1]) + 1) % 3)
    labels = dgc.spread_labels(planted.graph, known_labels).labels
    assert np.flatnonzero(labels != 10 * planted.labels).tolist() == [1]


@pytest.mark.parametrize(
    ("known_labels", "message"),
    [
        ({}, "at least one"),
        ({9: 0}, "9 is not in"),
        ({1: 0.5}, "integers"),
        ({1: 0, "1": 1}, "two"),
    ],
)
def test_invalid_known_labels_raise_input_error(known_labels, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.spread_labels([(1, 2), (2, 3)], known_labels)


def test_summary_of_another_graph_raises_input_error():
    with pytest.raises(dgc.InputError, match="another graph"):
        dgc.cluster([(1, 2), (2, 3)], summary=dgc.compress([(1, 2), (2, 4)]))
