"""Edge lists in the dialects that editors, libraries and spreadsheets write."""

import csv
import io
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgc
from dgc.io.readers import edge_lists
from dgc.io.readers.delimited.tokenizer import Dialect, TokenizedBlock
from dgc.io.readers.dispatch import open_input
from dgc.io.readers.options import ReadOptions
from tests.io.readers.samples import (
    assert_graph_equal,
    get_edge_weights,
    load_text,
    make_random_graph,
)

HEADERS = [
    None,
    ("source", "target", "weight"),
    ("FROM", "TO", "WEIGHT"),
    ("Node 1", "Node 2", "Score"),
    ("#protein_a", "protein_b", "combined_score"),
    ("SrcId", "DstId", "count"),
]


@st.composite
def draw_edge_list(draw):
    """Return a reference graph and its edge list in a random dialect."""
    reference = make_random_graph(
        draw(st.integers(0, 999)), *(draw(st.booleans()) for _ in range(3))
    )
    delimiter = draw(st.sampled_from([",", ";", "\t", " ", "  ", ", ", "|", "::"]))
    header = draw(st.sampled_from(HEADERS))
    rows = [[str(cell) for cell in row] for row in draw(st.permutations(reference.to_rows()))]
    if delimiter in ";\t" and reference.weighted and draw(st.booleans()):
        rows = [[u, v, w.replace(".", ",")] for u, v, w in rows]
    if extra_cell := draw(st.sampled_from([None, "1700000000", "2024-01-31", "friend"])):
        rows = [[*row, extra_cell] for row in rows]
    if header:
        rows.insert(0, [*header[: 2 + reference.weighted], *["when"] * bool(extra_cell)])
        if draw(st.booleans()) and not header[0].startswith("#"):
            rows = [row[::-1] for row in rows]
    is_quoted = draw(st.booleans())
    cells = [[f'"{c}"' if is_quoted or " " in c else c for c in row] for row in rows]
    lines = [delimiter.join(row) for row in cells]
    if draw(st.booleans()):
        lines = [line + delimiter for line in lines]
    for ignored_line in draw(
        st.lists(st.sampled_from(["", "# a comment", "% 1 2", delimiter]), max_size=3)
    ):
        lines.insert(draw(st.integers(0, len(lines))), ignored_line)
    if header and not header[0].startswith("#") and draw(st.booleans()):
        lines.insert(0, "Contacts seen in the spring of 2024")
    newline = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    return reference, draw(st.sampled_from(["", "\ufeff"])) + newline.join(lines) + newline * draw(
        st.booleans()
    )


@settings(max_examples=4 * settings().max_examples)
@given(draw_edge_list())
def test_all_dialects_load_the_same_graph(case):
    reference, text = case
    assert_graph_equal(dgc.load(io.BytesIO(text.encode())), reference)


