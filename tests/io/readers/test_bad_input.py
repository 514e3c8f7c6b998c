"""Invalid input raises an error that names the file, the line and the cause."""

import gzip
import io
import pickle
import re
import sys
import tracemalloc
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pytest

import dgc
from dgc.io.readers.delimited.line_blocks import MAX_ID_BYTES, MAX_LINE_BYTES, MAX_NESTING
from tests.io.readers.samples import load_text

MTX_BANNER = "%%MatrixMarket matrix coordinate real general\n"
GRAPHML = '<graphml>\n<graph>\n<node id="a"/>\n{}\n</graph>\n</graphml>\n'
LONG_ID = "x" * (MAX_ID_BYTES + 1)
INVALID_FILES = [
    ("a.txt", "1 2\n3\n4 5\n", 2, "1 field"),
    ("a.txt", "# about\r\n\r\na b\r\nc\r\nd e\r\n", 4, "1 field"),
    ("a.txt", "a b\rNew York Boston\rc d\r", 2, "3 fields"),
    ("a.csv", "a,b\n,c\nd,e\n", 2, "id is empty"),
    ("a.csv", "a,b\nc,\nd,e\n", 2, "two ids"),
    ("a.csv", "a,b,1\nb,c,nan\n", 2, "'nan' is not a finite"),
    ("a.csv", "a,b,-inf\nb,c,2\n", 1, "'-inf' is not a finite"),
    ("a.csv", "a,b,1e999\n", 1, "not a finite"),
    ("a.csv", "source,target,weight\na,b,heavy\n", 2, "'heavy' is not a finite"),
    ("a.csv", "source,target,weight\na,b,2\nb,c,\n", 3, "weight is missing"),
    ("a.csv", 'a,b\n"c,d\ne,f\n', 2, "quote"),
    ("a.csv", 'a,b\n"c,d\ne",f\ng,h\n', 2, "quote"),
    ("a.csv", b"a,b\nb,caf\xe9\n", 2, "not utf-8"),
    ("a.csv", "a,b\n".encode("utf-16"), 1, "`encoding`"),
    ("a.csv", f"a,b\nb,{LONG_ID}\n", 2, "id is longer"),
    ("a.csv", ",a,b,c\na,0,1,1\nb,1,0\nc,1,1,0\n", 3, "3 fields"),
    ("a.mtx", MTX_BANNER + "3 3 2\n1 2 1\n0 1 1\n", 4, "1-based"),
    ("a.mtx", MTX_BANNER + "%\n3 3 1\n1 4 1\n", 4, "out of bounds"),
    ("a.mtx", MTX_BANNER + "3 3 2\n1 2 1\n", 3, "truncated"),
    ("a.mtx", MTX_BANNER + "3 3 1\n1 2 1,5\n", 3, "'1,5'"),
    ("a.mtx", MTX_BANNER + "3 3 1\n1 2 nan\n", 3, "'nan'"),
    ("a.mtx", MTX_BANNER + "3 3 2\n1 2 1\n2 1 1e999\n", 4, "finite"),
    ("a.mtx", MTX_BANNER.replace("real", "complex") + "3 3 1\n1 2 1 1\n", 1, "complex"),
    ("a.mtx", "3 3 1\n1 2 1\n", 1, "banner"),
    ("a.graph", "3 2\n2\n1 4\n2\n", 3, "from 1 to 3"),
    ("a.graph", "3 2\n2\n1 3\n", 3, "truncated"),
    ("a.graph", "2 1\n2\n1\n1\n", 4, "only 2 vertices"),
    ("a.net", "*Vertices 2\n*Edges\n1 2\n0 1\n", 4, "from 1 to 2"),
    ("a.net", "*Vertices 2\n*Edges\n1 2 nan\n", 3, "finite"),
    ("a.net", "*Vertices 2\n*Matrix\n0 1\n", 3, "2 of its 4"),
    ("a.gml", "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ]\n]", 3, "'2', which is not"),
    ("a.gml", "graph [\nnode [ id 1 ]\nnode [ id 1 ]\n]", 3, "declared twice"),
    ("a.gml", "graph [\nnode [ id 1 ]\n", 2, "truncated"),
    ("a.gml", "graph [ node [ id 1 ]\nedge [ source 1 target 1 weight NAN ] ]", 2, "finite"),
    ("a.gml", "graph [\n" + "a [ " * MAX_NESTING, 2, "nesting"),
    ("a.graphml", GRAPHML.format("<a>" * MAX_NESTING), 4, "nesting"),
    ("a.graphml", GRAPHML.format('<edge source="a"/>'), 4, "id is missing"),
    ("a.graphml", GRAPHML.format(f'<node id="{LONG_ID}"/>'), 4, "id is longer"),
    ("a.graphml", GRAPHML.format("<node id=b>"), 4, "not well-formed"),
    ("a.graphml", '<!DOCTYPE g [\n<!ENTITY a "aa">]>\n' + GRAPHML.format("&a;"), 2, "entity"),
]


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"), INVALID_FILES, ids=range(len(INVALID_FILES))
)
def test_errors_name_file_line_and_cause(tmp_path, name, text, line, cause):
    path = tmp_path / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(dgc.InputError, match=f"{name}, line {line}: .*{re.escape(cause)}"):
        dgc.ingest(path, tmp_path / "graph.zarr")
    assert list(tmp_path.iterdir()) == [path]


def test_error_in_later_part_has_absolute_line_number(tmp_path, monkeypatch):
    monkeypatch.setattr("dgc.io.readers.edge_lists.PART_BYTES", 50_000)
    with pytest.raises(dgc.InputError, match="line 30001: the line has 1 field"):
        load_text(tmp_path, "1 2\r\n" * 30_000 + "3\r\n" + "1 2\r\n" * 10)


