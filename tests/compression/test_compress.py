"""`dgc.compress` on graphs with known partitions."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score as nmi

import dgc

MODELS = ["least-squares", "bernoulli", "degree-corrected"]


def sample_graph(probabilities, block_size, seed=0, directed=False):
    """Return a shuffled block-model graph with equal blocks, and its labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(block_size * len(probabilities)) % len(probabilities)
    edges = rng.random((len(labels),) * 2) < np.asarray(probabilities)[labels][:, labels]
    np.fill_diagonal(edges, False)
    return (edges if directed else np.triu(edges) | np.triu(edges).T).astype(float), labels


def symmetrize_matrix(values):
    return np.triu(values) + np.triu(values, 1).T


def make_biclique(first_size, second_size):
    is_second_side = np.arange(first_size + second_size) >= first_size
    return (is_second_side[:, None] != is_second_side).astype(float), is_second_side


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("within, between", [(0.15, 0.01), (0.01, 0.12)])
def test_recovers_planted_blocks(model, k, within, between):
    matrix, true_labels = sample_graph(np.where(np.eye(4), within, between), 250)
    summary = dgc.compress(sp.csr_array(matrix), k, model)
    assert summary.k == 4
    assert nmi(true_labels, summary.labels) > 0.99
    assert summary.fit.description_length < summary.fit.one_block_length
    assert (np.diff(summary.history) < 0).all()


@pytest.mark.parametrize("k", [3, 6, 12, 25, 50, 100])
@pytest.mark.parametrize("seed", range(3))
def test_block_constant_matrices_are_reconstructed_exactly(k, seed):
    rng = np.random.default_rng([k, seed])
    labels = rng.integers(k, size=400)
    matrix = symmetrize_matrix(rng.random((k, k)))[labels][:, labels]
    summary = dgc.compress(matrix, k, seed=seed)
    assert (summary.model, summary.k) == ("least-squares", k)
    assert np.abs(summary.reduced[summary.labels][:, summary.labels] - matrix).max() < 1e-6


