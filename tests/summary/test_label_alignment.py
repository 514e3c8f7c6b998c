"""Tests of label inputs to `summarize`, `compress(init=...)` and `compare`."""

import igraph
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

import dgc

EDGES = [("007", "7"), ("7", "=1"), ("=1", "NA"), ("007", "=1")]
LABELS_BY_ID = {"NA": "y", "7": "x", "=1": "y", "007": "x"}


def test_label_formats_give_equal_partitions(tmp_path):
    graph = dgc.load(EDGES)
    summary = dgc.summarize(graph, ["x", "x", "y", "y"])
    assert summary.reduced.tolist() == [[1, 0.5], [0.5, 1]]
    summary.save(tmp_path / "s.zarr")
    summary.export(tmp_path / "l.csv")
    summary.export(tmp_path / "l.parquet")
    (tmp_path / "headerless.txt").write_text("NA 9\n7 4\n=1 9\n007 4\nabsent 2\n")
    (tmp_path / "swapped.csv").write_text("Cluster;Node\r\ny;NA\r\nx;7\r\ny;=1\r\nx;007\r\n")
    (tmp_path / "column.txt").write_text("3\n3\n8\n8\n")
    sources = [
        *tmp_path.iterdir(),
        summary,
        LABELS_BY_ID,
        pd.Series(LABELS_BY_ID),
        pd.Series(LABELS_BY_ID).to_frame("team"),
        pd.DataFrame({"id": list(LABELS_BY_ID), "team": list(LABELS_BY_ID.values())}),
        summary.to_arrow(),
        [{"7", "007"}, {"NA", "=1"}],
        np.array([-1.0, -1.0, 1e9, 1e9]),
        [False, False, True, True],
        igraph.VertexClustering(igraph.Graph(4), [0, 0, 1, 1]),
    ]
    for source in sources:
        assert dgc.summarize(graph, source).labels.tolist() == [0, 0, 1, 1], source
    assert dgc.load_summary(tmp_path / "s.zarr").names.tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "2 labels for 4 vertices"),
        ({"7": 0}, "no label for 3 of the 4"),
        ([0, 0, None, 1], "missing"),
        (np.array([0, 0, np.nan, 1]), "missing"),
        ([0.5, 0, 1, 1], "integers or strings"),
        ([["007", "7"], ["=1", "NA"]], "one-dimensional"),
        ([{"007", "7"}, {"7", "=1", "NA"}], "'7' occurs twice"),
    ],
)
def test_invalid_labels_raise(labels, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.summarize(EDGES, labels)


def test_summarize_reproduces_compress_result(labeled_graph):
    expected = dgc.compress(labeled_graph[0], effort="low")
    actual = dgc.summarize(labeled_graph[0], expected)
    assert np.array_equal(actual.labels, expected.labels)
    assert actual.fit.description_length == pytest.approx(expected.fit.description_length)


def test_blocks_do_not_span_bipartite_sides(tmp_path):
    graph = dgc.load([(1, 1), (2, 2), (1, 2)], bipartite=True)
    summary = dgc.summarize(graph, ["a", "b", "b", "b"])
    assert (summary.names.tolist(), summary.labels.tolist()) == (["a", "b", "b"], [0, 1, 2, 2])
    summary.export(tmp_path / "l.csv")
    assert dgc.compare(tmp_path / "l.csv", summary.labels).ari == 1
    assert dgc.compare(summary, tmp_path / "l.csv").ari == 1
    with pytest.raises(dgc.InputError, match="side"):
        dgc.summarize(graph, {1: 0, 2: 1})


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("init_type", ["summary", "dict"])
def test_init_accepts_labels_of_previous_graph_version(k, init_type):
    planted = dgc.generate(400, 4, degree=30, mixing=0.1)
    edges = np.argwhere(planted.graph.to_scipy().toarray())
    old_graph = dgc.load(edges[(edges < 300).all(1)], format="edges")
    old_summary = dgc.summarize(old_graph, planted.labels[:300])
    init = old_summary if init_type == "summary" else dict(enumerate(old_summary.labels.tolist()))
    new_graph = dgc.load(edges[(edges >= 20).all(1)], format="edges")
    new_summary = dgc.compress(new_graph, k, init=init, effort="low")
    assert dgc.compare(new_summary, planted.labels[20:]).ari == 1


def test_compress_never_increases_initial_description_length():
    planted = dgc.generate(600, 6, degree=12, mixing=0.5)
    initial_description_length = dgc.summarize(planted.graph, planted.labels).fit.description_length
    summary = dgc.compress(planted.graph, init=planted.labels, effort="low")
    assert summary.fit.description_length <= initial_description_length
    with pytest.raises(dgc.InputError, match="No vertex"):
        dgc.compress(planted.graph, init={"unknown": 0})


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-1, 3)), min_size=1, max_size=40))
def test_comparison_scores_match_reference_implementations(pairs):
    a, b = np.array(pairs).T
    comparison = dgc.compare(a, b)
    assert comparison.nmi == pytest.approx(metrics.normalized_mutual_info_score(a, b), abs=1e-9)
    assert comparison.ari == pytest.approx(metrics.adjusted_rand_score(a, b))
    table = metrics.cluster.contingency_matrix(a, b)
    assert comparison.agreement * len(a) == pytest.approx(
        table[linear_sum_assignment(-table)].sum()
    )
    for first, second, overlap_count, *_ in zip(*comparison.matching.values(), strict=True):
        assert ((a == first) & (b == second)).sum() == overlap_count


def test_init_option_and_compare_command_read_label_files(run_dgc, tmp_path):
    planted = dgc.generate(200, 2, degree=30, mixing=0.1, output=tmp_path / "edges.txt")
    perturbed_labels = np.r_[1 - planted.labels[:20], planted.labels[20:]]
    pd.DataFrame({"id": range(200), "block": perturbed_labels})[::-1].to_csv(
        "labels.csv", index=False
    )
    assert run_dgc("compress", "edges.txt", "--init", "labels.csv", "-o", "s.zarr").exit_code == 0
    result_without_graph = run_dgc("compare", "s.zarr", "labels.csv", "--json").json
    assert (result_without_graph["agreement"], result_without_graph["description_lengths"][1]) == (
        0.9,
        None,
    )
    result_with_graph = run_dgc("compare", "s.zarr", "labels.csv", "edges.txt", "--json").json
    first, second = result_with_graph["description_lengths"]
    assert first == pytest.approx(result_without_graph["description_lengths"][0])
    assert first < second
    assert "the first, by" in run_dgc("compare", "s.zarr", "labels.csv", "edges.txt").stdout
    (tmp_path / "other.csv").write_text("id,block\nx,0\ny,1\n")
    assert "share no vertex" in run_dgc("compare", "s.zarr", "other.csv").error
    (tmp_path / "ids.csv").write_text("id\n0\n1\n")
    assert "no labels" in run_dgc("compare", "s.zarr", "ids.csv").error
    assert "missing.csv" in run_dgc("compare", "s.zarr", "missing.csv").error
