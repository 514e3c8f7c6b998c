"""External zarr and Dask arrays produce the same graph as an in-memory matrix."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import zarr

from dgc.errors import InputError, StoreError
from dgc.execution.context import use_resources
from dgc.graph.in_memory import build_graph_from_matrix
from dgc.io.builder import external_graph
from dgc.io.builder.external_graph import open_array


@pytest.fixture(autouse=True)
def force_in_place_reads(monkeypatch):
    monkeypatch.setattr(external_graph, "MAX_IN_MEMORY_ENTRIES", 0)
    monkeypatch.setattr(external_graph, "TASK_ENTRIES", 250)


def make_random_matrix(density, symmetric=True, weighted=True, shape=(30, 30)):
    rng = np.random.default_rng(0)
    values = (rng.random(shape) < density) * (rng.integers(1, 9, shape) if weighted else 1)
    values[3] = values[:, 3] = 0
    return (np.triu(values) + np.triu(values, 1).T if symmetric else values).astype(np.float32)


def write_dense_store(path, values, chunks=(7, 11), **options):
    return zarr.create_array(path, data=values, chunks=chunks, **options)


def write_sparse_store(path, matrix):
    attributes = {"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape}
    group = zarr.create_group(path, attributes=attributes)
    for name in ("indptr", "indices", "data"):
        group.create_array(name, data=getattr(matrix, name), chunks=(200,))
    return path


def assert_graph_equals(graph, values):
    expected = build_graph_from_matrix(values)
    for attribute in ("n_edges", "n_loops", "directed", "weighted", "n_left"):
        assert getattr(graph, attribute) == getattr(expected, attribute), attribute
    assert graph.report.isolated == expected.report.isolated
    np.testing.assert_array_equal(graph.ids, expected.ids)
    for matrix, expected_matrix in zip(graph.channels[:2], expected.channels[:2], strict=True):
        if expected_matrix is not None:
            np.testing.assert_equal(matrix.read_rows(2, 19), expected_matrix.read_rows(2, 19))
            np.testing.assert_array_equal(matrix.read_offsets(), expected_matrix.read_offsets())
            for columns in (None, np.array([0, 12, 29])):
                rows = np.array([1, 8, 9, 28])
                np.testing.assert_equal(
                    matrix.take_rows(rows, columns), expected_matrix.take_rows(rows, columns)
                )


ARRAY_FACTORIES = {
    "zarr": lambda path, values: write_dense_store(path, values),
    "zarr 2, big-endian": lambda path, v: write_dense_store(path, v.astype(">f8"), zarr_format=2),
    "dask": lambda _, values: da.from_array(values, chunks=(16, 20)),
    "csr": lambda path, values: write_sparse_store(path, sp.csr_array(values)),
    "csc": lambda path, values: write_sparse_store(path, sp.csc_array(values)),
}


@pytest.mark.parametrize("array_type", ARRAY_FACTORIES)
@pytest.mark.parametrize(
    "values",
    [
        make_random_matrix(0.3, weighted=False),
        make_random_matrix(0.3, symmetric=False),
        make_random_matrix(0.3, symmetric=False, shape=(30, 20)),
    ],
)
def test_external_array_matches_the_in_memory_graph(tmp_path, array_type, values):
    assert_graph_equals(
        open_array(ARRAY_FACTORIES[array_type](tmp_path / "a.zarr", values)), values
    )


@pytest.mark.parametrize("symmetric", [True, False])
def test_dense_array_is_read_in_place_and_pickled_by_url(tmp_path, monkeypatch, symmetric):
    monkeypatch.chdir(tmp_path)
    values = make_random_matrix(0.95, symmetric)
    graph = open_array(write_dense_store("a.zarr", values))
    assert_graph_equals(graph, values)
    unpickled = pickle.loads(pickle.dumps(graph.channels.out_matrix))
    monkeypatch.chdir("/")
    assert not unpickled.resident
    np.testing.assert_array_equal(unpickled.read_rows(0, 30).data, values.reshape(-1))


def test_array_with_misaligned_chunks_is_copied_to_scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(external_graph, "_get_batch_bytes", lambda: 600)
    values = make_random_matrix(0.95, symmetric=False)
    with use_resources(scratch=tmp_path):
        graph = open_array(write_dense_store(tmp_path / "a.zarr", values, (2, 30)))
    assert len(list(tmp_path.iterdir())) == 2
    assert_graph_equals(graph, values)


def test_symmetry_check_tolerates_rounding_but_detects_one_changed_entry():
    values = make_random_matrix(1.0)
    assert not open_array(da.asarray(values * (1 + np.tri(30, dtype="f4") * 2e-7))).directed
    values[5, 6] += 0.01
    assert open_array(da.asarray(values)).directed
    assert not open_array(da.asarray(values), directed=False).directed


def test_take_rows_reads_only_the_required_chunks(tmp_path):
    values = make_random_matrix(0.95)
    matrix = open_array(write_dense_store(tmp_path / "a.zarr", values)).channels.out_matrix
    for chunk in (tmp_path / "a.zarr").glob("c/*/*"):
        if chunk.parts[-2:] != ("1", "2"):
            chunk.write_bytes(b"corrupt")
    np.testing.assert_array_equal(
        matrix.take_rows(np.array([8]), np.array([25])).data, values[8, 25]
    )
    with pytest.raises(StoreError, match=r"a\.zarr is corrupt"):
        matrix.take_rows(np.array([0]))


def test_invalid_entry_error_names_its_position(tmp_path):
    values = make_random_matrix(0.9)
    values[20, 4] = np.nan
    for array_type in ("zarr", "csr", "csc"):
        with pytest.raises(InputError, match="nan in row 20, column 4"):
            open_array(ARRAY_FACTORIES[array_type](tmp_path / array_type, values))
    matrix = sp.csr_array(make_random_matrix(0.9))
    matrix.indices[400] = 30
    with pytest.raises(InputError, match="index 30"):
        open_array(write_sparse_store(tmp_path / "out_of_range", matrix))
