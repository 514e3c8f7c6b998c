import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import dgc
from dgc.graph import kernel_matrix
from dgc.io import point_loading

POINTS = np.random.default_rng(0).normal(size=(60, 3)) * [1, 2, 5] + 3


def compute_kernel_matrix(points, *arguments, **options):
    return dgc.kernel_graph(points, *arguments, **options).to_scipy().toarray()


@pytest.mark.parametrize(
    ("kernel", "options", "expected"),
    [
        ("gaussian", {"bandwidth": 4}, np.exp(-cdist(POINTS, POINTS, "sqeuclidean") / 16)),
        ("cosine", {}, 1 - cdist(POINTS, POINTS, "cosine")),
        ("linear", {}, POINTS @ POINTS.T),
        (lambda a, b: (a @ b.T + 1) ** 2, {}, (POINTS @ POINTS.T + 1) ** 2),
    ],
)
def test_entries_match_the_kernel_formula(kernel, options, expected):
    np.testing.assert_allclose(
        compute_kernel_matrix(POINTS, kernel, **options), expected, atol=1e-12
    )


@given(st.integers(1, 40), st.integers(1, 80), st.integers(0, 99))
def test_default_kernel_is_positive_semidefinite(n, column_count, seed):
    rng = np.random.default_rng(seed)
    matrix = compute_kernel_matrix(
        (rng.normal(size=(n, column_count)) * rng.lognormal(size=(n, 1))).round(1)
    )
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-9)
    np.testing.assert_allclose(matrix.diagonal(), 1, atol=1e-6)
    assert matrix.min() > 0
    assert np.linalg.eigvalsh(matrix).min() > -1e-6


@pytest.mark.parametrize("kernel", ["gaussian", "cosine", "linear"])
@pytest.mark.parametrize("k", [2, 9])
def test_reduced_matrix_is_symmetric_positive_semidefinite(kernel, k):
    reduced = dgc.compress(dgc.kernel_graph(POINTS, kernel), k).reduced
    np.testing.assert_allclose(reduced, reduced.T, atol=1e-12)
    assert np.linalg.eigvalsh(reduced).min() > -1e-9


def test_default_kernel_is_invariant_to_translation_and_scale():
    np.testing.assert_allclose(
        compute_kernel_matrix(POINTS * 1e-6 + 1), compute_kernel_matrix(POINTS), atol=1e-6
    )


def test_standardize_is_invariant_to_column_scale_and_constant_columns():
    rescaled_points = np.column_stack([POINTS * [1000, 1, 0.01], np.full(60, 0.1)])
    np.testing.assert_allclose(
        compute_kernel_matrix(rescaled_points, standardize=True),
        compute_kernel_matrix(POINTS, standardize=True),
        atol=1e-9,
    )


def test_take_rows_matches_the_full_matrix(monkeypatch):
    full_matrix = compute_kernel_matrix(POINTS)
    monkeypatch.setattr(kernel_matrix, "BATCH_ELEMENTS", 56)
    matrix = pickle.loads(pickle.dumps(dgc.kernel_graph(POINTS).channels.out_matrix))
    rows = np.array([3, 4, 50])
    for columns in np.array([0, 4, 59]), np.array([1, 2, 3]), None:
        expected = full_matrix[rows] if columns is None else full_matrix[np.ix_(rows, columns)]
        np.testing.assert_allclose(
            matrix.take_rows(rows, columns).data, expected.ravel(), atol=1e-12
        )


def test_all_input_types_produce_the_same_graph(tmp_path):
    import dask.array as da
    import dask.dataframe as dd
    import pyarrow as pa
    import zarr

    frame = pd.DataFrame(POINTS, columns=["x", "y", "z"])
    frame.to_csv(tmp_path / "indexed.csv")
    frame.to_csv(tmp_path / "decimal_comma.csv", sep=";", decimal=",", index=False)
    frame.to_parquet(tmp_path / "points.parquet")
    np.save(tmp_path / "points.npy", POINTS)
    zarr_array = zarr.create_array(tmp_path / "points.zarr", data=POINTS, chunks=(7, 2))
    dask_array = da.from_array(POINTS, chunks=(7, 2))
    sources = [POINTS.tolist(), np.asfortranarray(POINTS), POINTS.astype(object), csr_array(POINTS)]
    sources += [frame, pa.table(frame), dd.from_pandas(frame, npartitions=3)]
    sources += [zarr_array, dask_array, dask_array[dask_array[:, 0] < 99], *tmp_path.iterdir()]
    for source in sources:
        np.testing.assert_allclose(
            compute_kernel_matrix(source), compute_kernel_matrix(POINTS), atol=1e-12
        )


