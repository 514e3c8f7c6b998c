"""Hard instances for the search: heteroscedastic noise and low signal-to-noise ratios."""

import numpy as np
import pytest
from scipy import sparse

import dgc


def symmetrize_matrix(matrix):
    upper_triangle = np.triu(matrix, 1)
    return upper_triangle + upper_triangle.T


def make_planted_labels(n, k):
    rng = np.random.default_rng(n)
    labels = rng.permutation(n) % k
    return rng, labels, labels[:, None] == labels


def compute_nmi(summary, labels):
    return dgc.compare(summary.labels, labels).nmi


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", ["noisy block", "noisy vertices", "noisy within blocks", "sparse"])
def test_heteroscedastic_noise_adds_no_blocks(kind, directed):
    rng, labels, is_same_block = make_planted_labels(450, 3)
    noise, in_block_zero = rng.normal(size=is_same_block.shape), is_same_block & (labels == 0)
    scales = rng.lognormal(0, 0.4, len(labels))
    edges = rng.random(is_same_block.shape) < np.where(is_same_block, 0.3, 0.05)
    matrix = {
        "noisy block": is_same_block + noise * np.where(in_block_zero, 4, 1),
        "noisy vertices": is_same_block + noise * np.outer(scales, scales),
        "noisy within blocks": rng.random(is_same_block.shape) * np.where(is_same_block, 1, 0.1),
        "sparse": edges * (20 + noise * np.where(in_block_zero, 3, 0.3)),
    }[kind]
    matrix = matrix * (1 - np.eye(len(labels))) if directed else symmetrize_matrix(matrix)
    summary = dgc.compress(sparse.csr_array(matrix) if kind == "sparse" else matrix)
    assert summary.k == 3
    assert compute_nmi(summary, labels) > 0.97
    assert (np.diff(summary.history) < 0).all()
    assert summary.history[-1] == pytest.approx(summary.fit.description_length)


def test_distinct_high_variance_blocks_are_not_merged():
    rng, labels, is_same_block = make_planted_labels(600, 4)
    is_noisy = np.outer(labels < 2, labels < 2)
    matrix = symmetrize_matrix(
        1.5 * is_same_block + rng.normal(size=is_same_block.shape) * np.where(is_noisy, 3, 1)
    )
    summary = dgc.compress(matrix)
    assert summary.k == 4
    assert compute_nmi(summary, labels) > 0.97


def test_recovers_many_small_low_snr_blocks_in_a_weighted_matrix():
    rng, labels, is_same_block = make_planted_labels(2000, 100)
    summary = dgc.compress(
        symmetrize_matrix(3 * is_same_block + rng.normal(size=is_same_block.shape))
    )
    assert compute_nmi(summary, labels) > 0.99


def test_recovers_many_small_low_snr_blocks_in_a_dense_graph():
    rng, labels, is_same_block = make_planted_labels(3000, 60)
    edges = symmetrize_matrix(rng.random(is_same_block.shape) < np.where(is_same_block, 0.6, 0.1))
    assert compute_nmi(dgc.compress(edges), labels) > 0.99


@pytest.mark.parametrize(("size", "noise"), [(2, 0), (16, 0), (5, 0.1), (12, 0.1)])
def test_recovers_a_small_block_with_a_large_mean(size, noise):
    rng, labels, _ = make_planted_labels(300, 300)
    labels = (labels < size).astype(int)
    matrix = 1 + 9 * np.outer(labels, labels) + noise * rng.normal(size=(300, 300))
    summary = dgc.compress(symmetrize_matrix(matrix) + np.eye(300))
    assert summary.labels.tolist() == labels.tolist()


@pytest.mark.parametrize(("n", "k"), [(200, 20), (1000, 100)])
def test_many_separated_blocks_are_not_classified_as_heavy_tailed(n, k):
    rng, labels, is_same_block = make_planted_labels(n, k)
    summary = dgc.compress(
        symmetrize_matrix(1 + is_same_block + 0.1 * rng.normal(size=is_same_block.shape))
    )
    assert summary.k == k
    assert compute_nmi(summary, labels) == pytest.approx(1)


@pytest.mark.parametrize("mask", [None, "unobserved", "observed"])
@pytest.mark.parametrize("kind", ["undirected", "directed", "two-mode", "loops"])
@pytest.mark.parametrize("fixed_k", [False, True])
def test_recovers_blocks_under_a_large_constant_offset(kind, mask, fixed_k, monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 20_000)
    rng, labels, is_same_block = make_planted_labels(200, 3)
    matrix = 1e7 + 2 * is_same_block + rng.normal(size=is_same_block.shape)
    unobserved = rng.random(is_same_block.shape) < 0.2
    if kind == "two-mode":
        matrix, unobserved, labels = matrix[:90], unobserved[:90], np.r_[labels[:90], 3 + labels]
    elif kind == "directed":
        np.fill_diagonal(matrix, 0)
    else:
        matrix = symmetrize_matrix(matrix) + np.diag(matrix.diagonal()) * (kind == "loops")
        unobserved = symmetrize_matrix(unobserved)
    pairs_by_mask = {
        None: None,
        "unobserved": np.argwhere(unobserved),
        "observed": np.argwhere(~unobserved),
    }
    k = labels.max() + 1
    summary = dgc.compress(
        matrix, k if fixed_k else None, **{mask or "observed": pairs_by_mask[mask]}
    )
    assert summary.k == k
    assert compute_nmi(summary, labels) == pytest.approx(1)


