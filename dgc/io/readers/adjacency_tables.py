"""Adjacency matrices as delimited text, with optional row and column names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dgc.errors import InputError
from dgc.graph.read_report import format_count
from dgc.io.readers.delimited import column_names, dialect_detection
from dgc.io.readers.delimited.dialect_detection import TableLayout, TableSample
from dgc.io.readers.delimited.kernels.tokenizer import QUOTE
from dgc.io.readers.delimited.line_blocks import quote_value
from dgc.io.readers.delimited.number_parsing import MISSING_VALUE_TOKENS, is_number
from dgc.io.readers.delimited.tokenizer import TokenizedBlock
from dgc.io.readers.edge_lists import KONECT_BANNER
from dgc.io.readers.matrices import GraphOrEdges, parse_ids, read_matrix
from dgc.io.readers.options import ReadOptions

_FORMAT_NAME = "adjacency table"
_AMBIGUOUS_FORMAT_MESSAGE = (
    "{} may be an edge list or a matrix. Pass --format edges (with --source and --target, if those "
    "are not its first columns) or --format adjacency."
)


def is_adjacency(sample: TableSample) -> bool:
    """Return True for a matrix and False for an edge list. Raise InputError if it is ambiguous."""
    rows, header, name = sample.rows, sample.layout.header, sample.layout.text.file.name
    row_count, column_count = len(rows), sample.layout.column_count
    if not rows or column_count < 3 or KONECT_BANNER.match(sample.preamble):
        return False
    first_column, last_column = [row[0] for row in rows], [row[-1].casefold() for row in rows]
    is_unique, is_numeric = len(set(first_column)) == row_count, all(map(is_number, first_column))
    header_names = {cell.casefold() for cell in header or ()}
    first_in_header = (cell.casefold() in header_names for cell in first_column)
    if is_unique and not is_numeric and _is_mostly_true(first_in_header):
        return True
    last_in_header = (cell in header_names and not is_number(cell) for cell in last_column)
    if len(set(last_column)) > 2 and _is_mostly_true(last_in_header):
        raise InputError(f"{name} has its row names in the last column. Move them to the first.")
    if not _is_mostly_true(_is_matrix_entry(cell) for row in rows[:20] for cell in row[1:]):
        return False
    if header is not None:
        if is_unique and set(first_column) <= set(header[1:]):
            return True
        if has_edge_list_header(header):
            return False
        if column_names.is_row_number_name(header[0]) and is_unique:
            # The exception is a data frame of edges that was saved with its index.
            return not (is_numeric and column_count <= 4 and _has_integer_columns(rows, 1, 3))
        if is_unique and not is_numeric and column_count > 3 and row_count > 3:
            raise InputError(_AMBIGUOUS_FORMAT_MESSAGE.format(name))
    if not is_numeric:
        return False
    has_integer_ids = _has_integer_columns(rows, 0, 2)
    if row_count == column_count if sample.is_complete else column_count >= max(row_count, 21):
        # A small square table may also be a short edge list.
        diagonal = (re.search("[1-9]", row[index]) for index, row in enumerate(rows))
        return column_count > 4 or not has_integer_ids or _is_binary(rows) or not any(diagonal)
    # An edge list whose ids are all 0 or 1 would have only two vertices.
    has_unlikely_ids = _is_binary([row[:2] for row in rows]) or not has_integer_ids
    if (column_count > 4 and not has_integer_ids) or (
        header is None
        and (column_count > 7 or (column_count > 3 and row_count > 2 and has_unlikely_ids))
    ):
        raise InputError(_AMBIGUOUS_FORMAT_MESSAGE.format(name))
    return False


def has_edge_list_header(header: Sequence[str]) -> bool:
    endpoint_columns = column_names.find_endpoint_columns(header[:100])
    return bool(endpoint_columns or column_names.find_weight_columns(header[:4]))


def _is_mostly_true(conditions: Iterable[bool]) -> bool:
    """Return whether at least 90% of `conditions` hold, so one invalid cell keeps the format."""
    counts = Counter(conditions)
    return counts[True] >= 9 * counts[False]


def _is_matrix_entry(cell: str) -> bool:
    return is_number(cell) or cell.lower() in MISSING_VALUE_TOKENS


def _has_integer_columns(rows: list[list[str]], start: int, stop: int) -> bool:
    cells = (cell for row in rows for cell in row[start:stop])
    return all(re.fullmatch(r"-?\d+(\.0*)?|\d\.\d+e\+\d\d", cell) for cell in cells)


def _is_binary(rows: list[list[str]]) -> bool:
    return all(re.fullmatch(r"[01](\.0*(e\+00)?)?", cell) for row in rows for cell in row)


def read_adjacency(sample: TableSample, options: ReadOptions) -> GraphOrEdges:
    header, name = sample.layout.header, sample.layout.text.file.name
    if not sample.rows:
        raise InputError(f"{name} contains no rows.")
    first_column = [row[0] for row in sample.rows]
    has_row_names = not all(map(_is_matrix_entry, first_column)) or bool(
        header
        and len(set(first_column)) == len(first_column)
        and (column_names.is_row_number_name(header[0]) or set(first_column) <= set(header[1:]))
    )
    start_column = int(has_row_names)
    entry_columns = list(range(start_column, len(sample.rows[0])))
    layout = dialect_detection.resolve_decimal_mark(sample, entry_columns)
    # The estimate covers the batches, their concatenation and the graph that is built from it.
    row_bytes = 16 * layout.column_count
    if layout.text.seekable:
        options.reserve_bytes(name, row_bytes * layout.text.file.size / sample.bytes_per_row)
    batches = []
    row_names: list[str] = []
    for block in layout.iter_records():
        options.reserve_bytes(name, row_bytes * (len(row_names) + len(block)))
        batches.append(_parse_rows(block, layout, start_column, options.missing))
        if has_row_names:
            row_names += map(str, block.parse_ids(block.first_fields).tolist())
        else:
            row_names += map(str, range(len(row_names), len(row_names) + len(block)))
    values = np.concatenate(batches)
    del batches
    is_square = values.shape[0] == values.shape[1]
    if header is not None:
        row_names = list(header) if is_square and not has_row_names else row_names
        return read_named_matrix(values, row_names, header[start_column:], options, name)
    row_ids = _parse_unique_names(row_names, "row", name) if has_row_names else None
    return read_matrix(values, options, _FORMAT_NAME, row_ids, np.arange(values.shape[1]))


def _parse_rows(
    block: TokenizedBlock, layout: TableLayout, start_column: int, allow_missing: bool
) -> np.ndarray:
    """Return a block's entries as 2-D float64. An empty cell is 0, or NaN if `allow_missing`."""
    column_count, field_counts, dialect = layout.column_count, block.field_counts, layout.dialect
    row_stops = block.stops[block.first_fields + field_counts - 1]
    next_bytes = block.data[row_stops + (block.data[row_stops] == QUOTE)]
    is_padded = (next_bytes == dialect.delimiter_byte) & (dialect.delimiter != " ")
    is_invalid = (field_counts > column_count) | ((field_counts < column_count) & ~is_padded)
    if is_invalid.any():
        actual = format_count(int(field_counts[is_invalid.argmax()]), "field")
        block.raise_if_any(is_invalid, f"the row has {actual}, expected {column_count:,}")
    columns = np.arange(start_column, column_count)
    is_present = columns < field_counts[:, None]
    fields = (block.first_fields[:, None] + columns) * is_present
    is_present &= (block.stops > block.starts)[fields]
    values = np.full(is_present.shape, np.nan if allow_missing else 0.0)
    try:
        values[is_present] = block.parse_numbers(fields[is_present], layout.decimal, allow_missing)
    except InputError as error:
        if any(f": {token!r} is not" in error.message.lower() for token in MISSING_VALUE_TOKENS):
            hint = "If such cells are unobserved, pass --missing."
            raise InputError(f"{error.message} {hint}") from None
        raise
    return values


