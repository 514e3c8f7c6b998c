"""Nested summaries: their levels, their store, and their use by functions and commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from scipy.sparse import csr_array

import dgc
from dgc.summary.from_levels import build_nested_summary

V2_STORE = Path(__file__).parents[1] / "data" / "summary-v2.zarr"
VERTEX_COUNT = 24
GRAPH_KINDS = ["plain", "directed", "weighted", "loops", "two-mode", "unobserved", "observed"]


def make_graph(kind):
    rng = np.random.default_rng(0)
    matrix = (rng.random((VERTEX_COUNT, VERTEX_COUNT)) < 0.2).astype(float)
    if kind == "two-mode":
        return dgc.load(matrix[:8, :16])
    if kind == "weighted":
        matrix *= rng.integers(1, 9, matrix.shape)
    if kind != "loops":
        np.fill_diagonal(matrix, 0)
    if kind != "directed":
        matrix = np.maximum(matrix, matrix.T)
    if kind in ("unobserved", "observed"):
        mask = np.triu(rng.random(matrix.shape) < 0.5, 1)
        return dgc.masked(matrix, **{kind: np.argwhere(mask)})
    return dgc.load(matrix)


def make_nested_summary(graph, block_sizes=(2, 4, 8)):
    vertices = np.arange(graph.n_vertices, dtype=np.int32)
    level_labels = [vertices // size for size in block_sizes]
    description_lengths = 100.0 + np.arange(len(block_sizes))
    return build_nested_summary(graph, "degree-corrected", level_labels, description_lengths, 200.0)


@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_each_level_equals_the_flat_summary_of_its_labels(kind):
    graph = make_graph(kind)
    summary = make_nested_summary(graph)
    assert [level.k for level in summary.levels] == [12, 6, 3]
    for index, level in enumerate(summary.levels):
        expected = dgc.summarize(graph, level.labels)
        assert level.levels == summary.levels[index:]
        assert level.fit.description_length == 100 + index
        assert level.fit.error == pytest.approx(expected.fit.error)
        for name in ("sums", "pairs", "reduced", "counts", "out_degrees", "in_degrees"):
            np.testing.assert_array_equal(getattr(level, name), getattr(expected, name))
        np.testing.assert_array_equal(level.reduced_sparse.toarray(), level.reduced)


def assert_levels_equal(actual, expected):
    for actual_level, expected_level in zip(actual.levels, expected.levels, strict=True):
        assert actual_level.fit == expected_level.fit
        for name in ("labels", "parents", "sums", "pairs", "counts", "history", "names"):
            np.testing.assert_array_equal(
                getattr(actual_level, name), getattr(expected_level, name)
            )


@pytest.mark.parametrize("kind", ["weighted", "unobserved", "observed"])
def test_levels_round_trip_through_the_store(kind, tmp_path):
    summary = make_nested_summary(make_graph(kind))
    summary.save(tmp_path / "s.zarr")
    assert_levels_equal(dgc.load_summary(tmp_path / "s.zarr"), summary)
    assert_levels_equal(dgc.load_summary(tmp_path / "s.zarr", level=1), summary.levels[1])
    with pytest.raises(dgc.InputError, match="levels 0 to 2"):
        dgc.load_summary(tmp_path / "s.zarr", level=3)


def test_version_2_store_loads():
    summary = dgc.load_summary(V2_STORE)
    assert summary.ids.tolist() == list("abcdef")
    assert summary.level_labels.tolist() == [[0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1]]
    assert summary.sums.tolist() == [[2, 2, 0], [2, 6, 4], [0, 4, 10]]
    assert [level.fit.description_length for level in summary.levels] == [20, 21]
    coarse_level = summary.levels[1]
    assert coarse_level.counts.tolist() == [[6, 1], [1, 2]]
    assert coarse_level.pairs.tolist() == [[12, 7], [7, 2]]
    group = zarr.open_group(V2_STORE, mode="r")
    matrix = csr_array(tuple(group[f"sums_sparse_{x}"][:] for x in ("data", "indices", "indptr")))
    np.testing.assert_array_equal(matrix.toarray(), group["sums"][:])


def test_levels_are_equal_on_many_slabs(monkeypatch):
    expected = make_nested_summary(make_graph("directed"))
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 100)
    assert_levels_equal(make_nested_summary(make_graph("directed")), expected)


@pytest.mark.parametrize("model", ["degree-corrected", "bernoulli", "least-squares"])
@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_factored_likelihood_equals_the_dense_likelihood(kind, model, monkeypatch):
    graph = make_graph(kind)
    labels = np.searchsorted([1, 3, 5, 8, 10, 12, 13, 16, 20], np.arange(VERTEX_COUNT), "right")
    summary = build_nested_summary(graph, model, [labels], [0.0], 0.0)
    edges = [(100 + i, graph.ids[-1 - (5 * i + j) % 16]) for i in range(6) for j in range(2)]
    expected = dgc.place(summary, edges)
    monkeypatch.setattr("dgc.assignment.pair_tables.MAX_DENSE_BLOCKS", 0)
    assert dgc.place(summary, edges).confidence == pytest.approx(expected.confidence, rel=1e-5)


@pytest.mark.parametrize("kind", ["plain", "directed", "loops"])
def test_triangles_from_sparse_products_equal_the_dense_count(kind, monkeypatch):
    monkeypatch.setattr("dgc.summary.block_factors._MIN_DENSE_FRACTION", 1)
    monkeypatch.setattr("dgc.summary.block_factors._BATCH_TERMS", 100)
    estimate = make_nested_summary(make_graph(kind)).estimate
    matrix = estimate.submatrix() * (1 - np.eye(VERTEX_COUNT))
    expected = np.diag(matrix @ matrix @ matrix) / (1 if kind == "directed" else 2)
    assert estimate.triangles() == pytest.approx(expected)


def test_summarize_keeps_the_levels_of_a_label_file(tmp_path):
    graph = make_graph("two-mode")
    summary = dgc.summarize(graph, make_nested_summary(graph))
    summary.export(tmp_path / "labels.csv")
    table = pd.read_csv(tmp_path / "labels.csv")
    assert list(table) == summary.to_arrow().column_names
    assert list(table) == ["id", "block", "side", "level_1", "level_2"]
    assert_levels_equal(dgc.summarize(graph, tmp_path / "labels.csv"), summary)
    flat_description_length = dgc.summarize(graph, summary.levels[2].labels).fit.description_length
    assert summary.levels[2].fit.description_length == pytest.approx(flat_description_length)
    with pytest.raises(dgc.InputError, match=r"not nested.*level_2"):
        dgc.summarize(graph, table.assign(level_2=table.index % 2))


def test_compare_uses_one_model_in_either_order():
    graph, vertices = make_graph("plain"), np.arange(VERTEX_COUNT)
    flat_summary = dgc.summarize(graph, vertices % 3, "bernoulli")
    nested_summary = dgc.summarize(graph, make_nested_summary(graph))
    forward_comparison, reverse_comparison = (
        dgc.compare(flat_summary, nested_summary, graph),
        dgc.compare(nested_summary, flat_summary, graph),
    )
    assert forward_comparison.model == reverse_comparison.model == "degree-corrected"
    assert forward_comparison.description_lengths == reverse_comparison.description_lengths[::-1]
    assert forward_comparison.description_lengths[1] == nested_summary.fit.description_length
    assert dgc.compare(flat_summary, vertices % 2, graph).model == "bernoulli"
    assert dgc.compare(flat_summary, nested_summary).model is None


def test_compare_counts_blocks_without_shared_vertices():
    comparison = dgc.compare({"a": 0, "b": 1, "c": 2, "d": 3}, {"b": "x", "d": "y", "e": "a"})
    assert (comparison.k, comparison.nmi, comparison.ari) == ((4, 3), 1, 1)
    assert comparison.matching["second"].tolist() == ["x", "y"]


def test_commands_select_a_level(run_dgc):
    graph = dgc.ingest(make_graph("plain"), "g.zarr")
    make_nested_summary(graph).save("s.zarr")
    assert run_dgc("export", "s.zarr", "-o", "labels.csv").exit_code == 0
    for command in (
        ["info", "s.zarr"],
        ["blocks", "s.zarr"],
        ["blocks", "labels.csv", "g.zarr"],
        ["export", "s.zarr", "-o", "reduced.graphml"],
        ["lift", "s.zarr", "-o", "lifted.txt", "--labels", "lifted.csv"],
        ["memberships", "g.zarr", "--summary", "s.zarr"],
    ):
        assert run_dgc(*command, "--level", 1, "--json").json["k"] == 6
    assert list(pd.read_csv("lifted.csv")) == ["id", "block", "level_1"]
    pd.read_csv("labels.csv")[["id", "level_2"]].to_csv("flat.csv", index=False)
    assert run_dgc("compare", "s.zarr", "flat.csv", "--level", 2, "--json").json["nmi"] == 1
    assert "only level 0" in run_dgc("compare", "flat.csv", "flat.csv", "--level", 1).error
    assert "0 to 2" in run_dgc("regularity", "g.zarr", "--check", "s.zarr", "--level", 3).error
    assert "only to a summary" in run_dgc("info", "g.zarr", "--level", 1).error


def test_blocks_and_info_print_the_tree(run_dgc):
    for command in ("blocks", "info"):
        text = run_dgc(command, V2_STORE).stdout
        assert "level 1, block 0: 4 vertices in 2 blocks" in text
        assert "|  level 0, block 2: 2 vertices" in text
    output = run_dgc("blocks", V2_STORE, "--json").json
    assert [block["parent"] for block in output["blocks"]] == [0, 0, 1]
    assert [level["k"] for level in output["levels"]] == [3, 2]


def test_functions_accept_block_counts_above_the_int16_range(tmp_path):
    k = 33_000
    n, vertices = 2 * k, np.arange(2 * k)
    ring = dgc.load(np.c_[vertices, (vertices + 1) % n], format="edges", directed=False)
    summary = dgc.summarize(ring, vertices // 2)
    summary.save(tmp_path / "s.zarr")
    summary = dgc.load_summary(tmp_path / "s.zarr")
    assert summary.blocks(ring)[k - 1].ties == ((0, 0.25, 0.25), (k - 2, 0.25, 0.25))
    assert summary.estimate.degrees() == pytest.approx(2)
    assert summary.estimate.triangles() == pytest.approx(6 * 0.25**2)
    assert len(summary.to_pandas("reduced")) == 2 * k
    assert dgc.place(summary, [(n, n - 1), (n, n - 2)]).labels.tolist() == [k - 1]
    assert dgc.block_subgraph(ring, summary, k - 1).ids.tolist() == [n - 2, n - 1]
    assert dgc.compare(summary, vertices // 4).agreement == 0.5
    assert dgc.lift(summary).n_edges == pytest.approx(n, rel=0.02)
    features = np.c_[vertices // 2 % 2, vertices % 2]
    assert list(dgc.latent_features(summary, features).leading(0, 1)) == ["0"]
    for function in (dgc.check_regularity, dgc.memberships):
        with pytest.raises(dgc.InputError, match=r"k x k.*coarser level"):
            function(ring, summary)


def test_dense_matrices_respect_the_budget(monkeypatch):
    graph = dgc.load(np.arange(10_000).reshape(-1, 2), format="edges", bipartite=False)
    summary = make_nested_summary(graph, [1])
    monkeypatch.setattr("dgc.execution.memory_budget.get_total_memory", lambda: 1 << 29)
    with pytest.raises(dgc.BudgetError, match="coarser level"):
        _ = summary.reduced
    assert summary.reduced_sparse.nnz == 10_000