def test_points_above_the_memory_limit_spill_to_a_temporary_store(monkeypatch, tmp_path):
    import dask.array as da

    monkeypatch.setattr(kernel_matrix, "BATCH_ELEMENTS", 128)
    expected = compute_kernel_matrix(POINTS)
    monkeypatch.setattr(point_loading, "NEGLIGIBLE_BYTES", 0)
    monkeypatch.setattr(point_loading.MemoryBudget, "get_available_bytes", lambda _: 0)
    graph = dgc.kernel_graph(da.from_array(POINTS, chunks=(7, 2)), scratch=tmp_path)
    assert list(tmp_path.iterdir())
    np.testing.assert_allclose(graph.to_scipy().toarray(), expected, atol=1e-12)
    del graph
    assert not list(tmp_path.iterdir())


def test_empty_spreadsheet_columns_are_ignored():
    graph = dgc.kernel_graph(io.StringIO(",id,x,y,\n,a,1,2,\n,b,3,4,\n"))
    assert (graph.ids.tolist(), graph.report.columns) == (["a", "b"], ("x", "y"))


def test_ids_are_read_from_a_column_or_the_index():
    frame = pd.DataFrame({"ID": [30, 10, 20], "x": [0.0, 1, 2], "name": ["c", "a", "007"]})
    graph = dgc.kernel_graph(frame, ignore="name")
    assert (graph.ids.tolist(), graph.report.columns) == ([30, 10, 20], ("x",))
    assert dgc.kernel_graph(frame, columns=["x"], id_column=3).ids.tolist() == ["c", "a", "007"]
    assert dgc.kernel_graph(frame.set_index("name")[["x"]]).ids.tolist() == ["c", "a", "007"]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "row 2: the value in column 2 is missing"),
        ([[np.inf, 1], [2, 3]], {}, "row 1: the value in column 1 is infinite"),
        (np.ma.masked_equal([[0, 1], [2, 3]], 2), {}, "row 2: the value in column 1 is missing"),
        (pd.DataFrame({"a": [1, 2], "b": [None, 1.5]}), {}, "row 1: .* column 'b' is missing"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": ["u", "v"]}), {}, "columns 'b', 'c'"),
        ("a,b\n1,2\n3,?\n", {}, "line 3: the value in column 'b' is missing"),
        ("a,b\n1,2\n3,4\n5,six\n", {}, "line 4: in column 'b'"),
        ("1,2,red\n3,4,blue\n", {}, "text in column 3"),
        ([1, 2, 3], {}, "2-D"),
        ([[1, 2], [3]], {}, "same number"),
        ([[1j]], {}, "real numbers"),
        ([[1e200], [0]], {}, "too large"),
        (POINTS, {"ignore": [1, 2, 3]}, "no columns"),
        (POINTS, {"columns": [4]}, "no column 4"),
        (POINTS, {"kernel": "rbf"}, "kernel must be .* got 'rbf'"),
        (POINTS, {"bandwidth": 0}, "positive"),
        (POINTS, {"kernel": "linear", "bandwidth": 1}, "only to the Gaussian"),
        (POINTS, {"kernel": lambda a, b: 1.0}, "shape"),
        (POINTS, {"kernel": lambda a, b: a[:, :1] - b[:, 0]}, "symmetric"),
        (POINTS, {"directed": True}, "does not apply"),
    ],
)
def test_invalid_input_error_names_the_cause(points, options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.kernel_graph(io.StringIO(points) if isinstance(points, str) else points, **options)
