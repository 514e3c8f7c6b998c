"""Export a summary's labels or reduced graph to files and to other libraries."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from dgc.errors import InputError
from dgc.io.table_writer import TABLE_SUFFIXES, split_batches, write_labels, write_table
from dgc.storage.atomic_write import write_file_atomically
from dgc.storage.paths import Location
from dgc.summary.block_pairs import get_entries, get_row_indices, reserve_block_memory

if TYPE_CHECKING:
    from dgc.summary.summary import Summary

type Columns = dict[str, np.ndarray]

#: Peak bytes per stored block pair while the edge columns are built.
_EDGE_BYTES = 64
_XML_HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- A reduced graph, written by dgc -->\n'
_INVALID_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def make_block_columns(summary: Summary) -> Columns:
    """Return the reduced graph's vertex attributes."""
    blocks = np.arange(summary.k)
    columns = {"size": summary.sizes, "density": summary.get_means(blocks, blocks)}
    if summary.next_level is not None:
        columns["parent"] = summary.parents
    if summary.names is not None:
        columns["label"] = summary.names.astype(np.dtypes.StringDType())
    if summary.n_left is not None:
        columns["side"] = summary.block_sides
    return columns


def make_edge_columns(summary: Summary) -> Columns:
    """Return the reduced graph's edges: each pair's mean entry and total edge weight."""
    means = summary.reduced_sparse
    reserve_block_memory(f"Exporting {means.nnz:,} block pairs", _EDGE_BYTES * means.nnz)
    sources, targets = get_row_indices(means).astype(np.int64), means.indices.astype(np.int64)
    is_listed = summary.directed | (sources <= targets)
    sources, targets = sources[is_listed], targets[is_listed]
    is_counted_twice = (sources == targets) & (not summary.directed)
    return {
        "source": sources,
        "target": targets,
        "weight": means.data[is_listed],
        "total": get_entries(summary.sums_sparse, sources, targets) / (1 + is_counted_twice),
    }


def check_export_content(what: str) -> None:
    if what not in ("labels", "reduced"):
        raise InputError(f'what must be "labels" or "reduced", got {what!r}.')


def resolve_export_content(path: Location, what: str | None) -> str:
    """Return `what`, validated for the suffix of `path`, or that suffix's default if None."""
    check_export_content(what or "labels")
    suffix = PurePath(path).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return what or "labels"
    if suffix not in _GRAPH_FORMATS:
        raise InputError(
            f"Cannot infer a format from the path {path}. Use the suffix "
            f"{', '.join(TABLE_SUFFIXES)} for a table, or {', '.join(_GRAPH_FORMATS)} for a graph."
        )
    if what == "labels":
        raise InputError(f"A {suffix} file stores a graph. Write labels as .csv or .parquet.")
    return "reduced"


def export_summary(summary: Summary, path: Location, what: str | None, force: bool) -> None:
    """Write the labels or the reduced graph in the format given by the suffix of `path`."""
    suffix = PurePath(path).suffix.lower()
    if resolve_export_content(path, what) == "labels":
        write_labels(path, summary.ids, summary.level_labels, summary.n_left, force=force)
    elif suffix in TABLE_SUFFIXES:
        # Identify dgc's output by all four column names: a user's edge list may have the first 3.
        write_table(path, [make_edge_columns(summary)], force=force, key_column_count=4)
    else:
        iter_lines, pattern = _GRAPH_FORMATS[suffix]
        with write_file_atomically(
            path, is_dgc_output=lambda prefix: bool(re.match(pattern, prefix)), force=force
        ) as file:
            file.writelines(line.encode() for line in iter_lines(summary))


def to_networkx(summary: Summary) -> Any:
    nx = _import_dependency("networkx")
    graph = nx.DiGraph() if summary.directed else nx.Graph()
    graph.add_nodes_from(enumerate(_iter_records(make_block_columns(summary))))
    edges = _iter_records(make_edge_columns(summary))
    graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in edges)
    return graph


def to_igraph(summary: Summary) -> Any:
    edges = {name: column.tolist() for name, column in make_edge_columns(summary).items()}
    blocks = {name: column.tolist() for name, column in make_block_columns(summary).items()}
    pairs = list(zip(edges.pop("source"), edges.pop("target"), strict=True))
    igraph = _import_dependency("igraph")
    return igraph.Graph(summary.k, pairs, summary.directed, vertex_attrs=blocks, edge_attrs=edges)


