import numpy as np
import pytest

import dgc
from dgc.storage.graph_store import StoredSparseMatrix


def test_queries_match_the_dense_matrix(labeled_graph, small_slabs, tmp_path):
    graph, labels = dgc.ingest(labeled_graph[0], tmp_path / "g.zarr"), labeled_graph[1]
    dense, ids, n_left = graph.to_scipy().toarray(), graph.ids, graph.n_left
    assert np.array_equal(dgc.neighbours(graph, ids[3], side=0), ids[dense[3] != 0])
    assert np.array_equal(dgc.neighbours(graph, ids[3], "in", side=0), ids[dense[:, 3] != 0])
    is_adjacent = (dense[3] != 0) | (dense[:, 3] != 0)
    assert np.array_equal(dgc.neighbours(graph, ids[3], "both", side=0), ids[is_adjacent])
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(n_left or 40, size=200), rng.integers(n_left or 0, 40, size=200)
    expected = dense[rows, columns]
    for row, column, entry in zip(rows[:8], columns, expected, strict=False):
        assert dgc.has_edge(graph, ids[row], ids[column]) == (entry != 0)
    if graph.masked:
        expected[graph.channels.mask.read_rows(0, 40).to_dense(40)[rows, columns] != 0] = np.nan
    actual = dgc.edge_weights(graph, ids[np.column_stack([rows, columns])])
    assert np.array_equal(actual, expected, equal_nan=True)

    subgraph, is_selected = dgc.block_subgraph(graph, labels, 1), labels == 1
    assert np.array_equal(subgraph.to_scipy().toarray(), dense[np.ix_(is_selected, is_selected)])
    assert np.array_equal(subgraph.ids, ids[is_selected])
    pair_subgraph, is_selected = dgc.block_subgraph(graph, labels, 2, 0), labels != 1
    cross_edges = (dense * (labels[:, None] != labels))[np.ix_(is_selected, is_selected)]
    assert np.array_equal(pair_subgraph.to_scipy().toarray(), cross_edges)
    assert pair_subgraph.n_entries == np.count_nonzero(cross_edges)
    assert (pair_subgraph.directed, pair_subgraph.masked) == (graph.directed, graph.masked)


def test_queries_read_only_the_required_rows(make_graph, small_slabs, tmp_path, monkeypatch):
    dgc.ingest(make_graph("plain")[0], tmp_path / "g.zarr")
    row_ranges, read_rows = [], StoredSparseMatrix.read_rows

    def record_row_range(matrix, *row_range):
        row_ranges.append(row_range)
        return read_rows(matrix, *row_range)

    monkeypatch.setattr(StoredSparseMatrix, "read_rows", record_row_range)
    dgc.neighbours(tmp_path / "g.zarr", 7)
    dgc.has_edge(tmp_path / "g.zarr", 9, 2)
    dgc.edge_weights(tmp_path / "g.zarr", [(39, 1), (0, 1)])
    assert sorted(row_ranges) == [(0, 1), (7, 8), (9, 10), (39, 40)]


def test_queries_resolve_string_ids_and_block_names():
    graph = dgc.load([("007", "7"), ("7", "x"), ("x", "y")])
    summary = dgc.summarize(graph, ["b", "b", "a", "a"])
    assert dgc.neighbours(graph, 7).tolist() == ["007", "x"]
    assert dgc.block_subgraph(graph, summary, 0).ids.tolist() == ["x", "y"]
    assert dgc.block_subgraph(graph, summary, "b").ids.tolist() == ["007", "7"]
    assert dgc.edge_weights(graph, []).shape == (0,)
    with pytest.raises(dgc.InputError, match="block 5"):
        dgc.block_subgraph(graph, summary, 5)
    with pytest.raises(dgc.InputError, match="'07'"):
        dgc.has_edge(graph, "07", "x")


def test_cluster_results_equal_local_results(make_graph, small_slabs, tmp_path, on_cluster):
    graph, labels = make_graph("directed")
    graph = dgc.ingest(graph, tmp_path / "g.zarr")
    summary = dgc.summarize(graph, labels)

    def run_queries():
        return (
            dgc.block_subgraph(graph, summary, 0, 1).to_scipy().toarray(),
            dgc.edge_weights(graph, [(0, 3), (39, 0), (20, 2)]),
            summary.blocks(graph).overlap,
            summary.plot(graph, "matrix").axes[1].images[0].get_array(),
        )

    local_results = run_queries()
    with on_cluster():
        assert all(map(np.array_equal, local_results, run_queries(), strict=True))
