"""Tests of the cut norm bounds, and of the vertex sets that attain the lower bound."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgc


def expand_block_means(summary, has_loops):
    means = summary.reduced[summary.labels][:, summary.labels]
    return means if has_loops else means * (1 - np.eye(len(means)))


def compute_exact_norm(difference):
    n = len(difference)
    sums = (np.arange(2**n)[:, None] >> np.arange(n) & 1) @ difference
    return max(sums.clip(min=0).sum(axis=1).max(), -sums.clip(max=0).sum(axis=1).min()) / n**2


def assert_lower_bound_attained(norm, difference):
    submatrix_sum = difference[np.ix_(norm.rows, norm.columns)].sum()
    assert norm.excess == pytest.approx(submatrix_sum)
    assert norm.lower == pytest.approx(abs(submatrix_sum) / len(difference) ** 2)
    assert norm.lower <= norm.upper


@pytest.mark.parametrize("seed", range(8))
def test_bounds_enclose_exact_norm(seed):
    rng, n = np.random.default_rng(seed), 10 if seed == 7 else 16
    matrix = (rng.random((n, n)) < 0.4) * (rng.normal(size=(n, n)) if seed % 2 else 1.0)
    matrix = matrix if seed % 4 < 2 else np.triu(matrix, 1) + np.triu(matrix, 1).T
    summary = dgc.compress(matrix, k=2)
    difference = matrix - expand_block_means(summary, matrix.diagonal().any())
    norm, expected = (
        dgc.cut_norm(sp.csr_array(matrix), summary, seed),
        compute_exact_norm(difference),
    )
    assert_lower_bound_attained(norm, difference)
    assert 0.8 * expected <= norm.lower <= expected + 1e-12
    assert expected - 1e-12 <= norm.upper <= 3 * expected


def test_finer_summary_has_smaller_norm(sample_sbm):
    matrix = sample_sbm(np.arange(400) % 4)
    coarse_norm, fine_norm = (dgc.cut_norm(matrix, dgc.compress(matrix, k=k)) for k in (1, 4))
    assert fine_norm.upper < coarse_norm.lower
    assert fine_norm.upper < 2 * fine_norm.lower


@pytest.mark.parametrize("block_counts", [(1, 4), (7, 9)])
def test_norm_between_two_summaries_is_bounded(block_counts, sample_sbm):
    matrix = sample_sbm(np.arange(200) % 4)
    first_summary, second_summary = (dgc.compress(matrix, k=k, seed=k) for k in block_counts)
    norm = dgc.cut_norm(first_summary, second_summary)
    assert_lower_bound_attained(
        norm, expand_block_means(first_summary, True) - expand_block_means(second_summary, True)
    )
    assert 0 < norm.upper < 2 * norm.lower
    assert dgc.cut_norm(first_summary, first_summary).upper == 0


def test_vertices_are_matched_by_id(sample_sbm, tmp_path):
    matrix, names = sample_sbm(np.arange(60) % 4), [f"v{i}" for i in range(60)]
    table = pd.DataFrame(matrix, names, names)
    summary = dgc.compress(table, k=4)
    summary.save(tmp_path / "summary.zarr")
    reversed_table = table.iloc[::-1, ::-1]
    assert dgc.cut_norm(table, reversed_table).upper < 1e-12
    norm = dgc.cut_norm(reversed_table, tmp_path / "summary.zarr")
    difference = table - expand_block_means(summary, False)
    assert difference.loc[norm.rows.tolist(), norm.columns.tolist()].sum().sum() == pytest.approx(
        norm.excess
    )


def test_different_vertex_counts_raise():
    with pytest.raises(dgc.InputError, match="same vertices"):
        dgc.cut_norm(np.ones((3, 3)), np.ones((4, 4)))
