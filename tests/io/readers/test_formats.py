"""Round trips of graphs through each file format, codec and input location."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from compression import zstd
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import fsspec
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import dgc
from dgc.io.readers import data_frames
from tests.io.readers.samples import (
    TEXT_SAMPLES,
    WRITERS,
    assert_graph_equal,
    get_edge_weights,
    load_text,
    make_random_graph,
    write_sample,
)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.usefixtures("in_process_parser")
def test_random_graphs_round_trip(tmp_path, name):
    for seed in range(8):
        directed = bool(seed & 1) and name != "metis.graph"
        reference = make_random_graph(seed, directed, weighted=bool(seed & 2), named=bool(seed & 4))
        path, expected = write_sample(tmp_path, name, reference)
        assert_graph_equal(dgc.load(path), expected)


@pytest.mark.parametrize("name", WRITERS)
def test_gzipped_format_is_detected_from_content_and_ingested(tmp_path, name):
    path, expected = write_sample(tmp_path, name, make_random_graph(1, weighted=True, named=True))
    compressed = tmp_path / "download"
    compressed.write_bytes(gzip.compress(path.read_bytes()))
    options = {"format": "metis"} if name == "metis.graph" else {}
    dgc.ingest(compressed, tmp_path / "graph.zarr", **options)
    assert_graph_equal(dgc.load(tmp_path / "graph.zarr"), expected)


@pytest.mark.parametrize("name", TEXT_SAMPLES)
def test_newlines_bom_and_encoding_do_not_change_graph(tmp_path, name):
    path, expected = write_sample(tmp_path, name, make_random_graph(2, weighted=True, named=True))
    text = path.read_text("utf-8")
    for variant in (text.replace("\n", "\r\n"), text.replace("\n", "\r"), f"\ufeff{text}".rstrip()):
        assert_graph_equal(load_text(tmp_path, variant, name), expected)
    assert_graph_equal(
        load_text(tmp_path, text.encode("utf-16"), name, encoding="utf-16"), expected
    )


def make_zip(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("net/edges.csv", data)
        archive.writestr("net/README.txt", "About this graph")
        archive.writestr("__MACOSX/net/._edges.csv", b"\0\5")
    return buffer.getvalue()


def make_tar(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:bz2") as archive:
        for name, content in {"./net/out.net": data, "./net/meta.net": b"name: net"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, make_zip, make_tar]
)
def test_compressed_and_archived_files_load(tmp_path, compress):
    reference = make_random_graph(3, True, True, True)
    assert_graph_equal(
        load_text(tmp_path, compress(reference.to_frame().to_csv(index=False).encode())), reference
    )


def test_globs_directories_lists_streams_and_urls_load(tmp_path):
    reference = make_random_graph(4, True, True)
    lines = reference.to_frame().to_csv(index=False).splitlines(keepends=True)
    files = {"part-0.csv": lines[:9], "part-1.csv": lines[9:], "part-2.csv": lines[:1]}
    for name, file_lines in {**files, "_SUCCESS": [], "README.md": ["# Edges"]}.items():
        (tmp_path / name).write_text("".join(file_lines))
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/{name}", "".join(file_lines).encode())
    remote_url = f"memory://{tmp_path.name}"
    for data in (
        tmp_path,
        str(tmp_path / "part-*"),
        [tmp_path / "part-1.csv", tmp_path / "part-*"],
        io.StringIO("".join(lines)),
        io.BytesIO(gzip.compress("".join(lines).encode())),
        remote_url,
        f"{remote_url}/part-*.csv",
    ):
        assert_graph_equal(dgc.load(data), reference)


def test_http_url_is_downloaded_and_query_is_redacted(tmp_path):
    path, reference = write_sample(tmp_path, "edges.parquet", make_random_graph(6))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            base_url = f"http://127.0.0.1:{server.server_port}"
            assert_graph_equal(dgc.load(f"{base_url}/{path.name}?token=secret"), reference)
            with pytest.raises(dgc.InputError, match=r"No such file: .*/absent\.csv$"):
                dgc.load(f"{base_url}/absent.csv?token=secret")
        finally:
            server.shutdown()


def test_parquet_directory_is_read_by_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr(data_frames, "PART_ROWS", 5)
    reference = make_random_graph(5, True, True, True)
    table = reference.to_frame()
    table[:12].to_parquet(tmp_path / "a.parquet", row_group_size=4)
    table[12:][["weight", "target", "source"]].to_parquet(tmp_path / "b.parquet", row_group_size=3)
    table[:0].to_parquet(tmp_path / "c.parquet")
    assert_graph_equal(dgc.load(tmp_path), reference)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.graph", "4 1\n\n3\n2\n\n"),
        ("a.graph", "4 1 110 2\n1 5 5\n1 5 5 3\n%\n1 5 5 2\n1 5 5"),
        ("a.net", "*Vertices 4\n*Edges\n2 3 c Blue\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n"),
        ("a.net", "*vertices 4\n*edgeslist\n2 3\n4\n"),
        ("a.net", "*Vertices 4\n*Matrix\n0 0 0 0\n0 0 1 0\n0 1 0 0\n0 0 0 0\n"),
        ("a.mtx", "%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n3 2\n% again\n3 2\n"),
        ("a.gml", "graph[edge[target 3 source 2]node[id 1]node[id 2]node[id 3 x[id 9]]node[id 4]]"),
    ],
)
def test_declared_isolated_vertices_are_kept(tmp_path, name, text):
    graph = load_text(tmp_path, text, name)
    assert graph.ids.tolist() == [1, 2, 3, 4]
    assert get_edge_weights(graph) == {(2, 3): 1}
    assert (graph.directed, graph.report.isolated) == (False, 2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.net", "*Vertices 3\n*Arcs\n1 2 5\n*Edges\n2 3 2\n"),
        (
            "a.graphml",
            '<graphml><key id="k" for="edge" attr.name="weight"><default>2</default></key>'
            '<graph edgedefault="undirected"><node id="1"/><node id="2"/><node id="3"/>'
            '<edge source="1" target="2" directed="true"><data key="k">5</data></edge>'
            '<edge source="2" target="3"/></graph></graphml>',
        ),
        (
            "a.gexf",
            '<gexf><graph defaultedgetype="directed"><nodes><node id="1"/><node id="2"/>'
            '<node id="3"/></nodes><edges><edge source="1" target="2" weight="5"/>'
            '<edge source="2" target="3" weight="2" type="undirected"/></edges></graph></gexf>',
        ),
    ],
)
def test_undirected_edge_in_mixed_graph_becomes_two_arcs(tmp_path, name, text):
    assert get_edge_weights(load_text(tmp_path, text, name)) == {(1, 2): 5, (2, 3): 2, (3, 2): 2}


def test_labels_become_ids_only_if_unique(tmp_path):
    text = 'graph [ node [ id 1 label "{}" ] node [ id 2 label "b &amp; c" ] ]'
    assert load_text(tmp_path, text.format("a"), "a.gml").ids.tolist() == ["a", "b & c"]
    assert load_text(tmp_path, text.format("a"), "a.gml", ids="id").ids.tolist() == [1, 2]
    assert load_text(tmp_path, text.format("b & c"), "a.gml").ids.tolist() == [1, 2]


@pytest.mark.usefixtures("in_process_parser")
def test_variable_selects_among_several_matrices(tmp_path):
    ring, path = np.roll(np.eye(5), 1, axis=1), tmp_path / "two.mat"
    scipy.io.savemat(path, {"first": ring, "second": sp.csc_array(2 * ring)})
    with pytest.raises(dgc.InputError, match=r"first \(5 x 5\), second .* `variable`"):
        dgc.load(path)
    assert dgc.load(path, variable="second").to_scipy().sum() == 10


@pytest.mark.usefixtures("in_process_parser")
def test_triangular_matlab_matrix_is_undirected_by_default(tmp_path):
    scipy.io.savemat(
        path := tmp_path / "half.mat", {"B": sp.csc_array(np.triu(np.ones((4, 4)), 1))}
    )
    assert (dgc.load(path).directed, dgc.load(path).n_edges) == (False, 6)
    assert dgc.load(path, directed=True).directed


@pytest.mark.parametrize(
    "text",
    [
        "name,b,a,c\na,2,0,\nb,0,2,1.5\nc,1.5,,\n",
        ";a;b;c\na;0;2;0\nb;2;0;1,5\nc;0;1,5;0\n",
        "Who knows whom,,,\n,a,b,c\na,0,2,0\nb,2,0,1.5\nc,0,1.5,0\n",
        ",A,B,C\na,0,2,0\nb,2,0,1.5\nc,0,1.5,0\n",
        "a,b,c\n0,2,0\n2,0,1.5\n0,1.5,0\n",
        '"a" "b" "c"\n"a" 0 2 0\n"b" 2 0 1.5\n"c" 0 1.5 0\n',
    ],
)
def test_adjacency_table_dialects_load(tmp_path, text):
    assert get_edge_weights(load_text(tmp_path, text)) == {("a", "b"): 2, ("b", "c"): 1.5}


def test_missing_cells_require_missing_option(tmp_path):
    text = ",a,b,c\na,0,1,NA\nb,1,0,1\nc,NA,1,0\n"
    with pytest.raises(dgc.InputError, match=r"line 2: 'NA' .* `missing=True`"):
        load_text(tmp_path, text)
    graph = load_text(tmp_path, text, missing=True)
    assert graph.channels.mask.read_rows(0, 3).indices.tolist() == [2, 0]
