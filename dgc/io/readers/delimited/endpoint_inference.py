"""Infer the endpoint columns of an edge table, or reject a table with several interpretations."""

import re
from collections.abc import Sequence

from dgc.io.readers.delimited import column_names
from dgc.io.readers.delimited.number_parsing import is_number, is_numeric_column

#: The sampled cells of each column.
type TextColumns = list[list[str]]

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
_COMPACT_DATE = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])[0-3]\d(\d{6})?)?")
_FRACTION = re.compile(r"[.,]0*[1-9]\d*$")
_ARROWS = {"->", "--", "-->", "<->", "=>"}
#: The minimum intersection size for inferring that two numeric columns contain the same ids.
_MIN_SHARED_IDS = 5


def find_named_endpoints(names: Sequence[str], cells: TextColumns) -> tuple[int, int] | None:
    columns = zip(names[:100], cells, strict=False)
    return column_names.find_endpoint_columns(["" if _is_date(c) else name for name, c in columns])


def find_id_columns(names: Sequence[str] | None, cells: TextColumns) -> list[int]:
    """Return the indices of the columns that are not weights, row numbers, times or relations."""

    def is_attribute(index: int) -> bool:
        name, column = "" if names is None else names[index], cells[index]
        if column_names.find_weight_columns([name]) and is_numeric_column(column):
            return True
        has_attribute_name = names is not None and column_names.is_attribute_name(name)
        is_metadata = has_attribute_name or _is_date(column) or _is_edge_key(index, cells)
        return is_metadata and len(cells) > 2

    return [index for index in range(len(cells)) if not is_attribute(index)]


def is_ambiguous(names: Sequence[str] | None, cells: TextColumns, candidates: list[int]) -> bool:
    """Return whether other columns than the first two `candidates` may be the endpoints."""
    first_column, second_column, *other_columns = (cells[index] for index in candidates)
    is_disjoint = set(first_column).isdisjoint(second_column)
    if is_disjoint and _has_fractions(first_column) != _has_fractions(second_column):
        return True
    if not other_columns:
        return False
    text_columns = [
        column for column in other_columns if any(column) and not is_numeric_column(column)
    ]
    if text_columns and is_disjoint:
        # The endpoints may be later columns, or absent, if the table begins with a key of the edge.
        leading_names = {name.lower() for name in (names or ())[: candidates[1]]}
        has_text_pair = text_columns[0] is other_columns[0] and not is_numeric_column(second_column)
        has_key = len(set(first_column)) == len(
            first_column
        ) >= _MIN_SHARED_IDS and is_numeric_column(first_column)
        if leading_names & column_names.EDGE_KEY_NAMES or (has_text_pair and has_key):
            return True
    # A time, a layer or a row number precedes the ids, if it does not identify an edge with the
    # second column alone, and the second column overlaps more with the third.
    third_column, row_count = other_columns[0], len(first_column)
    pair_count = len(set(zip(first_column, second_column, strict=True)))
    triple_count = len(set(zip(first_column, second_column, third_column, strict=True)))
    has_prefix = pair_count < triple_count or len(set(first_column)) == row_count
    threshold = max(0.25, 2 * _compute_overlap(first_column, second_column))
    return has_prefix and _compute_overlap(second_column, third_column) > threshold


def is_time_column(column: list[str]) -> bool:
    """Return whether all cells are dates, or Unix times of 1980 to 2100 in s, ms, us or ns."""
    if not (column := [cell for cell in column if cell]):
        return False
    if all(_COMPACT_DATE.fullmatch(cell) for cell in column):
        # A small sample of weights may lie between 1900 and 2099 by coincidence.
        return len(column) >= 10 or len(column[0]) > 4
    try:
        values = [float(cell.replace(",", ".")) for cell in column]
    except ValueError:
        return False
    # Timestamps with fractional seconds come from event logs, which are in ascending order.
    if _has_fractions(column) and values != sorted(values):
        return False
    return any(all(3e8 < v / unit < 4.2e9 for v in values) for unit in (1, 1e3, 1e6, 1e9))


def _is_date(column: list[str]) -> bool:
    return bool(column) and all(map(_DATE.match, column))


def _is_edge_key(index: int, cells: TextColumns) -> bool:
    """Return whether column 0 or 1 is a time, an edge id or a relation, as in `a binds b`.

    Of the first three columns, it must be disjoint from the other two, which must overlap.
    """
    if index > 1 or len(cells) < 3 or not cells[index]:
        return False
    values, other_values, third_values = set(cells[index]), set(cells[1 - index]), set(cells[2])
    if values <= _ARROWS:
        return True
    if values & (other_values | third_values) or not other_values & third_values:
        return False
    if index == 0 and is_numeric_column(cells[0]):
        return is_time_column(cells[0]) or not any(map(is_number, third_values))
    return not any(map(is_number, values | third_values))


def _has_fractions(column: list[str]) -> bool:
    return all(map(is_number, column)) and any(map(_FRACTION.search, column))


def _compute_overlap(first_column: list[str], second_column: list[str]) -> float:
    """Return the number of shared values divided by the larger distinct value count."""
    shared_count = len(set(first_column) & set(second_column))
    return (
        (shared_count >= _MIN_SHARED_IDS)
        * shared_count
        / max(len(set(first_column)), len(set(second_column)))
    )
