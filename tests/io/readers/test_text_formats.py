"""Adjacency lists, SIF, hyperedge lists, DIMACS, JSON, and the details of graph file formats."""

import json

import igraph
import networkx as nx
import pytest

import dgc
from tests.io.readers.samples import get_edge_weights, load_text

TRIANGLE = {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1}
MTX_BANNER = "%%MatrixMarket matrix coordinate {} symmetric\n3 3 2\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.adjlist", "a b c\nb c\nd\n"),
        ("g.adjlist", "a,b,c\r\nb,c,\r\nd,,\r\n"),
        ("g.adjlist", "a: b, c\nb: c\nd:\n"),
        ("g.adjlist", "a\tb,c\nb\tc\nd\t\n"),
        ("g.txt", "#write.py\n# GMT Thu Jan  1 10:00:00 2026\n# \na b c\nb c\nd\n"),
        ("g.adjlist", "a\N{NO-BREAK SPACE}b c\nb c\nd\n"),
        ("g.sif", "a pp b c\nb pp c\nd\n"),
        ("g.sif", "a\tbinds to\tb\tc\nb\tbinds to\tc\nd\n"),
    ],
)
def test_lists_keep_all_targets_and_isolated_vertices(tmp_path, name, text):
    graph = load_text(tmp_path, text, name)
    assert (graph.ids.tolist(), get_edge_weights(graph)) == (list("abcd"), TRIANGLE)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.adjlist", "a b 0.5\nb c 2\n"),
        ("g.sif", "source\tinteraction\ttarget\tweight\na\tpp\tb\t0.5\nb\tpp\tc\t2\n"),
    ],
)
def test_weighted_edge_list_with_list_suffix_is_edge_list(tmp_path, name, text):
    assert get_edge_weights(load_text(tmp_path, text, name)) == {("a", "b"): 0.5, ("b", "c"): 2}


def test_sif_files_form_one_graph(tmp_path):
    (tmp_path / "1.sif").write_text("a pp b c\n")
    (tmp_path / "2.sif").write_text("b\tpp\tc\n")
    assert get_edge_weights(dgc.load(tmp_path)) == TRIANGLE


def test_malformed_sif_rows_are_rejected_or_counted(tmp_path):
    text = "a\tpp\tb\tc\n\tpp\tx\nb\tpp\tc\ny\tpp\n"
    with pytest.raises(dgc.InputError, match=r"line 2: an id is empty.*skip_bad_rows"):
        load_text(tmp_path, text, "g.sif")
    graph = load_text(tmp_path, text, "g.sif", skip_bad_rows=True)
    assert (get_edge_weights(graph), graph.report.notes) == (TRIANGLE, ("skipped 2 bad rows",))


@pytest.mark.parametrize(
    ("name", "options"), [("hyperedges-a.txt", {}), ("a.csv", {"format": "hyperedges"})]
)
def test_hyperedges_are_second_side(tmp_path, name, options):
    graph = load_text(tmp_path, "1,2,7\n2,7\n9\n2,7\n", name, **options)
    assert (graph.n_left, graph.ids.tolist()) == (4, [1, 2, 7, 9, 1, 2, 3, 4])
    expected = [[1, 0, 0, 0], [1, 1, 0, 1], [1, 1, 0, 1], [0, 0, 1, 0]]
    assert graph.to_scipy().toarray()[:4, 4:].tolist() == expected


@pytest.mark.parametrize(
    ("text", "directed", "expected"),
    [
        ('c a "title\np edge 4 2\ne 1 2\nc\ne 3 2\n', False, {(1, 2): 1, (2, 3): 1}),
        ("p col 4 2\ne 1 2\ne 2 1\n", False, {(1, 2): 1}),
        ("p tw 4 2\n1 2\n2 3\n", False, {(1, 2): 1, (2, 3): 1}),
        ("p max 4 2\nn 1 s\na 1 2 5\na 3 2 7\n", True, {(1, 2): 5, (3, 2): 7}),
        ("p min 4 1\na 1 2 0 4 9\n", True, {(1, 2): 4}),
    ],
)
def test_dimacs_variants_load(tmp_path, text, directed, expected):
    graph = load_text(tmp_path, text)
    assert (graph.n_vertices, graph.directed, get_edge_weights(graph)) == (4, directed, expected)


@pytest.mark.parametrize(
    "document",
    [
        {
            "nodes": [{"name": "a"}, {"name": "b"}],
            "links": [{"source": 0, "target": 1, "value": 3}],
        },
        {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b", "weight": 3}]},
        {
            "elements": {
                "nodes": [{"data": {"id": "a"}}, {"data": {"id": "b"}}],
                "edges": [{"data": {"source": "a", "target": "b", "weight": 3}}],
            }
        },
    ],
)
def test_node_link_variants_load(tmp_path, document):
    assert get_edge_weights(load_text(tmp_path, json.dumps(document))) == {("a", "b"): 3}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*Vertices 3\n*Links 2\n1 2 4\n3 2\n", {(1, 2): 4, (2, 3): 1}),
        ("*Vertices 3\n*Intra\n7 1 2 4\n8 1 2 1\n*Inter\n7 1 8 1\n", {(1, 2): 5}),
        ("*Vertices 3\n*Multilayer\n7 1 7 2 4\n7 1 8 1 1\n", {(1, 2): 4}),
        ("*Vertices 3\n*Edgeslist\n1 2 -3\n", {(1, 2): 1, (1, 3): 1}),
        (MTX_BANNER.format("unsigned-integer") + "2 1 2\n3 2 3\n", {(1, 2): 2, (2, 3): 3}),
        (MTX_BANNER.format("real") + "2 1 +1.5e+1\n3 2 2.5D-01\n", {(1, 2): 15, (2, 3): 0.25}),
        (
            "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 ] "
            "edge [ source 2 target 1 ] edge [ source 3 target 2 ] ]",
            {(1, 2): 1, (2, 3): 1},
        ),
        (
            '<gexf><graph><node id="1"/><node id="2"/><node id="3"/><edge source="1" target="2"/>'
            '<edge source="2" target="1"/><edge source="3" target="2"/></graph></gexf>',
            {(1, 2): 1, (2, 3): 1},
        ),
    ],
)
def test_format_variants_load_as_undirected(tmp_path, text, expected):
    graph = load_text(tmp_path, text)
    assert (graph.directed, get_edge_weights(graph)) == (False, expected)