def read_named_matrix(
    values: np.ndarray, rows: Sequence[str], columns: Sequence[str], options: ReadOptions, name: str
) -> GraphOrEdges:
    """Read a matrix as one-mode if the names `rows` and `columns` match, two-mode if disjoint."""
    row_ids = _parse_unique_names(rows, "row", name)
    column_ids = _parse_unique_names(columns, "column", name)
    shared_names = set(rows) & set(columns)
    if not options.bipartite:
        if len(shared_names) == len(rows) == len(columns):
            if list(rows) != list(columns):
                index_by_column = {column: index for index, column in enumerate(columns)}
                values = values[:, [index_by_column[row] for row in rows]]
            return read_matrix(values, options, _FORMAT_NAME, row_ids)
        if len(rows) == len(columns) and all(map(_is_name_variant, rows, columns, strict=True)):
            return read_matrix(values, options, _FORMAT_NAME, row_ids)
        if options.bipartite is False:
            index_by_id = {id_: index for index, id_ in enumerate(dict.fromkeys([*rows, *columns]))}
            options.reserve_bytes(name, 8 * len(index_by_id) ** 2)
            square_matrix = np.zeros((len(index_by_id), len(index_by_id)))
            square_matrix[: len(rows), [index_by_id[column] for column in columns]] = values
            return read_matrix(square_matrix, options, _FORMAT_NAME, parse_ids(index_by_id))
        if shared_names:
            raise InputError(
                f"{name}: the row and column names overlap only partly, for example in "
                f"{quote_value(min(shared_names))}. Pass --bipartite or --one-mode."
            )
    return read_matrix(values, replace(options, bipartite=True), _FORMAT_NAME, row_ids, column_ids)


def _is_name_variant(row: str, column: str) -> bool:
    """Compare names ignoring case and R's name mangling: 1 to X1 or V1, East Asia to East.Asia."""
    mangled_name = re.sub(r"[^\w.]", ".", row)
    return column.casefold() in map(
        str.casefold, (row, mangled_name, f"X{mangled_name}", f"V{row}")
    )


def _parse_unique_names(labels: Sequence[str], axis: str, name: str) -> np.ndarray:
    if "" in labels:
        raise InputError(f"{name}: {axis} {labels.index('') + 1} of the matrix has no name.")
    for label, count in Counter(labels).most_common(1):
        if count > 1:
            raise InputError(f"{name}: {count} {axis}s are named {quote_value(label)}.")
    return parse_ids(labels)
