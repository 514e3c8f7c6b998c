"""Time `dgc.load` on a large file of each format, and compare with the standard reader.

    python benchmarks/reading.py [--scale 10] [FORMAT...]

Times are CPU seconds, the minimum of up to three runs. `dgc.load` returns a validated
adjacency matrix, so a library that returns a table or a list of entries is timed until SciPy has
built the symmetric matrix. The last columns compare the parsing alone.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from harness import TargetTable, measure_time, print_table

import dgc
from dgc.graph.edge_source import EdgeSource
from dgc.io.readers.dispatch import open_input
from dgc.io.readers.options import ReadOptions

MAX_TIME_RATIO = 1.5


@dataclass
class FormatCase:
    file: str
    write: Callable[[Path], Any]
    peer: str
    read: Callable[[Path], Any]
    #: Converts the result of `read` to a matrix. None if it already is a matrix or a graph.
    convert: Callable[[Any], Any] | None = None
    #: Whether MAX_TIME_RATIO applies. Otherwise the row is informational.
    has_target: bool = True


def sample_edges(edge_count: int) -> pd.DataFrame:
    """Return distinct undirected edges, in random order, of mean degree 40."""
    rng = np.random.default_rng(0)
    n = edge_count // 20
    endpoints = np.sort(rng.integers(n, size=(edge_count, 2)))
    frame = pd.DataFrame(endpoints[endpoints[:, 0] < endpoints[:, 1]], columns=["source", "target"])
    frame = frame.drop_duplicates(ignore_index=True)
    return frame.assign(weight=rng.lognormal(size=len(frame)).round(4) + 0.5).round(4)


def convert_table_to_matrix(frame: pd.DataFrame) -> sp.csr_array:
    endpoints = pd.concat([frame.iloc[:, 0], frame.iloc[:, 1]])
    codes = (
        endpoints.to_numpy()
        if endpoints.dtype.kind == "i"
        else pd.factorize(endpoints, sort=True)[0]
    )
    weights = frame.iloc[:, 2] if frame.shape[1] > 2 else np.ones(len(frame), bool)
    n = codes.max() + 1
    triangle = sp.csr_array((weights, tuple(codes.reshape(2, -1))), shape=(n, n))
    return triangle + triangle.T


def write_metis(matrix: sp.csr_array, path: Path) -> None:
    rows = (
        " ".join(map(str, row.tolist()))
        for row in np.split(matrix.indices + 1, matrix.indptr[1:-1])
    )
    path.write_text(f"{matrix.shape[0]} {matrix.nnz // 2}\n" + "\n".join(rows) + "\n")


def iterate_cases(scale: float) -> Iterator[FormatCase]:
    edges = sample_edges(int(2e6 * scale))
    pairs, matrix = edges[["source", "target"]], convert_table_to_matrix(edges)
    string_pairs = "user_" + pairs[: len(pairs) // 2].astype(str)
    space_options = {"sep": " ", "header": None}
    for file, frame, csv_options in (
        ("integers.txt", pairs, space_options),
        ("integers.txt.gz", pairs[: len(pairs) // 2], space_options),
        ("weights.csv", edges, {}),
        ("names.csv", string_pairs, {}),
    ):
        write = partial(frame.to_csv, index=False, **csv_options)
        if file.endswith(".gz"):
            write = partial(write, compression={"method": "gzip", "compresslevel": 1})
        yield FormatCase(
            file, write, "pandas", partial(pd.read_csv, **csv_options), convert_table_to_matrix
        )
    for file, frame in (("weights.parquet", edges), ("names.parquet", string_pairs)):
        yield FormatCase(file, frame.to_parquet, "pandas", pd.read_parquet, convert_table_to_matrix)
    n = int(1500 * scale**0.5)
    table = pd.DataFrame(matrix[:n, :n].toarray()).rename("v{}".format).add_prefix("v")
    yield FormatCase(
        "adjacency.csv", table.to_csv, "pandas", partial(pd.read_csv, index_col=0), sp.csr_array
    )
    write = partial(scipy.io.mmwrite, a=matrix, symmetry="symmetric")
    yield FormatCase(
        "matrix.mtx", write, "SciPy", partial(scipy.io.mmread, spmatrix=False), sp.csr_array
    )
    yield FormatCase("matrix.npz", partial(sp.save_npz, matrix=matrix), "SciPy", sp.load_npz)
    write = partial(scipy.io.savemat, mdict={"A": matrix}, do_compression=True)
    yield FormatCase("matrix.mat", write, "SciPy", scipy.io.loadmat)
    with suppress(ImportError):
        from networkit.graphio import METISGraphReader

        read = METISGraphReader().read
        yield FormatCase(
            "graph.metis", partial(write_metis, matrix), "NetworKit", lambda path: read(str(path))
        )
    graph = nx.from_pandas_edgelist(sample_edges(int(4e4 * scale)), edge_attr="weight")
    for file, write, read, igraph_format in (
        ("graph.graphml", nx.write_graphml, nx.read_graphml, "graphml"),
        ("graph.gexf", nx.write_gexf, nx.read_gexf, None),
        ("graph.gml", nx.write_gml, nx.read_gml, "gml"),
        ("graph.net", nx.write_pajek, nx.read_pajek, "pajek"),
    ):
        yield FormatCase(file, partial(write, graph), "NetworkX", read)
        if igraph_format:
            read = partial(igraph.Graph.Read, format=igraph_format)
            yield FormatCase(file, partial(write, graph), "igraph", read, has_target=False)


def parse_file(path: Path) -> None:
    """Read a file without building a graph of its edges."""
    with open_input(path, ReadOptions()) as source:
        for part in source.parts if isinstance(source, EdgeSource) else ():
            for _ in part():
                pass


def measure_min_time(function: Callable[[], Any]) -> float:
    """Return the minimum CPU seconds of up to three runs. No run starts after 1.5 s in total."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1.5:
        with measure_time() as elapsed:
            function()
        times.append(elapsed["cpu"])
    return min(times)