@given(
    st.lists(st.lists(st.text('ab1 ,"\né#', min_size=1).map("x{}y".format), min_size=1), min_size=1)
)
def test_tokenizer_matches_csv_module(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    block = TokenizedBlock.from_bytes(None, 0, text.getvalue().encode(), Dialect(","))
    assert [block.get_row(i) for i in range(len(block))] == rows
    assert block.get_strings(block.get_field_indices()).to_pylist() == [
        cell for row in rows for cell in row
    ]


@given(st.integers(-(2**65), 2**65).map(str) | st.text("0123456789-+.e", min_size=1, max_size=5))
def test_only_canonical_integers_become_integer_ids(token):
    is_canonical = (
        token.removeprefix("-").isdigit() and str(int(token)) == token and abs(int(token)) < 2**63
    )
    for extra_lines in ("", "1 2\n" * 3):
        ids = dgc.load(io.StringIO(f"1 2\n2 {token}\n{extra_lines}"), header=False).ids.tolist()
        assert (int(token) if is_canonical else token) in ids


@given(st.lists(st.from_regex(r"-?[0-9]{0,9}\.?[0-9]{0,9}[1-9]", fullmatch=True), min_size=1))
def test_weight_rounding_matches_python_float(tokens):
    for weights in (tokens, [token for token in tokens if len(token) <= 15] or ["2"]):
        text = "".join(f"0 {v} {token}\n" for v, token in enumerate(weights, 1))
        edges = get_edge_weights(dgc.load(io.StringIO(text), format="edges", weight=3))
        assert list(edges.values()) == [float(token) for token in weights]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("part_bytes", [1, 7, 64])
def test_parts_contain_each_line_once(tmp_path, monkeypatch, newline, part_bytes):
    monkeypatch.setattr(edge_lists, "PART_BYTES", part_bytes)
    rows = make_random_graph(part_bytes, True, named=part_bytes == 7, n=8).to_rows()
    lines = ["\ufeffsource,target", *(f"{u},{v}" for u, v in rows)]
    (tmp_path / "edges.csv").write_bytes(newline.join(lines).encode())
    with open_input(tmp_path / "edges.csv", ReadOptions()) as source:
        batches = [batch for part in pickle.loads(pickle.dumps(source.parts)) for batch in part()]
    assert len(source.parts) > 2
    assert [p for b in batches for p in zip(b[0].tolist(), b[1].tolist(), strict=True)] == rows


STRING_EDGES = {("a", "b"): 1, ("b", "c"): 1}
INTEGER_EDGES = {(1, 2): 1, (2, 3): 1}


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("a b\nb c\n", STRING_EDGES),
        ("a -> b\nb -> c\n", STRING_EDGES),
        ("sep=;\na;b\nb;c\n", STRING_EDGES),
        ("My network\nsource target\na b\nb c\n", STRING_EDGES),
        ("Friends,\n,\nPerson A,Person B\na,b\nb,c\n", STRING_EDGES),
        ("source,target\na,b\nsource,target\nb,c\n", STRING_EDGES),
        ('source,target,text\na,b,"two\nlines, and ""more"""\nb,c,\n', STRING_EDGES),
        ("id,date,from,to,age\n7,2020-01-01,a,b,31\n8,2020-01-02,b,c,45\n", STRING_EDGES),
        ("Contacts\n\na,b\nb,c\n", STRING_EDGES),
        ("u,v\na,b\nb,c\n", STRING_EDGES),
        ("person,friend\na,b\nb,c\n", STRING_EDGES),
        ("boss_name,staff_name\na,b\nb,c\n", STRING_EDGES),
        ("a\tbinds\tb\nb\tblocks\tc\n", STRING_EDGES),
        ("who,whom,from,to\na,b,2020-01-01,2020-02-01\nb,c,2020-01-05,2021-01-01\n", STRING_EDGES),
        ("who,whom,age1,age2\na,b,30,41\nb,c,41,25\n", STRING_EDGES),
        ("1217567877 1 2\n1217573801 2 3\n", INTEGER_EDGES),
        ("1,2,red;blue\n2,3,red;green\n", INTEGER_EDGES),
        ("x y\n1 2\n2 3\n", INTEGER_EDGES),
        ("Edges of the club\n1 2\n2 3\n", INTEGER_EDGES),
        ("1 2\t1\n2\t3\t1\n", INTEGER_EDGES),
        ("  1   2  # first\n  2   3\n#3 4\n", INTEGER_EDGES),
        ("1 2 1217567877\n2 3 1217573801\n", INTEGER_EDGES),
        ("1,2,1217567877123\n2,3,1217573801123\n", INTEGER_EDGES),
        ("1 2 20200131\n2 3 20200201\n", INTEGER_EDGES),
        ("# src dst time\n1 2 5\n2 3 9\n", INTEGER_EDGES),
        ("% sym unweighted\n1 2 1 1217567877\n2 3 1 1217573801\n", INTEGER_EDGES),
        (",0,1\n0,1,2\n1,2,3\n2,2,3\n", INTEGER_EDGES),
        ("1 2 0,5\n2 3 1,25\n", {(1, 2): 0.5, (2, 3): 1.25}),
        ("1;2;1.234,5\n2;3;1.000\n", {(1, 2): 1234.5, (2, 3): 1000}),
        ('1,2,"1,234.5"\n2,3,"1,000"\n', {(1, 2): 1234.5, (2, 3): 1000}),
        ("1 2 +1e-3\n2 3 \N{MINUS SIGN}2\n", {(1, 2): 0.001, (2, 3): -2}),
        ("1 2 {'colour': 'red', 'weight': 2.5} \n2 3 {}\n", {(1, 2): 2.5, (2, 3): 1}),
        ("node1,node2\nnode2,node3\n", {("node1", "node2"): 1, ("node2", "node3"): 1}),
        ("u v\nv w\n", {("u", "v"): 1, ("v", "w"): 1}),
        ("Lee, A\tRoe, B\nRoe, B\tZed, C\n", {("Lee, A", "Roe, B"): 1, ("Roe, B", "Zed, C"): 1}),
        (
            '"Lee, A" "Roe, B"\n"Roe, B" "Zed, C"\n',
            {("Lee, A", "Roe, B"): 1, ("Roe, B", "Zed, C"): 1},
        ),
        ("sp|P1|A sp|P2|B\n", {("sp|P1|A", "sp|P2|B"): 1}),
        ('"Al" Y\tb\n5" disk\tb\n', {('"Al" Y', "b"): 1, ('5" disk', "b"): 1}),
        ("#go,b\n# note\nb,c\n#c,c\n", {("#go", "b"): 1, ("b", "c"): 1, ("#c", "c"): 1}),
        ("#go,#c\n#c,#d\n", {("#c", "#go"): 1, ("#c", "#d"): 1}),
    ],
)
def test_irregular_files_load_with_default_options(tmp_path, text, edges):
    assert get_edge_weights(load_text(tmp_path, text)) == edges


