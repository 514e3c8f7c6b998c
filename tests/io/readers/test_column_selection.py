"""Edge tables: which columns are used, which tables are ambiguous, and the suggested options."""

import io
import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgc
from tests.io.readers.samples import get_edge_weights, load_text

PAIRS = [(u, v) for u, v in itertools.combinations(range(1, 11), 2) if (u + v) % 4]
EDGES = dict.fromkeys(PAIRS, 1)


def format_lines(template, header=""):
    """Format `template` per pair, with row index `i`, timestamp `t` and layer number `layer`."""
    rows = enumerate(PAIRS)
    lines = (
        template.format(u=u, v=v, i=i, t=700 + i // 2, layer=1 + i // 20) for i, (u, v) in rows
    )
    return header + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        format_lines("{t}\t{u}\t{v}\tred\tblue"),
        format_lines("{layer} {u} {v} 1"),
        format_lines("90{i},{u},{v}", "ticket,opened,closed\n"),
    ],
    ids=["time", "layer", "row id"],
)
def test_table_with_a_leading_key_is_rejected_with_its_first_rows(tmp_path, text):
    with pytest.raises(dgc.InputError, match=r"(?s)`source` and `target`.*\n.*'1', '4'"):
        load_text(tmp_path, text)
    assert get_edge_weights(load_text(tmp_path, text, source=2, target=3)) == EDGES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("target,weight\n2,7\n3,8\n", "weights, times and row numbers are not ids"),
        ("SUID,interaction,name,selected,shared name\n7,pp,a b,false,a b\n", "does not show"),
        ("# ann\nbo 0.5\ncy 2\n# bo\ncy 1.5\n", "is an LGL file"),
        ("boss,staff,count\n", "no edges"),
        ("(0, 0) (0, 1)\n(0, 1) (1, 1)\n", "tuples as ids"),
        ("1 2\n2 {}\n3 {}\n2 1\n3 {}\n", "multiline adjacency list"),
        ("".join(f"{u} {u + 1} {u + 2} {u + 3}\n" for u in range(12)), "adjlist"),
        ("1 2 3 4\n2 3 4 5\n3 4 5 6 7\n4 5 6 7\n5 6 7 8 9 1\n6 7 8 9\n", "adjlist"),
        ("1 2 3 4\n2 3\n3 4\n4 5 1\n5 6\n", "adjlist"),
    ],
)
def test_other_structures_are_not_read_as_edges(tmp_path, text, cause):
    with pytest.raises(dgc.InputError, match=cause):
        load_text(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        format_lines("{u} {v} 1{i}"),
        "".join(f"{u} {v} {u * v % 30 + 1}\n" for u in range(30) for v in range(u + 1, 30)),
        "".join(f"0 {v} {v * 7 % 200 + 1}\n" for v in range(1, 250)),
        format_lines("2024-01-31,p{u},shop{v},{i},cash", "date,who,where,amount,method\n"),
    ],
    ids=["unique weights", "dense", "hub", "two types"],
)
def test_sorted_lists_keep_their_first_two_columns(tmp_path, text):
    assert load_text(tmp_path, text).report.columns[0] in ("column 1", "who")


def test_unused_columns_are_reported(tmp_path):
    text = format_lines("90{i},p{u},p{v},{i},x", "transfer_id,giver,taker,amount,memo\n")
    graph = load_text(tmp_path, text)
    assert graph.report.columns == ("giver", "taker")
    assert "'amount'" in graph.report.notes[0]
    assert graph.report.notes[1] == "unused columns: 'transfer_id', 'amount', 'memo'"


@pytest.mark.parametrize("copy_count", [1, 20])
def test_count_line_is_not_an_edge(tmp_path, copy_count):
    text = f"% sizes\n10 {len(PAIRS) * copy_count}\n" + format_lines("{u} {v}") * copy_count
    with pytest.raises(dgc.InputError, match=r"line 2: .*`skip_rows` to 2"):
        load_text(tmp_path, text)
    assert get_edge_weights(load_text(tmp_path, text, skip_rows=2)) == EDGES
    assert load_text(tmp_path, text, header=False).n_edges == len(PAIRS) + 1


def test_named_weight_may_be_omitted(tmp_path):
    text, expected = "1 2\n2 3\n3 4 0.5\n", {(1, 2): 1, (2, 3): 1, (3, 4): 0.5}
    with pytest.raises(dgc.InputError, match="`weight=3`"):
        load_text(tmp_path, text)
    assert get_edge_weights(load_text(tmp_path, text, weight=3)) == expected
    graph = load_text(tmp_path, "# source target weight\n" + text)
    assert get_edge_weights(graph) == expected
    assert graph.report.notes == ("used weight 1 for 2 rows without a weight",)


