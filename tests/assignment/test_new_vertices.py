import numpy as np
import pytest
from scipy.sparse import csr_array

import dgc
from dgc.assignment.new_vertices import extend_labels

COMPLETE_BIPARTITE = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))


def match_blocks(planted_labels, summary):
    """Return the majority block in `summary` of each planted block."""
    return np.array(
        [
            np.bincount(summary.labels[planted_labels == r]).argmax()
            for r in np.unique(planted_labels)
        ]
    )


@pytest.mark.parametrize("graph_type", ["plain", "directed", "weighted", "signed", "loops"])
def test_new_vertices_are_assigned_to_their_planted_blocks(make_planted_case, tmp_path, graph_type):
    planted_case = make_planted_case(graph_type, 700)
    summary = dgc.compress(planted_case.values[:500, :500])
    summary.save(tmp_path / "summary.zarr")
    placement = dgc.place(tmp_path / "summary.zarr", planted_case.values)
    assert placement.ids.tolist() == list(range(500, 700))
    expected = match_blocks(planted_case.labels[:500], summary)[planted_case.labels[500:]]
    assert (placement.labels == expected).mean() >= 0.99
    assert np.array_equal(placement.labels, dgc.place(summary, planted_case.graph).labels)


@pytest.mark.parametrize("model", ["least-squares", "bernoulli", "degree-corrected"])
def test_edge_list_extended_graph_and_matrix_rows_give_equal_results(make_planted_case, model):
    matrix = make_planted_case("plain", 500).values
    summary = dgc.compress(matrix[:400, :400], 4, model)
    graph_placement = dgc.place(summary, csr_array(matrix))
    edge_placement = dgc.place(summary, np.argwhere(matrix[400:, :400]) + np.array([400, 0]))
    row_placement = dgc.place(summary, matrix[400:, :400])
    assert (edge_placement.ids.tolist(), row_placement.ids.tolist()) == (
        graph_placement.ids.tolist(),
        list(range(100)),
    )
    for placement in (edge_placement, row_placement):
        assert np.array_equal(placement.labels, graph_placement.labels)
        assert placement.confidence == pytest.approx(graph_placement.confidence)


def test_confidence_is_calibrated():
    planted = dgc.generate(4000, 4, degree=20, mixing=0.3, degree_corrected=True)
    matrix = planted.graph.to_scipy()
    summary = dgc.compress(matrix[:3000, :3000], 4)
    # Keep only a fifth of each new vertex's edges.
    pairs = np.column_stack(matrix[3000:, :3000].nonzero())
    pairs = pairs[np.random.default_rng(0).random(len(pairs)) < 0.2] + np.array([3000, 0])
    placement = dgc.place(summary, pairs)
    expected = match_blocks(planted.labels[:3000], summary)[planted.labels[placement.ids]]
    accuracy = (placement.labels == expected).mean()
    assert 0.6 < accuracy < 0.9
    assert placement.confidence.mean() == pytest.approx(accuracy, abs=0.04)


def test_unobserved_pairs_are_not_counted_as_non_edges(make_planted_case):
    planted_case = make_planted_case("plain", 600)
    summary = dgc.compress(planted_case.values[:500, :500], 4, "bernoulli")
    unobserved = np.argwhere(np.random.default_rng(0).random((100, 500)) < 0.5) + np.array([500, 0])
    placement = dgc.place(summary, dgc.masked(planted_case.graph, unobserved))
    expected = match_blocks(planted_case.labels[:500], summary)[planted_case.labels[500:]]
    assert (placement.labels == expected).mean() >= 0.99


def test_two_mode_vertices_are_assigned_to_blocks_of_their_side():
    # Both sides have the ids 0 to 11.
    pairs = [(u, v) for u in range(12) for v in range(12) if u % 2 == v % 2]
    summary = dgc.compress(dgc.load(pairs, bipartite=True), 4)
    placement = dgc.place(summary, [(50, 1), (50, 3), (0, 50), (2, 50)])
    assert (placement.ids.tolist(), placement.n_left) == ([50, 50], 1)
    assert placement.labels.tolist() == [summary.labels[1], summary.labels[12]]


def test_edge_file_with_string_ids_uses_the_direction_of_the_summary(tmp_path):
    pairs = [(f"fan{u}", f"star{v}") for u in range(10) for v in range(8)]
    summary = dgc.compress(dgc.load(pairs, directed=True), 2)
    (tmp_path / "new.txt").write_text("ann star0\nann star1\nfan0 bo\nfan1 bo\n")
    placement = dgc.place(summary, tmp_path / "new.txt")
    assert (placement.ids.tolist(), placement.labels.tolist()) == (["ann", "bo"], [0, 1])
    with pytest.raises(dgc.InputError, match="directed=True"):
        dgc.place(summary, dgc.load(tmp_path / "new.txt"))


@pytest.mark.parametrize("container", [list, iter, np.array, dgc.load])
@pytest.mark.parametrize("step", [1, -1])
def test_edges_with_disjoint_id_columns_are_one_mode(container, step):
    labels = np.arange(240) // 120
    summary = dgc.summarize(np.equal.outer(labels, labels) - np.eye(240), labels, "bernoulli")
    pairs = [(240 + v // 30, v)[::step] for v in range(240)]
    placement = dgc.place(summary, container(pairs))
    assert placement.ids.tolist() == list(range(240, 248))
    assert placement.labels.tolist() == [0] * 4 + [1] * 4


def test_weights_and_string_ids_of_disjoint_id_columns_are_kept():
    pairs = [(f"v{u}", f"v{v}", 1 + 9 * (u // 20 == v // 20)) for u in range(40) for v in range(u)]
    summary = dgc.summarize(dgc.load(pairs), {f"v{v}": v // 20 for v in range(40)}, "least-squares")
    edges = [
        (f"new{u}", f"v{v}", 1 + 9 * (u % 2 == v // 20)) for u in range(8) for v in range(1, 40)
    ]
    assert dgc.load(edges).n_left == 8
    assert dgc.place(summary, edges).labels.tolist() == [0, 1] * 4


def test_vertex_with_only_new_neighbors_is_assigned_after_them():
    placement = dgc.place(dgc.compress(COMPLETE_BIPARTITE), [(20, 0), (21, 20), (22, 21), (30, 31)])
    assert placement.labels[:3].tolist() == [1, 0, 1]
    assert placement.confidence[3:] == pytest.approx(0.5)


def test_extend_labels_keeps_known_labels_and_omits_removed_vertices():
    graph = dgc.load([(0, 1), (1, 7), (7, 12), (8, 12)])
    assert extend_labels(dgc.compress(COMPLETE_BIPARTITE), graph).tolist() == [0, 0, 1, 1, 0]


def test_placement_is_empty_without_new_vertices():
    assert (
        repr(dgc.place(dgc.compress(COMPLETE_BIPARTITE), [(0, 7)])) == "<Placement: 0 new vertices>"
    )


@pytest.mark.parametrize(
    ("edges", "message"),
    [([("a", "b")], "No vertex of the edges"), (np.ones((3, 5)), "12 vertices, got 5")],
)
def test_edges_incompatible_with_the_summary_raise_input_error(edges, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.place(dgc.compress(COMPLETE_BIPARTITE), edges)


def test_graph_passed_as_summary_raises_input_error():
    with pytest.raises(dgc.InputError, match="needs a summary"):
        dgc.place(dgc.load(COMPLETE_BIPARTITE), [(12, 0)])