@pytest.mark.parametrize(
    ("text", "flag", "options", "edges"),
    [
        ("1\t2\t1,234\n", "--decimal", {"decimal": "."}, {(1, 2): 1234}),
        ("1;2;1.250\n2;3;7\n", "--decimal", {"decimal": ","}, {(1, 2): 1250, (2, 3): 7}),
        ("a b\n#b c\nb c\n", "--comments", {"comments": "#"}, STRING_EDGES),
        ("a b\n#b c\n", "--comments", {"comments": ""}, {("a", "b"): 1, ("#b", "c"): 1}),
        ("1 2 5\n2 3\n", "--weight none", {"weight": False}, INTEGER_EDGES),
        ("3\n1 2\n2 3\n", "--skip-rows", {"skip_rows": 1}, INTEGER_EDGES),
        ("1~2\n2~3\n", "--delimiter", {"delimiter": "~"}, INTEGER_EDGES),
        ("é,b\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, {("b", "é"): 1}),
        (
            "user_id,item_id\n1,2\n2,3\n",
            "--bipartite.*--one-mode",
            {"bipartite": False},
            INTEGER_EDGES,
        ),
        (
            "Source,Target,Type\na,b,Directed\nb,c,Undirected",
            "--directed",
            {"directed": True},
            STRING_EDGES,
        ),
    ],
)
def test_ambiguous_file_error_names_resolving_option(tmp_path, text, flag, options, edges):
    with pytest.raises(dgc.InputError, match=f"`{next(iter(options))}[=`]") as raised:
        load_text(tmp_path, text)
    assert re.search(flag, raised.value.message)
    assert "--" not in str(raised.value)
    assert get_edge_weights(load_text(tmp_path, text, **options)) == edges


def test_columns_are_selected_by_name_or_number(tmp_path):
    text = "year,Head Office,Branch,staff\n2020,a,b,4\n2021,b,c,7\n"
    assert get_edge_weights(load_text(tmp_path, text)) == STRING_EDGES
    assert "--weight" in load_text(tmp_path, text).report.notes[0]
    graph = load_text(tmp_path, text, source="branch", target=2, weight="4", directed=True)
    assert get_edge_weights(graph) == {("b", "a"): 4, ("c", "b"): 7}
    assert graph.report.columns == ("Branch", "Head Office", "staff")
    with pytest.raises(dgc.InputError, match=r"no column 'size'.*'staff'"):
        load_text(tmp_path, text, weight="size")


@pytest.mark.parametrize(
    ("text", "options", "directed", "reason"),
    [
        ("1 2\n2 3\n", {}, False, "no edge is listed both ways"),
        ("1 2\n2 1\n", {}, False, "every edge is listed both ways"),
        ("1 2\n2 1\n2 3\n", {}, True, "some edges"),
        ("1 2 2\n2 1 11\n", {}, True, "different weights"),
        ("% asym unweighted\n1 2\n2 1\n", {}, True, "the file declares"),
        ("% asym unweighted\n1 2\n", {"directed": False}, False, "as asked"),
        ("% sym unweighted\n1 2\n2 1\n2 3\n", {}, False, "the file declares"),
        ("Source,Target,Type\n1,2,Directed\n", {}, True, "the file declares"),
        ("# Directed graph: p2p.txt\n1 2\n2 3\n", {}, True, "file"),
        ("# Directed graph (each pair is saved once)\n1 2\n2 1\n", {}, False, "both ways"),
        ("1 2\n2 3\n", {"directed": True}, True, "as asked"),
    ],
)
def test_direction_and_reason_are_reported(tmp_path, text, options, directed, reason):
    graph = load_text(tmp_path, text, **options)
    assert graph.directed == directed
    assert reason in graph.report.direction


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.txt", "1 1\n1 2\n2 3\n", {"bipartite": True}),
        ("a.csv", "userId,movieId\n1,1\n1,2\n2,3\n", {"bipartite": True}),
        ("out.a", "% bip unweighted\n1 1\n1 2\n2 3\n", {}),
        ("a.csv", ",1,2,3\n1,1,1,0\n2,0,0,1\n", {"bipartite": True}),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 3\n1 1\n1 2\n2 3\n", {}),
        ("a.net", "*Vertices 5 2\n*Edges\n1 3\n4 1\n2 5\n", {}),
        ("a.csv", ",x,y,z\nann,1,1,0\nbo,0,0,1\n", {}),
        ("a.csv", "user,item\nann,x\nann,y\nbo,z\n", {}),
    ],
)
def test_two_mode_sides_stay_separate(tmp_path, name, text, options):
    graph = load_text(tmp_path, text, name, **options)
    assert (graph.n_vertices, graph.n_left, graph.directed) == (5, 2, False)
    np.testing.assert_array_equal(graph.to_scipy()[:2, 2:].toarray(), [[1, 1, 0], [0, 0, 1]])


def test_info_command_prints_read_report(run_dgc, tmp_path):
    (tmp_path / "a.csv").write_text("a;b;kg\n1;2;3\n1;2;4\n2;2;1\n4;5;0\n")
    flags = ("--weight", "kg", "--delimiter", "semicolon", "--directed")
    output = " ".join(run_dgc("info", "a.csv", *flags).stdout.split())
    assert "4 records = 2 edges kept + 1 repeat merged + 1 of weight zero dropped" in output
    assert "1 loop, 2 isolated vertices" in output
    assert "columns: a, b, kg" in output
    assert run_dgc("info", "a.csv", "--json").json["report"]["records"] == 4


def test_integer_edge_list_imports_no_heavy_dependencies(tmp_path):
    (tmp_path / "a.csv").write_text("source,target,weight\n1,2,0.5\n")
    code = "import sys, dgc; dgc.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.csv"], text=True)
    assert not {"pandas", "pyarrow", "scipy.sparse", "dask", "zarr"} & set(modules.split())


def test_standard_input_is_read_and_its_copy_deleted(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a b\nb c\n")))
    assert get_edge_weights(dgc.load("-", scratch=tmp_path)) == STRING_EDGES
    assert not list(tmp_path.iterdir())
