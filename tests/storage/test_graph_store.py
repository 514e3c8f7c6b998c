"""Stores round-trip their contents, and detect corruption and replacement."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import zarr

import dgc
from dgc.errors import StoreError
from dgc.io.builder import store_writer
from dgc.io.builder.store_writer import write_graph
from dgc.storage import chunked_array, graph_store
from dgc.storage.array_group import read_group, write_group
from dgc.storage.graph_store import open_graph

DATA_DIRECTORY = Path(__file__).parent.parent / "data"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked_array, "CHUNK_ENTRIES", 64)
    monkeypatch.setattr(graph_store, "DENSE_CHUNK_ENTRIES", 100)
    monkeypatch.setattr(store_writer, "TASK_ENTRIES", 128)


def make_matrices():
    values = np.random.default_rng(0).random((24, 24))
    star = sp.lil_array((300, 300))
    star[7, :] = star[:, 7] = 1
    return {
        "unweighted": values + values.T > 1.3,
        "directed": values * (values > 0.7),
        "dense": values,
        "masked": np.ma.array(values, mask=values > 0.9),
        "two-mode": values[:9] > 0.5,
        "hub across chunks": star,
        "no edges": np.zeros((3, 3)),
    }


@pytest.fixture
def store(tmp_path):
    write_graph(dgc.load(make_matrices()["directed"]), tmp_path / "g.zarr")
    return tmp_path / "g.zarr"


@pytest.mark.parametrize("name", make_matrices())
def test_graph_round_trips(tmp_path, name):
    graph = dgc.load(make_matrices()[name])
    stored_graph = pickle.loads(pickle.dumps(write_graph(graph, tmp_path / "g.zarr")))
    assert (repr(stored_graph), stored_graph.report, stored_graph.n_left) == (
        repr(graph),
        graph.report,
        graph.n_left,
    )
    np.testing.assert_array_equal(stored_graph.ids, graph.ids)
    for row_range in [(0, graph.n_vertices), (1, 3), (2, 2)]:
        np.testing.assert_equal(
            stored_graph.channels.read_slab(*row_range), graph.channels.read_slab(*row_range)
        )
    assert [path.name for path in tmp_path.iterdir()] == ["g.zarr"]


@pytest.mark.parametrize("name", ["unweighted", "directed"])
def test_zarr_reads_the_store_in_anndata_layout(tmp_path, name):
    ids = np.array([f"é{i}" if i else 0 for i in range(24)], object)
    write_graph(replace(dgc.load(make_matrices()[name]), read_ids=lambda: ids), tmp_path / "g.zarr")
    group = zarr.open_group(tmp_path / "g.zarr", mode="r")
    assert group.attrs["encoding-type"] == "csr_matrix"
    arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
    matrix = sp.csr_array(arrays, shape=tuple(group.attrs["shape"]))
    np.testing.assert_array_equal(matrix.toarray(), make_matrices()[name])
    assert group["ids"][:].tolist() == list(map(str, ids))


def test_archived_version_1_stores_open():
    graph = open_graph(DATA_DIRECTORY / "graph-v1.zarr")
    assert (graph.ids.tolist(), graph.n_edges, graph.n_loops) == (["ann", "bo", "çy"], 4, 1)
    assert graph.to_scipy().toarray().tolist() == [[0, 2.5, 0], [1, 0, -3], [0, 0, 4]]
    assert (graph.channels.in_matrix.read_rows(0, 3).to_scipy(3) != graph.to_scipy().T).nnz == 0
    unweighted_graph = open_graph(DATA_DIRECTORY / "unweighted-v1.zarr")
    assert (
        unweighted_graph.ids.tolist(),
        unweighted_graph.to_scipy().sum(),
        unweighted_graph.weighted,
    ) == (
        [1, 5, 9],
        4,
        False,
    )
    dense_graph = open_graph(DATA_DIRECTORY / "dense-v1.zarr")
    assert dense_graph.to_scipy().toarray().tolist() == [[1, 0.5], [0.5, 1]]


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("chunk", ["indptr/c/0", "indices/c/1", "data/c/2"])
@pytest.mark.parametrize(
    "corrupt_file", [Path.unlink, flip_bit, lambda path: path.write_bytes(b"")]
)
def test_corrupt_chunk_error_names_the_store_and_chunk(store, chunk, corrupt_file):
    corrupt_file(store / chunk)
    with pytest.raises(StoreError, match=rf"g\.zarr is corrupt: the chunk {chunk} "):
        open_graph(store).to_scipy()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "Upgrade dgc"), ({"attributes": {}}, "fails its checksum")],
)
def test_modified_manifest_is_rejected(store, change, message):
    metadata = json.loads((store / "zarr.json").read_text())
    metadata["attributes"]["dgc"] |= change
    (store / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(StoreError, match=message):
        open_graph(store)


def test_store_without_a_manifest_is_rejected(store):
    (store / "zarr.json").unlink()
    with pytest.raises(StoreError, match="not a dgc graph store"):
        open_graph(store)
    with pytest.raises(dgc.DgcError):
        dgc.load(store)


def test_open_graph_detects_a_replaced_or_deleted_store(store):
    graph = open_graph(store)
    write_graph(graph, store, force=True)
    with pytest.raises(StoreError, match="replaced after it was opened"):
        graph.to_scipy()
    shutil.rmtree(store)
    with pytest.raises(StoreError, match="was deleted"):
        graph.to_scipy()


def test_take_rows_reads_only_the_chunks_of_the_selected_rows(tmp_path):
    values = make_matrices()["dense"]
    matrix = write_graph(dgc.load(values), tmp_path / "g.zarr").channels.out_matrix
    for chunk_index in (0, 2, 3, 4):
        shutil.rmtree(tmp_path / f"g.zarr/values/c/{chunk_index}")
    rows, columns = np.array([5, 6, 23]), np.array([0, 9])
    np.testing.assert_array_equal(
        matrix.take_rows(rows, columns).to_dense(2), values[rows][:, columns]
    )


def test_array_group_round_trips(tmp_path):
    arrays = {
        "zeros": np.zeros(200, np.int16),
        "table": np.arange(300.0).reshape(100, 3),
        "none": np.empty((0, 3)),
        "text": np.array(["", "=1+1", "é"]),
    }
    write_group(tmp_path / "s.zarr", "summary", arrays, {"k": np.int64(3)})
    group = read_group(tmp_path / "s.zarr", "summary")
    assert (group.attributes, group.version) == ({"k": 3}, 2)
    assert {n: a.read().tolist() for n, a in group.arrays.items()} == {
        n: a.tolist() for n, a in arrays.items()
    }
    with pytest.raises(StoreError, match="holds a summary, not a graph"):
        open_graph(tmp_path / "s.zarr")
