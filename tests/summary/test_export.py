import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgc


def to_matrix(graph, k):
    if isinstance(graph, igraph.Graph):
        graph = graph.to_networkx()
    graph = nx.relabel_nodes(graph, lambda node: int(str(node).removeprefix("block")))
    return nx.to_numpy_array(graph, range(k))


def test_reduced_graph_round_trips_through_other_libraries(labeled_graph, tmp_path):
    summary = dgc.summarize(*labeled_graph)
    for name in ("r.graphml", "r.gexf", "r.edges", "r.csv", "r.parquet"):
        summary.export(tmp_path / name, "reduced")
    graph_type = nx.DiGraph if summary.directed else nx.Graph
    tables = pd.read_csv(tmp_path / "r.csv"), pd.read_parquet(tmp_path / "r.parquet")
    graphs = [
        summary.to_networkx(),
        summary.to_igraph(),
        nx.read_graphml(tmp_path / "r.graphml"),
        igraph.Graph.Read_GraphML(str(tmp_path / "r.graphml")),
        nx.read_gexf(tmp_path / "r.gexf"),
        nx.read_weighted_edgelist(tmp_path / "r.edges", create_using=graph_type),
        *(
            nx.from_pandas_edgelist(table, edge_attr=True, create_using=graph_type)
            for table in (*tables, summary.to_pandas("reduced"))
        ),
    ]
    for graph in graphs:
        assert graph.is_directed() == summary.directed
        assert np.allclose(to_matrix(graph, summary.k), summary.reduced)
    assert graphs[3].vs["size"] == summary.sizes.tolist()
    assert igraph.Graph.Read_Ncol(str(tmp_path / "r.edges")).ecount() == len(tables[0])
    if not summary.weighted and not summary.n_loops:
        assert tables[0].total.sum() == summary.n_edges
    assert np.array_equal(summary.to_sparse().todense(), summary.reduced)
    assert np.array_equal(summary.to_sparse("labels").todense(), np.eye(summary.k)[summary.labels])


def test_block_names_are_escaped_in_xml(tmp_path):
    summary = dgc.summarize(1 - np.eye(3), ['<b>&"é', "=1+1", "bell\a"])
    summary.export(tmp_path / "r.graphml")
    summary.export(tmp_path / "r.gexf")
    for graph in (nx.read_graphml(tmp_path / "r.graphml"), nx.read_gexf(tmp_path / "r.gexf")):
        assert [name for _, name in graph.nodes(data="label")] == ['<b>&"é', "=1+1", "bell\ufffd"]


@pytest.mark.parametrize("name", ["r.graphml", "r.gexf", "r.edges", "r.csv"])
def test_force_replaces_only_previous_exports(run_dgc, tmp_path, name):
    dgc.summarize(1 - np.eye(4), [0, 0, 1, 1]).save("s.zarr")
    arguments = "export", "s.zarr", "--what", "reduced", "-o", name
    assert run_dgc(*arguments, "--json").json["k"] == 2
    assert "already exists" in run_dgc(*arguments).error
    assert run_dgc(*arguments, "--force").exit_code == 0
    (tmp_path / name).write_text("source,target,weight\n1,2,3\n")
    assert "even --force" in run_dgc(*arguments, "--force").error


def test_export_command_writes_labels_and_validates_arguments(run_dgc):
    dgc.summarize([("a", "b"), ("b", "c")], [1, 0, 1]).save("s.zarr")
    assert run_dgc("export", "s.zarr", "-o", "l.parquet", "--json").json["what"] == "labels"
    assert pd.read_parquet("l.parquet").to_dict("list") == {"id": list("abc"), "block": [1, 0, 1]}
    assert ".graphml" in run_dgc("export", "s.zarr", "-o", "r.xlsx").error
    assert "stores a graph" in run_dgc("export", "s.zarr", "-o", "r.gexf", "--what", "labels").error
    assert "l.parquet" in run_dgc("export", "l.parquet", "-o", "r.gexf").error
