"""Reject text that splits into columns like an edge list, but has another structure."""

import re

from dgc.errors import InputError
from dgc.io.readers.delimited.column_selection import format_first_rows
from dgc.io.readers.delimited.dialect_detection import TableSample
from dgc.io.readers.delimited.line_blocks import count_lines
from dgc.io.readers.delimited.number_parsing import is_number

LIST_FORMATS_HINT = (
    "If a line lists a vertex and its neighbors, pass --format adjlist, or --format sif if a "
    "relation precedes them. If it lists the members of a group, pass --format hyperedges"
)
#: The minimum row count for which a pattern in the ids is treated as significant.
_MIN_ROWS = 10


def is_ragged(sample: TableSample) -> bool:
    """Return whether a headerless table has over 10% (and at least 2) irregular field counts."""
    counts, layout = sample.field_counts, sample.layout
    irregular_count = len(counts) - counts.count(layout.column_count)
    return layout.header is None and irregular_count > max(1, len(counts) / 10)


def check_edge_rows(sample: TableSample) -> None:
    """Raise InputError if the rows of a table without a header are not one edge each."""
    rows = sample.rows
    if 2 * sum(row[0].startswith("(") and ")" not in row[0] for row in rows) > len(rows):
        cause = "has tuples as ids, which contain the delimiter. Save it with a tab between the ids"
    elif _has_id_lists(sample):
        cause = (
            f"may have more than two ids per line. {LIST_FORMATS_HINT}. If it is one edge, select "
            "the columns with --source and --target"
        )
    else:
        return
    name = sample.layout.text.file.name
    raise InputError(f"{name} {cause}. The table begins:{format_first_rows(None, rows)}")


def check_count_line(sample: TableSample, skip_rows: int) -> None:
    """Raise InputError if the first row is `n m`, and m edges with ids of at most n follow."""
    first_row, *rows = sample.rows
    counts, ids = [cell for cell in first_row if cell], [cell for row in rows for cell in row[:2]]
    if len(counts) < 2 or not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in counts + ids):
        return
    layout, edge_count = sample.layout, int(counts[-1])
    vertex_count = max(map(int, counts[:-1]))
    is_in_range = ids and max(map(int, ids)) <= vertex_count
    if not is_in_range or edge_count < min(_MIN_ROWS, vertex_count + 1):
        return
    # The estimate avoids a pass over a file whose first edge merely has large ids.
    estimated_row_count = layout.text.file.estimated_size / sample.bytes_per_row
    if not (sample.is_complete or estimated_row_count / 8 < edge_count < 8 * estimated_row_count):
        return
    if sum(map(len, layout.iter_records())) - 1 in (edge_count, 2 * edge_count):
        line_number = skip_rows + count_lines(sample.preamble.encode()) + 1
        raise InputError(
            f"{layout.text.file.name}, line {line_number}: {' '.join(counts)} matches the "
            f"counts of the vertices and edges. Set --skip-rows to {line_number}, or pass "
            "--no-header for an edge."
        )


def _has_id_lists(sample: TableSample) -> bool:
    """Return whether the fields after the second resemble ids more than attributes."""
    rows = sample.rows
    if sample.layout.column_count < 4:
        return False
    is_integer = all(cell.isdecimal() for row in rows for cell in row if cell)
    names = {cell for row in rows for cell in row[:2] if cell and not is_number(cell)}
    has_later_ids = any(names.intersection(row[3:]) for row in rows if not is_number(row[2]))
    if (is_integer and is_ragged(sample)) or has_later_ids:
        return True
    # A table of nearest neighbors has one row per vertex, in order.
    offsets = {int(row[0] or 0) - index for index, row in enumerate(rows)} if is_integer else set()
    return len(rows) >= _MIN_ROWS and offsets in ({0}, {1})
