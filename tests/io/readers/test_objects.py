"""Loading graphs from Python objects, and exporting labels to them."""

import dask.array as da
import dask.dataframe as dd
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sparse
import zarr

import dgc
from dgc.io.label_export import annotate_graph, to_arrow, to_pandas
from tests.io.readers.samples import (
    assert_graph_equal,
    get_edge_weights,
    make_random_graph,
    write_anndata,
)


def make_anndata_group(reference):
    root = zarr.open_group(zarr.storage.MemoryStore())
    write_anndata(reference, root, lambda group, name, data: group.create_array(name, data=data))
    return root


MATRIX_CONVERTERS = {
    "array": np.array,
    "lists": np.ndarray.tolist,
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "lil": sp.lil_array,
    "dok": sp.dok_array,
    "bsr": sp.bsr_array,
    "pydata": sparse.COO.from_numpy,
    "dask": lambda matrix: da.from_array(matrix, chunks=4),
    "zarr": zarr.array,
    "frame": pd.DataFrame,
}
GRAPH_CONVERTERS = {
    "pandas": lambda reference: reference.to_frame(),
    "filtered": lambda reference: reference.to_frame().sample(frac=1, random_state=0),
    "categories": lambda reference: reference.to_frame().astype({"source": "category"}),
    "unnamed": lambda reference: pd.DataFrame(reference.to_rows()),
    "arrow": lambda reference: pa.table(reference.to_frame()),
    "dict": lambda reference: reference.to_frame().to_dict("list"),
    "dask": lambda reference: dd.from_pandas(reference.to_frame(), npartitions=3),
    "tuples": lambda reference: reference.to_rows(),
    "edge view": lambda reference: reference.to_networkx().edges(data=True),
    "adjacency": lambda reference: pd.DataFrame(
        reference.matrix, reference.ids, reference.ids
    ).iloc[:, ::-1],
    "networkx": lambda reference: reference.to_networkx(),
    "igraph": lambda reference: igraph.Graph.from_networkx(reference.to_networkx(), "name"),
    "anndata": make_anndata_group,
}


@pytest.mark.parametrize("type_name", MATRIX_CONVERTERS)
def test_matrix_types_load(type_name):
    for seed in range(4):
        reference = make_random_graph(seed, bool(seed & 1), bool(seed & 2)).renumber_ids(0)
        assert_graph_equal(dgc.load(MATRIX_CONVERTERS[type_name](reference.matrix)), reference)


@pytest.mark.parametrize("type_name", GRAPH_CONVERTERS)
def test_objects_keep_their_ids(type_name):
    for seed in (0, 3, 5, 6):
        reference = make_random_graph(seed, bool(seed & 1), bool(seed & 2), bool(seed & 4))
        assert_graph_equal(dgc.load(GRAPH_CONVERTERS[type_name](reference)), reference)


@pytest.mark.parametrize("version", [2, 3])
def test_anndata_store_and_its_matrices_load(tmp_path, version):
    reference = make_random_graph(0, weighted=True, named=True)
    root = zarr.open_group(tmp_path / "cells.zarr", zarr_format=version)
    write_anndata(reference, root, lambda group, name, data: group.create_array(name, data=data))
    assert_graph_equal(dgc.load(tmp_path / "cells.zarr"), reference)
    assert_graph_equal(
        dgc.load(tmp_path / "cells.zarr/obsp/connectivities"), reference.renumber_ids(0)
    )
    assert dgc.load(tmp_path / "cells.zarr", variable="X").n_left == len(reference.ids)


def test_two_column_integer_array_requires_explicit_format():
    pairs = np.array([[5, 9], [9, 2], [2, 7], [7, 1], [1, 3]])
    with pytest.raises(dgc.InputError, match="format='edges'"):
        dgc.load(pairs)
    for edges in (pairs, pairs.T, pairs.astype(str)):
        assert dgc.load(edges, format="edges").ids.tolist() == [1, 2, 3, 5, 7, 9]
    assert dgc.load(pairs, format="adjacency").n_left == 5


