"""Reader of Matrix Market files. It validates the header and characters before calling SciPy."""

import io
import math
import re
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy.io import mmread

from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.graph.validation import MAX_VERTICES
from dgc.io.readers.delimited.line_blocks import TextFile, make_line_error, quote_value
from dgc.io.readers.matrices import GraphOrEdges, read_matrix
from dgc.io.readers.options import ReadOptions

_BANNER = re.compile(
    rb"\s*%+[ \t]*MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+([\w-]+)[ \t]+([\w-]+).*",
    re.I,
)
_SIZE_LINE = re.compile(rb"^[ \t]*[^%\s].*", re.M)
_SIZE = re.compile(rb"\d{1,18}")
_NUMERIC_BYTES = b"0123456789.eE+- \t\n"


def read_matrix_market(text: TextFile, options: ReadOptions) -> GraphOrEdges:
    name, head = text.file.name, b""
    blocks = (_normalize_newlines(block) for _, block in text.iter_blocks())
    for block in blocks:
        head += block
        if _SIZE_LINE.search(block) or len(head) > 1 << 24:
            break
    banner, size_line = _BANNER.match(head), _SIZE_LINE.search(head)
    if not banner:
        cause = "the %%MatrixMarket banner is missing. For an edge list, pass --format edges"
        raise make_line_error(name, 1, cause)
    layout, field, symmetry = (word.decode().lower() for word in banner.groups())
    if field not in ("pattern", "integer", "unsigned-integer", "real", "double"):
        raise make_line_error(name, 1, f"the entries must be real numbers, got {field}")
    line_number = head.count(b"\n", 0, size_line.start() if size_line else len(head)) + 1
    is_sparse, sizes = layout == "coordinate", size_line[0].split() if size_line else []
    size_count = 3 if is_sparse else 2
    if not size_line or len(sizes) != size_count or not all(map(_SIZE.fullmatch, sizes)):
        raise make_line_error(
            name, line_number, f"the size line must contain {size_count} integers"
        )
    shape = int(sizes[0]), int(sizes[1])
    if not 0 < min(shape) <= max(shape) <= MAX_VERTICES:
        raise make_line_error(
            name, line_number, f"sizes must be from 1 to {MAX_VERTICES:,}, got {shape}"
        )
    if symmetry != "general" and shape[0] != shape[1]:
        raise make_line_error(name, line_number, f"a {symmetry} matrix must be square, got {shape}")
    record_count = int(sizes[2]) if is_sparse else math.prod(shape)
    entry_count = record_count * (1 if symmetry == "general" else 2)
    byte_count = 2 * text.file.estimated_size + 56 * entry_count + 48 * sum(shape)
    options.reserve_bytes(f"{name}, which declares {entry_count:,} entries,", byte_count)
    # Integer entries are parsed as reals, which neither overflow nor drop a fractional part.
    field = "pattern" if field == "pattern" else "real"
    stream = io.BytesIO()
    stream.write(f"%%MatrixMarket matrix {layout} {field} {symmetry}".encode())
    stream.write(b"\n%" * (line_number - 2) + b"\n" + b" ".join(sizes) + b"\n")
    for block in chain([head[size_line.end() + 1 :]], blocks):
        _copy_numbers(block, stream, name)
        options.reserve_bytes(name, 2 * len(block))
    matrix = _parse_matrix(stream, name)
    del stream
    zero_count = int((matrix.data[:record_count] == 0).sum()) if is_sparse else 0
    if is_sparse and field == "pattern" and not options.count_repeats:
        matrix.data = matrix.data != 0  # Duplicates are then merged as in an unweighted edge list.
    row_ids, column_ids = (np.arange(1, size + 1) for size in shape)
    try:
        graph = read_matrix(matrix, options, "Matrix Market", row_ids, column_ids)
    except InputError as error:
        raise InputError(f"{name}: {error.message}") from None
    if isinstance(graph, Graph) and is_sparse and record_count - zero_count >= graph.n_edges:
        merged_count = record_count - zero_count - graph.n_edges
        report = replace(graph.report, records=record_count, zeros=zero_count, merged=merged_count)
        return replace(graph, report=report)
    return graph


def _parse_matrix(stream: io.BytesIO, name: str) -> Any:
    """Parse `stream` with SciPy. Errors, including overflow to infinity, name the line."""
    stream.seek(0)
    try:
        matrix = mmread(stream, spmatrix=False)
    except (ValueError, OverflowError) as error:
        match = re.match(r"Line (\d+): (.*)", str(error))
        line_number = int(match[1]) if match else stream.getvalue().count(b"\n")
        cause = (match[2] if match else str(error)).rstrip(".")
        hint = ". Indices are 1-based" if "out of bounds" in cause else ""
        raise make_line_error(name, line_number, cause[:1].lower() + cause[1:] + hint) from None
    if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
        content = stream.getvalue()
        for number in re.finditer(rb"(?<!\S)[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", content):
            if math.isinf(float(number[0])):
                cause = f"{quote_value(number[0].decode())} is not a finite number"
                raise make_line_error(name, content.count(b"\n", 0, number.start()) + 1, cause)
    return matrix


def _normalize_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _copy_numbers(block: bytes, stream: io.BytesIO, name: str) -> None:
    """Copy `block` without comments. Reject other text: SciPy accepts NaN and reads `1,5` as 1."""
    if block.translate(None, _NUMERIC_BYTES):
        block = re.sub(rb"%.*", b"", block)
        block = re.sub(rb"(?<=[\d.])[dD](?=[-+]?\d)", b"e", block)  # Fortran's exponent mark.
        if invalid_byte := block.translate(None, _NUMERIC_BYTES)[:1]:
            offset = block.index(invalid_byte)
            start = max(block.rfind(space, 0, offset) for space in (b" ", b"\t", b"\n")) + 1
            token = re.split(rb"[ \n]", block[start : offset + 60])[0].decode(errors="replace")
            line_number = stream.getvalue().count(b"\n") + block.count(b"\n", 0, offset) + 1
            raise make_line_error(name, line_number, f"{quote_value(token)} is not a finite number")
    # SciPy rejects a leading plus sign.
    stream.write(re.sub(rb"\+(?<!\S\+)(?=[\d.])", b"", block) if b"+" in block else block)
