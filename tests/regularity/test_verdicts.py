"""Tests of certificates, witnesses and the false positive rate of pair verdicts."""

import numpy as np
import pytest
import scipy.sparse as sp

import dgc


@pytest.fixture(params=["dense", "gathered", "streamed"])
def convert_matrix(request, monkeypatch):
    """Return a matrix converter that selects the dense, gathered or streamed code path."""
    if request.param == "streamed":
        monkeypatch.setattr("dgc.regularity.passes.class_pairs.MAX_GATHERED_ENTRIES", 0)
    return np.asarray if request.param == "dense" else sp.csr_array


def make_bipartite_graph(pair):
    """Return the bipartite graph with biadjacency matrix `pair`, and its class labels."""
    row_count, column_count = pair.shape
    graph = np.block(
        [[np.zeros((row_count, row_count)), pair], [pair.T, np.zeros((column_count, column_count))]]
    )
    return graph, np.repeat([0, 1], [row_count, column_count])


def find_max_deviation(pair, is_diagonal, epsilon):
    """Return the maximum density deviation over subsets of relative size at least `epsilon`."""
    observed = 1 - np.eye(len(pair)) if is_diagonal else np.ones(pair.shape)
    x, y = (1.0 * (np.arange(2**n)[:, None] >> np.arange(n) & 1) for n in pair.shape)
    x, y = (sets[sets.sum(axis=1) >= epsilon * sets.shape[1] - 1e-12] for sets in (x, y))
    sums, pair_counts = x @ (pair * observed) @ y.T, x @ observed @ y.T
    density = (pair * observed).sum() / max(observed.sum(), 1)
    return np.abs(sums[pair_counts > 0] / pair_counts[pair_counts > 0] - density).max(initial=0)


def test_bounds_hold_under_exhaustive_search(convert_matrix, verify_witnesses):
    rng, certified_count = np.random.default_rng(0), 0
    for trial in range(80):
        labels = np.repeat(np.arange(3), rng.integers(1, 9, 3))
        shape = len(labels), len(labels)
        matrix = (
            rng.random(shape) < rng.choice([0.05, 0.5, 0.95, 1], (3, 3))[labels][:, labels]
        ) * ([1.0, rng.random(shape), rng.normal(size=shape), 5 + rng.random(shape)][trial % 4])
        matrix = matrix if trial % 3 == 0 else np.triu(matrix) + np.triu(matrix, 1).T
        epsilon = rng.choice([0.1, 0.25, 0.4, 0.5, 0.6, 0.75])
        report = dgc.check_regularity(convert_matrix(matrix), labels, epsilon, seed=trial)
        verify_witnesses(matrix, report)
        for r, s in np.ndindex(3, 3):
            deviation = find_max_deviation(
                matrix[np.ix_(labels == r, labels == s)], r == s, epsilon
            )
            assert deviation <= report.bounds[r, s] + 1e-12
            if report.verdicts[r, s] == "certified":
                assert deviation < report.tolerance
                certified_count += deviation > 0

    assert certified_count > 100


def test_spectral_certificates_hold_for_all_subsets(convert_matrix):
    rng, certified_count = np.random.default_rng(0), 0
    for trial in range(8):
        # An orthogonal matrix has equal singular values, so only the spectral bound certifies it.
        pairs = np.linalg.qr(rng.normal(size=(2, 2, 10, 10)))[0]
        matrix, epsilon = 0.5 + np.hstack(np.hstack(pairs)), rng.uniform(0.21, 0.4)
        labels = np.arange(20) // 10
        report = dgc.check_regularity(convert_matrix(matrix), labels, epsilon, seed=trial)
        for r, s in np.argwhere(report.singular_values > 0):
            deviation = find_max_deviation(
                matrix[np.ix_(labels == r, labels == s)], r == s, epsilon
            )
            assert deviation <= report.bounds[r, s]
            certified_count += report.verdicts[r, s] == "certified"
    assert certified_count > 10


