"""Reject a table whose header has a second row, of subcolumn names or of units."""

import numpy as np

from dgc.graph.id_lookup import UNKNOWN_ID, find_ids
from dgc.io.readers.delimited.dialect_detection import SAMPLE_CELLS, SAMPLE_ROWS
from dgc.io.readers.delimited.number_parsing import (
    MISSING_VALUE_TOKENS,
    is_number,
    is_numeric_column,
)
from dgc.io.readers.delimited.small_tables import Table


def check_single_header_row(
    table: Table, id_column: int | None, ids: np.ndarray | None = None
) -> None:
    """Raise if the first data row of a text table continues the header. `ids` are the graph's."""
    if table.header is None or table.delimiter is None or len(table) < 2:
        return
    indices = sorted({*range(min(table.column_count, SAMPLE_CELLS)), id_column or 0})
    columns = {index: table.columns[index][:SAMPLE_ROWS].to_pylist() for index in indices}
    values = [c[0] for c in columns.values() if c[0].lower() not in MISSING_VALUE_TOKENS]
    is_text = not any(map(is_number, values))
    # Count the indicators of a header: text above a numeric column, and a duplicate top-level name.
    score = is_text * sum(c[0] in values and is_numeric_column(c[1:]) for c in columns.values())
    names = [name for name in table.header if name]
    score += (has_duplicates := len(set(names)) < len(names))
    subject = "this"
    if id_column is not None and not columns[id_column][0]:
        is_header = (is_text or has_duplicates) and any(columns[id_column])
        subject = "this has no id and"
    elif id_column is not None and ids is not None:
        is_header = score > 0 and find_ids(ids, table.get_strings(id_column)[:1])[0] == UNKNOWN_ID
    else:
        is_header = score > 1  # A single text cell above numbers may be an invalid value.
    if is_header:
        raise table.make_error(
            0,
            f"{subject} looks like a second row of the header, such as units or subcolumn names. "
            "Use one header row, with a unique name for each column",
        )