def test_truncated_gzip_error_names_last_line(tmp_path):
    compressed = gzip.compress("".join(f"{i} {i * i}\n" for i in range(20_000)).encode())
    with pytest.raises(dgc.InputError, match=r"a\.gz, line (9|10),?\d{3}: .*truncated"):
        load_text(tmp_path, compressed[: len(compressed) // 2], "a.gz")


@pytest.mark.parametrize("suffix", [zstd.compress(b"5 6\n")[:-2], b"invalid frame"])
def test_corrupt_zstd_frame_is_rejected(tmp_path, suffix):
    with pytest.raises(dgc.InputError, match=r"a\.zst"):
        load_text(tmp_path, zstd.compress(b"1 2\n3 4\n") + suffix, "a.zst")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1, None, 3], "row 2: an id is missing"),
        ([1, 2, 2.0**60], "row 3: .* not an exact integer"),
    ],
)
def test_invalid_parquet_id_error_names_row(tmp_path, column, cause):
    frame = pd.DataFrame({"source": [1, 2, 3], "target": column})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=1)
    with pytest.raises(dgc.InputError, match=f"a.parquet, {cause}"):
        dgc.load(tmp_path / "a.parquet")


def make_oversized_npy():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mtx", MTX_BANNER + "2000000000 2000000000 1\n1 2 1\n"),
        ("a.mtx", MTX_BANNER + "5 5 900000000000\n1 2 1\n"),
        ("a.graph", "2000000000 1\n2\n1\n"),
        ("a.net", "*Vertices 2000000000\n*Edges\n1 2\n"),
        ("a.npy", make_oversized_npy()),
    ],
    ids=range(5),
)
def test_declared_size_over_budget_raises_with_required_bytes(tmp_path, name, text):
    with pytest.raises(dgc.BudgetError, match=r"declares .* needs [\d.]+[GT]iB"):
        load_text(tmp_path, text, name, memory="8GiB")


@pytest.mark.parametrize("prefix", [b"1 2\n3 ", b'<graphml>\n<node id="'])
def test_overlong_line_is_rejected_with_bounded_memory(tmp_path, prefix):
    compressed = gzip.compress(prefix) + gzip.compress(b"x" * (1 << 20)) * 1000
    tracemalloc.start()
    try:
        with pytest.raises(dgc.InputError, match=r"line 2: .* longer than the limit"):
            load_text(tmp_path, compressed)
        assert tracemalloc.get_traced_memory()[1] < 6 * MAX_LINE_BYTES
    finally:
        tracemalloc.stop()


class UnpickleDetector:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickled_content_is_not_loaded(tmp_path):
    detector = UnpickleDetector(tmp_path / "unpickled")
    np.savez(tmp_path / "named.npz", A=np.eye(2), names=np.array([detector, detector]))
    assert dgc.load(tmp_path / "named.npz").ids.tolist() == [0, 1]
    np.save(tmp_path / "objects.npy", np.full((2, 2), detector))
    (tmp_path / "graph.pkl").write_bytes(pickle.dumps(detector))
    for name in ("objects.npy", "graph.pkl"):
        with pytest.raises(dgc.InputError, match=name):
            dgc.load(tmp_path / name)
    assert not detector.path.exists()


def test_xml_external_entities_are_not_read(tmp_path):
    (tmp_path / "other.dtd").write_text('<!ENTITY a "secret"><!ATTLIST node id CDATA "secret">')
    dtd_uri = (tmp_path / "other.dtd").as_uri()
    graph = load_text(tmp_path, f'<!DOCTYPE g SYSTEM "{dtd_uri}">' + GRAPHML.format("&a;"))
    assert graph.ids.tolist() == ["a"]
    with pytest.raises(dgc.InputError, match="entity"):
        load_text(
            tmp_path, f'<!DOCTYPE g [<!ENTITY a SYSTEM "{dtd_uri}">]>' + GRAPHML.format("&a;")
        )


def test_hdf5_without_h5py_names_missing_dependency(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(dgc.InputError, match=r"a\.h5ad is an HDF5 file, .* h5py .* Python 3\.14"):
        load_text(tmp_path, b"\x89HDF\r\n\x1a\n", "a.h5ad")


def make_workbook():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "contains no edges"),
        ("# only a comment\n", "contains no edges"),
        ("source,target\n", "contains no edges"),
        ('{"graph": {}}', "is JSON without"),
        ("<!DOCTYPE html>\n<p>Not found</p>", "is a web page"),
        (make_workbook(), "as a workbook"),
        ("5.1,3.5,1.4,0.2,1\n4.9,3.0,1.4,0.2,1\n", "may be an edge list or a matrix"),
    ],
    ids=range(7),
)
def test_non_graph_files_are_rejected(tmp_path, text, cause):
    with pytest.raises(dgc.InputError, match=f"edges.txt {cause}"):
        load_text(tmp_path, text)


def test_files_with_different_columns_are_rejected(tmp_path):
    (tmp_path / "edges.csv").write_text("Source,Target\n1,2\n")
    (tmp_path / "nodes.csv").write_text("Id,Size\n1,20\n2,30\n")
    with pytest.raises(dgc.InputError, match=r"different columns.*nodes\.csv has Id, Size"):
        dgc.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"wieght": "w"}, "Unknown option 'wieght'"),
        ({"format": "xls"}, "Unknown format"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"source": 1, "target": 1}, "different columns"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, cause):
    with pytest.raises(dgc.InputError, match=cause):
        load_text(tmp_path, "1 2\n", **options)
