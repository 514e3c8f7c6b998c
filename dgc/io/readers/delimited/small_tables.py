"""User tables that are read into memory: labels, pairs, features and points."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.errors import InputError
from dgc.graph.read_report import format_count, format_names
from dgc.io.readers import arrow_columns as arrow
from dgc.io.readers.delimited import number_parsing
from dgc.io.readers.delimited.column_selection import find_column
from dgc.io.readers.delimited.dialect_detection import sample_table
from dgc.io.readers.delimited.line_blocks import TextFile, make_line_error
from dgc.io.readers.format_detection import is_workbook
from dgc.io.readers.input_files import is_path, resolve_files
from dgc.io.readers.options import ReadOptions
from dgc.io.table_writer import unescape_formulas

if TYPE_CHECKING:
    import pyarrow as pa

TOTAL_ROW_NOTE = "skipped the last row, which holds the column totals"


@dataclass(frozen=True)
class Table:
    """A table of unparsed columns. Methods take a zero-based column index."""

    #: The name of the table in error messages.
    name: str
    #: The column names, or None if there is no header.
    header: tuple[str, ...] | None
    columns: Sequence[pa.Array]
    #: Returns the error for a row and a cause, with the file and the line.
    make_error: Callable[[int, str], InputError]
    decimal: str | None = None
    #: The field delimiter, or None unless the table was read from delimited text.
    delimiter: str | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def column_count(self) -> int:
        return len(self.columns)

    def find_column(self, column: str | int) -> int:
        """Return the index of `column`, which is a name or a one-based number."""
        return find_column(column, self.header, self.column_count, self.name)

    def find_named_column(self, *names: str) -> int | None:
        """Return the index of the first of the lower-case `names` that is in the header."""
        folded_names = [name.casefold() for name in self.header or ()]
        return next((folded_names.index(name) for name in names if name in folded_names), None)

    def get_column_name(self, index: int) -> str:
        return (self.header and self.header[index]) or f"column {index + 1}"

    def describe_columns(self, id_column: int | None, role: str, used: Sequence[int]) -> str:
        """Return the report of the id column, the `used` columns in their `role`, and the rest."""
        unused_columns = sorted(set(range(self.column_count)) - {id_column, *used})
        columns_by_role = {
            "ids": [] if id_column is None else [id_column],
            role: used,
            "unused": unused_columns,
        }
        return "; ".join(
            f"{key}: {format_names(list(map(self.get_column_name, indices)))}"
            for key, indices in columns_by_role.items()
            if indices
        )

    def get_strings(self, index: int) -> np.ndarray:
        """Return a column as strings, with "" for empty cells."""
        return np.array(self._get_string_array(index).to_pylist(), np.dtypes.StringDType())

    def get_categories(self, index: int) -> np.ndarray:
        """Return a column as strings with normalized whitespace, in Unicode form NFC."""
        values, codes = np.unique(self.get_strings(index), return_inverse=True)
        normalized_values = [
            unicodedata.normalize("NFC", " ".join(v.split())) for v in values.tolist()
        ]
        return np.array(normalized_values, values.dtype)[codes]

    def get_ids(self, index: int) -> np.ndarray:
        """Return int64 if all cells are integers, else strings. An empty cell is an error."""
        cells = self.columns[index] if self.delimiter is None else self._get_string_array(index)
        return arrow.to_id_array(arrow.to_ids(cells, self.make_error))

    def is_numeric(self, index: int) -> bool:
        """Return whether a column is numeric, based on its first 1,000 cells."""
        cells = arrow.to_text(self.columns[index][:1000]).to_pylist()
        return number_parsing.is_numeric_column(cells)

    def get_numbers(self, index: int, allow_missing: bool = False) -> np.ndarray:
        """Return finite float64 values. With `allow_missing`, empty cells, NA and ? are NaN."""
        cells = self.columns[index]
        if self.delimiter is None:
            return arrow.to_numbers(cells, self.make_error, self.decimal, allow_missing)
        sample = cells[:1000].to_pylist()
        decimal = self.decimal or number_parsing.detect_table_decimal_mark(
            sample, self.delimiter, self.name
        )
        try:
            return number_parsing.parse_numbers(cells, decimal, allow_missing)
        except number_parsing.NumberError as error:
            raise self.make_error(error.index, str(error)) from None

    def drop_total_row(
        self, id_column: int | None, values: np.ndarray, requires_label: bool
    ) -> Table | None:
        """Return a text table without its last row if that row sums `values`, else None.

        With `requires_label`, the id of the row must contain "total" or "sum".
        """
        if self.delimiter is None:
            return None
        last_id = "" if id_column is None else str(self.columns[id_column][-1])
        if requires_label and not re.search("total|sum", last_id, re.I):
            return None
        totals, body = values[-1], values[:-1]
        # The cells of a spreadsheet are rounded, but its totals are of the exact values.
        is_sum = np.isclose(totals, body.sum(axis=0, where=~np.isnan(body)), rtol=1e-3, atol=0)
        has_terms = (body != 0).sum(axis=0) > 2
        if not ((is_sum | np.isnan(totals)).all() and (is_sum & has_terms).any()):
            return None
        return replace(self, columns=[cells[:-1] for cells in self.columns])

    def _get_string_array(self, index: int) -> pa.Array:
        cells = self.columns[index]
        return arrow.to_text(cells) if self.delimiter is None else unescape_formulas(cells)


class _ParquetColumns(Sequence):
    """The columns of an open Parquet file, read on access. List columns stay chunked."""

    def __init__(self, parquet: Any, options: ReadOptions) -> None:
        self._options = options
        self._parquet, self._schema = parquet, parquet.schema_arrow
        self._cache: dict[int, pa.Array] = {}

    def __len__(self) -> int:
        return len(self._schema)

    def __getitem__(self, index: Any) -> pa.Array:
        import pyarrow as pa

        if index not in self._cache:
            name = self._schema.field(index).name
            if is_nested := pa.types.is_nested(self._schema.field(index).type):
                self._options.reserve_bytes(f"the column {name!r}", self._estimate_bytes(name))
            batches = self._parquet.iter_batches(1 << 12, columns=[name], use_threads=False)
            column = pa.chunked_array([batch[name] for batch in batches])
            self._cache = {index: column if is_nested else column.combine_chunks()}
        return self._cache[index]

    def _estimate_bytes(self, name: str) -> int:
        """Return the decoded size of a nested column."""
        metadata = self._parquet.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(index) for group in groups for index in range(group.num_columns))
        return sum(
            chunk.num_values * (4 if chunk.physical_type == "FLOAT" else 8)
            for chunk in chunks
            if chunk.path_in_schema.startswith(f"{name}.")
        )


def read_table(data: Any, **keywords: Any) -> Table:
    """Read a text or Parquet file, or convert a pandas or Arrow table.

    Text may be in any dialect that an edge list may use. The options are `header`, `skip_rows`,
    `delimiter`, `decimal`, `comments`, `encoding` and `reserve_memory`, as in `ReadOptions`. With
    `fixed_encoding`, errors do not suggest `--encoding`, because the user cannot set it.

    >>> import io
    >>> table = read_table(io.StringIO("id;size\\n007;1,5\\n7;2\\n"))
    >>> sizes = table.get_numbers(table.find_column("Size"))
    >>> table.header, table.get_ids(0).tolist(), sizes.tolist()
    (('id', 'size'), ['007', '7'], [1.5, 2.0])
    """
    with open_table(data, **keywords) as table:
        return table


@contextmanager
def open_table(
    data: Any, *, lazy: bool = False, fixed_encoding: bool = False, **keywords: Any
) -> Iterator[Table]:
    """Yield the table of `read_table`. If `lazy`, Parquet columns are read only on access."""
    options = ReadOptions(**keywords)
    if not (is_path(data) or hasattr(type(data), "read")):
        yield _convert_arrow_table(arrow.to_table(data), "the table", options)
        return
    with resolve_files([data]) as files:
        if len(files) > 1:
            raise InputError(f"{data} matches {len(files)} files, but a table must be one file.")
        (file,) = files
        if is_workbook(file):
            from dgc.io.readers.array_files import open_sheet

            with open_sheet(file, options, is_graph=False) as (sheet, options, _):
                yield _read_text_table(TextFile(sheet), options)
            return
        if file.read_head(4) != arrow.PARQUET_MAGIC:
            options.reserve_bytes(file.name, 6 * file.estimated_size)
            yield _read_text_table(TextFile(file, options.encoding, fixed_encoding), options)
            return
        with arrow.open_parquet(file) as parquet:
            header, locator = tuple(parquet.schema_arrow.names), arrow.RowLocator(file.name)
            if lazy and parquet.metadata.num_rows and len(set(header)) == len(header) > 0:
                columns = _ParquetColumns(parquet, options)
                yield Table(file.name, header, columns, locator, options.decimal)
            else:
                options.reserve_bytes(file.name, 6 * file.estimated_size)
                yield _convert_arrow_table(parquet.read(), file.name, options)


def _convert_arrow_table(table: pa.Table, name: str, options: ReadOptions) -> Table:
    if not (table.num_rows and table.num_columns):
        raise InputError(f"There are no rows in {name}.")
    columns = [column.combine_chunks() for column in table.columns]
    return Table(name, tuple(table.column_names), columns, arrow.RowLocator(name), options.decimal)


def _read_text_table(text: TextFile, options: ReadOptions) -> Table:
    import pyarrow as pa

    name, layout = text.file.name, sample_table(text, options, is_edge_list=False).layout
    chunks, offsets, indices = [], [], range(layout.column_count)
    for block in layout.iter_records() if indices else ():
        fields, counts = block.first_fields, block.field_counts
        cause = f"the line has more than the {format_count(len(indices), 'field')} of other lines"
        block.raise_if_any(counts > len(indices), cause)
        chunks.append([block.get_strings(fields + index, counts > index) for index in indices])
        offsets.append(block.offset + block.starts[fields].astype(np.int64))
    if not sum(map(len, offsets)):
        raise InputError(f"There are no rows in {name}.")
    # Line numbers are computed now, because a temporary copy of the input is deleted on return.
    line_numbers = text.get_line_numbers(np.concatenate(offsets))
    columns = [pa.concat_arrays(list(arrays)) for arrays in zip(*chunks, strict=True)]
    if len(line_numbers) > 1 and str(columns[0][-1]) == "```" and counts[-1:].tolist() == [1]:
        # The closing fence of a Markdown code block is not a row with missing values.
        columns = [cells[:-1] for cells in columns]

    def make_error(row: int, cause: str) -> InputError:
        return make_line_error(name, line_numbers[row], cause)

    return Table(name, layout.header, columns, make_error, layout.decimal, layout.dialect.delimiter)
