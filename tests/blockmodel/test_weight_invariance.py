"""Results do not depend on the weights' unit or offset, and outliers do not prevent recovery."""

import numpy as np
import pytest
import scipy.sparse as sp

import dgc

UNITS = [1e-170, 0.37, 1e150]


def make_matrix(n=90, noise=0.3):
    """Return entries of 3 within three blocks and 1 between them, plus noise, and the labels."""
    labels, errors = np.arange(n) % 3, np.random.default_rng(0).normal(0, noise, (n, n))
    return 1 + 2 * (labels[:, None] == labels) + np.triu(errors) + np.triu(errors, 1).T, labels


def make_sparse_matrix(n=90):
    labels, rng = np.arange(n) % 3, np.random.default_rng(1)
    is_edge = rng.random((n, n)) < 0.08 + 0.2 * (labels[:, None] == labels)
    upper = np.triu(is_edge * rng.integers(1, 5, (n, n)), 1)
    return sp.csr_array((upper + upper.T).astype(float))


@pytest.mark.parametrize("outlier", [9999999, -9999999, 1e30])
@pytest.mark.parametrize("k", [None, 3])
def test_default_model_ignores_an_outlier(outlier, k):
    matrix, labels = make_matrix()
    matrix[4, 8] = matrix[8, 4] = outlier
    assert dgc.compare(dgc.compress(matrix, k), labels).ari == 1


@pytest.mark.parametrize(("offset", "outlier"), [(0, 9999999), (0, -1e30), (1e9, 0)])
def test_least_squares_recovers_the_blocks_despite_an_outlier(offset, outlier):
    matrix, labels = make_matrix()
    matrix += offset
    matrix[0, 1] = matrix[1, 0] = outlier
    summary = dgc.compress(matrix, model="least-squares")
    assert dgc.compare(summary.labels[2:], labels[2:]).ari == 1


@pytest.mark.parametrize("entries", [np.s_[0, :], np.s_[:4, :4]], ids=["row", "block"])
def test_structured_outliers_form_a_block_and_other_blocks_are_recovered(entries):
    matrix, labels = make_matrix()
    matrix[entries] = matrix.T[entries] = 9999999
    labels[entries[0]] = 3
    assert dgc.compare(dgc.compress(matrix), labels).ari > 0.99


@pytest.mark.parametrize(("unit", "offset"), [*((unit, 0) for unit in UNITS), (1, 1e9), (1, -2)])
@pytest.mark.parametrize("options", [{}, {"k": 3}, {"k": 3, "solver": "multiplicative"}])
def test_least_squares_fit_is_invariant(unit, offset, options):
    matrix, labels = make_matrix()
    expected = dgc.compress(matrix, effort="low", **options).fit
    summary = dgc.compress(matrix * unit + offset, effort="low", **options)
    assert dgc.compare(summary, labels).ari == 1
    assert summary.fit.error / unit == pytest.approx(expected.error, rel=1e-4)
    assert summary.fit.explained == pytest.approx(expected.explained, rel=1e-4)
    assert summary.fit.description_length == pytest.approx(expected.description_length)


@pytest.mark.parametrize("model", ["least-squares", "degree-corrected"])
@pytest.mark.parametrize("unit", UNITS)
def test_ties_are_broken_identically_in_every_unit(model, unit):
    matrix = make_sparse_matrix()
    expected, summary = (
        dgc.compress(matrix * scale, 7, model, effort="low") for scale in (1, unit)
    )
    np.testing.assert_array_equal(summary.labels, expected.labels)
    assert summary.fit.error / unit == pytest.approx(expected.fit.error)
    assert summary.fit.explained == pytest.approx(expected.fit.explained)


@pytest.mark.parametrize("value", [0.3, 1e-170, -1e150])
def test_rounding_error_in_a_constant_matrix_is_not_structure(value):
    is_inner = make_matrix(noise=0)[0] == 3
    assert dgc.compress(np.where(is_inner, value, np.nextafter(value, 0))).k == 1


def test_history_is_the_squared_error_in_the_unit_of_the_weights():
    summary = dgc.compress(1e5 * make_matrix()[0], 3)
    assert summary.history[-1] == pytest.approx(summary.fit.error**2)


@pytest.mark.parametrize(("unit", "offset"), [(1e-170, 0), (1e150, 0), (1, 1e9)])
def test_assignment_and_sampling_are_invariant(unit, offset):
    def compute_results(unit, offset):
        matrix = make_matrix(240, noise=2)[0] * unit + offset
        summary = dgc.compress(matrix, 3, sample=100, effort="low")
        assert summary.sample_size
        return (
            summary.labels,
            [summary.fit.error / unit, summary.fit.explained],
            summary.standard_errors / unit,
            dgc.memberships(matrix, summary).probabilities,
            dgc.place(summary, matrix[:5]).labels,
        )

    for actual, expected in zip(compute_results(unit, offset), compute_results(1, 0), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-170, 1e150])
def test_regularity_and_lifts_are_invariant(unit):
    def compute_results(unit):
        matrix = make_sparse_matrix(60) * unit
        summary = dgc.summarize(matrix, np.arange(60) % 3)
        report = dgc.check_regularity(matrix, summary)
        partition = dgc.regular_partition(matrix, 0.3, method="frieze-kannan")
        norms = dgc.cut_norm(matrix, summary).upper, partition.cut_norm.upper
        return (
            report.codes,
            np.array([report.densities, report.bounds, report.deviations]) / unit,
            partition.labels,
            np.array([*norms, report.tolerance]) / unit,
            dgc.lift(summary, 30).graph.to_scipy().toarray() / unit,
        )

    for actual, expected in zip(compute_results(unit), compute_results(1), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_link_prediction_error_is_proportional_to_the_unit():
    expected, actual = (dgc.evaluate_links(make_sparse_matrix(20) * unit) for unit in (1, 1e-170))
    assert actual.auc == pytest.approx(expected.auc)
    assert actual.weight_error / 1e-170 == pytest.approx(expected.weight_error, rel=1e-3)
