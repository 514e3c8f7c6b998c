"""Reading small tables, and resolving their ids to vertex indices."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgc
from dgc.graph.id_lookup import find_ids, resolve_id_pairs, resolve_ids
from dgc.io.readers.delimited.small_tables import read_table
from dgc.io.table_writer import write_labels


@pytest.mark.parametrize("name", ["labels.csv", "labels.tsv", "labels.parquet"])
def test_written_labels_round_trip(tmp_path, name):
    ids = ["007", "7", "=1+1", "'=x", "#tag", 'a "b", c', "NA", " é"]
    write_labels(tmp_path / name, np.array(ids), np.arange(len(ids)))
    table = read_table(tmp_path / name)
    assert table.get_ids(table.find_named_column("id")).tolist() == ids
    assert table.get_numbers(table.find_column("Block")).tolist() == list(range(len(ids)))


@pytest.mark.parametrize(
    ("text", "header", "first_column"),
    [
        ("1 2\n3 2\n", None, [1, 3]),
        ("id,party\nann,red\nbo,red\n", ("id", "party"), ["ann", "bo"]),
        (
            "Survey;;\r\n\r\nWho;Age;Note\r\nann;3,5;\r\nbo;4;x\r\n",
            ("Who", "Age", "Note"),
            ["ann", "bo"],
        ),
        ("New York\nParis\nRio de Janeiro\n", None, ["New York", "Paris", "Rio de Janeiro"]),
        ("block\n4\n5\n", ("block",), [4, 5]),
    ],
)
def test_header_is_detected(text, header, first_column):
    table = read_table(io.StringIO(text))
    assert (table.header, table.get_ids(0).tolist()) == (header, first_column)


def test_missing_numbers_raise_unless_allowed():
    table = read_table(io.StringIO("x,y,kind\n# a note\n1,2.5,a\n2,?,b\n3,,c\n"))
    assert [table.is_numeric(index) for index in range(3)] == [True, True, False]
    np.testing.assert_array_equal(table.get_numbers(1, allow_missing=True), [2.5, np.nan, np.nan])
    with pytest.raises(dgc.InputError, match=r"line 4: '\?' is not a finite number"):
        table.get_numbers(1)
    with pytest.raises(dgc.InputError, match="row 2: an id is missing"):
        read_table(pd.DataFrame({"id": ["a", None]})).get_ids(0)


def test_resolve_ids_returns_indices_or_names_unknown_ids():
    integer_ids, string_ids = np.array([30, 7, 2**60 + 1]), np.array(["007", "7", "b"], "T")
    assert resolve_ids(integer_ids, [7.0, 2**60 + 1]).tolist() == [1, 2]
    assert resolve_ids(integer_ids, np.array(["7", "30"])).tolist() == [1, 0]
    assert resolve_ids(string_ids, [7]).tolist() == [1]
    assert resolve_ids(string_ids, []).shape == (0,)
    with pytest.raises(dgc.InputError, match="The id '007' is not in the graph"):
        resolve_ids(integer_ids, ["7", "007"])
    with pytest.raises(dgc.InputError, match="0, 1, 2, 3, 4 and 4 more are not in the graph"):
        resolve_ids(integer_ids, range(10))


def test_consecutive_ids_are_resolved_by_offset():
    queries = np.array([-3, 1, -4, 2, -(2**63), 2**63 - 1])
    assert find_ids(np.arange(-3, 2), queries).tolist() == [0, 4, -1, -1, -1, -1]
    queries = np.array([127, -1], np.int8)
    assert find_ids(np.arange(200, dtype=np.int32), queries).tolist() == [127, -1]


def test_id_lookup_normalizes_unicode_but_prefers_exact_match():
    composed, decomposed = "Ren\u00e9", "Rene\u0301"
    assert find_ids(
        np.array(["Zo\u00eb", decomposed]), [composed, "Zoe\u0308", "Rene"]
    ).tolist() == [1, 0, -1]
    assert find_ids(np.array([composed, decomposed]), [decomposed, composed]).tolist() == [1, 0]


def test_two_mode_pairs_list_first_side_first():
    graph = dgc.load([(1, 1), (2, 1), (3, 9)], bipartite=True)
    assert resolve_id_pairs(graph, [(1, 1), (2, 9), (9, 3)]).tolist() == [[0, 3], [1, 4], [4, 2]]
    with pytest.raises(dgc.InputError, match=r"first side first. The pair \(1, 2\) does"):
        resolve_id_pairs(graph, [(1, 2)])


def test_pairs_of_networkx_tuple_nodes_are_resolved():
    graph = dgc.load(nx.grid_2d_graph(2, 3))
    assert resolve_id_pairs(graph, [((0, 1), (1, 2))]).tolist() == [[1, 5]]
    assert len(resolve_id_pairs(graph, nx.grid_2d_graph(2, 3).edges)) == 7


def test_pair_columns_are_matched_to_graph_column_names(tmp_path):
    (tmp_path / "edges.csv").write_text("user_id,item_id\n1,1\n1,2\n2,1\n2,2\n")
    (tmp_path / "pairs.csv").write_text("Item_ID,User_ID\n1,2\n")
    graph = dgc.load(tmp_path / "edges.csv", bipartite=True)
    assert dgc.fit_links(graph).score(tmp_path / "pairs.csv").pairs.tolist() == [[2, 1]]
    summary = dgc.compress(graph, unobserved=tmp_path / "pairs.csv")
    assert summary.out_degrees.tolist() == [2, 1, 1, 2]
