"""Detection of a file's format, by content and then by suffix, and dispatch to its reader."""

import re
from collections.abc import Sequence
from pkgutil import resolve_name

from dgc.errors import InputError
from dgc.io.readers.delimited.line_blocks import TextFile
from dgc.io.readers.format_names import FORMATS, LIST_FORMATS
from dgc.io.readers.input_files import InputFile
from dgc.io.readers.matrices import GraphOrEdges
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.table_directories import PartitionValues
from dgc.io.readers.unsupported_formats import reject_unsupported_format

#: The number of leading bytes that format detection reads.
_HEAD_BYTES = 1 << 14
_BINARY_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "npz": rb"PK\x03\x04(?s:.{26})[^\0]{0,255}?\.npy",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "npy": rb"\x93NUMPY",
    "hdf5": rb"\x89HDF|MATLAB 7\.3 MAT",
    "mat": rb"MATLAB 5\.0 MAT",
}
#: A pattern for any run of whitespace and comment lines.
_TRIVIA = r"(?:\s++|[#%].*+)*+"
_TEXT_SIGNATURES = {
    "mtx": r"\s*%+\s*MatrixMarket",
    "graphml": r"\s*(?=<)(?s:.*?)<(\w+:)?graphml\b",
    "gexf": r"\s*(?=<)(?s:.*?)<(\w+:)?gexf\b",
    "gml": _TRIVIA + r'(?:\w++\s++(?:"[^"]*+"|[\d.]++)' + _TRIVIA + r"){0,5}graph\s*\[",
    "pajek": _TRIVIA + r"\*(vertices|network|bipartite|intra|multilayer|multiplex|states)\b",
    "dimacs": r"(?:\s++|[c#%].*+)*+p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d+[ \t]*\n(?:\s++|c.*+)*+"
    r"(?:[eanvdx][ \t]|\d+[ \t]+\d+\s*?(\n|\Z)|\Z)",
    "json": r'(?:\s++|(?://|#).*+|/\*(?s:.*?)\*/)*+((\[\s*)?\{\s*"|\[\s*\[)',
}
_SUFFIX_FORMATS = {".paj": "pajek", ".graph": "metis"} | {
    f".{name}": name
    for name in FORMATS
    if name not in ("edges", "adjacency", "pajek", "json", "npy", "hdf5")
}
#: The comment that NetworkX writes above an adjacency list.
_ADJLIST_SIGNATURE = re.compile(r"#.*\n# GMT \w{3} \w{3} ")
#: The file names in the hypergraph collection of Benson et al.
_HYPEREDGE_FILE_NAME = re.compile(r"(^|[/\\])hyperedges-[^/\\]+\.txt(\.\w+)?$")
_MULTI_FILE_FORMATS = ("table", "parquet", "adjlist", "sif")
#: The readers of the text formats, which are imported on demand.
_TEXT_READERS = {
    "mtx": "matrix_market:read_matrix_market",
    "graphml": "graphml_gexf:read_graphml",
    "gexf": "graphml_gexf:read_gexf",
    "gml": "gml:read_gml",
    "pajek": "pajek:read_pajek",
    "metis": "metis:read_metis",
    "dimacs": "dimacs:read_dimacs",
    "json": "node_link:read_node_link",
}


def read_files(
    files: Sequence[InputFile], partitions: Sequence[PartitionValues], options: ReadOptions
) -> GraphOrEdges:
    """Read one file of any format except a workbook, or several files of one edge list."""
    format_name = detect_format(files[0], options)
    for file in files[1:]:
        if format_name not in _MULTI_FILE_FORMATS or detect_format(file, options) != format_name:
            raise InputError(
                f"{files[0].name} and {file.name} cannot be read together: multiple files must be "
                "all text edge lists, all Parquet, all adjacency lists or all SIF."
            )
    text_files = [TextFile(file, options.encoding) for file in files]
    if format_name == "table":
        return _read_tables(text_files, partitions, options)
    if format_name in LIST_FORMATS:
        from dgc.io.readers.list_formats import read_lists

        return read_lists(text_files, options, format_name)
    if format_name == "parquet":
        from dgc.io.readers.data_frames import read_parquet

        return read_parquet(files, partitions, options)
    if format_name in _TEXT_READERS:
        read_text = resolve_name(f"{__package__}.{_TEXT_READERS[format_name]}")
        return read_text(text_files[0], options)
    from dgc.io.readers.array_files import ARRAY_READERS

    return ARRAY_READERS[format_name](files[0], options)


def is_workbook(file: InputFile) -> bool:
    return _detect_binary_format(file.read_head(512)) == "workbook"


def _detect_binary_format(head: bytes) -> str | None:
    return next(
        (name for name, pattern in _BINARY_SIGNATURES.items() if re.match(pattern, head)), None
    )


def detect_format(file: InputFile, options: ReadOptions) -> str:
    """Return the name of the file's format, or "table" for delimited text."""
    head = file.read_head(_HEAD_BYTES)
    if format_name := _detect_binary_format(head):
        return format_name
    if options.format is not None:
        return "table" if options.format in ("edges", "adjacency") else options.format
    text = head.decode(options.encoding, "replace").lstrip("\ufeff")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for format_name, pattern in _TEXT_SIGNATURES.items():
        if re.match(pattern, text, re.I):
            return format_name
    reject_unsupported_format(file, head, text.encode())
    format_name = _SUFFIX_FORMATS.get(file.suffix, "table")
    if _ADJLIST_SIGNATURE.match(text):
        return "adjlist"
    if _HYPEREDGE_FILE_NAME.search(file.name):
        format_name = "hyperedges"
    if format_name in LIST_FORMATS:
        from dgc.io.readers.list_formats import is_edge_table

        if options.has_endpoint_column or options.weight_name or is_edge_table(text, format_name):
            return "table"
    return format_name


def _read_tables(
    text_files: Sequence[TextFile], partitions: Sequence[PartitionValues], options: ReadOptions
) -> GraphOrEdges:
    from dgc.io.readers.adjacency_tables import is_adjacency, read_adjacency
    from dgc.io.readers.delimited.dialect_detection import sample_table
    from dgc.io.readers.edge_lists import read_edge_lists

    sample = sample_table(text_files[0], options)
    if options.format == "adjacency" and len(text_files) > 1:
        raise InputError(f"An adjacency table must be a single file, got {len(text_files)} files.")
    is_explicit = options.format or options.has_endpoint_column or options.weight_name
    if options.format == "adjacency" or (
        not (is_explicit or text_files[1:]) and is_adjacency(sample)
    ):
        return read_adjacency(sample, options)
    other_samples = (sample_table(text, options).truncate_rows() for text in text_files[1:])
    if partitions[0]:
        from dgc.io.readers.hive_text import read_partitioned_text

        return read_partitioned_text([sample, *other_samples], partitions, options)
    return read_edge_lists([sample, *other_samples], options)
