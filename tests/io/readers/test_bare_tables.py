"""Format and header detection in tables without column names."""

import pytest

import dgc


def test_rectangular_binary_table_requires_explicit_format(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("0,1,0,1,1\n1,0,1,0,0\n0,1,0,1,1\n")
    with pytest.raises(dgc.InputError, match="format='adjacency'"):
        dgc.load(path)
    graph = dgc.load(path, format="adjacency")
    assert (graph.n_vertices, graph.n_left, graph.n_edges) == (8, 3, 8)


def test_pandas_default_header_is_not_an_edge(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("0,1\nann,bo\nbo,cy\n")
    assert dgc.load(path).ids.tolist() == ["ann", "bo", "cy"]