@pytest.mark.parametrize("k", [1, 12])
def test_codebook_initialization_finds_the_same_blocks(k, monkeypatch):
    planted = dgc.generate(20_000, k, degree=30, degree_corrected=True)
    baseline_summary = dgc.compress(planted.graph)
    monkeypatch.setattr("dgc.search.embedding.power_iteration._CODEBOOK_MIN_VERTICES", 0)
    codebook_summary = dgc.compress(planted.graph)
    assert codebook_summary.k == baseline_summary.k == k
    assert dgc.compare(codebook_summary, baseline_summary).agreement > 0.999


@pytest.mark.parametrize("k", [1, 8])
def test_recovers_a_small_dense_subgraph_in_a_large_graph(k):
    planted, rng = dgc.generate(60_000, k, degree=20, seed=k), np.random.default_rng(k)
    subgraph = rng.choice(np.flatnonzero(planted.labels == 0), 45, replace=False)
    local_edges = sparse.coo_array(np.triu(rng.random((45, 45)) < 0.7, 1))
    extra_edges = sparse.coo_array(
        (local_edges.data, (subgraph[local_edges.row], subgraph[local_edges.col])), (60_000,) * 2
    )
    labels = dgc.compress((planted.graph.to_scipy() + extra_edges + extra_edges.T) > 0).labels
    assert set(np.flatnonzero(labels == labels[subgraph[0]])) == set(subgraph)


@pytest.mark.parametrize("assortative", [True, False])
def test_recovers_more_blocks_than_fit_in_the_scored_tiles(assortative):
    planted = dgc.generate(25_000, 260, degree=24, mixing=0.3, assortative=assortative)
    summary = dgc.compress(planted.graph)
    assert summary.k == 260
    assert compute_nmi(summary, planted.labels) > 0.9995


def test_recovers_two_low_snr_blocks_in_a_sparse_graph():
    planted = dgc.generate(60_000, 2, degree=12, mixing=0.24, degree_corrected=True)
    summary = dgc.compress(planted.graph)
    assert summary.k == 2
    assert compute_nmi(summary, planted.labels) > 0.45


def test_reaches_the_planted_description_length_with_unequal_block_sizes():
    proportions = np.random.default_rng(0).lognormal(0, 0.7, 40)
    planted = dgc.generate(25_000, 40, degree=40, mixing=0.35, shares=proportions)
    planted_description_length = dgc.summarize(planted.graph, planted.labels).fit.description_length
    assert dgc.compress(planted.graph).fit.description_length < planted_description_length + 100


@pytest.mark.parametrize("seed", range(3))
def test_star_centers_form_one_block(seed):
    star = sparse.coo_array((np.ones(1800), (np.zeros(1800, int), np.arange(1, 1801))), (1801,) * 2)
    summary = dgc.compress(sparse.kron(sparse.eye(16), star + star.T).tocsr(), seed=seed)
    assert summary.sizes.tolist() == [16 * 1800, 16]


def test_recovers_many_low_snr_blocks_in_a_dense_matrix():
    rng, labels, _ = make_planted_labels(900, 30)
    means = symmetrize_matrix(rng.normal(size=(30, 30)))[labels][:, labels]
    summary = dgc.compress(symmetrize_matrix(means + 5.5 * rng.normal(size=(900, 900))))
    assert summary.k == 30
    assert compute_nmi(summary, labels) > 0.97


@pytest.mark.parametrize("k", [12, None])
def test_recovers_low_snr_weight_blocks_nested_in_edge_blocks(k):
    planted, rng = dgc.generate(24_000, 3, degree=20), np.random.default_rng(0)
    edges, weight_labels = (
        sparse.triu(planted.graph.to_scipy()).tocoo(),
        rng.integers(4, size=24_000),
    )
    edges.data = rng.normal(5 + 2 * (weight_labels[edges.row] == weight_labels[edges.col]))
    assert compute_nmi(dgc.compress(edges + edges.T, k), 4 * planted.labels + weight_labels) > 0.9


@pytest.mark.parametrize(("k", "degree", "within_fraction"), [(20, 12, 0.41), (90, 60, 0.185)])
def test_recovers_blocks_just_above_the_detectability_threshold(k, degree, within_fraction):
    planted = dgc.generate(1_000_000 // degree, k, degree=degree, mixing=1 - within_fraction)
    planted_description_length = dgc.summarize(planted.graph, planted.labels).fit.description_length
    summary = dgc.compress(planted.graph)
    assert summary.k == k
    assert summary.fit.description_length < planted_description_length


def test_low_snr_blocks_are_split_from_an_oversized_block():
    proportions = np.random.default_rng(4).lognormal(0, 0.7, 23)
    planted = dgc.generate(30_000, 23, degree=100, mixing=0.76, shares=proportions)
    assert compute_nmi(dgc.compress(planted.graph), planted.labels) > 0.75


@pytest.mark.parametrize(("n", "degree"), [(40_000, 8), (60_000, 8.5)])
def test_recovers_low_snr_blocks_along_a_directed_cycle(n, degree):
    matrix = degree / n * (0.629 + 0.371 * 16 * np.roll(np.eye(16), 1, axis=1))
    planted = dgc.generate(n, matrix=matrix)
    assert [dgc.compress(planted.graph, seed=seed).k for seed in range(2)] == [16, 16]


def test_weighted_graph_with_only_loops_has_one_block():
    assert dgc.compress(np.diag([1.5, 2, 3, 4])).k == 1
