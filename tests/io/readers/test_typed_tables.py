"""Hive partitions, Delta tables, workbooks, and the column types of Parquet files."""

import sys
from decimal import Decimal

import deltalake
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import dgc
from tests.io.readers.samples import get_edge_weights

TABLE = pa.table({"source": ["007", "7", "a/b"], "target": ["x", "x", "7"], "weight": [2, 3, 4]})
EXPECTED = {("007", "x"): 2, ("7", "x"): 3, ("7", "a/b"): 4}


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["source"], ["target", "source"]])
def test_partition_directories_are_columns(tmp_path, file_format, keys):
    root = tmp_path / "weight=9"
    ds.write_dataset(TABLE, root, format=file_format, partitioning=keys, partitioning_flavor="hive")
    (root / "_temporary").mkdir()
    (root / f"_temporary/0.{file_format}").write_bytes(next(root.rglob("part-*")).read_bytes())
    for data in (root, f"{root}/**/*.{file_format}", list(root.rglob("part-*"))):
        assert get_edge_weights(dgc.load(data)) == EXPECTED


def test_unused_partition_column_is_reported(tmp_path):
    for day in (1, 2):
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}/edges.txt").write_text(f"{day} 5\n")
    graph = dgc.load(tmp_path)
    assert get_edge_weights(graph) == {(1, 5): 1, (2, 5): 1}
    assert "unused partition columns: 'day'" in graph.report.notes


def test_delta_table_has_only_current_rows(tmp_path, monkeypatch):
    deltalake.write_deltalake(tmp_path, TABLE, partition_by=["target"])
    deltalake.DeltaTable(tmp_path).delete("weight = 2")
    assert get_edge_weights(dgc.load(tmp_path)) == {("7", "x"): 3, ("7", "a/b"): 4}
    with pytest.raises(dgc.InputError, match="part of a Delta table"):
        dgc.load(f"{tmp_path}/*/*.parquet")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(dgc.InputError, match=r"\[delta\]"):
        dgc.load(tmp_path)


def test_named_index_is_column(tmp_path):
    frame = pd.DataFrame({"target": [5, 6], "w": [2, 3]}, pd.RangeIndex(1, 4, 2, name="source"))
    frame.to_parquet(path := tmp_path / "edges.parquet", row_group_size=1)
    for data in (frame, path):
        assert get_edge_weights(dgc.load(data)) == {(1, 5): 2, (3, 6): 3}


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ([b"\xff", b"ab"], [b"ab", b"cd"], ["0xff", "ab", "cd"]),
        ([Decimal("1.00"), Decimal("20.00")], [20, 3], [1, 3, 20]),
        ([Decimal("1.50"), Decimal("20.00")], [20, 3], ["1.5", "20", "3"]),
    ],
)
def test_id_does_not_depend_on_other_values_of_its_column(source, target, expected):
    assert dgc.load(pa.table({"source": source, "target": target})).ids.tolist() == expected


@pytest.mark.parametrize("weights", [[2, 1, 1, float("inf"), None], ["2", "1", "1", "heavy", None]])
def test_malformed_table_rows_are_counted(weights):
    table = {"source": ["a", "", "c", "d", "e"], "target": [1, 2, None, 4, 5], "weight": weights}
    graph = dgc.load(table, skip_bad_rows=True)
    assert get_edge_weights(graph) == {("1", "a"): 2}
    assert "skipped 4 bad rows" in graph.report.notes


def test_workbook_sheet_is_selected_by_name(tmp_path):
    sheets = {
        "Edges": [
            ["Trade in 2020"],
            [],
            ["From", "To", "Weight"],
            [7, "007", 1.5],
            ["#a, b", 7, 2],
        ],
        "Invalid": [[], ["source", "target"], [1, 2], [None, 3]],
    }
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path := tmp_path / "trade.xlsx")
    graph = dgc.load(path)
    assert get_edge_weights(graph) == {("007", "7"): 1.5, ("#a, b", "7"): 2}
    assert "unused sheets: 'Invalid'" in str(graph.report)
    with pytest.raises(dgc.InputError, match=r"trade\.xlsx, sheet 'Invalid', line 4: an id is"):
        dgc.load(path, variable="Invalid")


def test_features_are_read_from_only_sheet(tmp_path):
    pd.DataFrame({"id": ["a", "b"], "age": [3, 4]}).to_excel(tmp_path / "a.xlsx", index=False)
    features = dgc.read_features(tmp_path / "a.xlsx")
    assert (features.ids.tolist(), features.names) == (["a", "b"], ("age",))