def measure_case(case: FormatCase, path: Path) -> tuple[float, float, float, float]:
    """Return the seconds of dgc and of the peer to load a graph, and then to parse only."""
    dgc.load(path)  # Loads the kernels and warms the page cache.
    dgc_time = measure_min_time(lambda: dgc.load(path))
    peer_time = measure_min_time(lambda: case.read(path))
    if (convert := case.convert) is None:
        return dgc_time, peer_time, dgc_time, peer_time
    parsed = case.read(path)
    return (
        dgc_time,
        peer_time + measure_min_time(lambda: convert(parsed)),
        measure_min_time(lambda: parse_file(path)),
        peer_time,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", metavar="FORMAT", help="a substring of a file name")
    parser.add_argument("--scale", type=float, default=1, help="1 is two million edges")
    arguments = parser.parse_args()
    targets, rows = TargetTable(), []
    with tempfile.TemporaryDirectory() as directory:
        for case in iterate_cases(arguments.scale):
            if arguments.patterns and not any(
                pattern in case.file for pattern in arguments.patterns
            ):
                continue
            path = Path(directory, case.file)
            if not path.exists():
                case.write(path)
            dgc_time, peer_time, *parse_times = measure_case(case, path)
            times = (f"{time:.3f}" for time in (dgc_time, peer_time, *parse_times))
            rows.append((case.file, f"{path.stat().st_size / 1e6:.0f}", case.peer, *times))
            if case.has_target:
                targets.check_at_most(
                    f"{case.file}, against {case.peer}", dgc_time / peer_time, MAX_TIME_RATIO, "x"
                )
            else:
                targets.add_row(
                    f"{case.file}, against {case.peer}", f"{dgc_time / peer_time:.2f} x"
                )
    print_table(["file", "MB", "peer", "dgc", "peer", "dgc parses", "peer parses"], rows)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