def test_score_is_the_weight_only_if_most_rows_have_one(tmp_path):
    graph = load_text(tmp_path, "from,to,Score\na,b,-\nb,c,0.5\nc,d,-\n")
    assert (graph.weighted, graph.report.notes[-1]) == (False, "unused columns: 'Score'")
    with pytest.raises(dgc.InputError, match=r"line 2: .*'Score'.*`weight=False`"):
        load_text(tmp_path, "from,to,Score\na,b,-\nb,c,0.5\nc,d,2\n")


@pytest.mark.parametrize("part_bytes", [8, 1000])
def test_malformed_rows_are_skipped_and_counted(tmp_path, monkeypatch, part_bytes):
    monkeypatch.setattr("dgc.io.readers.edge_lists.PART_BYTES", part_bytes)
    text = "from,to,weight\na,b,2\n,b,1\nc\nd,e,\nd,e,NA\nd,e,inf\nd,e,f,1\nb,c,3\nb,c,1\n"
    with pytest.raises(dgc.InputError, match=r"line 3: an id is empty.*`skip_bad_rows=True`"):
        load_text(tmp_path, text)
    graph = load_text(tmp_path, text, skip_bad_rows=True)
    assert get_edge_weights(graph) == {("a", "b"): 2, ("b", "c"): 4}
    assert (graph.n_vertices, graph.report.notes) == (3, ("skipped 6 bad rows",))
    with pytest.raises(dgc.InputError, match="Every row is malformed"):
        load_text(tmp_path, "from,to,weight\na,b,x\n", skip_bad_rows=True)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a b 1\na b 1\nb c 1\n", {}, {("a", "b"): 2, ("b", "c"): 1}),
        ("a b 1\nb a 1\nb c 1\n", {"directed": False}, {("a", "b"): 2, ("b", "c"): 1}),
        ("a b 1\nb a 1\na a 1\n", {}, {("a", "a"): 1, ("a", "b"): 1}),
        ("a b {}\na b {}\n", {}, {("a", "b"): 1}),
        ("a b\na b\nb c\n", {"count_repeats": True}, {("a", "b"): 2, ("b", "c"): 1}),
        ("a b 5\na b 7\n", {"count_repeats": True, "weight": False}, {("a", "b"): 2}),
        ("% sym dynamic\n1 2 +1 5\n2 3 +1 6\n2 1 -1 7\n", {}, {(2, 3): 1}),
    ],
)
def test_duplicates_are_summed_with_a_weight_column_or_on_request(
    tmp_path, text, options, expected
):
    graph = load_text(tmp_path, text, **options)
    assert get_edge_weights(graph) == expected
    assert graph.weighted == (max(expected.values()) > 1)


def test_large_edge_list_with_disjoint_columns_is_two_mode():
    rows = [(f"s{i % 10}", f"t{i // 10}") for i in range(100)]
    frame = pd.DataFrame(rows, columns=["Source", "Target"])
    graph = dgc.load(frame)
    assert (graph.n_left, graph.directed) == (10, False)
    np.testing.assert_array_equal(graph.to_scipy()[:10, 10:].toarray(), 1)
    assert "two-mode" in graph.report.notes[0]
    assert dgc.load(frame[:99]).n_left is None
    assert dgc.load(frame, bipartite=False).n_left is None
    assert dgc.load([*rows * 3, ("t0", "t1")]).n_left is None


@pytest.mark.parametrize(
    "id_variants", [("100000", "1e+05"), ("12", "12.0"), ("Zo\xeb", "Zoe\u0308")], ids=ascii
)
def test_two_representations_of_an_id_are_reported(tmp_path, id_variants):
    text = "from,to\n" + "1,2\n" * 300 + "".join(f"1,{id_}\n" for id_ in id_variants)
    graph = load_text(tmp_path, text)
    assert graph.n_vertices == 4
    assert all(ascii(id_) in graph.report.notes[0] for id_ in id_variants)


def test_id_that_resembles_a_missing_value_is_reported(tmp_path):
    graph = load_text(tmp_path, "from,to\n1,2\n2,NA\n")
    assert graph.report.notes == ("'NA' is read as an id, not as a missing value",)


def test_weight_attribute_of_ones_is_summed():
    graph = nx.MultiGraph([(1, 2, {"weight": 1}), (1, 2, {"weight": 1}), (2, 3, {})])
    assert get_edge_weights(dgc.load(graph)) == {(1, 2): 2, (2, 3): 1}


@pytest.mark.parametrize(
    ("text", "options", "is_weighted"),
    [
        ("1 2 1000000003.5\n2 3 1000000001.25\n", {}, True),
        ("1 2 1000000001.25\n2 3 1000000003.5\n", {}, False),
        ("1 2 1000000003\n2 3 1000000001\n", {}, False),
        ("1 2 1000000003\n2 3 1000000001\n", {"weight": True}, True),
        ("# a b weight\n1 2 1000000003\n2 3 1000000001\n", {}, True),
    ],
)
def test_weights_in_the_range_of_unix_times(text, options, is_weighted):
    assert dgc.load(io.StringIO(text), **options).weighted == is_weighted
