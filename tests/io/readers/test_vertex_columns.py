"""Tables of labels, points and features: which columns are used, and how they are reported."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import dgc

TRUE_LABELS = {vertex: vertex // 4 for vertex in range(8)}
POINTS = np.random.default_rng(0).uniform(1, 9, (12, 2)).round(2)


def write_labels(path, header, template):
    lines = (template.format(vertex=vertex, label=label) for vertex, label in TRUE_LABELS.items())
    path.write_text("\n".join([header, *lines]))
    return path


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Id,Label,modularity_class", "{vertex},n{vertex},{label}"),
        ("Id,Label,Cluster", "{vertex},,{label}"),
        ("# codelength 2 bits\n# node_id module flow", "{vertex} {label} 0.1{vertex}"),
        ("size,nodeId,communityId", "3,{vertex},{label}"),
        (",n_genes,leiden", "{vertex},1{vertex},{label}"),
    ],
)
def test_label_columns_of_other_tools_are_found(tmp_path, header, template):
    assert dgc.compare(write_labels(tmp_path / "a.csv", header, template), TRUE_LABELS).nmi == 1


def test_ambiguous_label_column_is_selected_by_option(run_dgc, tmp_path):
    path = write_labels(tmp_path / "a.csv", "id,louvain,leiden", "{vertex},{vertex},{label}")
    write_labels(tmp_path / "b.csv", "id,team", "{vertex},{label}")
    assert "louvain, leiden. Select one with --label-column" in run_dgc("compare", path, path).error
    result = run_dgc("compare", "a.csv", "b.csv", "--label-column", "leiden", "--json").json
    assert result["nmi"] == 1
    assert result["label_columns"][0] == "ids: id; labels: leiden; unused: louvain"
    flags = "--label-column", "leiden", "--label-column", "2", "--json"
    assert run_dgc("compare", "a.csv", "a.csv", *flags).json["k"] == [2, 8]
    assert dgc.compare(pd.read_csv(path), TRUE_LABELS, label_column="leiden").nmi == 1
    with pytest.raises(dgc.InputError, match="no column 'lieden'"):
        dgc.compare(path, TRUE_LABELS, label_column="lieden")


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"CustomerID": np.arange(12)[::-1] * 7, "store_id": 3}, np.arange(12)[::-1] * 7),
        ({"No.": np.arange(1, 13)}, np.arange(1, 13)),
    ],
)
def test_ids_and_row_numbers_are_not_coordinates(columns, ids):
    frame = pd.DataFrame(columns | {"x": POINTS[:, 0], "y": POINTS[:, 1]})
    for data in frame, io.StringIO(frame.to_csv(index=False)):
        graph = dgc.kernel_graph(data, bandwidth=1)
        assert (graph.report.columns, graph.ids.tolist()) == (("x", "y"), ids.tolist())
        assert all(name in graph.report.notes[1] for name in columns)
    assert len(dgc.kernel_graph(frame, bandwidth=1, columns=[1, "x"]).report.columns) == 2


def test_pandas_header_and_total_row_are_not_points():
    text = pd.DataFrame(POINTS).to_csv(index=False)
    assert dgc.kernel_graph(io.StringIO(text), bandwidth=1).n_vertices == 12
    frame = pd.DataFrame([*POINTS[:4], POINTS[:4].sum(axis=0)], [*"abcd", "Total"], ["x", "y"])
    graph = dgc.kernel_graph(io.StringIO(frame.to_csv()), bandwidth=1)
    assert graph.ids.tolist() == list("abcd")
    assert "totals" in graph.report.notes[-1]


def test_parquet_features_keep_their_precision(tmp_path):
    values, path = POINTS.astype(np.float32), tmp_path / "a.parquet"
    columns = {"id": np.arange(12), "x": values[:, 0], "embedding": list(values)}
    parquet.write_table(pa.table(columns), path, row_group_size=5)
    features = dgc.read_features(path)
    assert features.names == ("x", "embedding[0]", "embedding[1]")
    assert features.values.dtype == np.float32
    assert features.report == "ids: id; features: x, embedding"
    parquet.write_table(pa.table(columns | {"town": ["a", "b"] * 6, "y": POINTS[:, 1]}), path)
    expected = np.c_[values[:, 0], values, np.tile(np.eye(2), (6, 1)), POINTS[:, 1]]
    np.testing.assert_array_equal(dgc.read_features(path).read_rows(0, 12).toarray(), expected)
    with pytest.raises(dgc.InputError, match="row 2: the list in v does not have 2 elements"):
        dgc.read_features({"id": [1, 2], "v": [[1.0, 2.0], [3.0]]})


def test_blocks_command_reports_label_and_attribute_columns(run_dgc, tmp_path):
    write_labels(tmp_path / "edges.csv", "source,target", "{vertex},{label}")
    write_labels(tmp_path / "labels.csv", "id,seat,team", "{vertex},{vertex},{label}")
    (tmp_path / "people.csv").write_text("id,age\n0,31\n1,about 40\n2,NA\n3,52\n")
    flags = "--label-column", "team", "--attributes", "people.csv", "--json"
    result = run_dgc("blocks", "labels.csv", "edges.csv", *flags).json
    assert (result["k"], result["label_columns"]) == (2, "ids: id; labels: team; unused: seat")
    expected = "ids: id; attributes: age; non-numeric cells ignored in age: 1"
    assert result["attribute_columns"] == expected


def test_total_row_is_not_a_row_of_features():
    text = "id,town,age,income\n1,Ayr,30,5\n2,Ely,40,\n3,Ayr,50,7\n4,Ely,60,8\n{},,,20\n"
    features = dgc.read_features(io.StringIO(text.format("Total")))
    assert (features.ids.tolist(), features.values.shape) == ([1, 2, 3, 4], (4, 4))
    assert "totals" in features.report
    assert dgc.read_features(io.StringIO(text.format(5))).ids.tolist() == [1, 2, 3, 4, 5]


def test_spreadsheet_error_is_not_a_comment():
    rows = "".join(f"{vertex},{vertex + 1}\n" for vertex in range(9000))
    with pytest.raises(dgc.InputError, match=r"line 9002.*'#DIV/0!'"):
        dgc.read_features(io.StringIO(f"age,id\n{rows}#DIV/0!,0\n"))
    graph = dgc.load(io.StringIO(f"{rows}#N/A,1\n#5,1\n#N/A means missing\n"))
    assert graph.n_edges == 9001
    assert "#N/A" in str(graph.report)


def test_composed_and_decomposed_labels_are_one_block(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("id,block\n1,\xe9\n2,e\u0301\n3,a\n4,a\n", encoding="utf-8")
    assert dgc.compare(path, {1: 0, 2: 0, 3: 1, 4: 1}).nmi == pytest.approx(1)
