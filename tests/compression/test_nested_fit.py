"""`compress(nested=True)` on every kind of graph, and its quality on planted and real networks."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score

import dgc
from dgc.blockmodel.sparse.length import compute_nested_lengths
from dgc.execution.checkpoint import Checkpoint, enable_checkpoints
from dgc.search.config import _CONFIGS


def make_clique_ring(clique_count, clique_size):
    cliques = sp.kron(sp.eye_array(clique_count), 1 - np.eye(clique_size), "lil")
    starts = np.arange(clique_count) * clique_size
    cliques[starts + 1, np.roll(starts, -1)] = cliques[np.roll(starts, -1), starts + 1] = 1
    return sp.csr_array(cliques), np.arange(clique_count * clique_size) // clique_size


def get_level_labels(summary):
    return [level.labels.tolist() for level in summary.levels]


@pytest.mark.parametrize("model", ["degree-corrected", "bernoulli"])
def test_every_graph_kind_gives_nested_levels_and_their_length(labeled_graph, model):
    graph = labeled_graph[0]
    summary = dgc.compress(graph, model=model, nested=True, effort="low")
    level_labels = [level.labels for level in summary.levels]
    for labels, parent_labels in pairwise(level_labels):
        assert len(set(zip(labels, parent_labels, strict=True))) == labels.max() + 1
    if graph.n_left is not None:
        assert not set(level_labels[-1][: graph.n_left]) & set(level_labels[-1][graph.n_left :])
    expected = compute_nested_lengths(graph, model, level_labels)[0][0]
    assert summary.fit.description_length == pytest.approx(expected)
    assert summary.history[-1] == pytest.approx(expected)
    assert (np.diff(summary.history) < 0).all()
    assert expected <= dgc.compress(graph, model=model).fit.description_length + 1e-6


@pytest.mark.parametrize("kind", ["undirected", "directed", "weighted", "masked", "bernoulli"])
def test_cliques_beyond_the_flat_resolution_limit_are_recovered(kind):
    matrix, expected = make_clique_ring(100, 10)
    rng, options = np.random.default_rng(0), {"nested": True, "effort": "low"}
    if kind == "directed":
        matrix = matrix.multiply(rng.random(matrix.shape) < 0.9).tocsr()
    elif kind == "weighted":
        upper = sp.triu(matrix).multiply(rng.lognormal(size=matrix.shape))
        matrix = sp.csr_array(upper + upper.T)
    elif kind == "masked":
        options["unobserved"] = np.argwhere(np.triu(rng.random(matrix.shape) < 0.05, 1))
    elif kind == "bernoulli":
        options["model"] = "bernoulli"
    summary = dgc.compress(matrix, **options)
    assert normalized_mutual_info_score(expected, summary.labels) > 0.99
    assert len(summary.levels) > 1


def test_two_mode_bicliques_are_recovered():
    summary = dgc.compress(sp.kron(sp.eye_array(80), np.ones((6, 8)), "csr"), nested=True)
    expected = np.r_[np.arange(480) // 6, 80 + np.arange(640) // 8]
    assert normalized_mutual_info_score(expected, summary.labels) > 0.99


@pytest.mark.parametrize("n", [500, 30_000])
def test_random_graph_has_one_block(n):
    summary = dgc.compress(dgc.generate(n, 1, degree=16).graph, nested=True, effort="low")
    assert [level.k for level in summary.levels] == [1]


def test_large_disassortative_blocks_are_recovered():
    planted = dgc.generate(20_000, 12, degree=30, assortative=False)
    summary = dgc.compress(planted.graph, nested=True)
    assert normalized_mutual_info_score(planted.labels, summary.labels) > 0.99


@pytest.mark.parametrize("matrix", [np.zeros((1, 1)), np.zeros((5, 5)), np.eye(4), 1 - np.eye(2)])
def test_degenerate_graphs_have_one_block(matrix):
    assert dgc.compress(matrix, nested=True).k == 1


@pytest.mark.parametrize(
    ("name", "graph_tool_length"),
    # One run of graph-tool 2.98's minimize_nested_blockmodel_dl.
    [("caltech36/Caltech36.mat", 45_879), ("formats/ca-GrQc.txt", 76_003)],
)
def test_description_length_is_below_that_of_graph_tool(shared_data, name, graph_tool_length):
    summary = dgc.compress(shared_data / name, nested=True)
    assert summary.fit.description_length < graph_tool_length


def test_higher_effort_never_increases_the_description_length():
    graph = dgc.generate(400, 12, degree=12, mixing=0.4, degree_corrected=True).graph
    summaries = [
        dgc.compress(graph, nested=True, effort=effort) for effort in ("low", "normal", "high")
    ]
    assert (np.diff([summary.fit.description_length for summary in summaries]) <= 1e-6).all()


def test_initial_labels_are_improved():
    matrix, expected = make_clique_ring(40, 8)
    summary = dgc.compress(matrix, nested=True, init=np.arange(320) // 4, effort="low")
    assert normalized_mutual_info_score(expected, summary.labels) > 0.99


def test_threads_store_and_cluster_give_identical_levels(monkeypatch, tmp_path, on_cluster):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 4000)
    # As in a large network, the fit starts from the coarsening alone.
    monkeypatch.setitem(_CONFIGS, "normal", _CONFIGS["normal"]._replace(small_graph_entries=0))
    matrix = make_clique_ring(80, 8)[0]
    expected = get_level_labels(dgc.compress(matrix, nested=True, effort="low"))
    stored_graph = dgc.ingest(matrix, tmp_path / "graph.zarr")
    with on_cluster():
        assert get_level_labels(dgc.compress(stored_graph, nested=True, effort="low")) == expected


def test_interrupted_fit_resumes_with_identical_levels(monkeypatch, tmp_path):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 4000)
    graph = dgc.load(make_clique_ring(60, 8)[0])
    expected = dgc.compress(graph, nested=True)
    save_state, saved_steps = Checkpoint.save_state, []

    def save_and_interrupt(checkpoint, state):
        save_state(checkpoint, state)
        if state.get("step", (0, 0))[0] == 2:
            saved_steps.append(state["step"])
            if len(saved_steps) == 4:
                raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save_state", save_and_interrupt)
    with enable_checkpoints(tmp_path), pytest.raises(KeyboardInterrupt):
        dgc.compress(graph, nested=True)
    with enable_checkpoints(tmp_path):
        resumed_summary = dgc.compress(graph, nested=True)
    assert saved_steps[4] > saved_steps[3]
    assert get_level_labels(resumed_summary) == get_level_labels(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 3}, "k=3"), ({"sample": 5}, "sample=5"), ({"model": "least-squares"}, "least-squares")],
)
def test_error_names_unsupported_options(options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.compress(1 - np.eye(9), nested=True, **options)


def test_command_suggests_nested_and_writes_one_column_per_level(run_dgc, tmp_path):
    sp.save_npz(tmp_path / "ring.npz", make_clique_ring(100, 10)[0])
    assert "--nested" in run_dgc("compress", "ring.npz").stdout
    arguments = "--nested", "--effort", "low", "--labels", "levels.csv", "--json"
    levels = run_dgc("compress", "ring.npz", *arguments).json["levels"]
    assert levels[0]["k"] == 100
    assert (tmp_path / "levels.csv").read_text().splitlines()[0].count(",") == len(levels)
