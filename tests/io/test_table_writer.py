import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dgc.errors import InputError, StoreError
from dgc.io import table_writer
from dgc.io.table_writer import unescape_formulas, write_labels, write_table


def to_string_array(values):
    return np.array(values, np.dtypes.StringDType())


def read_csv_rows(path, delimiter=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter"), [("ids.csv", ","), ("ids.tsv", "\t")])
@given(ids=st.lists(st.text("=+-@'\",;\t\r\n .05aé"), min_size=1))
@example(ids=["=1+1", "'=1+1", "-5", "'-5", "-5\n", "-1+1", " @a", "'", ""])
def test_formulas_are_escaped_and_ids_round_trip(tmp_path_factory, name, delimiter, ids):
    path = tmp_path_factory.mktemp("table") / name
    escape_count = write_labels(path, to_string_array(ids), np.arange(len(ids)))
    cells = [row[0] for row in read_csv_rows(path, delimiter)[1:]]
    for cell in cells:
        assert re.fullmatch(r"[+-][\d.]+", cell) or not cell.lstrip().startswith(tuple("=+-@"))
    assert unescape_formulas(pa.array(cells)).to_pylist() == ids
    assert escape_count == sum(cell != original for cell, original in zip(cells, ids, strict=True))


def test_non_formula_ids_are_not_escaped(tmp_path):
    ids = ["007", "7", "1e5", "NA", "-5", "+4930123", "'tis", "a=b", "<b>", "Erdős, Pál"]
    assert write_labels(tmp_path / "a.csv", to_string_array(ids), np.zeros(len(ids), int)) == 0
    assert [row[0] for row in read_csv_rows(tmp_path / "a.csv")] == ["id", *ids]


def test_large_integer_ids_and_sides_are_written_exactly(tmp_path):
    ids = np.array([3, 2**53 + 1, 2**64 - 1], np.uint64)
    write_labels(tmp_path / "a.csv", ids, np.array([1, 0, 0], np.int32), n_left=1)
    assert (tmp_path / "a.csv").read_text() == (
        "id,block,side\n3,1,0\n9007199254740993,0,1\n18446744073709551615,0,1\n"
    )


def test_parquet_cells_are_not_escaped(tmp_path):
    write_labels(tmp_path / "a.parquet", to_string_array(["=1+1", "007"]), np.array([0, 1]))
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "id": ["=1+1", "007"],
        "block": [0, 1],
    }


def test_column_names_are_escaped(tmp_path):
    write_table(tmp_path / "a.csv", [{"id": np.arange(1), '=a,"b"': np.array([0.5])}])
    assert read_csv_rows(tmp_path / "a.csv") == [["id", '\'=a,"b"'], ["0", "0.5"]]


@pytest.mark.parametrize("n", [0, 1, 25])
def test_batches_are_concatenated(tmp_path, monkeypatch, n):
    monkeypatch.setattr(table_writer, "BATCH_CELLS", 8)
    batches = [{"id": np.arange(n), "score": np.arange(2.0 * n)[::2] / 8}] * 2
    write_table(tmp_path / "a.csv", batches)
    write_table(tmp_path / "a.parquet", batches)
    expected = [i / 4 for i in range(n)] * 2
    assert [float(score) for _, score in read_csv_rows(tmp_path / "a.csv")[1:]] == expected
    assert pq.read_table(tmp_path / "a.parquet")["score"].to_pylist() == expected


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_force_replaces_only_a_table_with_the_same_key_columns(tmp_path, name):
    path, ids = tmp_path / name, np.arange(2)
    write_labels(path, ids, ids, n_left=1)
    with pytest.raises(StoreError, match="already exists"):
        write_labels(path, ids, ids)
    write_labels(path, ids, ids, force=True)
    path.unlink()
    write_table(path, [{"source": ids, "target": ids}])
    original_bytes = path.read_bytes()
    with pytest.raises(StoreError, match="even `force=True`"):
        write_labels(path, ids, ids, force=True)
    assert path.read_bytes() == original_bytes


def test_failed_write_leaves_no_file(tmp_path):
    def iter_batches():
        yield {"id": np.arange(3)}
        raise InputError("injected failure")

    with pytest.raises(InputError, match="injected failure"):
        write_table(tmp_path / "a.csv", iter_batches())
    assert not list(tmp_path.iterdir())
