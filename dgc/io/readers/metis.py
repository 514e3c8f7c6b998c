"""Reader of METIS files. Line i lists the neighbors of vertex i, so empty lines are significant."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeSource
from dgc.graph.validation import MAX_VERTICES
from dgc.io.readers.delimited.line_blocks import TextFile
from dgc.io.readers.delimited.tokenizer import Dialect, TokenizedBlock
from dgc.io.readers.matrices import GraphOrEdges, add_notes, read_matrix
from dgc.io.readers.options import ReadOptions

_DIALECT = Dialect(" ", "")
_HEADER = re.compile(r"([0-9]{1,18}) ([0-9]{1,18})(?: ([01]{1,3})(?: ([0-9]{1,4}))?)?")
_FORMAT_HINT = "If the file is an edge list, pass --format edges"


class _Header(NamedTuple):
    n: int
    edge_count: int
    #: The number of vertex size and vertex weight fields at the start of each line.
    vertex_field_count: int
    weighted: bool


def read_metis(text: TextFile, options: ReadOptions) -> GraphOrEdges:
    name, header, first_vertex = text.file.name, None, 0
    degrees, neighbors, weights = np.zeros(0, np.int64), [], []
    for offset, raw_bytes in text.iter_blocks():
        block = TokenizedBlock.from_bytes(text, offset, raw_bytes, _DIALECT)
        if len(block.data) < len(raw_bytes):  # A comment contains an unclosed quote.
            block = TokenizedBlock.from_bytes(text, offset, raw_bytes.replace(b'"', b"'"), _DIALECT)
        block, line_indices, line_count = _drop_comments(block)
        if header is None:
            if not len(block):
                continue
            header = _parse_header(block, options)
            degrees, first_vertex = np.zeros(header.n + 1, np.int64), -line_indices[0] - 1
            block, line_indices = block.select_records(slice(1, None)), line_indices[1:]
        vertices, first_vertex = first_vertex + line_indices, first_vertex + line_count
        cause = f"the METIS header declares only {header.n:,} vertices. {_FORMAT_HINT}"
        block.raise_if_any(vertices >= header.n, cause)
        stride = 1 + header.weighted
        edge_field_counts = block.field_counts - header.vertex_field_count
        cause = f"the line lacks a weight that the METIS header declares. {_FORMAT_HINT}"
        block.raise_if_any((edge_field_counts < 0) | (edge_field_counts % stride != 0), cause)
        degrees[vertices + 1] = edge_field_counts // stride
        fields = block.get_field_indices(header.vertex_field_count, stride)
        neighbors.append(block.parse_vertex_indices(fields, header.n).astype(np.int32))
        if header.weighted:
            weights.append(block.parse_numbers(fields + 1, "."))
    if header is None:
        raise InputError(f"{name} has no METIS header.")
    indices = np.concatenate(neighbors)
    data = np.concatenate(weights) if header.weighted else np.ones(len(indices), bool)
    indptr = np.cumsum(degrees, dtype=np.int32 if len(indices) < 2**31 else np.int64)
    matrix = sp.csr_array((data, indices, indptr), shape=(header.n, header.n))
    # A self-loop is listed once, and writers count it as either half an edge or one edge.
    if not 0 <= 2 * header.edge_count - len(indices) <= np.count_nonzero(matrix.diagonal()):
        raise text.make_error(
            None,
            f"the METIS header declares {header.edge_count:,} edges, each listed twice, but there "
            f"are {len(indices):,} entries. The file may be truncated. {_FORMAT_HINT}",
        )
    graph = read_matrix(matrix, options, "METIS", np.arange(1, header.n + 1))
    if header.vertex_field_count:
        graph = add_notes(graph, ("the vertex sizes and weights are unused",))
    if isinstance(graph, EdgeSource) or options.directed is not None:
        return graph
    if graph.directed:
        raise InputError(
            f"{name} is not symmetric, as METIS requires: an edge is listed only once, or with two "
            "different weights. Pass --directed or --undirected to read it anyway."
        )
    return replace(graph, report=replace(graph.report, direction="undirected, as METIS files are"))


def _drop_comments(block: TokenizedBlock) -> tuple[TokenizedBlock, np.ndarray, int]:
    """Return the records, their line indices and the line count, all excluding comment lines."""
    control_offsets = np.flatnonzero(block.data < ord(" "))
    byte, next_byte = block.data[control_offsets], block.data.take(control_offsets + 1, mode="clip")
    is_newline = (byte == ord("\n")) | ((byte == ord("\r")) & (next_byte != ord("\n")))
    newline_offsets = control_offsets[is_newline]
    starts = block.starts[block.first_fields]
    is_comment = block.data[starts] == ord("%")
    line_indices = (np.searchsorted(newline_offsets, starts) - np.cumsum(is_comment))[~is_comment]
    return (
        block.select_records(~is_comment),
        line_indices,
        len(newline_offsets) - int(is_comment.sum()),
    )


def _parse_header(block: TokenizedBlock, options: ReadOptions) -> _Header:
    match = _HEADER.fullmatch(" ".join(block.get_row(0, 5)))
    if not match or not 0 < int(match[1]) <= MAX_VERTICES:
        cause = f"a METIS header must give the vertex and edge counts. {_FORMAT_HINT}"
        raise block.make_error(block.first_fields[0], cause)
    n, edge_count = int(match[1]), int(match[2])
    has_sizes, has_vertex_weights, weighted = (flag == "1" for flag in (match[3] or "").zfill(3))
    description = f"{block.text.file.name}, which declares {n:,} vertices and {edge_count:,} edges,"
    options.reserve_bytes(description, 48 * n + edge_count * (64 if weighted else 32))
    return _Header(n, edge_count, has_sizes + has_vertex_weights * int(match[4] or 1), weighted)
