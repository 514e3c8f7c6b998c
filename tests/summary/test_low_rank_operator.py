"""Tests of `Estimate` against the dense reconstruction of its summary."""

import networkx as nx
import numpy as np
import pytest

import dgc

MODELS = ["degree-corrected", "least-squares"]


def reconstruct_matrix(summary):
    """Return the dense estimate, computed separately for each block pair."""
    n, labels = summary.n_vertices, summary.labels
    weights = np.ones((n, n))
    min_value = min(summary.sums.min(), summary.out_degrees.min(), summary.in_degrees.min())
    if summary.model == "degree-corrected" and min_value >= 0:
        weights = np.outer(summary.out_degrees, summary.in_degrees)
    is_valid_pair = ~np.eye(n, dtype=bool) | (summary.n_loops > 0)
    dense = np.zeros((n, n))
    for r, s in np.ndindex(summary.k, summary.k):
        in_pair = np.outer(labels == r, labels == s) & is_valid_pair
        if weights[in_pair].any():
            dense[in_pair] = summary.reduced[r, s] * weights[in_pair] / weights[in_pair].mean()
    return dense


@pytest.mark.parametrize("model", MODELS)
def test_operations_match_dense_reconstruction(labeled_graph, model):
    summary = dgc.summarize(*labeled_graph, model)
    dense, estimate, n = reconstruct_matrix(summary), summary.estimate, summary.n_vertices
    rng, operator = np.random.default_rng(0), estimate.operator()
    for x in (rng.random(n), rng.random((n, 3)), rng.random(n) * 1j, np.arange(n)[:, None]):
        assert np.allclose(operator @ x, dense @ x)
        assert np.allclose(operator.T @ x, dense.T @ x)
    assert np.allclose(estimate.submatrix(), dense)
    assert np.allclose(estimate.to_dask((17, 25)).compute(), dense)
    assert np.allclose(estimate.degrees(), dense.sum(1))
    assert np.allclose(estimate.degrees("in"), dense.sum(0))
    loop_free_matrix = dense - np.diag(dense.diagonal())
    closed_walk_counts = np.linalg.matrix_power(loop_free_matrix, 3).diagonal()
    assert np.allclose(estimate.triangles(), closed_walk_counts / (2 - summary.directed))
    values, vectors = estimate.eigenvectors(3)
    assert np.allclose(np.abs(values), np.sort(np.abs(np.linalg.eigvals(dense)))[:-4:-1])
    assert np.allclose(dense @ vectors, vectors * values)
    if dense.min() < 0:
        with pytest.raises(dgc.InputError, match="negative"):
            estimate.pagerank()
    else:
        ranks = nx.pagerank(nx.DiGraph(dense), 0.7, tol=1e-13, max_iter=1000)
        assert np.allclose(estimate.pagerank(0.7), [ranks[v] for v in range(n)], atol=1e-10)


def test_entries_are_indexed_by_id():
    graph = dgc.load([("a", "b"), ("b", "c"), ("c", "d"), ("a", "c")], directed=True)
    summary = dgc.summarize(graph, [0, 0, 1, 1])
    dense, estimate = reconstruct_matrix(summary), summary.estimate
    assert np.allclose(estimate.entries([("a", "c"), ("b", "b")]), [dense[0, 2], 0])
    assert np.allclose(estimate.row("b"), dense[1])
    assert np.allclose(estimate.submatrix(["c", "a"], ["d", "a"]), dense[np.ix_([2, 0], [3, 0])])
    ranks = nx.pagerank(nx.DiGraph(dense), tol=1e-13, max_iter=1000)
    assert np.allclose(estimate.pagerank(), list(ranks.values()))
    with pytest.raises(dgc.InputError, match="'z'"):
        estimate.row("z")
    assert "not exact" in repr(estimate)


def test_ids_shared_by_both_sides_are_resolved():
    graph = dgc.load([(1, 1), (1, 2), (2, 2), (3, 1)], bipartite=True)
    estimate = dgc.summarize(graph, [0] * 5).estimate
    dense = estimate.submatrix()
    assert np.allclose(estimate.submatrix([1, 3], [2, 1]), dense[np.ix_([0, 2], [4, 3])])
    assert np.allclose(estimate.row(2, side=1), dense[4])
    with pytest.raises(dgc.InputError, match="both sides"):
        estimate.row(2)


@pytest.mark.parametrize("kind", ["plain", "directed", "two-mode"])
def test_iterative_eigenvectors_match_dense_solver(make_graph, kind):
    summary = dgc.summarize(*make_graph(kind, n=320))
    dense = reconstruct_matrix(summary)
    values, vectors = summary.estimate.eigenvectors(3)
    assert np.allclose(np.abs(values), np.sort(np.abs(np.linalg.eigvals(dense)))[:-4:-1])
    assert np.allclose(dense @ vectors, vectors * values)
    assert values[0].real > 0
    assert vectors[:, 0].real.min() > 0


def test_repeated_eigenvalue_has_full_multiplicity():
    cliques = np.kron(np.eye(8), np.ones((40, 40))) - np.eye(320)
    values, vectors = dgc.summarize(cliques, np.arange(320) // 40).estimate.eigenvectors(8)
    assert np.allclose(values, 39)
    assert np.allclose(vectors.T @ vectors, np.eye(8))


def test_edgeless_graph_has_zero_estimate():
    estimate = dgc.summarize(np.zeros((4, 4)), [0, 0, 1, 1]).estimate
    assert not estimate.submatrix().any()
    assert not estimate.triangles().any()
    assert np.allclose(estimate.pagerank(), 0.25)
    assert estimate.eigenvectors(2)[0].tolist() == [0, 0]


def test_invalid_or_oversized_requests_raise():
    planted = dgc.generate(20_000, 2, degree=2)
    estimate = dgc.summarize(planted.graph, planted.labels).estimate
    with pytest.raises(dgc.BudgetError):
        estimate.submatrix(memory="2GiB")
    assert np.allclose(estimate.to_dask(1000)[7].compute(), estimate.row(7))
    for method in (estimate.eigenvectors, estimate.pagerank, estimate.degrees):
        with pytest.raises(dgc.InputError):
            method(3)
