import numpy as np
import pandas as pd
import pytest

import dgc


@pytest.fixture(scope="module")
def planted():
    return dgc.generate(300, 3, degree=30, mixing=0.1)


@pytest.fixture(scope="module")
def summary(planted):
    return dgc.summarize(planted.graph, planted.labels)


def test_overlaps_match_dense_reference(labeled_graph, small_slabs):
    graph, summary = labeled_graph[0], dgc.summarize(*labeled_graph)
    dense, estimate = graph.to_scipy().toarray(), summary.estimate.submatrix()
    if graph.masked:
        estimate *= 1 - graph.channels.mask.read_rows(0, 40).to_dense(40)
    one_hot = np.eye(summary.k)[summary.labels]
    actual, expected = (
        np.hstack([matrix @ one_hot, matrix.T @ one_hot]) for matrix in (dense, estimate)
    )
    totals = (np.abs(actual) + np.abs(expected)).sum(1)
    overlap = 1 - np.abs(actual - expected).sum(1) / np.maximum(totals, 1e-300)
    table = summary.blocks(graph)
    assert np.allclose(table.overlap, overlap)
    assert [row.size for row in table] == summary.sizes.tolist()
    assert [row.density for row in table] == summary.reduced.diagonal().tolist()
    for row in table:
        assert row.inside + sum(connection.share for connection in row.ties) == pytest.approx(1)


def test_mislabeled_vertices_have_highest_misfit(planted):
    labels = planted.labels.copy()
    labels[[5, 50, 200]] = (labels[[5, 50, 200]] + 1) % 3
    table = dgc.describe_blocks(labels, planted.graph)
    assert sorted(table.worst(3)["id"]) == [5, 50, 200]
    for row in table:
        assert table.overlap[row.typical[0]] == pytest.approx(
            table.overlap[labels == row.block].max()
        )


def test_enrichment_detects_signal_and_ignores_noise(summary, tmp_path):
    rng, labels = np.random.default_rng(0), summary.labels
    frame = pd.DataFrame(
        {
            "team": np.where(labels == 0, "<b>red", rng.choice(["blue", "green"], 300)),
            "age": rng.normal(30, 5, 300) + 20 * (labels == 1),
            "floor": np.where(labels == 2, 5, rng.integers(10, size=300)),
            "noise": rng.random(300),
            "coin": rng.choice(["heads", "tails"], 300),
        }
    )
    frame.loc[::7, "age"] = np.nan
    table = summary.blocks(attributes=frame, top=5)
    enrichments = [{enrichment.attribute: enrichment for enrichment in row.traits} for row in table]
    assert (enrichments[0]["team"].value, enrichments[0]["team"].inside) == ("<b>red", 1)
    assert enrichments[1]["age"].inside == pytest.approx(frame.age[labels == 1].median())
    assert enrichments[2]["floor"].value == 5
    assert not {"noise", "coin"} & set().union(*enrichments)
    assert "<b>red" not in table._repr_html_()
    assert "&lt;b&gt;red" in table._repr_html_()

    shuffled_frame = frame.sample(frac=1, random_state=0)
    shuffled_frame.to_csv(tmp_path / "index.csv")
    shuffled_frame.to_csv(
        tmp_path / "excel.csv", index_label="ID", sep=";", decimal=",", encoding="utf-8-sig"
    )
    for source in (shuffled_frame, tmp_path / "index.csv", tmp_path / "excel.csv"):
        assert summary.blocks(attributes=source, top=5).to_pandas().equals(table.to_pandas())


def test_invalid_cell_keeps_column_numeric(summary):
    ages = [f"{20.5 + v / 100 + 30 * (block == 1)}" for v, block in enumerate(summary.labels)]
    ages[3] = "#VALUE!"
    (enrichment,) = summary.blocks(attributes={"age": ages})[1].traits
    assert str(enrichment).startswith("age high")


def test_overlaps_are_invariant_to_vertex_order():
    import networkx as nx

    graph = nx.relabel_nodes(nx.karate_club_graph(), str)
    summary = dgc.summarize(graph, dict(graph.nodes(data="club")))
    reordered_graph = nx.Graph()
    reordered_graph.add_nodes_from(reversed(list(graph)))
    reordered_graph.add_edges_from(graph.edges(data=True))
    assert np.allclose(summary.blocks(reordered_graph).overlap, summary.blocks(graph).overlap)


def test_invalid_arguments_raise_input_error(summary):
    with pytest.raises(dgc.InputError, match="Pass the graph"):
        summary.blocks().worst()
    with pytest.raises(dgc.InputError, match="different vertices"):
        summary.blocks(1 - np.eye(5))
    for method in (summary.blocks, summary.plot):
        with pytest.raises(dgc.InputError, match="was undirected and unweighted"):
            method(np.triu(np.full((300, 300), 2.0)))
    with pytest.raises(dgc.InputError, match="2 rows of attributes for 300"):
        summary.blocks(attributes={"age": [1, 2]})
    with pytest.raises(dgc.InputError, match="No id"):
        summary.blocks(attributes={"id": ["x", "y"], "age": [1, 2]})


def test_blocks_command_prints_and_writes_table(run_dgc, planted, summary, tmp_path):
    summary.save("s.zarr")
    dgc.ingest(planted.graph, "g.zarr")
    rows = (f"{v},{'=1+1' if block else 'staff'}\n" for v, block in enumerate(summary.labels))
    (tmp_path / "people.csv").write_text("person,role\n" + "".join(rows))
    arguments = "blocks", "s.zarr", "g.zarr", "--attributes", "people.csv"
    output = run_dgc(*arguments, "-o", "b.csv", "--json").json
    assert output["blocks"][0]["traits"][0]["value"] == "staff"
    assert len(output["worst"]["id"]) == 5
    assert pd.read_csv("b.csv")["size"].tolist() == [100] * 3
    assert "role = staff (100% against 33%)" in run_dgc(*arguments).stdout
    assert run_dgc("blocks", "s.zarr", "--json").json["worst"] is None


def test_overlaps_are_independent_of_batch_size(labeled_graph, monkeypatch):
    summary = dgc.summarize(*labeled_graph)
    expected = summary.blocks(labeled_graph[0]).overlap
    monkeypatch.setattr("dgc.analysis.passes._BATCH_CELLS", 7)
    assert np.array_equal(summary.blocks(labeled_graph[0]).overlap, expected)


def test_encoding_applies_to_attributes_but_not_labels(run_dgc, tmp_path):
    dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6)))).save("sides.zarr")
    rows = "".join(f"{i},{'café' if i < 6 else 'thé'}\n" for i in range(12))
    (tmp_path / "a.csv").write_text("id,drink\n" + rows, encoding="cp1252")
    command = "blocks", "sides.zarr", "--attributes", "a.csv"
    assert "--encoding" in run_dgc(*command).error
    assert "drink = thé" in run_dgc(*command, "--encoding", "cp1252").stdout
    assert "Save it as UTF-8" in run_dgc("compare", "sides.zarr", "a.csv").error
