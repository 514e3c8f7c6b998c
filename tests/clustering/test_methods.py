from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import KernelPCA
from sklearn.metrics import adjusted_rand_score

import dgc
from dgc.clustering import METHODS
from dgc.clustering.dominant_sets import extract_dominant_sets
from dgc.clustering.reduced_graph import ReducedGraph
from dgc.clustering.spectral import compute_block_spectrum
from dgc.clustering.stability import find_cores, find_independent_set


def sample_symmetric_matrix(rng, n):
    upper = np.triu(rng.random((n, n)), 1)
    return upper + upper.T


@cache
def make_summary_and_expansion(seed, has_loops):
    """Return a summary with 9 blocks of unequal size in 3 groups, and its expanded matrix."""
    rng = np.random.default_rng(seed)
    groups = np.arange(9) % 3
    means = (
        0.1 * sample_symmetric_matrix(rng, 9)
        + 0.6 * (groups[:, None] == groups)
        + np.diag(rng.random(9) / 4)
    )
    blocks = rng.permutation(np.arange(9).repeat(rng.integers(3, 12, 9)))
    expanded_matrix = means[np.ix_(blocks, blocks)] * (1 if has_loops else 1 - np.eye(len(blocks)))
    summary = dgc.summarize(expanded_matrix, blocks)
    return summary, expanded_matrix


def make_singleton_blocks(matrix):
    return ReducedGraph(np.ones(len(matrix)), matrix, np.zeros(len(matrix)))


@pytest.mark.parametrize("has_loops", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("method", [method for method in METHODS if method != "two-phase"])
def test_summary_and_expanded_matrix_give_equal_labels(method, seed, has_loops):
    summary, expanded_matrix = make_summary_and_expansion(seed, has_loops)
    for n_clusters in [None] if method == "motzkin-straus" else [None, 2, 3]:
        summary_clustering, matrix_clustering = (
            dgc.cluster(source, n_clusters, method) for source in (summary, expanded_matrix)
        )
        assert (summary_clustering.n_blocks, matrix_clustering.n_blocks) == (
            9,
            len(expanded_matrix),
        )
        assert summary_clustering.n_clusters > 1
        np.testing.assert_array_equal(summary_clustering.labels, matrix_clustering.labels)
        if method == "soft":
            np.testing.assert_allclose(
                summary_clustering.memberships, matrix_clustering.memberships, atol=1e-3
            )


def test_two_phase_on_expanded_matrix_matches_dominant_sets_on_summary():
    summary, expanded_matrix = make_summary_and_expansion(0, False)
    result = dgc.cluster(expanded_matrix, 3, "two-phase")
    np.testing.assert_array_equal(result.labels, dgc.cluster(summary, 3, "dominant-sets").labels)
    with pytest.raises(dgc.InputError, match="requires a graph"):
        dgc.cluster(summary, 3, "two-phase")


def test_transduction_on_summary_matches_expanded_matrix():
    summary, expanded_matrix = make_summary_and_expansion(0, False)
    expected = dgc.cluster(summary, 3).labels
    known_labels = {int(np.argmax(expected == label)): label for label in range(3)}
    for source in summary, expanded_matrix:
        np.testing.assert_array_equal(dgc.spread_labels(source, known_labels).labels, expected)


def test_block_spectrum_matches_expanded_matrix():
    summary, expanded_matrix = make_summary_and_expansion(0, False)
    sqrt_degrees = expanded_matrix.sum(axis=1) ** 0.5
    normalized_matrix = expanded_matrix / np.outer(sqrt_degrees, sqrt_degrees)
    values, vectors = compute_block_spectrum(ReducedGraph.from_summary(summary), 3)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(normalized_matrix)[::-1][:3])
    vectors = vectors[summary.labels]
    np.testing.assert_allclose(normalized_matrix @ vectors, vectors * values, atol=1e-12)


def test_kernel_pca_of_summary_matches_expanded_matrix():
    summary, expanded_matrix = make_summary_and_expansion(1, True)
    reference = KernelPCA(3, kernel="precomputed").fit(expanded_matrix)
    new_similarities = np.random.default_rng(0).random((4, len(expanded_matrix)))
    for result in dgc.kernel_pca(summary, 3), dgc.kernel_pca(expanded_matrix, 3, summary=summary):
        np.testing.assert_allclose(result.eigenvalues, reference.eigenvalues_)
        np.testing.assert_allclose(
            result.coordinates, reference.transform(expanded_matrix), atol=1e-9
        )
        np.testing.assert_allclose(
            result.project(new_similarities), reference.transform(new_similarities), atol=1e-9
        )


def make_weight_function(matrix):
    """Return the recursive weight function of a vertex in a set, thesis (3.27) to (3.29)."""

    @cache
    def compute_weight(members, i):
        other_members = sorted(members - {i})
        terms = (
            (matrix[j, i] - matrix[j, other_members].mean()) * compute_weight(members - {i}, j)
            for j in other_members
        )
        return sum(terms) if other_members else 1

    return compute_weight


