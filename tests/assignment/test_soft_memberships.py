import csv
import gc
from pathlib import Path

import numpy as np
import pytest
import zarr
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import dgc
from dgc.blockmodel.problem import open_problem
from dgc.errors import InputError, StoreError
from dgc.execution.memory_budget import MemoryBudget

COMPLETE_BIPARTITE = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))


@pytest.mark.parametrize("model", ["least-squares", "bernoulli", "degree-corrected"])
def test_confidence_is_calibrated(model):
    planted = dgc.generate(3000, 3, degree=10, mixing=0.22)
    summary = dgc.compress(planted.graph, 3, model)
    memberships = dgc.memberships(planted.graph, summary)
    assert memberships.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (
        memberships.confidence == memberships.probabilities[np.arange(3000), summary.labels]
    ).all()
    contingency = np.zeros((3, 3))
    np.add.at(contingency, (summary.labels, planted.labels), 1)
    is_correct = linear_sum_assignment(-contingency)[1][summary.labels] == planted.labels
    for subset in (memberships.confidence < 0.9, memberships.confidence >= 0.9):
        assert subset.sum() > 100
        assert memberships.confidence[subset].mean() == pytest.approx(
            is_correct[subset].mean(), abs=0.1
        )


def test_vertex_between_two_cliques_has_equal_probabilities():
    matrix = np.pad(np.kron(np.eye(2), np.ones((40, 40))), (0, 1))
    matrix[80, ::2] = matrix[::2, 80] = 1
    np.fill_diagonal(matrix, 0)
    memberships = dgc.memberships(matrix, dgc.compress(matrix, 2, "least-squares"))
    assert memberships.probabilities[80] == pytest.approx([0.5, 0.5], abs=1e-4)
    assert memberships.confidence[:80].min() > 0.999


@pytest.mark.parametrize("model", ["bernoulli", "degree-corrected"])
def test_probabilities_are_the_softmax_of_negative_description_lengths(model):
    graph = dgc.masked(dgc.generate(40, 2, degree=8, directed=True).graph, [(0, 1), (5, 9)])
    summary = dgc.compress(graph, 4, model)
    actual = dgc.memberships(graph, summary).probabilities
    with open_problem(graph, model) as problem:
        for vertex in np.flatnonzero(summary.sizes[summary.labels] > 1)[:8]:
            labelings = (np.where(np.arange(40) == vertex, t, summary.labels) for t in range(4))
            lengths = np.array([problem.evaluate_labels(labels).cost for labels in labelings])
            assert actual[vertex] == pytest.approx(softmax(-lengths), abs=1e-3)


@pytest.mark.parametrize("model", ["least-squares", "bernoulli", "degree-corrected"])
@pytest.mark.parametrize("k", [1, 12])
def test_probabilities_sum_to_one_for_a_single_block_and_for_singletons(model, k):
    memberships = dgc.memberships(
        COMPLETE_BIPARTITE * 2.5, dgc.compress(COMPLETE_BIPARTITE * 2.5, k, model)
    )
    assert memberships.probabilities.sum(axis=1) == pytest.approx(1)


def test_blocks_of_the_other_side_have_probability_zero():
    matrix = np.kron(np.eye(2), np.ones((8, 12)))
    summary = dgc.compress(matrix, 4)
    memberships = dgc.memberships(matrix, summary)
    assert not memberships.probabilities[:16, np.unique(summary.labels[16:])].any()


@pytest.mark.parametrize("chunk_entries", [100, 2000])
def test_results_are_equal_in_memory_in_a_store_and_on_a_cluster(
    chunk_entries, monkeypatch, tmp_path, on_cluster
):
    graph = dgc.generate(500, 4, degree=12, directed=True).graph
    summary = dgc.compress(graph, 4)
    expected = dgc.memberships(graph, summary).probabilities
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 3000)
    monkeypatch.setattr("dgc.assignment.soft_memberships._CHUNK_ENTRIES", chunk_entries)
    monkeypatch.setattr("dgc.assignment.passes.soft_assignment.SLABS_PER_PASS", 4)
    graph = dgc.ingest(graph, tmp_path / "graph.zarr")
    with on_cluster():
        dgc.memberships(graph, summary, tmp_path / "soft.zarr")
    stored_memberships = dgc.load_memberships(tmp_path / "soft.zarr")
    assert (stored_memberships.probabilities == expected).all()
    assert (stored_memberships.of([499, 3, 3]) == expected[[499, 3, 3]]).all()
    assert (zarr.open(tmp_path / "soft.zarr", mode="r")["probabilities"][:] == expected).all()


def test_result_over_the_memory_budget_is_written_to_a_temporary_store(monkeypatch, tmp_path):
    summary = dgc.compress(COMPLETE_BIPARTITE)
    monkeypatch.setattr(MemoryBudget, "get_available_bytes", lambda _: 0)
    memberships = dgc.memberships(COMPLETE_BIPARTITE, summary, scratch=tmp_path)
    gc.collect()
    assert memberships.store.startswith(str(tmp_path))
    assert memberships.rows(4, 99).argmax(axis=1).tolist() == summary.labels[4:].tolist()
    del memberships
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_missing_mask_raises_input_error():
    summary = dgc.compress(COMPLETE_BIPARTITE, unobserved=[(0, 7)])
    with pytest.raises(InputError, match="same unobserved pairs"):
        dgc.memberships(COMPLETE_BIPARTITE, summary)
    assert dgc.memberships(COMPLETE_BIPARTITE, summary, unobserved=[(0, 7)]).confidence.min() > 0.99


def test_store_of_another_kind_is_not_replaced(tmp_path):
    summary = dgc.compress(COMPLETE_BIPARTITE)
    summary.save(tmp_path / "summary.zarr")
    with pytest.raises(StoreError, match="holds a summary"):
        dgc.memberships(COMPLETE_BIPARTITE, summary, tmp_path / "summary.zarr", force=True)


def test_version_1_store_opens():
    memberships = dgc.load_memberships(Path(__file__).parents[1] / "data" / "memberships-v1.zarr")
    assert memberships.of(["a", "x"]).round().tolist() == [[1, 0], [0, 1]]


def test_memberships_command_writes_a_table_and_a_store(run_dgc, tmp_path):
    (tmp_path / "edges.txt").write_text("".join(f"{a} {x}\n" for a in "abcde" for x in "vwxyz"))
    run_dgc("compress", "edges.txt", "-k", 2, "-o", "summary.zarr")
    outputs = "--table", "soft.csv", "-o", "soft.zarr", "--json"
    assert run_dgc("memberships", "edges.txt", "--summary", "summary.zarr", *outputs).json["k"] == 2
    with open(tmp_path / "soft.csv") as file:
        rows = {row["id"]: float(row["block_1"]) for row in csv.DictReader(file)}
    assert rows["z"] == pytest.approx(dgc.load_memberships(tmp_path / "soft.zarr").of("z")[1])
    assert rows["a"] < 0.1 < 0.9 < rows["z"]
    assert "of 10 vertices in 2 blocks" in run_dgc("info", "soft.zarr").stdout
