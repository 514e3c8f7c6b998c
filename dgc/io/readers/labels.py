"""Reader of label tables: header detection, column selection and label parsing."""

import re
import unicodedata
from functools import partial
from os import PathLike

import numpy as np

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.read_report import format_names
from dgc.io.readers.arrow_columns import to_text
from dgc.io.readers.delimited.column_names import get_stem, is_common_column_name, is_id_name
from dgc.io.readers.delimited.multirow_header import check_single_header_row
from dgc.io.readers.delimited.number_parsing import MISSING_VALUE_TOKENS, to_numpy
from dgc.io.readers.delimited.small_tables import Table, read_table

ID_HEADERS = ("id", "vertex", "node", "name")
_LABEL_HEADERS = ("block", "class", "label", "community", "cluster")
#: The stems of the label column's name in the output of other tools.
_LABEL_STEMS = (*_LABEL_HEADERS, "modularityclass", "module", "leiden", "louvain", "partition")
#: pandas writes 3 as 3.0 if the column has ever contained NaN.
_INTEGER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:\.0)?")


def read_label_file(path: str | PathLike[str]) -> Table:
    """Read a label table as UTF-8, which dgc writes regardless of the graph's encoding."""
    read_label_table = partial(
        read_table, path, fixed_encoding=True, reserve_memory=_reserve_label_memory
    )
    table = read_label_table()
    if table.header is None and _is_first_row_header(table):
        table = read_label_table(header=True)
    check_single_header_row(table, table.find_named_column(*ID_HEADERS, ""))
    return table


def find_label_columns(
    table: Table, label_column: str | int | None = None
) -> tuple[int | None, int]:
    """Return the indices of the id column (None if there is none) and of the label column.

    `label_column`, a name or a 1-based number, is ignored if the table has only one candidate.
    """
    id_column = table.find_named_column(*ID_HEADERS)
    if table.column_count == 1:
        if id_column is not None:
            raise InputError(f"{table.name} has ids but no labels. Add a column `block`.")
        return None, 0
    side_column = table.find_named_column("side") if table.column_count > 2 else None
    columns = [index for index in range(table.column_count) if index != side_column]
    try:
        label_index = None if label_column is None else table.find_column(label_column)
    except InputError:
        if len(columns) > 2:
            raise
        label_index = None
    if label_index is None:
        label_index = _find_named_label_column(table)
    non_label_columns = [index for index in columns if index != label_index]
    if id_column not in non_label_columns:
        names = ((index, table.header[index]) for index in non_label_columns if table.header)
        id_column = next(
            (index for index, name in names if not name or is_id_name(name)), non_label_columns[0]
        )
    candidates = [index for index in columns if index != id_column]
    if label_index is None and len(candidates) > 1:
        listing = format_names(list(map(table.get_column_name, candidates)))
        raise InputError(
            f"{table.name} has several columns that may hold the labels: {listing}. Select one "
            "with --label-column."
        )
    return id_column, candidates[0] if label_index is None else label_index


def _find_named_label_column(table: Table) -> int | None:
    """Return the column with a standard name, else the only one with another tool's name."""
    header = table.header or ()
    matches = [index for index, name in enumerate(header) if get_stem(name) in _LABEL_STEMS]
    if len(header) > 2:
        matches = [index for index in matches if not _has_vertex_names(table, index)]
    standard_indices = (table.find_named_column(name) for name in _LABEL_HEADERS)
    return next(
        (i for i in standard_indices if i in matches), matches[0] if len(matches) == 1 else None
    )


def _has_vertex_names(table: Table, index: int) -> bool:
    """Return whether a column is Gephi's `Label`, which is empty or names each vertex."""
    if table.get_column_name(index).casefold() != "label":
        return False
    cells = table.get_strings(index)
    values = cells[cells != ""]
    is_unique = len(np.unique(values)) > max(3, 0.9 * len(cells))
    return is_unique or not len(values)


def extract_labels(table: Table, column: int) -> np.ndarray:
    """Return `column` as int64 or NFC strings. Raise InputError if a label is missing."""
    encoded = to_text(table.columns[column]).dictionary_encode()
    values, codes = encoded.dictionary.to_pylist(), to_numpy(encoded.indices, np.int32)
    missing_tokens = MISSING_VALUE_TOKENS if table.is_numeric(column) else ("",)
    if (is_missing := np.array([value.lower() in missing_tokens for value in values])[codes]).any():
        raise table.make_error(int(is_missing.argmax()), "a label is missing")
    integers = [match[1] for value in values if (match := _INTEGER.fullmatch(value))]
    if len(integers) == len(values):
        return np.array(integers).astype(np.int64)[codes]
    labels = table.get_ids(column)
    is_normalized = all(unicodedata.is_normalized("NFC", value) for value in values)
    return labels if is_normalized else table.get_categories(column)


def _reserve_label_memory(description: str, byte_count: float) -> None:
    # Rows of an id and a label are short, so their offsets take as much memory as their text.
    MemoryBudget().reserve_memory(description, 2 * byte_count)


def _is_first_row_header(table: Table) -> bool:
    """Return whether row 0 is a header, by keywords: cell types cannot identify it in text."""
    first_row = [str(cells[0]) for cells in table.columns]
    if {cell.casefold() for cell in first_row} & {"id", *_LABEL_HEADERS}:
        return True
    if table.column_count < 2 or not is_common_column_name(first_row[0]):
        return False
    # As in "person,team": the first row's label is unique, and the others have duplicates.
    labels = table.get_strings(1)[1:].tolist()
    return first_row[1] not in labels and 2 * len(set(labels)) <= len(labels)