@given(st.integers(2, 8), st.integers(0, 999))
def test_dominant_sets_satisfy_recursive_definition(n, seed):
    matrix = sample_symmetric_matrix(np.random.default_rng(seed), n)
    sets, compute_weight = (
        extract_dominant_sets(make_singleton_blocks(matrix)),
        make_weight_function(matrix),
    )
    for set_index in range(len(sets.cohesion)):
        members = frozenset(np.flatnonzero(sets.labels == set_index).tolist())
        for size in range(1, len(members) + 1):
            for subset in combinations(members, size):
                assert sum(compute_weight(frozenset(subset), i) for i in subset) > 0
        weights = np.array([compute_weight(members, i) for i in sorted(members)])
        assert weights.min() > 0
        np.testing.assert_allclose(sets.weights[sorted(members)], weights / weights.sum())
        for non_member in np.flatnonzero(sets.labels > set_index).tolist():
            assert compute_weight(members | {non_member}, non_member) < 0
    assert adjusted_rand_score(sets.labels, dgc.cluster(matrix, None, "dominant-sets").labels) == 1


def test_replicator_dynamics_escape_saddle_between_equal_cliques():
    cliques = np.kron(np.eye(3), np.ones((4, 4))) - np.eye(12)
    labels = dgc.cluster(cliques, method="dominant-sets").labels
    assert labels.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_out_of_sample_rule_reassigns_vertex_in_wrong_block():
    groups = np.repeat([0, 1], 10)
    matrix = np.where(groups[:, None] == groups, np.where(groups, 0.5, 0.9), 0.05)
    summary = dgc.summarize(matrix, np.repeat([0, 1], [9, 11]))
    assert dgc.cluster(summary, method="dominant-sets").sizes.tolist() == [11, 9]
    result = dgc.cluster(matrix, method="dominant-sets", summary=summary)
    np.testing.assert_array_equal(result.labels, groups)


def test_independent_set_is_lower_bound_on_core_count():
    # Every vertex of the middle clique is also in one of the two outer cliques.
    matrix = np.zeros((24, 24))
    for clique in range(12), range(12, 24), range(6, 18):
        matrix[np.ix_(clique, clique)] = 1
    independent_set = find_independent_set(make_singleton_blocks(matrix - np.eye(24)))
    assert len(independent_set) == 2
    assert matrix[independent_set[0], independent_set[1]] == 0
    # The third block is similar to both others, so only step 2 of `find_cores` finds it.
    means = np.array([[1, 0, 0.2], [0, 1, 0.2], [0.2, 0.2, 1]])
    reduced_graph = ReducedGraph(np.full(3, 100.0), means * 1e4 - 100 * np.eye(3), np.zeros(3))
    assert (len(find_independent_set(reduced_graph)), len(find_cores(reduced_graph))) == (2, 3)


def test_soft_clustering_recovers_planted_memberships():
    memberships = np.repeat([[1, 0], [0.7, 0.3], [0, 1]], [20, 4, 16], axis=0)
    result = dgc.cluster(0.8 * memberships @ memberships.T, 2, "soft")
    np.testing.assert_allclose(result.memberships, memberships, atol=0.01)
    np.testing.assert_array_equal(result.labels, memberships.argmax(axis=1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "matrix",
    [np.zeros((1, 1)), np.zeros((5, 5)), 1 - np.eye(2), 1 - np.eye(6), np.eye(6, k=1), np.eye(4)],
    ids=["singleton", "empty", "edge", "clique", "directed-path", "loops"],
)
def test_degenerate_graphs_get_one_label_per_vertex(matrix, method):
    for n_clusters in {None} if method == "motzkin-straus" else {None, 1, min(2, len(matrix))}:
        with np.errstate(divide="raise", invalid="raise"):
            result = dgc.cluster(matrix, n_clusters, method)
        assert np.bincount(result.labels, minlength=result.n_clusters).tolist() == list(
            result.sizes
        )
        assert result.sizes.sum() == len(matrix)
        assert n_clusters in (None, result.n_clusters)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "at least 1"),
        ({"n_clusters": 2.5}, "n_clusters must be an integer"),
        ({"n_clusters": 7}, "only 6 vertices"),
        ({"method": "leiden"}, "method must be one of .* 'leiden'"),
        ({"method": "motzkin-straus", "n_clusters": 2}, "Omit n_clusters=2"),
        ({"method": "spectral"}, "some are negative"),
        ({"resolution": 0}, "positive"),
        ({"resolution": 1, "n_clusters": 2}, "excludes n_clusters"),
        ({"seed": -1}, "seed"),
        ({"sample": 1}, "too small"),
    ],
)
def test_invalid_arguments_raise_input_error(options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.cluster(np.eye(6) - 0.1, **options)
