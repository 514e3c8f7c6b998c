"""Stream the edges of a block model to memory, a store or an edge list."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import batched

import numpy as np

from dgc.errors import InputError
from dgc.execution.job import Job
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.generators.block_model import EDGES_PER_PART, EdgeModel
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.graph import Graph
from dgc.io.builder.builder import build_graph
from dgc.io.builder.id_columns import to_arrow
from dgc.storage.atomic_write import write_file_atomically
from dgc.storage.paths import Location

_EDGE_LIST_SUFFIX = re.compile(r"\.(txt|tsv|csv|edges|el)(\.gz)?$", re.IGNORECASE)
#: These state the graph type in the SNAP or KONECT convention, and identify the file as dgc's.
_HEADERS = tuple(
    graph_type + b" graph drawn by dgc from a block model\n"
    for graph_type in (b"# Undirected", b"# Directed", b"% bip unweighted", b"% bip weighted")
)


def is_store_path(output: Location) -> bool:
    return str(output).rstrip("/").lower().endswith(".zarr")


def write_edges(
    model: EdgeModel, output: Location | None = None, force: bool = False
) -> tuple[Graph | None, int]:
    """Sample `model`, and return the graph (None if `output` is text) and its edge count."""
    if output is not None and not is_store_path(output):
        return None, _write_edge_list(model, output, force)
    vertices = np.arange(model.n_vertices, dtype=np.int32)
    source = EdgeSource(
        [partial(_iter_batches, model, part) for part in range(model.part_count)],
        "block model",
        directed=model.directed,
        direction_reason="as drawn",
        bipartite=model.n_left is not None,
        vertices=tuple(np.split(vertices, [] if model.n_left is None else [model.n_left])),
        expected_records=model.expected_edge_count + 1,
    )
    graph = build_graph(source, output, force=force, repeatable=True)
    return graph, graph.n_edges


def _iter_batches(model: EdgeModel, part: int) -> Iterator[EdgeBatch]:
    yield model.sample_part(part)


def _write_edge_list(model: EdgeModel, path: Location, force: bool) -> int:
    """Write an edge list, which omits isolated vertices, and return its edge count."""
    if not (suffix := _EDGE_LIST_SUFFIX.search(str(path))):
        raise InputError(
            f"Cannot infer the output format of {path}. Use the suffix .zarr for a store, or "
            ".txt, .tsv or .csv, optionally with .gz, for an edge list."
        )
    delimiter, gzipped = "," if suffix[1].lower() == "csv" else "\t", bool(suffix[2])
    job, edge_count = Job(local=True), 0
    batch_size = min(2 * job.slot_count, 8, model.part_count)
    part_size = min(model.expected_edge_count, EDGES_PER_PART)
    job.reserve_memory("Writing edges", 48 * part_size * batch_size, 160 * part_size, batch_size)
    header = _HEADERS[model.directed if model.n_left is None else 2 + (model.weights is not None)]
    with write_file_atomically(path, is_dgc_output=_has_dgc_header, force=force) as file:
        file.write(gzip.compress(header, mtime=0) if gzipped else header)
        for parts in batched(range(model.part_count), batch_size, strict=False):
            report_progress(f"generating edges: {edge_count:,} so far")
            batch_edge_count, chunks = job.run_tasks(_encode_part, parts, model, delimiter, gzipped)
            file.writelines(chunks)
            edge_count += batch_edge_count
    return edge_count


def _has_dgc_header(prefix: bytes) -> bool:
    with suppress(zlib.error):
        prefix = zlib.decompressobj(wbits=31).decompress(prefix, 256)
    return prefix.startswith(_HEADERS)


@reduce_with(SUM, COLLECT)
def _encode_part(part: int, model: EdgeModel, delimiter: str, gzipped: bool) -> tuple[int, bytes]:
    import pyarrow as pa
    from pyarrow import csv

    source, target, weight = model.sample_part(part)[:3]
    if not model.directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    # Shuffle the lines, because the sampling order would reveal the blocks.
    order = np.random.default_rng([model.seed, part, 1]).permutation(len(source))
    columns = [to_arrow(endpoints[order], as_strings=False) for endpoints in (source, target)]
    columns += [] if weight is None else [pa.array(weight[order])]
    table = pa.Table.from_arrays(columns, ["source", "target", "weight"][: len(columns)])
    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    csv.write_csv(table, sink := pa.BufferOutputStream(), options)
    return len(source), gzip.compress(sink.getvalue(), 1, mtime=0) if gzipped else sink.getvalue()
