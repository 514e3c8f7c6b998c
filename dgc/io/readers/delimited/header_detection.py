"""Distinguish title lines and the header row from the first data rows."""

import re
from collections import Counter
from typing import NamedTuple

from dgc.io.readers.delimited import column_names
from dgc.io.readers.delimited.number_parsing import MISSING_VALUE_TOKENS, is_number

type TextRows = list[list[str]]

#: The maximum number of leading rows that are searched for a header.
_MAX_TITLE_ROWS = 30
#: Properties that ids such as P04637, TP53 or Smith may all have, and column names may lack.
_ID_PREDICATES = (
    re.compile(r"\d").search,
    str.isupper,
    lambda cell: cell[:1].isupper(),
    lambda cell: len(cell) > 1,
)


class LeadingRows(NamedTuple):
    """The first rows of a table. The other lists have one element per row."""

    rows: TextRows
    widths: list[int]
    starts_with_quote: list[bool]
    #: Whether an empty line or a comment precedes the row.
    follows_gap: list[bool]
    delimiter: str


class HeaderPosition(NamedTuple):
    header_row: int | None
    first_data_row: int
    #: Whether the header has no cell for the row names, as in files written by R.
    omits_index_name: bool = False


def get_modal_width(widths: list[int]) -> int:
    """Return the most frequent field count, preferring counts above 1 and, in a tie, the larger."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (width > 1, counts[width], width))


def find_header(head: LeadingRows, has_header: bool | None, is_edge_list: bool) -> HeaderPosition:
    """Locate the header and the first data row. `has_header` is the user's option, if set."""
    rows, widths, is_delimited = head.rows, head.widths, head.delimiter != " "
    modal_width = get_modal_width(widths[len(widths) // 2 :])
    if not is_edge_list and is_delimited:
        # Trailing empty cells are not counted, and the last column may be mostly empty.
        modal_width = max(
            [modal_width, *(value for value, count in Counter(widths).items() if count > 1)]
        )
    indices = (
        i for i, w in enumerate(widths) if w == modal_width and _is_filled(rows[i], is_edge_list)
    )
    first_full_row = next(indices, 0)
    if has_header is not False:
        for i, row in enumerate(rows[:_MAX_TITLE_ROWS]):
            if i > first_full_row and not _has_standard_names(row):
                continue
            follows_data = any(
                is_number(other_row[0]) and len(other_row) == modal_width for other_row in rows[:i]
            )
            is_prose = not is_delimited and i < first_full_row and widths[i] > modal_width
            if not (follows_data or is_prose) and is_endpoint_header(row, body := rows[i + 1 :]):
                return HeaderPosition(
                    i, i + 1, widths[i] == modal_width - 1 and _has_row_names(body)
                )
        if first_full_row and _omits_index_name(head, first_full_row - 1):
            return HeaderPosition(first_full_row - 1, first_full_row, True)
        if has_header or _is_likely_header(
            rows[first_full_row], rows[first_full_row + 1 :], is_edge_list
        ):
            return HeaderPosition(first_full_row, first_full_row + 1)
        is_wider = first_full_row and is_delimited and widths[first_full_row - 1] > modal_width
        if is_wider and _is_likely_header(
            rows[first_full_row - 1], rows[first_full_row:], is_edge_list
        ):
            return HeaderPosition(first_full_row - 1, first_full_row)
    # Without a header, only unambiguous titles are skipped. Other rows are reported as malformed.
    has_numeric_ids, title_count = all(is_number(row[0]) for row in rows[first_full_row:]), 0
    while title_count < first_full_row and _is_title(
        rows[title_count], has_numeric_ids, head.follows_gap[first_full_row]
    ):
        title_count += 1
    return HeaderPosition(None, title_count)


def has_endpoint_names(row: list[str]) -> bool:
    return not any(map(is_number, row)) and column_names.find_endpoint_columns(row[:20]) is not None


def is_endpoint_header(row: list[str], body: TextRows) -> bool:
    """Return whether `row` names two endpoint columns, with names unlike the ids in `body`."""
    columns = column_names.find_endpoint_columns(row[:20])
    if columns is None or (len(row) <= 3 and any(map(is_number, row))):
        return False
    if _has_standard_names(row):
        return True
    # With ids such as node1, node2, node3 or team_a, team_b, team_c, the first row is data.
    source_pattern, target_pattern = (_mask_digits(row[c]) for c in columns)
    ids = {_mask_digits(r[c]) for r in body if r != row for c in columns if c < len(r)}
    is_series = source_pattern[:-1] == target_pattern[:-1] != "" and any(
        cell[:-1] == source_pattern[:-1] for cell in ids
    )
    return (
        not is_series
        and ids.isdisjoint((source_pattern, target_pattern))
        and bool(body or source_pattern != target_pattern)
    )


def is_possible_header(rows: TextRows) -> bool:
    """Return whether the first row is non-numeric and the only row whose ids both occur once."""
    counts = Counter(cell for row in rows for cell in row[:2])
    unique_rows = [row for row in rows if all(counts[cell] == 1 for cell in row[:2])]
    return len(rows) > 4 and unique_rows == rows[:1] and not any(map(is_number, rows[0]))


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _has_standard_names(row: list[str]) -> bool:
    cells = {cell.lower() for cell in row}
    return {"source", "target"} <= cells or (len(row) < 5 and {"from", "to"} <= cells)


def _is_filled(row: list[str], is_edge_list: bool) -> bool:
    return sum(map(bool, row)) >= min(len(row), 2) or (not is_edge_list and _is_series_header(row))


def _is_series_header(row: list[str]) -> bool:
    """Return whether `row` is the header of a pandas Series: an empty cell, then a name or 0."""
    return len(row) == 2 and not row[0] and (row[1] == "0" or not is_number(row[1]))


def _has_row_names(body: TextRows) -> bool:
    return len({row[0] for row in body}) == len(body)


def _omits_index_name(head: LeadingRows, index: int) -> bool:
    body, width = head.rows[index + 1 :], head.widths[index + 1]
    if width < 3 or head.widths[index] != width - 1 or not _has_row_names(body):
        return False
    pairs = zip(head.rows[index], body, strict=False)
    return head.starts_with_quote[index] or all(name == row[0] for name, row in pairs)


def _is_likely_header(row: list[str], body: TextRows, is_edge_list: bool) -> bool:
    """Return whether `row` differs from the rows of `body` as a header typically does."""
    if not (body := [body_row for body_row in body if body_row != row]):
        return bool(column_names.find_weight_columns([name for name in row[2:] if len(name) > 1]))
    has_index_column = len(row) > 2 or (not is_edge_list and _is_series_header(row))
    if (not row[0] and has_index_column and _has_row_names(body)) or _is_matrix_header(row, body):
        return True
    ids = {cell for body_row in body for cell in body_row[:2]}
    # pandas writes the header 0, 1, ... for a table without column names.
    if row == [str(c) for c in range(max(len(row), 2))]:
        is_wide = len(row) > 3 and not is_edge_list
        if is_wide or not any(cell.lstrip("-").isdecimal() for cell in ids):
            return True
    if is_edge_list and not ids.isdisjoint(row[:2]):
        return False
    columns = [[body_row[c] for body_row in body if c < len(body_row)] for c in range(len(row))]
    if names := [name for name, cells in zip(row, columns, strict=True) if _is_numeric(cells)]:
        return not any(is_number(name) or name.lower() in MISSING_VALUE_TOKENS for name in names)
    has_id_name = not is_edge_list and column_names.is_id_name(row[0])
    has_common_names = all(map(column_names.is_common_column_name, row[:2]))
    if ids.isdisjoint(row[:2]) and (has_common_names or has_id_name):
        return True
    predicate_mismatches = (
        all(map(predicate, ids)) and not any(map(predicate, row[:2]))
        for predicate in _ID_PREDICATES
    )
    return len(body) >= 5 and any(predicate_mismatches)


def _is_numeric(column: list[str]) -> bool:
    values = [cell for cell in column if cell.lower() not in MISSING_VALUE_TOKENS]
    return sum(map(is_number, values)) > 0.9 * len(values)


def _is_matrix_header(row: list[str], body: TextRows) -> bool:
    """Return whether `row[1:]` equals the row names of a numeric `body`."""
    names = [body_row[0] for body_row in body]
    is_equal = names[: len(row) - 1] == row[1 : len(names) + 1] or sorted(names) == sorted(row[1:])
    is_numeric = all(is_number(cell) or not cell for body_row in body for cell in body_row[1:])
    return len(row) > 2 and len(body) > 1 and is_equal and is_numeric and not is_number(row[0])


def _is_title(row: list[str], has_numeric_ids: bool, precedes_gap: bool) -> bool:
    if is_number(row[0]) or not row[0]:
        return False
    is_prose = row[0].count(" ") > 1 or row[0].startswith("sep=") or ": " in row[0]
    return has_numeric_ids or (len(row) == 1 and (is_prose or precedes_gap))
