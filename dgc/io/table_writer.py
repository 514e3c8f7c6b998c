"""Write tables keyed by vertex id, as CSV, TSV or Parquet, in batches.

A spreadsheet evaluates a cell that starts with `=`, `+`, `-` or `@`, even in quotes. In a text file
such a cell is escaped with a leading apostrophe, unless it is a number. A cell that already has the
prefix is escaped again, so that `unescape_formulas` restores every id. Parquet is not escaped.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import PurePath
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from dgc.errors import InputError
from dgc.io.label_export import make_label_columns
from dgc.storage.atomic_write import reserve_output, write_file_atomically
from dgc.storage.paths import Location, get_filesystem, resolve_location

if TYPE_CHECKING:
    import pyarrow as pa

#: Numeric or string columns of equal length, by name.
type Columns = Mapping[str, np.ndarray]

#: The number of cells converted and written at a time.
BATCH_CELLS = 1 << 18
LABEL_COLUMNS = ("id", "block")

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".parquet": None}
TABLE_SUFFIXES = tuple(_DELIMITERS)
_FORMULA_PATTERN = r"[' \t\r\n]*[=+@-]"
_NUMBER_PATTERN = r"[+-][0-9]+(\.[0-9]+)?$"


def write_table(
    path: Location, batches: Iterable[Columns], *, force: bool = False, key_column_count: int = 2
) -> int:
    """Write the rows of one or more `batches`, and return the number of escaped cells.

    The file's suffix sets the format. `force` replaces only a table whose first
    `key_column_count` columns have the same names.
    """
    import pyarrow as pa

    record_batches = (
        pa.record_batch([_to_arrow(column) for column in batch.values()], names=list(batch))
        for batch in split_batches(batches)
    )
    first_batch = next(record_batches)
    all_batches = chain([first_batch], record_batches)
    is_dgc_output = _make_output_check(path, first_batch.schema.names[:key_column_count])
    with write_file_atomically(path, is_dgc_output=is_dgc_output, force=force) as file:
        if delimiter := _get_delimiter(path):
            file.write(_format_header(first_batch.schema.names, delimiter) + b"\n")
            return sum(_write_text(file, delimiter, batch) for batch in all_batches)
        from pyarrow.parquet import ParquetWriter

        with ParquetWriter(file, first_batch.schema) as writer:
            for batch in all_batches:
                writer.write_batch(batch)
        return 0


def reserve_table(
    path: Location, names: Sequence[str], *, force: bool = False
) -> AbstractContextManager[str]:
    """Reserve `path` for a table whose first columns are `names`, so that errors occur early."""
    return reserve_output(path, force=force, is_dgc_output=_make_output_check(path, list(names)))


def write_labels(
    path: Location,
    ids: np.ndarray,
    labels: np.ndarray,
    n_left: int | None = None,
    *,
    force: bool = False,
) -> int:
    """Write the columns of `make_label_columns`, and return the number of escaped ids."""
    return write_table(path, [make_label_columns(ids, labels, n_left)], force=force)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    """Return the string `cells` of a CSV or TSV file without the escapes that dgc adds.

    >>> import pyarrow as pa
    >>> unescape_formulas(pa.array(["'=1+1", "'tis", "''@home"])).to_pylist()
    ['=1+1', "'tis", "'@home"]
    """
    return _replace_matches(cells, f"^'{_NUMBER_PATTERN}", f"^'({_FORMULA_PATTERN})", r"\1")


def _escape_formulas(cells: pa.Array) -> pa.Array:
    return _replace_matches(cells, f"^{_NUMBER_PATTERN}", f"^({_FORMULA_PATTERN})", r"'\1")


def _replace_matches(
    cells: pa.Array, skip_pattern: str, pattern: str, replacement: str
) -> pa.Array:
    import pyarrow.compute as pc

    if not pc.match_substring_regex(cells, pattern).true_count:
        return cells
    replaced_cells = pc.replace_substring_regex(cells, pattern, replacement)
    return pc.if_else(pc.match_substring_regex(cells, skip_pattern), cells, replaced_cells)


def _get_delimiter(path: Location) -> str | None:
    suffix = PurePath(path).suffix.lower()
    if suffix not in _DELIMITERS:
        raise InputError(f"Unknown table format: {path} must end in .csv, .tsv, .txt or .parquet.")
    return _DELIMITERS[suffix]


def _make_output_check(path: Location, names: list[str]) -> Callable[[bytes], bool]:
    """Return a predicate for whether a file is empty or a table whose first columns are `names`."""
    delimiter = _get_delimiter(path)

    def is_dgc_output(head: bytes) -> bool:
        if not head:
            return True
        if delimiter:
            header = _format_header(names, delimiter)
            return head.startswith((header + b"\n", header + delimiter.encode()))
        from pyarrow.parquet import ParquetFile

        url = resolve_location(path)
        with get_filesystem(url).open(url) as file, suppress(ValueError):
            return ParquetFile(file).schema_arrow.names[: len(names)] == names
        return False

    return is_dgc_output


def _write_text(file: IO[bytes], delimiter: str, batch: pa.RecordBatch) -> int:
    import pyarrow as pa
    from pyarrow import csv

    columns, escape_count = list(batch.columns), 0
    for index, cells in enumerate(batch.columns):
        if cells.type == "large_string":
            import pyarrow.compute as pc

            columns[index] = _escape_formulas(cells)
            escape_count += pc.not_equal(columns[index], cells).true_count
    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    csv.write_csv(pa.record_batch(columns, schema=batch.schema), file, options)
    return escape_count


def _format_header(names: list[str], delimiter: str) -> bytes:
    """Return the header line. Only names that are not identifiers are quoted."""

    def format_name(name: str) -> str:
        if name.isidentifier():
            return name
        (escaped_name,) = _escape_formulas(_to_arrow(np.array([name]))).to_pylist()
        return '"' + escaped_name.replace('"', '""') + '"'

    return delimiter.join(map(format_name, names)).encode()


def split_batches(batches: Iterable[Columns]) -> Iterator[Columns]:
    for batch in batches:
        row_count, rows_per_batch = max(map(len, batch.values())), max(1, BATCH_CELLS // len(batch))
        for start in range(0, max(row_count, 1), rows_per_batch):
            yield {name: column[start : start + rows_per_batch] for name, column in batch.items()}


def _to_arrow(column: np.ndarray) -> pa.Array:
    """Return `column` as an Arrow array. `pyarrow.array` is avoided: it imports pandas."""
    import pyarrow as pa

    buffers: list[Any]
    if column.dtype.kind in "iuf":
        arrow_type = pa.from_numpy_dtype(column.dtype)
        buffers = [np.ascontiguousarray(column, column.dtype.newbyteorder("="))]
    else:
        arrow_type = pa.large_string()
        cells = [str(cell).encode() for cell in column.tolist()]
        buffers = [np.cumsum([0, *map(len, cells)], dtype=np.int64), b"".join(cells)]
    return pa.Array.from_buffers(arrow_type, len(column), [None, *map(pa.py_buffer, buffers)])
