"""Conversion of Arrow, pandas and Parquet columns to ids and numbers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgc.errors import InputError
from dgc.graph.edge_source import IdColumn
from dgc.io.readers.delimited.kernels.tokenizer import parse_integers
from dgc.io.readers.delimited.line_blocks import LONG_ID_MESSAGE, MAX_ID_BYTES
from dgc.io.readers.delimited.number_parsing import (
    NumberError,
    find_invalid_numbers,
    parse_numbers,
    to_numpy,
)
from dgc.io.readers.input_files import InputFile

PARQUET_MAGIC = b"PAR1"
_NUMERIC_TYPE_CHECKS = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
)
#: Returns the error for a 0-based row index and a cause.
type RowErrorFactory = Callable[[int, str], InputError]


@dataclass(frozen=True)
class RowLocator:
    """A RowErrorFactory for the batch of table `name` that starts at `first_row`."""

    name: str
    first_row: int = 0

    def __call__(self, row: int, cause: str) -> InputError:
        return InputError(f"In {self.name}, row {self.first_row + row + 1}: {cause}.")


@contextmanager
def open_parquet(file: InputFile) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with file.open() as stream:
        # Arrow reads a local path without the GIL.
        source = file.url if file.seekable and "://" not in file.url else stream
        try:
            with ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as parquet:
                yield parquet
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"Cannot read {file.name} as Parquet: {error}") from None


def to_table(data: Any) -> pa.Table:
    """Convert a data frame, an Arrow-compatible table or a dict of columns to an Arrow table."""
    if hasattr(data, "iloc") and data.ndim == 2:
        columns = [to_array(data.iloc[:, index]) for index in range(data.shape[1])]
        return pa.table(columns, names=list(map(_flatten_column_name, data.columns)))
    try:
        if isinstance(data, dict):
            return pa.table({str(name): to_array(column) for name, column in data.items()})
        return pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"Cannot read a {type(data).__name__} as a table: {error}") from None


def append_named_index(table: pa.Table, data: Any) -> pa.Table:
    """Append the index of a pandas frame as the last column, if it has a new name."""
    name = data.index.name if hasattr(data, "iloc") else None
    if name is None or str(name) in table.column_names:
        return table
    return table.append_column(str(name), to_array(data.index))


def append_constants(table: pa.Table, values: dict[str, str | None]) -> pa.Table:
    """Append a constant column for each name in `values` that `table` lacks."""
    for name, value in values.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _flatten_column_name(name: Any) -> str:
    """Join the levels of a pandas MultiIndex name, in which unused levels are empty."""
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def to_array(values: Sequence[Any] | np.ndarray) -> pa.Array:
    """Convert `values` to an Arrow array. Mixed or unsupported types become strings."""
    try:
        array = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        nulls = ("None", "nan", "<NA>", "NaT")
        cells = (None if not isinstance(v, str) and str(v) in nulls else str(v) for v in values)
        array = pa.array(cells, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def to_text(cells: pa.Array) -> pa.Array:
    """Convert a column of any type to strings. Nulls become empty strings."""
    try:
        cells = cells.cast(pa.large_string())
    except pa.ArrowException:
        values = [None if value is None else _format_value(value) for value in cells.to_pylist()]
        cells = pa.array(values, pa.large_string())
    return cells.fill_null("") if cells.null_count else cells


def _format_value(value: Any) -> str:
    """Return `value` as text, which does not depend on the other values of its column."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"0x{value.hex()}"
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value)


def is_id_present(cells: pa.Array) -> np.ndarray:
    """Return the mask of the cells that are neither null, NaN nor empty."""
    is_missing = cells.is_null(nan_is_null=True)
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        is_missing = pc.equal(to_text(cells), "")
    return ~is_missing.to_numpy(False)


def is_finite_number(cells: pa.Array, decimal: str | None) -> np.ndarray:
    """Return the mask of the cells that are finite numbers."""
    if any(is_type(cells.type) for is_type in _NUMERIC_TYPE_CHECKS):
        return np.isfinite(to_numpy(cells.cast(pa.float64(), safe=False)))
    return ~find_invalid_numbers(to_text(cells), decimal)


def to_ids(cells: pa.Array, make_error: RowErrorFactory) -> IdColumn:
    """Convert a column of any type to int64 if all cells are canonical integers, else strings."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.null_count:
        raise make_error(pc.index(cells.is_null(), True).as_py(), "an id is missing")
    if pa.types.is_decimal(cells.type):  # The text of a decimal depends on the column's scale.
        try:
            cells = cells.cast(pa.int64())
        except pa.ArrowException:
            cells = pa.array(map(_format_value, cells.to_pylist()), pa.large_string())
    if pa.types.is_floating(cells.type):
        values = to_numpy(cells.cast(pa.float64()))
        exact_integer_limit = 2.0 ** (np.finfo(f"f{cells.type.byte_width}").nmant + 1)
        if (
            is_invalid := ~(np.abs(values) < exact_integer_limit) | (values != np.floor(values))
        ).any():
            value = values[row := int(is_invalid.argmax())]
            cause = f"the float id {value} is not an exact integer. Ids must be integers or strings"
            raise make_error(row, "an id is missing" if np.isnan(value) else cause)
        return values.astype(np.int64)
    if pa.types.is_integer(cells.type):
        if cells.type != pa.uint64() or (pc.max(cells).as_py() or 0) < 2**63:
            return to_numpy(cells.cast(pa.int64()), np.int64)
    elif pa.types.is_nested(cells.type):
        raise make_error(0, f"ids must be integers or strings, got type {cells.type}")
    return _parse_string_ids(to_text(cells), make_error)


def _parse_string_ids(cells: pa.Array, make_error: RowErrorFactory) -> IdColumn:
    if not (row_count := len(cells)):
        return np.empty(0, np.int64)
    _, offset_buffer, data = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[cells.offset :][: row_count + 1]
    lengths = np.diff(offsets)
    if lengths.min() == 0:
        raise make_error(int(lengths.argmin()), "an id is empty")
    if lengths.max() > MAX_ID_BYTES:
        raise make_error(int((lengths > MAX_ID_BYTES).argmax()), LONG_ID_MESSAGE)
    if lengths.max() > 20 or row_count > 1 << 26 or data[offsets[0]] not in b"-0123456789":
        return cells
    # The kernel requires a separator byte after each number.
    packed_bytes = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
    text = np.insert(packed_bytes, offsets[1:] - offsets[0], ord("\n"))
    text.flags.writeable = False
    rows, values = np.arange(row_count, dtype=np.int32), np.empty(row_count, np.int64)
    stops = (offsets[1:] - offsets[0] + rows).astype(np.int32)
    parsed_count = parse_integers(text, (stops - lengths).astype(np.int32), stops, rows, values)
    return values if parsed_count == row_count else cells


def to_id_array(ids: IdColumn) -> np.ndarray:
    """Convert `ids` to a NumPy array of int64 or StringDType."""
    return ids if isinstance(ids, np.ndarray) else np.array(ids.to_pylist(), "T")


def to_numbers(
    cells: pa.Array, make_error: RowErrorFactory, decimal: str | None, allow_missing: bool = False
) -> np.ndarray:
    """Convert a column to finite float64 values. Missing cells become NaN if `allow_missing`."""
    try:
        if any(is_type(cells.type) for is_type in _NUMERIC_TYPE_CHECKS):
            return parse_numbers(cells.cast(pa.float64(), safe=False), None, allow_missing)
        return parse_numbers(to_text(cells), decimal, allow_missing)
    except NumberError as error:
        raise make_error(error.index, str(error)) from None
