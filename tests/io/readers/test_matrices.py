"""In-memory matrices are validated, never modified, and copied only if necessary."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import dgc

ENTRIES = st.sampled_from([0.0, 0.0, 1.0, 1.0, -2.5])


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=ENTRIES), st.booleans())
def test_graph_properties_match_dense_numpy(values, symmetric):
    row_count, column_count = values.shape
    if row_count != column_count:
        expected = np.block(
            [
                [np.zeros((row_count, row_count)), values],
                [values.T, np.zeros((column_count, column_count))],
            ]
        )
    else:
        expected = values = np.triu(values) + np.triu(values, 1).T if symmetric else values
    directed, is_edge = (expected != expected.T).any(), expected - np.diag(np.diag(expected)) != 0
    for constructor in (np.array, sp.csr_array, sp.csc_array):
        graph = dgc.load(constructor(values))
        np.testing.assert_array_equal(graph.to_scipy().toarray(), expected)
        assert graph.directed == directed
        assert graph.weighted == (not np.isin(expected, [0, 1]).all())
        assert graph.n_edges == np.count_nonzero(expected if directed else np.triu(expected))
        assert graph.n_loops == np.count_nonzero(np.diag(expected))
        assert graph.report.isolated == (~(is_edge | is_edge.T).any(axis=0)).sum()
        if directed:
            n = graph.n_vertices
            np.testing.assert_array_equal(
                graph.channels.in_matrix.read_rows(0, n).to_dense(n), expected.T
            )


def test_graph_is_independent_of_later_sparse_matrix_edits():
    matrix = sp.csr_array(np.array([[0.1, 2.0], [2, 0]]))
    graph = dgc.load(matrix)
    matrix.data[matrix.data < 1] = 0
    matrix.eliminate_zeros()
    assert graph.to_scipy().toarray().tolist() == [[0.1, 2], [2, 0]]


def test_dense_matrix_is_not_copied():
    dense = np.ones((4, 4), np.float32)
    assert dgc.load(dense).channels.out_matrix.values is dense


def test_noncanonical_sparse_matrix_is_not_modified():
    original_arrays = (
        np.array([100, 0, 100, 100, 100], np.int8),
        np.array([1, 0, 1, 0, 0]),
        np.array([0, 3, 5]),
    )
    matrix = sp.csr_array(tuple(array.copy() for array in original_arrays))
    for variant in (matrix, matrix.tocoo()):
        assert dgc.load(variant).to_scipy().toarray().tolist() == [[0, 200], [200, 0]]
    for actual, expected in zip(
        (matrix.data, matrix.indices, matrix.indptr), original_arrays, strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("constructor", [np.array, sp.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_asymmetry_is_undirected(constructor, dtype):
    values = np.corrcoef(np.random.default_rng(0).random((20, 30))).astype(dtype)
    values[3, 5] = np.nextafter(values[5, 3], 9, dtype=dtype)
    graph = dgc.load(constructor(values))
    assert "up to rounding" in graph.report.direction
    assert not (graph.to_scipy() != graph.to_scipy().T).nnz
    values[3, 5] *= 1.001
    assert dgc.load(constructor(values)).directed


@pytest.mark.parametrize(
    ("attribute", "index", "value", "cause"),
    [
        ("indices", 1, 3, "index 3, outside"),
        ("indices", 1, -1, "index -1, outside"),
        ("indices", 1, 2**32, "index 4294967296, outside"),
        ("indptr", 1, 3, "indptr"),
        ("indptr", 3, 99, "corrupt"),
        ("data", 2, np.inf, "inf in row 2, column 2"),
    ],
)
def test_corrupt_sparse_matrix_is_rejected(attribute, index, value, cause):
    matrix = sp.csr_array((np.ones(3), np.arange(3), np.arange(4)))
    getattr(matrix, attribute)[index] = value
    with pytest.raises(dgc.InputError, match=cause):
        dgc.load(matrix)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones(3), "two dimensions"),
        (np.ones((0, 0)), "empty"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.array([[1, np.nan], [1, 1]]), "nan in row 0, column 1.*missing"),
    ],
)
def test_invalid_dense_matrix_is_rejected(matrix, cause):
    with pytest.raises(dgc.InputError, match=cause):
        dgc.load(matrix)


def get_dense_mask(graph):
    return graph.channels.mask.read_rows(0, graph.n_vertices).to_dense(graph.n_vertices) > 0


def test_missing_entries_become_the_mask():
    nan = np.nan
    values = np.array([[nan, 2, nan], [2, nan, 1], [nan, nan, nan]])
    for graph in (dgc.load(values, missing=True), dgc.load(np.ma.masked_invalid(values))):
        assert graph.to_scipy().toarray().tolist() == [[0, 2, 0], [2, 0, 1], [0, 1, 0]]
        assert np.argwhere(get_dense_mask(graph)).tolist() == [[0, 2], [2, 0]]
    assert np.isnan(values).sum() == 6
    values[0, 1] = 3
    directed_graph = dgc.load(values, missing=True)
    assert np.argwhere(get_dense_mask(directed_graph)).tolist() == [[0, 2], [2, 0], [2, 1]]
    assert directed_graph.channels.mask_in.read_rows(0, 3).indices.tolist() == [2, 2, 0]
    two_mode_graph = dgc.load(np.array([[5, nan]]), missing=True)
    assert np.argwhere(get_dense_mask(two_mode_graph)).tolist() == [[0, 2], [2, 0]]