@pytest.mark.parametrize("scale, offset", [(1, 0), (1e-12, 0), (1e15, 0), (1, 1e5)])
def test_least_squares_is_invariant_to_scale_and_offset(scale, offset):
    rng = np.random.default_rng(1)
    labels = rng.integers(7, size=200)
    matrix = symmetrize_matrix(
        symmetrize_matrix(rng.random((7, 7)))[labels][:, labels] + rng.normal(0, 0.3, (200, 200))
    )
    assert nmi(labels, dgc.compress(matrix * scale + offset).labels) == pytest.approx(1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n, density", [(30, 0.5), (300, 0.3), (1500, 0.004)])
@pytest.mark.parametrize("directed", [False, True])
def test_random_graph_has_one_block(model, n, density, directed):
    assert dgc.compress(sample_graph([[density]], n, directed=directed)[0], model=model).k == 1


@pytest.mark.parametrize("weights", ["lognormal", "counts", "signs"])
def test_random_weights_add_no_blocks(weights):
    rng = np.random.default_rng(2)
    values = {
        "lognormal": rng.lognormal(0, 3, (800, 800)),
        "counts": 1.0 + rng.poisson(0.03, (800, 800)),
        "signs": rng.choice([-1.0, 1.0], (800, 800), p=[0.1, 0.9]),
    }[weights]
    assert dgc.compress(sample_graph([[0.02]], 800)[0] * symmetrize_matrix(values)).k == 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("first_size, second_size", [(6, 6), (6, 7), (6, 40), (9, 9), (100, 250)])
def test_biclique_is_partitioned_into_its_sides(model, first_size, second_size):
    matrix, is_second_side = make_biclique(first_size, second_size)
    assert nmi(is_second_side, dgc.compress(matrix, model=model).labels) == 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("first_size, second_size", [(1, 1), (1, 2), (1, 30), (2, 2), (3, 5)])
def test_small_biclique_with_fixed_k_is_partitioned_into_its_sides(model, first_size, second_size):
    matrix, is_second_side = make_biclique(first_size, second_size)
    assert nmi(is_second_side, dgc.compress(matrix, 2, model).labels) == 1


def test_recovers_blocks_from_edge_directions_alone():
    cycle = np.roll(np.eye(3), 1, axis=1)
    matrix, true_labels = sample_graph(0.01 + 0.009 * (cycle - cycle.T), 700, directed=True)
    summary = dgc.compress(sp.csr_array(matrix))
    assert summary.directed
    assert nmi(true_labels, summary.labels) >= 0.99
    assert np.abs(summary.reduced - summary.reduced.T).max() > 0.015


def test_recovers_blocks_from_edge_signs_alone():
    matrix, true_labels = sample_graph(np.full((4, 4), 0.04), 300)
    is_flipped = symmetrize_matrix(np.random.default_rng(0).random(matrix.shape) < 0.05)
    signs = np.where((true_labels[:, None] == true_labels) ^ is_flipped, 1, -1)
    assert nmi(true_labels, dgc.compress(sp.csr_array(matrix * signs)).labels) >= 0.99


def test_weight_blocks_are_invariant_to_scale():
    matrix, true_labels = sample_graph(np.full((3, 3), 0.06), 300)
    matrix *= symmetrize_matrix(
        np.random.default_rng(0).lognormal(2.0 * (true_labels[:, None] == true_labels))
    )
    summary = dgc.compress(sp.csr_array(matrix))
    assert nmi(true_labels, summary.labels) >= 0.99
    assert (dgc.compress(sp.csr_array(matrix * 1e-7)).labels == summary.labels).all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("k", [1, 2, 7, 11, 12])
@pytest.mark.parametrize("kind", ["empty", "complete", "ring", "random"])
def test_fixed_k_gives_nonempty_blocks_and_exact_means(model, k, kind):
    ring = np.roll(np.eye(12), 1, axis=1) / 10
    matrix = {
        "empty": np.zeros((12, 12)),
        "complete": 1 - np.eye(12),
        "ring": ring + ring.T,
        "random": sample_graph([[0.4]], 12)[0],
    }[kind]
    summary = dgc.compress(matrix, k, model)
    one_hot, observed = np.eye(k)[summary.labels], 1 - np.eye(12)
    assert summary.sizes.min() > 0 and (np.diff(summary.sizes) <= 0).all()
    means = one_hot.T @ matrix @ one_hot / np.maximum(one_hot.T @ observed @ one_hot, 1)
    np.testing.assert_allclose(summary.reduced, means)
    error = np.linalg.norm((matrix - one_hot @ means @ one_hot.T) * observed)
    assert summary.fit.error == pytest.approx(error, abs=1e-6)
    assert np.isfinite(summary.fit.description_length)


@pytest.mark.parametrize("matrix", [[[0]], [[2]], [[0, 1], [1, 0]], np.eye(4), np.full((5, 5), 3)])
@pytest.mark.parametrize("model", [None, *MODELS])
def test_minimal_graphs_give_finite_results(matrix, model):
    summary = dgc.compress(np.array(matrix, float), model=model)
    assert len(summary.labels) == len(matrix)
    assert np.isfinite([*summary.reduced.ravel(), *vars(summary.fit).values()]).all()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "k must be an integer"),
        ({"k": 13}, "only 12 vertices"),
        ({"model": "spectral"}, "model must be one of .* got 'spectral'"),
        ({"effort": "max"}, "effort must be one of .* got 'max'"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(arguments, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.compress(make_biclique(6, 6)[0], **arguments)


@pytest.mark.parametrize("model", MODELS)
def test_recovers_blocks_on_each_side_of_a_two_mode_graph(model):
    rng = np.random.default_rng(0)
    users, items = rng.integers(4, size=500), rng.integers(3, size=700)
    probabilities = np.array([[8, 1, 1], [1, 8, 1], [1, 1, 8], [6, 6, 0.3]]) / 50
    summary = dgc.compress(rng.random((500, 700)) < probabilities[users][:, items], model=model)
    assert nmi(np.r_[users, 4 + items], summary.labels) >= 0.99
    assert not set(summary.labels[:500]) & set(summary.labels[500:])


def test_description_length_matches_the_closed_form_for_two_triangles():
    # The factors count the labels, the 6 edges among 3 block pairs, each block's degrees (7
    # partitions of 6 into at most 3 terms), and the 8 of 15 stub matchings that give a triangle.
    triangles = np.kron(np.eye(2), 1 - np.eye(3))
    configuration_count = (6 * 5 * 20) * 28 * (7 * 15 / 8) ** 2
    fit = dgc.summarize(triangles, [0, 0, 0, 1, 1, 1]).fit
    assert fit.description_length == pytest.approx(np.log(configuration_count))


@pytest.mark.parametrize("unobserved_fraction", [0, 0.6])
@pytest.mark.parametrize("seed", range(2))
def test_recovers_small_differences_between_large_means(unobserved_fraction, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=600)
    matrix = symmetrize_matrix(rng.normal(5 + 0.66 * (labels[:, None] == labels))) * (
        1 - np.eye(600)
    )
    summary = dgc.compress(
        matrix, unobserved=np.argwhere(np.triu(rng.random((600, 600)) < unobserved_fraction))
    )
    assert summary.k == 4
    assert nmi(labels, summary.labels) > 0.95


@pytest.mark.parametrize("sigma", [0.55, 0.7, 1, 2])
@pytest.mark.parametrize("log_mean_shift", [0, 1.5])
def test_recovers_blocks_from_dense_heavy_tailed_weights(sigma, log_mean_shift):
    rng = np.random.default_rng(0)
    labels = rng.integers(4 if log_mean_shift else 1, size=300)
    weights = symmetrize_matrix(rng.lognormal(log_mean_shift * (labels[:, None] == labels), sigma))
    assert nmi(labels, dgc.compress(weights * (1 - np.eye(300))).labels) > 0.99


@pytest.mark.parametrize("diagonal", [10, 1000])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_large_diagonal_adds_no_blocks(diagonal, convert):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=300)
    matrix = symmetrize_matrix(rng.normal(labels[:, None] == labels, 0.5)) + diagonal * np.eye(300)
    assert nmi(labels, dgc.compress(convert(matrix)).labels) == pytest.approx(1)


def test_overflowing_weight_sums_raise_input_error():
    with pytest.raises(dgc.InputError, match="overflow"):
        dgc.compress(make_biclique(3, 3)[0] * 1e307)


@pytest.mark.parametrize("seed", range(3))
def test_high_effort_never_increases_the_description_length(shared_data, seed):
    graph = dgc.load(shared_data / "lesmis/out.moreno_lesmis")
    normal_effort_summary, high_effort_summary = (
        dgc.compress(graph, seed=seed, effort=effort) for effort in ("normal", "high")
    )
    assert (
        high_effort_summary.fit.description_length <= normal_effort_summary.fit.description_length
    )