def test_singular_value_bounds_enclose_exact_value(convert_matrix, sample_sbm):
    labels = np.arange(600) % 4
    matrix = sample_sbm(np.arange(600) % 8 // 2, densities=np.full((4, 4), 0.3) + 0.1 * np.eye(4))
    report = dgc.check_regularity(convert_matrix(matrix), labels, 0.2)
    for r, s in zip(*np.triu_indices(4), strict=True):
        centered_matrix = matrix[np.ix_(labels == r, labels == s)] - report.densities[r, s]
        expected = np.linalg.norm(centered_matrix * (1 - np.eye(150) * (r == s)), 2)
        assert 0.95 * expected < report.singular_values[r, s] <= expected * (1 + 1e-6)
        assert expected / 30 <= report.bounds[r, s]


def test_false_positive_rate_on_random_pairs_is_low():
    rng = np.random.default_rng(1)
    sizes = np.geomspace(4, 300, 46).astype(int)
    labels = np.arange(46).repeat(sizes)
    probabilities = rng.choice([0.003, 0.02, 0.1, 0.3, 0.5, 0.9], (46, 46))
    upper_triangle = np.triu(
        rng.random((len(labels),) * 2, np.float32) < probabilities[labels][:, labels], 1
    )
    verdict_counts = dgc.check_regularity(
        sp.csr_array(upper_triangle | upper_triangle.T), labels
    ).counts
    assert sum(verdict_counts.values()) == 1081
    assert verdict_counts["irregular"] + verdict_counts["undecided"] <= 5


def test_random_pair_is_certified_only_if_large():
    rng = np.random.default_rng(2)
    large_report = dgc.check_regularity(*make_bipartite_graph(rng.random((700, 700)) < 0.5), 0.22)
    assert large_report.verdicts[0, 1] == "certified"
    assert large_report.proved
    assert 0 < large_report.failure < 1e-9
    small_report = dgc.check_regularity(*make_bipartite_graph(rng.random((100, 100)) < 0.5), 0.22)
    assert small_report.verdicts[0, 1] == "random-like"
    assert small_report.regular and not small_report.proved


def make_edge_probabilities(kind):
    signs, subset = np.repeat([1, -1], 150), np.arange(300) < 36
    return {
        "equal degrees": 0.5 + 0.12 * np.outer(signs, signs),
        "dense submatrix": 0.3 + 0.5 * np.outer(subset, subset),
        "empty submatrix": 0.6 - 0.6 * np.outer(subset, subset),
        "unequal row degrees": 0.4 + 0.08 * np.outer(signs, np.ones(300)),
        "sparse, equal degrees": 0.04 + 0.035 * np.outer(signs, signs),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "equal degrees",
        "dense submatrix",
        "empty submatrix",
        "unequal row degrees",
        "sparse, equal degrees",
    ],
)
def test_planted_irregularities_are_detected(kind, convert_matrix, verify_witnesses):
    matrix, labels = make_bipartite_graph(
        np.random.default_rng(3).random((300, 300)) < make_edge_probabilities(kind)
    )
    report = dgc.check_regularity(convert_matrix(matrix), labels)
    assert verify_witnesses(matrix, report) == 2
    assert not report.regular
    assert report.relative == kind.startswith("sparse")


def test_structure_without_witness_is_undecided():
    signs = np.repeat([1, -1], 50)
    pair = 0.5 + 0.05 * np.outer(signs, signs)
    pair[0, :2] = 1, 0
    matrix, labels = make_bipartite_graph(pair)
    report = dgc.check_regularity(matrix, labels)
    assert report.verdicts[0, 1] == "undecided"
    assert abs(report.deviations[0, 1]) == pytest.approx(0.05, abs=0.01)
    assert not report.regular


def test_diagonal_pair_is_checked(convert_matrix, sample_sbm, verify_witnesses):
    matrix = sample_sbm(np.arange(200) % 2, densities=[[0.6, 0.2], [0.2, 0.6]])
    report = dgc.check_regularity(convert_matrix(matrix), np.zeros(200, int))
    assert verify_witnesses(matrix, report) == 1
    assert not report.regular


def test_directed_pairs_have_independent_verdicts(convert_matrix, sample_sbm, verify_witnesses):
    probabilities = np.full((4, 4), 0.4)
    probabilities[:2, 2:] = [[0.7, 0.1], [0.1, 0.7]]
    matrix = sample_sbm(np.arange(320) // 80, densities=probabilities, directed=True)
    report = dgc.check_regularity(convert_matrix(matrix), np.arange(320) // 160)
    assert report.verdicts.tolist() == [["random-like", "irregular"], ["random-like"] * 2]
    assert verify_witnesses(matrix, report) == 1


def test_witnesses_in_sparse_pairs_are_valid(verify_witnesses):
    graph = dgc.generate(1500, 3, degree=8, degree_corrected=True, seed=1).graph
    report = dgc.check_regularity(graph, np.arange(1500) % 6, 0.4)
    assert report.relative
    assert report.tolerance == pytest.approx(0.4 * 2 * graph.n_edges / (1500 * 1499))
    assert verify_witnesses(graph.to_scipy(), report) > 10


def test_verdicts_are_invariant_to_weight_scale(sample_sbm, verify_witnesses):
    upper_triangle = np.triu(
        sample_sbm(np.arange(240) % 4) * np.random.default_rng(0).random((240, 240))
    )
    matrix, labels = upper_triangle + upper_triangle.T, np.minimum(np.arange(240) % 4, 2)
    original_report, scaled_report = (
        dgc.check_regularity(matrix * scale, labels) for scale in (1, 1e-9)
    )
    assert verify_witnesses(matrix * 1e-9, scaled_report) > 0
    assert (original_report.verdicts == scaled_report.verdicts).all()


def test_kernel_graph_is_checked(verify_witnesses):
    points = np.random.default_rng(0).normal(size=(300, 2)) + 20 * (np.arange(300) % 2)[:, None]
    graph = dgc.kernel_graph(points, bandwidth=1.5)
    report = dgc.check_regularity(graph, np.arange(300) % 2)
    assert report.verdicts[0, 1] == "certified"
    assert verify_witnesses(graph.to_scipy(), report) == 2


def test_witnesses_in_real_graph_are_valid(shared_data, verify_witnesses):
    graph = dgc.load(shared_data / "caltech36" / "Caltech36.mat")
    assert (
        verify_witnesses(graph.to_scipy(), dgc.check_regularity(graph, dgc.compress(graph, k=12)))
        > 50
    )