def test_grouped_and_pivoted_frames_load():
    events = pd.DataFrame({"user": [1, 1, 2], "item": [1, 1, 3]})
    event_counts = events.groupby(["user", "item"]).size().to_frame("count")
    assert get_edge_weights(dgc.load(event_counts, bipartite=True)) == {(1, 1): 2, (2, 3): 1}
    assert get_edge_weights(dgc.load(pd.crosstab(events.user, events.item), bipartite=True)) == {
        (1, 1): 2,
        (2, 3): 1,
    }


def test_options_apply_to_matrix_and_stored_graph(tmp_path):
    matrix = np.array([[0, 2, 0], [11, 0, 1], [0, 0, 0]])
    for data in (matrix, dgc.ingest(matrix, tmp_path / "g.zarr"), tmp_path / "g.zarr"):
        assert get_edge_weights(dgc.load(data, directed=False)) == {(0, 1): 13, (1, 2): 1}
        assert get_edge_weights(dgc.load(data, weight=False)) == {(0, 1): 1, (1, 0): 1, (1, 2): 1}
    assert dgc.load(matrix + matrix.T, directed=True).n_edges == 4
    assert get_edge_weights(dgc.load(matrix[:2], weight=False)) == {(0, 1): 1, (1, 0): 1, (1, 2): 1}


def test_networkx_node_objects_are_preserved():
    graph = nx.MultiGraph([((0, 1), 1), ((0, 1), 1), (1, "1")])
    graph.add_node(frozenset())
    loaded_graph = dgc.load(graph)
    assert loaded_graph.ids.tolist() == list(graph)
    assert (loaded_graph.n_edges, loaded_graph.report.merged, loaded_graph.report.isolated) == (
        2,
        1,
        1,
    )
    annotate_graph(graph, loaded_graph.ids, np.arange(4))
    assert [block for _, block in graph.nodes(data="block")] == [0, 1, 2, 3]


def test_non_numeric_weight_error_names_attribute():
    with pytest.raises(dgc.InputError, match="'weight' of edge 0 is 'heavy'"):
        dgc.load(nx.Graph([(1, 2, {"weight": "heavy"})]))
    assert not dgc.load(nx.Graph([(1, 2, {"value": "friend"})])).weighted
    assert dgc.load(nx.Graph([(1, 2, {"km": 4})]), weight="km").to_scipy().max() == 4


def test_declared_sides_are_kept_and_labels_align_by_id():
    igraph_graph = igraph.Graph.Bipartite([1, 0, 1, 0, 0], [(0, 1), (3, 0), (2, 4)])
    graph = dgc.load(igraph_graph)
    assert (graph.n_left, graph.ids.tolist()) == (3, [1, 3, 4, 0, 2])
    annotate_graph(igraph_graph, graph.ids, np.array([0, 0, 0, 1, 1]), "side")
    assert igraph_graph.vs["side"] == [1, 0, 1, 0, 0]
    assert dgc.load(nx.davis_southern_women_graph()).n_left == 18
    with pytest.raises(dgc.InputError, match="two-mode"):
        dgc.load(nx.cycle_graph(3), bipartite=True)


def test_label_tables_have_id_block_and_side():
    graph = dgc.load([("007", "x"), ("7", "x")], bipartite=True)
    columns = {"id": ["007", "7", "x"], "block": [1, 1, 0], "side": [0, 0, 1]}
    assert to_pandas(graph.ids, np.array([1, 1, 0]), graph.n_left).to_dict("list") == columns
    assert to_arrow(graph.ids, np.array([1, 1, 0]), graph.n_left).to_pydict() == columns


@pytest.mark.parametrize(
    "data", [None, 3, [], b"1 2", {"a": 1}, nx.Graph(), pd.Series([1, 2]), [(1, 2), (3,)]]
)
def test_non_graph_objects_are_rejected(data):
    with pytest.raises(dgc.InputError):
        dgc.load(data)
