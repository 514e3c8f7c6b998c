from pathlib import Path

import numpy as np
import pytest

import dgc

COMPLETE_BIPARTITE = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))


@pytest.mark.parametrize("n", [None, 700])
def test_lift_preserves_proportions_means_and_graph_kind(planted_case, n):
    summary = dgc.compress(planted_case.graph, planted_case.labels.max() + 1, sample=300)
    lifted = dgc.lift(summary, n)
    graph, vertex_count = lifted.graph, n or summary.n_vertices
    assert graph.n_vertices == vertex_count
    assert (graph.directed, graph.weighted) == (summary.directed, summary.weighted)
    assert (graph.n_loops > 0) == (summary.n_loops > 0)
    assert graph.n_left == (summary.n_left and round(vertex_count / 3))
    assert (
        np.abs(np.bincount(lifted.labels) - summary.sizes * vertex_count / summary.n_vertices).max()
        < 2
    )
    values, observed = graph.to_scipy().toarray(), 1 - np.eye(vertex_count) * (not graph.n_loops)
    means = planted_case._replace(values=values, observed=observed).compute_block_means(
        lifted.labels
    )
    assert means == pytest.approx(summary.reduced, abs=0.015)
    assert np.count_nonzero(values) / vertex_count**2 == pytest.approx(
        np.count_nonzero(planted_case.values)
        / planted_case.observed.sum()
        / (2.25 if graph.n_left else 1),
        rel=0.2,
    )
    if summary.weighted:
        original_weights = planted_case.values[planted_case.values != 0]
        assert values[values != 0].std() == pytest.approx(original_weights.std(), rel=0.2)


@pytest.mark.parametrize("directed", [False, True])
def test_lift_preserves_degrees_despite_saturated_hub_pairs(directed):
    rng, n = np.random.default_rng(0), 1500
    out_factors = rng.pareto(1.1, n) + 1
    in_factors = rng.permutation(out_factors) if directed else out_factors
    values = rng.random((n, n)) < np.outer(out_factors, in_factors) / 1000
    values = values & ~np.eye(n, dtype=bool) if directed else np.triu(values, 1)
    summary = dgc.compress(dgc.load(values, directed=directed), 1)
    lifted = dgc.lift(summary)
    adjacency = lifted.graph.to_scipy()
    assert lifted.n_edges == pytest.approx(summary.n_edges, rel=0.02)
    assert np.corrcoef(adjacency.sum(axis=1), summary.out_degrees)[0, 1] > 0.97
    assert np.corrcoef(adjacency.sum(axis=0), summary.in_degrees)[0, 1] > 0.97


def test_resizing_preserves_density_or_degree():
    summary = dgc.compress(dgc.generate(1000, 4, degree=20, degree_corrected=True).graph)
    assert dgc.lift(summary, 3000).n_edges == pytest.approx(9 * summary.n_edges, rel=0.03)
    lifted = dgc.lift(summary, 3000, keep="degree")
    assert lifted.n_edges == pytest.approx(3 * summary.n_edges, rel=0.03)


@pytest.mark.parametrize("n", [1, 2, 13])
@pytest.mark.parametrize("values", [np.zeros((5, 5)), 1 - np.eye(5), COMPLETE_BIPARTITE])
def test_empty_and_complete_block_pairs_are_preserved(values, n):
    summary = dgc.compress(values)
    lifted = dgc.lift(summary, n)
    expected = summary.reduced[np.ix_(lifted.labels, lifted.labels)] * (1 - np.eye(n))
    assert np.array_equal(lifted.graph.to_scipy().toarray(), expected)


def test_graph_is_independent_of_output_format_and_scheduler(
    make_planted_case, tmp_path, monkeypatch, on_cluster
):
    monkeypatch.setattr("dgc.generators.block_model.EDGES_PER_PART", 5000)
    summary = dgc.compress(make_planted_case("directed", 200).graph)
    expected = dgc.lift(summary, 250, 5).graph.to_scipy()
    with on_cluster():
        stored = dgc.lift(summary, 250, 5, output=tmp_path / "lifted.zarr").graph
    assert dgc.lift(summary, 250, 5, output=tmp_path / "lifted.csv.gz").graph is None
    for graph in (stored, dgc.load(tmp_path / "lifted.csv.gz")):
        assert (graph.to_scipy() != expected).nnz == 0
    assert (dgc.lift(summary, 250, 6).graph.to_scipy() != expected).nnz > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_vertices": 0}, "n_vertices must"),
        ({"n_vertices": 2.5}, "n_vertices must"),
        ({"keep": "size"}, "keep must be"),
        ({"seed": -1}, "seed"),
        ({"output": "graph.png"}, "Cannot infer the output format"),
        ({"n_vertices": 10**9, "memory": "4GiB"}, "Generating 1,000,000,000 vertices"),
    ],
)
def test_invalid_arguments_raise_dgc_error(options, message):
    with pytest.raises(dgc.DgcError, match=message):
        dgc.lift(dgc.compress(COMPLETE_BIPARTITE), **options)


def test_command_writes_edges_and_labels(run_dgc):
    dgc.compress(COMPLETE_BIPARTITE).save("summary.zarr")
    result = run_dgc("lift", "summary.zarr", "-n", 40, "-o", "e.txt", "--labels", "b.csv", "--json")
    assert result.json.items() >= {"n_vertices": 40, "n_edges": 400, "k": 2}.items()
    blocks = np.loadtxt("b.csv", int, delimiter=",", skiprows=1)[:, 1]
    assert (blocks[np.loadtxt("e.txt", int)].sum(axis=1) == 1).all()
    assert "--force" in run_dgc("lift", "summary.zarr", "-o", "e.txt").error
    assert "36 edges" in run_dgc("lift", "summary.zarr", "-o", "e.txt", "--force").stdout


def test_command_does_not_overwrite_summaries_or_user_files(run_dgc):
    for name in ("input.zarr", "other.zarr"):
        dgc.compress(COMPLETE_BIPARTITE).save(name)
    Path("user.txt").write_text("1 2\n")
    assert "also an input" in run_dgc("lift", "input.zarr", "-o", "input.zarr", "--force").error
    assert "holds a summary" in run_dgc("lift", "input.zarr", "-o", "other.zarr", "--force").error
    assert "user.txt" in run_dgc("lift", "input.zarr", "-o", "user.txt", "--force").error
    assert "user.txt" in run_dgc("lift", "user.txt", "-o", "lifted.txt").error
    assert (dgc.load_summary("other.zarr").k, Path("user.txt").read_text()) == (2, "1 2\n")


@pytest.mark.parametrize("name", ["edges.txt", "edges.csv.gz"])
@pytest.mark.parametrize("weight", [1, 2.5])
def test_two_mode_edge_list_round_trips(tmp_path, name, weight):
    summary = dgc.compress(np.full((5, 8), weight))
    for _ in range(2):
        dgc.lift(summary, output=tmp_path / name, force=True)
    graph = dgc.load(tmp_path / name)
    assert (graph.n_left, graph.n_edges) == (5, 40)
    assert graph.to_scipy().data == pytest.approx(weight, rel=1e-3)
