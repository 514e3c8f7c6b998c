"""Reader of tables of vertex id pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.graph.id_lookup import UNKNOWN_ID, find_ids
from dgc.io.readers.input_files import is_path
from dgc.io.readers.matrices import STRING_DTYPE, unify_id_dtypes


def read_pairs(data: Any, ids: np.ndarray, edge_header: Sequence[str] = (), **options: Any) -> Any:
    """Return the id pairs in a file or table, with shape (m, 2). Other `data` is returned as is.

    The columns are those named in `edge_header`, else `source` and `target`, else the first two.
    A first line that contains one of the graph's `ids` is a pair, even if it resembles a header.

    >>> import io
    >>> read_pairs(io.StringIO("score,source,target\\n0.5,7,9\\n"), np.array([7, 9])).tolist()
    [[7, 9]]
    """
    if not (is_path(data) or hasattr(type(data), "read") or hasattr(data, "columns")):
        return data
    from dgc.io.readers.delimited.small_tables import read_table

    table = read_table(data, **options)
    if table.column_count < 2:
        raise InputError(f"Pairs require two id columns, but {table.name} has one column.")
    columns: Any = (0, 1)
    for names in ("source", "target"), edge_header[:2]:
        matches = tuple(table.find_named_column(name.casefold()) for name in names)
        if len(set(matches) - {None}) == 2:
            columns = matches
    pairs = np.column_stack(unify_id_dtypes([table.get_ids(column) for column in columns]))
    if table.header and table.delimiter is not None and columns == (0, 1):
        header_pair = np.array([table.header[:2]], STRING_DTYPE)
        if (find_ids(ids, header_pair) != UNKNOWN_ID).any():
            return np.vstack([header_pair, pairs.astype(STRING_DTYPE)])
    return pairs
