"""Tests of the inputs of `dgc.check_regularity`, its report and its determinism."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgc
from dgc.regularity.passes import class_pairs

BICLIQUE = np.kron([[0, 1], [1, 0]], np.ones((10, 10)))
EDGES = [(f"a{i}", f"b{j}") for i in range(10) for j in range(10)]
METRIC_NAMES = ["codes", "densities", "bounds", "singular_values", "surprises", "deviations"]


@pytest.fixture
def string_id_graph():
    return dgc.load(pd.DataFrame(EDGES, columns=["source", "target"]), bipartite=False)


def test_index_verdict_fractions_and_reduced_graph_match_definitions(sample_sbm):
    true_labels = np.arange(400) % 4
    report = dgc.check_regularity(sample_sbm(true_labels), np.minimum(true_labels, 2))
    weights = np.outer([0.25, 0.25, 0.5], [0.25, 0.25, 0.5])
    assert report.index == pytest.approx(np.triu(weights * report.densities**2, 1).sum())
    is_irregular = report.verdicts == "irregular"
    assert is_irregular[0, 2] and not is_irregular[0, 1]
    assert report.shares["irregular"] == pytest.approx(weights[is_irregular].sum(), abs=0.01)
    assert sum(report.shares.values()) == pytest.approx(1)
    reduced = report.reduced_graph()
    assert reduced[0, 1] == reduced[1, 0] == report.densities[0, 1]
    assert reduced[0, 2] == 0 and not reduced.diagonal().any()
    assert not report.reduced_graph(0.3).any()


def test_excess_exceptional_vertices_prevent_regularity():
    labels = np.arange(20) // 10
    labels[[0, 19]] = -1
    assert dgc.check_regularity(BICLIQUE, labels).proved
    labels[1] = -1
    report = dgc.check_regularity(BICLIQUE, labels)
    assert (report.n_exceptional, report.irregularity, report.regular) == (3, 0, False)


def test_label_formats_give_equal_densities(string_id_graph, tmp_path):
    labels_by_id = {name: name[0] for name in reversed(string_id_graph.ids.tolist())}
    (tmp_path / "labels.csv").write_text(
        "id,block\n" + "".join(f"{i},{i[0]}\n" for i in labels_by_id)
    )
    summary = dgc.compress(string_id_graph, k=2)
    summary.save(tmp_path / "summary.zarr")
    vertex_sets = [{name for name in labels_by_id if name[0] == side} for side in "ab"]
    for labels in (
        ["a"] * 10 + ["b"] * 10,
        [7.0] * 10 + [1000.0] * 10,
        labels_by_id,
        pd.Series(labels_by_id),
        vertex_sets,
        tmp_path / "labels.csv",
        summary,
        tmp_path / "summary.zarr",
    ):
        assert dgc.check_regularity(string_id_graph, labels).densities.tolist() == [[0, 1], [1, 0]]
    assert dgc.check_regularity(string_id_graph, labels_by_id).names.tolist() == ["a", "b"]


def test_witnesses_contain_vertex_ids(string_id_graph, verify_witnesses):
    report = dgc.check_regularity(string_id_graph, [0] * 20)
    assert verify_witnesses(string_id_graph.to_scipy(), report) == 1
    assert {name[0] for name in report.witness(0, 0)[0].tolist()} < {"a", "b"}


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0] * 19, {}, "19 labels for 20 vertices"),
        ([0.5] * 20, {}, "integers or strings"),
        ([0] * 19 + [None], {}, "missing"),
        ([-1] * 20, {}, "no class"),
        ({0: 0}, {}, "no label"),
        ([{0, 1}, set(range(1, 20))], {}, "twice"),
        ([0] * 20, {"epsilon": 1}, "between 0 and 1"),
        ([0] * 20, {"epsilon": float("nan")}, "between 0 and 1"),
        ([0] * 20, {"seed": -1}, "seed"),
    ],
)
def test_invalid_arguments_raise(labels, options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.check_regularity(BICLIQUE, labels, **options)


def test_masked_graph_and_insufficient_budget_raise():
    with pytest.raises(dgc.InputError, match="unobserved"):
        dgc.check_regularity(dgc.masked(BICLIQUE, [[0, 1]]), [0] * 20)
    with pytest.raises(dgc.BudgetError, match="9,000 classes needs"):
        dgc.check_regularity(sp.csr_array((9000, 9000)), np.arange(9000), memory="4GiB")


def test_witness_raises_unless_pair_is_irregular():
    report = dgc.check_regularity(BICLIQUE, np.arange(20) // 10)
    with pytest.raises(dgc.InputError, match="is certified"):
        report.witness(0, 1)
    with pytest.raises(dgc.InputError, match="between 0 and 1"):
        report.witness(0, 2)


def test_edgeless_and_single_vertex_graphs_are_proved_regular():
    assert dgc.check_regularity(sp.csr_array((5, 5)), [0, 0, 1, 1, 2]).proved
    assert dgc.check_regularity(np.ones((1, 1)), [0]).proved


def assert_reports_equal(expected, actual):
    for name in METRIC_NAMES:
        np.testing.assert_array_equal(getattr(expected, name), getattr(actual, name))
    for r, s in np.argwhere(expected.verdicts == "irregular"):
        np.testing.assert_equal(expected.witness(r, s), actual.witness(r, s))


@pytest.mark.parametrize("directed", [False, True])
def test_report_is_independent_of_batching_storage_and_scheduler(
    directed, monkeypatch, tmp_path, on_cluster, verify_witnesses
):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 55_000)
    # Stream the large pairs, and gather the small ones in several shards.
    monkeypatch.setattr(class_pairs, "MAX_GATHERED_ENTRIES", 3000)
    monkeypatch.setattr(class_pairs, "TASK_ENTRIES", 3000)
    planted = dgc.generate(1200, 6, degree=40, directed=directed, seed=2)
    labels = np.minimum(planted.labels, 4)
    stored_graph = dgc.ingest(planted.graph, tmp_path / "graph.zarr")
    assert len(stored_graph.borders) > 2
    report = dgc.check_regularity(planted.graph, labels)
    assert verify_witnesses(planted.graph.to_scipy(), report) == 1
    assert_reports_equal(report, pickle.loads(pickle.dumps(report)))
    with on_cluster():
        assert_reports_equal(report, dgc.check_regularity(stored_graph, labels))
    monkeypatch.setattr(class_pairs, "_MAX_BATCH_BYTES", 60_000)
    assert_reports_equal(report, dgc.check_regularity(stored_graph, labels))
