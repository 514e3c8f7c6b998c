"""Pair statistics and negative sampling, compared with dense NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.link_prediction.negative_sampling import sample_non_edges
from dgc.link_prediction.pair_features import compute_pair_features
from dgc.link_prediction.passes import pair_statistics
from dgc.link_prediction.vertex_statistics import VertexStatistics
from tests.link_prediction.random_graphs import sample_matrix, sample_pairs

pytestmark = pytest.mark.usefixtures("two_folds")


def collect_pair_statistics(statistics, pairs, labels):
    with statistics.open_runner() as runner:
        batches = list(
            pair_statistics.compute_pair_statistics(runner, pairs, statistics.degrees, labels)
        )
    return pair_statistics.PairStatistics(*map(np.concatenate, zip(*batches, strict=True)))


def assert_sample_weights_sum_to_non_edge_count(model, sample_count, trial_count, tolerance):
    statistics, rng, weight_sum = model.vertex_statistics, np.random.default_rng(0), 0
    with statistics.open_runner() as runner:
        for _ in range(trial_count):
            batches = sample_non_edges(runner, statistics, model.ensemble, sample_count, rng)
            weight_sum += sum(sample_weight.sum() for _, sample_weight in batches)
    non_edge_entry_count = statistics.observed_entry_count - statistics.entry_count
    expected = non_edge_entry_count / statistics.entries_per_pair
    assert weight_sum / trial_count == pytest.approx(expected, rel=tolerance)


@given(st.integers(0, 999), st.integers(3, 14), st.booleans(), st.booleans(), st.booleans())
def test_pair_statistics_match_dense_computation(seed, n, directed, weighted, small_batches):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((n, n)) < 0.4) * (rng.normal(size=(n, n)) if weighted else 1.0)
    matrix = matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T
    labels = rng.integers(3, size=(n, 2), dtype=np.int16)
    pairs = np.argwhere(~np.eye(n, dtype=bool))
    with pytest.MonkeyPatch.context() as patch:
        if small_batches:
            patch.setattr("dgc.graph.graph.SLAB_ENTRIES", 100)
            patch.setattr(pair_statistics, "MAX_BATCH_COUNTS", 150)
        statistics = VertexStatistics.from_graph(dgc.load(matrix, directed=directed))
        actual = collect_pair_statistics(statistics, pairs, labels)

    np.fill_diagonal(matrix, 0)
    adjacency, transform = (matrix != 0) * 1.0, statistics.weight_transform
    scores = adjacency * transform.compute_scores(matrix) * transform.weighted
    out_degrees, in_degrees = (np.maximum(adjacency.sum(axis=axis), 1) for axis in (1, 0))
    tolerances = {"atol": 1e-4, "rtol": 1e-4}
    for i, (u, v) in enumerate(pairs):
        assert np.isnan(actual.edge_scores[i, 0]) == (adjacency[u, v] == 0)
        assert np.isnan(actual.edge_scores[i, -1]) == (adjacency[v, u] == 0)
        a = adjacency.copy()  # The adjacency matrix without the edge (u, v).
        a[u, v] = 0
        a[v, u] *= directed
        is_common = a[u] * a[:, v]
        expected = is_common.sum(), is_common @ (1 / out_degrees), scores[u] @ scores[:, v]
        assert np.allclose(actual.common_neighbors[i, 0], expected, **tolerances)
        if directed:
            expected = a[u] @ a[v], a[:, u] @ a[:, v], a[:, u] @ a[v]
            assert np.allclose(actual.common_neighbors[i, 1:, 0], expected)
        expected = [(a[u] / in_degrees**p) @ a.T @ (a[:, v] / out_degrees**p) for p in (0.5, 1)]
        assert np.allclose(actual.path_sums[i, :2], expected, **tolerances)
        expected = a[u] @ (labels == labels[v]), a[:, v] @ (labels == labels[u])
        assert np.allclose(actual.block_neighbor_counts[i], expected)
        expected = a[u] * scores[u] @ (labels == labels[v])
        assert np.allclose(actual.block_score_sums[i, 0], expected, **tolerances)


def test_long_rows_are_sampled_without_bias():
    adjacency = np.triu(np.random.default_rng(0).random((1500, 1500)) < 0.8, 1)
    adjacency = (adjacency | adjacency.T).astype(np.float32)
    adjacency[0, 40:] = adjacency[40:, 0] = 0
    pairs = np.column_stack([np.arange(50), np.arange(50, 100)])
    statistics = VertexStatistics.from_graph(dgc.load(adjacency))
    actual = collect_pair_statistics(statistics, pairs, np.zeros((1500, 1), np.int16))
    u_rows, v_rows, degrees = adjacency[:50], adjacency[50:100], adjacency.sum(axis=0)
    assert actual.common_neighbors[0, 0, 0] == u_rows[0] @ v_rows[0]
    assert np.allclose(actual.common_neighbors[:, 0, 0], (u_rows * v_rows).sum(axis=1), rtol=0.03)
    expected_sums = ((u_rows / degrees) @ adjacency * (v_rows / degrees)).sum(axis=1)
    assert np.allclose(actual.path_sums[:, 1], expected_sums, rtol=0.06)
    assert np.allclose(actual.block_neighbor_counts[:, 0, 0], degrees[:50], rtol=0.01)


def test_non_edge_sample_weights_are_unbiased(graph_type):
    matrix, _ = sample_matrix("undirected" if graph_type == "complete" else graph_type, 90)
    model = dgc.fit_links(matrix, sample_pairs(matrix)).model
    assert_sample_weights_sum_to_non_edge_count(model, 400, trial_count=10, tolerance=0.04)


@pytest.mark.parametrize("directed", [False, True])
def test_non_edge_sample_weights_are_unbiased_with_subsampled_paths(directed, monkeypatch):
    monkeypatch.setattr(pair_statistics, "get_max_first_steps", lambda graph: 1)
    model = dgc.fit_links(dgc.generate(1500, 1, degree=6, directed=directed).graph).model
    assert_sample_weights_sum_to_non_edge_count(model, 20_000, trial_count=1, tolerance=0.02)


def test_features_of_an_edge_do_not_depend_on_whether_it_is_observed():
    matrix, _ = sample_matrix("directed")
    edge, model = np.argwhere(matrix)[:1], dgc.fit_links(matrix).model

    def compute_features(statistics):
        batch = collect_pair_statistics(statistics, edge, model.ensemble.labels)
        return compute_pair_features(statistics, model.ensemble, batch)[:, 0]

    observed_features = compute_features(model.vertex_statistics)
    masked_features = compute_features(VertexStatistics.from_graph(dgc.masked(matrix, edge)))
    # A mask adds two features: one at index -1 and one at an index `i`. Both are near 0.
    assert any(
        np.allclose(observed_features, np.delete(masked_features[:-1], i), atol=0.01)
        for i in range(len(observed_features))
    )