def test_infomap_bipartite_section_sets_sides(tmp_path):
    graph = load_text(tmp_path, "*Vertices 4\n*Bipartite 4\n1 4 2\n4 2 3\n")
    assert (graph.n_left, get_edge_weights(graph)) == (3, {(1, 4): 2, (2, 4): 3})


def test_graphml_defaults_apply_to_vertices_and_edges(tmp_path):
    text = (
        '<graphml><key id="w" for="edge" attr.name="weight"><default>2.5</default></key>'
        '<key id="s" for="node" attr.name="bipartite"><default>0</default></key><graph>'
        '<node id="a"/><node id="b"><data key="s">1</data></node><edge source="a" target="b"/>'
        "</graph></graphml>"
    )
    graph = load_text(tmp_path, text)
    assert (graph.n_left, get_edge_weights(graph)) == (1, {("a", "b"): 2.5})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.adjlist", "1 2 2 2\n"),
        ("g.col", "p edge 2 3\n" + "e 1 2\n" * 3),
        ("g.net", "*Vertices 2\n*Edges\n" + "1 2\n" * 3),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 3\n" + "1 2\n" * 3),
    ],
)
def test_duplicate_edges_are_counted_on_request(tmp_path, name, text):
    assert get_edge_weights(load_text(tmp_path, text, name)) == {(1, 2): 1}
    assert get_edge_weights(load_text(tmp_path, text, name, count_repeats=True)) == {(1, 2): 3}


@pytest.mark.parametrize(
    "text", ["p edge 2 2\n" + "e 1 2 1\n" * 2, "*Vertices 2\n*Edges\n" + "1 2 1\n" * 2]
)
def test_duplicate_unit_weights_are_summed(tmp_path, text):
    assert get_edge_weights(load_text(tmp_path, text)) == {(1, 2): 2}


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("g.sif", "a pp b\nb pd c\n", "relations 'pd', 'pp' are merged"),
        ("g", '*Vertices 2\n*Arcs :1 "x"\n1 2\n*Arcs :2 "y"\n2 1\n', "relations 'x', 'y' are"),
        ("g", "*Vertices 1\n*Edges\n*Vector age\n*Vertices 1\n5\n", "sections: '*Vector age'"),
        ("g", "graph [ node [ id 1 age 5 ] ]", "unused vertex attributes: 'age'"),
        ("g", "graph [ node [ id 1 ] edge [ source 1 target 1 km 5 ] ]", "edge attributes: 'km'"),
        ("g", "p edge 2 1\nn 1 5\ne 1 2\n", "unused line types: 'n'"),
        ("g.graph", "2 1 10\n5 2\n5 1\n", "weights are unused"),
    ],
)
def test_report_names_unused_and_merged_content(tmp_path, name, text, note):
    assert note in str(load_text(tmp_path, text, name).report)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g", "/* about */\nstrict digraph G { a -> b }", "is a DOT file"),
        ("g", "nodedef>name VARCHAR\na\nedgedef>node1,node2\na,a\n", "is a GDF file"),
        ("g", '{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n', "is JSON Lines"),
        (
            "g",
            '{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 5}]}',
            r"links\[0\]: .*'5'",
        ),
        ("g", '// about\n{"nodes": [], "links": []}', "line 1: the JSON is invalid"),
        ("g", "p edge 9 5\ne 1 2\n", "line 2: the file is truncated"),
        ("g", "p edge 2 1\ne 1 3\n", "line 2: .* from 1 to 2"),
        ("g", "*Vertices 1\n*States\n1 1\n", "line 2: .*state networks"),
        ("g.adjlist", "(0, 0) (0, 1)\n(0, 1)\n", "contain its delimiter"),
        (
            "g",
            '<gexf><graph><node id="1"/><edge source="1" target="1"><attvalues>'
            '<attvalue for="weight" value="5" end="2"/><attvalue for="weight" value="0" start="2"/>'
            "</attvalues></edge></graph></gexf>",
            "the weight changes over time",
        ),
    ],
)
def test_unreadable_files_are_rejected_with_cause(tmp_path, name, text, cause):
    with pytest.raises(dgc.InputError, match=cause):
        load_text(tmp_path, text, name)


@pytest.mark.parametrize(
    ("text", "function_name", "read_graph"),
    [
        ("a 2\nb {}\nc {}\nb 1\nc {}\nc 0\n", "read_multiline_adjlist", nx.read_multiline_adjlist),
        ("# a\nb 1.0\nc 1.0\n# b\nc 1.0\n", "Read_Lgl", igraph.Graph.Read_Lgl),
        (
            "DL n=3\nformat = edgelist1\nlabels embedded:\ndata:\na b\na c\nb c\n",
            "Read_DL",
            igraph.Graph.Read_DL,
        ),
    ],
)
def test_conversion_hint_gives_expected_graph(tmp_path, text, function_name, read_graph):
    with pytest.raises(dgc.InputError, match=function_name):
        load_text(tmp_path, text)
    assert get_edge_weights(dgc.load(read_graph(str(tmp_path / "edges.txt")))) == TRIANGLE