def to_sparse(summary: Summary, what: str) -> Any:
    import sparse

    check_export_content(what)
    if what == "reduced":
        return sparse.COO.from_scipy_sparse(summary.reduced_sparse.tocoo(copy=True))
    n = summary.n_vertices
    coordinates = np.stack([np.arange(n), summary.labels])
    return sparse.COO(coordinates, np.ones(n), (n, summary.k), has_duplicates=False, sorted=True)


def make_data_frame(columns: Columns) -> Any:
    strings = {name: column for name, column in columns.items() if column.dtype.kind == "T"}
    objects = {name: column.astype(object) for name, column in strings.items()}
    return _import_dependency("pandas").DataFrame(columns | objects)


def _import_dependency(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"{name} is not installed. Run `pip install {name}`.") from None


def _iter_records(columns: Columns) -> Iterator[dict[str, Any]]:
    for batch in split_batches([columns]):
        for row in zip(*(column.tolist() for column in batch.values()), strict=True):
            yield dict(zip(columns, row, strict=True))


def _iter_attribute_types(columns: Columns) -> Iterator[tuple[str, str]]:
    for name, column in columns.items():
        if name not in ("source", "target"):
            yield name, {"i": "long", "f": "double"}.get(column.dtype.kind, "string")


def _sanitize_xml(value: Any) -> str:
    return _INVALID_XML.sub("\ufffd", str(value))


def _iter_graphml(summary: Summary) -> Iterator[str]:
    def format_data(record: dict[str, Any]) -> str:
        values = {key: escape(_sanitize_xml(value)) for key, value in record.items()}
        return "".join(f'<data key="{key}">{value}</data>' for key, value in values.items())

    blocks, edges = make_block_columns(summary), make_edge_columns(summary)
    yield _XML_HEADER + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for element, columns in (("node", blocks), ("edge", edges)):
        for name, type_name in _iter_attribute_types(columns):
            yield f'<key id="{name}" for="{element}" attr.name="{name}" attr.type="{type_name}"/>\n'
    yield f'<graph edgedefault="{"directed" if summary.directed else "undirected"}">\n'
    for block, record in enumerate(_iter_records(blocks)):
        yield f'<node id="{block}">{format_data(record)}</node>\n'
    for edge in _iter_records(edges):
        source, target = edge.pop("source"), edge.pop("target")
        yield f'<edge source="{source}" target="{target}">{format_data(edge)}</edge>\n'
    yield "</graph>\n</graphml>\n"


def _iter_gexf(summary: Summary) -> Iterator[str]:
    def format_values(record: dict[str, Any]) -> str:
        tags = "".join(f'<attvalue for="{key}" value="{value}"/>' for key, value in record.items())
        return f"<attvalues>{tags}</attvalues>"

    blocks, edges = make_block_columns(summary), make_edge_columns(summary)
    labels = blocks.pop("label", np.arange(summary.k)).tolist()
    yield _XML_HEADER + '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
    yield f'<graph defaultedgetype="{"directed" if summary.directed else "undirected"}">\n'
    for element, columns in (("node", blocks), ("edge", {"total": edges["total"]})):
        yield f'<attributes class="{element}">\n'
        for name, type_name in _iter_attribute_types(columns):
            yield f'<attribute id="{name}" title="{name}" type="{type_name}"/>\n'
        yield "</attributes>\n"
    yield "<nodes>\n"
    for block, record in enumerate(_iter_records(blocks)):
        label = quoteattr(_sanitize_xml(labels[block]))
        yield f'<node id="{block}" label={label}>{format_values(record)}</node>\n'
    yield "</nodes>\n<edges>\n"
    for index, edge in enumerate(_iter_records(edges)):
        fields = " ".join(f'{name}="{edge.pop(name)}"' for name in ("source", "target", "weight"))
        yield f'<edge id="{index}" {fields}>{format_values(edge)}</edge>\n'
    yield "</edges>\n</graph>\n</gexf>\n"


def _iter_edge_list(summary: Summary) -> Iterator[str]:
    # igraph reads no header or comment, so the vertex names identify dgc's output.
    for edge in _iter_records(make_edge_columns(summary)):
        yield f"block{edge['source']} block{edge['target']} {edge['weight']}\n"


#: For each suffix: the line generator, and a pattern for the start of files that `force` replaces.
_GRAPH_FORMATS = {
    ".graphml": (_iter_graphml, re.escape(_XML_HEADER.encode()) + rb"|\Z"),
    ".gexf": (_iter_gexf, re.escape(_XML_HEADER.encode()) + rb"|\Z"),
    ".edges": (_iter_edge_list, rb"block\d+ block\d+ \S+\n|\Z"),
    ".ncol": (_iter_edge_list, rb"block\d+ block\d+ \S+\n|\Z"),
}
